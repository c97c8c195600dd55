#include "support/c_functions.h"

#include <string.h>

_Atomic int counted_calls;

static double counted(double value) {
    counted_calls++;
    return value;
}

static const struct {
    const char *name;
    SchFunction *function;
} functions[] = {
    {"counted", (SchFunction *)counted},
};

void bind_test_functions(const SchKernel *kernel, SchCall *call) {
    const char *name;
    for (int i = 0; kernel && (name = sch_function_name(kernel, i)); i++)
        for (size_t k = 0; k < sizeof functions / sizeof *functions; k++)
            if (strcmp(name, functions[k].name) == 0)
                sch_bind_function(call, name, functions[k].function);
}
