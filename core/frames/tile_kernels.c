/* Each neighbour's difference from the reference is judged twice.
 *
 * Where it stands out from the noise within a few pixels, as at a flash or an occlusion, it is cut out with a
 * margin, so that no light passes between the frames there at any scale.
 *
 * What is left is split into the bands of a Laplacian pyramid. In each, the power beyond the noise's is the
 * mismatch m, and the neighbour's weight falls with it. A band also inherits mismatch from the coarser one,
 * where it shows sooner. The result is the reference plus the weighted mean of the differences. */
#include "core/base/opponent.h"
#include "core/frames/tile.h"
#include "core/frames/warp.h"
#include "core/simd/vector.h"

#include <string.h>

/* Powers are relative to that of a difference which is noise alone. */
#define CUT_FROM_POWER 11.0F /* at half the size: 3.3 deviations */
#define CUT_FULLY_POWER 15.0F
#define CUT_OUT_POWER 1.5F /* stands in for what was cut out */
#define USUAL_NEAR_POWER 1.2F
#define USUAL_WIDE_POWER 1.05F
#define COPY_POWER 0.08F
#define LARGEST_MISMATCH 1e6F
#define LUMA_SHARE 0.6F    /* of the power in colour */
#define LEAST_PASSED 0.18F /* of a band's mismatch, to the next finer one */
#define MOST_PASSED 1.0F
#define STEEPNESS 3.0F

enum { BANDS = 5, LEVELS = BANDS + 2, HALVED = BANDS };

/* The variance that each band of the noise's spectrum gives to each of the pyramid's, and then to the
 * picture at half its size. */
static const float band_responses[BANDS + 1][MRF_NOISE_BANDS] = {
    {0.0011F, 0.0150F, 0.0795F, 0.1885F, 0.3033F, 0.2688F},
    {0.0071F, 0.0270F, 0.0261F, 0.0083F, 0.0004F},
    {0.0097F, 0.0033F, 0.0001F},
    {0.0032F},
    {0.0012F},
    {0.0293F, 0.0328F, 0.0262F, 0.0083F, 0.0005F},
};

typedef struct {
    const mrf_grid_kernels *grids;
    mrf_rectangle part; /* the tile with its margins */
    int channels;
    float *room, *pixels;
    bool *is_seen;
    float precisions[BANDS + 1][3]; /* of the reference's noise on each axis, at a level of 1 */
    mrf_grid inverse_variance[LEVELS];
    mrf_grid reference[3];
    mrf_grid inverse_detail[BANDS +
                            1]; /* of the reference's own power in the band before, in the mismatch's unit */

    /* Of one neighbour. */
    float variance; /* over the reference's */
    mrf_grid bands[3][BANDS], kept[BANDS + 1], mismatch[LEVELS], passed[LEVELS], spare[2][LEVELS];

    mrf_grid sums[3][BANDS], weights[BANDS], squared_weights[BANDS];
} workspace;

#define EACH(i, grid) for (size_t i = 0, end = mrf_grid_size(grid); (i) < end; (i)++)

static void take_levels(mrf_arena *arena, mrf_rectangle part, int first, int end, mrf_grid *levels) {
    for (int level = first; level < end; level++)
        levels[level] = mrf_grid_take(arena, part.width, part.height, level);
}

static void lay_out(mrf_arena *arena, workspace *work) {
    const mrf_rectangle part = work->part;
    const size_t patches = (size_t)mrf_ceil_div(part.width, MRF_PATCH);
    work->room = mrf_arena_take(arena, mrf_grid_room(part.width), sizeof(float));
    work->pixels = mrf_arena_take(arena, patches * MRF_PATCH * MRF_PATCH * work->channels, sizeof(float));
    work->is_seen = mrf_arena_take(arena, patches, sizeof(bool));
    for (int axis = 0; axis < work->channels; axis++) {
        take_levels(arena, part, 0, 1, &work->reference[axis]);
        take_levels(arena, part, 0, BANDS, work->bands[axis]);
        take_levels(arena, part, 0, BANDS, work->sums[axis]);
    }
    take_levels(arena, part, 1, LEVELS, work->inverse_variance);
    take_levels(arena, part, 2, BANDS + 1, work->inverse_detail);
    take_levels(arena, part, 0, BANDS + 1, work->kept);
    take_levels(arena, part, 1, LEVELS, work->mismatch);
    take_levels(arena, part, 2, LEVELS, work->passed);
    take_levels(arena, part, 0, LEVELS, work->spare[0]);
    take_levels(arena, part, 1, LEVELS, work->spare[1]);
    take_levels(arena, part, 0, BANDS, work->weights);
    take_levels(arena, part, 0, BANDS, work->squared_weights);
}

