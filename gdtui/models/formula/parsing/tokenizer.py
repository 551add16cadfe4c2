"""Splits the text of a formula into numbers, names and punctuators."""

import re
import unicodedata
from enum import Enum, auto
from typing import NamedTuple

from gdtui.models.formula.errors import create_syntax_error
from gdtui.models.formula.functions import CONSTANTS, FUNCTION_ALIASES, FUNCTIONS
from gdtui.models.formula.parsing.names import GREEK_NAMES_BY_GLYPH, Variable, split_word
from gdtui.number_grammar import build_exponent_pattern, build_number_pattern

OPERATOR_TRANSLATIONS = str.maketrans("−–×·⋅∗÷[]{}", "--****/()()")
SUPERSCRIPT_TRANSLATIONS = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻", "0123456789-")
SUBSCRIPT_TRANSLATIONS = str.maketrans("₀₁₂₃₄₅₆₇₈₉", "0123456789", "_()")

LETTER_PATTERN = f"[a-z{''.join(GREEK_NAMES_BY_GLYPH)}]"
HEADING_PATTERN = re.compile(
    rf"""\s*(?:
        {LETTER_PATTERN}+ \s* \( (?:{LETTER_PATTERN}|[0-9₀-₉_,\s])* \)  # J(w, b)
        | [jflz] | cost | loss
        | y (?=[^y]*$)  # unless y is a variable
    )\s*=""",
    re.VERBOSE,
)
TOKEN_PATTERN = re.compile(
    rf"""
    (?P<number> [0-9]+ (?P<comma>,) [0-9]+ {build_exponent_pattern()}? | {build_number_pattern()} )
    | (?P<fraction> [¼-¾⅐-⅞] )
    | (?: np\. | numpy\. | math\. )? (?P<word> {LETTER_PATTERN}+ ) (?P<subscript> _?[0-9]+ | _\([0-9]+\) | [₀-₉]+ )?
    | (?P<superscript> ⁻?[⁰¹²³⁴⁵⁶⁷⁸⁹]+ )
    | \*\* | \S
    """,
    re.VERBOSE,
)
THOUSANDS_PATTERN = re.compile(r"[1-9][0-9]{0,2},[0-9]{3}")


class TokenKind(Enum):
    NUMBER = auto()
    CONSTANT = auto()
    VARIABLE = auto()
    FUNCTION = auto()
    PUNCTUATOR = auto()
    END = auto()


class Token(NamedTuple):
    kind: TokenKind
    text: str  # canonical, except that a variable keeps its typed spelling
    start: int
    end: int
    variable: Variable | None = None


class TokenizedText(NamedTuple):
    tokens: list[Token]  # the last has the kind END
    word_ranges: list[range]  # the token indices of each run of letters


def tokenize_formula(text: str) -> TokenizedText:
    return _Tokenizer(text).scan_tokens()


def find_heading_end(text: str) -> int:
    """Return the offset in `text` after a heading such as `J(w) =`, or 0 if there is none."""
    heading = HEADING_PATTERN.match(_normalize_text(text))
    return heading.end() if heading else 0


def _normalize_text(text: str) -> str:
    """Lowercase the letters of `text` and make its operators ASCII. Offsets are preserved for error messages."""
    characters = []
    for character in text.translate(OPERATOR_TRANSLATIONS):
        is_letter = re.fullmatch(LETTER_PATTERN, character.lower())
        characters.append(character.lower() if is_letter else character)
    return "".join(characters)


