// A picture that is read must be written with its notes, and read back in the same shape.

#include "reader.h"

#include "image_file.h"
#include "report.h"

#include <stdlib.h>

const char program_name[] = "jpeg_reader";

static void check_round_trip(const ImageOutput *image) {
    char *written = NULL;
    size_t length = 0;
    FILE *file = open_memstream(&written, &length);
    insist(file && write_image(file, image) && fclose(file) == 0, "cannot write the picture");
    SchBuffer again = {.type = SCH_U8, .rank = 3};
    insist(read_image(write_input("input.jpg", written, length), "again", &again, NULL),
           "cannot read what was written");
    for (int d = 0; d < 3; d++)
        insist(again.dim[d].extent == image->array->dim[d].extent,
               "the shape changed when it was written");
    free(again.data);
    free(written);
}

bool read_input(const char *bytes, size_t length) {
    SchBuffer array = {.type = SCH_U8, .rank = 3};
    ImageNotes notes = {0};
    const char *path = write_input("input.jpg", bytes, length);
    bool is_accepted =
        read_image(path, "a", &array, &notes) && fit_image_channels(path, "a", &array, 3);
    if (is_accepted) {
        check_round_trip(&(ImageOutput){"output.jpg", &array, notes});
        check_round_trip(&(ImageOutput){"output.png", &array, notes});
    }
    free_image_notes(&notes);
    free(array.data);
    return is_accepted;
}
