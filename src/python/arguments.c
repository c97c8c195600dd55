// Reads a call's arrays and numbers, without copying any data.
//
// An array that the buffer protocol describes well is read here at once. Any other is first given
// to `adapt` in _arrays.py, which knows DLPack's handshake and words the refusals.

#include "native.h"

bool move_to_origin(const char *name, SchBuffer *buffer, PyObject *origin) {
    if (PyTuple_Size(origin) != buffer->rank)
        return raise_refusal("the array for '%s' has rank %d, but its origin is %R", name,
                             (int)buffer->rank, origin);
    for (int d = 0; d < buffer->rank; d++) {
        buffer->dim[d].min = PyLong_AsLongLong(PyTuple_GetItem(origin, d));
        if (PyErr_Occurred())
            return false;
    }
    return true;
}

// The type that a format of the `struct` module names, or 0.
static SchType type_of_format(const char *format, Py_ssize_t size) {
    static const struct {
        const char *letters;
        SchType first, last;
    } families[] = {{"d", SCH_F64, SCH_F64},     {"f", SCH_F32, SCH_F32},
                    {"e", SCH_F16, SCH_F16},     {"bhilqn", SCH_I8, SCH_I64},
                    {"BHILQN", SCH_U8, SCH_U64}, {"?", SCH_BOOL, SCH_BOOL}};
    format += *format == '@' || *format == '=' || *format == '<';
    if (!format[0] || format[1])
        return 0;
    for (size_t i = 0; i < sizeof families / sizeof *families; i++)
        for (SchType type = families[i].first; type <= families[i].last; type++)
            if ((Py_ssize_t)sch_type_size(type) == size && strchr(families[i].letters, *format))
                return type;
    return 0;
}

static bool describe_view(const Py_buffer *view, SchBuffer *buffer) {
    buffer->type = type_of_format(view->format ? view->format : "B", view->itemsize);
    buffer->rank = view->ndim;
    buffer->data = view->buf;
    buffer->flags = 0;
    if (!buffer->type || view->ndim > SCH_MAX_RANK)
        return false;
    int64_t dense = view->itemsize;
    for (int d = view->ndim; d-- > 0;) {
        // The stride of a single element is arbitrary, and ctypes gives no strides.
        int64_t bytes = view->strides && view->shape[d] > 1 ? view->strides[d] : dense;
        if (bytes % view->itemsize != 0)
            return false;
        buffer->dim[d] = (SchDim){.extent = view->shape[d], .stride = bytes / view->itemsize};
        dense *= view->shape[d];
    }
    return true;
}

// Sets no exception.
static bool read_view(Value *value, PyObject *array, bool is_written) {
    if (!PyObject_CheckBuffer(array))
        return false;
    if (PyObject_GetBuffer(array, &value->view, PyBUF_RECORDS_RO) != 0) {
        PyErr_Clear();
        return false;
    }
    if (describe_view(&value->view, &value->buffer) && !(is_written && value->view.readonly))
        return true;
    PyBuffer_Release(&value->view);
    return false;
}

// The capsule is never marked as used, so its producer deletes the tensor along with it.
static bool read_tensor(Value *value, PyObject *capsule, bool is_written) {
    bool is_versioned = PyCapsule_IsValid(capsule, "dltensor_versioned");
    void *tensor = PyCapsule_GetPointer(capsule, is_versioned ? "dltensor_versioned" : "dltensor");
    if (!tensor)
        return false;
    const char *reason = is_versioned
                             ? sch_buffer_from_dlpack(tensor, 0, is_written, &value->buffer)
                             : sch_buffer_from_dltensor(tensor, 0, &value->buffer);
    if (reason)
        return raise_refusal("cannot use the array for '%s': %s", value->name, reason);
    value->tensor = Py_NewRef(capsule);
    return true;
}

static bool read_adapted(Value *value, PyObject *adapted, bool is_written) {
    PyObject *source, *origin;
    int is_bf16;
    if (!PyArg_ParseTuple(adapted, "OpO", &source, &is_bf16, &origin))
        return false;
    if (PyCapsule_CheckExact(source)) {
        if (!read_tensor(value, source, is_written))
            return false;
    } else if (!read_view(value, source, is_written)) {
        return raise_refusal("cannot use the array for '%s'", value->name);
    }
    value->buffer.type = is_bf16 ? SCH_BF16 : value->buffer.type;
    value->has_origin = origin != Py_None;
    return !value->has_origin || move_to_origin(value->name, &value->buffer, origin);
}

static void free_arguments(PyObject *capsule) {
    Arguments *arguments = PyCapsule_GetPointer(capsule, "arguments");
    for (int i = 0; i < arguments->count; i++) {
        PyBuffer_Release(&arguments->values[i].view);
        Py_XDECREF(arguments->values[i].tensor);
    }
    PyMem_Free(arguments);
    release_parent(capsule);
}

// What Signature in _signature.py has worked out for this file.
typedef struct Reader {
    const SchKernel *kernel;
    PyObject *positions;          // a dict, by name
    const char *shapes_depend_on; // by position: whether it is a parameter that a shape may use
    PyObject *adapt;
} Reader;

