/* Pages of a stack that look alike form a series with one scale and one description of noise, so that the
 * result does not flicker. */
#include "core/restore/analysis.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/restore/states.h"

#define SERIES_SIGMA_RATIO 1.4
#define SERIES_GAIN_RATIO 4
#define MAX_SIGMA 1e4

typedef enum { MIXED_CHANNELS, EQUAL_CHANNELS, AN_EMPTY_CHANNEL } rgb_content;

/* A colour photograph shows itself within a few pixels. */
static rgb_content content_of(const mrf_image *page, const uint8_t *mask) {
    double first[3] = {NAN, NAN, NAN};
    bool differ = false, varies[3] = {false};
    for (size_t pixel = 0; pixel < mrf_pixel_count(page); pixel++) {
        if (mrf_is_hidden(page, mask, pixel))
            continue;
        double rgb[3];
        for (int c = 0; c < 3; c++) {
            rgb[c] = mrf_sample_get(page, pixel * page->channels + c);
            first[c] = isnan(first[c]) ? rgb[c] : first[c];
            varies[c] |= islessgreater(rgb[c], first[c]);
        }
        differ |=
            islessgreater(rgb[0], rgb[1]) || islessgreater(rgb[0], rgb[2]) || islessgreater(rgb[1], rgb[2]);
        if (differ && varies[0] && varies[1] && varies[2])
            return MIXED_CHANNELS;
    }
    return differ ? AN_EMPTY_CHANNEL : EQUAL_CHANNELS;
}

static void split_page(mrf_analysis *analysis, int page_index, mrf_isa isa) {
    const mrf_input *input = analysis->input;
    const mrf_image *page = &input->pages[page_index];
    const rgb_content content = !page->is_rgb || input->is_independent ? AN_EMPTY_CHANNEL
                                : input->needs_colour                  ? MIXED_CHANNELS
                                                                       : content_of(page, input->mask);
    for (int channel = 0; channel < mrf_colours(page); analysis->part_count++) {
        mrf_part *part = &analysis->parts[analysis->part_count];
        *part = (mrf_part){
            .page = page_index,
            .planes = {page, channel, channel == 0 && content == MIXED_CHANNELS ? 3 : 1, .isa = isa},
            .copies = channel == 0 && content == EQUAL_CHANNELS ? 3 : 1,
            .series = analysis->part_count};
        channel += part->planes.channels * part->copies;
    }
}

static void adopt_survey(mrf_part *part, const mrf_image *pages, int page_count, const uint8_t *mask) {
    const mrf_survey survey =
        mrf_survey_of(pages, page_count, part->planes.first_channel, part->planes.channels, mask);
    part->planes.scale = survey.scale;
    part->piles = survey.piles;
}

static bool describe_noise(mrf_part *part, double sigma, const mrf_noisy_page *pages, int page_count,
                           const mrf_context *context, mrf_error *error) {
    const mrf_scale scale = part->planes.scale;
    const mrf_limits piles = {(float)((part->piles.low - scale.offset) * scale.gain),
                              (float)((part->piles.high - scale.offset) * scale.gain)};
    if (isnan(sigma))
        return mrf_noise_measure(pages, page_count, piles, context, &part->measurement, error);
    const float level = (float)fmin(sigma * scale.gain, MAX_SIGMA);
    part->measurement = (mrf_measurement){mrf_noise_white(part->planes.channels, level), level, true, true};
    if (level > 0) {
        part->measurement.noise.clip_low = piles.low;
        part->measurement.noise.clip_high = piles.high;
    }
    return true;
}

static mrf_noisy_page noisy_page(const mrf_part *part) {
    return (mrf_noisy_page){mrf_planes_source(&part->planes), part->states};
}

static bool analyse_part(const mrf_input *input, mrf_part *part, const mrf_context *context,
                         mrf_error *error) {
    adopt_survey(part, part->planes.image, 1, input->mask);
    if (!mrf_find_states(part, input->mask, context, error))
        return false;
    const mrf_noisy_page page = noisy_page(part);
    return describe_noise(part, input->sigma, &page, 1, context, error);
}

static bool are_within(double a, double b, double ratio) {
    return a <= ratio * b && b <= ratio * a;
}

