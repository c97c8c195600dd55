// The model's schedules for a GPU. Activations are f32, so none of them uses tensor cores.

#include "model/schedules.h"

enum { WARP = 32, BLOCK_THREADS = 256, PREFILL_ROWS = 8, KEYS_IN_A_GROUP = 128 };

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

// A block makes one panel's outputs for a few tokens. Its threads are 16 outputs by 16 shares of
// the inputs, so together they read the panel from front to back.
static void schedule_linear(SchSchedule *s, Format format, Phase phase) {
    const char *inputs = is_quantized(format) ? "block" : "k";
    if (is_quantized(format))
        schedule_rounding(s, format);
    SchStage y = sch_stage(s, "y"), merge = update_of(s, "product");
    sch_gpu_tile(y, "t", "n", "ti", "ni", phase == PHASE_PREFILL ? PREFILL_ROWS : 1, PANEL_ROWS);
    sch_compute_at(sch_stage(s, "product"), y, "ni");
    sch_split(merge, inputs, inputs, "share", BLOCK_THREADS / PANEL_ROWS);

    SchStage partial = sch_rfactor(merge, "share", "v", "partial"), sum = update_of(s, "partial");
    sch_compute_at(partial, y, "n");
    sch_reorder_storage(partial, "v", "n");
    sch_reorder(partial, "v", "n", "t");
    sch_gpu_threads(partial, "v", "n");
    if (is_quantized(format)) { // each token's dot product is a loop, so tokens would share no load
        sch_reorder(sum, "v", "n", "t", inputs);
    } else {
        sch_reorder(sum, "v", "n", inputs, "t");
        sch_unroll(sum, "t");
        sch_unroll(sum, inputs, 4);
    }
    sch_gpu_threads(sum, "v", "n");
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
                               Operation operation, Phase phase) {
    if (is_linear(operation) || operation == OPERATION_ATTEND) {
        is_linear(operation) ? schedule_linear(s, format, phase) : schedule_attend(s, phase);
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
