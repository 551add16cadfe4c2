import pytest


@pytest.fixture
def write_lesson(tmp_path):
    """Return a function that writes a lesson with a page for each of `setups`, and returns its path."""

    def write_files(*setups, version=2, text="a", challenge="goal.step.min = 1", csv_text=""):
        page_body = f"text = '{text}'\ntask = 'b'\nwhy = 'c'\n{challenge}\n"
        pages = "".join(f"[[page]]\nsetup = {{ {setup} }}\n{page_body}" for setup in setups)
        (tmp_path / "data.csv").write_text(csv_text)
        (tmp_path / "lesson.toml").write_text(f"version = {version}\ntitle = 't'\n{pages}")
        return str(tmp_path / "lesson.toml")

    return write_files