static size_t scratch_bytes(int width, int height, int channels) {
    mrf_arena arena = {0};
    lay_out(&arena, &(workspace){.part = {0, 0, width, height}, .channels = channels});
    return arena.used;
}

static void fill(mrf_grid grid, float value) {
    EACH(i, grid) grid.values[i] = value;
}

static void reduce_levels(const workspace *work, const mrf_grid *levels, int first, int end) {
    for (int level = first + 1; level < end; level++)
        work->grids->reduce(levels[level - 1], levels[level], work->room);
}

static void describe_noise(workspace *work, const mrf_frames *frames) {
    const mrf_noise_map *map = frames->map;
    const mrf_grid *levels = work->inverse_variance, cells = levels[2];
    work->grids->reduce_source(&frames->reference, work->part, levels[1], work->room);
    work->grids->reduce(levels[1], cells, work->room);
    for (int y = 0; y < cells.height; y++) {
        float *row = mrf_grid_row(cells, y), level = 0, slope = 0;
        const size_t first = (size_t)((work->part.top + y * MRF_CELL) / MRF_BLOCK) * map->across;
        for (int x = 0; x < cells.width; x++) {
            const size_t block = first + (work->part.left + x * MRF_CELL) / MRF_BLOCK;
            if (x % (MRF_BLOCK / MRF_CELL) == 0) {
                slope = 2 * mrf_clamp(map->findings[block].slope, -MRF_STEEPEST_SLOPE, MRF_STEEPEST_SLOPE);
                level = mrf_noise_map_level(map, block) / sqrtf(coshf(slope));
            }
            const float tone =
                mrf_cell_tone(&map->blocks[block], (row[x] - map->tones.low) / map->tones.span);
            row[x] = level * level * expf(slope * tone) + 1e-12F;
        }
    }
    work->grids->expand(cells, 1, 0, levels[1], work->room);
    reduce_levels(work, levels, 2, LEVELS);
    for (int level = 1; level < LEVELS; level++)
        EACH(i, levels[level]) levels[level].values[i] = 1 / levels[level].values[i];
    for (int band = 0; band <= BANDS; band++)
        for (int axis = 0; axis < work->channels; axis++) {
            /* An axis with next to no noise, as in colourless grain, would make the others count for nothing.
             */
            float variance = 0;
            for (int i = 0; i < MRF_NOISE_BANDS; i++)
                variance += band_responses[band][i] *
                            fmaxf(frames->noise->spectrum[axis][i], 0.02F * frames->noise->spectrum[0][i]);
            work->precisions[band][axis] = 1 / (variance + 1e-6F);
        }
}

/* Writes gain · pixels + offset, on the opponent axes, to row y of each grid. */
MRF_INLINE void split_row(const workspace *work, const float *restrict pixels, float gain, float offset,
                          const mrf_grid axes[3], int y) {
    float *restrict first = mrf_grid_row(axes[0], y);
    const ptrdiff_t width = work->part.width;
    if (work->channels == 1) {
        for (ptrdiff_t x = 0; x < width; x++)
            first[x] = gain * pixels[x] + offset;
        return;
    }
    float *restrict second = mrf_grid_row(axes[1], y), *restrict third = mrf_grid_row(axes[2], y);
    for (ptrdiff_t x = 0; x < width; x++) {
        first[x] = gain * mrf_to_opponent(pixels + 3 * x, 0) + offset / mrf_opponent_axes[0][0];
        second[x] = gain * mrf_to_opponent(pixels + 3 * x, 1);
        third[x] = gain * mrf_to_opponent(pixels + 3 * x, 2);
    }
}

static void read_reference(const workspace *work, const mrf_source *source) {
    for (int y = 0; y < work->part.height; y++) {
        source->read(source, work->part.left, work->part.top + y, work->part.width, work->pixels);
        split_row(work, work->pixels, 1, 0, work->reference, y);
    }
}

