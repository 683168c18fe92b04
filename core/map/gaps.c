#include "core/map/gaps.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"

#define MAX_LEVELS 32
#define RUN 256

typedef struct {
    float values[3];
    float known; /* the count of known pixels that it stands for, capped at 1 on each level */
} cell;

typedef struct {
    int width, height;
    cell *cells;
} level;

/* Level 0 has half the picture's width and height, and the last has one cell. */
struct mrf_gap_filler {
    mrf_source observed;
    const uint8_t *missing;
    int level_count;
    level levels[MAX_LEVELS];
};

static void lay_out(mrf_gap_filler *filler, int width, int height, mrf_arena *arena) {
    mrf_arena_take(arena, 1, sizeof *filler);
    do {
        width = mrf_ceil_div(width, 2);
        height = mrf_ceil_div(height, 2);
        filler->levels[filler->level_count++] =
            (level){width, height, mrf_arena_take(arena, (size_t)width * height, sizeof(cell))};
    } while (width > 1 || height > 1);
}

size_t mrf_gap_filler_bytes(int width, int height) {
    mrf_arena arena = {0};
    lay_out(&(mrf_gap_filler){0}, width, height, &arena);
    return arena.used;
}

static cell *cell_at(const level *grid, int x, int y) {
    return &grid->cells[(size_t)y * grid->width + x];
}

static void add_to(cell *sum, const float *values, int channels, float known) {
    for (int c = 0; c < channels; c++)
        sum->values[c] += known * values[c];
    sum->known += known;
}

static void pull_picture(mrf_gap_filler *filler) {
    const mrf_source *observed = &filler->observed;
    float pixels[3 * RUN];
    for (int y = 0; y < observed->height; y++)
        for (int x = 0; x < observed->width; x++) {
            if (x % RUN == 0)
                observed->read(observed, x, y, mrf_min(RUN, observed->width - x), pixels);
            if (!filler->missing[(size_t)y * observed->width + x])
                add_to(cell_at(filler->levels, x / 2, y / 2), pixels + x % RUN * observed->channels,
                       observed->channels, 1);
        }
}

/* Turns a level's sums into means, and adds those to the coarser level, if there is one. */
static void pull(const level *fine, const level *coarse) {
    for (int y = 0; y < fine->height; y++)
        for (int x = 0; x < fine->width; x++) {
            cell *mean = cell_at(fine, x, y);
            for (int c = 0; c < 3; c++)
                mean->values[c] = mean->known > 0 ? mean->values[c] / mean->known : 127.5F;
            mean->known = mean->known > 0;
            if (coarse)
                add_to(cell_at(coarse, x / 2, y / 2), mean->values, 3, mean->known);
        }
}

/* The bilinear value of a level at (x, y) of the next finer one. */
static void enlarge(const level *coarse, int x, int y, int channels, float *values) {
    const int other_x = mrf_min(mrf_max(x / 2 + (x % 2 ? 1 : -1), 0), coarse->width - 1);
    const int other_y = mrf_min(mrf_max(y / 2 + (y % 2 ? 1 : -1), 0), coarse->height - 1);
    const float *nearest = cell_at(coarse, x / 2, y / 2)->values,
                *beside = cell_at(coarse, other_x, y / 2)->values;
    const float *over = cell_at(coarse, x / 2, other_y)->values,
                *across = cell_at(coarse, other_x, other_y)->values;
    for (int c = 0; c < channels; c++)
        values[c] = (9 * nearest[c] + 3 * (beside[c] + over[c]) + across[c]) / 16;
}

static void push(const level *coarse, const level *fine) {
    for (int y = 0; y < fine->height; y++)
        for (int x = 0; x < fine->width; x++)
            if (cell_at(fine, x, y)->known == 0)
                enlarge(coarse, x, y, 3, cell_at(fine, x, y)->values);
}

mrf_gap_filler *mrf_gap_filler_new(const mrf_source *observed, const uint8_t *missing, mrf_error *error) {
    mrf_gap_filler *filler = mrf_allocate_zeroed(mrf_gap_filler_bytes(observed->width, observed->height), 1);
    if (!filler) {
        (void)mrf_out_of_memory(error);
        return NULL;
    }
    filler->observed = *observed;
    filler->missing = missing;
    lay_out(filler, observed->width, observed->height, &(mrf_arena){.base = (char *)filler});
    pull_picture(filler);
    const int last = filler->level_count - 1;
    for (int i = 0; i <= last; i++)
        pull(&filler->levels[i], i < last ? &filler->levels[i + 1] : NULL);
    for (int i = last; i > 0; i--)
        push(&filler->levels[i], &filler->levels[i - 1]);
    return filler;
}

void mrf_gap_filler_free(mrf_gap_filler *filler) {
    mrf_free(filler);
}

static void read_filled(const mrf_source *source, int x, int y, int count, float *pixels) {
    const mrf_gap_filler *filler = source->data;
    filler->observed.read(&filler->observed, x, y, count, pixels);
    const uint8_t *missing = filler->missing + (size_t)y * source->width + x;
    for (int i = 0; i < count; i++)
        if (missing[i])
            enlarge(filler->levels, x + i, y, source->channels, pixels + (size_t)i * source->channels);
}

mrf_source mrf_gap_filler_source(const mrf_gap_filler *filler) {
    const mrf_source *observed = &filler->observed;
    return (mrf_source){observed->width, observed->height, observed->channels, read_filled, filler};
}
