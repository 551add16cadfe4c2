"""Runs with a cursor, their playback, and the user actions on them. Independent of any display."""