static bool read_value(const Reader *reader, PyObject *name, PyObject *given, Value *value) {
    PyObject *position = PyDict_GetItemWithError(reader->positions, name);
    if (!position) {
        if (!PyErr_Occurred())
            PyErr_SetObject(PyExc_KeyError, name);
        return false;
    }
    value->position = (int)PyLong_AsLong(position);
    value->name = sch_argument_name(reader->kernel, value->position);
    SchRole role = sch_argument_role(reader->kernel, value->position);
    value->is_param = role == SCH_ROLE_PARAM;
    if (value->is_param)
        return read_number(value->name, given, &value->number);
    bool is_written = role != SCH_ROLE_INPUT;
    value->array_type = Py_TYPE(given);
    value->buffer.struct_size = sizeof value->buffer;
    if (read_view(value, given, is_written))
        return true;
    PyObject *adapted = PyObject_CallFunctionObjArgs(reader->adapt, name, given,
                                                     is_written ? Py_True : Py_False, NULL);
    bool ok = adapted && read_adapted(value, adapted, is_written);
    Py_XDECREF(adapted);
    return ok;
}

// All that a call's plan depends on, as bytes: neither addresses nor strides.
static PyObject *describe_layout(const Reader *reader, const Arguments *arguments) {
    enum { MOST_WORDS = 3 + 2 * SCH_MAX_RANK };
    int64_t *words = PyMem_Malloc((size_t)arguments->count * MOST_WORDS * sizeof *words);
    if (!words)
        return PyErr_NoMemory();
    int64_t *next = words;
    for (const Value *value = arguments->values; value < arguments->values + arguments->count;
         value++) {
        *next++ = value->position;
        if (!value->is_param) {
            const SchBuffer *buffer = &value->buffer;
            bool is_on_device = buffer->flags & SCH_ON_DEVICE;
            *next++ = (intptr_t)value->array_type;
            *next++ =
                buffer->type | buffer->rank << 8 | value->has_origin << 16 | is_on_device << 17;
            for (int d = 0; d < buffer->rank; d++) {
                *next++ = buffer->dim[d].min;
                *next++ = buffer->dim[d].extent;
            }
        } else if (reader->shapes_depend_on[value->position]) {
            *next++ = value->number.kind;
            *next++ = value->number.as.int_value;
        }
    }
    PyObject *layout = PyBytes_FromStringAndSize((char *)words, (char *)next - (char *)words);
    PyMem_Free(words);
    return layout;
}

static int64_t largest_integer(const Arguments *arguments) {
    int64_t largest = 1;
    for (int i = 0; i < arguments->count; i++) {
        SchOperand number = arguments->values[i].number;
        if (number.kind == SCH_OPERAND_INT && number.as.int_value > largest)
            largest = number.as.int_value;
    }
    return largest;
}

static PyObject *read_arguments(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    (void)module;
    if (count != 5 || !PyDict_Check(args[1]) || !PyDict_Check(args[4]))
        return PyErr_Format(PyExc_TypeError, "see _native.pyi");
    Reader reader = {
        .positions = args[1], .shapes_depend_on = PyBytes_AsString(args[2]), .adapt = args[3]};
    if (!reader.shapes_depend_on || !read_kernel(args[0], &reader.kernel))
        return NULL;
    Py_ssize_t capacity = PyDict_Size(args[4]), cursor = 0;
    Arguments *arguments = PyMem_Calloc(1, sizeof *arguments + (size_t)capacity * sizeof(Value));
    if (!arguments)
        return PyErr_NoMemory();
    PyObject *capsule = wrap(arguments, "arguments", free_arguments, args[0]);
    if (!capsule) {
        PyMem_Free(arguments);
        return NULL;
    }
    PyObject *name, *given;
    bool ok = true;
    while (ok && arguments->count < capacity && PyDict_Next(args[4], &cursor, &name, &given))
        ok = read_value(&reader, name, given, &arguments->values[arguments->count++]);
    PyObject *layout = ok ? describe_layout(&reader, arguments) : NULL;
    PyObject *largest = layout ? PyLong_FromLongLong(largest_integer(arguments)) : NULL;
    PyObject *result = largest ? PyTuple_Pack(3, capsule, layout, largest) : NULL;
    Py_XDECREF(largest);
    Py_XDECREF(layout);
    Py_DECREF(capsule);
    return result;
}

static PyObject *list_buffers(PyObject *module, PyObject *capsule) {
    (void)module;
    const Arguments *arguments = PyCapsule_GetPointer(capsule, "arguments");
    PyObject *list = arguments ? PyList_New(0) : NULL;
    for (int i = 0; list && i < arguments->count; i++) {
        const Value *value = &arguments->values[i];
        const SchBuffer *buffer = &value->buffer;
        if (value->is_param)
            continue;
        int64_t extents[SCH_MAX_RANK], strides[SCH_MAX_RANK];
        for (int d = 0; d < buffer->rank; d++) {
            extents[d] = buffer->dim[d].extent;
            strides[d] = buffer->dim[d].stride * (int64_t)sch_type_size(buffer->type);
        }
        append_item(&list, Py_BuildValue(
                               "ssNNNNN", value->name, sch_type_name(buffer->type),
                               PyLong_FromVoidPtr(buffer->data), tuple_of(extents, buffer->rank),
                               tuple_of(strides, buffer->rank), PyBool_FromLong(value->has_origin),
                               PyBool_FromLong((buffer->flags & SCH_ON_DEVICE) != 0)));
    }
    return list;
}

PyMethodDef argument_methods[] = {
    {"read_arguments", (PyCFunction)(void (*)(void))read_arguments, METH_FASTCALL, NULL},
    {"list_buffers", list_buffers, METH_O, NULL},
    {0},
};
