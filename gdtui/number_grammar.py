"""The regular expression for a number, shared by flags, formulas, table cells and training logs."""


def build_exponent_pattern(markers: str = "e", max_digits: int | None = None) -> str:
    """Return a pattern for an exponent such as `e-3` that starts with one of `markers`."""
    return rf"(?:[{markers}][-+]?[0-9]{{1,{max_digits or ''}}})"


def build_number_pattern(decimal_marks: str = ".", exponent_pattern: str = build_exponent_pattern()) -> str:
    """Return a pattern for an unsigned number such as `1`, `1.`, `.5` or `1.5e-3`, with no capturing groups."""
    mantissa = rf"(?:[0-9]+(?:[{decimal_marks}][0-9]*)?|[{decimal_marks}][0-9]+)"
    return f"{mantissa}{exponent_pattern}?"
