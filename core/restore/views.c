#include "core/restore/views.h"

#include "core/base/numbers.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define TASK_PIXELS 65536
#define RESIDUAL_SIGMAS 8       /* from black to white */
#define UNCERTAINTY_SIGMAS 1.25 /* likewise */
#define NOISE_SIGMAS 4          /* likewise */
#define UNCERTAINTY_IN_GAPS 64  /* levels, likewise */
#define OVERSHOOT_SIGMAS 5      /* how far noise may carry two neighbours beyond a nominal range */
#define DARKEST_LIGHT (-16)     /* in nominal ranges; what lies below is a code, and no light */
#define BRIGHTEST_LIGHT 65536   /* likewise, above */

typedef struct {
    const mrf_image *from, *to;
    int first_channel, channels;
    mrf_stretch stretch; /* with a gain of 0, `from` is not read */
} transfer;

void mrf_view_avoid_nodata(const mrf_image *page, size_t first_pixel, int count, mrf_channels channels) {
    if (!page->has_nodata || mrf_is_float(page->type))
        return;
    const double beside = page->nodata + (page->nodata < mrf_nominal_range(page->type).high ? 1 : -1);
    for (size_t pixel = first_pixel; pixel < first_pixel + count; pixel++)
        for (int c = channels.first; c < channels.first + channels.count; c++)
            if (mrf_sample_get(page, pixel * page->channels + c) == page->nodata)
                mrf_sample_set(page, pixel * page->channels + c, beside);
}

/* After a change of samples, just those that had no data have none. */
static void carry_nodata(const transfer *job, size_t first, size_t end) {
    mrf_view_avoid_nodata(job->to, first, (int)(end - first),
                          (mrf_channels){job->first_channel, job->channels});
    for (size_t pixel = first; pixel < end; pixel++)
        for (int c = job->first_channel; c < job->first_channel + job->channels; c++) {
            const size_t index = pixel * job->to->channels + c;
            const double value = mrf_sample_get(job->from, index);
            if (value == job->from->nodata || (isnan(value) && !mrf_is_float(job->to->type)))
                mrf_sample_set(job->to, index, job->to->nodata);
        }
}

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
    if (job.to->has_nodata && !is_copy && job.first_channel < mrf_colours(job.to))
        carry_nodata(&job, first, end);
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

/* Widens a range to the data in some channels. */
static mrf_range widen(mrf_range range, const mrf_image *page, int first_channel, int channels,
                       const uint8_t *mask) {
    for (size_t pixel = 0; pixel < mrf_pixel_count(page); pixel++)
        for (int c = first_channel; c < first_channel + channels && !(mask && mask[pixel]); c++) {
            const double value = mrf_sample_get(page, pixel * page->channels + c);
            range.low = value < range.low && mrf_is_data(page, value) ? value : range.low;
            range.high = value > range.high && mrf_is_data(page, value) ? value : range.high;
        }
    return range;
}

/* A nominal scale, with each end moved out to the furthest sample if more than noise lies beyond it. Unless
 * outliers are kept, that takes two neighbours. */
static mrf_scale with_highlights(mrf_scale scale, const mrf_input *input, const mrf_image *page,
                                 double sigma) {
    const double size = 255 / scale.gain, margin = OVERSHOOT_SIGMAS * sigma;
    const mrf_range nominal = {scale.offset, scale.offset + size};
    const bool trusts_lone_pixels = input->keeps_outliers || input->sigma == 0;
    mrf_range extremes = nominal;
    bool is_below = false, is_above = false;
    for (int c = 0; c < mrf_colours(page); c++) {
        double before = nominal.low;
        for (size_t pixel = 0; pixel < mrf_pixel_count(page); pixel++) {
            double value = mrf_sample_get(page, pixel * page->channels + c);
            if (!mrf_is_data(page, value) || mrf_is_hidden(page, input->mask, pixel) ||
                value < DARKEST_LIGHT * size || value > BRIGHTEST_LIGHT * size)
                value = nominal.low;
            before = trusts_lone_pixels ? value : before;
            is_below |= value < nominal.low - margin && before < nominal.low - margin;
            is_above |= value > nominal.high + margin && before > nominal.high + margin;
            extremes = (mrf_range){value < extremes.low ? value : extremes.low,
                                   value > extremes.high ? value : extremes.high};
            before = value;
        }
    }
    return mrf_scale_over(
        (mrf_range){is_below ? extremes.low : nominal.low, is_above ? extremes.high : nominal.high});
}

