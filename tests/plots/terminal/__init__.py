"""Tests of the terminal drawing primitives."""
