// What layer.h would declare. Writing it takes the Python package, which a sanitized build lacks;
// tests/python/onnx_command_test.py runs these calls with a real header.
const SchKernel *layer_kernel(void);
const char *layer_load_weights(SchCall *call, const char *path, void **memory);

extern float *x, *y;
extern int64_t rows;
