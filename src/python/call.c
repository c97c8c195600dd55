// Binding, querying and running calls. Python sees to it that one thread at a time uses a call, and
// that every run binds afresh whatever the call does not keep alive.

#include "native.h"

#include <time.h>

typedef struct Call {
    SchCall *call;
    SchStream *stream; // or NULL for the call's own
    PyObject *tracer;  // the capsule's parent keeps it alive
    // The first exception that the tracer raised in this run.
    PyObject *type, *value, *traceback;
} Call;

static void free_call(PyObject *capsule) {
    Call *call = PyCapsule_GetPointer(capsule, "call");
    sch_call_free(call->call);
    sch_stream_free(call->stream);
    PyMem_Free(call);
    release_parent(capsule);
}

SchCall *call_of(PyObject *capsule) {
    const Call *call = PyCapsule_GetPointer(capsule, "call");
    return call ? call->call : NULL;
}

static int read_call(PyObject *capsule, void *call) {
    return (*(SchCall **)call = call_of(capsule)) != NULL;
}

static bool succeeded(const SchCall *call, SchStatus status) {
    return status == SCH_OK || raise_refusal("%s", sch_call_error(call));
}

static void trace(void *user, const SchEvent *event) {
    static const char *const kinds[] = {
        [SCH_EVENT_PRINT] = "print", [SCH_EVENT_STORE] = "store", [SCH_EVENT_LOAD] = "load"};
    Call *call = user;
    PyGILState_STATE state = PyGILState_Ensure();
    if (!call->type) {
        PyObject *value = event->type == SCH_BOOL ? PyBool_FromLong(event->value.as.uint_value != 0)
                                                  : number_of(event->value);
        PyObject *result =
            PyObject_CallFunction(call->tracer, "ssNNsii", kinds[event->kind], event->func,
                                  tuple_of(event->coordinates, event->rank), value, event->text,
                                  event->member, event->lane);
        if (!result && !call->type) // another thread may have raised meanwhile
            PyErr_Fetch(&call->type, &call->value, &call->traceback);
        PyErr_Clear();
        Py_XDECREF(result);
    }
    PyGILState_Release(state);
}

static PyObject *new_call(PyObject *module, PyObject *args) {
    (void)module;
    const SchKernel *kernel;
    int threads;
    PyObject *tracer, *kept;
    if (!PyArg_ParseTuple(args, "O&iOO", read_kernel, &kernel, &threads, &tracer, &kept))
        return NULL;
    Call *call = PyMem_Calloc(1, sizeof *call);
    if (!call)
        return PyErr_NoMemory();
    PyObject *capsule = wrap(call, "call", free_call, args);
    if (!capsule) {
        PyMem_Free(call);
        return NULL;
    }
    call->call = sch_call_new(kernel);
    call->tracer = tracer;
    sch_call_set_tracer(call->call, tracer == Py_None ? NULL : trace, call);
    if (!succeeded(call->call, sch_call_set_threads(call->call, threads)))
        Py_CLEAR(capsule);
    return capsule;
}

static PyObject *set_stream(PyObject *module, PyObject *args) {
    (void)module;
    PyObject *capsule;
    unsigned long handle;
    Call *call = PyArg_ParseTuple(args, "Ok", &capsule, &handle)
                     ? PyCapsule_GetPointer(capsule, "call")
                     : NULL;
    if (!call)
        return NULL;
    SchStream *stream = sch_stream_wrap(0, (void *)handle);
    if (!stream)
        return PyErr_NoMemory();
    sch_call_set_stream(call->call, stream);
    sch_stream_free(call->stream);
    call->stream = stream;
    return Py_NewRef(Py_None);
}

static PyObject *count_devices(PyObject *module, PyObject *nothing) {
    (void)module, (void)nothing;
    return PyLong_FromLong(sch_device_count());
}

static PyObject *bind_function(PyObject *module, PyObject *args) {
    (void)module;
    SchCall *call;
    const char *name;
    unsigned long function, user;
    if (!PyArg_ParseTuple(args, "O&skk", read_call, &call, &name, &function, &user))
        return NULL;
    SchStatus status = sch_bind_function_fn(call, name, (SchFunction *)function, (void *)user);
    return succeeded(call, status) ? Py_NewRef(Py_None) : NULL;
}

static bool bind_buffer(SchCall *call, const Value *value, PyObject *origins) {
    PyObject *origin = PyDict_Size(origins) ? PyDict_GetItemString(origins, value->name) : NULL;
    if (!origin)
        return succeeded(call, sch_bind_buffer(call, value->name, &value->buffer));
    SchBuffer moved = value->buffer;
    return move_to_origin(value->name, &moved, origin) &&
           succeeded(call, sch_bind_buffer(call, value->name, &moved));
}

