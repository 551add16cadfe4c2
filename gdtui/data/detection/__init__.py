"""Infers the dialect, header, layout, column types, summary rows and default columns of a table."""
