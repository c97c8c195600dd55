"""What a node says, read by the installed onnx's schema of its operator."""

from collections.abc import Sequence
from typing import Any

import onnx
from onnx import AttributeProto, FunctionProto, NodeProto, TensorProto, TypeProto, helper
from onnx.defs import OpSchema

from .element_types import ONNX_CODES, Array, from_onnx
from .errors import ModelError, UnsupportedError
from .operators import OPERATORS
from .tensor import Tensor

# The formulas were written for the opsets up to this one. A later one may change an operator.
LATEST_OPSET = 29
TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype")


def to_array(tensor: TensorProto) -> Array:
    if tensor.data_location == TensorProto.EXTERNAL:
        raise ModelError(
            f"the external data of {tensor.name!r} is not loaded: pass the file's path"
        )
    try:
        from_onnx(tensor.data_type)
        if any(extent < 0 for extent in tensor.dims):
            raise ValueError("it has a negative extent")
        return onnx.numpy_helper.to_array(tensor)
    except UnsupportedError as error:
        raise UnsupportedError(f"the tensor {tensor.name!r}: {error}") from None
    except ValueError as error:
        raise ModelError(f"the tensor {tensor.name!r} is damaged: {error}") from None


def find_schema(node: NodeProto, opset: int) -> OpSchema:
    if node.domain not in ("", "ai.onnx"):
        name = f"{node.domain}.{node.op_type}"
        raise UnsupportedError(f"the operator {name!r} is not supported")
    return onnx.defs.get_schema(node.op_type, opset)


def check_node(node: NodeProto, opset: int) -> None:
    """Refuses a node whose operator, or one of whose attributes, has no formula."""
    schema, name = find_schema(node, opset), node.op_type
    if name == "If" or (name not in OPERATORS and function_versions(schema, opset)):
        return
    if name not in OPERATORS:
        raise UnsupportedError(f"the operator {name!r} is not supported")
    if schema.since_version > LATEST_OPSET:
        raise UnsupportedError(f"version {schema.since_version} of {name!r} is not supported")
    for attribute in node.attribute:
        default = schema.attributes[attribute.name].default_value
        is_default = default.type and read_attribute(default) == read_attribute(attribute)
        if attribute.name not in OPERATORS[name].attributes and not is_default:
            raise UnsupportedError(f"the attribute {attribute.name!r} of {name!r} is not supported")
        if attribute.name in TYPE_ATTRIBUTES and attribute.i:
            from_onnx(attribute.i)


def read_attribute(attribute: AttributeProto) -> Any:
    if attribute.type == AttributeProto.TENSOR:
        return to_array(attribute.t)
    if attribute.type == AttributeProto.STRING:
        return attribute.s.decode(errors="replace")
    if attribute.type == AttributeProto.STRINGS:
        return [text.decode(errors="replace") for text in attribute.strings]
    return helper.get_attribute_value(attribute)


def attributes_with_defaults(node: NodeProto, schema: OpSchema) -> dict[str, AttributeProto]:
    defaults = {name: item.default_value for name, item in schema.attributes.items()}
    given = {attribute.name: attribute for attribute in node.attribute}
    return {name: value for name, value in (defaults | given).items() if value.type}


def type_proto(x: Tensor | None) -> TypeProto:
    if x is None:
        return TypeProto()
    shape = [extent if isinstance(extent, int) else None for extent in x.shape]
    return helper.make_tensor_type_proto(ONNX_CODES[x.type], shape)


def output_types(
    node: NodeProto, schema: OpSchema, inputs: Sequence[Tensor | None]
) -> dict[str, str]:
    """By onnx's inference, which also checks the inputs' types and ranks and the attributes."""
    types = {name: type_proto(x) for name, x in zip(node.input, inputs, strict=True) if name}
    results = onnx.shape_inference.infer_node_outputs(schema, node, types)
    codes = {name: result.tensor_type.elem_type for name, result in results.items()}
    return {name: from_onnx(code) for name, code in codes.items() if code}


def function_versions(schema: Any, opset: int) -> list[int]:
    """The opsets for which the standard defines the operator in terms of others."""
    versions = [*schema.function_opset_versions, *schema.context_dependent_function_opset_versions]
    return [version for version in versions if version <= opset] or sorted(versions)[:1]


def expand_function(
    node: NodeProto, schema: Any, opset: int, inputs: Sequence[Tensor | None]
) -> FunctionProto:
    """The standard's definition of the node, with the node's attributes filled in."""
    version = max(function_versions(schema, opset))
    if version in schema.function_opset_versions:
        encoded = schema.get_function_with_opset_version(version)
    else:
        types = [type_proto(x).SerializeToString() for x in inputs]
        expand = schema.get_context_dependent_function_with_opset_version
        encoded = expand(version, node.SerializeToString(), types)
    if not encoded:
        raise UnsupportedError("onnx has no definition of it for these types and attributes")
    function: FunctionProto = FunctionProto.FromString(encoded)
    fill_in_attributes(function.node, attributes_with_defaults(node, schema))
    return function


def fill_in_attributes(nodes: Sequence[NodeProto], given: dict[str, AttributeProto]) -> None:
    for node in nodes:
        for attribute in list(node.attribute):
            name, reference = attribute.name, attribute.ref_attr_name
            if reference in given:
                attribute.CopyFrom(given[reference])
                attribute.name = name
            elif reference:
                node.attribute.remove(attribute)
            else:
                fill_in_attributes(attribute.g.node, given)
