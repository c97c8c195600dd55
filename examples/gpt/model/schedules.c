// The knobs are what `gpt --tune` searches. None of them changes the order of a sum or the layout
// of the weights, so a tuned model gives the same bits, from the same cache of weights.

#include "model/schedules.h"

static SchExpr vectors(SchSchedule *s, int count) {
    return sch_mul(count, sch_vec(s));
}

// The model runs on the machine that compiles it, and some schedules differ where that has AVX-512.
static bool has_avx512(void) {
#ifdef __x86_64__
    return __builtin_cpu_supports("avx512bw");
#else
    return false;
#endif
}

static SchStage update_of(SchSchedule *s, const char *func) {
    return sch_update_stage(s, func, 0);
}

// Computes a reduction to one number inside a loop, with a partial result in each lane.
static void reduce_in_lanes(SchSchedule *s, const char *func, const char *loop, SchStage consumer,
                            const char *at) {
    sch_compute_at(sch_stage(s, func), consumer, at);
    sch_vectorize(update_of(s, func), loop, vectors(s, 2));
}

// Makes a sum over `loop` work on a whole tile at each step, in registers.
static void sum_in_tiles(SchSchedule *s, const char *func, const char *loop, const char *rows,
                         const char *lanes) {
    SchStage stages[] = {sch_stage(s, func), update_of(s, func)};
    sch_reorder(stages[0], rows, lanes);
    sch_reorder(stages[1], loop, rows, lanes);
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        sch_unroll(stages[i], rows);
        sch_vectorize(stages[i], lanes);
    }
}

// Linear layers

// At least a panel, so that vectors never straddle two.
static SchExpr tile_width(SchSchedule *s) {
    SchExpr count = sch_knob(s, "vectors", 2, 4);
    return sch_max(PANEL_ROWS, sch_mul(count, sch_vec(s)));
}

// Turns the product into a sum of blocks, each of which a new Func sums first. On long prompts
// GPT-2 magnifies rounding errors a hundredfold, and one chain of thousands of additions would move
// some logits by 1e-2 rather than 1e-3.
static SchStage sum_in_blocks(SchSchedule *s) {
    SchStage merge = update_of(s, "product");
    sch_split(merge, "k", "block", "k", 64);
    sch_compute_at(sch_rfactor(merge, "block", "b", "partial"), merge, "block");
    sch_reorder(update_of(s, "partial"), "b", "t", "n");
    sum_in_tiles(s, "product", "block", "t", "n");
    sum_in_tiles(s, "partial", "k", "t", "n");
    return update_of(s, "partial");
}

// Gives each tile of y a product of its own.
static SchStage tile_outputs(SchSchedule *s, SchExpr outputs, SchExpr tokens, SchExpr width) {
    SchStage y = sch_stage(s, "y");
    sch_split(y, "n", "group", "n", outputs);
    sch_tile(y, "t", "n", "ti", "ni", tokens, width, SCH_TAIL_PAD);
    sch_reorder(y, "group", "t", "n", "ti", "ni");
    sch_vectorize(y, "ni");
    sch_parallel(y, "group");
    sch_compute_at(sch_stage(s, "product"), y, "n");
    return y;
}

//     parallel group:                      64 outputs, whose panels stay in the L2 cache
//         for t:                           6 tokens
//             for n:                       one tile's outputs
//                 for block:
//                     for k: partial(6 x 16) += x * weight
//                     product += partial
//                 y = product + bias ...
static void schedule_float_prefill(SchSchedule *s, Format format) {
    SchExpr outputs = sch_knob(s, "outputs", 64, 32, 128, 256);
    SchExpr tokens = has_avx512() ? sch_knob(s, "tokens", 8, 3, 4, 5, 6, 12)
                                  : sch_knob(s, "tokens", 6, 3, 4, 5, 8, 12);
    SchStage y = tile_outputs(s, outputs, tokens, tile_width(s));
    SchStage sum = sum_in_blocks(s);
    if (has_avx512()) { // which has registers to spare for widening the weights as they are used
        sch_unroll(sum, "k", 4);
        sch_prefetch(sum, sch_stage(s, "packed"), "k", 32);
    }
    if (format == FORMAT_F32 || has_avx512())
        return;

    SchStage weight = sch_stage(s, "weight"); // widened once for all the tokens
    sch_compute_at(weight, y, "group");
    sch_split_storage(weight, "n", "panel", "row", PANEL_ROWS);
    sch_reorder_storage(weight, "k", "row");
    sch_split(weight, "n", "n", "ni", PANEL_ROWS);
    sch_reorder(weight, "k", "ni");
    sch_vectorize(weight, "ni");
}

