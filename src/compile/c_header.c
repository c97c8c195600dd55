// Writes an object's header.
//
// The user's names reach it in two ways. A parameter's name has a suffix, so it is no keyword and
// no known macro. Shapes go in `//` comments, and the text form has no line end or backslash.

#include "compile/c_header.h"

#include "output/outputs.h"

static const char *c_type(Arena *arena, const Argument *argument) {
    Type type = argument->type;
    if (argument->role != SCH_ROLE_PARAM)
        return "const SchBuffer *";
    if (!is_integer(type))
        return type == SCH_BOOL ? "bool " : type == SCH_F64 ? "double " : "float ";
    return format(arena, "%sint%d_t ", is_signed(type) ? "" : "u", type_bits(type));
}

// The member "f.0" and a buffer "f_0" would otherwise have one name.
static const char *c_name(Arena *arena, const Argument *argument, NameList taken) {
    char *stem = COPY_ARRAY(arena, char, argument->name, strlen(argument->name) + 1);
    for (char *dot = strchr(stem, '.'); dot; dot = strchr(dot, '.'))
        *dot = '_';
    const char *suffix = argument->role == SCH_ROLE_PARAM ? "param" : "buffer";
    const char *prefix = *stem == '_' ? "the" : "";
    const char *name = format(arena, "%s%s_%s", prefix, stem, suffix);
    for (int number = 2; find_name(taken, name) >= 0; number++)
        name = format(arena, "%s%s_%s%d", prefix, stem, suffix, number);
    return name;
}

static void add_declaration(Text *text, const Argument *argument) {
    static const char *const roles[] = {[SCH_ROLE_INPUT] = "input",
                                        [SCH_ROLE_OUTPUT] = "output",
                                        [SCH_ROLE_STATE] = "state",
                                        [SCH_ROLE_PARAM] = "param"};
    text_add(text, "//     %-6s %s: %s", roles[argument->role], argument->name,
             type_name(argument->type));
    for (int d = 0; d < argument->rank; d++)
        text_add(text, "%s%s", d ? ", " : "[", argument->dims[d].text);
    text_add(text, "%s\n", argument->rank ? "]" : "");
}

static void add_function_declaration(Text *text, const char *function,
                                     const Description *description) {
    const Argument *arguments = description->signature.arguments.items;
    PositionList parameters = description->parameters;
    text_add(text,
             "// Checks its arguments and computes. Any number of threads may call it at once. "
             "Unless it\n// returns SCH_OK, sch_object_error() says why.\n//\n");
    for (int i = 0; i < parameters.count; i++)
        add_declaration(text, &arguments[parameters.items[i]]);
    text_add(text, "SchStatus %s(", function);
    NameList names = {0};
    for (int i = 0; i < parameters.count; i++) {
        const Argument *argument = &arguments[parameters.items[i]];
        APPEND(text->arena, &names, c_name(text->arena, argument, names));
        text_add(text, "%s\n    %s%s", i ? "," : "", c_type(text->arena, argument), LAST(names));
    }
    for (int i = 0; i < description->signature.functions.count; i++) {
        const char *name = description->signature.functions.items[i].name;
        text_add(text, ",\n    SchFunction *%s%s_function", *name == '_' ? "the" : "", name);
    }
    text_add(text, ");\n\n");
}

const char *write_header(Arena *arena, const char *function, NameList targets,
                         const Description *description) {
    Text text = {.arena = arena};
    text_add(&text,
             GENERATED_HEADER_MARK " for %s. Do not edit.\n"
                                   "// Link its object with -lsched_runtime -lm.\n\n"
                                   "#ifndef SCH_OBJECT_%s_H\n#define SCH_OBJECT_%s_H\n\n"
                                   "#include <sched/runtime.h>\n\n"
                                   "#ifdef __cplusplus\nextern \"C\" {\n#endif\n\n",
             join_names(arena, targets), function, function);
    add_function_declaration(&text, function, description);
    text_add(
        &text,
        "// The same code for sch_call_new in <sched/kernel.h>, to choose threads, an executor, "
        "a stream\n// or prepared Funcs. Do not free it. If it is NULL, sch_object_error() says "
        "why.\n"
        "const SchKernel *%s_kernel(void);\n\n"
        "#ifdef __cplusplus\n}\n#endif\n\n#endif\n",
        function);
    return text_string(&text);
}
