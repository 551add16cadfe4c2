"""Validates the names in a formula: mx is a product of variables, and erf or teta is an unknown name."""

from difflib import get_close_matches

from gdtui.errors import UserError
from gdtui.models.formula.errors import create_syntax_error
from gdtui.models.formula.functions import FUNCTIONS
from gdtui.models.formula.parsing.names import (
    CONVENTIONAL_PAIRS,
    GREEK_LETTERS,
    RARE_LETTERS,
    Variable,
    order_variables,
)
from gdtui.models.formula.parsing.tokenizer import Token, TokenKind

MAX_VARIABLE_COUNT = 2
FUNCTION_LETTERS = frozenset({"f", "g", "h", "gamma", "delta", "zeta", "sigma", "phi", "psi"})
UNSUPPORTED_INVERSES = frozenset({"asin", "acos", "asinh", "acosh", "atanh"})


def validate_spelling(text: str, tokens: list[Token], word_ranges: list[range]) -> None:
    """Raise UserError if a word of `text` has a letter that no other occurrence establishes as a variable."""
    uncertain_variables: dict[range, set[Variable]] = {}
    certain_variables = _find_conventional_pair(_get_variables(tokens))
    for word_range in word_ranges:
        name_tokens = tokens[word_range.start : word_range.stop]
        uncertain_variables[word_range] = _find_uncertain_variables(name_tokens, tokens[word_range.stop :])
        certain_variables |= _get_variables(name_tokens) - uncertain_variables[word_range]

    for word_range in word_ranges:
        name_tokens = tokens[word_range.start : word_range.stop]
        word = text[name_tokens[0].start : name_tokens[-1].end].lower()
        spelling = word.split(".")[-1]  # without np.
        is_called = tokens[word_range.stop].text == "("
        is_unknown = not uncertain_variables[word_range] <= certain_variables
        if is_called and (is_unknown or spelling in UNSUPPORTED_INVERSES or _has_function(name_tokens[:-1])):
            raise _create_unknown_function_error(text, name_tokens, spelling)
        if is_unknown:
            raise _create_unknown_name_error(text, name_tokens, spelling)


def collect_variables(text: str, tokens: list[Token]) -> dict[Variable, str]:
    """Return the first spelling of each variable in `tokens`, in parameter order."""
    first_tokens: dict[Variable, Token] = {}
    for token in tokens:
        if token.variable:
            first_tokens.setdefault(token.variable, token)
    _validate_subscripts(text, first_tokens)
    _validate_variable_count(text, list(first_tokens.values()))

    spellings = {variable: token.text for variable, token in first_tokens.items()}
    return {variable: spellings.get(variable, variable.letter) for variable in order_variables(spellings)}


def _validate_subscripts(text: str, first_tokens: dict[Variable, Token]) -> None:
    """Refuse a letter that occurs with and without a subscript: w² + 3w often becomes w2 + 3w when it is pasted."""
    for variable, token in first_tokens.items():
        bare_token = first_tokens.get(Variable(variable.letter))
        if bare_token and variable.subscript is not None:
            cause = f"'{token.text}' would be another variable than '{bare_token.text}'"
            hint = f"write {bare_token.text}^{variable.subscript} for a power, or give both an index"
            raise create_syntax_error(text, token.start, cause, hint)


def _validate_variable_count(text: str, first_tokens: list[Token]) -> None:
    if len(first_tokens) > MAX_VARIABLE_COUNT:
        first, second, third, *_ = first_tokens
        hint = f"a formula has one or two, and this has {first.text} and {second.text} already"
        raise create_syntax_error(text, third.start, f"a third variable '{third.text}'", hint)


def _find_uncertain_variables(name_tokens: list[Token], next_tokens: list[Token]) -> set[Variable]:
    """Return the variables in `name_tokens` that may only be letters of an unknown word."""
    is_called = next_tokens[0].text == "("
    if is_called and not _has_function(name_tokens):
        return _get_variables(name_tokens) if _is_function_call(name_tokens, next_tokens) else set()
    if not is_called and _has_function(name_tokens):
        return set()  # as in sinx, where the parser reports the missing brackets
    has_greek_name = any(token.text in GREEK_LETTERS for token in name_tokens if token.variable)
    if is_called or has_greek_name or len(name_tokens) > 2:
        return _get_variables([token for token in name_tokens if token.text in RARE_LETTERS])
    return set()


def _is_function_call(name_tokens: list[Token], next_tokens: list[Token]) -> bool:
    """Return True for erf(2x), f(2x) and p(x), and False for a product such as m(x − 1)."""
    last_variable = name_tokens[-1].variable
    if last_variable and last_variable.subscript is not None:
        return False
    if len(name_tokens) > 1 or (last_variable and last_variable.letter in FUNCTION_LETTERS):
        return True
    starts_with_variable = next_tokens[1].kind is TokenKind.VARIABLE
    return starts_with_variable and next_tokens[2].text in (")", ",")


def _find_conventional_pair(variables: set[Variable]) -> set[Variable]:
    for pair in CONVENTIONAL_PAIRS:
        if variables <= set(pair):
            return set(pair)
    return set()


def _get_variables(tokens: list[Token]) -> set[Variable]:
    return {token.variable for token in tokens if token.variable}


def _has_function(name_tokens: list[Token]) -> bool:
    return any(token.kind is TokenKind.FUNCTION for token in name_tokens)


def _create_unknown_function_error(text: str, name_tokens: list[Token], spelling: str) -> UserError:
    hint = f"write * for a product, or use {', '.join(FUNCTIONS)}"
    return create_syntax_error(text, name_tokens[0].start, f"unknown function '{spelling}'", hint)


def _create_unknown_name_error(text: str, name_tokens: list[Token], spelling: str) -> UserError:
    hint = "a variable is one letter, such as w, theta or x1; write * for a product"
    if close_matches := get_close_matches(spelling, GREEK_LETTERS, n=1, cutoff=0.75):
        hint = f"did you mean {close_matches[0]}?"
    return create_syntax_error(text, name_tokens[0].start, f"unknown name '{spelling}'", hint)
