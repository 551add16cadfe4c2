"""Parsing of a training log into rows of numbers, each with its printed precision."""
