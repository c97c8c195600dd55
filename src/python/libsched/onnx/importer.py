"""Turns a model into an algorithm, node by node."""

import functools
from collections import ChainMap
from collections.abc import Mapping, MutableMapping, Sequence
from dataclasses import dataclass

import numpy as np
import onnx
from onnx import NodeProto

from .builder import NAME, Builder, listed
from .element_types import Array
from .errors import ModelError, UnsupportedError
from .folding import fold
from .model import Model, standard_opset
from .nodes import (
    attributes_with_defaults,
    check_node,
    expand_function,
    find_schema,
    output_types,
    read_attribute,
    to_array,
)
from .operators import OPERATORS
from .operators.qdq import integer_form
from .sizes import Assumptions, Integer
from .tensor import Shape, Tensor, require_small

Scope = MutableMapping[str, Tensor]

# What onnx's checks and the formulas raise for a node whose shapes or attributes make no sense.
MALFORMED = (
    onnx.shape_inference.InferenceError,
    onnx.checker.ValidationError,
    ArithmeticError,
    LookupError,
    TypeError,
    ValueError,
)


@dataclass(frozen=True, eq=False)
class Algorithm:
    text: str
    weights: dict[str, Array]  # its const inputs
    # From the model's names to the algorithm's.
    inputs: dict[str, str]
    outputs: dict[str, str]
    sizes: dict[str, str]
    assumptions: Assumptions
    assumed_inputs: dict[str, Array]  # small inputs whose values decided a shape or a branch

    def fits(self, sizes: Mapping[str, int], inputs: Mapping[str, Array]) -> bool:
        """Whether it is also the model's algorithm for these."""
        renamed = {name: sizes[dimension] for dimension, name in self.sizes.items()}
        return self.assumptions.hold_for(renamed) and all(
            np.array_equal(inputs[name], value) for name, value in self.assumed_inputs.items()
        )


class InputNeededError(UnsupportedError):
    """A shape or a branch depends on the values of an input, and there are none at hand."""


def import_model(
    model: Model, fixed: Mapping[str, int], sizes: Mapping[str, int], inputs: Mapping[str, Array]
) -> Algorithm:
    """`fixed` dimensions become constants. `sizes` and `inputs` are examples, of which the
    algorithm assumes as little as it can."""
    importer = Importer(inputs)
    b = importer.builder
    input_names = {x.name: b.names.fresh(x.name) for x in model.inputs}
    output_names = {name: b.names.fresh(name) for name in dict.fromkeys(model.outputs)}
    size_names = {name: b.names.fresh(name) for name in model.dimensions if name not in fixed}
    extents: dict[str, Integer] = dict(fixed)
    extents |= {name: b.assumptions.size(size, sizes[name]) for name, size in size_names.items()}

    scope: Scope = {}
    header = []
    for x in model.inputs:
        shape = [extents[n] if isinstance(n, str) else n for n in x.shape]
        scope[x.name] = tensor = Tensor(input_names[x.name], x.type, shape)
        tensor.evaluate = functools.partial(importer.assume_input, x.name, shape)
        header.append(f"input {tensor.name}: {x.type}[{listed(shape)}]")
    for name, array in model.weights.items():
        b.stem = name
        scope[name] = b.constant(array)
    importer.add_nodes(model.nodes, scope, model.opset)

    results = {new: scope[name] for name, new in output_names.items()}
    body, weights = write_outputs(b, results, set(input_names.values()))
    requirements = [f"require {condition}" for condition in b.assumptions.conditions]
    text = "\n".join([*header, *requirements, *body, ""])
    return Algorithm(
        text, weights, input_names, output_names, size_names, b.assumptions, importer.assumed_inputs
    )


def write_outputs(
    b: Builder, results: dict[str, Tensor], inputs: set[str]
) -> tuple[list[str], dict[str, Array]]:
    """The statements and weights that the results need. Each result's Func takes its name."""
    renamed: dict[str, str] = {}
    roots = []
    for name, x in results.items():
        if x.name in inputs or x.name in b.weights or x.name in renamed:
            x = b.define(x.shape, x.type, x.broadcast)
        renamed[x.name] = name
        roots.append(x)
    statements = b.statements(roots)
    lines = [NAME.sub(lambda word: renamed.get(word[0], word[0]), line) for _, line in statements]
    lines += [f"output {name}[{listed(x.shape)}]" for name, x in results.items()]
    return lines, {name: b.weights[name] for name, _ in statements if name in b.weights}


