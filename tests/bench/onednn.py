"""oneDNN's C API, through ctypes. Its objects are few, and last as long as the process."""

import ctypes
from collections.abc import Callable, Sequence
from ctypes import POINTER, byref, c_char, c_char_p, c_float, c_int, c_int64, c_size_t, c_void_p
from functools import partial
from typing import Any

import numpy as np

from harness import Setup
from memory import new_array
from native import Array, Floats
from race import Candidate

# From dnnl_types.h and dnnl_common_types.h.
CPU, IN_ORDER, ANY_LAYOUT, INFERENCE, DIRECT = 1, 1, 1, 96, 1
TYPES = {"float32": 3, "int32": 4, "int8": 5, "uint8": 6}
SRC, DST, WEIGHTS, BIAS = 1, 17, 33, 41
QUERY_IMPLEMENTATION, QUERY_SRC, QUERY_WEIGHTS, QUERY_DST = 8, 129, 131, 133
ACTIVATIONS = {"ReLU": 0x20, "tanh GELU": 0x2B, "erf GELU": 0x31}
MAX_RANK = 12


class Argument(ctypes.Structure):
    _fields_ = (("role", c_int), ("memory", c_void_p))


def dims(values: Sequence[int]) -> Any:
    return (c_int64 * MAX_RANK)(*values)


