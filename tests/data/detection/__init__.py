"""Tests of dialect, layout, column type and summary row detection."""
