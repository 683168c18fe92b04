#include "server/restore/reply.h"

#include "server/restore/report.h"
#include "server/support/json.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

__attribute__((format(printf, 3, 4))) static void add_header(restore_view *reply, const char *name,
                                                             const char *format, ...) {
    restore_header *header = &reply->headers[reply->header_count++];
    header->name = name;
    va_list values;
    va_start(values, format);
    vsnprintf(header->value, sizeof header->value, format, values);
    va_end(values);
}

static void add_headers(const request_plan *plan, const mrf_view *view, const restore_result *result,
                        restore_view *reply) {
    add_header(reply, "X-Model", "%s", restore_model_name(plan->request->kind, plan->request->parameters));
    add_header(reply, "X-Method", "%s", result->method == MRF_METHOD_MMSE ? "mmse" : "map");
    add_header(reply, "X-Sigma", "%.6g", result->sigma);
    if (view->kind == MRF_VIEW_RESIDUAL || view->kind == MRF_VIEW_UNCERTAINTY ||
        view->kind == MRF_VIEW_NOISE) {
        add_header(reply, "X-Offset", "%.10g", view->stretches->offset);
        add_header(reply, "X-Gain", "%.10g", view->stretches->gain);
    }
    if (result->method == MRF_METHOD_MMSE) {
        add_header(reply, "X-Samples", "%d", result->convergence.samples);
        add_header(reply, "X-R-Hat", "%.4f", result->convergence.r_hat);
        add_header(reply, "X-Converged", "%s", result->convergence.has_converged ? "true" : "false");
    }
}

/* Drops the channels of an 8-bit page that a PNG has no place for. */
static void keep_screen_channels(mrf_image *page) {
    const int colours = page->is_rgb ? 3 : 1, stride = page->channels;
    if (colours == mrf_colours(page))
        return;
    page->channels = colours + page->has_alpha;
    uint8_t *to = page->samples;
    const uint8_t *from = page->samples;
    for (size_t pixel = 0; pixel < mrf_pixel_count(page); pixel++, from += stride)
        for (int c = 0; c < page->channels; c++)
            *to++ = from[c < colours ? c : stride - 1];
}

bool reply_with_view(const request_plan *plan, const picture *upload, mrf_view *view,
                     const mrf_context *context, restore_result *result, mrf_error *error) {
    if (plan->request->parameters->preview)
        keep_screen_channels(view->pages);
    picture shown = *upload;
    shown.page_count = view->page_count;
    shown.pages = view->pages;
    if (view->kind == MRF_VIEW_WEIGHTS && view->pages->channels == 1)
        shown.colour = PICTURE_SCREEN;
    restore_view *reply = &result->views[result->view_count++];
    reply->output = (restore_output)view->kind;
    reply->content_type = picture_format_traits_of(plan->writing.format)->mime_type;
    add_headers(plan, view, result, reply);
    return picture_encode(&shown, &plan->writing, context, &reply->file, error);
}

bool reply_with_measurement(const mrf_analysis *analysis, restore_result *result, mrf_error *error) {
    json_t *report = noise_report(analysis);
    char *text = report ? json_to_text(report, JSON_REAL_PRECISION(6)) : NULL;
    json_decref(report);
    if (!text)
        return mrf_out_of_memory(error);
    restore_view *reply = &result->views[result->view_count++];
    reply->file = (picture_bytes){(uint8_t *)text, strlen(text)};
    reply->content_type = "application/json";
    add_header(reply, "X-Sigma", "%.6g", result->sigma);
    return true;
}
