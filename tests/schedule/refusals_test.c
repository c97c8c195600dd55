// The whole message of each refusal of a schedule. limits_test.c has those that need long ones.

#include "base/arena.h"
#include "support/harness.h"
#include "text/mistake.h"

static const char algorithm[] =
    "input src: f32[H, W]\n"
    "input keys: u8[W]\n"
    "param step: i64\n"
    "state seen: i32[256]\n"
    "unused(x) = x\n"
    "rows(y, x) = src(y, x) * 2\n"
    "blur(y, x) = rows(y, x) + rows(y + 1, x)\n"
    "total(y) = sum(blur(y, k) for k in 0..W)\n"
    "last() = 0\n"
    "last() = 2 * last() + i32(keys(k)) for j in 0..H, k in 0..W\n"
    "best() = {u8(0), i64(-1)}\n"
    "best() argmax= {keys(k), k} for k in 0..W\n"
    "seen(keys(k)) += 1 for k in 0..W\n"
    "out(y, x) = blur(y, x) / total(y) + f32(last()) + src(y, keys(x) % W)\n"
    "output out[H - 1, W]\n"
    "output best[]\n";

// The schedule is `earlier`, and then the line at fault. The math mode is strict.
static const struct {
    const char *earlier;
    Mistake mistake;
} refusals[] = {
    // Names
    {"",
     {"outt.parallel(y)", 1, "the pipeline has no Func named 'outt'",
      HELP "it has src, keys, seen, rows, blur, total, last, best, out"}},
    {"",
     {"unused.compute_root()", 1, "cannot schedule 'unused': no output uses it",
      HELP "remove its directives, or make it an output"}},
    {"",
     {"src.parallel(y)", 5, "'src' is an input, so it has no loops",
      HELP "cache_read makes a copy that can be scheduled"}},
    {"",
     {"total.update(1).parallel(y)", 1, "'total' has no update(1)",
      HELP "its stages are: total, total.update(0)"}},
    {"",
     {"seen.parallel(k)", 6, "'seen' has no pure definition",
      HELP "its stages are: seen.update(0)"}},
    {"", {"out.parallel(z)", 5, "out has no loop 'z'", HELP "its loops are: y, x"}},
    {"",
     {"out.split(x, y, xi, 4)", 5, "out already has a loop named 'y'", HELP "choose another name"}},
    {"", {"out.reorder(x, y, x)", 5, "reorder names loop 'x' of out twice", ""}},
    {"",
     {"out.parallel(y).split(y, yo, yi, 4)", 17, "cannot apply split to loop 'y' of out",
      NOTE "parallel was applied to it at test.sched:2" HELP
           "split the loop first, and give each part one kind"}},
    {"",
     {"out.fuse(x, y, t)", 5, "cannot fuse loops 'x' and 'y' of out",
      NOTE "'y' must be directly inside 'x', and the loops are: y, x" HELP "reorder them first"}},
    {"",
     {"knob W in {1}", 6, "the name 'W' is taken, so it cannot name a knob",
      HELP "choose another name"}},
    {"knob n in {1}",
     {"knob n in {2}", 6, "the name 'n' is taken, so it cannot name a knob",
      HELP "choose another name"}},
    {"",
     {"knob n in {}", 6, "the knob 'n' has no choices",
      HELP "list at least one; the first is the default"}},

    // Factors and kinds of loop
    {"",
     {"out.vectorize(x, W)", 5, "the factor 'W' of vectorize on 'out' is not known when compiling",
      HELP "a factor may use knobs, vec, registers, and sizes that a setting fixes"}},
    {"",
     {"out.vectorize(x, 0)", 5, "the factor of vectorize on 'out' is 0",
      HELP "a factor is from 1 to 1073741824"}},
    {"",
     {"out.split(x, xo, xi, 1 << 31)", 5,
      "the factor of split on 'out' is 2147483648, from '1 << 31'",
      HELP "a factor is from 1 to 1073741824"}},
    {"knob n in {8}",
     {"out.parallel(y, vec - n)", 5, "the factor of parallel on 'out' is 0, from 'vec - n'",
      HELP "a factor is from 1 to 1073741824"}},
    {"",
     {"out.vectorize(x, 0.5)", 5, "a factor must be an integer, but '0.5' is a float",
      HELP "cast it, as in i32(...)"}},
    {"",
     {"out.bound(x, 4, 3)", 5, "the bound 4..3 on dimension 'x' of 'out' ends before it begins",
      HELP "write bound(x, lo, hi) for the range lo..hi"}},
    {"",
     {"out.specialize(W)", 5, "the condition 'W' is not a bool", HELP "compare it, as in x != 0"}},
    {"",
     {"out.vectorize(x)", 5, "cannot vectorize loop 'x' of out",
      NOTE "its extent, W, has no constant bound" HELP
           "give a factor, as in vectorize(x, vec), or fix the size"}},
    {"",
     {"out.unroll(y)", 5, "cannot unroll loop 'y' of out",
      NOTE "its extent, H - 1, has no constant bound" HELP
           "give a factor, as in unroll(y, 4), or fix the size"}},
    {"",
     {"out.unroll(y, 1025)", 5, "cannot unroll loop 'y.copies' of out",
      NOTE
      "with the loops around it, that makes 1025 copies" HELP
      "use a smaller factor; the limits are 1024 copies, 4096 lanes, and 16384 of both together"}},
    {"",
     {"out.vectorize(y, 64).vectorize(x, 128)", 22, "cannot vectorize loop 'x.lanes' of out",
      NOTE
      "with the loops around it, that makes 8192 lanes" HELP
      "use a smaller factor; the limits are 1024 copies, 4096 lanes, and 16384 of both together"}},
    {"",
     {"out.unroll(y, 64).vectorize(x, 2048)", 19, "cannot vectorize loop 'x.lanes' of out",
      NOTE
      "with the loops around it, that makes 64 copies of 2048 lanes" HELP
      "use a smaller factor; the limits are 1024 copies, 4096 lanes, and 16384 of both together"}},
    {"out.vectorize(y, 4)",
     {"out.parallel(x)", 5, "cannot run loop 'x' of out in parallel",
      NOTE "it is inside the vectorized loop 'y.lanes'" HELP "move the parallel loop outside it"}},

    // Updates
    {"",
     {"total.update(0).split(y, yo, yi, 4, shift)", 17,
      "cannot split loop 'y' of total.update(0) with the shift tail",
      NOTE "shifting visits some points twice, which would repeat their update" HELP
           "use the guard tail"}},
    {"",
     {"total.update(0).split(k, ko, ki, 4, pad)", 17,
      "cannot split loop 'k' of total.update(0) with the pad tail",
      NOTE "it is a reduction loop, so surplus iterations would change the result" HELP
           "use the guard tail"}},
    {"",
     {"total.update(0).parallel(k)", 17, "cannot run loop 'k' of total.update(0) in parallel",
      NOTE "its iterations all update total(y)" HELP
           "loops that can run in parallel here: y; or use rfactor or atomic"}},
    {"",
     {"last.update(0).parallel(k)", 16, "cannot run loop 'k' of last.update(0) in parallel",
      NOTE "its iterations all update last()" HELP
           "leave it serial, and schedule its producers instead"}},
    {"",
     {"seen.update(0).parallel(k)", 16, "cannot run loop 'k' of seen.update(0) in parallel",
      NOTE
      "seen(keys(k)) overwrites what seen(keys(k)) writes, at a distance of 1 or more in k" HELP
      "use rfactor or atomic"}},
    {"",
     {"seen.update(0).vectorize(k, 4)", 16, "cannot vectorize loop 'k.lanes' of seen.update(0)",
      NOTE
      "seen(keys(k)) overwrites what seen(keys(k)) writes, at a distance of 1 or more in k" HELP
      "use rfactor or atomic"}},
    {"",
     {"last.update(0).vectorize(k, 4)", 16, "cannot vectorize loop 'k.lanes' of last.update(0)",
      NOTE "its result depends on the order of the iterations" HELP
           "only +=, *=, min= and max= of a value that does not read 'last' can be regrouped"}},
    {"",
     {"last.update(0).reorder(k, j)", 16, "cannot reorder the reduction loops of last.update(0)",
      NOTE "its result depends on the order of the iterations" HELP
           "only +=, *=, min= and max= of a value that does not read 'last' can be regrouped"}},
    {"",
     {"total.update(0).vectorize(k, 4)", 17,
      "cannot vectorize loop 'k.lanes' of total.update(0) in strict math mode",
      NOTE "it would regroup a float reduction" HELP
           "use the repro mode, or leave the reduction loops in their order"}},
    {"",
     {"total.update(0).split(k, ko, ki, 4).reorder(ki, ko)", 37,
      "cannot reorder the reduction loops of total.update(0) in strict math mode",
      NOTE "it would regroup a float reduction" HELP
           "use the repro mode, or leave the reduction loops in their order"}},
    {"",
     {"total.update(0).rfactor(k, v, part)", 17,
      "cannot rfactor loop 'k' of total.update(0) in strict math mode",
      NOTE "it would regroup a float reduction" HELP
           "use the repro mode, or leave the reduction loops in their order"}},
    {"",
     {"last.update(0).rfactor(k, v, part)", 16, "cannot rfactor loop 'k' of last.update(0)",
      NOTE "its result depends on the order of the iterations" HELP
           "only +=, *=, min= and max= of a value that does not read 'last' can be regrouped"}},
    {"",
     {"total.update(0).rfactor(y, v, part)", 17,
      "cannot rfactor loop 'y' of total.update(0): it is not a reduction loop",
      HELP "its reduction loops are: k"}},
    {"",
     {"seen.update(0).atomic().rfactor(k, v, part)", 25,
      "cannot rfactor seen.update(0) after atomic",
      HELP "rfactor first, and then apply it to either stage"}},
    {"",
     {"seen.update(0).rfactor(k, v, blur)", 16, "the pipeline already has something named 'blur'",
      HELP "choose another name"}},
    {"",
     {"seen.update(0).split(k, ko, ki, 4).rfactor(ko, ki, part)", 36,
      "part.update(0) would have two loops named 'ki'", HELP "choose another name"}},
    {"",
     {"total.update(0).fuse(y, k, t).rfactor(t, v, part)", 31, "cannot rfactor total.update(0)",
      NOTE "'t' fuses a pure loop with a reduction loop" HELP "fuse after rfactor"}},
    {"",
     {"total.atomic()", 7, "cannot make 'total' atomic: it is a pure definition",
      HELP "name an update, as in total.update(0)"}},
    {"",
     {"out.atomic()", 5, "cannot make 'out' atomic: it is a pure definition",
      HELP "its loops can be parallel as they are"}},
    {"",
     {"total.update(0).atomic()", 17, "cannot make total.update(0) atomic",
      NOTE "its floats would be combined in a different order on each run" HELP
           "use rfactor, or the fast math mode"}},
    {"",
     {"last.update(0).atomic()", 16, "cannot make last.update(0) atomic",
      NOTE "its result depends on the order of the iterations" HELP
           "only +=, *=, min= and max= of a value that does not read 'last' can be regrouped"}},
    {"",
     {"best.update(0).vectorize(k, 4)", 16, "cannot vectorize loop 'k.lanes' of best.update(0)",
      NOTE "it keeps the first of equal values, so the order of the iterations matters" HELP
           "rfactor one loop, with the others in their order, and then schedule the new variable "
           "freely"}},
    {"seen.update(0).rfactor(k, v, part)",
     {"part.bound(v, 0, 4)", 6, "cannot bound 'part', which rfactor made",
      HELP "bound the Func that it came from"}},

    // Places
    {"",
     {"src.compute_root()", 5, "cannot apply compute_root to 'src': it is an input",
      HELP "cache_read makes a copy that can be scheduled"}},
    {"",
     {"out.inline()", 5,
      "cannot apply inline to 'out': an output is computed at the root, in the caller's buffer",
      HELP "cache_write moves its work to a Func that can be scheduled"}},
    {"",
     {"seen.compute_at(out, y)", 6,
      "cannot apply compute_at to 'seen': state is updated at the root, in the caller's buffer",
      HELP "compute the update's value in a Func of its own, and schedule that"}},
    {"",
     {"rows.vectorize(x, 4)", 6, "cannot apply vectorize to 'rows'",
      NOTE "it is inlined, so it has no loops" HELP
           "give it a place with compute_root or compute_at"}},
    {"",
     {"rows.store_in(heap)", 6, "cannot apply store_in to 'rows'",
      NOTE "it is inlined, so it has no storage" HELP
           "give it a place with compute_root or compute_at"}},
    {"",
     {"total.inline().store_root()", 16, "cannot apply store_root to 'total'",
      NOTE "it is inlined" HELP "give it a place with compute_at"}},
    {"",
     {"rows.compute_at(blur, x)", 6, "cannot compute 'rows' at loop 'x' of blur",
      NOTE "'blur' is inlined, so it has no loops" HELP "places that work: compute_root()"}},
    {"",
     {"rows.compute_at(total.update(0), k)", 6,
      "cannot compute 'rows' at loop 'k' of total.update(0)",
      NOTE "out needs it, and is not inside that loop" HELP "places that work: compute_root()"}},
    {"total.compute_at(out, y)",
     {"rows.compute_at(out, x)", 6, "cannot compute 'rows' at loop 'x' of out",
      NOTE "total.update(0) needs it, and is not inside that loop" HELP
           "places that work: compute_at(out, y), compute_root()"}},
    {"", {"total.compute_at(out, z)", 7, "out has no loop 'z'", HELP "its loops are: y, x"}},
    {"",
     {"total.compute_at(src, y)", 7, "cannot compute 'total' at loop 'y' of src",
      NOTE "'src' is an input, so it has no loops" HELP
           "places that work: compute_at(out, x), compute_at(out, y), compute_root()"}},
    {"",
     {"total.compute_at(total, y)", 7, "cannot compute 'total' at loop 'y' of total",
      NOTE "a Func cannot lie inside its own loops" HELP
           "places that work: compute_at(out, x), compute_at(out, y), compute_root()"}},
    {"",
     {"total.compute_at(out, y).store_at(out, x)", 26, "cannot store 'total' at loop 'x' of out",
      NOTE "it is not computed inside that loop" HELP
           "places that work: store_at(out, y), store_root()"}},
    {"out.parallel(y)",
     {"total.compute_at(out, y).store_root()", 26,
      "cannot store 'total' outside the parallel loop 'y' of out",
      NOTE "it is computed inside, so iterations that run at once would share its storage" HELP
           "use store_at(out, y), or a loop inside that"}},
    {"out.split(x, x, xi, 4).vectorize(xi)",
     {"total.compute_at(out, xi).store_at(out, y)", 27,
      "cannot store 'total' outside the vectorized loop 'xi' of out",
      NOTE "it is computed inside, so iterations that run at once would share its storage" HELP
           "use store_at(out, xi), or a loop inside that"}},

    // Storage, staging and prefetching
    {"",
     {"src.align_storage(x, 4)", 5, "cannot apply align_storage to 'src': it is an input",
      HELP "cache_read makes a copy that can be scheduled"}},
    {"",
     {"out.store_in(heap)", 5,
      "cannot apply store_in to 'out': an output is computed at the root, in the caller's buffer",
      HELP "cache_write moves its work to a Func that can be scheduled"}},
    {"",
     {"seen.store_root()", 6,
      "cannot apply store_root to 'seen': state is updated at the root, in the caller's buffer",
      HELP "compute the update's value in a Func of its own, and schedule that"}},
    {"",
     {"total.fold_storage(z, 4)", 7, "'total' has no dimension 'z'", HELP "its dimensions are: y"}},
    {"",
     {"total.fold_storage(y, 4)", 7, "cannot fold dimension 'y' of 'total' to 4",
      NOTE "there is no constant bound on how many are needed at once" HELP
           "compute it further in, with compute_at"}},
    {"total.compute_at(out, y)",
     {"rows.compute_at(out, y).store_root().fold_storage(y, 1)", 38,
      "cannot fold dimension 'y' of 'rows' to 1",
      NOTE "2 may be needed at once" HELP "fold to 2 or more"}},
    {"",
     {"rows.split_storage(x, y, xi, 4)", 6, "'rows' already has a dimension named 'y'",
      HELP "choose another name"}},
    {"",
     {"rows.reorder_storage(x, x)", 6, "reorder_storage names the dimension 'x' of 'rows' twice",
      ""}},
    {"",
     {"total.store_in(stack)", 7, "cannot store 'total' on the stack",
      NOTE "its size has no small constant bound" HELP
           "compute it at a smaller tile, or leave out store_in"}},
    {"",
     {"total.store_in(register)", 7, "cannot store 'total' in registers",
      NOTE "its size has no small constant bound" HELP
           "compute it at a smaller tile, or leave out store_in"}},
    {"out.split(y, y, yi, 1024)",
     {"total.compute_at(out, y).store_in(register)", 26, "cannot store 'total' in registers",
      NOTE "it takes 4096 bytes, and the limit is 2048" HELP
           "compute it at a smaller tile, or leave out store_in"}},
    {"out.split(y, y, yi, 4)",
     {"total.compute_at(out, y).store_in(register)", 26, "cannot store 'total' in registers",
      NOTE "a loop over it is neither unrolled nor vectorized" HELP
           "unroll or vectorize the loops that write and read it, or leave out store_in"}},
    {"",
     {"src.cache_read(rows, copy(y))", 5,
      "'src' has rank 2, but its copy 'copy' is given 1 variable",
      HELP "give each dimension a variable of its own"}},
    {"",
     {"src.cache_read(rows, copy(y, y))", 5, "'copy' has the variable 'y' twice",
      HELP "give each dimension a variable of its own"}},
    {"",
     {"src.cache_read(rows, W(y, x))", 5, "the pipeline already has something named 'W'",
      HELP "choose another name"}},
    {"",
     {"src.cache_read(blur, copy(y, x))", 5, "cannot cache 'src' for 'blur'",
      NOTE "no definition of 'blur' reads it" HELP
           "name the Func that reads it directly, even if that one is inlined"}},
    {"",
     {"total.cache_read(total, copy(y))", 7, "'total' cannot read itself through a copy",
      HELP "cache_write moves its definitions to a Func of their own"}},
    {"",
     {"blur.cache_read(total.update(0), copy(y, x))", 6,
      "cache_read applies to every stage of a consumer", HELP "name 'total' itself"}},
    {"",
     {"src.cache_write(copy)", 5, "cannot apply cache_write to 'src': it is an input",
      HELP "cache_read makes a copy that can be scheduled"}},
    {"",
     {"seen.cache_write(copy)", 6,
      "cannot apply cache_write to 'seen': state is updated at the root, in the caller's buffer",
      HELP "compute the update's value in a Func of its own, and schedule that"}},
    {"",
     {"out.prefetch(src, y, 1)", 5, "cannot prefetch 'src' at loop 'y' of out",
      NOTE "its indices cannot be foreseen" HELP
           "prefetch what is read at indices made of variables"}},
    {"",
     {"out.prefetch(rows, y, 1)", 5, "cannot prefetch 'rows' at loop 'y' of out",
      NOTE "the stage does not read it, or it is inlined" HELP
           "name an input or a stored Func that the stage reads"}},
    {"out.vectorize(y, 4)",
     {"out.prefetch(keys, x, 1)", 5, "cannot prefetch 'keys' at loop 'x' of out",
      NOTE "that is inside a vectorized loop" HELP "prefetch at a loop outside it"}},
    {"",
     {"out.prefetch(keys, x, 1, y)", 5, "cannot prefetch 'keys' at loop 'x' of out",
      NOTE "loop 'y' is not inside it" HELP
           "share the requests among the iterations of an inner loop"}},
    {"total.compute_at(out, x)",
     {"out.prefetch(total, y, 1)", 5, "cannot prefetch 'total' at loop 'y' of out",
      NOTE "it is computed inside that loop" HELP "prefetch what it is computed from"}},
};

