// classify: names what is in a photo, with a network that was compiled ahead of time from ONNX.
// build.sh makes the two headers below. The program links libsched_runtime, and no compiler.

#include "crop.h"
#include "network.h"

#include "image_file.h"
#include "report.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const char program_name[] = "classify";

enum { COLOURS = 3, SIDE = 224, CLASSES = 1000, LONGEST_LABEL = 256, SHOWN = 5, EXIT_USAGE = 2 };

static char labels[CLASSES][LONGEST_LABEL];
static float image[COLOURS][SIDE][SIDE], logits[CLASSES];

static bool read_labels(const char *path) {
    FILE *file = fopen(path, "r");
    if (!file)
        return REPORT("cannot read '%s': %s", path, strerror(errno));
    int count = 0;
    for (; count < CLASSES && fgets(labels[count], LONGEST_LABEL, file); count++)
        labels[count][strcspn(labels[count], "\r\n")] = '\0';
    fclose(file);
    return count == CLASSES || REPORT("'%s' has %d labels, and needs %d", path, count, CLASSES);
}

static bool start_network(SchCall *call, const char *weights_path, void **weights) {
    const char *error = network_load_weights(call, weights_path, weights);
    if (error)
        return REPORT("cannot load '%s': %s", weights_path, error);
    return (sch_bind_dense(call, "image", image, SCH_F32, 1, COLOURS, SIDE, SIDE) == SCH_OK &&
            sch_bind_dense(call, "logits", logits, SCH_F32, 1, CLASSES) == SCH_OK) ||
           report_library_error(sch_call_error(call));
}

static bool read_photo(const char *path) {
    SchBuffer photo = {.struct_size = sizeof photo, .type = SCH_U8, .rank = 3};
    SchBuffer square = sch_dense_buffer(image, SCH_F32, (int64_t[]){1, COLOURS, SIDE, SIDE}, 4);
    bool ok = read_image(path, "photo", &photo, NULL) &&
              fit_image_channels(path, "photo", &photo, COLOURS) &&
              (crop(&photo, &square) == SCH_OK || report_library_error(sch_object_error()));
    free(photo.data);
    return ok;
}

static int by_logit(const void *a, const void *b) {
    float first = logits[*(const int *)a], second = logits[*(const int *)b];
    return (first < second) - (first > second);
}

// Prints the likeliest classes, with their shares of the softmax.
static void print_classes(const char *path) {
    int order[CLASSES];
    for (int i = 0; i < CLASSES; i++)
        order[i] = i;
    qsort(order, CLASSES, sizeof *order, by_logit);
    float peak = logits[order[0]], total = 0;
    for (int i = 0; i < CLASSES; i++)
        total += expf(logits[i] - peak);
    printf("%s\n", path);
    for (int i = 0; i < SHOWN; i++)
        printf("%6.1f%%  %s\n", 100 * expf(logits[order[i]] - peak) / total, labels[order[i]]);
}

static bool classify(SchCall *call, const char *path) {
    if (!read_photo(path))
        return false;
    if (sch_run(call) != SCH_OK)
        return report_library_error(sch_call_error(call));
    print_classes(path);
    return true;
}

int main(int argc, char **argv) {
    if (argc < 4) {
        fputs("usage: classify WEIGHTS LABELS PHOTO...\n", stderr);
        return EXIT_USAGE;
    }
    const SchKernel *kernel = network_kernel();
    SchCall *call = kernel ? sch_call_new(kernel) : NULL;
    if (!call) {
        report_library_error(kernel ? NULL : sch_object_error());
        return EXIT_FAILURE;
    }
    void *weights = NULL;
    bool is_ready = read_labels(argv[2]) && start_network(call, argv[1], &weights), ok = is_ready;
    for (int i = 3; is_ready && i < argc; i++)
        ok &= classify(call, argv[i]);
    sch_call_free(call);
    free(weights);
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
