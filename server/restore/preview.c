#include "server/restore/preview.h"

#include "core/base/numbers.h"

#define LEAST_OPACITY 1e-6 /* as a weight, so that a transparent area keeps its colour */

typedef struct {
    const mrf_image *page;
    int first_channel, orientation;
    mrf_image shrunk; /* the size of the preview before it is turned */
    mrf_image screen;
} drawing;

/* The stretch of a row or column that one pixel of the preview covers. */
typedef struct {
    double from, to;
} span;

static span span_of(int index, int size, int shrunk_size) {
    return (span){(double)index * size / shrunk_size, (index + 1.0) * size / shrunk_size};
}

static double share_in(span covered, int index) {
    return (covered.to < index + 1 ? covered.to : index + 1) - (covered.from > index ? covered.from : index);
}

/* The mean of what the pixel covers, in which colours count by their opacity. */
static void draw_pixel(const drawing *job, span across, span down, size_t index) {
    const mrf_image *page = job->page;
    const int colours = mrf_colours(&job->screen);
    double sums[3] = {0}, weights = 0, opacity = 0;
    for (int y = (int)down.from; y < down.to; y++)
        for (int x = (int)across.from; x < across.to; x++) {
            const size_t first = ((size_t)y * page->width + x) * page->channels;
            const double share = share_in(across, x) * share_in(down, y);
            const double alpha = page->has_alpha ? mrf_sample_get(page, first + page->channels - 1) : 1;
            const double weight = page->is_premultiplied ? share : share * (alpha + LEAST_OPACITY);
            for (int c = 0; c < colours; c++)
                sums[c] += weight * mrf_sample_get(page, first + job->first_channel + c);
            weights += weight;
            opacity += share * alpha;
        }
    for (int c = 0; c < colours; c++)
        mrf_sample_set(&job->screen, index + c, sums[c] / weights);
    if (page->has_alpha)
        mrf_sample_set(&job->screen, index + colours,
                       opacity / ((across.to - across.from) * (down.to - down.from)));
}

static void draw_row(void *argument, size_t row, void *scratch) {
    (void)scratch;
    const drawing *job = argument;
    const span down = span_of((int)row, job->page->height, job->shrunk.height);
    for (int x = 0; x < job->shrunk.width; x++) {
        const picture_point at = picture_displayed_at(job->orientation, &job->shrunk, x, (int)row);
        draw_pixel(job, span_of(x, job->page->width, job->shrunk.width), down,
                   ((size_t)at.y * job->screen.width + at.x) * job->screen.channels);
    }
}

static mrf_image shrunk_to_fit(mrf_image page, int max_side) {
    const double factor = (double)max_side / mrf_max(page.width, page.height);
    if (max_side != FIELD_UNSET && factor < 1) {
        page.width = mrf_max((int)lround(page.width * factor), 1);
        page.height = mrf_max((int)lround(page.height * factor), 1);
    }
    return page;
}

bool preview_draw(const request_plan *plan, picture *shown, const mrf_context *context, mrf_error *error) {
    mrf_image *page = shown->pages;
    /* An edge map may have one channel for all. */
    const mrf_channels channels =
        mrf_shown_channels(page, mrf_min(plan->options.format.channel, mrf_colours(page) - 1));
    drawing job = {page, channels.first, shown->orientation,
                   shrunk_to_fit(*page, plan->request->parameters->max_side), *page};
    const picture_point size = picture_displayed_size(job.orientation, &job.shrunk);
    job.screen.width = size.x;
    job.screen.height = size.y;
    job.screen.channels = channels.count + page->has_alpha;
    job.screen.is_rgb = channels.count == 3;
    if (job.orientation <= 1 && mrf_pixel_count(&job.screen) == mrf_pixel_count(page) &&
        job.screen.channels == page->channels)
        return true;
    const bool ok = mrf_image_allocate(&job.screen, error) &&
                    mrf_parallel(context, (mrf_loop){(size_t)job.shrunk.height, 0, draw_row, &job}, error);
    mrf_image_free(page);
    *page = job.screen;
    shown->orientation = 1;
    return ok;
}