/* Sets the finest level of `bands` to the difference, and the next of `kept` to what the neighbour shows. */
static void subtract(const workspace *work, const mrf_neighbour *neighbour, const mrf_motion *motion,
                     mrf_isa isa) {
    const mrf_rectangle part = work->part;
    const mrf_grid differences[] = {work->bands[0][0], work->bands[1][0], work->bands[2][0]};
    const int patches = mrf_ceil_div(part.width, MRF_PATCH);
    for (int y = 0; y < part.height; y++) {
        if (y % MRF_PATCH == 0)
            mrf_warp_patches(neighbour, motion, (part.top + y) / MRF_PATCH, part.left / MRF_PATCH, patches,
                             isa, work->pixels, work->is_seen);
        split_row(work, work->pixels + (size_t)(y % MRF_PATCH) * patches * MRF_PATCH * work->channels,
                  motion->gain, motion->offset, differences, y);
        for (int axis = 0; axis < work->channels; axis++) {
            const float *own = mrf_grid_row(work->reference[axis], y);
            float *row = mrf_grid_row(work->bands[axis][0], y);
            for (int x = 0; x < part.width; x++)
                row[x] -= own[x];
        }
        float *kept = mrf_grid_row(work->kept[1], y / 2);
        for (int x = 0; y % 2 == 0 && x < work->kept[1].width; x++)
            kept[x] = work->is_seen[2 * x / MRF_PATCH] ? 1 : 0;
    }
}

/* Each sample's square over its noise's variance at a level of 1, as a weighted sum over the axes. */
static void find_power(const workspace *work, int level, const float precisions[3], float luma, float chroma,
                       mrf_grid power) {
    const float unit = 1 / (1 + work->variance);
    const float *restrict first = work->bands[0][level].values,
                          *restrict second = work->bands[1][level].values,
                          *restrict third = work->bands[2][level].values;
    if (work->channels == 1) {
        const float factor = unit * precisions[0];
        EACH(i, power) power.values[i] = factor * first[i] * first[i];
        return;
    }
    const float a = luma * unit * precisions[0], b = chroma * unit * precisions[1],
                c = chroma * unit * precisions[2];
    EACH(i, power)
    power.values[i] = a * first[i] * first[i] + b * second[i] * second[i] + c * third[i] * third[i];
}

MRF_INLINE float within(float value, float low, float high) {
    value = value > low ? value : low;
    return value < high ? value : high;
}

static void cut_out_changes(const workspace *work) {
    const mrf_grid power = work->spare[0][1], kept = work->kept[1];
    for (int axis = 0; axis < work->channels; axis++)
        work->grids->reduce(work->bands[axis][0], work->bands[axis][1], work->room);
    find_power(work, 1, work->precisions[HALVED], 0.6F, 0.45F, power);
    const float *inverse = work->inverse_variance[1].values;
    EACH(i, power)
    power.values[i] = within(
        (CUT_FULLY_POWER - power.values[i] * inverse[i]) * (1 / (CUT_FULLY_POWER - CUT_FROM_POWER)), 0, 1);
    work->grids->erode(power, work->spare[1][1], work->room);
    EACH(i, kept) kept.values[i] *= work->spare[1][1].values[i];
    /* Interpolation carries up to 7/16 into what was cut out, where there must be no weight at all. */
    work->grids->expand(kept, 16.0F / 9, 0, work->kept[0], work->room);
    EACH(i, work->kept[0]) work->kept[0].values[i] = within(work->kept[0].values[i] - 7.0F / 9 - 1e-5F, 0, 1);
    reduce_levels(work, work->kept, 1, BANDS + 1);
}

static void split_bands(const workspace *work) {
    for (int axis = 0; axis < work->channels; axis++) {
        const mrf_grid *bands = work->bands[axis];
        EACH(i, bands[0]) bands[0].values[i] *= work->kept[0].values[i];
        reduce_levels(work, bands, 0, BANDS);
        for (int band = 0; band + 1 < BANDS; band++)
            work->grids->expand(bands[band + 1], -1, 1, bands[band], work->room);
    }
}

/* It borrows the first axis's bands. */
static void measure_detail(const workspace *work) {
    const mrf_grid_kernels *grids = work->grids;
    const mrf_grid *levels = work->bands[0];
    grids->reduce(work->reference[0], levels[1], work->room);
    reduce_levels(work, levels, 1, BANDS);
    grids->reduce(levels[BANDS - 1], work->spare[0][BANDS], work->room);
    for (int band = 1; band < BANDS; band++) {
        const mrf_grid detail = levels[band], result = work->inverse_detail[band + 1];
        grids->expand(band + 1 < BANDS ? levels[band + 1] : work->spare[0][BANDS], -1, 1, detail, work->room);
        EACH(i, detail) detail.values[i] *= 0.5F * work->precisions[band][0] * detail.values[i];
        grids->reduce(detail, work->spare[1][band + 1], work->room);
        grids->smooth(work->spare[1][band + 1], result, work->room);
        EACH(i, result)
        result.values[i] = 1 / (result.values[i] * work->inverse_variance[band + 1].values[i] + 0.1F);
    }
}

