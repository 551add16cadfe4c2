"""Renders the session as lines and cells, with no use of Textual."""
