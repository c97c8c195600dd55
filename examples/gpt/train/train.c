#include "train/train.h"

#include "train/run_folder.h"

#include <math.h>
#include <signal.h>

// Stopping

static volatile sig_atomic_t stop_signal;

static void ask_to_stop(int number) {
    stop_signal = number;
}

// A second signal ends the program at once. One that is ignored, as in the background, stays so.
static void catch_signal(int number) {
    struct sigaction action;
    sigaction(number, NULL, &action);
    if (action.sa_handler != SIG_DFL)
        return;
    action =
        (struct sigaction){.sa_handler = ask_to_stop, .sa_flags = (int)(SA_RESETHAND | SA_RESTART)};
    sigemptyset(&action.sa_mask);
    sigaction(number, &action, NULL);
}

// Progress

typedef struct Progress {
    int first_step; // of this process
    double start;
    // Of the steps since the last line.
    int step_count;
    double seconds, total_loss;
} Progress;

static void describe_run(const Trainer *t, const RunFolder *folder) {
    const TrainOptions *options = &t->options;
    size_t weights = 0, training = t->corpus.training_count;
    for (size_t i = 0; i < t->model.layout.files.tensor_count; i++)
        weights += t->model.layout.files.tensors[i].bytes / sizeof(float);
    double tokens = (double)options->accumulate * options->batch * options->context;
    fprintf(stderr, "model: %zu weights, %s\n", weights,
            starts_from_scratch(options) ? "from scratch" : "pretrained");
    fprintf(stderr, "text: %zu tokens to train on, %zu held out\n", training,
            t->corpus.tokens.count - training);
    fprintf(stderr, "plan: %d steps of %.0f tokens, or %.2f passes over the text\n", options->steps,
            tokens, options->steps * tokens / (double)training);
    if (t->files.asks_for_dropout)
        fputs("note: config.json asks for dropout, which gpt does not apply\n", stderr);
    if (folder->saved_step > 0)
        fprintf(stderr, "resuming after step %d\n", folder->saved_step);
    if (folder->had_other_threads)
        fputs("note: the run began with another number of threads, so rounding may differ\n",
              stderr);
}

// Fast steps share a line, with their mean loss.
static void report_step(Progress *progress, const Trainer *t, double seconds, bool is_due) {
    const double seconds_per_line = 1;
    const TrainOptions *options = &t->options;
    int step = t->history.steps_done;
    const StepRecord *record = &t->history.records[step];
    progress->step_count++;
    progress->seconds += seconds;
    progress->total_loss += record->loss;
    if (!is_due && step > progress->first_step && progress->seconds < seconds_per_line)
        return;
    double tokens =
        (double)progress->step_count * options->accumulate * options->batch * options->context;
    double pace = (now() - progress->start) / (step - progress->first_step + 1);
    long long left = llround(pace * (options->steps - step));
    fprintf(stderr, "step %d/%d: loss %.4f, rate %.2e, %.0f tokens/s, %lld:%02lld:%02lld left\n",
            step, options->steps, progress->total_loss / progress->step_count,
            record->learning_rate, tokens / progress->seconds, left / 3600, left / 60 % 60,
            left % 60);
    *progress = (Progress){.first_step = progress->first_step, .start = progress->start};
}

// The run

static bool validate(Trainer *t, Error *error) {
    if (!trainer_validate(t, error))
        return false;
    int step = t->history.steps_done;
    float loss = t->history.records[step].validation_loss;
    if (!isnan(loss))
        fprintf(stderr, "step %d/%d: validation loss %.4f\n", step, t->options.steps, loss);
    return true;
}

// Weights that no longer give a finite loss must not replace the last good ones.
static bool save(RunFolder *folder, Trainer *t, Error *error) {
    if (!trainer_check_weights(t, error) || !run_folder_save(folder, t, error))
        return false;
    fprintf(stderr, "step %d/%d: saved in %s\n", folder->saved_step, t->options.steps,
            folder->path);
    return true;
}

static bool take_steps(RunFolder *folder, Trainer *t, Error *error) {
    const TrainOptions *options = &t->options;
    if (t->history.steps_done == 0 && !validate(t, error))
        return false;
    catch_signal(SIGINT);
    catch_signal(SIGTERM);
    Progress progress = {.first_step = t->history.steps_done + 1, .start = now()};
    for (;;) {
        double start = now();
        if (!trainer_step(t, error))
            return false;
        int step = t->history.steps_done;
        bool is_due = step % options->save_every == 0 || step == options->steps;
        bool saves = is_due || stop_signal;
        report_step(&progress, t, now() - start, saves);
        if ((is_due && !validate(t, error)) || (saves && !save(folder, t, error)))
            return false;
        if (step == options->steps || (saves && stop_signal))
            return true;
    }
}

static bool finish_run(RunFolder *folder, Trainer *t, Error *error) {
    if (folder->saved_step == t->options.steps) {
        fprintf(stderr, "the run in %s has already finished its %d steps\n", folder->path,
                folder->saved_step);
        return true;
    }
    describe_run(t, folder);
    double start = now();
    if (!trainer_compile(t, error))
        return false;
    fprintf(stderr, "compile: %.0f ms\n", 1e3 * (now() - start));
    if (take_steps(folder, t, error))
        return true;
    Error cause = *error;
    if (folder->saved_step == 0)
        return FAIL(error, "%s\n  note: no checkpoint was saved", cause.text);
    return FAIL(error, "%s\n  note: '%s' keeps the checkpoint of step %d", cause.text, folder->path,
                folder->saved_step);
}

bool train(const TrainOptions *options, Error *error) {
    if (options->warmup > options->steps)
        return FAIL(error, "--warmup %d is more than --steps %d", options->warmup, options->steps);
    if (!run_folder_check(options, error))
        return false;
    Trainer trainer;
    RunFolder folder = {.lock = -1};
    bool ok = trainer_open(&trainer, options, error) && run_folder_open(&folder, &trainer, error) &&
              finish_run(&folder, &trainer, error);
    bool was_stopped = ok && folder.saved_step < options->steps;
    run_folder_close(&folder);
    trainer_close(&trainer);
    if (was_stopped) {
        fputs("stopped: the same command resumes the run\n", stderr);
        signal(stop_signal, SIG_DFL); // save_files may have put the handler back
        raise(stop_signal);
    }
    return ok;
}
