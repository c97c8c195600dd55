// Tuning. The search runs on the caller's thread, and takes the GIL only to report progress.

#include "native.h"

typedef struct Search {
    PyObject *progress;
    PyThreadState *thread;
} Search;

// An exception, such as that of Ctrl-C, ends the search and stays set.
static bool report(void *user, const SchTuneProgress *progress) {
    static const char *const events[] = {
        [SCH_TUNE_WAITING] = "waiting", [SCH_TUNE_STARTED] = "started",
        [SCH_TUNE_TRIED] = "tried",     [SCH_TUNE_IMPROVED] = "improved",
        [SCH_TUNE_NOTICE] = "notice",   [SCH_TUNE_FINISHED] = "finished"};
    Search *search = user;
    PyEval_RestoreThread(search->thread);
    PyObject *answer = NULL;
    if (!PyErr_Occurred() && PyErr_CheckSignals() == 0)
        answer = PyObject_CallFunction(search->progress, "szdddi", events[progress->event],
                                       progress->message, progress->seconds, progress->start_ms,
                                       progress->best_ms, progress->trials);
    bool goes_on = answer && answer != Py_False;
    Py_XDECREF(answer);
    search->thread = PyEval_SaveThread();
    return goes_on;
}

static PyObject *tune(PyObject *module, PyObject *args) {
    (void)module;
    SchSchedule *schedule;
    const SchOptions *options;
    PyObject *capsules;
    const char *log_path;
    int is_automatic, is_cold;
    Search search;
    SchTuneOptions tuning = SCH_DEFAULT_TUNE_OPTIONS;
    if (!PyArg_ParseTuple(args, "O&O&O!idiyppO", read_schedule, &schedule, read_options, &options,
                          &PyTuple_Type, &capsules, &tuning.trials, &tuning.seconds,
                          &tuning.threads, &log_path, &is_automatic, &is_cold, &search.progress))
        return NULL;
    tuning.call_count = (int32_t)PyTuple_Size(capsules);
    SchCall **calls = (SchCall **)PyMem_Calloc((size_t)tuning.call_count, sizeof *calls);
    if (!calls)
        return PyErr_NoMemory();
    bool ok = true;
    for (int i = 0; ok && i < tuning.call_count; i++)
        ok = (calls[i] = call_of(PyTuple_GetItem(capsules, i))) != NULL;
    tuning.calls = calls;
    tuning.log_path = *log_path ? log_path : NULL;
    tuning.progress = report;
    tuning.user = &search;
    tuning.flags = (is_automatic ? SCH_TUNE_AUTO : 0) | (is_cold ? SCH_TUNE_COLD_INPUTS : 0);

    search.thread = PyEval_SaveThread();
    char *text = ok ? sch_tune(schedule, options, &tuning) : NULL;
    PyEval_RestoreThread(search.thread);
    PyMem_Free((void *)calls);
    if (!PyErr_Occurred())
        return take_text(text, schedule);
    sch_text_free(text);
    return NULL;
}

PyMethodDef tune_methods[] = {{"tune", tune, METH_VARARGS, NULL}, {0}};
