from gdtui.messages.terms import Term, format_term


def test_epsilon_is_omitted_where_it_is_negligible():
    assert [format_term(Term(value) + 1e-8) for value in (1e-7, 50.0)] == ["1e-7 + 1e-8", "50"]


def test_only_a_square_is_written_as_a_superscript():
    assert [format_term(Term(3.0) ** exponent) for exponent in (2, 3)] == ["3²", "3^3"]
