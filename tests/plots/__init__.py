"""Tests of the panes and of the terminal drawing primitives."""
