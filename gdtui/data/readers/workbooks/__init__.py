"""Loads xlsx, xlsb, xls and ods worksheets, after validating their dimensions."""
