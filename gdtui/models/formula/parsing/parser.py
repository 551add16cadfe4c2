"""A recursive-descent parser from text to a sympy expression. No part of the text is executed."""

from typing import NamedTuple, NoReturn

from gdtui.errors import UserError
from gdtui.models.formula.errors import AmbiguousFormulaError, AmbiguousSpan, create_syntax_error
from gdtui.models.formula.functions import CONSTANTS, FUNCTIONS
from gdtui.models.formula.parsing.name_validation import collect_variables, validate_spelling
from gdtui.models.formula.parsing.names import Variable
from gdtui.models.formula.parsing.tokenizer import Token, TokenKind, tokenize_formula
from gdtui.models.formula.symbolic.algebra import Value, apply_operation
from gdtui.models.formula.symbolic.expressions import Expression, create_symbol

MAX_FORMULA_LENGTH = 200
MAX_NESTING_DEPTH = 12
NAME_KINDS = (TokenKind.VARIABLE, TokenKind.CONSTANT, TokenKind.FUNCTION)


class ParsedFormula(NamedTuple):
    expression: Expression
    variable_names: dict[Variable, str]  # the typed spellings, in parameter order


class _Factor(NamedTuple):
    value: Value
    tokens: list[Token]

    @property
    def is_numeric_coefficient(self) -> bool:
        """True for 2 and sqrt(2pi), and False for a named constant such as pi."""
        first_token = next(token for token in self.tokens if token.text not in ("+", "-"))
        return isinstance(self.value, float) and first_token.kind is not TokenKind.CONSTANT


def parse_formula(text: str) -> ParsedFormula:
    _validate_length(text)
    tokens, word_ranges = tokenize_formula(text)
    validate_spelling(text, tokens, word_ranges)
    variable_names = collect_variables(text, tokens)
    return ParsedFormula(_Parser(text, tokens).parse_tokens(), variable_names)


def _validate_length(text: str) -> None:
    # Asterisks do not count, so adding one to resolve an ambiguity never makes a formula too long.
    asterisk_count = min(text.count("*"), MAX_FORMULA_LENGTH)
    if len(text) - asterisk_count > MAX_FORMULA_LENGTH:
        raise UserError(f"the formula is too long: {len(text):,} characters, and the limit is {MAX_FORMULA_LENGTH}")


