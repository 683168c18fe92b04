#include "core/noise/outliers.h"

#include <stdatomic.h>
#include <string.h>

typedef struct {
    float rows[3][3 * 3];
    int channels;
} neighbourhood;

static neighbourhood read_around(const mrf_source *source, int x, int y) {
    neighbourhood around = {.channels = source->channels};
    for (int row = 0; row < 3; row++)
        mrf_source_read_mirrored(source, x - 1, y - 1 + row, 3, around.rows[row]);
    return around;
}

/* Places run from 0 to 8 by rows, and 4 is the middle. */
static float value_at(const neighbourhood *around, int place, int channel) {
    return around->rows[place / 3][place % 3 * around->channels + channel];
}

static void sort_neighbours(const neighbourhood *around, int channel, float sorted[8]) {
    for (int count = 0; count < 8; count++) {
        float value = value_at(around, count + (count >= 4), channel);
        for (int i = 0; i < count; i++) {
            const float higher = sorted[i] > value ? sorted[i] : value;
            sorted[i] = sorted[i] < value ? sorted[i] : value;
            value = higher;
        }
        sorted[count] = value;
    }
}

static float median_of(const float sorted[8]) {
    return (sorted[3] + sorted[4]) / 2;
}

static void find_signs(const neighbourhood *around, const mrf_tones *tones, float level,
                       mrf_suspect *suspect) {
    const int channel = suspect->channel;
    float sorted[8], others = 0, lift = 0;
    for (int c = 0; c < around->channels; c++) {
        if (c == channel)
            continue;
        sort_neighbours(around, c, sorted);
        others += (value_at(around, 4, c) - median_of(sorted)) / 2;
    }
    sort_neighbours(around, channel, sorted);
    for (int place = 0; place < 9;
         place++) /* a spot of light raises the four nearest more than the corners */
        lift += place == 4 ? 0
                           : mrf_clamp(value_at(around, place, channel), sorted[1], sorted[6]) *
                                 (place % 2 ? 0.25F : -0.25F);
    const float value = value_at(around, 4, channel), excess = value - median_of(sorted);
    const float sign = excess > 0 ? 1 : -1, size = fabsf(excess) + 1e-3F * level;
    const float scale = level + 0.01F * tones->span, tie = 1e-5F * tones->span;
    const float signs[MRF_FAULT_SIGNS] = {
        1,
        logf(0.3F + size / (scale + sorted[5] - sorted[2])) - 1,
        logf(0.3F + size / scale) - 2,
        mrf_clamp(sign * (value - sorted[excess > 0 ? 7 : 0]) / size, 0, 1) +
            mrf_clamp(sign * (value - sorted[excess > 0 ? 6 : 1]) / size, 0, 1) - 1,
        value <= tones->pile_low + tie || value >= tones->pile_high - tie ? 2.0F : 0,
        sign,
        mrf_clamp(8 * sign * lift / size, -2, 2),
        mrf_clamp(2 * sign * others / size, -1, 2),
    };
    memcpy(suspect->signs, signs, sizeof signs);
}

void mrf_visit_suspects(const mrf_noise_map *map, const mrf_source *source, size_t block,
                        void (*visit)(void *owner, const mrf_suspect *suspect), void *owner) {
    const int left = (int)(block % map->across) * MRF_BLOCK, top = (int)(block / map->across) * MRF_BLOCK;
    const float level = mrf_noise_map_level(map, block);
    for (int c = 0; c < map->channels; c++) {
        for (int row = 0; row < mrf_min(MRF_BLOCK, source->height - top); row++) {
            for (unsigned marks = map->faults[block].rows[c][row]; marks; marks &= marks - 1) {
                mrf_suspect suspect = {left + __builtin_ctz(marks), top + row, .channel = c};
                if (suspect.x >= source->width)
                    break;
                const neighbourhood around = read_around(source, suspect.x, suspect.y);
                find_signs(&around, &map->tones, level, &suspect);
                for (int i = 0; i < MRF_FAULT_SIGNS; i++)
                    suspect.log_odds += map->findings[block].fault_weights[i] * suspect.signs[i];
                visit(owner, &suspect);
            }
        }
    }
}

typedef struct {
    const mrf_noise_map *map;
    const mrf_source *source;
    atomic_bool has_faults;
} trial;

