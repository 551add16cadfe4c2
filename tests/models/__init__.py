"""Tests of gdtui.models."""