class _Tokenizer:
    def __init__(self, text: str) -> None:
        self.text = text
        self.normalized_text = _normalize_text(text)
        self.tokens: list[Token] = []
        self.word_ranges: list[range] = []
        self.comma_is_separator = [False]  # a stack: the top level, then each open parenthesis

    def scan_tokens(self) -> TokenizedText:
        offset = find_heading_end(self.text)
        while match := self._find_next_match(offset):
            self._add_match(match)
            offset = match.end()
        self.tokens.append(Token(TokenKind.END, "", len(self.text), len(self.text)))
        return TokenizedText(self.tokens, self.word_ranges)

    def _find_next_match(self, offset: int) -> re.Match[str] | None:
        match = TOKEN_PATTERN.search(self.normalized_text, offset)
        if match and match["comma"] and self.comma_is_separator[-1]:
            return TOKEN_PATTERN.search(self.normalized_text, offset, match.start("comma"))
        return match

    def _add_match(self, match: re.Match[str]) -> None:
        start, end = match.span()
        if match["number"]:
            self._add_number(match[0], start, end)
        elif match["fraction"]:
            self.tokens.append(Token(TokenKind.NUMBER, str(unicodedata.numeric(match[0])), start, end))
        elif match["word"]:
            self._add_word(match)
        elif match["superscript"]:
            self.tokens.append(Token(TokenKind.PUNCTUATOR, "^", start, start))
            self.tokens.append(Token(TokenKind.NUMBER, match[0].translate(SUPERSCRIPT_TRANSLATIONS), start, end))
        elif match[0] == "√":
            self.tokens.append(Token(TokenKind.FUNCTION, "sqrt", start, end))
        else:
            self._add_punctuator(match[0].replace("**", "^"), start, end)

    def _add_number(self, digits: str, start: int, end: int) -> None:
        if THOUSANDS_PATTERN.fullmatch(digits):
            cause = f"'{digits}' could be thousands or a decimal"
            raise create_syntax_error(self.text, start, cause, "write it without the comma")
        self.tokens.append(Token(TokenKind.NUMBER, digits.replace(",", "."), start, end))

    def _add_punctuator(self, punctuator: str, start: int, end: int) -> None:
        if punctuator == "(":
            self.comma_is_separator.append(self._follows_binary_function())
        elif punctuator == ")" and len(self.comma_is_separator) > 1:
            self.comma_is_separator.pop()
        self.tokens.append(Token(TokenKind.PUNCTUATOR, punctuator, start, end))

    def _follows_binary_function(self) -> bool:
        if not self.tokens or self.tokens[-1].kind is not TokenKind.FUNCTION:
            return False
        return FUNCTIONS[self.tokens[-1].text].arity == 2

    def _add_word(self, match: re.Match[str]) -> None:
        first_index = len(self.tokens)
        start = match.start()  # a prefix such as np. belongs to the first name
        end = match.start("word")
        for name in split_word(match["word"]):
            end += len(name)
            self.tokens.append(_create_name_token(name, start, end))
            start = end
        if match["subscript"]:
            self.tokens[-1] = self._attach_subscript(self.tokens[-1], match["subscript"])
        self.word_ranges.append(range(first_index, len(self.tokens)))

    def _attach_subscript(self, token: Token, subscript: str) -> Token:
        digits = subscript.translate(SUBSCRIPT_TRANSLATIONS)
        end = token.end + len(subscript)
        if token.variable:
            spelling = token.text + self.text[token.end : end]
            return Token(TokenKind.VARIABLE, spelling, token.start, end, Variable(token.variable.letter, int(digits)))
        if token.kind is TokenKind.CONSTANT:
            raise create_syntax_error(self.text, token.end, f"an operator is missing before '{digits}'", "write * or ^")
        if token.text + digits not in FUNCTIONS:
            cause = f"unknown function '{self.normalized_text[token.start : end]}'"
            raise create_syntax_error(self.text, token.start, cause, f"use {', '.join(FUNCTIONS)}")
        return Token(TokenKind.FUNCTION, token.text + digits, token.start, end)


def _create_name_token(name: str, start: int, end: int) -> Token:
    canonical_name = FUNCTION_ALIASES.get(name) or GREEK_NAMES_BY_GLYPH.get(name) or name
    if canonical_name in FUNCTIONS:
        return Token(TokenKind.FUNCTION, canonical_name, start, end)
    if canonical_name in CONSTANTS:
        return Token(TokenKind.CONSTANT, canonical_name, start, end)
    return Token(TokenKind.VARIABLE, name, start, end, Variable(canonical_name))
