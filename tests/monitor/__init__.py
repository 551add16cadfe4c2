"""Tests of `gdtui.Monitor`."""
