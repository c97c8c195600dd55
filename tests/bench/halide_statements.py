"""Runs what docs/halide.md says of Halide, and fails at the first statement that is false."""

import re
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import halide as hl
import numpy as np

x, y, c, t, xo, xi, yi, u, v = hl.vars("x y c t xo xi yi u v")
Tail = hl.TailStrategy
CUDA = "x86-64-linux-cuda"
STATEMENTS: list[Callable[[], None]] = []


def statement(check: Callable[[], None]) -> Callable[[], None]:
    STATEMENTS.append(check)
    return check


def define(name: str, indices: Any, value: Any) -> Any:
    func = hl.Func(name)
    func[indices] = value
    return func


def values(func: Any, *extents: int) -> Any:
    return np.array(func.realize(list(extents))).tolist()


def lowered(func: Any, target: str = "host") -> str:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "lowered.stmt")
        features = hl.Target(f"{target}-no_asserts-no_bounds_query-no_runtime")
        func.compile_to_conceptual_stmt(str(path), func.infer_arguments(), target=features)
        return re.sub(r"\$\d+", "", path.read_text())


def loops(func: Any) -> list[str]:
    """The variables of its loops, outermost first."""
    names = re.findall(r"(?:for|parallel) \(([\w.]+),", lowered(func))
    return [name.removesuffix(".rebased").split(".")[-1] for name in names]


@contextmanager
def refused(reason: str) -> Iterator[None]:
    try:
        yield
    except hl.HalideError as error:
        assert reason in str(error), error
    else:
        raise AssertionError(f"not refused: {reason}")


def row_sums() -> tuple[Any, Any]:
    r = hl.RDom([hl.Range(0, 8), hl.Range(0, 4)], "r")
    f = define("f", x, 0)
    f[x] += x + r.x * r.y
    return f, r


ROW_SUMS = [168, 200]


@statement
def the_first_example() -> None:
    src = hl.ImageParam(hl.Float(32), 2)
    bx = define("bx", (x, y), src[x, y] + src[x + 1, y] + src[x + 2, y])
    by = define("by", (x, y), bx[x, y] + bx[x, y + 1] + bx[x, y + 2])
    by.tile(x, y, xi, yi, 256, 32).vectorize(xi, 8).parallel(y)
    bx.compute_at(by, x).vectorize(x, 8)
    ones = hl.Buffer(np.ones((34, 258), np.float32))
    src.set(ones)
    assert values(by, 256, 32) == [[9] * 256] * 32


@statement
def lists_are_innermost_first() -> None:
    def f() -> Any:
        return define("f", (x, y), x + y)

    assert loops(define("f", (x, y, c), x)) == ["c", "y", "x"]
    assert f().realize([3, 2]).dim(0).stride() == 1
    assert loops(f().tile(x, y, xi, yi, 256, 32)) == ["y", "x", "yi", "xi"]
    assert loops(f().tile(x, y, xi, yi, 4, 2).reorder(yi, xi, y, x)) == ["x", "y", "xi", "yi"]
    assert loops(f().split(x, xo, xi, 8)) == ["y", "xo", "xi"]
    assert "t % f.extent.0" in lowered(f().fuse(x, y, t))
    assert "thread_id_x, 0, 32" in lowered(f().gpu_tile(x, y, xi, yi, 32, 8), CUDA)
    on_threads = define("f", (x, y, c), x).gpu_blocks(c).gpu_threads(x, y)
    assert "thread_id_x, 0, f.extent.0" in lowered(on_threads, CUDA)

    g = define("g", (x, y, c), x).compute_root().reorder_storage(c, x, y)
    reader = define("f", (), g[0, 0, 0] + g[3, 4, 2])
    assert "*3) + g.s0.c]" in lowered(reader)

    r = hl.RDom([hl.Range(0, 2), hl.Range(0, 2)])
    order = define("order", (), 0)
    order[()] = order[()] * 10 + r.x + 2 * r.y
    assert values(order) == 123


@statement
def ranges_are_a_minimum_and_an_extent() -> None:
    assert values(define("f", (), hl.sum(hl.RDom([hl.Range(2, 3)]).x))) == 2 + 3 + 4
    assert re.search(
        r"rebased, 0, 3\).*rebased \+ 2", lowered(define("f", x, x).bound(x, 2, 3)), re.S
    )


