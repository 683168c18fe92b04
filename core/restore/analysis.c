/* Pages of a stack that look alike form a series with one scale and one description of noise, so that the
 * result does not flicker. */
#include "core/restore/analysis.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/map/gaps.h"
#include "core/restore/states.h"

#define SERIES_SIGMA_RATIO 1.4
#define SERIES_GAIN_RATIO 4
#define MAX_SIGMA 1e4

enum { MOST_KEPT_BLOCKS = 1 << 15, FEWEST_KEPT_BLOCKS = 16 }; /* of a stack's maps, and of a page's */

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

static mrf_scale scale_for(const mrf_part *part, const mrf_image *pages, int page_count,
                           const uint8_t *mask) {
    return mrf_choose_scale(pages, page_count, part->planes.first_channel, part->planes.channels, mask).scale;
}

static void summarise(mrf_part *part, double sigma, const mrf_noise_map *const *maps, int count) {
    part->found = count ? mrf_noise_summarise(maps, count)
                        : (mrf_noise_summary){mrf_noise_white(part->planes.channels, 0), 0, true, true};
    part->sigma = isnan(sigma) ? part->found.sigma : (float)fmin(sigma * part->planes.scale.gain, MAX_SIGMA);
}

/* The survey sees gaps as a cascade will: filled with a smooth guess. */
bool mrf_part_find_map(const mrf_input *input, const mrf_part *part, const mrf_context *context,
                       mrf_noise_map *map, mrf_error *error) {
    *map = (mrf_noise_map){0};
    const mrf_source source = mrf_planes_source(&part->planes);
    mrf_gap_filler *filler = part->states ? mrf_gap_filler_new(&source, part->states, error) : NULL;
    if (part->states && !filler)
        return false;
    const mrf_source filled = filler ? mrf_gap_filler_source(filler) : source;
    const bool succeeded = mrf_noise_map_find(mrf_survey_for(input->surveys, source.channels), &filled,
                                              part->states, context, map, error);
    mrf_gap_filler_free(filler);
    return succeeded;
}

static bool keep_excerpt(const mrf_input *input, mrf_part *part, mrf_error *error) {
    mrf_noise_map *map = &part->map;
    const int count = mrf_max(MOST_KEPT_BLOCKS / input->page_count, FEWEST_KEPT_BLOCKS);
    if (input->page_count == 1 || !map->findings || (size_t)map->across * map->down <= (size_t)count)
        return true;
    mrf_noise_map *excerpt = &part->excerpt;
    *excerpt = (mrf_noise_map){map->channels,
                               count,
                               1,
                               map->tones,
                               mrf_allocate((size_t)count, sizeof(mrf_block)),
                               mrf_allocate((size_t)count, sizeof(mrf_finding)),
                               .is_clipped_low = map->is_clipped_low};
    if (!excerpt->blocks || !excerpt->findings)
        return mrf_out_of_memory(error);
    for (int i = 0; i < count; i++) {
        excerpt->blocks[i] = map->blocks[mrf_noise_map_pick(map, i, count)];
        excerpt->findings[i] = map->findings[mrf_noise_map_pick(map, i, count)];
    }
    mrf_free(map->blocks);
    mrf_free(map->findings);
    map->blocks = NULL;
    map->findings = NULL;
    return true;
}

static bool analyse_part(const mrf_input *input, mrf_part *part, const mrf_context *context,
                         mrf_error *error) {
    part->planes.scale = scale_for(part, part->planes.image, 1, input->mask);
    if (!mrf_find_states(part, input, context, error) ||
        (input->sigma != 0 && part->has_known_pixels &&
         !mrf_part_find_map(input, part, context, &part->map, error)))
        return false;
    summarise(part, input->sigma, &(const mrf_noise_map *){&part->map}, part->map.findings != NULL);
    return keep_excerpt(input, part, error);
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
    const mrf_noise_map **maps;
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
    const mrf_scale shared = scale_for(leader, room->images, count, analysis->input->mask);
    int map_count = 0;
    for (int i = 0; i < count; i++) {
        mrf_part *part = room->parts[i];
        const mrf_scale own = part->planes.scale;
        mrf_noise_map *map = part->excerpt.findings ? &part->excerpt : &part->map;
        map->tones = mrf_tones_mapped(map->tones, (float)(shared.gain / own.gain),
                                      (float)((own.offset - shared.offset) * shared.gain));
        part->planes.scale = shared;
        room->maps[map_count] = map;
        map_count += map->findings != NULL;
    }
    summarise(leader, analysis->input->sigma, room->maps, map_count);
    for (int i = 1; i < count; i++) {
        room->parts[i]->found = leader->found;
        room->parts[i]->sigma = leader->sigma;
    }
    return true;
}

static bool pool_stack(mrf_analysis *analysis, const mrf_context *context, mrf_error *error) {
    const size_t pages = (size_t)analysis->input->page_count;
    const series_room room = {mrf_allocate(pages, sizeof(mrf_part *)), mrf_allocate(pages, sizeof(mrf_image)),
                              mrf_allocate(pages, sizeof(mrf_noise_map *))};
    bool succeeded = (room.parts && room.images && room.maps) || mrf_out_of_memory(error);
    for (size_t i = 0; succeeded && i < analysis->part_count; i++)
        if (analysis->parts[i].series == i)
            succeeded = pool_series(analysis, i, &room, context, error);
    mrf_free(room.parts);
    mrf_free(room.images);
    mrf_free(room.maps);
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
    for (size_t i = 0; i < analysis->part_count; i++) {
        mrf_free(analysis->parts[i].states);
        mrf_noise_map_free(&analysis->parts[i].map);
        mrf_noise_map_free(&analysis->parts[i].excerpt);
    }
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