// A task may stream a few panels side by side, which keeps several cache misses in flight. Or it
// reads one, and prefetches some 8 KiB ahead, on into the next task's. That is faster for narrow
// weights, whose panels are short, if one vector holds a step of the whole panel.
static bool reads_one_panel(Format format) {
    return has_avx512() && format != FORMAT_F32;
}

static SchStage stream_panels(SchSchedule *s, Format format) {
    SchExpr panels = reads_one_panel(format) ? sch_knob(s, "panels", 1, 2, 3, 4, 6, 8)
                                             : sch_knob(s, "panels", 4, 1, 2, 3, 6, 8);
    SchStage y = sch_stage(s, "y");
    sch_split(y, "n", "n", "ni", sch_mul(panels, PANEL_ROWS));
    sch_vectorize(y, "ni");
    sch_parallel(y, "n");
    sch_compute_at(sch_stage(s, "product"), y, "n");
    return y;
}

static void schedule_float_decode(SchSchedule *s, Format format) {
    stream_panels(s, format);
    SchStage sum = sum_in_blocks(s);
    SchExpr steps =
        format == FORMAT_F32 ? sch_knob(s, "steps", 1, 2, 4) : sch_knob(s, "steps", 2, 1, 4);
    sch_unroll(sum, "k", steps);
    if (reads_one_panel(format))
        sch_prefetch(sum, sch_stage(s, "packed"), "k", sch_knob(s, "weights_ahead", 128, 32, 64));
}

// Makes each step of a sum over k a dot product of two inputs, for a whole tile.
static void sum_in_pairs(SchStage sum) {
    sch_split(sum, "k", "k", "pair", 2);
    sch_reorder(sum, "k", "t", "n", "pair");
    sch_unroll(sum, "t");
    sch_tensorize(sum, SCH_DOT2, "n", "pair");
}

// Rounding x has cost more than any order of the sum could, so that needs no blocks.
static void schedule_bf16_pairs(SchSchedule *s, Phase phase) {
    SchStage rounded = sch_stage(s, "rounded"), product = sch_stage(s, "product"),
             sum = update_of(s, "product"), packed = sch_stage(s, "packed");
    sch_compute_root(rounded);
    sch_vectorize(rounded, "k", vectors(s, 2));
    sch_parallel(rounded, "t", 16);
    if (phase == PHASE_PREFILL) {
        SchExpr outputs = sch_knob(s, "outputs", 64, 32, 128, 256);
        SchExpr tokens = sch_knob(s, "tokens", 8, 3, 4, 5, 6, 12);
        tile_outputs(s, outputs, tokens, tile_width(s));
    } else {
        stream_panels(s, FORMAT_BF16_PAIRS);
    }
    sch_unroll(product, "t");
    sch_vectorize(product, "n");
    sum_in_pairs(sum);
    if (phase == PHASE_PREFILL) {
        sch_unroll(sum, "k", 2);
        sch_prefetch(sum, packed, "k", 32);
    } else {
        sch_unroll(sum, "k", sch_knob(s, "steps", 2, 1, 4));
        sch_prefetch(sum, packed, "k", sch_knob(s, "weights_ahead", 64, 32, 128));
    }
}

static void schedule_rounding(SchSchedule *s, Format format) {
    SchStage level = sch_stage(s, "level"), sums[] = {update_of(s, "peak"), {0}};
    sch_compute_root(level);
    sch_vectorize(level, "i");
    sch_parallel(level, "t", 16);
    sch_compute_root(sch_stage(s, "step"));
    if (format == FORMAT_Q4)
        sums[1] = update_of(s, "excess");
    for (int i = 0; i <= (format == FORMAT_Q4); i++) {
        sch_vectorize(sums[i], "k");
        sch_parallel(sums[i], "t", 16);
    }
}