@statement
def the_default_tails_reject_buffers() -> None:
    pure = define("f", x, x).vectorize(x, 8)
    assert values(pure, 13) == list(range(13))
    with refused("is accessed at -3"):
        pure.realize(hl.Buffer(hl.Int(32), [5]))
    updated = define("f", x, x)
    updated[x] += 1
    updated.update(0).vectorize(x, 8)
    with refused("is accessed at 15"):
        updated.realize(hl.Buffer(hl.Int(32), [13]))


@statement
def each_tail() -> None:
    for tail in (Tail.GuardWithIf, Tail.Predicate):
        define("f", x, x).vectorize(x, 8, tail).realize(hl.Buffer(hl.Int(32), [5]))
    with refused("is accessed at 15"):
        define("f", x, x).vectorize(x, 8, Tail.RoundUp).realize(hl.Buffer(hl.Int(32), [13]))
    others = ("PredicateLoads", "PredicateStores", "RoundUpAndBlend", "ShiftInwardsAndBlend")
    for name in others:
        g = define("g", x, x).compute_root().vectorize(x, 8, getattr(Tail, name))
        assert values(define("f", x, g[x]), 5) == list(range(5))


@statement
def types() -> None:
    assert hl.Expr(x).type() == hl.Int(32)
    assert (hl.i32(x) + hl.f32(x)).type() == hl.Float(32)
    assert (hl.u8(x) + hl.i8(x)).type() == hl.Int(8)


@statement
def signed_overflow() -> None:
    assert values(define("f", x, hl.i16(x + 32767) + 1), 1) == [-32768]
    for wide in (hl.Int(32), hl.Int(64)):
        with refused("Signed integer overflow"):
            define("f", x, wide.max() + 1).realize([1])


