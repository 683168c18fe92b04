#include "core/restore/states.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"

#include <stdatomic.h>
#include <string.h>

#define FAR_OUTSIDE 4096.0F /* sixteen times the scale */
#define RUN 1024
#define CHUNK 64
#define TASK_PIXELS 65536

typedef struct {
    mrf_source colour, alpha; /* either has no `read` if it need not be looked at */
    const mrf_planes *planes;
    const uint8_t *mask;
    bool keeps_outliers;
    uint8_t *states;
    int task_rows;
    atomic_bool has_known, has_unknown;
} search;

static bool can_be_far_outside(const mrf_planes *planes) {
    const mrf_range range = mrf_nominal_range(planes->image->type);
    return mrf_is_float(planes->image->type) || (range.high - range.low) * planes->scale.gain >= FAR_OUTSIDE;
}

/* In chunks that the compiler turns into vectors. It may overwrite the rest of the last chunk. */
static bool has_far_outside(float *levels, int count) {
    memset(levels + count, 0, sizeof(float) * (size_t)(mrf_round_up(count, CHUNK) - count));
    int found = 0;
    for (int first = 0; first < count; first += CHUNK)
        for (int i = 0; i < CHUNK; i++)
            found |= fabsf(levels[first + i]) >= FAR_OUTSIDE;
    return found;
}

/* A lone sample far above the scale may be a hot pixel, which is the survey's to judge. */
static bool is_lone_and_bright(const search *job, int x, int y, int channel) {
    const int channels = job->colour.channels;
    for (int row = -1; row <= 1; row++) {
        float levels[3 * 3];
        mrf_source_read_mirrored(&job->colour, x - 1, y + row, 3, levels);
        for (int i = 0; i < 3; i++)
            if (row == 0 && i == 1 ? levels[channels + channel] < FAR_OUTSIDE
                                   : fabsf(levels[i * channels + channel]) >= FAR_OUTSIDE)
                return false;
    }
    return true;
}

static void mark_nodata(const mrf_planes *planes, size_t first, int count, uint8_t *states) {
    const mrf_image *page = planes->image;
    for (int i = 0; i < count; i++)
        for (int c = 0; c < planes->channels; c++)
            if (mrf_sample_get(page, (first + i) * page->channels + planes->first_channel + c) ==
                page->nodata)
                states[i] = MRF_PIXEL_KEPT;
}

static void mark_run(search *job, int x, int y, int count) {
    const size_t first = (size_t)y * job->colour.width + x;
    uint8_t *states = job->states + first;
    float levels[3 * RUN];
    memset(states, MRF_PIXEL_KNOWN, (size_t)count);
    if (job->colour.read) {
        job->colour.read(&job->colour, x, y, count, levels);
        const int samples = count * job->colour.channels;
        const int channels = job->colour.channels;
        for (int i = has_far_outside(levels, samples) ? 0 : samples; i < samples; i++)
            if (fabsf(levels[i]) >= FAR_OUTSIDE &&
                (job->keeps_outliers || levels[i] < 0 ||
                 !is_lone_and_bright(job, x + i / channels, y, i % channels)))
                states[i / channels] = MRF_PIXEL_KEPT;
    }
    if (job->planes->image->has_nodata)
        mark_nodata(job->planes, first, count, states);
    if (job->alpha.read) {
        job->alpha.read(&job->alpha, x, y, count, levels);
        for (int i = 0; i < count; i++)
            states[i] = levels[i] == 0 ? MRF_PIXEL_KEPT : states[i];
    }
    for (int i = 0; job->mask && i < count; i++)
        states[i] = job->mask[first + i] ? MRF_PIXEL_MASKED : states[i];
    if (!job->has_known && memchr(states, MRF_PIXEL_KNOWN, (size_t)count))
        job->has_known = true;
    if (!job->has_unknown &&
        (memchr(states, MRF_PIXEL_KEPT, (size_t)count) || memchr(states, MRF_PIXEL_MASKED, (size_t)count)))
        job->has_unknown = true;
}

static void mark_rows(void *argument, size_t index, void *scratch) {
    (void)scratch;
    search *job = argument;
    const int first = (int)index * job->task_rows;
    for (int y = first; y < mrf_min(first + job->task_rows, job->colour.height); y++)
        for (int x = 0; x < job->colour.width; x += RUN)
            mark_run(job, x, y, mrf_min(RUN, job->colour.width - x));
}

bool mrf_find_states(mrf_part *part, const mrf_input *input, const mrf_context *context, mrf_error *error) {
    const mrf_image *page = part->planes.image;
    mrf_planes colour = part->planes;
    colour.stand_in = -FAR_OUTSIDE;
    const mrf_planes alpha = {page, page->channels - 1, 1, {0, 1}, context->isa, .stand_in = 1};
    search job = {.colour = mrf_planes_source(&colour),
                  .alpha = page->has_alpha ? mrf_planes_source(&alpha) : (mrf_source){0},
                  .planes = &part->planes,
                  .mask = input->mask,
                  .keeps_outliers = input->keeps_outliers || input->mask,
                  .task_rows = mrf_ceil_div(TASK_PIXELS, page->width)};
    if (!can_be_far_outside(&colour))
        job.colour.read = NULL;
    part->has_known_pixels = true;
    if (!job.colour.read && !job.alpha.read && !job.mask && !page->has_nodata)
        return true;

    if (!(job.states = mrf_allocate(mrf_pixel_count(page), 1)))
        return mrf_out_of_memory(error);
    const mrf_loop loop = {(size_t)mrf_ceil_div(page->height, job.task_rows), 0, mark_rows, &job};
    const bool succeeded = mrf_parallel(context, loop, error);
    part->has_known_pixels = job.has_known;
    if (job.has_unknown)
        part->states = job.states;
    else
        mrf_free(job.states);
    return succeeded;
}
