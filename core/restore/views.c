#include "core/restore/views.h"

#include "core/base/numbers.h"

#include <stdlib.h>
#include <string.h>

#define TASK_PIXELS 65536
#define RESIDUAL_SIGMAS 8       /* from black to white */
#define UNCERTAINTY_SIGMAS 1.25 /* likewise */
#define NOISE_SIGMAS 4          /* likewise */
#define UNCERTAINTY_IN_GAPS 64  /* levels, likewise */

typedef struct {
    const mrf_image *from, *to;
    int first_channel, channels;
    mrf_stretch stretch; /* with a gain of 0, `from` is not read */
} transfer;

static void transfer_pixels(void *argument, size_t index, void *scratch) {
    (void)scratch;
    const transfer job = *(const transfer *)argument;
    const size_t first = index * TASK_PIXELS, left = mrf_pixel_count(job.to) - first;
    const size_t end = first + (left < TASK_PIXELS ? left : TASK_PIXELS);
    const size_t size = mrf_sample_bytes(job.to->type), stride = (size_t)job.to->channels;
    const bool is_copy = job.from->type == job.to->type && job.stretch.gain == 1 && job.stretch.offset == 0;
    if (is_copy && job.channels == job.to->channels) {
        const size_t skipped = first * stride * size;
        memcpy((char *)job.to->samples + skipped, (char *)job.from->samples + skipped,
               (end - first) * stride * size);
        return;
    }
    for (int c = job.first_channel; c < job.first_channel + job.channels; c++)
        for (size_t i = first * stride + c; i < end * stride; i += stride) {
            if (is_copy && size == 1)
                ((uint8_t *)job.to->samples)[i] = ((const uint8_t *)job.from->samples)[i];
            else
                mrf_sample_set(job.to, i,
                               job.stretch.offset + (job.stretch.gain == 0
                                                         ? 0
                                                         : job.stretch.gain * mrf_sample_get(job.from, i)));
        }
}

static bool run_transfer(transfer job, const mrf_context *context, mrf_error *error) {
    const size_t tasks = (mrf_pixel_count(job.to) + TASK_PIXELS - 1) / TASK_PIXELS;
    return mrf_parallel(context, (mrf_loop){tasks, 0, transfer_pixels, &job}, error);
}

/* Takes the levels 0 and 255 of a scale to the ends of a type's range. */
static mrf_stretch stretch_over(mrf_scale scale, mrf_sample_type type) {
    const mrf_range range = mrf_nominal_range(type);
    const double gain = scale.gain * (range.high - range.low) / 255;
    return (mrf_stretch){range.low - scale.offset * gain, gain};
}

/* Widens a range to the finite samples of some channels. */
static mrf_range widen(mrf_range range, const mrf_image *page, int first_channel, int channels,
                       const uint8_t *mask) {
    for (size_t pixel = 0; pixel < mrf_pixel_count(page); pixel++)
        for (int c = first_channel; c < first_channel + channels && !(mask && mask[pixel]); c++) {
            const double value = mrf_sample_get(page, pixel * page->channels + c);
            range.low = value < range.low && isfinite(value) ? value : range.low;
            range.high = value > range.high && isfinite(value) ? value : range.high;
        }
    return range;
}

/* Wide types that fill no nominal range are rescaled from their lowest to their highest sample. */
static mrf_scale full_scale(const mrf_image *page, const uint8_t *mask) {
    if (mrf_sample_bytes(page->type) <= 2)
        return mrf_nominal_scale(page->type);
    const mrf_scale_choice choice = mrf_choose_scale(page, 1, 0, mrf_colours(page), mask);
    if (choice.is_nominal)
        return choice.scale;
    const mrf_range range = widen((mrf_range){INFINITY, -INFINITY}, page, 0, mrf_colours(page), mask);
    if (mrf_is_float(page->type) && range.low >= 0 && range.high <= 1 && range.high > 0.02)
        return mrf_nominal_scale(page->type);
    return range.low < range.high ? mrf_scale_over(range) : choice.scale;
}

static mrf_stretch picture_stretch(const mrf_image *page, const uint8_t *mask, mrf_sample_type type,
                                   bool is_for_screen) {
    if (is_for_screen)
        return stretch_over(mrf_choose_scale(page, 1, 0, page->is_rgb ? 3 : 1, mask).scale, type);
    if (type == page->type || mrf_is_float(type))
        return (mrf_stretch){0, 1};
    return stretch_over(full_scale(page, mask), type);
}

/* Float alpha is opaque at 1, unless it came from integers. */
static mrf_stretch alpha_stretch(const mrf_image *page, mrf_sample_type type) {
    if (type == page->type || mrf_is_float(type))
        return (mrf_stretch){0, 1};
    mrf_range range = {0, mrf_nominal_range(page->type).high};
    if (mrf_is_float(page->type)) {
        const double most = widen(range, page, page->channels - 1, 1, NULL).high;
        range.high = most < 2 ? 1 : most <= UINT8_MAX ? UINT8_MAX : UINT16_MAX;
    }
    return (mrf_stretch){0, mrf_nominal_range(type).high / range.high};
}

