// libsched._native, the package's C half. libsched/_native.pyi lists and describes its functions.
//
// The library's objects reach Python as capsules, each of which keeps alive what it needs. As
// usual in CPython, a function that fails returns NULL or false with an exception set.

#ifndef PYTHON_NATIVE_H
#define PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <sched/sch.h>

// module.c

// Each raises libsched.Error, and returns NULL.
PyObject *raise_error(SchError error);
PyObject *raise_refusal(const char *pattern, ...); // as for PyUnicode_FromFormat

// A capsule that holds a reference to `parent`. Its destructor must end with release_parent. On
// failure `pointer` is still the caller's.
PyObject *wrap(void *pointer, const char *kind, PyCapsule_Destructor destructor, PyObject *parent);
void release_parent(PyObject *capsule);
// Appends `item`, which may be NULL, and takes its reference. On failure sets the list to NULL.
void append_item(PyObject **list, PyObject *item);

bool read_number(const char *name, PyObject *number, SchOperand *result);
PyObject *number_of(SchOperand value);
PyObject *tuple_of(const int64_t *values, int count);

// compiler.c

// Converters for the format "O&".
int read_schedule(PyObject *capsule, void *schedule);
int read_kernel(PyObject *capsule, void *kernel);
int read_options(PyObject *capsule, void *options);
// Releases the text. If it is NULL, raises the schedule's error.
PyObject *take_text(char *text, const SchSchedule *schedule);
extern PyMethodDef compiler_methods[];

// arguments.c

// The value of one argument. A buffer's memory is valid for as long as this is.
typedef struct Value {
    int position;
    const char *name;
    bool is_param;
    bool has_origin; // from the caller, and not from its declared window
    SchOperand number;
    SchBuffer buffer;
    const PyTypeObject *array_type; // only compared
    Py_buffer view;                 // if it came by the buffer protocol
    PyObject *tensor;               // or the capsule, if by DLPack
} Value;

typedef struct Arguments {
    int count;
    Value values[];
} Arguments;

// Sets the buffer's minimums from a tuple of integers. `name` is for messages.
bool move_to_origin(const char *name, SchBuffer *buffer, PyObject *origin);
extern PyMethodDef argument_methods[];

// call.c

// NULL unless the capsule is a call.
SchCall *call_of(PyObject *capsule);
extern PyMethodDef call_methods[];

// tune.c

extern PyMethodDef tune_methods[];

#endif
