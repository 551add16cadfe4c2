"""Every use of Textual's private API. tests/tui/terminal/test_internals.py detects a change in an upgrade."""

import asyncio
import time
from collections.abc import Iterator
from typing import Any

from textual._xterm_parser import XTermParser
from textual.app import App
from textual.driver import Driver
from textual.geometry import Region
from textual.message import Message
from textual.message_pump import MessagePump
from textual.screen import Screen
from textual.strip import Strip
from textual.widget import Widget
from textual.widgets._footer import FooterKey as FooterKey

MAX_SPIN_ITERATIONS = 200  # of the event loop; after these, `wait_until_idle` sleeps between checks
IDLE_TIMEOUT_SECONDS = 2.0


def parse_sequence(sequence: str) -> list[Message]:
    return list(XTermParser().feed(sequence)) if sequence else []


class OffscreenApp(App[None], inherit_bindings=False):
    """An app whose widgets Textual lays out and renders, but does not write to the terminal."""

    def invalidate_widgets(self) -> None:
        raise NotImplementedError

    def _display(self, screen: Screen[Any], renderable: object) -> None:
        if renderable is not None:
            self.invalidate_widgets()

    @property
    def driver(self) -> Driver | None:
        return None if self.is_headless else self._driver

    @property
    def is_layout_complete(self) -> bool:
        return not self._batch_count and not any(screen._layout_required for screen in self.screen_stack)

    def render_widgets(self, excluded_class: type[Widget]) -> Iterator[tuple[Region, list[Strip]]]:
        """Yield the visible region and strips of each widget not of `excluded_class`, from back to front."""
        for screen in self.screen_stack:
            for widget, (region, clip) in reversed(screen._compositor.visible_widgets.items()):
                visible_region = region.intersection(clip)
                if visible_region and not isinstance(widget, Screen | excluded_class):
                    yield visible_region, widget.render_lines(visible_region.translate(-region.offset))

    async def wait_until_idle(self) -> None:
        """Wait until every message has been handled and the layout is done, without waiting for Textual's timer."""
        deadline, iteration_count = time.monotonic() + IDLE_TIMEOUT_SECONDS, 0
        while self.return_code is None and time.monotonic() < deadline:
            iteration_count += 1
            await asyncio.sleep(0 if iteration_count < MAX_SPIN_ITERATIONS else 0.001)
            has_running_worker = any(not worker.is_finished for worker in self.workers)
            if has_running_worker or not all(map(_is_idle, (self, *self._registry))):
                continue
            stale_screens = [screen for screen in self.screen_stack if _needs_update(screen)]
            for screen in stale_screens:
                screen._on_timer_update()
            if not stale_screens:
                return


class OffscreenScreen(Screen[Any]):
    def _compositor_refresh(self) -> None:
        """Skip Textual's rendering of the whole screen, whose result `_display` would discard."""
        self._dirty_widgets.clear()
        self._compositor._dirty_regions.clear()
        if isinstance(self.app, OffscreenApp):
            self.app.invalidate_widgets()


def _needs_update(screen: Screen[Any]) -> bool:
    needs_layout = screen._layout_required or screen._scroll_required
    return screen.is_current and bool(needs_layout or screen._dirty_widgets or screen._callbacks)


def _is_idle(pump: MessagePump) -> bool:
    queue: Any = pump._message_queue
    return pump._closed or (queue.empty() and bool(queue.ready_event._waiters))
