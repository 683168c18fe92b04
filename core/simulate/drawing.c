#include "core/simulate/drawing.h"

#include "core/base/numbers.h"

#include <math.h>
#include <stdbool.h>

typedef struct {
    float x, y;
} point;

typedef struct {
    float *const *planes;
    int side, channels;
    mrf_random *random;
    float ink[3], thickness;
    bool is_smooth; /* edges are antialiased */
} pen;

/* Black, white and pure colours are far more common than chance would make them. */
static void dip(pen *tool) {
    const bool is_grey = mrf_random_chance(tool->random, 0.55F);
    for (int c = 0; c < tool->channels; c++)
        tool->ink[c] =
            c && is_grey ? tool->ink[0] : mrf_clamp(mrf_random_uniform(tool->random, -70, 325), 0, 255);
}

static void paint(const pen *tool, int x, int y, float cover) {
    for (int c = 0; c < tool->channels; c++) {
        float *sample = &tool->planes[c][y * tool->side + x];
        *sample += cover * (tool->ink[c] - *sample);
    }
}

static void fill(const pen *tool, int left, int top, int width, int height) {
    const int first = mrf_max(left, 0), end = mrf_min(left + width, tool->side);
    for (int c = 0; c < tool->channels; c++)
        for (int y = mrf_max(top, 0); y < mrf_min(top + height, tool->side); y++)
            for (int x = first; x < end; x++)
                tool->planes[c][y * tool->side + x] = tool->ink[c];
}

static void stroke(const pen *tool, point from, point to) {
    const float reach = tool->thickness / 2 + 0.5F, last = (float)(tool->side - 1);
    const point along = {to.x - from.x, to.y - from.y};
    const float square = fmaxf(along.x * along.x + along.y * along.y, 1e-6F);
    const int left = (int)fmaxf(fminf(from.x, to.x) - reach, 0),
              right = (int)fminf(fmaxf(from.x, to.x) + reach, last);
    const int top = (int)fmaxf(fminf(from.y, to.y) - reach, 0),
              bottom = (int)fminf(fmaxf(from.y, to.y) + reach, last);
    for (int y = top; y <= bottom; y++) {
        for (int x = left; x <= right; x++) {
            const point offset = {(float)x - from.x, (float)y - from.y};
            const float nearest = mrf_clamp((offset.x * along.x + offset.y * along.y) / square, 0, 1);
            const point gap = {offset.x - nearest * along.x, offset.y - nearest * along.y};
            const float cover = mrf_clamp(reach - sqrtf(gap.x * gap.x + gap.y * gap.y), 0, 1);
            paint(tool, x, y, tool->is_smooth ? cover : (float)(cover > 0.5F));
        }
    }
}

/* A letter is a short walk on a grid of 3 × 4 points. A hinted one has them on whole pixels. */
static void write_letter(const pen *tool, point corner, point size, bool is_hinted) {
    int column = mrf_random_below(tool->random, 3), row = mrf_random_below(tool->random, 4);
    point from = {0};
    for (int step = 0, steps = 3 + mrf_random_below(tool->random, 4); step < steps; step++) {
        point to = {corner.x + size.x * (float)column / 2, corner.y + size.y * (float)row / 3};
        if (is_hinted)
            to = (point){rintf(to.x), rintf(to.y)};
        if (step)
            stroke(tool, from, to);
        from = to;
        const int way = mrf_random_below(tool->random, 5);
        if (way < 3)
            column = (column + 1 + mrf_random_below(tool->random, 2)) % 3;
        if (way > 1)
            row = (row + 1 + mrf_random_below(tool->random, 3)) % 4;
    }
}

static void write_lines(pen *tool) {
    mrf_random *random = tool->random;
    const float height = mrf_random_log_uniform(random, 5, 28), side = (float)tool->side;
    const point size = {height * mrf_random_uniform(random, 0.45F, 0.7F), height};
    const bool is_hinted = !tool->is_smooth || mrf_random_chance(random, 0.3F);
    tool->thickness = fmaxf(height * mrf_random_uniform(random, 0.06F, 0.17F), 1);
    const point pitch = {size.x + 2 * tool->thickness + 0.5F,
                         height * mrf_random_log_uniform(random, 1.25F, 2.6F)};
    const float top = mrf_random_uniform(random, -pitch.y, side / 4),
                left = mrf_random_uniform(random, -pitch.x, side / 4);
    for (int line = 0; line <= (int)(side / pitch.y) + 1; line++) {
        if (mrf_random_chance(random, 0.2F))
            dip(tool);
        for (int letter = 0; letter <= (int)(side / pitch.x) + 1; letter++)
            if (mrf_random_chance(random, 0.85F))
                write_letter(tool, (point){left + pitch.x * (float)letter, top + pitch.y * (float)line}, size,
                             is_hinted);
    }
}