// `args` are a call, the origins by name, and any number of sets of arguments.
static Call *bind_all(PyObject *const *args, Py_ssize_t count) {
    if (count < 2 || !PyDict_Check(args[1])) {
        PyErr_SetString(PyExc_TypeError, "see _native.pyi");
        return NULL;
    }
    Call *call = PyCapsule_GetPointer(args[0], "call");
    bool ok = call;
    for (Py_ssize_t set = 2; ok && set < count; set++) {
        const Arguments *arguments = PyCapsule_GetPointer(args[set], "arguments");
        ok = arguments;
        for (int i = 0; ok && i < arguments->count; i++) {
            const Value *value = &arguments->values[i];
            ok = value->is_param ? succeeded(call->call, sch_bind_param_fn(call->call, value->name,
                                                                           value->number))
                                 : bind_buffer(call->call, value, args[1]);
        }
    }
    return ok ? call : NULL;
}

static PyObject *bind(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    return bind_all(args, count) ? Py_NewRef(Py_None) : NULL;
}

static double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static PyObject *run(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    Call *call = bind_all(args, count);
    if (!call)
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    double start = seconds_now();
    SchStatus status = sch_run(call->call);
    double seconds = seconds_now() - start;
    PyEval_RestoreThread(thread);
    if (call->type) {
        PyErr_Restore(call->type, call->value, call->traceback);
        call->type = NULL;
        return NULL;
    }
    return succeeded(call->call, status) ? PyFloat_FromDouble(seconds) : NULL;
}

// Queries

static PyObject *box_of(const SchBuffer *buffer) {
    int64_t minimums[SCH_MAX_RANK], extents[SCH_MAX_RANK];
    for (int d = 0; d < buffer->rank; d++) {
        minimums[d] = buffer->dim[d].min;
        extents[d] = buffer->dim[d].extent;
    }
    return Py_BuildValue("NN", tuple_of(minimums, buffer->rank), tuple_of(extents, buffer->rank));
}

static PyObject *query_shape(PyObject *module, PyObject *args) {
    (void)module;
    SchCall *call;
    const char *name;
    int binds;
    SchBuffer shape = {.struct_size = sizeof shape};
    if (!PyArg_ParseTuple(args, "O&sp", read_call, &call, &name, &binds) ||
        !succeeded(call, sch_query_shape(call, name, &shape)) ||
        (binds && !succeeded(call, sch_bind_buffer(call, name, &shape))))
        return NULL;
    return box_of(&shape);
}

static PyObject *query_footprint(PyObject *module, PyObject *args) {
    (void)module;
    SchCall *call;
    const char *name;
    SchBuffer box = {.struct_size = sizeof box};
    if (!PyArg_ParseTuple(args, "O&s", read_call, &call, &name) ||
        !succeeded(call, sch_query_footprint(call, name, &box)))
        return NULL;
    return box_of(&box);
}

static PyObject *query_sizes(PyObject *module, PyObject *capsule) {
    (void)module;
    SchCall *call = call_of(capsule);
    if (!call)
        return NULL;
    int count = sch_query_sizes(call, NULL, 0);
    SchSetting *sizes = PyMem_Calloc((size_t)count, sizeof *sizes);
    if (!sizes)
        return PyErr_NoMemory();
    PyObject *list = PyList_New(0);
    sch_query_sizes(call, sizes, count);
    for (int i = 0; list && i < count; i++)
        append_item(&list, Py_BuildValue("sN", sizes[i].name, number_of(sizes[i].value)));
    PyMem_Free(sizes);
    return list;
}

static PyObject *take_profile(PyObject *module, PyObject *capsule) {
    (void)module;
    SchCall *call = call_of(capsule);
    if (!call)
        return NULL;
    SchProfile *profile = sch_take_profile(call);
    if (!profile)
        return raise_refusal("%s", sch_call_error(call));
    PyObject *funcs = PyList_New(0);
    for (int i = 0; funcs && i < profile->func_count; i++) {
        const SchFuncProfile *func = profile->funcs[i];
        append_item(&funcs, Py_BuildValue("sdddll", func->name, func->seconds, func->share,
                                          func->threads, func->peak_bytes, func->allocations));
    }
    PyObject *warnings = funcs ? PyList_New(0) : NULL;
    for (int i = 0; warnings && i < profile->warning_count; i++) {
        const SchProfileWarning *warning = profile->warnings[i];
        append_item(&warnings,
                    Py_BuildValue("sss", warning->kind, warning->func, warning->message));
    }
    PyObject *result = Py_BuildValue("lddNNs", profile->runs, profile->seconds,
                                     profile->waiting_seconds, funcs, warnings, profile->text);
    sch_profile_free(profile);
    return result;
}

PyMethodDef call_methods[] = {
    {"new_call", new_call, METH_VARARGS, NULL},
    {"set_stream", set_stream, METH_VARARGS, NULL},
    {"count_devices", count_devices, METH_NOARGS, NULL},
    {"bind_function", bind_function, METH_VARARGS, NULL},
    {"bind", (PyCFunction)(void (*)(void))bind, METH_FASTCALL, NULL},
    {"run", (PyCFunction)(void (*)(void))run, METH_FASTCALL, NULL},
    {"query_shape", query_shape, METH_VARARGS, NULL},
    {"query_footprint", query_footprint, METH_VARARGS, NULL},
    {"query_sizes", query_sizes, METH_O, NULL},
    {"take_profile", take_profile, METH_O, NULL},
    {0},
};
