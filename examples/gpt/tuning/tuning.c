//     {"version": 1,
//      "kernels": {"decode/mlp_out": {"schedule": "3f0c...", "knobs": {"panels": 2, "unroll": 4}}}}

#include "tuning/tuning.h"

#include "save.h"
#include "support/json.h"
#include "weights/weight_cache.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { TUNING_VERSION = 1 };

const char *kernel_name(Operation operation, Phase phase) {
    static const char *const operations[OPERATION_COUNT] = {
        [OPERATION_ATTEND] = "attend",
        [OPERATION_ATTENTION_IN] = "attention_in",
        [OPERATION_ATTENTION_OUT] = "attention_out",
        [OPERATION_MLP_GATE] = "mlp_gate",
        [OPERATION_MLP_UP] = "mlp_up",
        [OPERATION_MLP_OUT] = "mlp_out",
        [OPERATION_LOGITS] = "logits",
        [OPERATION_EMBED] = "embed",
        [OPERATION_NORM] = "norm",
        [OPERATION_LOSS] = "loss",
    };
    static _Thread_local char name[32];
    snprintf(name, sizeof name, "%s/%s", phase == PHASE_DECODE ? "decode" : "prefill",
             operations[operation]);
    return name;
}

// Knobs. A printed schedule starts with a line "knob NAME in {A, B, C}" for each.

static uint64_t fingerprint_of(const char *text) {
    return text ? hash_bytes(0, text, strlen(text)) : 0;
}

// Reads the name and the default, and returns the list of choices; or NULL if it is no such line.
static const char *read_knob(const char *line, Knob *knob) {
    int length = 0;
    if (sscanf(line, "knob %31s in {%n", knob->name, &length) != 1 || length == 0)
        return NULL;
    knob->value = strtoll(line + length, NULL, 10);
    return line + length;
}

static const char *next_line(const char *text) {
    text += strcspn(text, "\n");
    return *text ? text + 1 : text;
}

KernelTuning read_tuned_knobs(SchSchedule *schedule, const char *tuned_text) {
    char *text = sch_print_schedule(schedule);
    KernelTuning tuning = {.fingerprint = fingerprint_of(text)};
    sch_text_free(text);
    for (const char *line = tuned_text;
         tuning.count < MOST_KNOBS && read_knob(line, &tuning.knobs[tuning.count]);
         line = next_line(line))
        tuning.count++;
    return tuning;
}

static bool has_choice(const char *text, const Knob *wanted) {
    Knob knob;
    for (const char *choices; (choices = read_knob(text, &knob)); text = next_line(text)) {
        for (char *end; strcmp(knob.name, wanted->name) == 0; choices = end + 1) {
            if (strtoll(choices, &end, 10) == wanted->value)
                return true;
            if (*end != ',')
                break;
        }
    }
    return false;
}

TuningFit tuning_fit(const KernelTuning *tuning, SchSchedule *schedule) {
    char *text = sch_print_schedule(schedule);
    bool fits = text, is_current = fingerprint_of(text) == tuning->fingerprint;
    for (int i = 0; fits && i < tuning->count; i++)
        fits = has_choice(text, &tuning->knobs[i]);
    sch_text_free(text);
    return !fits ? TUNING_IS_UNUSABLE : is_current ? TUNING_IS_CURRENT : TUNING_IS_OLD;
}

// Files

// What /proc/cpuinfo says of the first CPU's make and features. A virtual machine may give several
// generations one name.
static uint64_t identify_cpu(void) {
    static const char *const keys[] = {"model",           "cpu family", "cache size",
                                       "CPU implementer", "CPU part",   "Features"};
    uint64_t hash = 0;
    char line[1024];
    FILE *file = fopen("/proc/cpuinfo", "re");
    while (file && fgets(line, sizeof line, file) && *line != '\n')
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            if (strncmp(line, keys[i], strlen(keys[i])) == 0)
                hash = hash_bytes(hash, line, strlen(line));
    if (file)
        fclose(file);
    return hash;
}

char *tuning_path(const Config *config, Format format, int threads) {
    int shape[] = {(int)config->family, config->vocabulary, config->width,      config->heads,
                   config->key_heads,   config->head_width, config->inner_width};
    char *folder = default_cache_folder(), name[128];
    if (!folder)
        return NULL;
    snprintf(name, sizeof name, "tuning-%016" PRIx64 "-%s-%d.json",
             hash_bytes(identify_cpu(), shape, sizeof shape), format_name(format), threads);
    char *path = join_path(folder, name);
    free(folder);
    return path;
}

static bool read_kernel(json_t *entry, KernelTuning *kernel) {
    const char *fingerprint = json_string_value(json_object_get(entry, "schedule")), *name;
    json_t *knobs = json_object_get(entry, "knobs"), *value;
    if (!fingerprint || !json_is_object(knobs) || json_object_size(knobs) > MOST_KNOBS)
        return false;
    kernel->fingerprint = strtoull(fingerprint, NULL, 16);
    json_object_foreach(knobs, name, value) {
        Knob *knob = &kernel->knobs[kernel->count++];
        snprintf(knob->name, sizeof knob->name, "%s", name);
        knob->value = json_integer_value(value);
    }
    return true;
}

bool tuning_read(Tuning *tuning, const char *path, Error *error) {
    *tuning = (Tuning){0};
    if (!path || access(path, F_OK) != 0)
        return true;
    json_t *file = read_json_file(path, error), *kernels = json_object_get(file, "kernels");
    if (!file) {
        error_locate(error, path);
        return false;
    }
    bool ok = is_integer_in(json_object_get(file, "version"), TUNING_VERSION, TUNING_VERSION) &&
              json_is_object(kernels);
    for (Phase phase = 0; phase < PHASE_COUNT; phase++) {
        for (Operation operation = 0; operation < OPERATION_COUNT; operation++) {
            json_t *entry = json_object_get(kernels, kernel_name(operation, phase));
            ok = ok && (!entry || read_kernel(entry, &tuning->kernels[phase][operation]));
        }
    }
    json_decref(file);
    if (!ok)
        *tuning = (Tuning){0};
    return ok || FAIL(error, "%s is damaged, or of another version", path);
}

static json_t *describe_kernel(const KernelTuning *kernel) {
    char fingerprint[17];
    snprintf(fingerprint, sizeof fingerprint, "%016" PRIx64, kernel->fingerprint);
    json_t *knobs = json_object();
    for (int i = 0; i < kernel->count; i++)
        json_object_set_new(knobs, kernel->knobs[i].name, json_integer(kernel->knobs[i].value));
    return json_pack("{ssso}", "schedule", fingerprint, "knobs", knobs);
}

static bool write_json(FILE *file, const void *contents) {
    return json_dumpf(contents, file, JSON_INDENT(2)) == 0;
}

bool tuning_write(const Tuning *tuning, const char *path, Error *error) {
    json_t *kernels = json_object();
    for (Phase phase = 0; phase < PHASE_COUNT; phase++)
        for (Operation operation = 0; operation < OPERATION_COUNT; operation++)
            if (tuning->kernels[phase][operation].count > 0)
                json_object_set_new(kernels, kernel_name(operation, phase),
                                    describe_kernel(&tuning->kernels[phase][operation]));
    json_t *file = json_pack("{siso}", "version", TUNING_VERSION, "kernels", kernels);

    OutputProblem problem;
    make_parent_folders(path);
    bool ok = save_files(&(OutputFile){path, file, write_json, NULL}, 1, &problem) ||
              FAIL(error, "%s", problem.text);
    json_decref(file);
    return ok;
}
