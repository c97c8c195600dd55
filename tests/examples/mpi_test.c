// fields_mpi on several ranks, against the interpreter on the whole grid.

#include "problem.h"

#include "cli/shell.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

// MPI's launchers listen on every address, so they get a network that has only loopback. The
// variables are for MPICH and for Open MPI. Neither frees all that it allocates.
#define ISOLATED "unshare --map-root-user --net sh -c 'ip link set lo up && exec \"$@\"' sh "
#define LAUNCH                                                                                   \
    ISOLATED "env HYDRA_IFACE=lo UCX_TLS=self,sysv UCX_MEM_EVENTS=no OMPI_ALLOW_RUN_AS_ROOT=1 "  \
             "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1 "             \
             "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe ASAN_OPTIONS=detect_leaks=0 " \
             "timeout 120 '" MPIEXEC "' -n %d fields_mpi "

// One step at a time, since the mirror makes fusing them change no bit.
static uint64_t expected_checksum(Setup setup) {
    SchContext *context = sch_context_new();
    SchSchedule *schedule = build_heat(context, setup.rank, 1, false);
    SchOptions options = SCH_DEFAULT_OPTIONS;
    options.target = "interp";
    options.math = SCH_MATH_STRICT; // as in fields_mpi
    SchKernel *kernel = sch_compile(schedule, &options);
    SchCall *call = sch_call_new(kernel);
    sch_bind_param(call, "rate", heat_rate(&setup));

    int64_t extents[] = {setup.cells, setup.cells, setup.cells};
    SchBuffer fields[2];
    for (int k = 0; k < 2; k++) {
        fields[k] = sch_dense_buffer(NULL, SCH_F64, extents, setup.rank);
        fields[k].data = allocate_cells(&fields[k]);
    }
    for (int64_t i = 0; i < element_count(&fields[0]); i++)
        ((double *)fields[0].data)[i] = exact_field(&setup, &fields[0], i, NO_AXIS);
    for (int step = 0; step < setup.steps; step++) {
        sch_bind_buffer(call, "u", &fields[step % 2]);
        sch_bind_buffer(call, "later", &fields[1 - step % 2]);
        ck_assert_int_eq(sch_run(call), SCH_OK);
    }
    uint64_t checksum = field_checksum(&fields[setup.steps % 2]);
    free(fields[0].data);
    free(fields[1].data);
    sch_call_free(call);
    sch_kernel_free(kernel);
    sch_schedule_free(schedule);
    sch_context_free(context);
    return checksum;
}

static const struct {
    int processes;
    Setup setup;
} jobs[] = {
    {1, {2, 45, 7, 3}}, {2, {2, 45, 7, 3}}, {4, {2, 45, 7, 3}},
    {3, {3, 10, 4, 2}}, {5, {2, 4, 5, 5}}, // more ranks than planes, and a halo wider than the grid
};

START_TEST(any_number_of_ranks_gives_the_same_bits)
{
    Setup setup = jobs[_i].setup;
    const Outcome *outcome = shell(LAUNCH "%d %d %d %d", jobs[_i].processes, setup.rank,
                                   setup.cells, setup.steps, setup.fused);
    ck_assert_str_eq(outcome->errors, "");
    ck_assert_int_eq(outcome->status, 0);
    char ending[64];
    snprintf(ending, sizeof ending, "halo %d, checksum %016" PRIx64 "\n", setup.fused,
             expected_checksum(setup));
    ck_assert_pstr_eq(strstr(outcome->output, "halo"), ending);
    snprintf(ending, sizeof ending, ", %d rank", jobs[_i].processes);
    ck_assert_ptr_nonnull(strstr(outcome->output, ending));
}
END_TEST

START_TEST(wrong_usage_is_reported_once)
{
    const Outcome *outcome = shell(LAUNCH "2 3", 2);
    ck_assert_int_eq(outcome->status, 2);
    const char *message = strstr(outcome->errors, "fields_mpi: CELLS must be from 4 to");
    ck_assert_ptr_nonnull(message);
    ck_assert_ptr_null(strstr(message + 1, "fields_mpi: "));
}
END_TEST

void add_tests(TCase *tests) {
    if (!*MPIEXEC || system(ISOLATED "true") != 0) {
        puts("skipped: this needs MPI, and unshare and ip to make a private network");
        exit(EXIT_SKIPPED);
    }
    use_scratch_folders(tests);
    tcase_add_loop_test(tests, any_number_of_ranks_gives_the_same_bits, 0, COUNT(jobs));
    tcase_add_test(tests, wrong_usage_is_reported_once);
}