class Importer:
    def __init__(self, examples: Mapping[str, Array]) -> None:
        self.builder = Builder()
        self.examples = examples
        self.assumed_inputs: dict[str, Array] = {}

    def assume_input(self, name: str, shape: Shape) -> Array:
        require_small(shape)
        if name not in self.examples:
            raise InputNeededError(
                f"a shape or a branch depends on the values of the input {name!r}; "
                "make it an initializer"
            )
        return self.assumed_inputs.setdefault(name, self.examples[name].copy())

    def add_nodes(self, nodes: Sequence[NodeProto], scope: Scope, opset: int) -> None:
        for node in nodes:
            place = f"{node.op_type} {node.name or next(iter(node.output), '')!r}"
            try:
                results = self.add_node(node, scope, opset)
            except ModelError as error:
                raise type(error)(f"{place}: {error}") from None
            except MALFORMED as error:
                raise ModelError(f"{place} is not valid: {error}") from error
            for position, name in enumerate(node.output):
                if name and position >= len(results):
                    raise UnsupportedError(f"{place}: output {position} is not supported")
                if name:
                    scope[name] = results[position]

    def add_node(self, node: NodeProto, scope: Scope, opset: int) -> list[Tensor]:
        check_node(node, opset)
        inputs = [scope[name] if name else None for name in node.input]
        if node.op_type == "If":
            return self.add_branch(node, scope, opset)
        if node.op_type not in OPERATORS:
            return self.add_function(node, inputs, opset)
        results = self.add_formula(node, inputs, opset)
        for position, result in enumerate(results[: len(node.output)]):
            if result.value is None and result.evaluate is None:
                compute = functools.partial(evaluate_node, node, opset, inputs, result, position)
                result.evaluate = functools.cache(compute)
        return results

    def add_formula(self, node: NodeProto, inputs: list[Tensor | None], opset: int) -> list[Tensor]:
        b, operator, schema = self.builder, OPERATORS[node.op_type], find_schema(node, opset)
        b.stem, b.opset, b.output_count = node.output[0], opset, len(node.output)
        types = output_types(node, schema, inputs)
        attributes = {
            name: read_attribute(attribute)
            for name, attribute in attributes_with_defaults(node, schema).items()
            if name in operator.attributes
        }
        type = types.get(node.output[0], "")
        if (folded := fold(node.op_type, inputs, attributes, type)) is not None:
            return [b.constant(folded, type)]

        if operator.computes:
            inputs = [x and b.widen(x) for x in inputs]
        made = integer_form(b, node.op_type, inputs, attributes) or operator.formula(
            b, *inputs, **attributes
        )
        results = [made] if isinstance(made, Tensor) else made
        named = zip(node.output, results, strict=False)
        return [b.cast(result, types.get(name, result.type)) for name, result in named]

    def add_branch(self, node: NodeProto, scope: Scope, opset: int) -> list[Tensor]:
        taken = "then_branch" if scope[node.input[0]].numbers().item() else "else_branch"
        graph = onnx.helper.get_node_attr_value(node, taken)
        inner: Scope = ChainMap({}, scope)
        for tensor in graph.initializer:
            self.builder.stem = tensor.name
            inner[tensor.name] = self.builder.constant(to_array(tensor))
        self.add_nodes(graph.node, inner, opset)
        return [inner[output.name] for output in graph.output]

    def add_function(
        self, node: NodeProto, inputs: list[Tensor | None], opset: int
    ) -> list[Tensor]:
        schema = find_schema(node, opset)
        output_types(node, schema, inputs)
        function = expand_function(node, schema, opset, inputs)
        scope: Scope = {name: x for name, x in zip(function.input, inputs, strict=False) if x}
        absent = set(function.input) - set(scope)
        for inner in function.node:
            inner.input[:] = ["" if name in absent else name for name in inner.input]
        self.add_nodes(function.node, scope, standard_opset(function.opset_import) or opset)
        # An output that the node does not ask for may have no definition.
        asked = zip(function.output, node.output, strict=False)
        return [scope[name if wanted else function.output[0]] for name, wanted in asked]


def evaluate_node(
    node: NodeProto, opset: int, inputs: list[Tensor | None], result: Tensor, position: int
) -> Array:
    """For the rare shape that `fold` cannot follow, such as one that is computed in floats."""
    from onnx.reference import ReferenceEvaluator  # It takes long to import.

    named = zip(node.input, inputs, strict=True)
    require_small(result.shape)
    operands = {name: x.numbers() for name, x in named if x}
    graph = onnx.helper.make_graph([node], "node", [], [])
    evaluator = ReferenceEvaluator(graph, opsets={"": opset})
    [value] = evaluator.run([node.output[position]], operands)
    return np.asarray(value)
