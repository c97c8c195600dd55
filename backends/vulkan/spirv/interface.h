// What the compiled kernels and the driver agree on. Deployed objects depend on all of it, so it is
// part of their format: see runtime/object.h.

#ifndef VULKAN_SPIRV_INTERFACE_H
#define VULKAN_SPIRV_INTERFACE_H

#include "runtime/launch.h"

// The targets that hold a schedule to so many KiB of shared memory, from the least.
#define VULKAN_SHARED_SIZES(ROW) ROW(16) ROW(32) ROW(48) ROW(64)
#define VULKAN_TARGET_NAME(kibibytes) "vulkan-" #kibibytes "k"

// Launch.code is this header, the contents of the tables, and then the modules. Nothing in it is
// aligned.
typedef struct CodeHeader {
    uint32_t table_bytes;
} CodeHeader;

// Its words follow it. A kernel with multiply-adds has two modules: the first uses the device's own
// instruction, and the second is for a device that would round the product.
typedef struct ModuleHeader {
    uint32_t kernel, word_count;
    uint32_t fused_widths; // 32, 64, their sum or 0: the floats for which it needs that instruction
} ModuleHeader;

// The push constants are 64-bit words. Every device has room for 16.
enum {
    PUSHED_MAILBOX,     // its address
    PUSHED_FIRST_BLOCK, // along x, where a launch may take several dispatches
    PUSHED_ARGUMENTS,
    PUSHED_WORDS = 16,
    PUSHED_ARGUMENT_COUNT = PUSHED_WORDS - PUSHED_ARGUMENTS
};

// A stream's memory that both the host and its kernels can reach.
typedef struct Mailbox {
    uint64_t loop_test_length, loop_was_cut;      // see test_loop_budget in codegen/kernel.c
    uint64_t arguments[MAX_LAUNCH_ARGUMENTS + 1]; // those that are not pushed
} Mailbox;

// The specialization constants.
enum {
    SPECIAL_TABLES,         // 64 bits: their address
    SPECIAL_SUBGROUP_LANES, // the size of a subgroup, if all the block's are full; otherwise 1
    SPECIAL_CUTS_LOOPS,     // 1 if the driver ends loops that run for long; otherwise 0
};

#endif
