"""Decodes the terminal's bytes into events, and processes the events in order.

Textual's parser receives only complete escape sequences: it would emit a sequence that a network has split for over
0.1 s as separate characters.
"""

import asyncio
import math
import re
from collections import deque
from collections.abc import Awaitable, Callable

from textual import events
from textual.message import Message

from gdtui.tui.terminal.internals import parse_sequence

ESCAPE = b"\x1b"
PASTE_START, PASTE_END = b"\x1b[200~", b"\x1b[201~"
CHARACTER = rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}|[^\x1b]"
PARTIAL_CHARACTER = rb"[\xc2-\xf4]|[\xe0-\xf4][\x80-\xbf]|[\xf0-\xf4][\x80-\xbf]{2}"
BACKGROUND_PREFIX = b"\x1b]11;"  # of the response to the background query, which ends with BEL or ST
BACKGROUND_BODY = rb"\]11;[0-9A-Fa-frg:/#?]{0,40}"
SEQUENCE = rb"\x1b(?:\[M...|\[\[.|\[[0-?]*[ -/]*[@-~]|O[@-~]|%b(?:\x07|\x1b\\)?)" % BACKGROUND_BODY
PARTIAL_SEQUENCE = rb"\x1b(?:\[M.{0,2}|\[\[|\[[0-?]{0,40}[ -/]?|O|\]1{0,2}|%b\x1b?|)" % BACKGROUND_BODY
ALT_PREFIX = rb"\x1b(?=\x1b[\[O][^<]|[^\x1b\x03\x1a])"  # before Ctrl+C or Ctrl+Z, the byte is the Escape key
TOKEN_PATTERN = re.compile(
    rb"%b|(?P<alt>%b)?(?P<key>%b|%b|\x1b)" % (SEQUENCE, ALT_PREFIX, SEQUENCE, CHARACTER), re.DOTALL
)
PARTIAL_TOKEN_PATTERN = re.compile(rb"(?:%b|%b)\Z" % (PARTIAL_SEQUENCE, PARTIAL_CHARACTER), re.DOTALL)
RESPONSE_PATTERN = re.compile(
    rb"\x1b\[(?:\d{1,5};(?P<column>\d{1,5})R|\?2026;(?P<mode_state>\d)\$y)|\x1b%b(?:\x07|\x1b\\)" % BACKGROUND_BODY
)
COLOR_PATTERN = re.compile(rb"rgba?:([0-9a-f]{1,4})/([0-9a-f]{1,4})/([0-9a-f]{1,4})", re.IGNORECASE)
LUMA_WEIGHTS = (0.299, 0.587, 0.114)
ALT_KEY_ALIASES = {  # a shell's word-editing keys, as the keys that an input field binds
    **dict.fromkeys(("alt+left", "alt+b"), "ctrl+left"),
    **dict.fromkeys(("alt+right", "alt+f"), "ctrl+right"),
    "alt+backspace": "ctrl+w",
    "alt+d": "ctrl+delete",
}
ESCAPE_TIMEOUT_SECONDS = 0.05  # after this, a single escape byte is the Escape key
RETRACTION_TIMEOUT_SECONDS = 1.0  # the rest of a sequence within this time retracts that key
PARTIAL_TOKEN_TIMEOUT_SECONDS = 3.0
MAX_PASTE_BYTES = 100_000


class EscapeRetracted(events.Event):
    """The last Escape key was the first byte of the next event's sequence."""


class SynchronizedOutputSupported(events.Event):
    """The terminal supports mode 2026, which defers drawing until a frame is complete."""


class BackgroundReported(events.Event):
    def __init__(self, is_light: bool) -> None:
        super().__init__()
        self.is_light = is_light