static bool look_alike(const mrf_input *input, const mrf_part *a, const mrf_part *b) {
    const mrf_planes *p = &a->planes, *q = &b->planes;
    return p->first_channel == q->first_channel && p->channels == q->channels &&
           p->image->type == q->image->type && p->image->width == q->image->width &&
           p->image->height == q->image->height &&
           (!input->page_channels || input->page_channels[a->page] == input->page_channels[b->page]) &&
           are_within(p->scale.gain, q->scale.gain, SERIES_GAIN_RATIO) &&
           fabs(p->scale.offset - q->scale.offset) * p->scale.gain < 255 &&
           are_within(mrf_part_sigma(a), mrf_part_sigma(b), SERIES_SIGMA_RATIO);
}

/* Room for one member from each page. */
typedef struct {
    mrf_part **parts;
    mrf_image *images;
    mrf_noisy_page *pages;
} series_room;

static bool pool_series(mrf_analysis *analysis, size_t first, const series_room *room,
                        const mrf_context *context, mrf_error *error) {
    mrf_part *leader = &analysis->parts[first];
    int count = 0;
    for (size_t i = first; i < analysis->part_count; i++) {
        mrf_part *part = &analysis->parts[i];
        if (i == first || (part->series == i && look_alike(analysis->input, leader, part))) {
            part->series = first;
            room->images[count] = *part->planes.image;
            room->parts[count++] = part;
        }
    }
    if (count == 1)
        return mrf_keep_going(context, error);
    adopt_survey(leader, room->images, count, analysis->input->mask);
    for (int i = 0; i < count; i++) {
        room->parts[i]->planes.scale = leader->planes.scale;
        room->pages[i] = noisy_page(room->parts[i]);
    }
    if (!describe_noise(leader, analysis->input->sigma, room->pages, count, context, error))
        return false;
    for (int i = 1; i < count; i++)
        room->parts[i]->measurement = leader->measurement;
    return true;
}

static bool pool_stack(mrf_analysis *analysis, const mrf_context *context, mrf_error *error) {
    const size_t pages = (size_t)analysis->input->page_count;
    const series_room room = {mrf_allocate(pages, sizeof(mrf_part *)), mrf_allocate(pages, sizeof(mrf_image)),
                              mrf_allocate(pages, sizeof(mrf_noisy_page))};
    bool succeeded = (room.parts && room.images && room.pages) || mrf_out_of_memory(error);
    for (size_t i = 0; succeeded && i < analysis->part_count; i++)
        if (analysis->parts[i].series == i)
            succeeded = pool_series(analysis, i, &room, context, error);
    mrf_free(room.parts);
    mrf_free(room.images);
    mrf_free(room.pages);
    return succeeded;
}

bool mrf_analyse(const mrf_input *input, const mrf_context *context, mrf_analysis *analysis,
                 mrf_error *error) {
    size_t most_parts = 0;
    for (int page = 0; page < input->page_count; page++)
        most_parts += (size_t)mrf_colours(&input->pages[page]);
    *analysis = (mrf_analysis){.input = input, .parts = mrf_allocate(most_parts, sizeof(mrf_part))};
    if (!analysis->parts)
        return mrf_out_of_memory(error);
    for (int page = 0; page < input->page_count; page++)
        split_page(analysis, page, context->isa);
    for (size_t i = 0; i < analysis->part_count; i++) {
        if (!mrf_keep_going(context, error) || !analyse_part(input, &analysis->parts[i], context, error))
            return false;
        mrf_progress(context, (double)(i + 1) / (double)analysis->part_count);
    }
    return input->page_count == 1 || pool_stack(analysis, context, error);
}

void mrf_analysis_free(mrf_analysis *analysis) {
    for (size_t i = 0; i < analysis->part_count; i++)
        mrf_free(analysis->parts[i].states);
    mrf_free(analysis->parts);
    *analysis = (mrf_analysis){0};
}

double mrf_analysis_sigma(const mrf_analysis *analysis) {
    if (!isnan(analysis->input->sigma))
        return analysis->input->sigma;
    double norm = 0;
    for (size_t i = 0; i < analysis->part_count; i++)
        norm = hypot(norm, mrf_part_sigma(&analysis->parts[i]) / sqrt((double)analysis->part_count));
    return norm;
}
