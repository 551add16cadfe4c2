"""Tests of `gdtui check`."""
