"""Reading and validating lesson files."""

import re
import shutil
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gdtui.errors import UserError
from gdtui.lessons.loader import load_lesson
from gdtui.lessons.templates import parse_template
from tests.lessons.helpers import (
    VERSION_1_PATH,
    VERSION_2_PATH,
    start_lesson,
)

TOML_VALUES = [
    "0",
    "-1",
    "1e400",
    "9" * 400,
    "nan",
    "true",
    '""',
    '"{w.__class__}"',
    '"\\u0000"',
    "[]",
    "[[1]]",
    "{}",
    "{ a = 1 }",
    '"-"',
    '"--"',
    "2020-01-01",
]
TOML_VALUE_PATTERN = re.compile(r'(?<== )("[^"]*"|[\d.]+|\[.*\]|\{.*\})')


@pytest.fixture(scope="module")
def lesson_directory(tmp_path_factory):
    return shutil.copytree(VERSION_1_PATH.parent, tmp_path_factory.mktemp("lessons") / "class")


@pytest.mark.parametrize(
    ("old_text", "new_text", "error_pattern"),
    [
        ("version = 1", "version = 3", "newer"),
        ("version = 1", "", "key 'version'"),
        ("steps = 3", "stepz = 3", "page 1, key 'stepz'"),
        ("steps = 3", "steps = ", "not valid TOML.*line 10"),
        ("lr = 0.01", "lr = -1", "page 1, setup, key 'lr'.*-1"),
        ("lr = 0.01", "rate = 1", "page 1, setup, key 'rate'"),
        ("rents.csv", "gone.csv", "page 1, setup, key 'file'"),
        ("{limit}", "{limt}", "page 1, key 'why'"),
        ('answer = "up"', 'answer = "same"', "page 1, key 'choice'.*'up'"),
        ('"converged"', '"diverging"', "page 2, key 'goal'.*already met"),
        ("max = 100", 'max = "x"', "page 2, goal, step, key 'max'"),
    ],
)
def test_version_1_error_names_page_and_key(run_gdtui, lesson_directory, old_text, new_text, error_pattern):
    (lesson_directory / "edited.toml").write_text(VERSION_1_PATH.read_text().replace(old_text, new_text))
    exit_code, _, stderr = run_gdtui(f"lesson '{lesson_directory / 'edited.toml'}'")
    assert (exit_code, stderr.count("\n")) == (2, 1)
    assert re.search(error_pattern, stderr)


@pytest.mark.parametrize(
    ("old_text", "new_text", "error_pattern"),
    [
        ("{limit}", "{limt}", r"page 3, key 'why'.*write \{\{limt\}\}"),
        ("starts at {loss}", "{loss:.2f}", "page 1, key 'text'.*no quantity"),
        ("starts at {loss}", "{w2}", "page 1, key 'text'.*has no w2"),
        ("starts at {loss}", "\\dots", "single quotes"),
        ("version = 2", "version = 1", "page 1.*set version = 2"),
        (", right = true", "", "page 2, key 'choice'.*exactly one"),
        ('number = "w"', 'number = "accuracy"', "page 3, key 'number'.*has no accuracy"),
        ('number = "w"', "", "page 3, key 'task'.*needs one of"),
        ("tolerance = 0.001", "tolerance = 5", "page 3, key 'tolerance'"),
        ('z = "Standardize"', "z = 1", "page 4, keys, key 'z'"),
        ('file = "rents.csv", x = "area", y = "rent"', 'cost = "e^2x"', "page 1, key 'setup'"),
    ],
)
def test_version_2_error_names_page_and_key(tmp_path, old_text, new_text, error_pattern):
    shutil.copy(VERSION_2_PATH.with_name("rents.csv"), tmp_path)
    (tmp_path / "edited.toml").write_text(
        VERSION_2_PATH.read_text(encoding="utf-8").replace(old_text, new_text), encoding="utf-8"
    )
    with pytest.raises(UserError, match=error_pattern):
        load_lesson(str(tmp_path / "edited.toml"))


def test_setup_without_source_inherits_previous_source(lesson_directory):
    (lesson_directory / "partial.toml").write_text(
        VERSION_1_PATH.read_text().replace('text = "The verdict', 'setup = { lr = 2 }\ntext = "The verdict')
    )
    experiment = load_lesson(str(lesson_directory / "partial.toml")).pages[1].experiment
    assert (experiment.source.name, experiment.run_configs[0].learning_rate) == ("rents.csv", 2)


def test_file_with_bom_and_crlf_loads(lesson_directory):
    (lesson_directory / "windows.toml").write_text(VERSION_1_PATH.read_text(), encoding="utf-8-sig", newline="\r\n")
    assert len(load_lesson(str(lesson_directory / "windows.toml")).pages) == 2


@given(st.sampled_from(list(TOML_VALUE_PATTERN.finditer(VERSION_1_PATH.read_text()))), st.sampled_from(TOML_VALUES))
def test_any_value_gives_lesson_or_user_error(lesson_directory, match, value):
    path = lesson_directory / "fuzzed.toml"
    path.write_text(match.string[: match.start()] + value + match.string[match.end() :])
    with suppress(UserError):
        assert "page 1 of 2" in start_lesson(load_lesson(str(path))).get_text()


def test_data_file_is_read_once(write_lesson):
    setups = [f'file = "data.csv", lr = {learning_rate}' for learning_rate in (0.01, 0.02, 0.03)]
    lesson = load_lesson(write_lesson(*setups, version=1, csv_text="x,y\n1,3\n2,5\n"))
    assert len({id(page.experiment.source.table) for page in lesson.pages}) == 1


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("f_{w,b}, x^{loss}, {1, 2}, {x}, {{w}}, {w} }{", "f_{w,b}, x^{loss}, {1, 2}, {x}, {w}, 3 }{"),
        ("{w.__class__} {w!r} {0}", "{w.__class__} {w!r} {0}"),
    ],
)
def test_only_metric_names_are_placeholders(text, expected):
    assert parse_template(text).format(w=3) == expected
