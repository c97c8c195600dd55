// Parsing, scheduling, compiling and showing. What may take long runs without the GIL.

#include "native.h"

// Options

// Their strings belong to the capsule's parent.
typedef struct Options {
    SchOptions compile;
    SchSetting settings[];
} Options;

static void free_options(PyObject *capsule) {
    PyMem_Free(PyCapsule_GetPointer(capsule, "options"));
    release_parent(capsule);
}

// Reads a tuple of (name, number).
static bool read_settings(PyObject *pairs, SchSetting *settings) {
    for (Py_ssize_t i = 0; i < PyTuple_Size(pairs); i++) {
        PyObject *number;
        if (!PyArg_ParseTuple(PyTuple_GetItem(pairs, i), "sO", &settings[i].name, &number) ||
            !read_number(settings[i].name, number, &settings[i].value))
            return false;
    }
    return true;
}

static PyObject *new_options(PyObject *module, PyObject *args) {
    (void)module;
    const char *target;
    PyObject *pairs;
    int math, is_cached, is_profiled;
    if (!PyArg_ParseTuple(args, "zO!ipp", &target, &PyTuple_Type, &pairs, &math, &is_cached,
                          &is_profiled))
        return NULL;
    int count = (int)PyTuple_Size(pairs);
    Options *options = PyMem_Malloc(sizeof *options + (size_t)count * sizeof(SchSetting));
    if (!options)
        return PyErr_NoMemory();
    options->compile = (SchOptions){.struct_size = sizeof(SchOptions),
                                    .target = target,
                                    .settings = options->settings,
                                    .setting_count = count,
                                    .math = (SchMath)math,
                                    .flags = (is_cached ? 0 : SCH_NO_DISK_CACHE) |
                                             (is_profiled ? SCH_PROFILE : 0)};
    PyObject *capsule = read_settings(pairs, options->settings)
                            ? wrap(options, "options", free_options, args)
                            : NULL;
    if (!capsule)
        PyMem_Free(options);
    return capsule;
}

int read_options(PyObject *capsule, void *options) {
    return (*(const SchOptions **)options = PyCapsule_GetPointer(capsule, "options")) != NULL;
}

// Algorithms

typedef struct Algorithm {
    SchContext *context;
    SchPipeline pipeline;
} Algorithm;

static void free_algorithm(PyObject *capsule) {
    Algorithm *algorithm = PyCapsule_GetPointer(capsule, "algorithm");
    sch_context_free(algorithm->context);
    PyMem_Free(algorithm);
}

static int read_algorithm(PyObject *capsule, void *algorithm) {
    return (*(const Algorithm **)algorithm = PyCapsule_GetPointer(capsule, "algorithm")) != NULL;
}

static PyObject *parse_algorithm(PyObject *module, PyObject *args) {
    (void)module;
    const char *file, *text;
    Py_ssize_t length;
    if (!PyArg_ParseTuple(args, "yy#", &file, &text, &length))
        return NULL;
    Algorithm *algorithm = PyMem_Calloc(1, sizeof *algorithm);
    if (!algorithm)
        return PyErr_NoMemory();
    PyObject *capsule = wrap(algorithm, "algorithm", free_algorithm, NULL);
    if (!capsule) {
        PyMem_Free(algorithm);
        return NULL;
    }
    PyThreadState *thread = PyEval_SaveThread();
    algorithm->context = sch_context_new();
    algorithm->pipeline = sch_parse_algorithm(algorithm->context, file, text, (size_t)length);
    PyEval_RestoreThread(thread);
    if (sch_context_error(algorithm->context)) {
        raise_error(sch_context_error_parts(algorithm->context));
        Py_CLEAR(capsule);
    }
    return capsule;
}

static PyObject *print_algorithm(PyObject *module, PyObject *capsule) {
    (void)module;
    const Algorithm *algorithm;
    if (!read_algorithm(capsule, &algorithm))
        return NULL;
    char *text = sch_print_algorithm(algorithm->pipeline);
    return text ? take_text(text, NULL) : raise_error(sch_context_error_parts(algorithm->context));
}

static PyObject *list_outputs(PyObject *module, PyObject *capsule) {
    (void)module;
    const Algorithm *algorithm;
    PyObject *list = read_algorithm(capsule, &algorithm) ? PyList_New(0) : NULL;
    for (int i = 0; list && sch_pipeline_output(algorithm->pipeline, i).id; i++) {
        const char *name = sch_func_name(sch_pipeline_output(algorithm->pipeline, i));
        append_item(&list, PyUnicode_FromString(name));
    }
    return list;
}

