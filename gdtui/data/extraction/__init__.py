"""Extracts the selected columns of a scanned table as a dataset."""
