"""The viewer's app."""

import asyncio
import sys
from collections.abc import Sequence
from contextlib import suppress

from textual.driver import Driver

from gdtui.tui.actions.dialogs import KeyHint
from gdtui.tui.base_app import BaseApp
from gdtui.tui.event_loop import run_until_exit
from gdtui.tui.watch import commands
from gdtui.tui.watch.live_session import WatchSession
from gdtui.tui.watch.pipe import PipeSource
from gdtui.tui.watch.screen import ViewerRenderer
from gdtui.tui.watch.session import ViewerSession
from gdtui.tui.watch.verdict import format_closing_text
lazy from gdtui.tui.watch.driver import PipelineDriver

INPUT_BATCH_SECONDS = 0.02  # lines that arrive within this time are parsed together


class ViewerApp(BaseApp[ViewerSession], inherit_bindings=False):
    def __init__(self, session: ViewerSession) -> None:
        super().__init__(session, ViewerRenderer(session))

    def run_key_command(self, key: str) -> None:
        commands.handle_key(self.session, key)

    def get_main_hints(self) -> Sequence[KeyHint]:
        return commands.get_hints(self.session)


class WatchApp(ViewerApp, inherit_bindings=False):
    session: WatchSession

    def on_mount(self) -> None:
        source, loop = self.session.source, asyncio.get_running_loop()

        def request_frame() -> None:
            with suppress(RuntimeError):  # the loop is closed
                loop.call_soon_threadsafe(loop.call_later, INPUT_BATCH_SECONDS, self.queue_frame)

        if isinstance(source, PipeSource):
            source.on_input = request_frame

    def get_driver_class(self) -> type[Driver]:
        return super().get_driver_class() if sys.platform == "win32" else PipelineDriver


def launch_viewer(session: ViewerSession) -> int:
    """Run the viewer on `session`, print the last verdict, and return the exit code."""
    exit_code = run_until_exit(ViewerApp(session))
    if not exit_code:
        with suppress(OSError):
            print(session.view.glyphs.transliterate(format_closing_text(session.history)), flush=True)
    return exit_code