/* Wide types that fill no nominal range are rescaled from their lowest to their highest sample. */
static mrf_scale full_scale(const mrf_input *input, const mrf_image *page, double sigma) {
    const uint8_t *mask = input->mask;
    if (mrf_sample_bytes(page->type) <= 2)
        return mrf_nominal_scale(page->type);
    const mrf_scale_choice choice = mrf_choose_scale(page, 1, 0, mrf_colours(page), mask);
    if (choice.is_nominal)
        return mrf_is_float(page->type) ? with_highlights(choice.scale, input, page, sigma) : choice.scale;
    const mrf_range range = widen((mrf_range){INFINITY, -INFINITY}, page, 0, mrf_colours(page), mask);
    if (mrf_is_float(page->type) && range.low >= 0 && range.high <= 1 && range.high > 0.02)
        return mrf_nominal_scale(page->type);
    return range.low < range.high ? mrf_scale_over(range) : choice.scale;
}

/* The channels that a page's stretch is made for. */
static mrf_channels stretched_channels(const mrf_image *page, mrf_view_format format) {
    return format.is_preview ? mrf_shown_channels(page, mrf_min(format.channel, mrf_colours(page) - 1))
                             : (mrf_channels){0, mrf_colours(page)};
}

static mrf_stretch picture_stretch(const mrf_input *input, const mrf_image *page, mrf_sample_type type,
                                   mrf_view_format format, double sigma) {
    if (mrf_is_float(type) || (type == page->type && !format.is_for_screen))
        return (mrf_stretch){0, 1};
    const mrf_channels channels = stretched_channels(page, format);
    return stretch_over(format.is_for_screen
                            ? mrf_choose_scale(page, 1, channels.first, channels.count, input->mask).scale
                            : full_scale(input, page, sigma),
                        type);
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

/* In the samples' units. */
typedef struct {
    double sigma; /* the largest among some parts */
    double level; /* one of the models' 255, in the first of them */
} noise_size;

static noise_size noise_among(const mrf_part *first, const mrf_part *end, mrf_channels channels) {
    noise_size noise = {0};
    for (const mrf_part *part = first; part < end; part++) {
        if (part->planes.first_channel < channels.first ||
            part->planes.first_channel - channels.first >= channels.count)
            continue;
        noise.sigma = fmax(noise.sigma, mrf_part_sigma(part));
        noise.level = noise.level > 0 ? noise.level : 1 / part->planes.scale.gain;
    }
    return noise;
}

static mrf_stretch difference_stretch(const mrf_input *input, mrf_view_kind kind, mrf_sample_type type,
                                      double sigma, double level) {
    if (mrf_is_float(type))
        return (mrf_stretch){0, 1};
    const mrf_range range = mrf_nominal_range(type);
    if (kind == MRF_VIEW_RESIDUAL)
        return (mrf_stretch){(range.low + range.high + 1) / 2,
                             (range.high - range.low) / fmax(RESIDUAL_SIGMAS * sigma, level)};
    const double least = (input->mask ? UNCERTAINTY_IN_GAPS : 1) * level;
    return (mrf_stretch){
        range.low, (range.high - range.low) /
                       fmax((kind == MRF_VIEW_NOISE ? NOISE_SIGMAS : UNCERTAINTY_SIGMAS) * sigma, least)};
}

/* The edge map has no alpha, and is grey when the page is solved as one part. */
static void shape_edge_map(const mrf_part *first_part, mrf_image *page) {
    const int colours = mrf_colours(page);
    page->channels = first_part->planes.channels * first_part->copies == colours ? 1 : colours;
    page->is_rgb = page->is_rgb && page->channels > 1;
    page->has_alpha = page->is_premultiplied = false;
}

/* `removed` is the noise that the stretch of a residual, an uncertainty or a map of the noise is to suit. */
static void describe_page(const mrf_input *input, const mrf_part *first_part, mrf_view_format format,
                          double found_sigma, noise_size removed, mrf_view *view) {
    const mrf_image *from = first_part->planes.image;
    mrf_image *page = &view->pages[first_part->page];
    mrf_stretch *stretch = &view->stretches[first_part->page];
    *page = *from;
    page->samples = NULL;
    page->type = format.changes_type               ? format.type
                 : mrf_view_is_picture(view->kind) ? from->type
                                                   : input->pages->type;
    page->has_nodata &= mrf_view_is_picture(view->kind) && !format.is_preview;
    if (view->kind == MRF_VIEW_WEIGHTS) {
        shape_edge_map(first_part, page);
        *stretch = stretch_over((mrf_scale){0, 1}, page->type);
    } else if (!mrf_view_is_picture(view->kind)) {
        *stretch = difference_stretch(input, view->kind, page->type, removed.sigma, removed.level);
    } else {
        *stretch = picture_stretch(input, from, page->type, format, found_sigma);
    }
}

/* The sample that a value becomes. */
static double stored_as(double value, mrf_stretch stretch, mrf_sample_type type) {
    value = stretch.offset + stretch.gain * value;
    if (mrf_is_float(type))
        return type == MRF_F32 ? (float)value : value;
    const mrf_range range = mrf_nominal_range(type);
    return round(fmin(fmax(value, range.low), range.high));
}

static bool create_page(const mrf_image *from, mrf_stretch stretch, const mrf_context *context,
                        mrf_image *page, mrf_error *error) {
    page->nodata = stored_as(from->nodata, stretch, page->type);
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
                     int only_page, const mrf_context *context, mrf_view *view, mrf_error *error) {
    const mrf_input *input = analysis->input;
    if (format.spares_pictures && mrf_view_is_picture(kind))
        format = (mrf_view_format){0};
    *view = (mrf_view){kind, 0, calloc((size_t)input->page_count, sizeof(mrf_image)),
                       calloc((size_t)input->page_count, sizeof(mrf_stretch))};
    if (!view->pages || !view->stretches)
        return mrf_out_of_memory(error);
    view->page_count = input->page_count;
    const mrf_part *const end = analysis->parts + analysis->part_count;
    const noise_size all = noise_among(analysis->parts, end, (mrf_channels){0, INT_MAX});
    const double strength = all.sigma > 0 ? sigma / all.sigma : 0;
    for (const mrf_part *first = analysis->parts, *next = first; first < end; first = next) {
        while (next < end && next->page == first->page)
            next++;
        const noise_size own = noise_among(first, next, stretched_channels(first->planes.image, format));
        const noise_size removed = format.is_preview ? (noise_size){own.sigma * strength, own.level}
                                                     : (noise_size){sigma, all.level};
        describe_page(input, first, format, own.sigma, removed, view);
    }
    if (mrf_view_is_picture(kind) && view->page_count > 1 && view->pages->type != input->pages->type &&
        !mrf_is_float(view->pages->type) && !format.is_for_screen)
        share_stretches(input, view);
    for (int page = 0; page < view->page_count; page++)
        if ((only_page < 0 || page == only_page) &&
            !create_page(&input->pages[page], view->stretches[page], context, &view->pages[page], error))
            return false;
    return true;
}

bool mrf_view_start_unchanged(const mrf_view *view, const mrf_part *part, const mrf_context *context,
                              mrf_error *error) {
    const mrf_image *page = &view->pages[part->page];
    transfer job = {part->planes.image, page, part->planes.first_channel,
                    mrf_min(part->planes.channels * part->copies, page->channels),
                    view->stretches[part->page]};
    if (!mrf_view_is_picture(view->kind))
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
    planes.scale = (mrf_scale){stretch.offset +
                                   (mrf_view_is_picture(view->kind) ? stretch.gain * planes.scale.offset : 0),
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
