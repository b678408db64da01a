"""Parsing of the user's equations into monomials. The text is never executed."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping, Sequence

from uqdyn.core.terms import AllowedTerms

Monomial = dict[int, float]  # the exponent of each channel index; empty for a constant

MAX_CHANNELS_PER_TERM = 3
BINARY_OPERATORS: dict[type[ast.operator], Callable[[float, float], float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
}


def parse_physics(equations: Mapping[str, str], channels: Sequence[str]) -> AllowedTerms:
    """Return the monomials of each right-hand side of dx/dt, by channel index.

    Coefficients are dropped, since they are fitted.

    Args:
        equations: For a channel's name, an expression of sums, products, quotients, constant
            powers and `sqrt` of channels. A name that isn't an identifier goes in backticks.
        channels: The names of all channels.

    Raises:
        ValueError: If a name isn't among `channels`, or an expression is outside this grammar.
    """
    physics = {}
    for name, text in equations.items():
        if name not in channels:
            raise ValueError(f"`physics` names {name!r}, but the channels are {list(channels)}.")
        try:
            source = re.sub("`(.*?)`", lambda match: repr(match[1]), text.strip())
            monomials = _expand_expression(ast.parse(source, mode="eval").body, channels)
            if max(map(len, monomials)) > MAX_CHANNELS_PER_TERM:
                raise ValueError(f"a term has more than {MAX_CHANNELS_PER_TERM} channels")
        except (SyntaxError, ValueError) as error:
            raise ValueError(f"Can't use the equation {text!r} for {name!r}: {error}.") from error
        terms = [tuple(sorted(monomial.items())) for monomial in monomials]
        physics[channels.index(name)] = list(dict.fromkeys(terms))
    return physics


def _expand_expression(node: ast.expr, channels: Sequence[str]) -> list[Monomial]:
    """Return the monomials of the sum that `node` expands to."""
    match node:
        case ast.Name(id=name) | ast.Constant(value=str(name)):
            if name not in channels:
                raise ValueError(f"{name!r} isn't a channel; write a number for a coefficient")
            return [{channels.index(name): 1}]
        case ast.Constant(value=int() | float()):
            return [{}]
        case ast.UnaryOp(op=ast.USub() | ast.UAdd(), operand=operand):
            return _expand_expression(operand, channels)
        case ast.BinOp(op=ast.Add() | ast.Sub(), left=left, right=right):
            return _expand_expression(left, channels) + _expand_expression(right, channels)
        case ast.BinOp(op=ast.Mult(), left=left, right=right):
            factors = _expand_expression(right, channels)
            return _multiply_sums(_expand_expression(left, channels), factors)
        case ast.BinOp(op=ast.Div(), left=left, right=right):
            factors = _expand_power(right, -1, channels)
            return _multiply_sums(_expand_expression(left, channels), factors)
        case ast.BinOp(op=ast.Pow(), left=left, right=right):
            return _expand_power(left, _evaluate_exponent(right), channels)
        case ast.Call(func=ast.Name(id="sqrt"), args=[argument], keywords=[]):
            return _expand_power(argument, 0.5, channels)
    raise ValueError(f"{ast.unparse(node)} isn't a sum, product, power or sqrt")


def _expand_power(base: ast.expr, exponent: float, channels: Sequence[str]) -> list[Monomial]:
    """Return `base` ** `exponent`, where `base` must be a multiple of one monomial."""
    monomial, *others = _expand_expression(base, channels)
    if any(other != monomial for other in others):
        raise ValueError(f"expand the power of {ast.unparse(base)}")
    return [{channel: exponent * power for channel, power in monomial.items() if exponent}]


def _multiply_sums(left: list[Monomial], right: list[Monomial]) -> list[Monomial]:
    products: list[Monomial] = []
    for first in left:
        for second in right:
            powers = first | {
                channel: first.get(channel, 0) + power for channel, power in second.items()
            }
            products.append({channel: power for channel, power in powers.items() if power})
    return products


def _evaluate_exponent(node: ast.expr) -> float:
    """Return the value of a constant expression such as `1/2`, or raise ValueError."""
    try:
        exponent = _evaluate_constant(node)
    except (ArithmeticError, ValueError):
        exponent = math.nan
    if not math.isfinite(exponent):
        raise ValueError(f"the exponent {ast.unparse(node)} isn't a finite real constant")
    return exponent


def _evaluate_constant(node: ast.expr) -> float:
    match node:
        case ast.Constant(value=int(value) | float(value)):
            return float(value)
        case ast.UnaryOp(op=ast.UAdd(), operand=operand):
            return _evaluate_constant(operand)
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_evaluate_constant(operand)
        case ast.BinOp(op=operation, left=left, right=right) if type(operation) in BINARY_OPERATORS:
            apply_operator = BINARY_OPERATORS[type(operation)]
            return apply_operator(_evaluate_constant(left), _evaluate_constant(right))
        case ast.Call(func=ast.Name(id="sqrt"), args=[argument], keywords=[]):
            return math.sqrt(_evaluate_constant(argument))
    raise ValueError(f"{ast.unparse(node)} isn't a constant")
