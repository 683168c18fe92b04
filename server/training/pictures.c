#include "server/training/pictures.h"

#include "core/noise/summary.h"

#include <math.h>
#include <stdlib.h>

enum { HOLD_OUT_PERIOD = 25, MOST_HELD_OUT = 16, MOST_CHECKED = 16 };

/* In levels. Clean photographs have a little grain of their own. */
#define NOISY_STACK_SIGMA 2.5F
#define NOISY_PICTURE_SIGMA 5.0F

typedef struct {
    const training_image *images;
    size_t count;
    training_needs needs;
    mrf_context context;
    size_t stack_stride; /* one in so many pages of the noisy stacks has room for a target */
    training_pictures *set;
} opening;

static size_t count_colour(const training_image *images, size_t count) {
    size_t colour = 0;
    for (size_t i = 0; i < count; i++)
        colour += images[i].clean.is_rgb;
    return colour;
}

bool dataset_is_mostly_colour(const training_image *images, size_t count) {
    return 2 * count_colour(images, count) > count;
}

static mrf_source open_view(const opening *job, const mrf_image *image, mrf_scale scale,
                            training_view *view) {
    view->planes = (mrf_planes){image, 0, image->is_rgb ? 3 : 1, scale, .isa = job->context.isa};
    view->source = mrf_planes_source(&view->planes);
    return view->source.channels == job->needs.channels ? view->source : mrf_brightness_source(&view->source);
}

/* Release the map afterwards, also on failure. */
static bool find_noise(const opening *job, const mrf_source *source, mrf_training_picture *picture,
                       mrf_noise_map *map, mrf_noise *noise, mrf_error *error) {
    if (!mrf_noise_map_find(job->needs.survey, source, NULL, &job->context, map, error))
        return false;
    const mrf_noise_summary summary = mrf_noise_summarise(&(const mrf_noise_map *){map}, 1);
    picture->tones = map->tones;
    picture->is_clipped_low = map->is_clipped_low;
    picture->sigma = summary.sigma;
    *noise = summary.noise;
    return true;
}

static bool measure(const opening *job, const mrf_source *source, mrf_training_picture *picture,
                    mrf_error *error) {
    mrf_noise_map map;
    const bool ok = find_noise(job, source, picture, &map, &(mrf_noise){0}, error);
    mrf_noise_map_free(&map);
    return ok;
}

/* A pair is scaled and measured as a request would treat its noisy half. */
static bool open_picture(const opening *job, const training_image *image, training_member *member,
                         mrf_error *error) {
    const mrf_image *clean = &image->clean, *noisy = image->noisy.samples ? &image->noisy : clean;
    if (clean->width != noisy->width || clean->height != noisy->height || clean->is_rgb != noisy->is_rgb)
        return mrf_fail(error, MRF_UNPROCESSABLE,
                        "the two images of a pair must have the same size and colours");
    const mrf_scale scale = mrf_scale_of(noisy, 1, 0, noisy->is_rgb ? 3 : 1);
    const double range_ratio = mrf_nominal_scale(clean->type).gain / mrf_nominal_scale(noisy->type).gain;
    const mrf_scale clean_scale = {scale.offset / range_ratio, scale.gain * range_ratio};
    mrf_training_picture *picture = &member->picture;
    picture->clean = open_view(job, clean, clean_scale, &member->views[0]);
    if (noisy == clean)
        return true;
    picture->noisy = open_view(job, noisy, scale, &member->views[1]);
    return !job->needs.survey || measure(job, &picture->noisy, picture, error);
}

static bool is_neighbour(const training_image *page, const training_image *other) {
    const mrf_image *a = &page->clean, *b = &other->clean;
    return page->track == other->track && a->width == b->width && a->height == b->height &&
           a->is_rgb == b->is_rgb && a->type == b->type;
}

/* The nearest come first. */
static int stack_neighbours(const training_image *images, size_t count, size_t index,
                            const mrf_image *neighbours[MRF_TARGET_NEIGHBOURS]) {
    const training_image *page = &images[index];
    int found = 0;
    for (size_t distance = 1; distance < page->file_pages; distance++)
        for (int side = 0; side < 2; side++) {
            const size_t other = side ? index + distance : index - distance; /* which wraps below 0 */
            if (found == MRF_TARGET_NEIGHBOURS)
                return found;
            if (other < count && is_neighbour(page, &images[other]))
                neighbours[found++] = &images[other].clean;
        }
    return found;
}

