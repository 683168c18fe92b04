#include "core/noise/map.h"

#include "core/base/order.h"
#include "core/noise/outliers.h"

enum { FEWEST_PIXELS = MRF_BLOCK * MRF_BLOCK, THINNEST = MRF_BLOCK, STRIP_SAMPLES = 4096, RUN = 256 };

static size_t block_count(int width, int height) {
    return (size_t)mrf_ceil_div(width, MRF_BLOCK) * (size_t)mrf_ceil_div(height, MRF_BLOCK);
}

size_t mrf_noise_map_bytes(int width, int height) {
    return block_count(width, height) * (sizeof(mrf_block) + sizeof(mrf_finding) + sizeof(mrf_block_marks)) +
           6 * (size_t)MRF_ALIGNMENT;
}

size_t mrf_noise_map_working_bytes(int width, int height) {
    mrf_arena arena = {0};
    mrf_survey_take(&arena, width, height, false);
    return arena.used;
}

/* White noise's deviation, by the median second difference over `lag` pixels along the longer side. */
static double strip_deviation(const mrf_source *source, int lag) {
    const int across = source->width > source->height ? lag : 0, down = lag - across;
    double bends[STRIP_SAMPLES];
    for (int i = 0; i < STRIP_SAMPLES; i++) {
        const int x = (int)mrf_spread(i, MRF_SPREAD_ACROSS, source->width - 2 * across),
                  y = (int)mrf_spread(i, MRF_SPREAD_DOWN, source->height - 2 * down);
        float pixels[3][3];
        for (int step = 0; step < 3; step++)
            source->read(source, x + step * across, y + step * down, 1, pixels[step]);
        const int c = i % source->channels;
        bends[i] = fabsf(pixels[0][c] - 2 * pixels[1][c] + pixels[2][c]);
    }
    return mrf_order_statistic(bends, STRIP_SAMPLES, STRIP_SAMPLES / 2) / (0.6745 * sqrt(6));
}

/* A strip that holds no block is taken to have white noise, which unlike a fine pattern shows at either lag.
 */
static void describe_strip(mrf_noise_map *map, const mrf_source *source) {
    const bool is_long = (size_t)source->width * source->height >= FEWEST_PIXELS;
    const double sigma = is_long ? fmin(strip_deviation(source, 1), strip_deviation(source, 2)) : 0;
    for (size_t i = 0; i < (size_t)map->across * map->down; i++) {
        map->findings[i] =
            (mrf_finding){.level = (float)log(sigma / map->tones.span), .has_faults = -INFINITY};
        map->blocks[i].flat_share = 0;
    }
}

/* What holds for the whole picture goes by the blocks' mean log odds. */
static void decide(mrf_noise_map *map, const mrf_source *source) {
    double clipped = 0, mosaic = 0;
    for (size_t i = 0; i < (size_t)map->across * map->down; i++) {
        const float busy_share = 1 - map->blocks[i].flat_share;
        clipped +=
            map->blocks[i].low_share * (busy_share + 0.01F) * mrf_clamp(map->findings[i].is_clipped, -4, 4);
        mosaic += busy_share * mrf_clamp(map->findings[i].is_mosaic, -4, 4);
    }
    map->is_clipped_low = clipped >= 0;
    map->is_mosaic =
        map->channels == 1 && mosaic > 0 && mrf_min(source->width, source->height) >= 2 * MRF_BLOCK;
}

bool mrf_noise_map_find(const float *weights, const mrf_source *source, const uint8_t *missing,
                        const mrf_context *context, mrf_noise_map *map, mrf_error *error) {
    const size_t count = block_count(source->width, source->height);
    char *memory = mrf_allocate(mrf_noise_map_working_bytes(source->width, source->height), 1);
    mrf_survey survey = mrf_survey_take(&(mrf_arena){memory, 0}, source->width, source->height, false);
    survey.missing = missing;
    survey.blocks = mrf_allocate(count, sizeof(mrf_block));
    survey.findings = mrf_allocate(count, sizeof(mrf_finding));
    survey.suspects = mrf_allocate(count, sizeof(mrf_block_marks));
    *map = (mrf_noise_map){source->channels,
                           survey.across,
                           survey.down,
                           mrf_tones_of(source, missing),
                           survey.blocks,
                           survey.findings,
                           .faults = survey.suspects};
    const bool ok = ((memory && map->blocks && map->findings && map->faults) || mrf_out_of_memory(error)) &&
                    mrf_survey_run(weights, source, &map->tones, context->isa, &survey, context, error);
    mrf_free(memory);
    if (!ok)
        return false;
    if (mrf_min(source->width, source->height) < THINNEST)
        describe_strip(map, source);
    decide(map, source);
    return mrf_judge_suspects(map, source, context, error);
}

void mrf_noise_map_free(mrf_noise_map *map) {
    mrf_free(map->blocks);
    mrf_free(map->findings);
    mrf_free(map->faults);
    *map = (mrf_noise_map){0};
}

/* The two blocks whose centres lie on either side of a pixel. */
typedef struct {
    size_t before, after;
    float share; /* of the second */
} between;

static between blocks_around(int pixel, int count) {
    const float place = mrf_clamp(((float)pixel + 0.5F) / MRF_BLOCK - 0.5F, 0, (float)(count - 1));
    return (between){(size_t)place, (size_t)mrf_min((int)place + 1, count - 1), place - floorf(place)};
}

void mrf_noise_map_draw(const mrf_noise_map *map, float factor, int y, const mrf_sink *sink) {
    const between rows = blocks_around(y, map->down);
    float pixels[3 * RUN], levels[2] = {0};
    size_t known = SIZE_MAX;
    for (int x = 0; x < sink->width; x++) {
        const between columns = blocks_around(x, map->across);
        for (int i = 0; columns.before != known && i < 2; i++) {
            const size_t column = i ? columns.after : columns.before;
            levels[i] = (1 - rows.share) * mrf_noise_map_level(map, rows.before * map->across + column) +
                        rows.share * mrf_noise_map_level(map, rows.after * map->across + column);
        }
        known = columns.before;
        for (int c = 0; c < sink->channels; c++)
            pixels[x % RUN * sink->channels + c] =
                factor * (levels[0] + columns.share * (levels[1] - levels[0]));
        if (x % RUN == RUN - 1 || x == sink->width - 1)
            sink->write(sink, x - x % RUN, y, x % RUN + 1, pixels);
    }
}
