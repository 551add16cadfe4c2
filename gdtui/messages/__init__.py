"""Sentences and number formats, shared by the TUI and `gdtui run`."""