/* Makes a pair of a noisy page and the mean of its neighbours. */
static bool pair_with_neighbours(const opening *job, size_t index, bool has_room, training_member *member,
                                 mrf_error *error) {
    const mrf_image *pages[MRF_TARGET_NEIGHBOURS];
    const int count = stack_neighbours(job->images, job->count, index, pages);
    if (count == 0)
        return true;
    training_view views[MRF_TARGET_NEIGHBOURS];
    mrf_neighbour neighbours[MRF_TARGET_NEIGHBOURS];
    for (int i = 0; i < count; i++)
        neighbours[i] =
            (mrf_neighbour){open_view(job, pages[i], member->views[0].planes.scale, &views[i]), NULL, 1};
    mrf_training_picture *picture = &member->picture;
    mrf_noise_map map;
    mrf_noise noise;
    bool ok = find_noise(job, &picture->clean, picture, &map, &noise, error);
    member->is_noisy_page = ok && picture->sigma >= NOISY_STACK_SIGMA;
    if (member->is_noisy_page && has_room)
        ok = mrf_frame_target_find(
            (mrf_frames){picture->clean, &map, &noise, neighbours, .neighbour_count = count}, &job->context,
            &member->target, error);
    mrf_noise_map_free(&map);
    if (ok && member->target.pixels.read) {
        picture->noisy = picture->clean;
        picture->clean = member->target.pixels;
        picture->weights = member->target.weights;
        job->set->stack_page_count++;
    }
    return ok;
}

static size_t stack_stride(const training_image *images, size_t count, int channels) {
    size_t bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += images[i].file_pages > 1
                     ? mrf_merged_bytes(images[i].clean.width, images[i].clean.height, channels)
                     : 0;
    return bytes / MRF_MOST_TARGET_BYTES + 1;
}

static bool open_members(const opening *job, mrf_error *error) {
    training_pictures *set = job->set;
    for (size_t i = 0, pages = 0; i < job->count; i++) {
        const training_image *image = &job->images[i];
        if (job->needs.channels == 3 && !image->clean.is_rgb)
            continue;
        training_member *member = &set->members[set->member_count++];
        const bool may_pair = job->needs.pairs_stack_pages && image->file_pages > 1 && !image->noisy.samples;
        if (!open_picture(job, image, member, error) ||
            (may_pair && !pair_with_neighbours(job, i, pages++ % job->stack_stride == 0, member, error)))
            return false;
    }
    return true;
}

/* Once a stack is known to be noisy, a page of it that found no partner must not pass for clean. */
static bool is_used(const training_pictures *set, const training_member *member) {
    return !member->is_noisy_page || member->picture.noisy.read || set->stack_page_count == 0;
}

static void hold_out(training_pictures *set) {
    size_t used = 0;
    for (size_t i = 0; i < set->member_count; i++)
        used += is_used(set, &set->members[i]);
    const size_t widest = (used + MOST_HELD_OUT - 1) / MOST_HELD_OUT;
    const size_t period = widest > HOLD_OUT_PERIOD ? widest : HOLD_OUT_PERIOD;
    for (size_t i = 0, taken = 0; i < set->member_count; i++) {
        if (!is_used(set, &set->members[i]))
            continue;
        const bool is_held_out = used > 1 && taken++ % period == 0;
        set->pictures[is_held_out ? used - ++set->held_out_count : set->training_count++] =
            set->members[i].picture;
    }
}

/* Looks at a few of the pictures that are taken for clean. */
static bool check_cleanness(const opening *job, mrf_error *error) {
    training_pictures *set = job->set;
    const size_t used = set->training_count + set->held_out_count, step = used / MOST_CHECKED + 1;
    size_t checked = 0, noisy = 0;
    float sum = 0;
    for (size_t i = 0; i < used; i += step) {
        mrf_training_picture picture = set->pictures[i];
        if (picture.noisy.read)
            continue;
        if (!measure(job, &picture.clean, &picture, error))
            return false;
        checked++;
        noisy += picture.sigma >= NOISY_PICTURE_SIGMA;
        sum += picture.sigma >= NOISY_PICTURE_SIGMA ? picture.sigma : 0;
    }
    set->sigma_in_clean = 2 * noisy > checked ? sum / (float)noisy : 0;
    return true;
}

bool training_pictures_open(const training_image *images, size_t count, training_needs needs,
                            const mrf_context *context, training_pictures *set, mrf_error *error) {
    const size_t usable = needs.channels == 3 ? count_colour(images, count) : count;
    *set = (training_pictures){0};
    if (usable == 0)
        return mrf_fail(error, MRF_UNPROCESSABLE, "there are no %simages to train on",
                        needs.channels == 3 ? "colour " : "");
    set->pictures = calloc(usable, sizeof *set->pictures);
    set->members = calloc(usable, sizeof *set->members);
    if (!set->pictures || !set->members)
        return mrf_out_of_memory(error);
    const opening job = {images, count, needs, *context, stack_stride(images, count, needs.channels), set};
    if (!open_members(&job, error))
        return false;
    hold_out(set);
    return !needs.survey || check_cleanness(&job, error);
}

void training_pictures_free(training_pictures *set) {
    for (size_t i = 0; i < set->member_count; i++)
        mrf_merged_free(&set->members[i].target.mean);
    free(set->pictures);
    free(set->members);
}
