"""Tests of the search for a loop that reproduces a log."""
