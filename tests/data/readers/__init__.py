"""Tests of the file and workbook readers."""
