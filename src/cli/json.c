#include "json.h"

#include "report.h"

#include <stdlib.h>

bool print_json(json_t *value) {
    char *line = json_dumps(value, JSON_REAL_PRECISION(6));
    json_decref(value);
    if (!line)
        return REPORT("out of memory");
    puts(line);
    free(line);
    return true;
}