static point anywhere(const pen *tool) {
    const int reach = 3 * tool->side / 2, before = tool->side / 4;
    const int x = mrf_random_below(tool->random, reach) - before;
    return (point){(float)x, (float)(mrf_random_below(tool->random, reach) - before)};
}

/* Thin curves and wire frames, with a dot here and there. */
static void plot(pen *tool) {
    mrf_random *random = tool->random;
    const float step = mrf_random_log_uniform(random, 3, 25),
                wander = mrf_random_log_uniform(random, 0.2F, 2);
    for (int curves = (int)mrf_random_log_uniform(random, 2, 50); curves > 0; curves--) {
        if (mrf_random_chance(random, 0.15F))
            dip(tool);
        tool->thickness = mrf_random_chance(random, 0.8F) ? 1 : 2;
        point from = anywhere(tool);
        float heading = mrf_random_uniform(random, 0, 6.3F);
        const bool is_dotted = mrf_random_chance(random, 0.1F);
        for (int steps = 2 + mrf_random_below(random, 20); steps > 0; steps--) {
            heading += wander * mrf_random_uniform(random, -1, 1);
            const point to = {rintf(from.x + step * cosf(heading)), rintf(from.y + step * sinf(heading))};
            stroke(tool, from, is_dotted ? from : to);
            from = to;
        }
    }
}

/* A scatter plot, stippling, or dotted grid lines. */
static void scatter(pen *tool) {
    mrf_random *random = tool->random;
    const int side = tool->side,
              pitch = mrf_random_chance(random, 0.35F) ? 8 + mrf_random_below(random, 50) : 0;
    const int gap = 2 + mrf_random_below(random, 5), size = mrf_random_chance(random, 0.8F) ? 1 : 2;
    for (int line = 0; pitch && line < side; line += pitch) {
        for (int along = 0; along < side; along += gap) {
            fill(tool, line, along, 1, 1);
            fill(tool, along, line, 1, 1);
        }
    }
    for (int dots = pitch ? 0 : (int)(mrf_random_log_uniform(random, 4e-4F, 0.06F) * (float)(side * side));
         dots > 0; dots--) {
        const int x = mrf_random_below(random, side);
        fill(tool, x, mrf_random_below(random, side), size, size);
    }
}

void mrf_drawing_add(float *const planes[3], int side, int channels, bool covers, mrf_random *random) {
    pen tool = {planes, side, channels, random, .is_smooth = mrf_random_chance(random, 0.65F)};
    dip(&tool);
    const float paper =
        mrf_random_chance(random, 0.5F) ? fminf(mrf_random_uniform(random, 200, 280), 255) : 0;
    for (int c = 0; paper > 0 && c < channels; c++)
        tool.ink[c] = paper;
    if (covers || mrf_random_chance(random, 0.6F))
        fill(&tool, 0, 0, side, side);
    for (int shapes = mrf_random_below(random, 5); shapes > 0; shapes--) {
        dip(&tool);
        tool.thickness = mrf_random_log_uniform(random, 1, 4);
        const point from = anywhere(&tool), to = anywhere(&tool);
        const int kind = mrf_random_below(random, 4);
        if (kind == 0)
            fill(&tool, (int)from.x, (int)from.y, (int)to.x, (int)to.y);
        else
            stroke(&tool, from, (point){kind == 1 ? from.x : to.x, kind == 2 ? from.y : to.y});
    }
    dip(&tool);
    const float kind = mrf_random_uniform(random, 0, 1);
    if (covers && mrf_random_chance(random, kind > 0.75F ? 0.85F : 0.2F))
        scatter(&tool);
    if (kind < 0.35F)
        plot(&tool);
    if (kind > 0.25F && kind < 0.82F)
        write_lines(&tool);
}