class _Parser:
    def __init__(self, text: str, tokens: list[Token]) -> None:
        self.text = text
        self.tokens = tokens
        self.index = 0
        self.depth = 0
        self.ambiguous_span: AmbiguousSpan | None = None  # the first one detected

    def parse_tokens(self) -> Expression:
        value = self._parse_sum()
        if self._next_token.kind is not TokenKind.END:
            self._raise_unexpected_token()
        if self.ambiguous_span:
            raise AmbiguousFormulaError(self.ambiguous_span.format_interpretations(self.text))
        if isinstance(value, float):
            raise UserError(f"the formula is the constant {value:g}: it must depend on a variable, such as w")
        return value

    def _parse_sum(self) -> Value:
        total = self._parse_product()
        while self._next_token.text in ("+", "-"):
            operator = self._consume_token()
            total = self._apply_operation(operator.text, operator, total, self._parse_product())
        return total

    def _parse_product(self) -> Value:
        last_factor = self._parse_factor()
        product = last_factor.value
        dividend = None  # the factor before the last, if there is a / between them
        while True:
            token = self._next_token
            if token.text in ("*", "/"):
                self._consume_token()
                dividend = last_factor if token.text == "/" else None
                last_factor = self._parse_factor()
                product = self._apply_operation(token.text, token, product, last_factor.value)
            elif self._is_implicit_factor_next():
                factor = self._parse_factor()
                if dividend:
                    self._detect_ambiguous_divisor(dividend, last_factor, factor)
                self._extend_ambiguity(factor)
                dividend = None
                last_factor = factor
                product = self._apply_operation("*", token, product, factor.value)
            elif token.kind is TokenKind.NUMBER:
                literal = self.text[token.start : token.end]
                self._raise_syntax_error(token, f"an operator is missing before '{literal}'", "write * or ^")
            else:
                return product

    def _parse_factor(self) -> _Factor:
        start_index = self.index
        value = self._parse_unary()
        return _Factor(value, self.tokens[start_index : self.index])

    def _parse_unary(self) -> Value:
        self.depth += 1
        if self.depth > MAX_NESTING_DEPTH:
            self._raise_syntax_error(self._next_token, f"nested more than {MAX_NESTING_DEPTH} deep")
        if self._next_token.text == "+":
            self._consume_token()
            value = self._parse_unary()
        elif self._next_token.text == "-":
            minus = self._consume_token()
            value = self._apply_operation("*", minus, -1.0, self._parse_unary())
        else:
            value = self._parse_power()
        self.depth -= 1
        return value

    def _parse_power(self) -> Value:
        base = self._parse_atom()
        if self._next_token.text != "^":
            return base
        caret = self._consume_token()
        exponent = self._parse_factor()
        is_superscript = caret.start == caret.end
        if not is_superscript:
            self._detect_ambiguous_exponent(base, exponent)
        return self._apply_operation("pow", caret, base, exponent.value)

    def _parse_atom(self) -> Value:
        token = self._next_token
        if token.kind is TokenKind.END:
            self._raise_syntax_error(token, "a value is missing")
        if token.kind is TokenKind.PUNCTUATOR and token.text not in ("(", "|"):
            self._raise_unexpected_token()
        self._consume_token()
        if token.variable:
            return create_symbol(token.variable.code_name)
        if token.kind is TokenKind.NUMBER:
            return self._apply_operation("*", token, 1.0, float(token.text))  # this refuses 1e999
        if token.kind is TokenKind.CONSTANT:
            return CONSTANTS[token.text]
        if token.kind is TokenKind.FUNCTION:
            return self._apply_operation(token.text, token, *self._parse_operands(token))
        operand = self._parse_sum()
        if token.text == "|":
            self._expect_delimiter("|")
            return self._apply_operation("abs", token, operand)
        self._expect_delimiter(")")
        return operand

    def _parse_operands(self, function: Token) -> list[Value]:
        arity = FUNCTIONS[function.text].arity
        example = f"{function.text}(w)" if arity == 1 else f"{function.text}(w, 2)"
        if self._next_token.text != "(":
            if self.text[function.start] == "√":
                return [self._parse_radicand()]
            self._raise_syntax_error(function, f"{function.text} needs brackets", f"write {example}")
        self._consume_token()
        operands = [self._parse_sum()]
        while self._next_token.text == ",":
            self._consume_token()
            operands.append(self._parse_sum())
        self._expect_delimiter(")")
        if len(operands) != arity:
            expected = "one value" if arity == 1 else "two values"
            cause = f"{function.text} takes {expected}, not {len(operands)},"
            self._raise_syntax_error(function, cause, f"write {example}, with a point in any decimal")
        return operands

    def _parse_radicand(self) -> Value:
        start = self._next_token.start
        value = self._parse_atom()
        if self._next_token.kind in (TokenKind.VARIABLE, TokenKind.CONSTANT) and self._is_next_token_adjacent():
            self._record_ambiguity(start, self._next_token.start)
        return value

    def _detect_ambiguous_exponent(self, base: Value, exponent: _Factor) -> None:
        """Record an ambiguity if `exponent` may include the next factor, as in e^2x and x^2y but not w^2(w − 1)."""
        if not (self._is_implicit_factor_next() and self._is_next_token_adjacent()):
            return
        unsigned_texts = [token.text for token in exponent.tokens if token.text not in ("+", "-")]
        if unsigned_texts[0] in ("(", "|") and unsigned_texts[-1] in (")", "|"):
            return
        if isinstance(base, float) or self._next_token.kind is TokenKind.VARIABLE:
            self._record_ambiguity(exponent.tokens[0].start, self._next_token.start)

    def _detect_ambiguous_divisor(self, dividend: _Factor, divisor: _Factor, next_factor: _Factor) -> None:
        """Record an ambiguity if `divisor` may include `next_factor`, as in 1/wb, w/2b and 1/2pi but not 1/2w."""
        divisor_end = divisor.tokens[-1].end
        if divisor_end != next_factor.tokens[0].start:
            return
        is_numeric_fraction = dividend.is_numeric_coefficient and divisor.is_numeric_coefficient
        if not is_numeric_fraction or isinstance(next_factor.value, float):
            self._record_ambiguity(divisor.tokens[0].start, divisor_end)

    def _record_ambiguity(self, start: int, end: int) -> None:
        if not self.ambiguous_span:
            self.ambiguous_span = AmbiguousSpan(start, end, end)

    def _extend_ambiguity(self, factor: _Factor) -> None:
        """Add `factor` to the wide interpretation, which extends to the next space or operator."""
        if self.ambiguous_span and self.ambiguous_span.wide_end == factor.tokens[0].start:
            self.ambiguous_span = self.ambiguous_span._replace(wide_end=factor.tokens[-1].end)

    def _apply_operation(self, operation: str, token: Token, *operands: Value) -> Value:
        try:
            return apply_operation(operation, *operands)
        except OverflowError:
            self._raise_syntax_error(token, "the result is too large")
        except ZeroDivisionError, ValueError:
            self._raise_syntax_error(token, "the result is undefined")

    @property
    def _next_token(self) -> Token:
        return self.tokens[self.index]

    def _consume_token(self) -> Token:
        token = self._next_token
        self.index += 1
        return token

    def _is_implicit_factor_next(self) -> bool:
        """Return True if the next token starts a factor that needs no * before it."""
        return self._next_token.text == "(" or self._next_token.kind in NAME_KINDS

    def _is_next_token_adjacent(self) -> bool:
        return self.tokens[self.index - 1].end == self._next_token.start

    def _expect_delimiter(self, delimiter: str) -> None:
        if self._next_token.kind is TokenKind.END:
            self._raise_syntax_error(self._next_token, f"'{delimiter}' is missing")
        if self._next_token.text != delimiter:
            self._raise_unexpected_token()
        self._consume_token()

    def _raise_unexpected_token(self) -> NoReturn:
        self._raise_syntax_error(self._next_token, f"unexpected '{self._next_token.text}'")

    def _raise_syntax_error(self, token: Token, cause: str, hint: str = "") -> NoReturn:
        raise create_syntax_error(self.text, token.start, cause, hint) from None
