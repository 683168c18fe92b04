#include "core/frames/grid.h"
#include "core/simd/vector.h"

enum { MARGIN = 2 };

MRF_INLINE void continue_row(float *row, int width) {
    row[-2] = row[-1] = row[0];
    row[width + 1] = row[width] = row[width - 1];
}

MRF_INLINE void halve_row(float *restrict row, int width, float *restrict to) {
    continue_row(row, width);
    for (ptrdiff_t x = 0; x < (width + 1) / 2; x++)
        to[x] = 0.125F * (row[2 * x - 1] + row[2 * x + 2]) + 0.375F * (row[2 * x] + row[2 * x + 1]);
}

static void reduce(mrf_grid from, mrf_grid to, float *room) {
    float *restrict row = room + MARGIN;
    for (int y = 0; y < to.height; y++) {
        const float *a = mrf_grid_row(from, 2 * y - 1), *b = mrf_grid_row(from, 2 * y),
                    *c = mrf_grid_row(from, 2 * y + 1), *d = mrf_grid_row(from, 2 * y + 2);
        for (int x = 0; x < from.width; x++)
            row[x] = 0.125F * (a[x] + d[x]) + 0.375F * (b[x] + c[x]);
        halve_row(row, from.width, mrf_grid_row(to, y));
    }
}

static void read_halved(const mrf_source *source, mrf_rectangle part, int y, float *room, float *to) {
    float *restrict row = room + MARGIN, *restrict pixels = row + part.width + MARGIN;
    y = part.top + mrf_min(mrf_max(y, 0), part.height - 1);
    source->read(source, part.left, y, part.width, source->channels == 1 ? row : pixels);
    if (source->channels == 3)
        for (ptrdiff_t x = 0; x < part.width; x++)
            row[x] = (pixels[3 * x] + pixels[3 * x + 1] + pixels[3 * x + 2]) * (1.0F / 3);
    halve_row(row, part.width, to);
}

/* Each pair of rows gives its part to one row of the result, and starts the next. */
static void reduce_source(const mrf_source *source, mrf_rectangle part, mrf_grid to, float *room) {
    float *restrict upper = room, *restrict lower = upper + to.width;
    for (int y = 0; y <= to.height; y++) {
        read_halved(source, part, 2 * y - 1, lower + to.width, upper);
        read_halved(source, part, 2 * y, lower + to.width, lower);
        float *ended = mrf_grid_row(to, y - 1), *begun = mrf_grid_row(to, y);
        if (y > 0)
            for (int x = 0; x < to.width; x++)
                ended[x] += 0.375F * upper[x] + 0.125F * lower[x];
        if (y < to.height)
            for (int x = 0; x < to.width; x++)
                begun[x] = 0.125F * upper[x] + 0.375F * lower[x];
    }
}

static void expand(mrf_grid from, float gain, float kept, mrf_grid to, float *room) {
    float *restrict row = room + MARGIN, *restrict wide = row + from.width + MARGIN;
    for (int y = 0; y < to.height; y++) {
        const float *near = mrf_grid_row(from, y / 2), *far = mrf_grid_row(from, y / 2 + (y % 2 ? 1 : -1));
        for (int x = 0; x < from.width; x++)
            row[x] = 0.75F * gain * near[x] + 0.25F * gain * far[x];
        continue_row(row, from.width);
        for (ptrdiff_t x = 0; x < from.width; x++) {
            wide[2 * x] = 0.75F * row[x] + 0.25F * row[x - 1];
            wide[2 * x + 1] = 0.75F * row[x] + 0.25F * row[x + 1];
        }
        float *restrict result = mrf_grid_row(to, y);
        for (int x = 0; x < to.width; x++)
            result[x] = kept == 0 ? wide[x] : kept * result[x] + wide[x];
    }
}

static void smooth(mrf_grid from, mrf_grid to, float *room) {
    float *restrict row = room + MARGIN;
    for (int y = 0; y < to.height; y++) {
        const float *a = mrf_grid_row(from, y - 2), *b = mrf_grid_row(from, y - 1),
                    *c = mrf_grid_row(from, y), *d = mrf_grid_row(from, y + 1),
                    *e = mrf_grid_row(from, y + 2);
        for (int x = 0; x < from.width; x++)
            row[x] = a[x] + e[x] + 4 * (b[x] + d[x]) + 6 * c[x];
        continue_row(row, from.width);
        float *restrict result = mrf_grid_row(to, y);
        for (int x = 0; x < to.width; x++)
            result[x] = (row[x - 2] + row[x + 2] + 4 * (row[x - 1] + row[x + 1]) + 6 * row[x]) * (1.0F / 256);
    }
}

MRF_INLINE float least(float a, float b, float c) {
    const float lower = a < b ? a : b;
    return lower < c ? lower : c;
}

static void erode(mrf_grid from, mrf_grid to, float *room) {
    float *restrict row = room + MARGIN;
    for (int y = 0; y < to.height; y++) {
        const float *a = mrf_grid_row(from, y - 1), *b = mrf_grid_row(from, y),
                    *c = mrf_grid_row(from, y + 1);
        for (int x = 0; x < from.width; x++)
            row[x] = least(a[x], b[x], c[x]);
        continue_row(row, from.width);
        float *restrict result = mrf_grid_row(to, y);
        for (int x = 0; x < to.width; x++)
            result[x] = least(row[x - 1], row[x], row[x + 1]);
    }
}

const mrf_grid_kernels MRF_KERNELS(mrf_grid_kernels) = {reduce, reduce_source, expand, smooth, erode};
