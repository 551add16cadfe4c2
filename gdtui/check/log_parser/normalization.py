"""Normalization of one line of a log: lowercase, with no terminal codes, and with numbers as Python prints them."""

import re

from gdtui.check.log_parser.labels import FINITE_NUMBER_PATTERN

ESCAPE_SEQUENCE_PATTERN = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
CAMEL_CASE_PATTERN = re.compile(r"[A-Z](?<=[A-Za-z].)(?=[a-z])")
R_INDEX_PATTERN = re.compile(r" *(?:\[\d+,?\] (?!\w+ ?[:=])|(?:\[,\d+\] *)+$)")
SUBSCRIPT_PATTERN = re.compile(r"(?<=[a-zθβ])(?:\[(\d{1,3})\](?:\[0\])?|\((\d{1,3})\))")
# A counter or a decimal with no space after its label, as in "epoch20" or "b-1.44". The digit in "w1" is an index.
ATTACHED_LABEL_PATTERN = re.compile(
    r"\b(?:epoch|iteration|iter|step)(?=\d)|\b(?:cost|loss|[mwbc])(?=\d+\.\d)|\b[mwbc](?=-\d+\.\d)"
)
ATTACHED_NUMBER_PATTERN = re.compile(r"[bchmnprstw]-?\d")
HYPHEN_SEPARATOR_PATTERN = re.compile(r"(?:epoch|iteration|step|loss|cost)-\d")
DEVICE_PATTERN = re.compile(r",? device='[^']{0,20}'")
TIMESTAMP_PATTERN = re.compile(r"(?<![\d.])(?:\d{4}[-/]\d\d[-/]\d\d[ t_])?\d\d?:\d\d:\d\d(?:[.,]\d{1,9})?")
DECIMAL_COMMA_PATTERN = re.compile(r"(?:[=:] {0,20}|[a-z] |^)-?(?:0,\d|\d+,(?:\d{1,2}|\d{4,})\b)", re.MULTILINE)
DECIMAL_POINT_PATTERN = re.compile(r"\d\.\d")
DIGIT_COMMA_PATTERN = re.compile(r",(?<=\d,)(?=\d)")
THOUSANDS_PATTERN = re.compile(r"(?:(?<=[=:/])|(?<=[a-z] )) {0,20}-?[1-9]\d{0,2}(?:,\d{3}){1,6}(?![\d,]\d|\d)")
EQUATION_PATTERN = re.compile(
    rf"(?:\by ?= ?|^ *)(?P<w>-?{FINITE_NUMBER_PATTERN}) ?\*? ?x ?(?:\+ ?(?=-)|(?=[-+]))"
    rf"(?P<sign>[-+]) ?(?P<b>{FINITE_NUMBER_PATTERN})(?![\w.]| ?\*)"
)


def strip_terminal_codes(line: str) -> str:
    if "\x1b" in line:
        line = ESCAPE_SEQUENCE_PATTERN.sub("", line)
    return line.replace("\b", "")


def detect_decimal_comma(sample: str) -> bool:
    """Return True if the numbers in `sample`, one or more lines, have a comma as their decimal mark."""
    if not DIGIT_COMMA_PATTERN.search(sample) or DECIMAL_POINT_PATTERN.search(sample):
        return False
    sample = TIMESTAMP_PATTERN.sub("", sample.lower())
    may_be_table = re.search("[a-z]{2}", sample) and not re.search(r"[=:]|[a-z] -?\d", sample)
    return not may_be_table and DECIMAL_COMMA_PATTERN.search(sample) is not None


def normalize_line(line: str, has_decimal_comma: bool) -> str:
    """Normalize `line`, which has no terminal codes. Each substring test spares most lines a slower pattern."""
    if not line.islower():
        line = CAMEL_CASE_PATTERN.sub(r"_\g<0>", line).lower()
    line = line.replace("−", "-")
    if line.count(":") > 1 and re.search(r":\d\d:", line) and "%|" not in line:
        line = TIMESTAMP_PATTERN.sub("", line)
    if "[" in line or "(" in line:
        if r_index := R_INDEX_PATTERN.match(line):
            line = line[r_index.end() :]
        line = SUBSCRIPT_PATTERN.sub(r"\1\2", line)  # w[0] becomes w0
        if "device=" in line:
            line = DEVICE_PATTERN.sub("", line)
    if ATTACHED_NUMBER_PATTERN.search(line) and not HYPHEN_SEPARATOR_PATTERN.search(line):
        line = ATTACHED_LABEL_PATTERN.sub(r"\g<0> ", line)
    if DIGIT_COMMA_PATTERN.search(line):
        if has_decimal_comma and not DECIMAL_POINT_PATTERN.search(line):
            line = DIGIT_COMMA_PATTERN.sub(".", line)
        else:
            line = THOUSANDS_PATTERN.sub(lambda number: number[0].replace(",", ""), line)
    if "x" in line:
        line = EQUATION_PATTERN.sub(r"; w: \g<w>, b: \g<sign>\g<b>", line)
    return line
