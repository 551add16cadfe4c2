"""The simulator's app."""

from collections.abc import Sequence

from gdtui.tui import commands
from gdtui.tui.actions.dialogs import KeyHint
from gdtui.tui.base_app import BaseApp
from gdtui.tui.session import Session
from gdtui.tui.views.hints import get_main_hints
from gdtui.tui.views.screen import ScreenRenderer


class GdtuiApp(BaseApp[Session], inherit_bindings=False):
    screen_renderer: ScreenRenderer

    def __init__(self, session: Session) -> None:
        super().__init__(session, ScreenRenderer(session))

    def run_key_command(self, key: str) -> None:
        commands.handle_key(self.session, key)

    def get_main_hints(self) -> Sequence[KeyHint]:
        return get_main_hints(self.session)

    def prepare_termination(self) -> None:
        self.session.cancel_save()
