#include "cuda/cuda.h"

#include "cpu/machine.h"
#include "cuda/codegen/nvptx.h"
#include "cuda/driver/architectures.h"

#include <string.h>

#define GPU(target, least_kibibytes, most_kibibytes) \
    {.name = (target),                               \
     .warp_lanes = WARP_LANES,                       \
     .most_threads = 1024,                           \
     .sure_shared_bytes = (least_kibibytes) << 10,   \
     .most_shared_bytes = (most_kibibytes) << 10,    \
     .most_private_bytes = 16 << 10,                 \
     .has_tensor_cores = true,                       \
     .converts_halves = true,                        \
     .approximates_exp = true},
#define ARCHITECTURE(capability, shared_kibibytes) \
    GPU(CUDA_TARGET_NAME(capability), shared_kibibytes, shared_kibibytes)

// The plain target allows what the most generous architecture does.
const Gpu cuda_gpus[] = {GPU("cuda", 99, 227) CUDA_ARCHITECTURES(ARCHITECTURE){0}};

// The driver compiles this for any later GPU too. PTX 7.1 has every instruction that we use.
static const Cpu oldest_gpu = {
    .name = "cuda", .triple = "nvptx64-nvidia-cuda", .model = "sm_80", .features = "+ptx71"};

// A GPU has vectors only for loads and stores.
#define DEVICE_OPTIMISATIONS(extra)                                               \
    "function(sroa,scalarizer,early-cse<memssa>,instcombine<no-verify-fixpoint>," \
    "simplifycfg," extra "early-cse<memssa>,infer-alignment)"

void generate_ptx(Ir *ir, const Stmt *nest, Target target, bool keeps_llvm,
                  DeviceKernels *kernels) {
    Arena *arena = ir->arena;
    LLVMTargetMachineRef machine = arena_machine(arena, &oldest_gpu);
    Codegen cg = start_module(ir, target, machine);
    emit_device_kernels(&cg, nest, kernels);
    // Tensor cores leave few registers. Of LLVM's passes only this one sees that the copies of a
    // row's maximum in flash attention stay equal round a loop, and it is too new to use
    // everywhere. Their loops also have many addresses that ptxas would find anew each time round.
    // Elsewhere hoisting is left to ptxas, which counts registers.
    optimise_module(arena, cg.module,
                    contains(nest, is_matrix_product)
                        ? DEVICE_OPTIMISATIONS("newgvn,loop-mssa(licm),")
                        : DEVICE_OPTIMISATIONS(""),
                    machine);
    kernels->llvm = keeps_llvm ? emit_code(arena, machine, cg.module, CODE_LLVM).bytes : NULL;
    kernels->code = emit_code(arena, machine, cg.module, CODE_ASSEMBLY).bytes;
    kernels->code_size = strlen(kernels->code);
    kernels->is_ptx = true;
}