// Inside the loop `at`, the dot products of one block, all in one go.
static void tensorize_dot(SchSchedule *s, Format format, const char *at) {
    SchStage dot = sch_stage(s, "dot"), sum = update_of(s, "dot");
    sch_compute_at(dot, update_of(s, "product"), at);
    sch_vectorize(dot, "n");
    sch_tensorize(sum, format == FORMAT_Q4 ? SCH_DOT4 : SCH_DOT2, "n", "k");
}

// The two halves of a block of q4 weights are parted once, for many tokens.
static void schedule_q4_prefill(SchSchedule *s) {
    SchStage y = sch_stage(s, "y"), product = sch_stage(s, "product"),
             sum = update_of(s, "product");
    sch_tile(y, "n", "t", "ni", "ti", PANEL_ROWS, sch_knob(s, "tokens", 32, 8, 16, 64, 128));
    sch_reorder(y, "ti", "ni");
    sch_vectorize(y, "ni");
    sch_parallel(y, "n");
    sch_compute_at(product, y, "t");
    sch_vectorize(product, "n");
    sch_reorder(sum, "block", "t", "n");
    sch_vectorize(sum, "n");
    tensorize_dot(s, FORMAT_Q4, "t");
}

// Like a product of floats, with a pair of inputs at each step.
static void schedule_q8_prefill(SchSchedule *s) {
    SchStage dot = sch_stage(s, "dot"), sum = update_of(s, "dot");
    SchExpr outputs = sch_knob(s, "outputs", 64, 32, 128, 256);
    SchExpr tokens = has_avx512() ? sch_knob(s, "tokens", 8, 2, 3, 4, 5, 6, 12)
                                  : sch_knob(s, "tokens", 5, 2, 3, 4, 6, 8, 12);
    tile_outputs(s, outputs, tokens, tile_width(s));
    sum_in_tiles(s, "product", "block", "t", "n");

    sch_compute_at(dot, update_of(s, "product"), "block");
    sch_unroll(dot, "t");
    sch_vectorize(dot, "n");
    sum_in_pairs(sum);
}

static void schedule_quantized_decode(SchSchedule *s, Format format) {
    stream_panels(s, format);
    sum_in_tiles(s, "product", "block", "t", "n");
    tensorize_dot(s, format, "block");
    sch_prefetch(update_of(s, "product"), sch_stage(s, "scales"), "block",
                 sch_knob(s, "scales_ahead", 8, 4, 16));
    SchExpr ahead = reads_one_panel(format) ? sch_knob(s, "weights_ahead", 16, 1, 2, 4, 8, 32)
                                            : sch_knob(s, "weights_ahead", 1, 2, 4, 8);
    sch_prefetch(update_of(s, "dot"), sch_stage(s, "packed"), "b", ahead);
}

static void schedule_linear(SchSchedule *s, Format format, Phase phase) {
    if (format == FORMAT_BF16_PAIRS) {
        schedule_bf16_pairs(s, phase);
        return;
    }
    if (!is_quantized(format)) {
        (phase == PHASE_PREFILL ? schedule_float_prefill : schedule_float_decode)(s, format);
        return;
    }
    schedule_rounding(s, format);
    if (phase == PHASE_DECODE)
        schedule_quantized_decode(s, format);
    else
        (format == FORMAT_Q4 ? schedule_q4_prefill : schedule_q8_prefill)(s);
}

// Attention

static void schedule_cache_updates(SchSchedule *s, const Config *config) {
    const char *caches[] = {"keys", "values"}, *tables[] = {"cosine", "sine"};
    for (size_t i = 0; i < COUNT_OF(caches); i++) {
        sch_reorder(update_of(s, caches[i]), "h", "i", "d");
        sch_vectorize(update_of(s, caches[i]), "d");
    }
    for (size_t i = 0; i < COUNT_OF(tables) && config->family == FAMILY_LLAMA; i++) {
        sch_compute_root(sch_stage(s, tables[i]));
        sch_vectorize(sch_stage(s, tables[i]), "d", sch_vec(s));
    }
}

