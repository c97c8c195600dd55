// The model's schedules for a GPU.

#include "model/schedules.h"

enum { WARP = 32, BLOCK_THREADS = 256 };
// In a prefill's products: the side of a block's tile and of a warp's, and the inputs in one step.
enum { BLOCK_SIDE = 64, WARP_SIDE = 32, STEP_INPUTS = 32, TILE_THREADS = 128, COPY_LANES = 4 };

static SchStage update_of(SchSchedule *s, const char *func) {
    return sch_update_stage(s, func, 0);
}

// Computes a reduction to one number inside a block, with a warp.
static void reduce_in_warp(SchSchedule *s, const char *func, const char *loop, SchStage consumer,
                           const char *at) {
    sch_compute_at(sch_stage(s, func), consumer, at);
    sch_gpu_lanes(update_of(s, func), loop, WARP);
}

static void give_to_threads(SchStage stage, const char *loop) {
    sch_split(stage, loop, loop, "thread", BLOCK_THREADS);
    sch_gpu_threads(stage, "thread");
}

// Linear layers

static void schedule_rounding(SchSchedule *s, Format format) {
    SchStage level = sch_stage(s, "level");
    sch_compute_root(level);
    sch_gpu_blocks(level, "t", "b");
    sch_gpu_lanes(level, "i");
    const char *sums[] = {"peak", "excess"};
    for (int i = 0; i <= (format == FORMAT_Q4); i++) {
        sch_gpu_tile(sch_stage(s, sums[i]), "t", "b", "ti", "bi", 1, WARP);
        sch_gpu_blocks(update_of(s, sums[i]), "t", "b");
        sch_gpu_lanes(update_of(s, sums[i]), "k");
    }
    sch_inline(sch_stage(s, "dot"));
}

// A block makes one panel's outputs. Its threads are 16 outputs by 16 shares of the inputs, so
// together they read the panel from front to back.
static void schedule_decoding_linear(SchSchedule *s, Format format) {
    const char *inputs = is_quantized(format) ? "block" : "k";
    if (is_quantized(format))
        schedule_rounding(s, format);
    SchStage y = sch_stage(s, "y"), merge = update_of(s, "product");
    sch_gpu_tile(y, "t", "n", "ti", "ni", 1, PANEL_ROWS);
    sch_compute_at(sch_stage(s, "product"), y, "ni");
    sch_split(merge, inputs, inputs, "share", BLOCK_THREADS / PANEL_ROWS);

    SchStage partial = sch_rfactor(merge, "share", "v", "partial"), sum = update_of(s, "partial");
    sch_compute_at(partial, y, "n");
    sch_reorder_storage(partial, "v", "n");
    sch_reorder(partial, "v", "n", "t");
    sch_gpu_threads(partial, "v", "n");
    sch_reorder(sum, "v", "n", "t", inputs);
    if (!is_quantized(format))
        sch_unroll(sum, inputs, 4);
    sch_gpu_threads(sum, "v", "n");
}

// Without tensor cores, a thread keeps one output of several tokens in registers, and so reads each
// weight once for all of them.
static void schedule_plain_prefill_linear(SchSchedule *s) {
    enum { TOKENS_IN_A_THREAD = 8 };
    SchStage y = sch_stage(s, "y"), product = sch_stage(s, "product"),
             sum = update_of(s, "product");
    sch_tile(y, "t", "n", "ti", "ni", TOKENS_IN_A_THREAD, BLOCK_SIDE);
    sch_reorder(y, "n", "t", "ni", "ti");
    sch_gpu_blocks(y, "n", "t");
    sch_gpu_threads(y, "ni");
    sch_unroll(y, "ti");
    sch_compute_at(product, y, "ni");
    sch_unroll(product, "t");
    sch_reorder(sum, "k", "t");
    sch_unroll(sum, "t");
}

// Splits the loops into warps, and the rows and columns within one.
static void give_to_warps(SchStage stage, const char *rows, const char *columns) {
    sch_tile(stage, rows, columns, "row", "column", WARP_SIDE, WARP_SIDE);
    sch_gpu_threads(stage, rows, columns);
}

static void lay_out_as_results(SchStage stage, const char *rows, const char *columns) {
    give_to_warps(stage, rows, columns);
    sch_tensorize(stage, SCH_FRAGMENT, "row", "column");
    sch_unroll(stage, "row");
    sch_unroll(stage, "column");
}

// A block's threads put both parts of a tile, `width` wide, in shared memory.
static void stage_parts(SchSchedule *s, const char *func, const char *rows, const char *columns,
                        int width) {
    SchStage parts = sch_stage(s, func);
    sch_compute_at(parts, update_of(s, "product"), "step");
    sch_align_storage(parts, columns, width);
    sch_swizzle_storage(parts);
    sch_split(parts, rows, rows, "thread", TILE_THREADS * COPY_LANES / width);
    sch_reorder(parts, rows, "thread", columns, "p");
    sch_vectorize(parts, columns, COPY_LANES);
    sch_gpu_threads(parts, "thread", columns);
    sch_unroll(parts, rows);
    sch_unroll(parts, "p");
}

