// Whether strided views share memory. Both questions come down to one equation,
//
//     step[0] * x[0] + step[1] * x[1] + ... = target,    with each x[i] in 0..most[i],
//
// which is hard in general. Trying the largest step first leaves one or two choices for each x in
// any layout made by slicing and transposing a dense array.

#include "runtime/buffer.h"
#include "values/interval.h"

enum { MOST_CHOICES_TRIED = 20000 };

typedef struct Term {
    uint64_t step, most;
} Term;

// Sorted by decreasing step. The terms of a sum total less than 2^64, as two spans do.
typedef struct Sum {
    Term terms[2 * SCH_MAX_RANK + 1];
    int count;
} Sum;

static void add_term(Sum *sum, Term term) {
    if (term.step == 0 || term.most == 0)
        return;
    int i = sum->count++;
    for (; i > 0 && sum->terms[i - 1].step < term.step; i--)
        sum->terms[i] = sum->terms[i - 1];
    sum->terms[i] = term;
}

// Walking a dimension backwards visits the same elements, so the stride's sign does not matter.
static void add_dimensions(Sum *sum, const SchBuffer *buffer, uint64_t scale) {
    for (int d = 0; d < buffer->rank; d++) {
        SchDim dim = buffer->dim[d];
        uint64_t stride = dim.stride < 0 ? -(uint64_t)dim.stride : (uint64_t)dim.stride;
        add_term(sum, (Term){stride * scale, (uint64_t)dim.extent - 1});
    }
}

// Joins each term to the next smaller one if that fills the gaps between its values.
static void join_terms(Sum *sum) {
    Sum joined = {.count = 0};
    for (int i = sum->count; i-- > 0;) {
        Term large = sum->terms[i], *small = &joined.terms[0];
        if (joined.count && large.step % small->step == 0 &&
            large.step / small->step - 1 <= small->most)
            small->most += large.step / small->step * large.most;
        else
            add_term(&joined, large);
    }
    *sum = joined;
}

static uint64_t reach(const Term *terms, int count) {
    uint64_t total = 0;
    for (int i = 0; i < count; i++)
        total += terms[i].step * terms[i].most;
    return total;
}

// The larger terms add up to a multiple of their common divisor, so the smaller ones must be able
// to make up the remainder.
static bool remainders_allow(const Term *terms, int count, uint64_t target) {
    uint64_t divisor = 0, rest = reach(terms, count);
    for (int i = 0; i < count; i++) {
        divisor = greatest_common_divisor(terms[i].step, divisor);
        rest -= terms[i].step * terms[i].most;
        if (target % divisor > rest)
            return false;
    }
    return true;
}

// Also true once the budget is spent.
static bool search(const Term *terms, int count, uint64_t target, int *budget) {
    if (count == 0)
        return target == 0;
    if (!remainders_allow(terms, count, target))
        return false;
    uint64_t step = terms[0].step, rest = reach(terms + 1, count - 1);
    uint64_t least = target > rest ? (target - rest - 1) / step + 1 : 0;
    for (uint64_t x = least; x <= terms[0].most && x <= target / step; x++)
        if (--*budget < 0 || search(terms + 1, count - 1, target - x * step, budget))
            return true;
    return false;
}

static bool may_equal(Sum *sum, uint64_t target) {
    int budget = MOST_CHOICES_TRIED;
    join_terms(sum);
    return search(sum->terms, sum->count, target, &budget);
}

// Two elements coincide if going forwards in the first dimension where they differ can be undone by
// going either way in the later ones.
bool buffer_overlaps_itself(const SchBuffer *buffer) {
    if (buffer_is_empty(buffer))
        return false;
    for (int d = 0; d < buffer->rank; d++)
        if (buffer->dim[d].stride == 0 && buffer->dim[d].extent > 1)
            return true;

    Sum dimensions, moves;
    dimensions.count = 0;
    add_dimensions(&dimensions, buffer, 1);
    for (int first = 0; first < dimensions.count; first++) {
        const Term *terms = dimensions.terms + first;
        int count = dimensions.count - first;
        uint64_t backwards = reach(terms + 1, count - 1);
        if (backwards < terms[0].step)
            continue;
        moves.count = 0;
        add_term(&moves, (Term){terms[0].step, terms[0].most - 1});
        for (int i = 1; i < count; i++)
            add_term(&moves, (Term){terms[i].step, 2 * terms[i].most});
        if (may_equal(&moves, backwards - terms[0].step))
            return true;
    }
    return false;
}

// They share a byte if going up from the lowest byte of `a` can meet going down from the highest
// byte of `b`.
bool buffers_overlap(const SchBuffer *a, const SchBuffer *b) {
    ByteSpan of_a, of_b;
    if (!buffer_span(a, &of_a) || !buffer_span(b, &of_b))
        return true;
    if (of_a.begin == of_a.end || of_b.begin == of_b.end)
        return false;
    uint64_t lowest = (uintptr_t)a->data + (uint64_t)of_a.begin;
    uint64_t highest = (uintptr_t)b->data + (uint64_t)of_b.end - 1;
    uint64_t lengths = (uint64_t)(of_a.end - of_a.begin) + (uint64_t)(of_b.end - of_b.begin);
    if (highest - lowest > lengths - 2) // also when `highest` is below `lowest`
        return false;

    Sum sum = {.count = 0};
    add_dimensions(&sum, a, sch_type_size(a->type));
    add_dimensions(&sum, b, sch_type_size(b->type));
    add_term(&sum, (Term){1, sch_type_size(a->type) + sch_type_size(b->type) - 2});
    return may_equal(&sum, highest - lowest);
}
