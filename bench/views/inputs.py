"""A function's inputs in words: one row of them, or their ranges."""

from typing import Any

from models.domain import Row

EVERY_DIGIT = 0


def number_in_words(value: Any, digits: int = 6) -> str:
    if value is None:
        return "no value"
    if isinstance(value, str | int):
        return str(value)
    return f"{value}".removesuffix(".0") if digits == EVERY_DIGIT else f"{value:.{digits}g}"


def row_in_words(row: Row, digits: int = 6) -> str:
    return ", ".join(f"{name} {number_in_words(value, digits)}" for name, value in row.items())


def ranges_in_words(inputs: dict[str, Any], digits: int = 12) -> str:
    """`inputs` is a box as it is stored."""
    return "; ".join(f"{name} {_range_in_words(given, digits)}" for name, given in inputs.items())


def _range_in_words(given: Any, digits: int) -> str:
    if not isinstance(given, dict):
        return " to ".join(_told_apart(given if isinstance(given, list) else [given], digits))
    if "whole" in given:
        return f"{_range_in_words(given['whole'], digits)} (whole)"
    return " or ".join(_told_apart(given["choice"], digits))


def _told_apart(values: list[Any], digits: int) -> list[str]:
    """With more digits, where two values would read as one."""
    while len(set(words := [number_in_words(value, digits) for value in values])) < len(set(values)) and digits < 17:
        digits += 1
    return list(dict.fromkeys(words))
