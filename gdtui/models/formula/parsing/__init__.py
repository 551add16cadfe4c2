"""Tokenizes, validates and parses the text of a formula."""
