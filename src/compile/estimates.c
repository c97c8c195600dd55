#include "compile/estimates.h"

#include "algo/builder.h"
#include "algo/operators.h"
#include "runtime/call.h"

void check_estimates(Arena *arena, SettingArray estimates) {
    if (estimates.count < 0 || (estimates.count && !estimates.items))
        fail_as(arena, SCH_ERROR_OPTIONS, "the array of estimates is NULL or has a negative count");
    for (int i = 0; i < estimates.count; i++) {
        const char *name = estimates.items[i].name;
        Number value;
        if (!name)
            fail_as(arena, SCH_ERROR_OPTIONS, "an estimate has no name");
        if (!operand_number(estimates.items[i].value, &value))
            fail_as(arena, SCH_ERROR_OPTIONS, "the estimate of '%s' is not a number", name);
    }
}

void check_estimated_names(Arena *arena, SettingArray estimates, NameList names) {
    for (int i = 0; i < estimates.count; i++)
        if (find_name(names, estimates.items[i].name) < 0)
            fail_as(arena, SCH_ERROR_OPTIONS,
                    "cannot estimate '%s': it is not a size or a parameter\n"
                    "  help: what can be estimated: %s",
                    estimates.items[i].name, join_names(arena, names));
}

void check_estimated_value(Arena *arena, const char *name, Type type, Interval range,
                           Number value) {
    bool is_size = type == TYPE_INDEX;
    double real = value.is_float ? value.real : (double)value.integer;
    if (!number_gives(value, is_size ? SCH_I64 : type) ||
        overflows_float(SCH_OPERAND(real), type) ||
        (is_size && !interval_contains(range, (Interval){value.integer, value.integer})))
        fail_as(arena, SCH_ERROR_OPTIONS, "cannot estimate '%s' as %s: it is %s", name,
                show_number(arena, value), is_size ? "a size" : type_name(type));
}
