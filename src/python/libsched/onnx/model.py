"""Reads a model, and refuses all that can be refused without knowing its inputs."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import onnx
import onnx.inliner
from google.protobuf.message import DecodeError
from onnx import GraphProto, ModelProto, NodeProto, TensorProto, ValueInfoProto, helper

from .element_types import from_onnx
from .errors import ModelError, UnsupportedError
from .nodes import check_node, to_array

Source = ModelProto | str | os.PathLike[str]
LOAD_ERRORS = (DecodeError, onnx.checker.ValidationError, ValueError, RuntimeError)


@dataclass(frozen=True)
class Input:
    name: str
    type: str
    shape: tuple[int | str, ...]  # A string names a dimension.


class Model:
    """Keeps no reference to the ModelProto, so the weights are in memory once."""

    def __init__(self, source: Source) -> None:
        if not isinstance(source, ModelProto | str | os.PathLike):
            raise ModelError(f"a model is a path or a ModelProto, not {type(source).__name__}")
        proto = source if isinstance(source, ModelProto) else read(source)
        if not proto.graph.output:
            raise ModelError("this is not an ONNX model: it has no graph with outputs")
        if proto.graph.sparse_initializer:
            raise UnsupportedError("sparse initializers are not supported")
        try:
            skeleton = without_weights(proto)
            onnx.checker.check_model(skeleton)
            if skeleton.functions:
                skeleton = onnx.inliner.inline_local_functions(skeleton)
        except LOAD_ERRORS as error:
            raise ModelError(f"the model is not valid: {str(error).strip()}") from None

        self.opset = standard_opset(skeleton.opset_import)
        self.nodes = skeleton.graph.node
        check_nodes(skeleton.graph, self.opset)
        self.weights = {tensor.name: to_array(tensor) for tensor in proto.graph.initializer}
        self.inputs = [read_input(x) for x in proto.graph.input if x.name not in self.weights]
        self.outputs = [output.name for output in proto.graph.output]
        if not all(isinstance(name, str) for name in all_names(skeleton.graph)):
            raise ModelError("the model is damaged: a name in it is not UTF-8")
        self.dimensions = list(
            dict.fromkeys(n for x in self.inputs for n in x.shape if isinstance(n, str))
        )

    def check_sizes(self, sizes: Mapping[str, int]) -> None:
        for name, value in sizes.items():
            if name not in self.dimensions:
                known = ", ".join(map(repr, self.dimensions)) or "none"
                raise ModelError(f"the model has no dimension {name!r}; it has {known}")
            if value < 0:
                raise ModelError(f"the dimension {name!r} cannot be {value}")


def read(path: str | os.PathLike[str]) -> ModelProto:
    """onnx refuses external data that is outside the model's folder, or beyond a file's end."""
    try:
        return onnx.load(path, format="protobuf")
    except DecodeError:
        raise ModelError(f"{os.fspath(path)!r} is damaged, or is not an ONNX model") from None
    except OSError as error:
        raise ModelError(f"cannot read {error.filename!r}: {error.strerror}") from None
    except (*LOAD_ERRORS, TypeError) as error:
        raise ModelError(f"cannot read the data of {os.fspath(path)!r}: {error}") from None


def without_weights(proto: ModelProto) -> ModelProto:
    """A copy to check. Its initializers are inputs, since onnx cannot check a model of over 2 GB.
    The types of those and of the outputs play no part, as the importer works them out."""
    graph = proto.graph
    inputs = {x.name: x for x in graph.input}
    for x in graph.initializer:
        inputs[x.name] = helper.make_tensor_value_info(x.name, TensorProto.FLOAT, x.dims)
    outputs = [helper.make_tensor_value_info(x.name, TensorProto.FLOAT, []) for x in graph.output]
    return ModelProto(
        ir_version=proto.ir_version,
        opset_import=proto.opset_import,
        functions=proto.functions,
        graph=GraphProto(name="graph", node=graph.node, input=inputs.values(), output=outputs),
    )


def all_names(graph: GraphProto) -> Iterator[object]:
    """Protobuf gives bytes for a string that is not UTF-8."""
    for value in graph.input:
        yield value.name
        yield from (dimension.dim_param for dimension in value.type.tensor_type.shape.dim)
    for node in graph.node:
        yield from node.output


def standard_opset(imports: Sequence[onnx.OperatorSetIdProto]) -> int:
    version = max((item.version for item in imports if item.domain in ("", "ai.onnx")), default=0)
    if version > onnx.defs.onnx_opset_version():
        raise UnsupportedError(f"opset {version} is newer than onnx {onnx.__version__}: upgrade it")
    return version


def all_nodes(graph: GraphProto) -> Iterator[NodeProto]:
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from all_nodes(attribute.g)


def check_nodes(graph: GraphProto, opset: int) -> None:
    """Names everything that is missing at once, so that nobody finds it out one try at a time."""
    reasons: dict[str, None] = {}
    for node in all_nodes(graph):
        try:
            check_node(node, opset)
        except UnsupportedError as error:
            reasons[str(error)] = None
    if reasons:
        raise UnsupportedError("\n".join(reasons))


def read_input(value: ValueInfoProto) -> Input:
    if not value.type.HasField("tensor_type"):
        kind = str(value.type.WhichOneof("value")).removesuffix("_type")
        raise UnsupportedError(f"the input {value.name!r}: the type {kind} is not supported")
    try:
        type = from_onnx(value.type.tensor_type.elem_type)
    except UnsupportedError as error:
        raise UnsupportedError(f"the input {value.name!r}: {error}") from None
    shape: list[int | str] = []
    for axis, dimension in enumerate(value.type.tensor_type.shape.dim):
        if dimension.HasField("dim_value") and dimension.dim_value >= 0:
            shape.append(dimension.dim_value)
        elif dimension.dim_param in ("", "?"):  # Two of these need not be equal.
            shape.append(f"{value.name}_{axis}")
        else:
            shape.append(dimension.dim_param)
    return Input(value.name, type, tuple(shape))
