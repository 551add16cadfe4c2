"""The manual's examples run, and it documents every key, flag and field."""

import io
import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import numpy as np
import openpyxl
import pytest

from benchmarks.terminal import GDTUI
from gdtui.config.presets import PRESETS
from gdtui.config.settings import SETTINGS
from gdtui.diagnosis.verdict import Verdict
from gdtui.lessons.metrics import METRICS
from gdtui.tui.commands import COMMANDS
from gdtui.tui.views.screen import ScreenRenderer
from tests.check.loops import MISTAKES

ROOT = Path(__file__).parents[1]
PAGES = {
    path: path.read_text(encoding="utf-8")
    for path in (ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md")))
}
EXAMPLES = [
    command.partition("  #")[0]
    for text in PAGES.values()
    for block in re.findall(r"```sh\n(.*?)```", text, re.DOTALL)
    for command in re.findall(r"(?:^|\| )gdtui ?(.*)", block, re.MULTILINE)
]


def get_page(name):
    return PAGES[ROOT / "docs" / name]


@pytest.mark.parametrize("arguments", EXAMPLES)
def test_example_runs(run_gdtui, write_table, monkeypatch, arguments):
    for name in ("data.csv", "houses.csv"):
        write_table([30, 50, 80], [1, 2, 4], header="size,price", name=name)
    book = openpyxl.Workbook()
    book.active.title = "2024"
    for row in ((1, 2), (2, 5), (4, 6)):
        book.active.append(row)
    book.save("sales.xlsx")
    shutil.copy(ROOT / "tests/fixtures/rents.csv", ".")
    Path("rents.toml").write_text(re.search(r"```toml\n(.*?)```", get_page("lessons.md"), re.DOTALL)[1])
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(b"1 2\n2 5\n")))
    monkeypatch.setattr("os.isatty", lambda _: True)
    screens = []
    monkeypatch.setattr(
        "gdtui.cli.launch_app", lambda session, *_: screens.append(ScreenRenderer(session).draw(80, 24)) or 0
    )
    if arguments.startswith("watch"):  # in a process of its own, since it reads the real stdin
        Path("train.log").write_text("step 0: loss 4, w 0, b 0\nstep 1: loss 3, w 0.1, b 0.1\n")
        with open("train.log") as log_file:
            assert b"At step 1" in subprocess.check_output([GDTUI, *shlex.split(arguments)], stdin=log_file)
        return
    if arguments.startswith("check"):
        log = run_gdtui("run data.csv --lr 0.01 --steps 9 --format csv")[1]
        Path("train.log").write_text(log)
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(log.encode())))
        assert run_gdtui(arguments)[0] == 0
        return
    code, output, errors = run_gdtui(arguments)
    assert (code, errors) == (0, "")
    if arguments.startswith("run"):
        assert re.search("|".join(Verdict), output, re.IGNORECASE)
    elif "--list" in arguments:
        assert "slope" in output
    else:
        assert screens[0].to_text().startswith(" step 0")


def test_readme_examples_print_the_shown_output(run_gdtui, tmp_path, monkeypatch):
    pattern = r"\$ printf '(.*?)' > (\S+)\n\$ gdtui (.*?)\n(.*?)(?:\.\.\.\n)?```"
    ((rows, name, arguments, expected_output),) = re.findall(pattern, PAGES[ROOT / "README.md"], re.DOTALL)
    monkeypatch.chdir(tmp_path)
    Path(name).write_text(rows.replace("\\n", "\n"))
    assert run_gdtui(f"{arguments} --glyphs braille")[1].startswith(expected_output)


def test_readme_monitor_prints_the_shown_output(capsys):
    pattern = r"```python\n([^`]*Monitor[^`]*)```\n\n```text\n([^`]*)\.\.\.\n```"
    code, expected_output = re.search(pattern, PAGES[ROOT / "README.md"]).groups()
    exec(code, {})
    assert capsys.readouterr().out.startswith(expected_output)


def test_check_mistakes_and_fields_are_documented(run_gdtui, write_table):
    x, y, w, b, lines = np.array([1, 2, 4]), np.array([2, 5, 8]), 0.0, 0.0, []
    for step in range(8):
        errors = w * x + b - y
        lines.append(f"step {step} loss {np.mean(errors**2)}")
        w, b = w + 0.02 * np.mean(errors * x), b + 0.02 * np.mean(errors)
    Path(write_table(x, y)).with_name("log").write_text("\n".join(lines))
    output = json.loads(run_gdtui("check data.csv log --lr 0.01 --format json")[1])
    terms = [*MISTAKES, *output, *output["settings"], *output["first_difference"]]
    assert [term for term in terms if f"`{term}`" not in get_page("check.md")] == []


def test_keys_flags_presets_fields_and_metrics_are_documented(run_json):
    output = run_json("--steps 1")
    expected_terms = {
        "keys.md": [key for command in COMMANDS for key in command.key_label.split()],
        "cli.md": [*(setting.flag for setting in SETTINGS.values()), *PRESETS, *output, *output["runs"][0]],
        "lessons.md": METRICS,
    }
    missing = [
        term
        for name, terms in expected_terms.items()
        for term in terms
        if not re.search(f"`{re.escape(term)}[` ]", get_page(name))
    ]
    assert missing == []


def test_links_resolve():
    for path, text in PAGES.items():
        for target, heading in re.findall(r"\]\(([^)#]+)#?([^)]*)\)", text):
            linked = (path.parent / target).resolve()
            assert linked.exists(), target
            assert not heading or f"# {heading.replace('-', ' ')}\n" in linked.read_text(
                encoding="utf-8"
            ).lower().replace(",", "")
