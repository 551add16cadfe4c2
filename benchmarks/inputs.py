"""Seeded input files for the benchmarks. Each is written on first use."""

from functools import cached_property

import numpy as np
lazy import openpyxl

ROW_COUNT = 1_000_000
WORKBOOK_ROW_COUNT = 100_000
MISSING_VALUE_INTERVAL = 997  # in rows


class BenchmarkInputs:
    """Writes files in `directory`, and returns their paths as strings."""

    def __init__(self, directory):
        self.directory = directory
        rng = np.random.default_rng(7)
        self.x = rng.uniform(0, 10, ROW_COUNT)
        self.y = self.x + 3 + rng.random(ROW_COUNT)

    @cached_property
    def full_precision_csv(self):
        return self.write_lines("clean.csv", ["x,y", *(f"{x!r},{y!r}" for x, y in self._iterate_rows(ROW_COUNT))])

    @cached_property
    def rounded_csv(self):
        lines = (f"{x:.2f},{y:.2f}" for x, y in self._iterate_rows(ROW_COUNT))
        return self.write_lines("rounded.csv", ["x,y", *lines])

    @cached_property
    def multi_feature_csv(self):
        """Ten features, a numeric target named y, and a binary target named class."""
        rng = np.random.default_rng(8)
        x = rng.normal(5, 2, (ROW_COUNT, 10))
        y = (x - 5) @ rng.normal(size=10) + 3 * rng.logistic(size=ROW_COUNT)
        return self.write_matrix("wide.csv", [*"abcdefghij", "y", "class"], np.column_stack((x, y, y > 0)), "%.5g")

    @cached_property
    def workbook(self):
        path = self.directory / "book.xlsx"
        workbook = openpyxl.Workbook(write_only=True)
        sheet = workbook.create_sheet()
        for row in (("x", "y"), *self._iterate_rows(WORKBOOK_ROW_COUNT)):
            sheet.append(row)
        workbook.save(path)
        return str(path)

    def write_messy_csv(self, row_count):
        """Write `row_count` rows under a title, with text, decimal commas, currency signs and missing values."""
        lines = ["Prices", "", "name;size;price"]
        for index, (x, y) in enumerate(self._iterate_rows(row_count)):
            size = f"{x:.3f}".replace(".", ",") if index % MISSING_VALUE_INTERVAL else "?"
            lines.append(f"item {index};{size};{y * 1e3:.0f} €")
        return self.write_lines(f"messy{row_count}.csv", lines)

    def write_lines(self, filename, lines):
        path = self.directory / filename
        path.write_text("\n".join(lines) + "\n")
        return str(path)

    def write_matrix(self, filename, column_names, matrix, number_format):
        path = self.directory / filename
        np.savetxt(path, matrix, number_format, ",", header=",".join(column_names), comments="")
        return str(path)

    def _iterate_rows(self, row_count):
        return zip(self.x[:row_count].tolist(), self.y[:row_count].tolist(), strict=True)