// One block's scores, for all of a task's queries. Those lie across the lanes, so that a row's
// maximum and sum need no shuffles.
static void schedule_block_of_scores(SchSchedule *s, SchStage merge) {
    SchStage score = sch_stage(s, "score"), dot = sch_stage(s, "dot"),
             share = sch_stage(s, "flash_share");
    sch_compute_at(score, merge, "block");
    sch_reorder_storage(score, "p", "t");
    sch_tile(score, "p", "t", "pi", "ti", sch_knob(s, "score_rows", 6, 4, 8, 12), vectors(s, 2),
             SCH_TAIL_PAD);
    sch_unroll(score, "pi");
    sch_vectorize(score, "ti");
    sch_compute_at(dot, score, "t");
    sch_reorder_storage(dot, "p", "t");
    sum_in_tiles(s, "dot", "k", "p", "t");

    sch_compute_at(share, merge, "block");
    sch_reorder_storage(share, "p", "t");
    sch_split(share, "t", "t", "ti", vectors(s, 2));
    sch_reorder(share, "t", "p", "ti");
    sch_vectorize(share, "ti");
    const char *rows[] = {"flash_highest", "flash_total"};
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        sch_compute_at(sch_stage(s, rows[i]), merge, "block");
        sch_reorder(update_of(s, rows[i]), "j", "t");
        sch_vectorize(update_of(s, rows[i]), "t");
    }
}

// Flash attention: a task takes 48 queries of one head through the keys, a block at a time.
static void schedule_attend_prefill(SchSchedule *s) {
    SchStage flash = sch_online(sch_stage(s, "highest"), "j", "block", 256, "flash");
    SchStage y = sch_stage(s, "y"), merge = update_of(s, "flash"), query = sch_stage(s, "query");
    sch_split(y, "t", "t", "ti", sch_knob(s, "queries", 48, 16, 32, 64, 96));
    sch_reorder(y, "h", "t", "ti");
    sch_fuse(y, "h", "t", "task");
    sch_parallel(y, "task");
    sch_compute_at(flash, y, "task");
    sch_reorder(merge, "block", "t", "d");

    SchStage lanes = sch_cache_read(query, sch_stage(s, "dot"), "lanes", "h", "t", "d");
    sch_compute_at(query, y, "task");
    sch_vectorize(query, "d");
    sch_compute_at(lanes, y, "task");
    sch_reorder_storage(lanes, "d", "t");
    sch_tile(lanes, "t", "d", "ti", "di", sch_vec(s), 4);
    sch_reorder(lanes, "di", "ti");
    sch_unroll(lanes, "di");
    sch_vectorize(lanes, "ti");
    schedule_block_of_scores(s, merge);

    SchStage mixed = sch_stage(s, "flash_mixed"), sum = update_of(s, "flash_mixed");
    sch_compute_at(mixed, merge, "block");
    sch_tile(sum, "t", "d", "ti", "di", sch_knob(s, "mixed_rows", 6, 4, 8, 12), vectors(s, 2));
    sch_reorder(sum, "d", "t", "j", "ti", "di");
    sch_unroll(sum, "ti");
    sch_vectorize(sum, "di");
    SchStage rows[] = {y, flash, merge, mixed};
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        sch_vectorize(rows[i], "d", sch_vec(s));
}

// Flash decoding: each group of 256 keys of each head is a task. A short context is one group.
static void schedule_attend_decode(SchSchedule *s) {
    SchStage merged = sch_online(sch_stage(s, "highest"), "j", "group", 256, "merged");
    SchStage groups = sch_stage(s, "merged_chunk"), merge = update_of(s, "merged");
    sch_reorder(merge, "group", "d");
    sch_compute_root(groups);
    sch_fuse(groups, "group", "h", "task");
    sch_parallel(groups, "task");
    SchStage rows[] = {sch_stage(s, "y"), merged, merge, groups};
    for (size_t i = 0; i < COUNT_OF(rows); i++)
        sch_vectorize(rows[i], "d", sch_vec(s));

    SchStage query = sch_stage(s, "query"), dot = sch_stage(s, "dot"),
             share = sch_stage(s, "merged_share");
    SchStage mixed = sch_stage(s, "merged_mixed"), steps[] = {query, dot, share, mixed};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        sch_compute_at(steps[i], groups, "t");
    sch_vectorize(query, "d");
    sch_vectorize(dot, "p", sch_vec(s));
    sch_vectorize(update_of(s, "dot"), "k", vectors(s, 2));
    sch_unroll(update_of(s, "dot"), "k");
    reduce_in_lanes(s, "merged_highest", "j", groups, "t");
    sch_vectorize(share, "p", sch_vec(s));
    reduce_in_lanes(s, "merged_total", "j", groups, "t");
    sch_vectorize(mixed, "d");
    sch_reorder(update_of(s, "merged_mixed"), "j", "d");
    sch_vectorize(update_of(s, "merged_mixed"), "d");
}

