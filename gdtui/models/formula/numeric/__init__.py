"""Evaluates expressions and their derivatives on floats and arrays."""
