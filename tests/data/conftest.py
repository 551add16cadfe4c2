import pytest

from gdtui.data.options import ReadOptions
from gdtui.data.table import read_table


@pytest.fixture
def open_table(tmp_path):
    """Return a function that writes text or bytes to a file, and reads it with the given ReadOptions fields."""

    def open_content(content, **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(ReadOptions(str(path), **options))

    return open_content


@pytest.fixture
def load_dataset(open_table):
    """Return a function like `open_table` that also selects the columns `x` and `y`, and returns their dataset."""

    def load_content(content, x=None, y=None, **options):
        table = open_table(content, **options)
        return table.create_dataset(*table.select_columns(x, y))

    return load_content