class InputDecoder:
    def __init__(self) -> None:
        self._has_cursor_report = False  # the first one follows the responses to all other start-up queries
        self._pending_bytes = b""
        self._last_input_time = self._last_escape_time = float("-inf")

    @property
    def has_pending_escape(self) -> bool:
        return self._pending_bytes == ESCAPE

    def flush_escape(self, now: float) -> list[Message]:
        """Return a pending escape byte as a key. Call this after ESCAPE_TIMEOUT_SECONDS without input."""
        if not self.has_pending_escape:
            return []
        self._pending_bytes, self._last_escape_time = b"", now
        return _decode_token(ESCAPE)

    def decode_bytes(self, data: bytes, now: float) -> list[Message]:
        """Return the events that `data` completes, and buffer an incomplete token at its end."""
        # Complete responses are removed first, since one may arrive between the two parts of a key.
        messages = [message for response in RESPONSE_PATTERN.finditer(data) for message in _decode_token(response[0])]
        if data := RESPONSE_PATTERN.sub(b"", data):
            messages += self._decode_continuation(data, now)
        self._has_cursor_report |= any(isinstance(message, events.CursorPosition) for message in messages)
        return messages

    def _decode_continuation(self, data: bytes, now: float) -> list[Message]:
        """Decode `data` after the pending bytes, or after the Escape key that was really its first byte."""
        messages: list[Message] = []
        is_pending_valid = self.has_pending_escape or self._is_background_response(self._pending_bytes)
        if is_pending_valid or now - self._last_input_time < PARTIAL_TOKEN_TIMEOUT_SECONDS:
            data = self._pending_bytes + data
        continues_key = now - self._last_escape_time < RETRACTION_TIMEOUT_SECONDS and data[:1] in (b"[", b"O")
        follows_escape = self._last_escape_time > float("-inf")
        if continues_key or (follows_escape and self._is_background_response(ESCAPE + data)):
            data = ESCAPE + data
            messages.append(EscapeRetracted())
        self._pending_bytes, self._last_input_time, self._last_escape_time = b"", now, float("-inf")
        return messages + self._decode_tokens(data)

    def _is_background_response(self, data: bytes) -> bool:
        """Return True if `data` starts that response. A shorter prefix could be keys, once the response is overdue."""
        is_prefix = len(data) > 1 and BACKGROUND_PREFIX.startswith(data)
        return data.startswith(BACKGROUND_PREFIX) or (is_prefix and not self._has_cursor_report)

    def _decode_tokens(self, data: bytes) -> list[Message]:
        messages: list[Message] = []
        offset = 0
        while token := TOKEN_PATTERN.match(data, offset):
            is_paste, end = token[0] == PASTE_START, token.end()
            if is_paste and (end := data.find(PASTE_END, offset)) >= 0:
                messages.append(events.Paste(data[token.end() : end].decode(errors="ignore")))
                end += len(PASTE_END)
            elif is_paste or PARTIAL_TOKEN_PATTERN.match(data, offset):
                remainder = data[offset:]
                if len(remainder) >= MAX_PASTE_BYTES:  # its last bytes may be the start of PASTE_END
                    remainder = remainder[: MAX_PASTE_BYTES // 2] + remainder[-8:]
                self._pending_bytes = remainder
                break
            else:
                messages += _decode_alt_key(token["key"]) if token["alt"] else _decode_token(token[0])
            offset = end
        return messages


def _decode_alt_key(token: bytes) -> list[Message]:
    keys = [f"alt+{message.key}" for message in _decode_token(token) if isinstance(message, events.Key)]
    return [events.Key(ALT_KEY_ALIASES.get(key, key), None) for key in keys]


def _decode_token(token: bytes) -> list[Message]:
    if token == ESCAPE:
        return [events.Key("escape", "\x1b")]
    if token.isalnum():  # the fast path for auto-repeated keys
        return [events.Key(token.decode(), token.decode())]
    if token.startswith(BACKGROUND_PREFIX):
        return _decode_background(token)
    if response := RESPONSE_PATTERN.fullmatch(token):
        if response["column"]:
            return [events.CursorPosition(int(response["column"]) - 1, 0)]
        return [SynchronizedOutputSupported()] if response["mode_state"] in b"123" else []
    if token.startswith(b"\x1b[M") and len(token) == 6:  # an X10 mouse report: three bytes, each offset by 32
        button, column, row = (byte - 32 for byte in token[3:])
        is_release = button & 0b1100011 == 3
        token = b"\x1b[<%d;%d;%d%b" % (0 if is_release else button, column, row, b"m" if is_release else b"M")
    messages = parse_sequence(token.decode(errors="ignore")) if len(token) < 32 else []
    return [_resolve_key_alias(message) for message in messages]


def _decode_background(token: bytes) -> list[Message]:
    if not (color := COLOR_PATTERN.search(token)):
        return []
    channels = [int(digits, 16) / (16 ** len(digits) - 1) for digits in color.groups()]
    return [BackgroundReported(math.sumprod(LUMA_WEIGHTS, channels) > 0.5)]


def _resolve_key_alias(message: Message) -> Message:
    if isinstance(message, events.Key) and message.key in ALT_KEY_ALIASES:
        return events.Key(ALT_KEY_ALIASES[message.key], None)
    return message


class InputQueue[T]:
    """Awaits `process_item` for one item at a time. `on_drained` receives the task that emptied the queue."""

    def __init__(
        self, process_item: Callable[[T], Awaitable[None]], on_drained: Callable[[asyncio.Task[None]], object]
    ) -> None:
        self._process_item, self._on_drained = process_item, on_drained
        self._items: deque[T] = deque()
        self._task: asyncio.Task[None] | None = None

    @property
    def is_busy(self) -> bool:
        return self._task is not None and not self._task.done()

    def put(self, item: T, at_front: bool = False) -> None:
        """Enqueue `item`. Set `at_front` for an item that results from the one being processed."""
        self._items.insert(0 if at_front else len(self._items), item)
        if not self.is_busy:
            self._task = asyncio.create_task(self._drain_items())
            self._task.add_done_callback(self._on_drained)

    async def _drain_items(self) -> None:
        while self._items:
            await self._process_item(self._items.popleft())
