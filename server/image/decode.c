#include "server/image/codec.h"
#include "server/image/colour.h"
#include "server/image/previews.h"

#include <inttypes.h>
#include <stdlib.h>

#define MAX_SIDE 1000000
#define MAX_ROW_BYTES ((size_t)64 << 20)

bool decoding_allows_pages(const decoding *job, int count) {
    const int limit = job->reading.limits.max_pages;
    return count <= limit ||
           mrf_fail(job->error, MRF_TOO_LARGE,
                    "the file has more than %d pages, which is the limit; split it, or raise max_pages",
                    limit);
}

static bool check_limits(decoding *job, const mrf_image *shape) {
    const picture_limits *limits = &job->reading.limits;
    const int64_t weight = decoding_pixel_weight(shape);
    const int64_t pixels = (int64_t)shape->width * shape->height;
    if (pixels > (limits->max_pixels - job->counted_pixels) / weight)
        return mrf_fail(job->error, MRF_TOO_LARGE,
                        "the picture is too large: %dx%d pixels%s%s exceed the limit of %" PRId64
                        " pixels; send it in parts, or raise max_pixels",
                        shape->width, shape->height,
                        weight > 1 ? ", counted once for every four channels," : "",
                        job->picture->page_count ? " and the pages before" : "", limits->max_pixels);
    if (shape->width > MAX_SIDE || shape->height > MAX_SIDE || mrf_image_row_bytes(shape) > MAX_ROW_BYTES)
        return mrf_fail(
            job->error, MRF_TOO_LARGE,
            "the picture is too long: a side may have %d pixels and a row %zu MB; send it in parts", MAX_SIDE,
            MAX_ROW_BYTES >> 20);
    job->counted_pixels += pixels * weight;
    return true;
}

bool decoding_add_page(decoding *job, mrf_image shape) {
    picture *decoded = job->picture;
    if (shape.width < 1 || shape.height < 1 || shape.channels < 1)
        return picture_fail_damaged(decoded->format, "it has no pixels", job->error);
    if (!check_limits(job, &shape))
        return false;
    mrf_image *pages = reallocarray(decoded->pages, (size_t)decoded->page_count + 1, sizeof *pages);
    if (!pages)
        return mrf_out_of_memory(job->error);
    decoded->pages = pages;
    pages[decoded->page_count++] = shape;
    return true;
}

static picture_reading with_default_limits(picture_reading reading) {
    picture_limits *limits = &reading.limits;
    if (limits->max_pixels <= 0)
        limits->max_pixels = PICTURE_DEFAULT_MAX_PIXELS;
    if (limits->max_pages <= 0)
        limits->max_pages = PICTURE_DEFAULT_MAX_PAGES;
    if (limits->max_jpeg_scans <= 0)
        limits->max_jpeg_scans = PICTURE_DEFAULT_MAX_JPEG_SCANS;
    return reading;
}

static bool read_file(decoding *job) {
    picture *decoded = job->picture;
    *decoded = (picture){0};
    if (!format_of_file(job->bytes, job->size, &decoded->format, job->error))
        return false;
    if (job->reading.destination == PICTURE_DNG && decoded->format != PICTURE_RAW)
        return picture_fail_not_raw(job->error);
    decoded->metadata = calloc(1, sizeof *decoded->metadata);
    if (!decoded->metadata)
        return mrf_out_of_memory(job->error);
    errno = 0;
    if (reader_of(decoded->format)->read(job) &&
        (decoded->colour == PICTURE_CAMERA || colour_suit_destination(job)) &&
        (!job->reading.drops_previews || job->is_probe || previews_drop(decoded->metadata, job->error))) {
        metadata_interpret_tags(decoded);
        return true;
    }
    if (job->error->status == MRF_UNPROCESSABLE)
        (void)memory_sufficed(job->error);
    picture_free(decoded);
    return false;
}

static size_t sample_count(const mrf_image *page) {
    return (size_t)page->width * (size_t)page->height * (size_t)page->channels;
}

static int longer_side(const mrf_image *page) {
    return page->width > page->height ? page->width : page->height;
}

bool picture_probe(const void *file, size_t size, const picture_reading *reading, picture_header *header,
                   mrf_error *error) {
    picture shapes;
    decoding job = {file,
                    size,
                    with_default_limits(*reading),
                    .is_probe = true,
                    .context = &(mrf_context){0},
                    .picture = &shapes,
                    .error = error};
    if (!read_file(&job))
        return false;
    *header = (picture_header){shapes.format,
                               shapes.is_lossless,
                               shapes.pages[0],
                               shapes.page_count,
                               shapes.orientation,
                               shapes.colour,
                               .working_bytes = job.working_bytes,
                               .left_out = shapes.metadata->left_out};
    header->chosen_page = header->largest_page = header->longest_page = shapes.pages[0];
    for (int index = 0; index < shapes.page_count; index++) {
        const mrf_image *page = &shapes.pages[index];
        if (index == reading->page)
            header->chosen_page = *page;
        if (sample_count(page) > sample_count(&header->largest_page))
            header->largest_page = *page;
        if (longer_side(page) > longer_side(&header->longest_page))
            header->longest_page = *page;
        header->pixels += (int64_t)page->width * page->height;
        header->sample_bytes += mrf_image_row_bytes(page) * (size_t)page->height;
    }
    picture_free(&shapes);
    return true;
}

bool picture_decode(const void *file, size_t size, const picture_reading *reading, const mrf_context *context,
                    picture *decoded, mrf_error *error) {
    return read_file(&(decoding){file, size, with_default_limits(*reading), .context = context,
                                 .picture = decoded, .error = error});
}

int picture_page_channel(const picture *decoded, int page) {
    const picture_metadata *metadata = decoded->metadata;
    if (metadata && (size_t)page < metadata->fits_channels.size / sizeof(int))
        return ((const int *)metadata->fits_channels.bytes)[page];
    return metadata && page < metadata->tiff_page_count ? metadata->tiff_pages[page].channel : 0;
}

void picture_free(picture *decoded) {
    for (int index = 0; index < decoded->page_count; index++)
        mrf_image_free(&decoded->pages[index]);
    free(decoded->pages);
    metadata_free(decoded->metadata);
    *decoded = (picture){0};
}

int picture_page_track(const picture *decoded, int page) {
    const picture_metadata *metadata = decoded->metadata;
    return metadata && page < metadata->tiff_page_count ? metadata->tiff_pages[page].track
                                                        : picture_page_channel(decoded, page);
}
