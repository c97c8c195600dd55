"""Convolutions and products of random shapes, with automatic schedules.

The peer is the best of oneDNN, ONNX Runtime and OpenBLAS. Every side takes and gives the same dense
arrays, and may pack constant weights ahead.
"""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import libsched
import network_sides
from harness import Row, Setup
from memory import copy_array
from native import Array
from onednn import OneDnn
from openblas import OpenBlas
from pipelines import Convolution, Generated, Product, draw_convolution, draw_product
from race import Candidate, check_all, race
from variants import make_inputs

SEED, CONVOLUTIONS, PRODUCTS = 20261231, 26, 14
TOLERANCE = 1e-4  # of the largest element


def onnx_peer(
    nodes: list[Any], inputs: dict[str, Array], weights: dict[str, Array], dst: Array, threads: int
) -> Candidate:
    def declare(name: str, array: Array) -> Any:
        kind = helper.np_dtype_to_tensor_dtype(array.dtype)
        return helper.make_tensor_value_info(name, kind, array.shape)

    graph = helper.make_graph(
        nodes,
        "operator",
        [declare(*pair) for pair in inputs.items()],
        [declare("dst", dst)],
        [numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(model, path := Path(folder, "model.onnx"))
        session = network_sides.open_session(path, threads)
    binding = session.io_binding()
    for name, array in inputs.items():
        binding.bind_cpu_input(name, array)
    binding.bind_output("dst", "cpu", 0, dst.dtype, dst.shape, dst.ctypes.data)
    run = partial(session.run_with_iobinding, binding)
    return Candidate(f"ONNX Runtime {onnxruntime.__version__}", run)


def convolution_nodes(shape: Convolution) -> list[Any]:
    geometry: dict[str, Any] = {
        "strides": [shape.stride] * 2,
        "dilations": [shape.dilation] * 2,
        "pads": [shape.padding] * 4,
        "group": shape.groups,
    }
    steps: list[tuple[str, list[str], dict[str, Any]]] = [("Transpose", [], {"perm": [0, 3, 1, 2]})]
    if shape.is_integer:
        steps += [("ConvInteger", ["w"], geometry)]
    else:
        steps += [("Conv", ["w", "bias"], geometry), ("Relu", [], {})]
    steps += [("Transpose", [], {"perm": [0, 2, 3, 1]})]
    steps = steps if shape.is_channels_last else steps[1:-1]
    names = ["src", *(f"step{i}" for i in range(1, len(steps))), "dst"]
    return [
        helper.make_node(operator, [names[i], *others], [names[i + 1]], **attributes)
        for i, (operator, others, attributes) in enumerate(steps)
    ]


def convolution_peers(
    setup: Setup,
    threads: int,
    shape: Convolution,
    inputs: dict[str, Array],
    weights: dict[str, Array],
    dst: Array,
) -> Iterator[Candidate]:
    src, dst = inputs["src"][np.newaxis], dst[np.newaxis]
    yield onnx_peer(convolution_nodes(shape), {"src": src}, weights, dst, threads)
    if shape.is_channels_last:
        src, dst = src.transpose(0, 3, 1, 2), dst.transpose(0, 3, 1, 2)
    w = weights["w"]
    w = w.reshape(shape.groups, -1, *w.shape[1:]) if shape.groups > 1 else w
    geometry = (shape.stride, shape.dilation, shape.padding)
    for converts in (False, True):
        yield OneDnn(setup, threads).convolve(src, w, weights.get("bias"), dst, geometry, converts)


def product_peers(
    setup: Setup,
    threads: int,
    shape: Product,
    inputs: dict[str, Array],
    weights: dict[str, Array],
    dst: Array,
) -> Iterator[Candidate]:
    a, b = inputs["A"], (inputs | weights)["B"]
    nodes = [helper.make_node("Transpose", ["B"], ["Bt"])] if shape.is_transposed else []
    operator = "MatMulInteger" if shape.kind == "int8" else "MatMul"
    nodes.append(helper.make_node(operator, ["A", "Bt" if nodes else "B"], ["dst"]))
    yield onnx_peer(nodes, inputs, weights, dst, threads)
    b = b.T if shape.is_transposed else b
    yield OneDnn(setup, threads).matmul(a, b, dst, packs_ahead=shape.is_constant)
    if shape.kind == "f32":
        yield OpenBlas(setup, threads).multiply(a, b, dst)


def operator_row(setup: Setup, threads: int, shape: Convolution | Product) -> Row:
    name, sizes = str(shape), shape.sizes() if isinstance(shape, Product) else {}
    inputs, weights = make_inputs(Generated(name, shape.text(), sizes))
    kernel = libsched.compile(shape.text(), constants=weights, threads=threads)
    expected = kernel(**inputs)
    dst = copy_array(expected)
    if isinstance(shape, Product):
        ours = Candidate("libsched", partial(kernel, **inputs, C=dst))
        peers = list(product_peers(setup, threads, shape, inputs, weights, dst))
    else:
        ours = Candidate("libsched", partial(kernel, **inputs, dst=dst))
        peers = list(convolution_peers(setup, threads, shape, inputs, weights, dst))
    check_all(name, [ours, *peers], dst, expected, TOLERANCE * np.abs(expected).max())
    return Row(name, *race(name, ours, peers), flops=2 * shape.multiply_adds)


def run(setup: Setup, threads: int) -> Iterator[Row]:
    random = Random(SEED)
    shapes: list[Convolution | Product] = [draw_convolution(random) for _ in range(CONVOLUTIONS)]
    shapes += [draw_product(random, ("f32", "f32", "f32", "int8")) for _ in range(PRODUCTS)]
    for shape in shapes:
        if setup.wants(str(shape)):
            yield operator_row(setup, threads, shape)
