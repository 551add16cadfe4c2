"""Parses and validates the tables of a lesson document."""
