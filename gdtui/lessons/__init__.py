"""Guided lessons. Each is a TOML file, and the engine computes its numbers and correct answers."""
