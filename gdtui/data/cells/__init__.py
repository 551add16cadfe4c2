"""Parsers for the numbers, dates and labels in cells."""
