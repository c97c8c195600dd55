#include "model/format.h"

#include <float.h>
#include <math.h>

static const struct {
    const char *name;
    SchType type;
} formats[FORMAT_COUNT] = {{"f32", SCH_F32}, {"f16", SCH_F16}, {"bf16", SCH_BF16},
                           {"q8", SCH_I8},   {"q4", SCH_U8},   {"bf16", SCH_BF16}};

const char *format_name(Format format) {
    return formats[format].name;
}

Format format_for_this_cpu(Format format) {
#ifdef __x86_64__
    if (format == FORMAT_BF16 && __builtin_cpu_supports("avx512bf16"))
        return FORMAT_BF16_PAIRS;
#endif
    return format;
}

float largest_weight(Format format) {
    const float largest_f16 = 65504, largest_bf16 = 0x1.FEp127F;
    const float largest_step = largest_f16 / 2; // An anchor can nearly double a block's scale.
    switch (format) {
    case FORMAT_F16:
        return largest_f16;
    case FORMAT_BF16:
    case FORMAT_BF16_PAIRS:
        return largest_bf16;
    case FORMAT_Q8:
        return largest_step * INT8_MAX;
    case FORMAT_Q4:
        return largest_step * Q4_ZERO;
    default:
        return FLT_MAX;
    }
}

// Sizes

typedef struct Layout {
    int64_t panels, elements, scales; // the last two are of one panel
    size_t scales_offset;
} Layout;

static size_t whole_lines(size_t bytes) {
    return (bytes + 63) / 64 * 64;
}

static int elements_in_block(Format format) {
    return PANEL_ROWS * BLOCK_INPUTS / (format == FORMAT_Q4 ? 2 : 1);
}

static Layout layout_of(Format format, MatrixShape shape) {
    Layout layout = {.panels = (shape.outputs + PANEL_ROWS - 1) / PANEL_ROWS,
                     .elements = (int64_t)shape.inputs * PANEL_ROWS};
    if (format == FORMAT_BF16_PAIRS)
        layout.elements = (int64_t)paired_inputs(shape) * PANEL_ROWS;
    if (is_quantized(format)) {
        layout.elements = (int64_t)block_count(shape) * elements_in_block(format);
        layout.scales = (int64_t)block_count(shape) * PANEL_ROWS;
    }
    layout.scales_offset = whole_lines((size_t)(layout.panels * layout.elements) *
                                       sch_type_size(formats[format].type));
    return layout;
}

size_t packed_bytes(Format format, MatrixShape shape) {
    Layout layout = layout_of(format, shape);
    return layout.scales_offset +
           whole_lines((size_t)(layout.panels * layout.scales) * sch_type_size(SCH_F16));
}

void bind_packed(SchCall *call, Format format, MatrixShape shape, const void *matrix,
                 bool is_on_gpu) {
    Layout layout = layout_of(format, shape);
    bind_resident(is_on_gpu, call, "packed", NULL, formats[format].type, layout.panels,
                  layout.elements);
    if (is_quantized(format))
        bind_resident(is_on_gpu, call, "scales", NULL, SCH_F16, layout.panels, layout.scales);
    if (matrix)
        point_at_packed(call, format, shape, matrix);
}

void point_at_packed(SchCall *call, Format format, MatrixShape shape, const void *matrix) {
    sch_bind_data(call, "packed", matrix);
    if (is_quantized(format))
        sch_bind_data(call, "scales",
                      (const char *)matrix + layout_of(format, shape).scales_offset);
}

// Reading

void declare_packed(SchContext *c, Format format, MatrixShape shape) {
    Layout layout = layout_of(format, shape);
    sch_input(c, "packed", formats[format].type, layout.panels, layout.elements);
    sch_formula(c, "let R = %d", PANEL_ROWS);
    if (!is_quantized(format)) {
        sch_formula(c, format == FORMAT_BF16_PAIRS
                           ? "weight(n, k) = f32(packed(n / R, (k / 2 * R + n %% R) * 2 + k %% 2))"
                           : "weight(n, k) = f32(packed(n / R, k * R + n %% R))");
        return;
    }

    // A panel has `run` elements of each row for every `inputs` inputs.
    sch_input(c, "scales", SCH_F16, layout.panels, layout.scales);
    sch_formula(c, "scale(n, k) = f32(scales(n / R, k * R + n %% R))\n"
                   "def stored(n, k, inputs, run) = packed(\n"
                   "    n / R, (k / inputs * R + n %% R) * run + k %% run)");
    sch_formula(c, format == FORMAT_Q8
                       ? "code(n, k) = stored(n, k, 2, 2)"
                       : "code(n, k) = (stored(n, k, 8, 4) >> (k / 4 %% 2 * 4)) & 15");
    sch_formula(c, "weight(n, k) = (f32(code(n, k)) - %d) * scale(n, k / %d)",
                format == FORMAT_Q4 ? Q4_ZERO : 0, BLOCK_INPUTS);
}

// Writing

