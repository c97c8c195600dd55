// The NVIDIA architectures that have a target of their own: the compute capability, and the most
// shared memory of a block, in KiB.

#ifndef CUDA_DRIVER_ARCHITECTURES_H
#define CUDA_DRIVER_ARCHITECTURES_H

#define CUDA_ARCHITECTURES(ROW) ROW(80, 163) ROW(86, 99) ROW(89, 99) ROW(90, 227)

#define CUDA_TARGET_NAME(capability) "cuda-sm_" #capability

#endif
