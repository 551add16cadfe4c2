"""If one of these fails after an upgrade of Textual, gdtui/tui/terminal/internals.py must be updated."""

import operator
import re
from pathlib import Path

import pytest
from textual.app import App
from textual.screen import Screen

import gdtui
from gdtui.tui.terminal import internals
from tests.harness import AppDriver

PRIVATE_ATTRIBUTES = [
    *("_driver", "_batch_count", "_registry", "_closed", "_message_queue.ready_event._waiters"),
    *(f"screen.{name}" for name in ("_layout_required", "_scroll_required", "_dirty_widgets", "_callbacks")),
    *(f"screen.{name}" for name in ("_on_timer_update", "_compositor.visible_widgets", "_compositor._dirty_regions")),
]


def test_private_attribute_exists():
    app = AppDriver().app
    for name in PRIVATE_ATTRIBUTES:
        try:
            operator.attrgetter(name)(app)
        except AttributeError:
            pytest.fail(f"Textual's App no longer has {name}")


@pytest.mark.parametrize(("textual_class", "name"), [(App, "_display"), (Screen, "_compositor_refresh")])
def test_overridden_private_method_exists(textual_class, name):
    assert name in vars(textual_class), f"Textual's {textual_class.__name__} no longer has {name}"


def test_private_attribute_list_is_complete():
    source = Path(internals.__file__).read_text(encoding="utf-8")
    assert set(re.findall(r"(?<!textual)(?<!widgets)\.(_[a-z]\w+)", source)) == set(
        re.findall(r"\b_\w+", " ".join(PRIVATE_ATTRIBUTES))
    )


def test_no_other_module_uses_the_private_api():
    app = AppDriver().app
    private_names = {name for name in (*dir(app), *dir(app.screen)) if re.match("_[a-z]", name)}
    for path in set(Path(gdtui.__file__).parent.glob("tui/**/*.py")) - {Path(internals.__file__)}:
        source = path.read_text(encoding="utf-8")
        own_names = set(
            re.findall(r"(?:def |self\.)(_\w+)(?=\(self|(?:, self\.\w+| = self\.\w+)*(?:: [^=]+)? = )", source)
        )
        assert not re.search(r"textual[\w.]*\._", source), path
        assert not (set(re.findall(r"\.(_\w+)", source)) - own_names) & private_names or "textual" not in source, path
