"""A check's finding as text and as JSON."""

import json
import textwrap
from collections.abc import Callable, Iterator

from gdtui.check.finding import CODE_INDENT, Finding, Outcome
from gdtui.messages.formatting import format_count
from gdtui.messages.verdict import format_verdict
from gdtui.report.json_report import serialize_fix
from gdtui.report.table import format_fix_lines

LINE_WIDTH, LABEL_WIDTH = 100, 16


def format_finding_lines(finding: Finding, transliterate: Callable[[str], str]) -> Iterator[str]:
    """Yield the text report. `transliterate` converts text to the terminal's character set."""
    yield from map(transliterate, (*finding.input_lines, "") if finding.input_lines else ())
    for paragraph in map(transliterate, finding.paragraphs):
        yield from [paragraph] if paragraph.startswith(CODE_INDENT) else _wrap_paragraph(paragraph)
    if finding.curve:
        yield from ("", *_wrap_paragraph(transliterate(finding.curve.text)))
    if finding.setting_descriptions:
        yield from ("", "Your loop's settings:")
    for label, text in finding.setting_descriptions.items():
        padded_label = f"  {label}".ljust(LABEL_WIDTH)
        yield from textwrap.wrap(
            transliterate(text), LINE_WIDTH, initial_indent=padded_label, subsequent_indent=" " * LABEL_WIDTH
        )
    if simulation := finding.corrected_simulation:
        prefix = "Once it is mended, after" if finding.outcome is Outcome.MISTAKE else "After"
        yield from ("", f"{prefix} {format_count(simulation.step, 'step')}:")
        yield from _wrap_paragraph(transliterate(format_verdict(simulation.run, simulation.initial_experiment)))
        yield from format_fix_lines(simulation, 0)


def format_finding_json(finding: Finding) -> str:
    simulation = finding.corrected_simulation
    document = {
        "result": finding.outcome,
        "mistakes": [bug.name for bug in finding.bugs],
        "candidates": [[bug.name for bug in bugs] for bugs in finding.candidates],
        "not_ruled_out": [bug.name for bug in finding.undetectable_bugs],
        "ignored": list(finding.ignored_labels),
        "curve": finding.curve and finding.curve._asdict(),
        "agrees": dict(finding.agrees),
        "message": " ".join(paragraph for paragraph in finding.paragraphs if not paragraph.startswith(CODE_INDENT)),
        "log_rows": finding.row_count,
        "first_difference": finding.first_difference and finding.first_difference._asdict(),
        "settings": finding.settings and finding.settings._asdict(),
        "verdict": simulation.run.diagnosis.verdict if simulation else None,
        "advice": format_verdict(simulation.run, simulation.initial_experiment) if simulation else None,
        "cure": serialize_fix(simulation, 0) if simulation else None,
    }
    return json.dumps(document, indent=2, allow_nan=False) + "\n"


def _wrap_paragraph(text: str) -> list[str]:
    return textwrap.wrap(text, LINE_WIDTH, break_on_hyphens=False)
