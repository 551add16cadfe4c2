"""Paths, standard input, encodings, size limits and invalid files."""

import io
import os
import sys
from collections import deque

import numpy as np
import pytest

from gdtui.data.options import ReadOptions
from gdtui.data.readers import files
from gdtui.data.readers import text as text_reader
from gdtui.data.table import read_table
from gdtui.errors import UserError


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "empty"),
        ("\ufeff \n\n", "empty"),
        (bytes(range(256)) * 4, "binary"),
        ("x,y\n", "no rows of numbers"),
        ("x,y\n1,2\n", "only one row"),
        ("x\n1\n2\n", 'only "x"'),
        ("name,y\nAnn,1\nBo,2\n", '"name" contains text, such as "Ann" on line 2'),
        ('[{"x": 1, "y": 2},\n{"x": 2, "y": 4}]', "JSON"),
        ('{"x": 1, "y": 2}\n{"x": 2, "y": 4}', "JSON"),
        ("<!DOCTYPE html>\n<p>1 2</p>", "HTML"),
        ("a note\n" * 1200 + "x,y\n1,2\n3,4\n", "starts too late.*--header LINE"),
        ("x,y\n1e200,2\n2,3\n", "squares overflow"),
        (b"PK\x03\x04 and no more", "not a readable workbook"),
        ("1," * 600_000, "not a table"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_errors_are_one_line_with_the_cause(load_dataset, content, cause):
    with pytest.raises(UserError, match=rf"^.*table\.csv: .*{cause}.*\Z"):
        load_dataset(content)


@pytest.mark.parametrize("name", ["absent.csv", ".", "nul\0", "new\nline"])
def test_an_invalid_path_is_rejected(tmp_path, name):
    with pytest.raises(UserError, match=r"^.*(no such file|directory|denied).*\Z"):
        read_table(ReadOptions(f"{tmp_path}/{name}"))


@pytest.mark.skipif(os.name != "posix", reason="needs /dev/zero")
def test_an_infinite_stream_is_rejected():
    with pytest.raises(UserError, match="binary"):
        read_table(ReadOptions("/dev/zero"))


@pytest.mark.parametrize(("module", "limit_name"), [(files, "MAX_BYTES"), (text_reader, "MAX_LINES")])
def test_a_file_over_a_size_limit_is_rejected(load_dataset, monkeypatch, module, limit_name):
    monkeypatch.setattr(module, limit_name, 10)
    with pytest.raises(UserError, match="too large"):
        load_dataset("1,2\n" * 11)


def test_the_home_directory_is_expanded(tmp_path, monkeypatch):
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    (tmp_path / "a.csv").write_text("p,q\n1,2\n3,4\n")
    assert read_table(ReadOptions("~/a.csv")).names == ("p", "q")


def test_standard_input_is_read_once_for_any_columns(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"a,b,c\n1,2,3\n4,5,6\n")))
    table = read_table(ReadOptions("-"))
    assert [table.create_dataset(0, y).y.tolist() for y in (2, 1, 0)] == [[3, 6], [2, 5], [1, 4]]


def test_a_long_file_keeps_every_row_and_reports_progress(open_table):
    x = np.random.default_rng(0).normal(size=20_000)
    lines = [f"{value},é,{row}" for row, value in enumerate(x.tolist())]
    lines[12_345] = "nan,é,0"
    table = open_table("x,t,y\r\n" + "\r\n".join(lines) + "\r\n,," * 50_000)
    fractions = []
    dataset = table.create_dataset(0, 2, fractions.append)
    assert np.array_equal(dataset.x, np.delete(x, 12_345))
    assert (dataset.skipped_row_count, dataset.first_skipped_line) == (1, 12_347)
    assert len(fractions) > 3 and fractions == sorted(fractions) and fractions[-1] == 1


def test_a_legacy_encoding_keeps_its_accents(open_table):
    assert open_table("Février;Coût €\n1;2\n3;4\n".encode("cp1252")).names == ("Février", "Coût €")


@pytest.mark.parametrize(
    ("header", "encoding"), [("面積,価格", "shift_jis"), ("面积,价格", "gbk"), ("площадь,цена", "cp1251")]
)
def test_the_numbers_are_read_in_an_unsupported_encoding(load_dataset, header, encoding):
    dataset = load_dataset(f"{header}\n10,2.5\n20,4\n".encode(encoding))
    assert (dataset.x.tolist(), dataset.y.tolist(), dataset.notes) == ([10, 20], [2.5, 4], ())


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252"])
@pytest.mark.parametrize("content", ["Février;Coût €\n1;2\n", "x;y\n0;£21.66\n", "\x1b[32mloss 0.5 ± 0.1\x1b[0m\b\b\r"])
def test_short_non_ascii_text_is_decoded_exactly(content, encoding):
    assert "".join(files.decode_blocks(deque([content.encode(encoding)]))) == content