// The step between a block's levels. In q4, the weight of greatest magnitude is exactly level -8.
// With an anchor, the step grows just enough to put that weight exactly on a level.
static SchFunc define_step(SchContext *c, Format format, SchFunc weight, SchExpr blocks) {
    SchVar n = sch_var(c, "n"), b = sch_var(c, "b"), k = sch_rvar(c, "k", 0, BLOCK_INPUTS);
    SchExpr value = sch_at(weight, n, sch_add(sch_mul(b, BLOCK_INPUTS), k));
    SchFunc highest = sch_func(c, "highest"), lowest = sch_func(c, "lowest"),
            step = sch_func(c, "step");
    SchExpr high = sch_at(highest, n, b), low = sch_at(lowest, n, b);
    sch_define(high, -INFINITY);
    sch_update(high, SCH_MAX, value, k);
    sch_define(low, INFINITY);
    sch_update(low, SCH_MIN, value, k);
    SchExpr extreme = sch_select(sch_gt(high, sch_neg(low)), high, low);
    SchExpr finest =
        format == FORMAT_Q4 ? sch_div(extreme, -Q4_ZERO) : sch_div(sch_abs(extreme), INT8_MAX);

    SchExpr anchor =
        sch_at(sch_input(c, "anchors", SCH_I32, blocks), sch_min(b, sch_sub(blocks, 1)));
    SchExpr kept = sch_at(
        weight, n, sch_add(sch_mul(b, BLOCK_INPUTS), sch_clamp(anchor, 0, BLOCK_INPUTS - 1)));
    SchExpr levels = sch_abs(sch_div(kept, finest));
    SchExpr is_anchored = sch_and(sch_ge(anchor, 0), sch_ge(levels, 1));
    sch_define(
        sch_at(step, n, b),
        sch_select(is_anchored, sch_mul(finest, sch_div(levels, sch_floor(levels))), finest));
    return step;
}

static SchFunc define_code(SchContext *c, Format format, SchFunc weight, SchFunc step) {
    SchVar n = sch_var(c, "n"), k = sch_var(c, "k");
    SchExpr size = sch_at(step, n, sch_div(k, BLOCK_INPUTS));
    SchExpr level = sch_select(sch_eq(size, 0), 0, sch_mul(sch_at(weight, n, k), sch_div(1, size)));
    SchFunc code = sch_func(c, "code");
    sch_define(sch_at(code, n, k),
               format == FORMAT_Q4 ? sch_min(sch_cast(SCH_U8, sch_add(level, Q4_ZERO + 0.5)), 15)
                                   : sch_cast(SCH_I8, sch_round(level)));
    return code;
}

SchPipeline define_packing(SchContext *c, Format format, SchType source_type, bool is_transposed) {
    SchExpr N = sch_size(c, "N"), K = sch_size(c, "K");
    SchFunc source =
        sch_input(c, "source", source_type, is_transposed ? K : N, is_transposed ? N : K);
    SchVar n = sch_var(c, "n"), k = sch_var(c, "k"), p = sch_var(c, "p"), i = sch_var(c, "i");
    SchFunc wide = sch_func(c, "wide"), weight = sch_func(c, "weight"),
            packed = sch_func(c, "packed");
    sch_define(sch_at(wide, n, k),
               sch_cast(SCH_F32, sch_at(source, is_transposed ? k : n, is_transposed ? n : k)));
    sch_pad_constant(sch_at(weight, n, k), wide, 0, N, K);

    int run = format == FORMAT_Q4 ? 4 : format == FORMAT_Q8 || format == FORMAT_BF16_PAIRS ? 2 : 1;
    SchExpr row = sch_add(sch_mul(p, PANEL_ROWS), sch_mod(sch_div(i, run), PANEL_ROWS));
    SchExpr column = sch_add(sch_mul(sch_div(i, run * PANEL_ROWS), format == FORMAT_Q4 ? 8 : run),
                             sch_mod(i, run));
    SchExpr panels = sch_div(sch_add(N, PANEL_ROWS - 1), PANEL_ROWS);
    SchPipeline pipeline = sch_pipeline(c, "pack");
    if (!is_quantized(format)) {
        sch_define(sch_at(packed, p, i),
                   sch_cast(formats[format].type, sch_at(weight, row, column)));
        SchExpr runs = sch_div(sch_add(K, run - 1), run);
        sch_output(pipeline, packed, panels, sch_mul(runs, run * PANEL_ROWS));
        return pipeline;
    }

    SchExpr blocks = sch_div(sch_add(K, BLOCK_INPUTS - 1), BLOCK_INPUTS);
    SchFunc step = define_step(c, format, weight, blocks),
            code = define_code(c, format, weight, step), scales = sch_func(c, "scales");
    SchExpr first = sch_at(code, row, column);
    sch_define(sch_at(packed, p, i),
               format == FORMAT_Q4
                   ? sch_bit_or(first, sch_shl(sch_at(code, row, sch_add(column, 4)), 4))
                   : first);
    SchExpr scaled_row = sch_add(sch_mul(p, PANEL_ROWS), sch_mod(i, PANEL_ROWS));
    sch_define(sch_at(scales, p, i),
               sch_cast(SCH_F16, sch_at(step, scaled_row, sch_div(i, PANEL_ROWS))));
    sch_output(pipeline, packed, panels, sch_mul(blocks, elements_in_block(format)));
    sch_output(pipeline, scales, panels, sch_mul(blocks, PANEL_ROWS));
    return pipeline;
}
