#include "train/history.h"

#include "support/support.h"

#include <math.h>

bool write_history_csv(FILE *file, const void *history) {
    const History *all = history;
    fputs("step,loss,validation_loss,learning_rate,gradient_norm\n", file);
    for (int step = 0; step <= all->steps_done; step++) {
        const StepRecord *record = &all->records[step];
        const float cells[] = {record->loss, record->validation_loss, record->learning_rate,
                               record->gradient_norm};
        fprintf(file, "%d", step);
        for (size_t i = 0; i < COUNT_OF(cells); i++)
            if (isnan(cells[i]))
                fputc(',', file);
            else
                fprintf(file, ",%.7g", cells[i]);
        fputc('\n', file);
    }
    return !ferror(file);
}

// The plot

enum { WIDTH = 720, HEIGHT = 420, LEFT = 64, RIGHT = 690, TOP = 40, BOTTOM = 370 };

static const char training_colour[] = "#0072b2", validation_colour[] = "#d55e00";

// It has a line at each multiple of `spacing`.
typedef struct Axis {
    double low, high, spacing;
    int intervals;
} Axis;

typedef struct Plot {
    FILE *file;
    const History *history;
    Axis steps, losses;
} Plot;

// Covers the range with a few intervals, of 1, 2 or 5 times a power of ten.
static Axis choose_axis(double low, double high, double least_spacing) {
    enum { MOST_INTERVALS = 8 };
    double wanted = fmax((high - low) / MOST_INTERVALS, least_spacing);
    double power = pow(10, floor(log10(wanted))), ratio = wanted / power;
    double spacing = power * (ratio <= 1 ? 1 : ratio <= 2 ? 2 : ratio <= 5 ? 5 : 10);
    double first = floor(low / spacing), intervals = fmax(ceil(high / spacing) - first, 1);
    return (Axis){first * spacing, (first + intervals) * spacing, spacing, (int)intervals};
}

static Axis choose_loss_axis(const History *history) {
    double low = INFINITY, high = 0;
    for (int step = 0; step <= history->steps_done; step++) {
        const StepRecord *record = &history->records[step];
        low = fmin(low, fminf(record->loss, record->validation_loss)); // these pass over a NaN
        high = fmax(high, fmaxf(record->loss, record->validation_loss));
    }
    return choose_axis(fmin(low, high), high, 1e-3 * fmax(high, 1));
}

static double x_of(const Plot *plot, double step) {
    return LEFT + (RIGHT - LEFT) * step / plot->steps.high;
}

static double y_of(const Plot *plot, double loss) {
    const Axis *axis = &plot->losses;
    return BOTTOM - (BOTTOM - TOP) * (loss - axis->low) / (axis->high - axis->low);
}

static void draw_axes(const Plot *plot) {
    for (int i = 0; i <= plot->losses.intervals; i++) {
        double loss = plot->losses.low + i * plot->losses.spacing, y = y_of(plot, loss);
        fprintf(plot->file,
                "<path d='M%d %.1fH%d' stroke='#ddd'/>"
                "<text x='%d' y='%.1f' dy='4' text-anchor='end'>%g</text>\n",
                LEFT, y, RIGHT, LEFT - 8, y, loss);
    }
    for (int i = 0; i <= plot->steps.intervals; i++) {
        double step = i * plot->steps.spacing;
        fprintf(plot->file, "<text x='%.1f' y='%d' text-anchor='middle'>%.0f</text>\n",
                x_of(plot, step), BOTTOM + 20, step);
    }
    fprintf(plot->file, "<text x='%d' y='%d' text-anchor='middle'>step</text>\n",
            (LEFT + RIGHT) / 2, BOTTOM + 40);
    fprintf(plot->file, "<text x='%d' y='%d'>loss, in nats a token</text>\n", LEFT, TOP - 16);
}

// In a long run, a point is the mean of several steps, so that there is about one to a pixel.
static void draw_training_losses(const Plot *plot) {
    int steps = plot->history->steps_done, group = steps / (RIGHT - LEFT) + 1;
    fprintf(plot->file, "<polyline fill='none' stroke='%s' points='", training_colour);
    for (int before = 0, count; before < steps; before += count) {
        count = steps - before < group ? steps - before : group;
        double total = 0;
        for (int i = 1; i <= count; i++)
            total += plot->history->records[before + i].loss;
        fprintf(plot->file, "%.1f,%.1f ", x_of(plot, before + (count + 1) / 2.0),
                y_of(plot, total / count));
    }
    fprintf(plot->file, "'/>\n<text x='%d' y='%d' fill='%s'>— training</text>\n", RIGHT - 180,
            TOP - 16, training_colour);
}

static void draw_validation_losses(const Plot *plot) {
    if (isnan(plot->history->records[0].validation_loss))
        return;
    fprintf(plot->file, "<g fill='%s'>\n", validation_colour);
    for (int step = 0; step <= plot->history->steps_done; step++) {
        double loss = plot->history->records[step].validation_loss;
        if (!isnan(loss))
            fprintf(plot->file,
                    "<circle cx='%.1f' cy='%.1f' r='3.5'><title>step %d: %.4f</title></circle>\n",
                    x_of(plot, step), y_of(plot, loss), step, loss);
    }
    fprintf(plot->file, "<text x='%d' y='%d' text-anchor='end'>● validation</text>\n</g>\n", RIGHT,
            TOP - 16);
}

bool write_history_svg(FILE *file, const void *history) {
    const History *all = history;
    Plot plot = {file, all, choose_axis(0, all->steps_done, 1), choose_loss_axis(all)};
    fprintf(file,
            "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 %d %d' font-family='sans-serif' "
            "font-size='13'>\n<title>The loss at each step of training</title>\n"
            "<rect width='100%%' height='100%%' fill='white'/>\n",
            WIDTH, HEIGHT);
    draw_axes(&plot);
    draw_training_losses(&plot);
    draw_validation_losses(&plot);
    fputs("</svg>\n", file);
    return !ferror(file);
}
