"""Reads a file as it grows, and starts again when it is truncated or replaced."""

import os
from contextlib import suppress

from gdtui.errors import UserError, sanitize_text

POLL_INTERVAL_SECONDS = 0.2
SIGNATURE_BYTES = 256


def open_log(path: str) -> int:
    """Return a descriptor for reading `path`."""
    try:
        if os.path.isdir(path):
            raise UserError(f"{sanitize_text(path, 80)}: this is a directory, not a log")
        return os.open(path, os.O_RDONLY | getattr(os, "O_BINARY", 0))
    except OSError as error:
        raise UserError(f"{sanitize_text(path, 80)}: {error.strerror}") from None


class FileSource:
    """Owns `descriptor`. A replacement of the file is detected only if its `path` is given."""

    poll_interval_seconds: float | None = POLL_INTERVAL_SECONDS
    skipped_byte_count = 0
    has_writer = True  # a file may always grow

    def __init__(self, descriptor: int, path: str | None) -> None:
        self._descriptor, self._path = descriptor, path
        self.generation = 0  # incremented whenever reading starts again
        self.has_backlog = True  # until a read reaches the end of the file
        self._offset, self._signature = 0, b""  # the signature is the last bytes before the offset

    def read_bytes(self, max_count: int) -> bytes:
        """Return up to `max_count` new bytes."""
        data = self._read_after_signature(max_count)
        if data is None or (not data and self._reopen_if_replaced()):
            self._offset, self._signature = 0, b""
            self.generation += 1
            data = self._read_after_signature(max_count) or b""
        self._offset += len(data)
        self._signature = (self._signature + data)[-SIGNATURE_BYTES:]
        self.has_backlog = len(data) == max_count
        return data

    def _read_after_signature(self, max_count: int) -> bytes | None:
        """Return None if the signature has changed. The size alone would miss a rewrite that is already longer."""
        os.lseek(self._descriptor, self._offset - len(self._signature), os.SEEK_SET)
        data = os.read(self._descriptor, len(self._signature) + max_count)
        return data.removeprefix(self._signature) if data.startswith(self._signature) else None

    def _reopen_if_replaced(self) -> bool:
        with suppress(OSError, UserError):  # the path is missing until its replacement is created
            if self._path and not os.path.samestat(os.stat(self._path), os.fstat(self._descriptor)):
                descriptor = open_log(self._path)
                os.close(self._descriptor)
                self._descriptor = descriptor
                return True
        return False
