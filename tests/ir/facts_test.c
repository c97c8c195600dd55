// What the prover proves is true wherever its facts hold, and it proves most of what is true.

#include "ir/facts.h"
#include "ir/indices.h"

// Facts, and the one condition that says the same.
typedef struct Place {
    Facts facts;
    const Expr *holds;
} Place;

static void add_condition(Place *place, const Expr *condition) {
    place->holds = RAW(OP_AND, SCH_BOOL, place->holds, condition);
}

// Inside a loop over z that depends on the outer variables, and up to two guards; and reachable.
static Place random_place(void) {
    for (;;) {
        Place place = {{.ir = &ir}, make_bool(&ir, true)};
        const Expr *begin = random_index(1, Z), *end = random_index(2, Z);
        assume_between(&place.facts, variables[Z], begin, end);
        add_condition(&place, RAW(OP_LE, SCH_BOOL, begin, variables[Z]));
        add_condition(&place, RAW(OP_LT, SCH_BOOL, variables[Z], end));
        for (int guards = random_below(3); guards > 0; guards--) {
            const Expr *guard = random_condition(1 + random_below(2));
            assume(&place.facts, guard);
            add_condition(&place, guard);
        }
        for (EVERY_POINT)
            if (evaluate(place.holds))
                return place;
    }
}

static Interval true_range(const Place *place, const Expr *e) {
    Interval range = {INT64_MAX, INT64_MIN};
    for (EVERY_POINT)
        if (evaluate(place->holds))
            range = interval_hull(range, (Interval){index_value(e), index_value(e)});
    return range;
}

static bool are_all_nonnegative(ExprList parts) {
    for (int i = 0; i < parts.count; i++)
        if (index_value(parts.items[i]) < 0)
            return false;
    return true;
}

START_TEST(an_inequality_is_split_exactly)
{
    int cases = case_count(1500), taken_apart = 0;
    for (int i = 0; i < cases; i++) {
        const Expr *e = random_index(3, VARIABLE_COUNT);
        ExprList parts = {0};
        split_inequality(&ir, e, &parts);
        taken_apart += parts.count > 1 || (parts.count == 1 && parts.items[0] != e);
        for (EVERY_POINT)
            require_at_point(are_all_nonnegative(parts) == (index_value(e) >= 0),
                             "the parts of %s >= 0 disagree with it", show(e));
    }
    ck_assert_int_gt(taken_apart, cases / 12);
}
END_TEST

START_TEST(a_condition_is_split_exactly_or_weakened)
{
    int cases = case_count(800), whole = 0;
    for (int i = 0; i < cases; i++) {
        const Expr *first = random_condition(2);
        const Expr *condition = make_binary(&ir, OP_AND, first, random_condition(1));
        ExprList parts = {0};
        bool is_whole = split_condition(&ir, condition, &parts);
        whole += is_whole;
        for (EVERY_POINT) {
            bool holds = evaluate(condition);
            require_at_point(are_all_nonnegative(parts) ? holds || !is_whole : !holds,
                             "the parts of %s disagree with it", show(condition));
        }
    }
    ck_assert_int_gt(whole, cases / 3);
}
END_TEST

// Each claim is the tightest true one, or the nearest false one.
START_TEST(only_true_bounds_are_proved)
{
    int cases = case_count(2000), need_facts = 0, proved = 0;
    for (int i = 0; i < cases; i++) {
        Place place = random_place();
        const Expr *e = random_index(1 + i % 3, VARIABLE_COUNT);
        Interval range = true_range(&place, e);
        int64_t lo = (int64_t)range.lo, hi = (int64_t)range.hi, bound;
        require(!prove_nonnegative(&place.facts, index_offset(&ir, e, -lo - 1)),
                "%s > %d was proved where %s", show(e), (int)lo, show(place.holds));
        require(!prove_at_most(&place.facts, e, number(hi - 1)), "%s < %d was proved where %s",
                show(e), (int)hi, show(place.holds));
        require(find_upper_bound(&place.facts, e, &bound) && bound >= hi, "%s reaches %d where %s",
                show(e), (int)hi, show(place.holds));
        if (hi < e->range.hi) {
            need_facts++;
            proved += prove_at_most(&place.facts, e, number(hi));
        }
    }
    ck_assert_int_gt(need_facts, cases / 4);
    ck_assert_int_gt(proved, need_facts / 3);
}
END_TEST

