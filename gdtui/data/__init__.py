"""Reads tables from files, and turns their columns into datasets."""
