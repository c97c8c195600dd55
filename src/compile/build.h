// Lowers a pipeline and generates its code, unit by unit and on several threads.

#ifndef COMPILE_BUILD_H
#define COMPILE_BUILD_H

#include "compile/disk_cache.h"
#include "lower/lower.h"

typedef enum Product {
    PRODUCT_NOTHING, // only a refusal, if there is one
    PRODUCT_NEST,    // as text
    PRODUCT_CODE,
} Product;

typedef struct BuildOptions {
    const Cpu *cpu;
    Product product;
    CodeForm form;
    bool is_profiled;
    bool caches_units; // on disk; only for CODE_OBJECT
} BuildOptions;

// `lw` is as `lower` takes it. The result is in its arena, and each part's code has a 0 after it.
Compiled build_pipeline(Lowering *lw, BuildOptions options);

#endif
