// What every GPU back end needs to know of a launch.

#include "llvm/kernels.h"

#include "runtime/launch.h"

typedef struct Survey {
    Ir *ir;
    DeviceKernel *kernel;
    Map seen, is_local;
} Survey;

static void find_scalars(Survey *survey, const Stmt *s) {
    ExprList symbols = {0};
    for (int i = 0; i < s->expr_count; i++) {
        collect(survey->ir, s->exprs[i], OP_SYMBOL, &survey->seen, &symbols);
        survey->kernel->has_checks |= (s->exprs[i]->flags & HAS_CHECK) != 0;
    }
    for (int i = 0; i < symbols.count; i++) {
        SymbolKind kind = symbols.items[i]->symbol->kind;
        if (kind == SYMBOL_ARGUMENT ||
            (kind == SYMBOL_VARIABLE && !map_get(&survey->is_local, symbols.items[i])))
            APPEND(survey->ir->arena, &survey->kernel->scalars, symbols.items[i]);
    }
    if (s->variable)
        map_add(survey->ir->arena, &survey->is_local, s->variable);
    for (int i = 0; i < s->child_count; i++)
        find_scalars(survey, s->children[i]);
}

DeviceKernel *add_device_kernel(Ir *ir, DeviceKernels *kernels, const Stmt *launch) {
    DeviceKernel *kernel = NEW(ir->arena, DeviceKernel);
    find_scalars(&(Survey){.ir = ir, .kernel = kernel}, launch->children[0]);
    kernel->buffers = buffers_used(ir, launch->children[0]);
    if (kernel->scalars.count + kernel->buffers.count > MAX_LAUNCH_ARGUMENTS)
        fail(ir->arena, launch->where,
             "cannot run %s on a GPU\n  note: it uses more than %d buffers, sizes and strides\n"
             "  help: compute some of its producers at the root",
             launch->launch.label, MAX_LAUNCH_ARGUMENTS);
    kernel->first_number = kernels->count++;
    map_put(ir->arena, &kernels->by_launch, launch, kernel);
    return kernel;
}

int number_origin(Ir *ir, DeviceKernel *kernel, const char *origin) {
    if (find_name(kernel->origins, origin) < 0)
        APPEND(ir->arena, &kernel->origins, origin);
    return find_name(kernel->origins, origin) + 1;
}

// The number of each 16-byte piece in its row is xored with that of the row, or for short rows with
// that of their 128-byte line. Eight pieces down a column then cover every bank once.
Swizzle swizzle_of(const Stmt *allocation) {
    enum { PIECE_BYTES = 16, BANKS_BYTES = 128 };
    int64_t bytes = type_bits(allocation->buffer->type) / 8, piece = PIECE_BYTES / bytes;
    int64_t row = constant_term(allocation->exprs[allocation->allocation.rank - 1]);
    int64_t line = (int64_t)wide_max(row, BANKS_BYTES / bytes);
    int64_t pieces = (int64_t)wide_min(row / piece, BANKS_BYTES / PIECE_BYTES);
    return (Swizzle){.shift = __builtin_ctzll((uint64_t)(line / piece)),
                     .mask = (pieces - 1) * piece,
                     .period = line * pieces};
}