/* Sets a band's mismatch, at half the band's size. The power is averaged nearby, which finds strong mismatch,
 * and more widely, which finds faint mismatch; that mean stays in the first spare grid. */
static void find_mismatch(const workspace *work, int band) {
    const mrf_grid_kernels *grids = work->grids;
    const int half = band + 1;
    const mrf_grid power = work->spare[0][band], near = work->spare[1][half], wide = work->spare[0][half],
                   mismatch = work->mismatch[half];
    find_power(work, band, work->precisions[band], LUMA_SHARE, (1 - LUMA_SHARE) / 2, power);
    grids->reduce(power, wide, work->room);
    const float *inverse = work->inverse_variance[half].values, *kept = work->kept[half].values;
    EACH(i, wide) wide.values[i] = wide.values[i] * inverse[i] + CUT_OUT_POWER * (1 - kept[i]);
    grids->smooth(wide, near, work->room);
    grids->reduce(near, work->spare[0][half + 1], work->room);
    grids->smooth(work->spare[0][half + 1], work->spare[1][half + 1], work->room);
    grids->expand(work->spare[1][half + 1], 1, 0, wide, work->room);
    EACH(i, mismatch) {
        const float a = near.values[i] - USUAL_NEAR_POWER, b = wide.values[i] - USUAL_WIDE_POWER;
        mismatch.values[i] = within(a > b ? a : b, 0, LARGEST_MISMATCH);
    }
}

/* Adds what the coarser band has passed on, and passes some on in turn. A mismatch that is small beside the
 * scene's detail comes from blur or a slight error in the motion, and says little about finer bands. One that
 * is as large means another scene. */
static void inherit_mismatch(const workspace *work, int band) {
    const int half = band + 1;
    const mrf_grid mismatch = work->mismatch[half], passed = work->passed[half];
    if (half < BANDS)
        work->grids->expand(work->passed[half + 1], 1, 1, mismatch, work->room);
    if (band == 0)
        return;
    const float *inverse_detail = work->inverse_detail[half].values, *kept = work->kept[half].values;
    EACH(i, passed) {
        const float strangeness = within(0.8F * mismatch.values[i] * inverse_detail[i] + 1 - kept[i], 0, 1);
        passed.values[i] = (LEAST_PASSED + MOST_PASSED * strangeness * strangeness) * mismatch.values[i];
    }
}

/* Leaves the neighbour's weights in the first spare grid of the band's size. A finest band that is far below
 * the noise comes from a copy, which adds nothing. */
static void weigh_band(const workspace *work, int band) {
    const mrf_grid weights = work->spare[1][band + 1];
    const float *power = work->spare[0][band + 1].values, *mismatch = work->mismatch[band + 1].values;
    const float full = 1 / work->variance, exemption = band > 0 ? 2 : 0;
    EACH(i, weights) {
        const float scaled = 1 + STEEPNESS * mismatch[i];
        weights.values[i] = full * within(exemption + power[i] / COPY_POWER - 1, 0, 1) / (scaled * scaled);
    }
    work->grids->expand(weights, 1, 0, work->spare[0][band], work->room);
}

static void add_band(const workspace *work, int band) {
    float *restrict weights = work->spare[0][band].values, *restrict total = work->weights[band].values,
                    *restrict squares = work->squared_weights[band].values;
    const float *restrict kept = work->kept[band].values, variance = work->variance;
    EACH(i, work->kept[band]) {
        weights[i] *= kept[i];
        total[i] += weights[i];
        squares[i] += variance * weights[i] * weights[i];
    }
    for (int axis = 0; axis < work->channels; axis++) {
        float *restrict sums = work->sums[axis][band].values;
        const float *restrict differences = work->bands[axis][band].values;
        EACH(i, work->kept[band]) sums[i] += weights[i] * differences[i];
    }
}

