"""Matrix products, and Einstein's notation."""

from ..builder import Builder
from ..element_types import BYTES, FLOATS, literal
from ..errors import ModelError, UnsupportedError
from ..sizes import Integer
from ..tensor import Index, Tensor, broadcast_index, broadcast_shapes, require_equal
from .table import operator

Operand = tuple[Tensor, list[str]]  # of an Einsum, with a label for each axis


def summed_type(x: Tensor) -> str:
    return "i32" if x.type in BYTES else x.type


def times(x: Tensor, left: str, right: str) -> str:
    """The product of an element of x and another, in the type of their sum."""
    return f"i32({left}) * i32({right})" if x.type in BYTES else f"{left} * {right}"


@operator("MatMul")
def matmul(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    # A vector has no rows if it is on the left, and no columns if it is on the right.
    rows, columns = x.shape[-2:-1], y.shape[-1:] if y.rank > 1 else []
    require_equal(x.shape[-1:], y.shape[-2:][:1], "the inner extents")
    batch = broadcast_shapes(x.shape[:-2], y.shape[:-2])

    def term(i: Index, k: Index) -> str:
        outer, inner = i[: len(batch)], i[len(batch) :]
        left = x(*broadcast_index(x.shape[:-2], outer), *inner[: len(rows)], *k)
        right = y(*broadcast_index(y.shape[:-2], outer), *k, *inner[len(rows) :])
        return times(x, left, right)

    return b.reduce("sum", [*batch, *rows, *columns], summed_type(x), x.shape[-1:], term)


@operator("Gemm")
def gemm(
    b: Builder,
    x: Tensor,
    y: Tensor,
    bias: Tensor | None = None,
    *,
    alpha: float,
    beta: float,
    transA: int,
    transB: int,
    broadcast: int = 1,
) -> Tensor:
    if x.type not in FLOATS and not (alpha.is_integer() and beta.is_integer()):
        raise UnsupportedError("a fraction as 'alpha' or 'beta' is not supported for integers")

    def swapped(items: Index, flag: int) -> list[Integer]:
        return [*items[:-2], *(reversed(items[-2:]) if flag else items[-2:])]

    (*rows, depth), (other_depth, columns) = swapped(x.shape, transA), swapped(y.shape, transB)
    require_equal([depth], [other_depth], "the inner extents")

    def term(i: Index, k: Index) -> str:
        return f"{x(*swapped([*i[:-1], *k], transA))} * {y(*swapped([*k, i[-1]], transB))}"

    def scaled(factor: float, text: str) -> str:
        return text if factor == 1 else f"{literal(factor, x.type)} * {text}"

    dot = b.reduce("sum", [*rows, columns], x.type, [depth], term, "dot")

    def formula(i: Index) -> str:
        added = f" + {scaled(beta, bias.broadcast(i))}" if bias and beta else ""
        return scaled(alpha, dot(*i)) + added

    return b.define(dot.shape, x.type, formula)


def labels_of(term: str, rank: int) -> list[str]:
    """A label for each axis. Those of an ellipsis are numbers, counted from its right."""
    before, ellipsis, after = term.partition("...")
    hidden = rank - len(before) - len(after)
    if hidden < 0 or (hidden and not ellipsis):
        raise ModelError(f"{term!r} does not fit {rank} dimensions")
    return [*before, *map(str, reversed(range(hidden))), *after]


def labels_in(operands: list[Operand]) -> list[str]:
    return list(dict.fromkeys(label for _, labels in operands for label in labels))


def contract(
    b: Builder, operands: list[Operand], kept: list[str], extents: dict[str, Integer]
) -> Tensor:
    summed = [label for label in labels_in(operands) if label not in kept]

    def term(i: Index, k: Index) -> str:
        index = dict(zip([*kept, *summed], [*i, *k], strict=True))
        return " * ".join(x.broadcast([index[label] for label in labels]) for x, labels in operands)

    shape, depths = ([extents[label] for label in group] for group in (kept, summed))
    return b.reduce("sum", shape, operands[0][0].type, depths, term)


@operator("Einsum")
def einsum(b: Builder, *inputs: Tensor, equation: str) -> Tensor:
    left, arrow, right = equation.replace(" ", "").partition("->")
    operands = [(x, labels_of(t, x.rank)) for x, t in zip(inputs, left.split(","), strict=True)]
    extents: dict[str, Integer] = {}
    for x, labels in operands:
        for label, extent in zip(labels, x.shape, strict=True):
            [extents[label]] = broadcast_shapes([extents.get(label, 1)], [extent])
    if not arrow:
        right = "..." + "".join(sorted(c for c in left if c.isalpha() and left.count(c) == 1))
    hidden = sum(label.isdigit() for label in extents) if "..." in right else 0
    kept = labels_of(right, len(right.replace("...", "")) + hidden)
    while len(operands) > 2:  # One sum over all of them would repeat the first two's product.
        later = {*kept, *(label for _, labels in operands[2:] for label in labels)}
        labels = [label for label in labels_in(operands[:2]) if label in later]
        operands[:2] = [(contract(b, operands[:2], labels, extents), labels)]
    return contract(b, operands, kept, extents)
