"""Tests of the cell parsers."""
