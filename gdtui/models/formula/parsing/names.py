"""The names in a formula: which letters are variables, their order, and how a run of letters splits into names."""

import keyword
import string
from collections.abc import Collection
from typing import NamedTuple

from gdtui.models.formula.functions import CONSTANTS, FUNCTION_ALIASES, FUNCTIONS

GREEK_LETTERS = {
    "alpha": "α",
    "beta": "β",
    "gamma": "γ",
    "delta": "δ",
    "epsilon": "εϵ",
    "zeta": "ζ",
    "eta": "η",
    "theta": "θϑ",
    "iota": "ι",
    "kappa": "κϰ",
    "lambda": "λ",
    "mu": "μ\N{MICRO SIGN}",
    "nu": "ν",
    "xi": "ξ",
    "omicron": "ο",
    "pi": "π",
    "rho": "ρϱ",
    "sigma": "σς",
    "tau": "τ",
    "upsilon": "υ",
    "phi": "φϕ",
    "chi": "χ",
    "psi": "ψ",
    "omega": "ω",
}
GREEK_NAMES_BY_GLYPH = {glyph: name for name, glyphs in GREEK_LETTERS.items() for glyph in glyphs}


class Variable(NamedTuple):
    """The canonical form of a variable: x1, x_1 and x₁ are equal, and so are theta and θ."""

    letter: str  # the name of a Greek letter, not its glyph
    subscript: int | None = None

    @property
    def code_name(self) -> str:
        """The variable as an ASCII Python identifier."""
        if self.subscript is not None:
            return f"{self.letter}{self.subscript}"
        if keyword.iskeyword(self.letter):
            return f"{self.letter}_"
        return self.letter


CONVENTIONAL_PAIRS = ((Variable("w"), Variable("b")), (Variable("x"), Variable("y")))
CONVENTIONAL_LETTERS = frozenset("wbxy")
RARE_LETTERS = frozenset(string.ascii_lowercase) - CONVENTIONAL_LETTERS - set(CONSTANTS)
ALL_NAMES = (*FUNCTIONS, *FUNCTION_ALIASES, *GREEK_LETTERS, *GREEK_NAMES_BY_GLYPH, *string.ascii_lowercase)


def order_variables(variables: Collection[Variable]) -> tuple[Variable, ...]:
    """Return `variables` in parameter order, weight first. Only b gives (w, b), and only y gives (x, y)."""
    for first, second in CONVENTIONAL_PAIRS:
        if set(variables) == {second}:
            return first, second

    letters = {variable.letter for variable in variables}
    leading_letter = "m" if letters in ({"m", "b"}, {"m", "c"}) else "w"
    alphabetical = sorted(variables, key=lambda variable: (variable.letter, variable.subscript or 0))
    leading_variables = [variable for variable in alphabetical if variable.letter == leading_letter]
    other_variables = [variable for variable in alphabetical if variable.letter != leading_letter]
    return (*leading_variables, *other_variables)


def split_word(word: str) -> list[str]:
    """Return the lowest-cost split of `word` into names: thetatan is theta × tan, not t × h × e × t × atan."""
    best_splits: dict[int, list[str]] = {len(word): []}  # by the offset of the suffix
    for start in reversed(range(len(word))):
        prefixes = [name for name in ALL_NAMES if word.startswith(name, start)]
        splits = [[name, *best_splits[start + len(name)]] for name in prefixes]
        best_splits[start] = min(splits, key=_compute_split_cost)
    return best_splits[0]


def _compute_split_cost(names: list[str]) -> tuple[int, int]:
    rare_letter_count = sum(name in RARE_LETTERS for name in names)
    return rare_letter_count, len(names)
