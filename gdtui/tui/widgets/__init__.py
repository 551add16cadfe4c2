"""Textual's widgets: the main screen, and a modal screen for each kind of dialog."""