@statement
def division() -> None:
    assert values(define("f", x, -7 // (2 * x - 2)), 3) == [4, 0, -4]
    assert values(define("f", x, -7 % (2 * x - 2)), 3) == [1, 0, 1]


@statement
def floats_are_rearranged() -> None:
    cancelled = (hl.f32(x) + 2.0**30) - 2.0**30
    assert values(define("f", x, cancelled), 2) == [0, 1]
    assert values(define("f", x, hl.strict_float(cancelled)), 2) == [0, 0]


@statement
def reductions_in_expressions() -> None:
    r = hl.RDom([hl.Range(1, 3)], "r")
    mixed = hl.sum(r.x) + 10 * hl.product(r.x) + 100 * hl.maximum(r.x + x)
    assert values(define("f", x, mixed), 1) == [366]
    assert values(define("f", (), hl.argmax(r.x * (4 - r.x))[0])) == 2
    assert re.search(r"for \(f\.s0\.x.*produce sum", lowered(define("f", x, hl.sum(r.x * x))), re.S)
    r = hl.RDom([hl.Range(1, 3)], "r")
    r.where(r.x <= x)
    f = define("f", x, 0)
    f[x] += r.x
    assert values(f, 4) == [0, 1, 3, 6]
    with refused("depend"):
        hl.RDom([hl.Range(0, x + 1)])


@statement
def a_func_cannot_read_itself_when_first_defined() -> None:
    f = hl.Func("f")
    with refused("does not return"):  # as yet it has no values
        f[x] = f[x - 1]


@statement
def undef_updates_in_place() -> None:
    f = define("f", x, hl.undef(hl.Int(32)))
    f[x] += 1
    array = np.arange(3, dtype=np.int32)
    f.realize(hl.Buffer(array))
    assert array.tolist() == [1, 2, 3]


@statement
def an_update_may_swap_two_points() -> None:
    f = define("f", x, x)
    f[hl.scatter([0, 2])] = f[hl.gather([2, 0])]
    assert values(f, 3) == [2, 1, 0]


@statement
def boundary_conditions() -> None:
    conditions, buffer = hl.BoundaryConditions, hl.Buffer(np.array([1, 2, 3], np.int32))
    for padded, expected in (
        (conditions.repeat_edge(buffer), [1, 1, 1, 2, 3, 3, 3]),
        (conditions.mirror_image(buffer), [2, 1, 1, 2, 3, 3, 2]),
        (conditions.mirror_interior(buffer), [3, 2, 1, 2, 3, 2, 1]),
        (conditions.repeat_image(buffer), [2, 3, 1, 2, 3, 1, 2]),
        (conditions.constant_exterior(buffer, 0), [0, 0, 1, 2, 3, 0, 0]),
    ):
        assert values(define("f", x, padded[x - 2]), 7) == expected


@statement
def functions() -> None:
    def value(expression: Any) -> Any:
        return values(define("f", x, expression), 1)[0]

    big, small = hl.u8(x + 200), hl.u8(x + 101)
    assert value(hl.count_leading_zeros(small)) == 1
    assert value(hl.count_trailing_zeros(big)) == 3
    assert value(hl.mul_shift_right(big, small, 8)) == 78
    assert value(hl.widening_mul(big, small)) == 20200
    assert value(hl.u8_sat(hl.i32(big) * 2)) == 255
    assert value(hl.reinterpret(hl.Int(8), big)) == -56
    assert hl.abs(hl.i8(x)).type() == hl.UInt(8)
    assert value(hl.halving_sub(big, small)) == 49
    assert value(hl.rounding_mul_shift_right(big, small, 8)) == 79
    assert value(hl.div_round_to_zero(x - 7, 2)) == -3
    half = hl.f32(x) + 0.5
    assert np.isclose(value(hl.asinh(half) + hl.atanh(half) + hl.acosh(half + 0.5)), 1.0305179)
    assert np.isclose(value(hl.fast_exp(half)), np.exp(0.5), rtol=1e-3)
    assert value(hl.select(x > 1, 1, x > 0, 2, 3)) == 3
    assert value(hl.mux(x + 1, [5, 6, 7])) == 6
    assert value(hl.max(x, 2, 1)) == 2
    assert value(hl.lerp(big, hl.u8(100), 0.25)) == 175
    assert value(hl.lerp(big, hl.u8(100), hl.u8(51))) == 180
    assert value(hl.is_nan(hl.strict_float(hl.sqrt(half - 1))))
    assert value(hl.hypot(6 * half, 8 * half) + hl.fract(half + 2)) == 5.5
    assert value(hl.extract_bits(hl.UInt(8), hl.u16(x + 0x1234), 8)) == 0x12
    assert len(set(values(define("f", x, hl.random_int(7)), 8))) == 8
    assert value(hl.likely(big)) == 200
    assert value(hl.unsafe_promise_clamped(x, 0, 9)) == 0
    assert value(hl.print_when(x > 0, big)) == 200
    first, second = (value(hl.random_float(7)) for _ in range(2))
    assert 0 <= first < 1 and first != second  # it depends on the place where it is called
    with refused("Requirement Failed"):
        value(hl.require(x > 0, big))


@statement
def a_select_does_not_guard_a_read() -> None:
    a = hl.Buffer(np.arange(3, dtype=np.int32))
    with refused("is accessed at"):
        define("f", x, hl.select(x < 3, a[x], a[x - 3])).realize([6])


@statement
def an_extern_stage_has_no_declared_footprint() -> None:
    src, f = hl.ImageParam(hl.Float(32), 1, "src"), hl.Func("f")
    f.define_extern("fill", [src], hl.Float(32), 1)
    assert "bounds_query" in lowered(f)


@statement
def a_func_with_updates_is_computed_innermost() -> None:
    f, _ = row_sums()
    assert re.search(r"for \(g\.s0\.x.*produce f", lowered(define("g", x, f[x])), re.S)


@statement
def wrappers() -> None:
    f, _ = row_sums()
    g = define("g", x, f[x])
    f.in_(g).compute_root()
    assert "produce f_in_g" in lowered(g)
    f, _ = row_sums()
    g = define("g", x, f[x])
    f.in_().compute_root()
    assert "produce f_global_wrapper" in lowered(g)


@statement
def rfactor_takes_several_loops() -> None:
    f, r = row_sums()
    assert f.update(0).rfactor([(r.x, u), (r.y, v)]).dimensions() == 3
    assert values(f, 2) == ROW_SUMS


@statement
def a_reduction_loop_is_vectorized_only_if_atomic() -> None:
    f, r = row_sums()
    with refused("race condition"):
        f.update(0).vectorize(r.x)
    f, r = row_sums()
    f.update(0).atomic().vectorize(r.x)
    assert values(f, 2) == ROW_SUMS


@statement
def parallel_with_a_size_splits() -> None:
    assert len(loops(define("f", y, y).parallel(y, 4))) == 2


@statement
def specialize_has_a_schedule_in_each_branch() -> None:
    wide, f = hl.Param(hl.Bool(), "wide"), define("f", x, x)
    f.specialize(wide).vectorize(x, 8)
    first, second = lowered(f).split("else")
    assert "ramp" in first and "ramp" not in second


@statement
def the_innermost_stride_may_be_free() -> None:
    a = hl.ImageParam(hl.Int(32), 1)
    a.dim(0).set_stride(hl.Expr())
    evens = hl.Buffer(np.arange(6, dtype=np.int32)[::2])
    a.set(evens)
    assert values(define("f", x, a[x]), 3) == [0, 2, 4]


@statement
def a_stride_may_be_specialized() -> None:
    a = hl.ImageParam(hl.Int(32), 2, "a")
    f = define("f", y, a[0, y])
    f.specialize(a.dim(1).stride() == 16)
    known, unknown = lowered(f).split("else")
    assert "*16" in known and "*a.stride.1" in unknown


@statement
def specialize_fail_refuses_the_other_runs() -> None:
    wide, f = hl.Param(hl.Bool(), "wide", False), define("f", x, x)
    f.specialize(wide)
    f.specialize_fail("too narrow")
    with refused("too narrow"):
        f.realize([1])


@statement
def a_func_is_not_kept_for_a_later_consumer() -> None:
    r = hl.RDom([hl.Range(0, 8)])
    e, total = define("e", (x, y), x + y), define("total", y, 0)
    total[y] += e[r.x, y]
    p = define("p", (x, y), e[x, y] // total[y])
    total.compute_at(p, y)
    e.store_at(p, y).compute_at(total, r.x)
    with refused("invalid location"):
        p.realize([8, 2])


@statement
def a_chain_warms_up_row_by_row() -> None:
    chain = [define("first", (x, y), x + y)]
    for name in ("second", "third", "last"):
        chain.append(define(name, (x, y), chain[-1][x, y - 1] + chain[-1][x, y + 1]))
    for func in chain[:-1]:
        func.store_root().compute_at(chain[-1], y)
    # Filling all the windows at once would take seven rows.
    assert "allocate first[int32 * last.extent.0 * 4]" in lowered(chain[-1])


@statement
def compute_with_has_a_choice_of_alignment() -> None:
    align = hl.LoopAlignStrategy
    # g is needed over 0..6, and h over 5..9. The first loop ends where one of them starts or ends.
    for strategy, steps in ((align.AlignStart, 4), (align.AlignEnd, 2), (align.NoAlign, 5)):
        g, h = define("g", x, x).compute_root(), define("h", x, -x).compute_root()
        h.compute_with(g, x, strategy)
        f = define("f", x, g[x] + g[x + 2] + h[x + 5]).bound(x, 0, 4)
        assert f"for (g.s0.fused.x, 0, {steps})" in lowered(f)
        assert values(f, 4) == [-3, -2, -1, 0]


@statement
def a_clone_may_serve_several_consumers() -> None:
    g = define("g", x, x)
    first, second = define("first", x, g[x]), define("second", x, 2 * g[x])
    g.clone_in([first, second]).compute_root()
    assert lowered(define("f", x, first[x] + second[x])).count("produce g_clone") == 1


@statement
def a_split_factor_may_be_a_parameter() -> None:
    factor = hl.Param(hl.Int(32), "factor", 3)
    assert values(define("f", x, x).split(x, xo, xi, factor), 7) == list(range(7))


@statement
def directives_that_place_funcs() -> None:
    def chain() -> tuple[Any, Any, Any]:
        g, h = define("g", (x, y), x + y), define("h", (x, y), x - y)
        return g, h, define("f", (x, y), g[x, y] + g[x, y + 1] + h[x, y])

    changes: list[Callable[[Any, Any, Any], object]] = [
        lambda g, h, f: (g.compute_root(), h.compute_root().compute_with(g, y)),
        lambda g, h, f: g.clone_in(f).compute_root(),
        lambda g, h, f: g.compute_at(f, x).hoist_storage(f, y),
        lambda g, h, f: g.compute_at(f, y).hoist_storage_root(),
        lambda g, h, f: g.compute_root().async_(),
        lambda g, h, f: g.compute_at(f, y).hoist_storage_root().ring_buffer(2).async_(),
        lambda g, h, f: g.compute_root().memoize(),
        lambda g, h, f: g.compute_root().align_bounds(x, 4).align_extent(y, 2),
        lambda g, h, f: g.compute_root().bound_extent(x, 2).bound_storage(x, 8),
        lambda g, h, f: f.rename(x, u).never_partition([u]).allow_race_conditions(),
    ]
    for change in changes:
        g, h, f = chain()
        change(g, h, f)
        assert values(f, 2, 2) == [[1, 4], [2, 5]]


@statement
def our_own_directives_are_absent() -> None:
    for name in (
        "online",
        "compute_ahead",
        "skew",
        "peel",
        "expand",
        "join",
        "tabulate",
        "polyphase",
        "presum",
        "rebase",
        "separate",
        "coarsen",
        "winograd",
        "narrow",
        "mirror",
        "scatter",
        "running",
        "lookup",
        "trim",
        "record",
        "tally",
        "as_update",
        "steps_first",
        "split_storage",
        "tensorize",
    ):
        assert not hasattr(hl.Func, name) and not hasattr(hl.Stage, name)


@statement
def tools() -> None:
    assert hl.Target("x86-64-linux-avx-avx2").natural_vector_size(hl.Float(32)) == 8
    src = hl.ImageParam(hl.Float(32), 1, "src")
    f = define("f", x, src[x] + src[x + 2])
    f.infer_input_bounds([4])
    assert src.get().dim(0).extent() == 6
    assert "halide_profiler" in lowered(f, "host-profile")
    assert "halide_trace" in lowered(f.trace_stores().trace_loads().trace_realizations())
    define("f", x, x).set_estimate(x, 0, 8).print_loop_nest()
    with tempfile.TemporaryDirectory() as folder:
        f.compile_to_lowered_stmt(f"{folder}/f.stmt", [src])
        f.compile_to_static_library(f"{folder}/f", [src], "f")
        g = define("g", x, x).compute_root()
        g.debug_to_file(f"{folder}/g.npy")
        define("f", x, g[x]).realize([3])
        assert Path(folder, "g.npy").read_bytes().endswith(np.arange(3, dtype="i4").tobytes())
        assert {path.name for path in Path(folder).glob("f.*")} == {"f.stmt", "f.a", "f.h"}
    root = Path(hl.install_dir())
    assert any(
        "add_halide_library" in path.read_text() for path in root.parent.rglob("Halide*.cmake")
    )
    assert list(root.rglob("adams2019_retrain_cost_model"))


@statement
def a_generator_takes_choices() -> None:
    def generate(self: Any) -> None:
        self.multiples[x] = x * self.factor

    members = {
        "factor": hl.GeneratorParam(2),
        "multiples": hl.OutputBuffer(hl.Int(32), 1),
        "generate": generate,
    }
    generator = hl.generator(name="multiples")(type("Multiples", (), members))
    with hl.GeneratorContext(hl.get_jit_target_from_environment()):
        kernel = generator(generator_params={"factor": 3}).compile_to_callable()
    result = np.empty(3, np.int32)
    kernel(result)
    assert result.tolist() == [0, 3, 6]


@statement
def gradients() -> None:
    a, r = define("a", x, hl.f32(x)), hl.RDom([hl.Range(0, 3)])
    loss = define("loss", (), 0.0)
    loss[()] += a[r.x] * a[r.x]
    assert values(hl.propagate_adjoints(loss)[a], 3) == [0, 2, 4]


@statement
def other_targets_compile() -> None:
    on_cpus = [
        "x86-64-windows",
        "arm-64-osx",
        "arm-32-android",
        "arm-64-ios",
        "riscv-64-linux-rvv-vector_bits_128",
    ]
    on_cpus += ["powerpc-64-linux", "hexagon-32-qurt-hvx", "wasm-32-wasmrt"]
    on_gpus = [
        "arm-64-osx-metal",
        "x86-64-windows-d3d12compute",
        "x86-64-linux-vulkan",
        "x86-64-linux-opencl",
    ]
    with tempfile.TemporaryDirectory() as folder:
        for target in [*on_cpus, *on_gpus, "x86-64-linux-webgpu"]:
            f = define("f", x, x)
            if target not in on_cpus:
                f.gpu_tile(x, xi, 8)
            f.compile_to_object(f"{folder}/f.o", [], "f", hl.Target(f"{target}-no_runtime"))
        define("f", x, x).compile_to_c(f"{folder}/f.cpp", [], "f")


if __name__ == "__main__":
    for check in STATEMENTS:
        check()
    print(f"all {len(STATEMENTS)} hold")
