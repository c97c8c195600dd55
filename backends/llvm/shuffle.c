// Rearranging the lanes of vectors.

#include "llvm/access.h"

// A negative pick is a lane that does not matter.
LLVMValueRef shuffle(const Codegen *cg, LLVMValueRef a, LLVMValueRef b, const int64_t *picks,
                     int count) {
    bool changes = lane_count(a) != count;
    for (int lane = 0; lane < count; lane++)
        changes |= picks[lane] != lane;
    if (!changes)
        return a;
    LLVMValueRef *mask = NEW_ARRAY(cg->ir->arena, LLVMValueRef, count);
    for (int lane = 0; lane < count; lane++)
        mask[lane] = picks[lane] < 0 ? LLVMGetPoison(cg->i32) : constant_i32(cg, picks[lane]);
    return LLVMBuildShuffleVector(cg->builder, a, b ? b : LLVMGetPoison(LLVMTypeOf(a)),
                                  LLVMConstVector(mask, (unsigned)count), "");
}

LLVMValueRef slice(const Codegen *cg, LLVMValueRef vector, int first, int step, int count) {
    int64_t *picks = NEW_ARRAY(cg->ir->arena, int64_t, count);
    for (int i = 0; i < count; i++)
        picks[i] = first + i * step < lane_count(vector) ? first + i * step : -1;
    return shuffle(cg, vector, NULL, picks, count);
}

// One shuffle of the first half of the parts and the second, each joined into a vector.
static LLVMValueRef join(const Codegen *cg, const LLVMValueRef *parts, int count,
                         bool interleaves) {
    if (count == 1)
        return parts[0];
    int half = (count + 1) / 2, width = lane_count(parts[0]);
    LLVMValueRef first = concatenate(cg, parts, half);
    LLVMValueRef second =
        slice(cg, concatenate(cg, parts + half, count - half), 0, 1, half * width);
    int64_t *picks = NEW_ARRAY(cg->ir->arena, int64_t, count *width);
    for (int i = 0; i < count * width; i++)
        picks[i] = interleaves ? i % count * width + i / count : i;
    return shuffle(cg, first, second, picks, count * width);
}

LLVMValueRef concatenate(const Codegen *cg, const LLVMValueRef *parts, int count) {
    return join(cg, parts, count, false);
}

LLVMValueRef interleave(const Codegen *cg, const LLVMValueRef *parts, int count) {
    return join(cg, parts, count, true);
}

// Each round zips pairs of vectors within their blocks, which is one instruction for blocks of 128
// bits on every target.
void transpose_blocks(const Codegen *cg, LLVMValueRef *vectors, int count) {
    int width = lane_count(vectors[0]), half = count / 2;
    int64_t zips[2][MAX_MACHINE_LANES];
    for (int lane = 0; lane < width; lane++) {
        int within = lane % count;
        zips[0][lane] = lane - within + within / 2 + within % 2 * width;
        zips[1][lane] = zips[0][lane] + half;
    }
    for (int done = 1; done < count; done *= 2) {
        LLVMValueRef zipped[MAX_GROUP];
        for (int i = 0; i < count; i++)
            zipped[i] = shuffle(cg, vectors[i / 2], vectors[i / 2 + half], zips[i % 2], width);
        for (int i = 0; i < count; i++)
            vectors[i] = zipped[i];
    }
}
