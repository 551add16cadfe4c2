"""Builders of CSV text for the table tests."""

ROW_COUNT = 900


def build_column_csv(*cells, separator=","):
    return f"x{separator}y\n" + "".join(f'{row}{separator}"{cell}"\n' for row, cell in enumerate(cells))


def build_csv(row_count=ROW_COUNT, **columns):
    """Return CSV text. Each of `columns` is a function of the row index, or a list of cells that repeats."""

    def get_cell(column, index):
        return str(column(index) if callable(column) else column[index % len(column)])

    rows = (",".join(get_cell(column, index) for column in columns.values()) for index in range(row_count))
    return "\n".join([",".join(columns), *rows]) + "\n"


def build_feature_csv(feature, row_count=ROW_COUNT):
    return build_csv(row_count, size=lambda index: 50 + 7 * index, feature=feature, price=[3, 9, 4, 1, 7])
