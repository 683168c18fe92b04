#include "server/image/codec.h"
#include "server/image/colour.h"
#include "server/image/raw/develop.h"

#define BATCH_BYTES ((size_t)32 << 20) /* the pieces that wait to be joined */
#define FIXED_BYTES ((size_t)1 << 20)
#define LOSSLESS_WEBP_BYTES_A_PIXEL 32
#define LOSSY_WEBP_BYTES_A_PIXEL 12
#define AVIF_FIXED_BYTES ((size_t)16 << 20)
#define AVIF_BYTES_A_PIXEL 28
#define AVIF_COPIES 5

static bool write_with_straight_alpha(encoding *job) {
    mrf_image page = {0};
    picture straight = *job->picture;
    straight.pages = &page;
    encoding inner = *job;
    inner.picture = &straight;
    const bool ok = colour_unpremultiply(job->picture->pages, &page, job->error) &&
                    picture_format_traits_of(job->writing.format)->write(&inner);
    job->file = inner.file;
    mrf_image_free(&page);
    return ok;
}

static bool encode_as_is(const picture *source, const picture_writing *writing, const mrf_context *context,
                         picture_bytes *file, mrf_error *error) {
    static const picture_metadata no_metadata;
    for (int index = 0; index < source->page_count; index++)
        if (!picture_format_check(writing->format, &source->pages[index], source->page_count, error))
            return false;
    encoding job = {source, source->metadata ? source->metadata : &no_metadata, *writing, context,
                    .error = error};
    if (job.writing.jpeg_quality <= 0)
        job.writing.jpeg_quality = PICTURE_DEFAULT_JPEG_QUALITY;
    const picture_format_traits *writer = picture_format_traits_of(writing->format);
    const bool needs_straight_alpha =
        source->pages->has_alpha && source->pages->is_premultiplied && !writer->holds_stacks;
    if (!(needs_straight_alpha ? write_with_straight_alpha(&job) : writer->write(&job))) {
        buffer_free(&job.file);
        return false;
    }
    *file = (picture_bytes){job.file.bytes, job.file.size};
    return true;
}

bool picture_encode(const picture *source, const picture_writing *writing, const mrf_context *context,
                    picture_bytes *file, mrf_error *error) {
    *file = (picture_bytes){0};
    if (source->colour != PICTURE_CAMERA || writing->format == PICTURE_DNG)
        return encode_as_is(source, writing, context, file, error);
    mrf_image page = *source->pages;
    page.type = source->has_depth ? source->depth : picture_format_nearest_type(writing->format, page.type);
    page.samples = NULL;
    picture developed = *source;
    developed.pages = &page;
    developed.colour = PICTURE_SCREEN;
    const mrf_context first = mrf_context_part(context, 0, 0.5), second = mrf_context_part(context, 0.5, 1);
    const bool ok = mrf_image_allocate(&page, error) &&
                    raw_develop(&source->metadata->camera, source->pages, &page, &first, error) &&
                    encode_as_is(&developed, writing, &second, file, error);
    mrf_image_free(&page);
    return ok;
}

size_t picture_encoding_bytes(const picture_writing *writing, int64_t pixels, size_t sample_bytes) {
    if (writing->format == PICTURE_WEBP) {
        /* Alpha is always coded losslessly. */
        const bool has_alpha = sample_bytes == 2 * (size_t)pixels || sample_bytes >= 4 * (size_t)pixels;
        return FIXED_BYTES + (size_t)pixels * (writing->is_lossless || has_alpha ? LOSSLESS_WEBP_BYTES_A_PIXEL
                                                                                 : LOSSY_WEBP_BYTES_A_PIXEL);
    }
    if (writing->format == PICTURE_AVIF)
        return AVIF_FIXED_BYTES + (size_t)pixels * AVIF_BYTES_A_PIXEL + AVIF_COPIES * sample_bytes;
    if (writing->format == PICTURE_FITS)
        return 4 * FIXED_BYTES + 2 * sample_bytes; /* a compressed image is first written plain */
    return FIXED_BYTES + sample_bytes + (sample_bytes < BATCH_BYTES ? sample_bytes : BATCH_BYTES);
}
