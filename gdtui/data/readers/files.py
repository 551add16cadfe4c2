"""Reads the bytes of a file, up to a size limit, and decodes them as text."""

import codecs
import os
import sys
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import BinaryIO

lazy from bs4 import UnicodeDammit

from gdtui.errors import UserError

MAX_BYTES = 500_000_000
_BLOCK_SIZE = 1 << 20
_WORKBOOK_SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_WIDE_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)
_CONTROL_CODES = bytes([*range(8), *range(14, 26)])  # not backspace, with which progress bars redraw

type ProgressCallback = Callable[[float], None]


def read_bytes(path: str, report_progress: ProgressCallback) -> deque[bytes]:
    """Return the contents of the file or pipe at `path` in blocks of whole lines. `-` is standard input."""
    try:
        if path == "-" and sys.stdin is None:
            raise UserError("the stream is closed")
        with nullcontext(sys.stdin.buffer) if path == "-" else Path(path).expanduser().open("rb") as stream:
            return _read_blocks(stream, 0 if path == "-" else os.fstat(stream.fileno()).st_size, report_progress)
    except OSError as error:
        raise UserError((error.strerror or "the file cannot be read").lower()) from error
    except (ValueError, RuntimeError) as error:  # `path` contains NUL, or starts with an unknown ~user
        raise UserError("no such file or directory") from error


def _read_blocks(stream: BinaryIO, file_size: int, report_progress: ProgressCallback) -> deque[bytes]:
    validate_size(file_size)
    blocks: deque[bytes] = deque()
    byte_count = 0
    while block := stream.read(_BLOCK_SIZE):
        if not blocks and _is_binary(block):
            raise UserError("this is a binary file, not a table: save it as CSV (UTF-8) or xlsx")
        blocks.append(block + stream.readline(_BLOCK_SIZE))
        byte_count += len(blocks[-1])
        validate_size(byte_count)
        report_progress(byte_count / max(file_size or MAX_BYTES, byte_count))
    return blocks


def _is_binary(first_block: bytes) -> bool:
    control_count = len(first_block) - len(first_block.translate(None, _CONTROL_CODES))
    has_known_signature = first_block.startswith(_WORKBOOK_SIGNATURES + _WIDE_BOMS)
    return control_count > 2 + len(first_block) / 50 and not has_known_signature


def validate_size(byte_count: int) -> None:
    if byte_count > MAX_BYTES:
        raise UserError(f"too large: the limit is {MAX_BYTES // 10**6} MB")


def is_workbook(blocks: deque[bytes]) -> bool:
    return bool(blocks) and blocks[0].startswith(_WORKBOOK_SIGNATURES)


def decode_blocks(blocks: deque[bytes]) -> Iterator[str]:
    """Yield the text of each of `blocks` and remove it from the deque, so that a file is in memory only once."""
    if blocks and blocks[0].startswith(_WIDE_BOMS):  # a newline has several bytes, so blocks end inside a character
        blocks = deque([b"".join(blocks)])
    # UnicodeDammit follows a BOM, or else takes the first listed encoding that decodes the block. The statistical
    # detectors are worse here: charset-normalizer misreads short UTF-8 and Windows-1252 tables, and chardet, which is
    # correct when restricted to these encodings, makes loading a large table about 25% slower.
    while blocks:
        yield UnicodeDammit(blocks.popleft(), user_encodings=["utf-8", "windows-1252", "latin-1"]).unicode_markup or ""
