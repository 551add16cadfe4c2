"""Draws runs into cell buffers. Independent of Textual."""
