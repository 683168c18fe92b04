#include "server/restore/burst.h"

#include <stdlib.h>
#include <string.h>

enum { USUAL_FRAMES = 9 };

static int reference_among(const restore_parameters *given, int count) {
    return given->reference == FIELD_UNSET ? count / 2 : given->reference;
}

static bool check_reference(const restore_parameters *given, int count, mrf_error *error) {
    return reference_among(given, count) < count ||
           mrf_fail(error, MRF_INVALID,
                    "there is no frame %d for reference; they count from 0, and the last is %d",
                    given->reference, count - 1);
}

bool restore_take_files(restore_request *request, const restore_file *files, int count, mrf_error *error) {
    if (count > 1 && !check_reference(request->parameters, count, error))
        return false;
    const restore_file *reference = files + (count > 1 ? reference_among(request->parameters, count) : 0);
    request->file = reference->bytes;
    request->file_size = reference->size;
    request->burst = files;
    request->burst_count = count;
    return true;
}

bool burst_check(const restore_request *request, mrf_error *error) {
    const restore_parameters *given = request->parameters;
    if (request->kind == RESTORE_MERGE)
        return given->page == FIELD_UNSET ||
               mrf_fail(error, MRF_INVALID,
                        "a merge has one page; choose the frame that it shows with reference");
    if (given->reference != FIELD_UNSET)
        return mrf_fail(error, MRF_INVALID, "reference is for a merge; choose one page of a stack with page");
    return request->kind != RESTORE_INPAINT || given->frames <= 1 ||
           mrf_fail(error, MRF_INVALID, "inpainting takes each page alone; leave frames out");
}

bool burst_choose_page(request_plan *plan, mrf_error *error) {
    const restore_request *request = plan->request;
    const restore_parameters *given = request->parameters;
    plan->options.frames = given->frames != FIELD_UNSET       ? given->frames
                           : request->kind == RESTORE_MERGE   ? MRF_MOST_FRAMES
                           : request->kind == RESTORE_DENOISE ? USUAL_FRAMES
                                                              : 1;
    if (request->kind != RESTORE_MERGE || request->burst_count > 1)
        return true;
    plan->reading.page = reference_among(given, plan->header.page_count);
    return check_reference(given, plan->header.page_count, error) &&
           picture_probe(request->file, request->file_size, &plan->reading, &plan->header, error);
}

static bool fail_in_frame(int index, mrf_error *error) {
    const mrf_error cause = *error;
    return mrf_fail(error, cause.status, "frame %d, counted from 0: %.400s", index, cause.detail);
}

static bool check_frame(const request_plan *plan, const restore_file *file, size_t *working_bytes,
                        mrf_error *error) {
    picture_header header;
    if (!picture_probe(file->bytes, file->size, &plan->reading, &header, error))
        return false;
    const mrf_image *own = &header.first_page, *wanted = &plan->header.first_page;
    *working_bytes = header.working_bytes > *working_bytes ? header.working_bytes : *working_bytes;
    if (header.page_count > 1)
        return mrf_fail(error, MRF_UNPROCESSABLE,
                        "it is a stack; merge one stack, or several single pictures");
    if (own->width != wanted->width || own->height != wanted->height)
        return mrf_fail(error, MRF_UNPROCESSABLE,
                        "it is %dx%d, and the reference is %dx%d; merge pictures of one size", own->width,
                        own->height, wanted->width, wanted->height);
    return (mrf_colours(own) == mrf_colours(wanted) && own->type == wanted->type &&
            header.colour == plan->header.colour) ||
           mrf_fail(
               error, MRF_UNPROCESSABLE,
               "its colours or its depth differ from the reference's; merge pictures that were saved alike");
}

bool burst_plan(request_plan *plan, mrf_error *error) {
    const restore_request *request = plan->request;
    picture_header *header = &plan->header;
    const int count = request->burst_count;
    if (count <= 1)
        return true;
    const int64_t most = request->limits.max_pixels ? request->limits.max_pixels : PICTURE_DEFAULT_MAX_PIXELS;
    if (header->pixels > most / count)
        return mrf_fail(
            error, MRF_TOO_LARGE,
            "the frames have %lld pixels together, over the limit of %lld; send fewer, or raise the "
            "setting max_pixels",
            (long long)header->pixels * count, (long long)most);
    for (int i = 0; i < count; i++)
        if (!check_frame(plan, &request->burst[i], &header->working_bytes, error))
            return fail_in_frame(i, error);
    header->page_count = count;
    header->pixels *= count;
    header->sample_bytes *= (size_t)count;
    plan->options.wants_one_page = true;
    return true;
}

static bool add_frame(const request_plan *plan, int index, const mrf_context *context, picture *upload,
                      mrf_error *error) {
    const restore_file *file = &plan->request->burst[index];
    picture frame;
    if (!picture_decode(file->bytes, file->size, &plan->reading, context, &frame, error))
        return fail_in_frame(index, error);
    upload->pages[upload->page_count++] = frame.pages[0];
    frame.pages[0].samples = NULL;
    picture_free(&frame);
    return true;
}

/* One picture would silently leave out the other channels or positions. */
static bool check_stack(const request_plan *plan, const picture *upload, mrf_error *error) {
    for (int page = 1; plan->request->parameters->reference == FIELD_UNSET && page < upload->page_count;
         page++)
        if (picture_page_track(upload, page) != picture_page_track(upload, 0))
            return mrf_fail(
                error, MRF_UNPROCESSABLE,
                "the stack has several channels, slices or positions; choose the page to show with "
                "reference, or denoise the whole stack");
    return true;
}

bool burst_decode(const request_plan *plan, const mrf_context *context, picture *upload, mrf_error *error) {
    const int count = plan->request->burst_count,
              reference = reference_among(plan->request->parameters, count);
    if (count <= 1)
        return plan->request->kind != RESTORE_MERGE || check_stack(plan, upload, error);
    mrf_image *pages = reallocarray(upload->pages, (size_t)count, sizeof *pages);
    if (!pages)
        return mrf_out_of_memory(error);
    upload->pages = pages;
    for (int step = 1; upload->page_count < count; step++) {
        const int index = reference + (step % 2 ? -1 : 1) * ((step + 1) / 2);
        const mrf_context part = mrf_context_part(context, (upload->page_count - 1.0) / (count - 1),
                                                  upload->page_count / (count - 1.0));
        if (index >= 0 && index < count && !add_frame(plan, index, &part, upload, error))
            return false;
    }
    return true;
}