// Schedules

static void free_schedule(PyObject *capsule) {
    sch_schedule_free(PyCapsule_GetPointer(capsule, "schedule"));
    release_parent(capsule);
}

static PyObject *take_schedule(SchSchedule *schedule, PyObject *parent) {
    PyObject *capsule = sch_schedule_error(schedule)
                            ? raise_error(sch_schedule_error_parts(schedule))
                            : wrap(schedule, "schedule", free_schedule, parent);
    if (!capsule)
        sch_schedule_free(schedule);
    return capsule;
}

int read_schedule(PyObject *capsule, void *schedule) {
    return (*(SchSchedule **)schedule = PyCapsule_GetPointer(capsule, "schedule")) != NULL;
}

PyObject *take_text(char *text, const SchSchedule *schedule) {
    if (!text)
        return raise_error(sch_schedule_error_parts(schedule));
    PyObject *result = PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace");
    sch_text_free(text);
    return result;
}

static PyObject *parse_schedule(PyObject *module, PyObject *args) {
    (void)module;
    const Algorithm *algorithm;
    const char *file, *text;
    Py_ssize_t length;
    if (!PyArg_ParseTuple(args, "O&yy#", read_algorithm, &algorithm, &file, &text, &length))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    SchSchedule *schedule = sch_schedule_new(algorithm->pipeline);
    sch_parse_schedule(schedule, file, text, (size_t)length);
    PyEval_RestoreThread(thread);
    return take_schedule(schedule, PyTuple_GetItem(args, 0));
}

static PyObject *auto_schedule(PyObject *module, PyObject *args) {
    (void)module;
    SchSchedule *schedule;
    const SchOptions *options, *estimates;
    SchAutoOptions automatic = SCH_DEFAULT_AUTO_OPTIONS;
    if (!PyArg_ParseTuple(args, "O&O&O&i", read_schedule, &schedule, read_options, &options,
                          read_options, &estimates, &automatic.threads))
        return NULL;
    automatic.estimates = estimates->settings;
    automatic.estimate_count = estimates->setting_count;
    PyThreadState *thread = PyEval_SaveThread();
    SchSchedule *chosen = sch_auto_schedule(schedule, options, &automatic);
    PyEval_RestoreThread(thread);
    return take_schedule(chosen, PyTuple_GetItem(args, 0));
}

static PyObject *print_schedule(PyObject *module, PyObject *capsule) {
    (void)module;
    SchSchedule *schedule;
    return read_schedule(capsule, &schedule) ? take_text(sch_print_schedule(schedule), schedule)
                                             : NULL;
}

static PyObject *describe_knob(SchSchedule *schedule, int position) {
    int count = sch_knob_choices(schedule, position, NULL, 0);
    int64_t *choices = PyMem_Calloc((size_t)count, sizeof *choices);
    if (!choices)
        return PyErr_NoMemory();
    sch_knob_choices(schedule, position, choices, count);
    PyObject *knob =
        Py_BuildValue("sN", sch_knob_name(schedule, position), tuple_of(choices, count));
    PyMem_Free(choices);
    return knob;
}

static PyObject *list_knobs(PyObject *module, PyObject *capsule) {
    (void)module;
    SchSchedule *schedule;
    PyObject *knobs = read_schedule(capsule, &schedule) ? PyList_New(0) : NULL;
    for (int i = 0; knobs && i < sch_knob_count(schedule); i++)
        append_item(&knobs, describe_knob(schedule, i));
    return knobs;
}

// Kernels

static void free_kernel(PyObject *capsule) {
    sch_kernel_free(PyCapsule_GetPointer(capsule, "kernel"));
}

int read_kernel(PyObject *capsule, void *kernel) {
    return (*(const SchKernel **)kernel = PyCapsule_GetPointer(capsule, "kernel")) != NULL;
}

