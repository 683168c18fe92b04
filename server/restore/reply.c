#include "server/restore/reply.h"

#include "server/restore/preview.h"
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
    const mrf_stretch stretch = view->stretches[plan->excerpt.page];
    if (mrf_view_is_picture(view->kind) ? stretch.offset != 0 || stretch.gain != 1
                                        : view->kind != MRF_VIEW_WEIGHTS) {
        add_header(reply, "X-Offset", "%.10g", stretch.offset);
        add_header(reply, "X-Gain", "%.10g", stretch.gain);
    }
    if (result->method == MRF_METHOD_MMSE) {
        add_header(reply, "X-Samples", "%d", result->convergence.samples);
        add_header(reply, "X-R-Hat", "%.4f", result->convergence.r_hat);
        add_header(reply, "X-Converged", "%s", result->convergence.has_converged ? "true" : "false");
    }
}

bool reply_with_view(const request_plan *plan, const picture *upload, mrf_view *view,
                     const mrf_context *context, restore_result *result, mrf_error *error) {
    const picture_excerpt *excerpt = &plan->excerpt;
    picture shown = *upload;
    shown.page_count = plan->options.wants_one_page ? 1 : view->page_count;
    shown.pages = view->pages + excerpt->page;
    for (int page = 0; excerpt->area.width && page < shown.page_count; page++)
        excerpt_crop(&shown.pages[page], excerpt->area);
    const bool is_picture = mrf_view_is_picture(view->kind), is_raw = upload->colour == PICTURE_CAMERA;
    if ((is_raw && !is_picture) || (view->kind == MRF_VIEW_WEIGHTS && shown.pages->channels == 1))
        shown.colour = PICTURE_SCREEN;
    shown.has_depth = is_raw || !is_picture || plan->request->parameters->depth != FIELD_UNSET;
    shown.depth = plan->options.format.type;
    picture_writing writing = plan->writing;
    if (writing.format == PICTURE_DNG && !is_picture)
        writing.format = PICTURE_TIFF;
    if (plan->request->parameters->preview && !preview_draw(plan, &shown, context, error))
        return false;
    restore_view *reply = &result->views[result->view_count++];
    reply->output = (restore_output)view->kind;
    reply->content_type = picture_format_traits_of(writing.format)->mime_type;
    add_headers(plan, view, result, reply);
    return picture_encode(&shown, &writing, context, &reply->file, error);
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