static void join_bands(const workspace *work, bool leaves_out_reference) {
    const float left_out = leaves_out_reference ? 0.99F : 0;
    for (int axis = 0; axis < work->channels; axis++) {
        const mrf_grid *sums = work->sums[axis];
        for (int band = BANDS - 1; band >= 0; band--) {
            EACH(i, sums[band]) sums[band].values[i] /= work->weights[band].values[i] - left_out;
            if (band + 1 < BANDS)
                work->grids->expand(sums[band + 1], 1, 1, sums[band], work->room);
        }
        EACH(i, sums[0]) sums[0].values[i] += work->reference[axis].values[i];
    }
}

static void write_pixels(const workspace *work, mrf_rectangle tile, int width, float *pixels) {
    for (int y = tile.top; y < tile.top + tile.height; y++) {
        float *restrict row = pixels + ((size_t)y * width + tile.left) * work->channels;
        const size_t start = (size_t)(y - work->part.top) * work->part.width + tile.left - work->part.left;
        const float *first = work->sums[0][0].values + start;
        if (work->channels == 1) {
            memcpy(row, first, tile.width * sizeof(float));
            continue;
        }
        const float *second = work->sums[1][0].values + start, *third = work->sums[2][0].values + start;
        for (ptrdiff_t x = 0; x < tile.width; x++)
            for (int c = 0; c < 3; c++)
                row[3 * x + c] = mrf_from_opponent((float[]){first[x], second[x], third[x]}, c);
    }
}

/* The three finest bands hold nearly all the noise. */
static void write_shares(const workspace *work, mrf_rectangle tile, const mrf_noise_map *map, float *shares) {
    const mrf_grid *levels = work->squared_weights;
    const float parts[] = {0.65F, 0.3F, 0.05F};
    for (int band = 0; band < 3; band++) {
        const mrf_grid finer = work->spare[0][band];
        if (band)
            work->grids->reduce(levels[band - 1], finer, work->room);
        EACH(i, finer) {
            const float inverse = 1 / work->weights[band].values[i];
            levels[band].values[i] =
                parts[band] * inverse * inverse * levels[band].values[i] + (band ? finer.values[i] : 0);
        }
    }
    const size_t pitch = (size_t)map->across * (MRF_BLOCK / MRF_CELL);
    for (int y = tile.top; y < mrf_round_up(tile.top + tile.height, MRF_BLOCK); y += MRF_CELL) {
        const float *row = mrf_grid_row(levels[2], (y - work->part.top) / MRF_CELL);
        for (int x = tile.left; x < mrf_round_up(tile.left + tile.width, MRF_BLOCK); x += MRF_CELL)
            shares[y / MRF_CELL * pitch + x / MRF_CELL] =
                row[mrf_min((x - work->part.left) / MRF_CELL, levels[2].width - 1)];
    }
}

static void merge(const mrf_frames *frames, const mrf_motion *motions, mrf_rectangle tile, mrf_isa isa,
                  void *scratch, const mrf_merged *merged) {
    const mrf_source *reference = &frames->reference;
    const int left = mrf_max(tile.left - MRF_TILE_STEP, 0), top = mrf_max(tile.top - MRF_TILE_STEP, 0);
    workspace work = {mrf_grid_kernels_for(isa),
                      {left, top, mrf_min(tile.left + tile.width + MRF_TILE_STEP, reference->width) - left,
                       mrf_min(tile.top + tile.height + MRF_TILE_STEP, reference->height) - top},
                      .channels = reference->channels};
    lay_out(&(mrf_arena){scratch, 0}, &work);
    read_reference(&work, reference);
    describe_noise(&work, frames);
    measure_detail(&work);
    for (int band = 0; band < BANDS; band++) {
        fill(work.weights[band], 1);
        fill(work.squared_weights[band], 1);
        for (int axis = 0; axis < work.channels; axis++)
            fill(work.sums[axis][band], 0);
    }
    for (int i = 0; i < frames->neighbour_count; i++) {
        const float ratio = mrf_clamp(motions[i].gain * frames->neighbours[i].noise_ratio, 0.7F, 10);
        work.variance = ratio * ratio;
        subtract(&work, &frames->neighbours[i], &motions[i], isa);
        cut_out_changes(&work);
        split_bands(&work);
        for (int band = BANDS - 1; band >= 0; band--) {
            find_mismatch(&work, band);
            inherit_mismatch(&work, band);
            weigh_band(&work, band);
            add_band(&work, band);
        }
    }
    join_bands(&work, frames->leaves_out_reference);
    write_pixels(&work, tile, reference->width, merged->pixels);
    write_shares(&work, tile, frames->map, merged->shares);
}

const mrf_tile_kernels MRF_KERNELS(mrf_tile_kernels) = {merge, scratch_bytes};