static PyObject *compile(PyObject *module, PyObject *args) {
    (void)module;
    SchSchedule *schedule;
    const SchOptions *options;
    if (!PyArg_ParseTuple(args, "O&O&", read_schedule, &schedule, read_options, &options))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    SchKernel *kernel = sch_compile(schedule, options);
    PyEval_RestoreThread(thread);
    if (!kernel)
        return raise_error(sch_schedule_error_parts(schedule));
    PyObject *capsule = wrap(kernel, "kernel", free_kernel, NULL);
    if (!capsule)
        sch_kernel_free(kernel);
    return capsule;
}

static PyObject *list_arguments(PyObject *module, PyObject *args) {
    (void)module;
    static const char *const roles[] = {[SCH_ROLE_INPUT] = "input",
                                        [SCH_ROLE_OUTPUT] = "output",
                                        [SCH_ROLE_STATE] = "state",
                                        [SCH_ROLE_PARAM] = "param"};
    const SchKernel *kernel;
    const Algorithm *algorithm;
    if (!PyArg_ParseTuple(args, "O&O&", read_kernel, &kernel, read_algorithm, &algorithm))
        return NULL;
    PyObject *list = PyList_New(0);
    for (int i = 0; list && i < sch_argument_count(kernel); i++) {
        const char *name = sch_argument_name(kernel, i);
        bool is_const = sch_func_is_const(sch_find_func(algorithm->context, name));
        append_item(&list, Py_BuildValue("sssiN", name, roles[sch_argument_role(kernel, i)],
                                         sch_type_name(sch_argument_type(kernel, i)),
                                         sch_argument_rank(kernel, i), PyBool_FromLong(is_const)));
    }
    return list;
}

static PyObject *list_functions(PyObject *module, PyObject *capsule) {
    (void)module;
    const SchKernel *kernel;
    PyObject *list = read_kernel(capsule, &kernel) ? PyList_New(0) : NULL;
    for (int i = 0; list && sch_function_name(kernel, i); i++)
        append_item(&list, PyUnicode_FromString(sch_function_name(kernel, i)));
    return list;
}

// Showing and exporting

static PyObject *show(PyObject *module, PyObject *args) {
    (void)module;
    SchSchedule *schedule;
    const SchOptions *options;
    int view;
    const char *pass;
    if (!PyArg_ParseTuple(args, "O&O&iz", read_schedule, &schedule, read_options, &options, &view,
                          &pass))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    char *text =
        pass ? sch_show_after(schedule, options, pass) : sch_show(schedule, options, (SchView)view);
    PyEval_RestoreThread(thread);
    return take_text(text, schedule);
}

static PyObject *show_html(PyObject *module, PyObject *args) {
    (void)module;
    SchSchedule *schedule;
    const SchOptions *options, *estimates;
    if (!PyArg_ParseTuple(args, "O&O&O&", read_schedule, &schedule, read_options, &options,
                          read_options, &estimates))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    char *page = sch_show_html(schedule, options, estimates->settings, estimates->setting_count);
    PyEval_RestoreThread(thread);
    return take_text(page, schedule);
}

static PyObject *compile_to_files(PyObject *module, PyObject *args) {
    (void)module;
    SchSchedule *schedule;
    const SchOptions *options;
    const char *function, *path;
    if (!PyArg_ParseTuple(args, "O&O&sy", read_schedule, &schedule, read_options, &options,
                          &function, &path))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    bool ok = sch_compile_to_files(schedule, options, function, path);
    PyEval_RestoreThread(thread);
    return ok ? Py_NewRef(Py_None) : raise_error(sch_schedule_error_parts(schedule));
}

PyMethodDef compiler_methods[] = {
    {"new_options", new_options, METH_VARARGS, NULL},
    {"parse_algorithm", parse_algorithm, METH_VARARGS, NULL},
    {"print_algorithm", print_algorithm, METH_O, NULL},
    {"list_outputs", list_outputs, METH_O, NULL},
    {"parse_schedule", parse_schedule, METH_VARARGS, NULL},
    {"auto_schedule", auto_schedule, METH_VARARGS, NULL},
    {"print_schedule", print_schedule, METH_O, NULL},
    {"list_knobs", list_knobs, METH_O, NULL},
    {"compile", compile, METH_VARARGS, NULL},
    {"list_arguments", list_arguments, METH_VARARGS, NULL},
    {"list_functions", list_functions, METH_O, NULL},
    {"show", show, METH_VARARGS, NULL},
    {"show_html", show_html, METH_VARARGS, NULL},
    {"compile_to_files", compile_to_files, METH_VARARGS, NULL},
    {0},
};