// With few keys, only the loops over a head's width need vectors. Those have no ragged ends, which
// are most of the other schedules' code.
static void schedule_attend_few_tokens(SchSchedule *s) {
    SchStage y = sch_stage(s, "y"), mixed = update_of(s, "mixed");
    sch_reorder(y, "h", "t");
    sch_parallel(y, "h");
    const char *steps[] = {"query", "dot", "highest", "share", "total", "mixed"};
    for (size_t i = 0; i < COUNT_OF(steps); i++)
        sch_compute_at(sch_stage(s, steps[i]), y, "t");
    sch_vectorize(update_of(s, "dot"), "k", sch_vec(s));
    sch_reorder(mixed, "j", "d");
    sch_vectorize(mixed, "d", sch_vec(s));
}

// The rest

static void schedule_norm(SchSchedule *s, const Config *config) {
    SchStage y = sch_stage(s, "y");
    sch_vectorize(y, "d", sch_vec(s));
    sch_parallel(y, "t", 16);
    if (config->family == FAMILY_GPT2)
        reduce_in_lanes(s, "total", "k", y, "t");
    reduce_in_lanes(s, "squares", "k", y, "t");
}

// One pass over the logits.
static void schedule_loss(SchSchedule *s) {
    SchStage y = sch_stage(s, "y");
    sch_parallel(y, "t");
    sch_compute_at(sch_online(sch_stage(s, "highest"), "v", "block", 2048, "running"), y, "t");
    reduce_in_lanes(s, "running_highest", "v", update_of(s, "running"), "block");
    reduce_in_lanes(s, "running_total", "v", update_of(s, "running"), "block");
}

bool schedule_depends_on_phase(Operation operation) {
    return is_linear(operation) || operation == OPERATION_ATTEND;
}

SchMath math_of_operation(Format format, Operation operation) {
    return format == FORMAT_BF16_PAIRS && is_linear(operation) ? SCH_MATH_FAST : SCH_MATH_REPRO;
}

void schedule_operation(SchSchedule *s, const Config *config, Format format, Operation operation,
                        Phase phase) {
    switch (operation) {
    case OPERATION_EMBED:
        sch_parallel(sch_stage(s, "y"), "t", 16);
        break;
    case OPERATION_NORM:
        schedule_norm(s, config);
        break;
    case OPERATION_ATTEND:
        (phase == PHASE_PREFILL ? schedule_attend_prefill : schedule_attend_decode)(s);
        schedule_cache_updates(s, config);
        break;
    case OPERATION_LOSS:
        schedule_loss(s);
        break;
    default:
        schedule_linear(s, format, phase);
    }
}

// A linear layer has decoding's schedule, but each task takes its weights through all the tokens
// while they are in the cache.
void schedule_for_few_tokens(SchSchedule *s, const Config *config, Format format,
                             Operation operation) {
    if (operation == OPERATION_ATTEND) {
        schedule_attend_few_tokens(s);
        schedule_cache_updates(s, config);
        return;
    }
    schedule_operation(s, config, format, operation, PHASE_DECODE);
    if (!is_linear(operation))
        return;
    SchStage y = sch_stage(s, "y");
    sch_reorder(y, "n", "t", "ni");
    sch_compute_at(sch_stage(s, "product"), y, "t");
}

void schedule_packing(SchSchedule *s, Format format) {
    SchStage packed = sch_stage(s, "packed");
    sch_parallel(packed, "p");
    sch_vectorize(packed, "i", PANEL_ROWS);
    if (!is_quantized(format))
        return;
    SchStage step = sch_stage(s, "step");
    sch_compute_root(step);
    sch_parallel(step, "n", PANEL_ROWS);
    reduce_in_lanes(s, "highest", "k", step, "b");
    reduce_in_lanes(s, "lowest", "k", step, "b");
}
