#include "train/optimizer.h"

#include <math.h>
#include <string.h>

// PyTorch's defaults.
static const double mean_memory = 0.9, square_memory = 0.999, epsilon = 1e-8;

static SchPipeline define_sum_of_squares(SchContext *c) {
    SchPipeline pipeline = sch_pipeline(c, "sum_of_squares");
    sch_output(pipeline, sch_formula(c, "input gradients: f32[T]\n"
                                        "y() = sum(gradients(i) * gradients(i) for i in 0..T)"));
    return pipeline;
}

static SchPipeline define_adamw(SchContext *c) {
    SchPipeline pipeline = sch_pipeline(c, "adamw");
    sch_formula(c, "input gradients: f32[T]\n"
                   "state means: f32[T]\nstate squares: f32[T]\nstate weights: f32[T]\n"
                   "param clipping: f32\nparam kept: f32\n"
                   "param step_size: f32\nparam root_correction: f32\n"
                   "g(i) = gradients(i) * clipping");
    sch_formula(c, "means(i) = %g * means(i) + %g * g(i)", mean_memory, 1 - mean_memory);
    sch_formula(c, "squares(i) = %g * squares(i) + %g * (g(i) * g(i))", square_memory,
                1 - square_memory);
    sch_formula(c, "move(i) = step_size * means(i) / (sqrt(squares(i)) * root_correction + %g)",
                epsilon);
    sch_output(pipeline, sch_formula(c, "weights(i) = kept * weights(i) - move(i)"));
    return pipeline;
}

static bool compile(Compiled *compiled, SchPipeline (*define)(SchContext *),
                    const TrainOptions *options, Error *error) {
    SchContext *c = sch_context_new();
    bool ok = compile_for_pieces(compiled, define(c), options, error);
    sch_context_free(c);
    return ok;
}

bool optimizer_compile(Optimizer *optimizer, const TrainOptions *options, Error *error) {
    return compile(&optimizer->sum_of_squares, define_sum_of_squares, options, error) &&
           compile(&optimizer->update, define_adamw, options, error);
}

void optimizer_free(Optimizer *optimizer) {
    compiled_free(&optimizer->sum_of_squares);
    compiled_free(&optimizer->update);
}

double learning_rate_at(const TrainOptions *options, int step) {
    const double floor_share = 0.1;
    if (step <= options->warmup)
        return options->learning_rate * step / options->warmup;
    double progress = (double)(step - 1 - options->warmup) / (options->steps - options->warmup);
    double height = options->decay == DECAY_COSINE   ? (1 + cos(M_PI * progress)) / 2
                    : options->decay == DECAY_LINEAR ? 1 - progress
                                                     : 1;
    return options->learning_rate * (floor_share + (1 - floor_share) * height);
}

static size_t piece_size(size_t first, size_t end) {
    return end - first < PIECE ? end - first : PIECE;
}

// The pieces are added in f64, since an f32 would lose the small ones among millions.
bool optimizer_measure(const Optimizer *optimizer, const Trainable *model, double *norm,
                       Error *error) {
    SchCall *call = optimizer->sum_of_squares.call;
    double total = 0;
    float part = 0;
    sch_bind_dense(call, "y", &part, SCH_F32);
    for (size_t first = 0; first < model->count; first += PIECE) {
        sch_bind_dense(call, "gradients", model->gradients + first, SCH_F32,
                       piece_size(first, model->count));
        if (!run_compiled(&optimizer->sum_of_squares, error))
            return false;
        total += part;
    }
    *norm = sqrt(total);
    return true;
}

// Piece by piece, so that each array passes through memory once.
static bool update_range(const Optimizer *optimizer, Trainable *model, size_t first, size_t end,
                         double kept, Error *error) {
    SchCall *call = optimizer->update.call;
    sch_bind_param(call, "kept", (float)kept);
    for (; first < end; first += PIECE) {
        size_t size = piece_size(first, end);
        sch_bind_dense(call, "gradients", model->gradients + first, SCH_F32, size);
        sch_bind_dense(call, "means", model->means + first, SCH_F32, size);
        sch_bind_dense(call, "squares", model->squares + first, SCH_F32, size);
        sch_bind_dense(call, "weights", model->weights + first, SCH_F32, size);
        if (!run_compiled(&optimizer->update, error))
            return false;
        memset(model->gradients + first, 0, size * sizeof(float));
    }
    return true;
}

bool optimizer_update(const Optimizer *optimizer, Trainable *model, const TrainOptions *options,
                      int step, double norm, Error *error) {
    const double clip_epsilon = 1e-6;
    double rate = learning_rate_at(options, step);
    double clipping = options->clip > 0 ? fmin(1, options->clip / (norm + clip_epsilon)) : 1;
    SchCall *call = optimizer->update.call;
    sch_bind_param(call, "clipping", clipping);
    // The averages start from 0, and these two undo that bias.
    sch_bind_param(call, "step_size", (float)(rate / (1 - pow(mean_memory, step))));
    sch_bind_param(call, "root_correction", 1 / sqrt(1 - pow(square_memory, step)));
    double kept = 1 - rate * options->weight_decay;
    return update_range(optimizer, model, 0, model->decayed_count, kept, error) &&
           update_range(optimizer, model, model->decayed_count, model->count, 1, error);
}
