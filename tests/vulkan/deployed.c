// Runs a deployed object's Vulkan kernel, with the runtime alone. programs_test.c reads what it
// prints.

#include "vulkan_blur.h"

#include <stdio.h>

int main(void) {
    uint8_t image[3][4] = {{9, 9, 9, 0}, {9, 9, 9, 0}, {9, 9, 9, 0}}, blurred[1][2] = {{0}};
    SchBuffer in = sch_dense_buffer(image, SCH_U8, (int64_t[]){3, 4}, 2);
    SchBuffer out = sch_dense_buffer(blurred, SCH_U8, (int64_t[]){1, 2}, 2);
    bool has_run = vulkan_blur(&in, &out) == SCH_OK;
    if (has_run)
        printf("%d %d\n", blurred[0][0], blurred[0][1]);
    else
        fprintf(stderr, "%s\n", sch_object_error());
    sch_object_unload(vulkan_blur_kernel());
    return !has_run;
}
