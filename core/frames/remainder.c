#include "core/frames/remainder.h"

#include <string.h>

enum { CELLS = MRF_BLOCK / MRF_CELL, BINS = 256 };

#define FEW 0.01
#define LEAST_SHARE 0.01F
/* Of a cell's excess over its block. A lone cell that no neighbour served is likely to hold a flash. */
#define PEAK_KEPT 0.3F

/* Takes a finding the share `toward` of the way to another. */
static void blend(mrf_finding *finding, const mrf_finding *other, float toward) {
    float own[MRF_FINDING_FLOATS], others[MRF_FINDING_FLOATS];
    memcpy(own, finding, sizeof own);
    memcpy(others, other, sizeof others);
    for (int i = 0; i < MRF_FINDING_FLOATS; i++)
        own[i] = (1 - toward) * own[i] + toward * others[i];
    memcpy(finding, own, sizeof own);
}

typedef struct {
    const mrf_frames *frames;
    const mrf_merged *merged;
    mrf_noise_map *map;
    float *discrepancies; /* for each block: the merge's change less what was expected, in the noise's
                             variance */
} settling;

static float *cell_of(const settling *job, size_t block, size_t cell) {
    const size_t across = (size_t)job->map->across;
    return job->merged->shares + (block / across * CELLS + cell / CELLS) * across * CELLS +
           block % across * CELLS + cell % CELLS;
}

static float mean_share(const settling *job, size_t block) {
    float sum = 0;
    for (size_t cell = 0; cell < (size_t)CELLS * CELLS; cell++)
        sum += *cell_of(job, block, cell);
    return sum / (CELLS * CELLS);
}

static void measure_row(void *argument, size_t row, void *scratch) {
    const settling *job = argument;
    const mrf_source *single = &job->frames->reference;
    const size_t count = (size_t)single->width * single->channels,
                 step = (size_t)MRF_BLOCK * single->channels;
    const int top = (int)row * MRF_BLOCK, rows = mrf_min(MRF_BLOCK, single->height - top);
    float *pixels = scratch, *squares = memset(pixels + count, 0, count * sizeof(float));
    for (int y = top; y < top + rows; y++) {
        const float *merged = job->merged->pixels + y * count;
        single->read(single, 0, y, single->width, pixels);
        for (size_t i = 0; i < count; i++)
            squares[i] += (pixels[i] - merged[i]) * (pixels[i] - merged[i]);
    }
    for (size_t first = 0, block = row * job->map->across; first < count; first += step, block++) {
        const size_t length = first + step < count ? step : count - first;
        float sum = 0;
        for (size_t i = first; i < first + length; i++)
            sum += squares[i];
        const float level = mrf_noise_map_level(job->frames->map, block);
        job->discrepancies[block] = mrf_clamp(sum / ((float)length * (float)rows * level * level), 0, 2) -
                                    (1 - mean_share(job, block));
    }
}

static float discrepancy_around(const settling *job, int column, int row) {
    float sum = 0;
    for (int i = 0; i < 9; i++)
        sum += job->discrepancies[(size_t)mrf_mirror(row + i / 3 - 1, job->map->down) * job->map->across +
                                  mrf_mirror(column + i % 3 - 1, job->map->across)];
    return fabsf(sum / 9);
}

static void settle_block(const settling *job, size_t block) {
    mrf_noise_map *map = job->map;
    const mrf_noise_map *single = job->frames->map;
    const float level = mrf_noise_map_level(single, block), ratio = mrf_noise_map_level(map, block) / level;
    const float predicted = mean_share(job, block), found = mrf_clamp(ratio * ratio, LEAST_SHARE, 1);
    const float common = fminf(
        found - predicted, discrepancy_around(job, (int)(block % map->across), (int)(block / map->across)));
    const float believed = predicted + common;
    for (size_t cell = 0; cell < (size_t)CELLS * CELLS; cell++)
        *cell_of(job, block, cell) = mrf_clamp(*cell_of(job, block, cell), believed, 1);
    const float mean = mean_share(job, block);
    for (size_t cell = 0; cell < (size_t)CELLS * CELLS; cell++) {
        float *share = cell_of(job, block, cell);
        *share = fminf(*share, mean + PEAK_KEPT * (*share - mean));
    }
    /* Where the survey of the merge missed the noise's level, it has missed its kind as well. */
    const float agreement = fminf(found / mean, powf(mean / found, 10));
    blend(&map->findings[block], &single->findings[block],
          mrf_clamp(fmaxf(1 - agreement, 3 * predicted - 1), 0, 1));
    map->findings[block].level = logf(level / map->tones.span);
}

static void settle_row(void *argument, size_t row, void *scratch) {
    (void)scratch;
    const settling *job = argument;
    for (size_t block = row * job->map->across; block < (row + 1) * job->map->across; block++)
        settle_block(job, block);
}

static void summarise(const float *shares, size_t count, mrf_remainder *remainder) {
    size_t bins[BINS + 1] = {0}, above = 0;
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        sum += shares[i];
        bins[(int)(shares[i] * BINS + 0.5F)]++;
    }
    int bin = BINS;
    while ((double)(above += bins[bin]) <= FEW * (double)count)
        bin--;
    remainder->mean_share = (float)(sum / (double)count);
    remainder->high_share = (float)bin / BINS;
}

bool mrf_remainder_find(const float *survey, const mrf_frames *frames, const mrf_merged *merged,
                        const mrf_context *context, mrf_remainder *remainder, mrf_error *error) {
    const mrf_noise_map *single = frames->map;
    const mrf_source source = mrf_merged_source(frames, merged);
    const size_t rows = (size_t)single->down, blocks = rows * single->across;
    mrf_noise_map *map = &remainder->map;
    settling job = {frames, merged, map, mrf_allocate(blocks, sizeof(float))};
    const size_t row_bytes = (size_t)source.width * source.channels * sizeof(float);
    const bool ok = mrf_noise_map_find(survey, &source, NULL, context, map, error) &&
                    (job.discrepancies || mrf_out_of_memory(error)) &&
                    mrf_parallel(context, (mrf_loop){rows, 2 * row_bytes, measure_row, &job}, error) &&
                    mrf_parallel(context, (mrf_loop){rows, 0, settle_row, &job}, error);
    mrf_free(job.discrepancies);
    if (!ok)
        return false;
    /* Averaging smears the piles that clipping made, and keeps their bias. */
    map->tones.pile_low = single->tones.pile_low;
    map->tones.pile_high = single->tones.pile_high;
    map->is_clipped_low = single->is_clipped_low;
    summarise(merged->shares, blocks * CELLS * CELLS, remainder);
    return true;
}
