"""Decoding terminal input into events."""

import pytest

from gdtui.tui.terminal.input import EscapeRetracted, InputDecoder

INPUT_BYTES = "a\x1b[A\x1bOD\x1b[12;40R\x1b[<0;5;6M\x1b[?1;2c\x1b[200~0.5\x1b[201~é\x1bq".encode()
EXPECTED_EVENT_NAMES = ["a", "up", "left", "MouseDown", "0.5", "é", "alt+q"]


def get_event_names(messages):
    return [getattr(message, "key", getattr(message, "text", type(message).__name__)) for message in messages]


@pytest.mark.parametrize("split_index", range(1, len(INPUT_BYTES)))
def test_decoding_is_independent_of_the_split_index(split_index):
    decoder = InputDecoder()
    event_names = get_event_names(
        decoder.decode_bytes(INPUT_BYTES[:split_index], 0.0) + decoder.decode_bytes(INPUT_BYTES[split_index:], 0.9)
    )
    event_names.remove("CursorPosition")
    assert event_names == EXPECTED_EVENT_NAMES


def test_escape_is_retracted_when_its_sequence_completes():
    decoder = InputDecoder()
    assert get_event_names(decoder.decode_bytes(b"\x1b", 0.0) + decoder.flush_escape(0.05)) == ["escape"]
    assert get_event_names(decoder.decode_bytes(b"[C", 0.4)) == [EscapeRetracted.__name__, "right"]


@pytest.mark.parametrize(("byte", "key"), [(b"\x03", "ctrl+c"), (b"\x1a", "ctrl+z")])
def test_escape_is_no_alt_prefix_for_interrupt_or_suspend(byte, key):
    decoder = InputDecoder()
    assert get_event_names(decoder.decode_bytes(b"\x1b" + byte, 0.0)) == ["escape", key]
    assert get_event_names(decoder.decode_bytes(b"\x1b", 1.0) + decoder.decode_bytes(byte, 1.01)) == ["escape", key]


def test_bytes_that_are_not_utf8_are_dropped():
    assert get_event_names(InputDecoder().decode_bytes(b"\xffn", 0.0)) == ["n"]


@pytest.mark.parametrize("column", [5, 96, 200])
def test_x10_mouse_report_is_decoded(column):
    press, release, key = InputDecoder().decode_bytes(
        bytes([27, 91, 77, 32, 32 + column, 40, 27, 91, 77, 35, 32 + column, 40, 110]), 0.0
    )
    assert (get_event_names([press, release, key]), press.x, press.y) == (["MouseDown", "MouseUp", "n"], column - 1, 7)


def decode_packets(packets, interval_seconds):
    decoder, messages = InputDecoder(), []
    for index, packet in enumerate(packets):
        now = index * interval_seconds
        messages += decoder.decode_bytes(packet, now) + decoder.flush_escape(now)
    return messages


@pytest.mark.parametrize(
    ("color", "expected"),
    [
        (b"rgb:ffff/ffff/ffff", [True]),
        (b"rgb:FD/F6/E3", [True]),
        (b"rgba:eeee/eeee/eeee/0000", [True]),
        (b"rgb:00ff/00ff/00ff", [False]),
        (b"rgb:0/0/f", [False]),
        (b"?", []),
    ],
)
def test_background_response_gives_the_lightness(color, expected):
    *responses, key = InputDecoder().decode_bytes(b"\x1b]11;%b\x07n" % color, 0.0)
    assert ([response.is_light for response in responses], key.key) == (expected, "n")


@pytest.mark.parametrize("terminator", [b"\x07", b"\x1b\\"])
@pytest.mark.parametrize("interval_seconds", [0.2, 5.0])
def test_split_background_response_yields_no_keys(terminator, interval_seconds):
    data = b"\x1b]11;rgb:fafa/fafa/fafa" + terminator + b"n"
    splits = [[data[:index], data[index:]] for index in range(1, len(data))]
    for packets in [*splits, [bytes([byte]) for byte in data]]:
        retraction = ["escape", "EscapeRetracted"] if packets[0] == b"\x1b" else []
        assert get_event_names(decode_packets(packets, interval_seconds)) == [*retraction, "BackgroundReported", "n"]


def test_bracket_after_escape_is_a_key_once_the_terminal_has_responded():
    event_names = get_event_names(decode_packets([b"\x1b[1;2R", b"\x1b", b"]", b"1"], 0.2))
    assert event_names == ["CursorPosition", "escape", "right_square_bracket", "1"]


def test_truncated_background_response_does_not_block_quitting():
    assert get_event_names(decode_packets([b"\x1b]11;rg", b"q"], 0.2)) == ["q"]