static void mark_if_fault(void *owner, const mrf_suspect *suspect) {
    mrf_block_marks *faults = owner;
    faults->rows[suspect->channel][suspect->y % MRF_BLOCK] |= (suspect->log_odds > 0)
                                                              << suspect->x % MRF_BLOCK;
}

static void judge_row(void *argument, size_t row, void *scratch) {
    (void)scratch;
    trial *job = argument;
    const mrf_noise_map *map = job->map;
    for (size_t block = row * map->across; block < (row + 1) * map->across; block++) {
        mrf_block_marks faults = {0};
        if (map->findings[block].has_faults > MRF_LEAST_FAULT_ODDS)
            mrf_visit_suspects(map, job->source, block, mark_if_fault, &faults);
        if (memcmp(&faults, &(mrf_block_marks){0}, sizeof faults) != 0)
            job->has_faults = true;
        map->faults[block] = faults;
    }
}

bool mrf_judge_suspects(mrf_noise_map *map, const mrf_source *source, const mrf_context *context,
                        mrf_error *error) {
    trial job = {map, source, false};
    bool is_needed = false;
    for (size_t block = 0; block < (size_t)map->across * map->down; block++)
        is_needed |= map->findings[block].has_faults > MRF_LEAST_FAULT_ODDS;
    const bool ok =
        !is_needed || mrf_parallel(context, (mrf_loop){(size_t)map->down, 0, judge_row, &job}, error);
    if (!job.has_faults) {
        mrf_free(map->faults);
        map->faults = NULL;
    }
    return ok;
}

static const mrf_block_marks *marks_in_row(const mrf_faulty_picture *picture, int y) {
    return picture->map->faults + (size_t)(y / MRF_BLOCK) * picture->map->across;
}

static bool is_fault(const mrf_faulty_picture *picture, int x, int y, int channel) {
    x = mrf_mirror(x, picture->source.width);
    y = mrf_mirror(y, picture->source.height);
    return marks_in_row(picture, y)[x / MRF_BLOCK].rows[channel][y % MRF_BLOCK] >> x % MRF_BLOCK & 1;
}

/* The mean of the sound neighbours, held within their middle six, and the nearest counting most. In colour it
 * is moved as far as the pixel's sound channels stand from theirs. */
static float replacement(const mrf_faulty_picture *picture, int x, int y, int channel) {
    const neighbourhood around = read_around(&picture->source, x, y);
    float guess = 0, detail = 0, sound_channels = 0;
    for (int c = 0; c < around.channels; c++) {
        if (c != channel && is_fault(picture, x, y, c))
            continue;
        float sorted[8], sum = 0, total = 0;
        sort_neighbours(&around, c, sorted);
        for (int place = 0; place < 9; place++) {
            const float weight = place == 4 || is_fault(picture, x + place % 3 - 1, y + place / 3 - 1, c) ? 0
                                 : place % 2                                                              ? 4
                                                                                                          : 1;
            sum += weight * mrf_clamp(value_at(&around, place, c), sorted[1], sorted[6]);
            total += weight;
        }
        const float mean = total > 0 ? sum / total : median_of(sorted);
        guess = c == channel ? mean : guess;
        detail += c == channel ? 0 : mrf_clamp(value_at(&around, 4, c), sorted[0], sorted[7]) - mean;
        sound_channels += 1;
    }
    return guess + detail / sound_channels;
}

static void read_mended(const mrf_source *source, int x, int y, int count, float *pixels) {
    const mrf_faulty_picture *picture = source->data;
    const mrf_block_marks *row = marks_in_row(picture, y);
    picture->source.read(&picture->source, x, y, count, pixels);
    for (int block = x / MRF_BLOCK; block * MRF_BLOCK < x + count; block++) {
        for (int c = 0; c < source->channels; c++) {
            for (unsigned marks = row[block].rows[c][y % MRF_BLOCK]; marks; marks &= marks - 1) {
                const int at = block * MRF_BLOCK + __builtin_ctz(marks);
                if (at >= x && at < x + count)
                    pixels[(at - x) * source->channels + c] = replacement(picture, at, y, c);
            }
        }
    }
}

mrf_source mrf_mended_source(const mrf_faulty_picture *picture) {
    const mrf_source *source = &picture->source;
    return picture->map->faults
               ? (mrf_source){source->width, source->height, source->channels, read_mended, picture}
               : *source;
}
