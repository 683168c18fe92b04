/* What a request will take, from the headers alone. */
#include "core/base/numbers.h"
#include "core/map/gaps.h"
#include "server/restore/selection.h"

#define PREVIEW_BYTES_A_PIXEL 6 /* of a raw file, before it is developed */

/* Seconds of one core, for each sample. */
#define CODEC_SECONDS 1e-8
#define MERGE_SECONDS 1.5e-8 /* for each neighbour */

/* Of the upload's pixels, those that the result has. */
static double wanted_share(const request_plan *plan) {
    const mrf_image page = selection_first_page(plan);
    if (plan->options.wants_one_page)
        return (double)mrf_pixel_count(&page) / (double)plan->header.pixels;
    return plan->excerpt.area.width
               ? (double)mrf_pixel_count(&page) / (double)mrf_pixel_count(&plan->header.first_page)
               : 1;
}

static size_t view_bytes(const request_plan *plan) {
    const mrf_view_format *format = &plan->options.format;
    const size_t samples = (size_t)plan->header.pixels * plan->header.largest_page.channels;
    const size_t bytes =
        format->changes_type ? samples * mrf_sample_bytes(format->type) : plan->header.sample_bytes;
    const double share = wanted_share(plan);
    const double allocated =
        plan->options.wants_one_page
            ? (double)mrf_pixel_count(&plan->header.chosen_page) / (double)plan->header.pixels
            : 1;
    size_t sum = 0;
    for (int kind = 0; kind < MRF_VIEW_KINDS; kind++)
        if (plan->options.wants[kind])
            sum += (size_t)(allocated * (double)bytes) +
                   picture_encoding_bytes(&plan->writing, (int64_t)(share * (double)plan->header.pixels),
                                          (size_t)(share * (double)bytes));
    const bool draws_preview = plan->request->parameters->preview;
    return sum + (draws_preview ? mrf_pixel_count(&plan->header.chosen_page) * PREVIEW_BYTES_A_PIXEL : 0);
}

static int neighbour_count(const request_plan *plan) {
    return mrf_min(plan->options.frames, plan->header.page_count) - 1;
}

/* Red, green and blue may turn out to be solved together or apart. */
static size_t solving_bytes(const request_plan *plan, const mrf_image *page) {
    size_t most = 0;
    for (int channels = 1; channels <= (page->is_rgb ? 3 : 1); channels += 2) {
        size_t bytes = mrf_solve_bytes(&plan->options.solving, page->width, page->height, channels,
                                       plan->request->mask != NULL, mrf_max(plan->request->workers, 1));
        if (neighbour_count(plan) > 0)
            bytes += mrf_merge_bytes(page->width, page->height, channels, neighbour_count(plan),
                                     mrf_max(plan->request->workers, 1)) +
                     mrf_noise_map_bytes(page->width, page->height) +
                     mrf_noise_map_working_bytes(page->width, page->height);
        most = bytes > most ? bytes : most;
    }
    return most;
}

/* After decoding, as if this page were the most demanding. */
static size_t memory_with(const request_plan *plan, mrf_image page) {
    const restore_request *request = plan->request;
    const picture_header *header = &plan->header;
    const size_t parts = (size_t)header->page_count * page.channels;
    const bool may_have_gaps =
        request->mask || page.has_alpha || page.has_nodata || mrf_sample_bytes(page.type) > 1;
    const size_t maps = plan->sigma == 0 ? 0 : parts * mrf_noise_map_bytes(page.width, page.height);
    const size_t surveying = plan->sigma == 0 ? 0 : mrf_noise_map_working_bytes(page.width, page.height);
    size_t bytes = header->sample_bytes + parts * sizeof(mrf_part) + maps;
    if (may_have_gaps)
        bytes += header->sample_bytes / mrf_sample_bytes(page.type) +
                 mrf_gap_filler_bytes(page.width, page.height);
    if (header->format == PICTURE_FITS && plan->reading.destination == PICTURE_FITS)
        bytes += 2 * request->file_size; /* the copy that is kept, and its tables in the result */
    if (request->kind == RESTORE_MEASURE)
        return bytes + surveying + parts * 16384;
    if (request->mask)
        bytes += plan->mask_header.sample_bytes + plan->mask_header.working_bytes + mrf_pixel_count(&page);
    const size_t solving = view_bytes(plan) + solving_bytes(plan, &page);
    return bytes + (solving > surveying ? solving : surveying);
}

static size_t larger(size_t a, size_t b) {
    return a > b ? a : b;
}

static size_t memory_bytes(const request_plan *plan) {
    const picture_header *header = &plan->header;
    return larger(header->sample_bytes + header->working_bytes,
                  larger(memory_with(plan, header->largest_page), memory_with(plan, header->longest_page)));
}

bool restore_plan(const restore_request *request, restore_cost *cost, mrf_error *error) {
    request_plan plan;
    if (!plan_request(request, &plan, error))
        return false;
    const double samples = (double)plan.header.pixels * mrf_colours(&plan.header.largest_page);
    const double solving =
        request->kind == RESTORE_MEASURE ? 0 : mrf_table_of(request->model)->seconds(&plan.options.solving);
    /* Gaps are filled from the whole picture, whatever the region. */
    const double solved = request->mask ? 1 : wanted_share(&plan);
    const double merged = plan.options.wants_one_page ? 1.0 / plan.header.page_count : 1;
    const double merging = merged * neighbour_count(&plan) * MERGE_SECONDS;
    *cost = (restore_cost){memory_bytes(&plan), plan.header.pixels,
                           samples * (CODEC_SECONDS + merging + solved * solving)};
    return true;
}
