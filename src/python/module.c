// The module itself, and conversions that all its parts use.

#include "native.h"

static PyObject *decode(const char *text) {
    return text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace")
                : Py_NewRef(Py_None);
}

// Takes the reference to `parts`, the arguments of libsched.Error.
static PyObject *raise_parts(PyObject *parts) {
    PyObject *module = parts ? PyImport_ImportModule("libsched._types") : NULL;
    PyObject *type = module ? PyObject_GetAttrString(module, "Error") : NULL;
    if (type)
        PyErr_SetObject(type, parts);
    Py_XDECREF(type);
    Py_XDECREF(module);
    Py_XDECREF(parts);
    return NULL;
}

PyObject *raise_error(SchError error) {
    static const char *const kinds[] = {
        [SCH_ERROR_ALGORITHM] = "algorithm", [SCH_ERROR_SCHEDULE] = "schedule",
        [SCH_ERROR_OPTIONS] = "options",     [SCH_ERROR_FILE] = "file",
        [SCH_ERROR_MEMORY] = "memory",       [SCH_ERROR_INTERNAL] = "internal"};
    return raise_parts(Py_BuildValue("NzNii", decode(error.message), kinds[error.kind],
                                     decode(error.where.file), error.where.line,
                                     error.where.column));
}

PyObject *raise_refusal(const char *pattern, ...) {
    va_list arguments;
    va_start(arguments, pattern);
    PyObject *message = PyUnicode_FromFormatV(pattern, arguments);
    va_end(arguments);
    return raise_parts(Py_BuildValue("(N)", message));
}

PyObject *wrap(void *pointer, const char *kind, PyCapsule_Destructor destructor, PyObject *parent) {
    PyObject *capsule = PyCapsule_New(pointer, kind, destructor);
    if (capsule)
        PyCapsule_SetContext(capsule, Py_XNewRef(parent));
    return capsule;
}

void release_parent(PyObject *capsule) {
    Py_XDECREF((PyObject *)PyCapsule_GetContext(capsule));
}

void append_item(PyObject **list, PyObject *item) {
    if (!item || PyList_Append(*list, item) != 0)
        Py_CLEAR(*list);
    Py_XDECREF(item);
}

static bool refuse_as_number(const char *name, PyObject *object) {
    PyObject *type_name = PyType_GetName(Py_TYPE(object));
    if (type_name)
        raise_refusal("'%s' must be a number, not %U", name, type_name);
    Py_XDECREF(type_name);
    return false;
}

static bool read_plain_number(const char *name, PyObject *number, SchOperand *result) {
    if (PyFloat_Check(number)) {
        *result = SCH_OPERAND(PyFloat_AsDouble(number));
        return true;
    }
    if (!PyLong_Check(number))
        return refuse_as_number(name, number);
    int overflow;
    *result = SCH_OPERAND(PyLong_AsLongLongAndOverflow(number, &overflow));
    if (overflow)
        *result = SCH_OPERAND(PyLong_AsUnsignedLongLong(number));
    if (!overflow || !PyErr_Occurred())
        return true;
    PyErr_Clear();
    return raise_refusal("the value of '%s' does not fit in 64 bits", name);
}

// The scalars of NumPy and PyTorch give a Python number by their method `item`.
bool read_number(const char *name, PyObject *number, SchOperand *result) {
    if (PyLong_Check(number) || PyFloat_Check(number))
        return read_plain_number(name, number, result);
    PyObject *item = PyObject_CallMethod(number, "item", NULL);
    if (!item && !PyErr_ExceptionMatches(PyExc_Exception))
        return false;
    PyErr_Clear();
    bool ok = read_plain_number(name, item ? item : number, result);
    Py_XDECREF(item);
    return ok;
}

PyObject *number_of(SchOperand value) {
    return value.kind == SCH_OPERAND_FLOAT ? PyFloat_FromDouble(value.as.float_value)
           : value.kind == SCH_OPERAND_INT ? PyLong_FromLongLong(value.as.int_value)
                                           : PyLong_FromUnsignedLongLong(value.as.uint_value);
}

PyObject *tuple_of(const int64_t *values, int count) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; i++) {
        PyObject *item = PyLong_FromLongLong(values[i]);
        if (!item || PyTuple_SetItem(tuple, i, item) != 0)
            Py_CLEAR(tuple);
    }
    return tuple;
}

PyMODINIT_FUNC PyInit__native(void) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "libsched._native"};
    PyObject *module = PyModule_Create(&definition);
    if (module && (PyModule_AddFunctions(module, compiler_methods) != 0 ||
                   PyModule_AddFunctions(module, argument_methods) != 0 ||
                   PyModule_AddFunctions(module, call_methods) != 0 ||
                   PyModule_AddFunctions(module, tune_methods) != 0 ||
                   PyModule_AddStringConstant(module, "VERSION", sch_runtime_version()) != 0))
        Py_CLEAR(module);
    return module;
}