// A block of 2 x 2 warps makes a tile on tensor cores, and keeps it in registers.
static void schedule_prefill_linear(SchSchedule *s) {
    SchStage y = sch_stage(s, "y"), product = sch_stage(s, "product"),
             sum = update_of(s, "product");
    sch_tile(y, "t", "n", "ti", "ni", BLOCK_SIDE, BLOCK_SIDE);
    sch_reorder(y, "n", "t"); // so that blocks with the same weights run together
    sch_gpu_blocks(y, "n", "t");
    lay_out_as_results(y, "ti", "ni");
    sch_compute_at(product, y, "t");
    sch_store_in(product, SCH_MEMORY_REGISTER);
    lay_out_as_results(product, "t", "n");

    give_to_warps(sum, "t", "n");
    sch_split(sum, "k", "step", "k", STEP_INPUTS);
    sch_reorder(sum, "step", "t", "n", "k", "r", "row", "column");
    sch_tensorize(sum, SCH_MMA, "row", "column", "k");
    const char *unrolled[] = {"k", "r", "row", "column"};
    for (size_t i = 0; i < COUNT_OF(unrolled); i++)
        sch_unroll(sum, unrolled[i]);
    stage_parts(s, "x_part", "t", "k", STEP_INPUTS);
    stage_parts(s, "weight_part", "k", "n", BLOCK_SIDE);
}

// Attention

// A block's work on one group of keys, inside the loop `at`.
static void schedule_group(SchSchedule *s, SchStage consumer, const char *at) {
    SchStage dot = sch_stage(s, "dot"), sum = update_of(s, "dot"),
             share = sch_stage(s, "flash_share");
    sch_compute_at(dot, consumer, at);
    sch_gpu_threads(dot, "p");
    sch_split(sum, "p", "p", "pi", KEYS_IN_A_GROUP / 16);
    sch_gpu_threads(sum, "pi");
    sch_gpu_lanes(sum, "k", 16);
    reduce_in_warp(s, "flash_highest", "j", consumer, at);
    sch_compute_at(share, consumer, at);
    sch_gpu_threads(share, "p");
    reduce_in_warp(s, "flash_total", "j", consumer, at);
    sch_compute_at(sch_stage(s, "flash_mixed"), consumer, "d");
    sch_unroll(update_of(s, "flash_mixed"), "j", 4);
}

// In a prefill, a block takes one query through all its keys. In decoding, each group of keys has a
// block, and a second kernel merges them.
static void schedule_attend(SchSchedule *s, Phase phase) {
    SchStage flash = sch_online(sch_stage(s, "highest"), "j", "group", KEYS_IN_A_GROUP, "flash");
    SchStage y = sch_stage(s, "y"), merge = update_of(s, "flash"), query = sch_stage(s, "query");
    SchStage groups = sch_stage(s, "flash_chunk");
    sch_gpu_blocks(y, "t", "h");
    sch_gpu_threads(y, "d");
    if (phase == PHASE_PREFILL) {
        sch_compute_at(flash, y, "h");
        sch_gpu_threads(flash, "d");
        sch_reorder(merge, "group", "d");
        sch_gpu_threads(merge, "d");
        schedule_group(s, merge, "group");
        sch_compute_at(query, y, "h");
    } else {
        sch_compute_at(flash, y, "d");
        sch_compute_root(groups);
        sch_gpu_blocks(groups, "h", "group");
        sch_gpu_threads(groups, "d");
        schedule_group(s, groups, "t");
        sch_compute_at(query, groups, "t");
    }
    sch_gpu_threads(query, "d");

    const char *caches[] = {"keys", "values"};
    for (size_t i = 0; i < COUNT_OF(caches); i++) {
        sch_reorder(update_of(s, caches[i]), "h", "i", "d");
        sch_gpu_blocks(update_of(s, caches[i]), "h", "i");
        sch_gpu_threads(update_of(s, caches[i]), "d");
    }
}

void schedule_operation_on_gpu(SchSchedule *s, const Config *config, Format format,
                               Operation operation, Phase phase, bool has_tensor_cores) {
    if (is_linear(operation)) {
        if (phase == PHASE_PREFILL && has_tensor_cores)
            schedule_prefill_linear(s);
        else if (phase == PHASE_PREFILL && !is_quantized(format))
            schedule_plain_prefill_linear(s);
        else
            schedule_decoding_linear(s, format);
        return;
    }
    if (operation == OPERATION_ATTEND) {
        schedule_attend(s, phase);
        return;
    }
    SchStage y = sch_stage(s, "y");
    sch_gpu_blocks(y, "t");
    if (operation == OPERATION_LOSS) {
        reduce_in_warp(s, "highest", "v", y, "t");
        reduce_in_warp(s, "total", "v", y, "t");
        return;
    }
    give_to_threads(y, "d");
    if (operation == OPERATION_NORM && config->family == FAMILY_GPT2)
        reduce_in_warp(s, "total", "k", y, "t");
    if (operation == OPERATION_NORM)
        reduce_in_warp(s, "squares", "k", y, "t");
}
