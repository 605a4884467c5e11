"""Arithmetic on the inputs, as a domain file writes a bound. It is walked as a tree, and never run as code."""

import ast
import functools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from models.box import Box
from models.domain import Fields

Expression = Callable[[Fields], Any]

_LONGEST = 500
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: np.add,
    ast.Sub: np.subtract,
    ast.Mult: np.multiply,
    ast.Div: np.divide,
    ast.Pow: np.power,
    ast.USub: np.negative,
    ast.UAdd: np.positive,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: np.less,
    ast.LtE: np.less_equal,
    ast.Gt: np.greater,
    ast.GtE: np.greater_equal,
}
_OF_ONE = {"abs": np.abs, "exp": np.exp, "log": np.log, "sqrt": np.sqrt}
_OF_SEVERAL = {"max": np.maximum, "min": np.minimum}
_ALLOWED = "inputs, numbers, + - * / **, max, min, abs, exp, log, sqrt, and A if CONDITION else B"


def expression(text: str, box: Box) -> Expression:
    if len(text) > _LONGEST:
        raise ValueError(f"a bound may have {_LONGEST} characters, and one has {len(text):,}")
    try:
        found = _built(ast.parse(text.strip(), mode="eval").body, box)
        with np.errstate(all="ignore"):
            np.asarray(found(box.uniform(2, 0))).astype(float, casting="same_kind")
    except (SyntaxError, TypeError, RecursionError, OverflowError, MemoryError):
        raise ValueError(f"{text!r} is not a bound, which may have {_ALLOWED}") from None
    return found


def _built(node: ast.expr, box: Box) -> Expression:
    def applied(function: Callable[..., Any], *parts: ast.expr) -> Expression:
        built = [_built(part, box) for part in parts]
        return lambda fields: function(*(part(fields) for part in built))

    match node:
        case ast.Constant(str() as word):
            if not any(word in options for options in box.choices.values()):
                raise ValueError(f"a bound has the word {word!r}, which is not a choice of any input")
            return lambda _: word
        case ast.Constant(int() | float() as number):
            return lambda _: np.float64(number)
        case ast.Name(name):
            if name not in box.inputs:
                raise ValueError(f"a bound names {name!r}, and the inputs are {', '.join(box.inputs)}")
            return lambda fields: fields[name] * 1.0 if fields[name].dtype.kind in "bi" else fields[name]
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]) if type(op) in _OPERATORS:
            return applied(_OPERATORS[type(op)], left, right)
        case ast.UnaryOp(sign, operand) if type(sign) in _OPERATORS:
            return applied(_OPERATORS[type(sign)], operand)
        case ast.IfExp(test, body, otherwise):
            return applied(np.where, test, body, otherwise)
        case ast.Call(ast.Name(name), [argument], []) if name in _OF_ONE:
            return applied(_OF_ONE[name], argument)
        case ast.Call(ast.Name(name), [_, _, *_] as arguments, []) if name in _OF_SEVERAL:
            return applied(lambda *values: functools.reduce(_OF_SEVERAL[name], values), *arguments)
    raise SyntaxError