START_TEST(a_refusal_gives_the_place_the_reason_and_a_way_out)
{
    char schedule[256];
    snprintf(schedule, sizeof schedule, "%s\n%s", refusals[_i].earlier, refusals[_i].mistake.line);
    expect_mistake(describe_refusal(&(Trial){.algorithm = algorithm, .schedule = schedule}),
                   "test.sched:2", refusals[_i].mistake);
}
END_TEST

START_TEST(a_func_cannot_be_stored_outside_an_inlined_one)
{
    expect_refusal("p(x) = x\nq(x) = sum(p(x + k) for k in 0..3)\nf(x) = q(x)\noutput f[N]",
                   "q.inline()\np.compute_at(q, k).store_root()",
                   "test.sched:2:20: cannot store 'p' outside 'q', which is inlined\n"
                   "    p.compute_at(q, k).store_root()\n"
                   "                       ^" HELP "give 'q' a place with compute_at");
}
END_TEST

START_TEST(lanes_cannot_decide_which_elements_are_updated)
{
    expect_refusal(
        "input a: i32[N]\nf(x) = 0\nf(r) += a(k) for k in 0..N, r in 0..k\noutput f[N]",
        "f.update(0).vectorize(k, 4)",
        "test.sched:1:13: cannot vectorize loop 'k.lanes' of f.update(0)\n"
        "    f.update(0).vectorize(k, 4)\n"
        "                ^" NOTE
        "which element is updated is known only inside it, from a range or a Func there" HELP
        "vectorize a loop of the left side instead");
}
END_TEST

START_TEST(a_run_outside_a_bound_is_refused)
{
    Verdict verdict =
        compare_with_interpreter(&(Trial){.algorithm = "g(x) = x\nf(x) = g(x - 1)\noutput f[N]",
                                          .schedule = "g.compute_root().bound(x, -1, 3).unroll(x)",
                                          .values = "N=4; N=5"});
    ck_assert_int_eq(verdict.runs_by_status[SCH_OK], 1);
    ck_assert_int_eq(verdict.runs_by_status[SCH_REFUSED], 1);
    ck_assert_str_eq(verdict.message, "test.sched:1: dimension 'x' of 'g' is bound to -1..3" NOTE
                                      "this run needs it from -1 to 3");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_refusal_gives_the_place_the_reason_and_a_way_out, 0,
                        COUNT(refusals));
    tcase_add_test(tests, a_func_cannot_be_stored_outside_an_inlined_one);
    tcase_add_test(tests, lanes_cannot_decide_which_elements_are_updated);
    tcase_add_test(tests, a_run_outside_a_bound_is_refused);
}