static mrf_stretch difference_stretch(const mrf_analysis *analysis, mrf_view_kind kind, mrf_sample_type type,
                                      double sigma) {
    if (mrf_is_float(type))
        return (mrf_stretch){0, 1};
    const mrf_range range = mrf_nominal_range(type);
    const double level = 1 / analysis->parts->planes.scale.gain;
    if (kind == MRF_VIEW_RESIDUAL)
        return (mrf_stretch){(range.low + range.high + 1) / 2,
                             (range.high - range.low) / fmax(RESIDUAL_SIGMAS * sigma, level)};
    const double least = (analysis->input->mask ? UNCERTAINTY_IN_GAPS : 1) * level;
    return (mrf_stretch){
        range.low, (range.high - range.low) /
                       fmax((kind == MRF_VIEW_NOISE ? NOISE_SIGMAS : UNCERTAINTY_SIGMAS) * sigma, least)};
}

static bool is_picture(mrf_view_kind kind) {
    return kind == MRF_VIEW_IMAGE || kind == MRF_VIEW_SAMPLE;
}

/* The edge map has no alpha, and is grey when the page is solved as one part. */
static void shape_edge_map(const mrf_part *first_part, mrf_image *page) {
    const int colours = mrf_colours(page);
    page->channels = first_part->planes.channels * first_part->copies == colours ? 1 : colours;
    page->is_rgb = page->is_rgb && page->channels > 1;
    page->has_alpha = page->is_premultiplied = false;
}

static bool create_page(const mrf_analysis *analysis, const mrf_part *first_part, mrf_view_format format,
                        double sigma, const mrf_context *context, mrf_view *view, mrf_error *error) {
    const mrf_input *input = analysis->input;
    const mrf_image *from = first_part->planes.image;
    mrf_image *page = &view->pages[first_part->page];
    mrf_stretch *stretch = &view->stretches[first_part->page];
    *page = *from;
    page->samples = NULL;
    page->type = format.changes_type ? format.type : is_picture(view->kind) ? from->type : input->pages->type;
    if (view->kind == MRF_VIEW_WEIGHTS) {
        shape_edge_map(first_part, page);
        *stretch = stretch_over((mrf_scale){0, 1}, page->type);
    } else if (!is_picture(view->kind)) {
        *stretch = difference_stretch(analysis, view->kind, page->type, sigma);
    } else {
        *stretch = picture_stretch(from, input->mask, page->type, format.is_for_screen);
    }
    return mrf_image_allocate(page, error) &&
           (!page->has_alpha ||
            run_transfer((transfer){from, page, page->channels - 1, 1, alpha_stretch(from, page->type)},
                         context, error));
}

/* Pages of one type share the stretch that holds them all, so that a stack keeps its brightness. */
static void share_stretches(const mrf_input *input, mrf_view *view) {
    const mrf_range ends = mrf_nominal_range(view->pages->type);
    mrf_range range = {INFINITY, -INFINITY};
    for (int page = 0; page < view->page_count; page++) {
        if (input->pages[page].type != input->pages->type)
            return;
        const mrf_stretch stretch = view->stretches[page];
        range.low = fmin(range.low, (ends.low - stretch.offset) / stretch.gain);
        range.high = fmax(range.high, (ends.high - stretch.offset) / stretch.gain);
    }
    for (int page = 0; page < view->page_count; page++)
        view->stretches[page] = stretch_over(mrf_scale_over(range), view->pages->type);
}

bool mrf_view_create(const mrf_analysis *analysis, mrf_view_kind kind, mrf_view_format format, double sigma,
                     const mrf_context *context, mrf_view *view, mrf_error *error) {
    const mrf_input *input = analysis->input;
    *view = (mrf_view){kind, 0, calloc((size_t)input->page_count, sizeof(mrf_image)),
                       calloc((size_t)input->page_count, sizeof(mrf_stretch))};
    if (!view->pages || !view->stretches)
        return mrf_out_of_memory(error);
    view->page_count = input->page_count;
    for (const mrf_part *part = analysis->parts; part < analysis->parts + analysis->part_count; part++)
        if (part->planes.first_channel == 0 &&
            !create_page(analysis, part, format, sigma, context, view, error))
            return false;
    if (is_picture(kind) && view->page_count > 1 && view->pages->type != input->pages->type &&
        !mrf_is_float(view->pages->type))
        share_stretches(input, view);
    return true;
}

bool mrf_view_start_unchanged(const mrf_view *view, const mrf_part *part, const mrf_context *context,
                              mrf_error *error) {
    const mrf_image *page = &view->pages[part->page];
    transfer job = {part->planes.image, page, part->planes.first_channel,
                    mrf_min(part->planes.channels * part->copies, page->channels),
                    view->stretches[part->page]};
    if (!is_picture(view->kind))
        job.stretch.gain = 0;
    return run_transfer(job, context, error);
}

mrf_planes mrf_view_planes(const mrf_view *view, const mrf_part *part) {
    const mrf_stretch stretch = view->stretches[part->page];
    mrf_planes planes = part->planes;
    planes.image = &view->pages[part->page];
    if (view->kind == MRF_VIEW_WEIGHTS) {
        planes.channels = 1;
        planes.scale.gain = 1;
    }
    planes.scale =
        (mrf_scale){stretch.offset + (is_picture(view->kind) ? stretch.gain * planes.scale.offset : 0),
                    planes.scale.gain / stretch.gain};
    return planes;
}

void mrf_view_free(mrf_view *view) {
    for (int page = 0; page < view->page_count; page++)
        mrf_image_free(&view->pages[page]);
    free(view->pages);
    free(view->stretches);
    *view = (mrf_view){0};
}