class OneDnn:
    """The arrays that its methods take must outlive the candidates that they return."""

    def __init__(self, setup: Setup, threads: int) -> None:
        self._library = library = ctypes.CDLL(str(setup.cache / "blas/lib/libdnnl.so.3"))
        library.omp_set_num_threads(threads)
        library.dnnl_version.restype = POINTER(c_int)
        library.dnnl_cpu_isa2str.restype = c_char_p
        library.dnnl_primitive_desc_query_md.restype = c_void_p
        library.dnnl_memory_desc_get_size.restype = c_size_t
        version = ".".join(str(library.dnnl_version()[i]) for i in range(3))
        isa = library.dnnl_cpu_isa2str(library.dnnl_get_effective_cpu_isa()).decode()
        self._name = f"oneDNN {version} ({isa.removeprefix('cpu_isa_').upper()})"
        self._engine = self._new("engine_create", CPU, c_size_t(0))
        self._stream = self._new("stream_create", self._engine, IN_ORDER)
        self._packed: list[Array] = []

    def sgemm(self, a: Floats, b: Floats, c: Floats) -> Candidate:
        m, k, n = (c_int64(size) for size in (*a.shape, b.shape[1]))
        pa, pb, pc = (c_void_p(matrix.ctypes.data) for matrix in (a, b, c))
        as_is = c_char(b"N")
        arguments = (as_is, as_is, m, n, k, c_float(1), pa, k, pb, n, c_float(0), pc, n)
        return Candidate(f"{self._name}, sgemm", partial(self._library.dnnl_sgemm, *arguments))

    def matmul(self, a: Array, b: Array, c: Array, packs_ahead: bool = False) -> Candidate:
        """c = a b."""
        right = self._any_layout(b) if packs_ahead else self._layout(b)
        layouts = (self._layout(a), right, None, self._layout(c))
        plan = self._new("matmul_primitive_desc_create", self._engine, *layouts, None)
        weights = self._pack(plan, b) if packs_ahead else self._wrap(b)
        memories = {SRC: self._wrap(a), WEIGHTS: weights, DST: self._wrap(c)}
        return Candidate(f"{self._name}, {self._kernel_name(plan)}", self._bind(plan, memories))

    def linear(
        self, x: Floats, weight: Floats, bias: Floats, y: Floats, activation: str
    ) -> Candidate:
        """y = activation(x weight + bias), with the weights packed ahead."""
        row = bias[np.newaxis]
        layouts = (self._layout(x), self._any_layout(weight), self._layout(row), self._layout(y))
        post_op = self._post_op(activation)
        plan = self._new("matmul_primitive_desc_create", self._engine, *layouts, post_op)
        return self._layer(plan, activation, x, weight, row, y)

    def convolution(self, src: Floats, weights: Floats, bias: Floats, dst: Floats) -> Candidate:
        """With ReLU, and the weights packed ahead. `src` and `dst` are NHWC, and `weights` HWIO."""
        src, dst = src.transpose(0, 3, 1, 2), dst.transpose(0, 3, 1, 2)
        return self.convolve(src, weights.transpose(3, 2, 0, 1), bias, dst, (1, 1, 0))

    def convolve(
        self,
        src: Array,
        weights: Array,
        bias: Floats | None,
        dst: Array,
        geometry: tuple[int, int, int],
        converts: bool = False,
    ) -> Candidate:
        """With ReLU if it has a bias. `geometry` has the stride, the dilation and the padding.

        Dimensions are listed as NCHW and OIHW, whatever their order in memory, after any groups.
        If it `converts`, each run goes to oneDNN's favourite layouts and back.
        """
        stride, dilation, padding = geometry
        layout = self._any_layout if converts else self._layout
        plan = self._new(
            "convolution_forward_primitive_desc_create",
            *(self._engine, INFERENCE, DIRECT, layout(src), self._any_layout(weights)),
            *(None if bias is None else self._layout(bias), layout(dst)),
            *(dims([number] * 2) for number in (stride, dilation - 1, padding, padding)),
            None if bias is None else self._post_op("ReLU"),
        )
        memories = {SRC: self._wrap(src), WEIGHTS: self._pack(plan, weights), DST: self._wrap(dst)}
        memories |= {} if bias is None else {BIAS: self._wrap(bias)}
        name = f"{self._name}, {self._kernel_name(plan)}"
        if not converts:
            return Candidate(name, self._bind(plan, memories))
        memories[SRC], convert_src = self._convert(plan, QUERY_SRC, src)
        memories[DST], convert_dst = self._convert(plan, QUERY_DST, dst)
        steps = (convert_src, self._bind(plan, memories), convert_dst)
        return Candidate(f"{name}, converted", lambda: [step() for step in steps])

    def _call(self, function: str, *arguments: Any) -> None:
        if status := getattr(self._library, f"dnnl_{function}")(*arguments):
            raise RuntimeError(f"dnnl_{function} failed with status {status}")

    def _new(self, function: str, *arguments: Any) -> c_void_p:
        handle = c_void_p()
        self._call(function, byref(handle), *arguments)
        return handle

    def _layout(self, array: Floats) -> c_void_p:
        dense = np.empty(array.shape, array.dtype).strides  # NumPy gives an extent of 1 any stride
        strides = dense if array.flags.c_contiguous else array.strides
        steps = dims([stride // array.itemsize for stride in strides])
        shape = dims(array.shape)
        return self._new(
            "memory_desc_create_with_strides", array.ndim, shape, TYPES[array.dtype.name], steps
        )

    def _any_layout(self, array: Floats) -> c_void_p:
        shape = dims(array.shape)
        return self._new(
            "memory_desc_create_with_tag", array.ndim, shape, TYPES[array.dtype.name], ANY_LAYOUT
        )

    def _wrap(self, array: Array, layout: c_void_p | None = None) -> c_void_p:
        data = c_void_p(array.ctypes.data)
        return self._new("memory_create", layout or self._layout(array), self._engine, data)

    def _post_op(self, activation: str) -> c_void_p:
        chain, attributes = self._new("post_ops_create"), self._new("primitive_attr_create")
        unused = c_float(0)
        self._call("post_ops_append_eltwise", chain, ACTIVATIONS[activation], unused, unused)
        self._call("primitive_attr_set_post_ops", attributes, chain)
        return attributes

    def _kernel_name(self, plan: c_void_p) -> str:
        name = c_char_p()
        self._call("primitive_desc_query", plan, QUERY_IMPLEMENTATION, 0, byref(name))
        return (name.value or b"").decode()

    def _bind(self, plan: c_void_p, memories: dict[int, c_void_p]) -> Callable[[], object]:
        """With OpenMP, a primitive has finished when its execution returns."""
        primitive = self._new("primitive_create", plan)
        arguments = (Argument * len(memories))(*(Argument(*item) for item in memories.items()))
        execute = partial(self._call, "primitive_execute", primitive, self._stream)
        return partial(execute, len(arguments), arguments)

    def _convert(
        self, plan: c_void_p, query: int, array: Array
    ) -> tuple[c_void_p, Callable[[], object]]:
        """Memory in the layout that the plan wants for the array, and the copy between the two."""
        layout = c_void_p(self._library.dnnl_primitive_desc_query_md(plan, query, 0))
        self._packed.append(new_array([self._library.dnnl_memory_desc_get_size(layout)], np.uint8))
        own = self._wrap(self._packed[-1], layout)
        ends = [(self._layout(array), self._wrap(array)), (layout, own)]
        (source, src), (target, dst) = reversed(ends) if query == QUERY_DST else ends
        reorder = self._new(
            "reorder_primitive_desc_create", source, self._engine, target, self._engine, None
        )
        return own, self._bind(reorder, {SRC: src, DST: dst})

    def _pack(self, plan: c_void_p, weights: Array) -> c_void_p:
        packed, convert = self._convert(plan, QUERY_WEIGHTS, weights)
        convert()
        return packed

    def _layer(
        self,
        plan: c_void_p,
        activation: str,
        src: Floats,
        weights: Floats,
        bias: Floats,
        dst: Floats,
    ) -> Candidate:
        memories = {SRC: self._wrap(src), BIAS: self._wrap(bias), DST: self._wrap(dst)}
        run = self._bind(plan, memories | {WEIGHTS: self._pack(plan, weights)})
        return Candidate(f"{self._name}, {self._kernel_name(plan)} + {activation}", run)