START_TEST(simplifying_keeps_the_value_where_the_facts_hold)
{
    int cases = case_count(2000), open = 0, simplified = 0;
    for (int i = 0; i < cases; i++) {
        Place place = random_place();
        const Expr *e = i % 3 ? random_index(3, VARIABLE_COUNT) : random_condition(2);
        const Expr *simpler = simplify(&place.facts, e);
        open += (e->flags & HAS_DECISION) != 0;
        simplified += simpler != e;
        for (EVERY_POINT)
            require_at_point(!evaluate(place.holds) || evaluate(e) == evaluate(simpler),
                             "%s is not %s where %s", show(e), show(simpler), show(place.holds));
    }
    ck_assert_int_gt(simplified, open / 4);
}
END_TEST

START_TEST(a_whole_tile_needs_no_guard)
{
    const Expr *size = new_variable("N", TYPE_INDEX, 0, (Interval){0, INDEX_LIMIT});
    const Expr *tile = new_variable("tile", TYPE_INDEX, 1, interval_of_indices());
    const Expr *left = index_combine(&ir, size, 1, tile, -8);
    const Expr *extent = index_min(&ir, left, number(8));
    Facts facts = {.ir = &ir};
    assume_between(&facts, tile, number(0), index_div_up(&ir, size, 8));
    ck_assert(prove_at_most(&facts, number(1), extent));
    ck_assert_ptr_eq(simplify(&facts, extent), extent);

    int known = facts.nonnegative.count;
    assume(&facts, make_binary(&ir, OP_LT, tile, index_div(&ir, size, number(8))));
    ck_assert_ptr_eq(simplify(&facts, extent), number(8));
    facts.nonnegative.count = known;
    ck_assert_ptr_eq(simplify(&facts, extent), extent);
}
END_TEST

START_TEST(a_fused_tile_has_a_first_point)
{
    const Expr *rows = new_variable("M", TYPE_INDEX, 0, (Interval){0, 1 << 30});
    const Expr *columns = new_variable("N", TYPE_INDEX, 0, (Interval){0, 1 << 30});
    const Expr *task = new_variable("task", TYPE_INDEX, 1, interval_of_indices());
    const Expr *across = index_div_up(&ir, columns, 8);
    Facts facts = {.ir = &ir};
    assume_between(&facts, task, number(0),
                   make_binary(&ir, OP_MUL, index_div_up(&ir, rows, 4), across));
    const Expr *rows_left = index_combine(&ir, rows, 1, index_div(&ir, task, across), -4),
               *columns_left = index_combine(&ir, columns, 1, index_mod(&ir, task, across), -8);
    ck_assert(prove_at_most(&facts, number(1), rows_left));
    ck_assert(prove_at_most(&facts, number(1), columns_left));
    ck_assert(!prove_at_most(&facts, number(2), rows_left));
    ck_assert(!prove_at_most(&facts, number(2), columns_left));
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, start_indices, finish_ir);
    tcase_add_test(tests, an_inequality_is_split_exactly);
    tcase_add_test(tests, a_condition_is_split_exactly_or_weakened);
    tcase_add_test(tests, only_true_bounds_are_proved);
    tcase_add_test(tests, simplifying_keeps_the_value_where_the_facts_hold);
    tcase_add_test(tests, a_whole_tile_needs_no_guard);
    tcase_add_test(tests, a_fused_tile_has_a_first_point);
}
