"""Tests of gdtui.engine, and the reference implementation that they share."""
