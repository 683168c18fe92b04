#include "server/image/colour.h"
#include "server/image/exif.h"

#include <webp/encode.h>
#include <webp/mux.h>

/* Efforts at which a file is within a few percent of libwebp's default size, in a fraction of the time. */
#define LOSSLESS_METHOD 1
#define LOSSLESS_EFFORT 0
#define LOSSY_METHOD 2

/* Browsers ignore a WebP's orientation tag, so a picture from another format is turned upright instead. */
static int turn_to_apply(const encoding *job) {
    return job->picture->format == PICTURE_WEBP ? 1 : job->picture->orientation;
}

static void import_samples(const encoding *job, WebPPicture *canvas) {
    const mrf_image *page = job->picture->pages;
    const int turn = turn_to_apply(job);
    const size_t to_next_colour = page->channels > 2;
    for (int y = 0; y < page->height; y++) {
        const uint8_t *pixel = mrf_image_row(page, y);
        for (int x = 0; x < page->width; x++, pixel += page->channels) {
            const picture_point shown = picture_displayed_at(turn, page, x, y);
            const uint32_t alpha = page->has_alpha ? pixel[page->channels - 1] : UINT8_MAX;
            canvas->argb[(size_t)shown.y * (size_t)canvas->argb_stride + (size_t)shown.x] =
                alpha << 24 | (uint32_t)pixel[0] << 16 | (uint32_t)pixel[to_next_colour] << 8 |
                pixel[2 * to_next_colour];
        }
    }
}

static int take_bytes(const uint8_t *bytes, size_t size, const WebPPicture *canvas) {
    encoding *job = canvas->custom_ptr;
    return buffer_append(&job->file, bytes, size, job->error);
}

static int on_progress(int percent, const WebPPicture *canvas) {
    const encoding *job = canvas->custom_ptr;
    return pause_between_steps(job->context, percent / 100.0, job->error);
}

static bool fail_with_code(encoding *job, WebPEncodingError code) {
    if (code == VP8_ENC_ERROR_USER_ABORT)
        return false;
    if (code == VP8_ENC_ERROR_PARTITION0_OVERFLOW || code == VP8_ENC_ERROR_PARTITION_OVERFLOW ||
        code == VP8_ENC_ERROR_FILE_TOO_BIG)
        return mrf_fail(job->error, MRF_UNPROCESSABLE,
                        "the picture has too much detail for a WebP; use png or jpeg");
    return mrf_out_of_memory(job->error);
}

static bool write_samples(encoding *job) {
    const mrf_image *page = job->picture->pages;
    const bool is_lossless = job->writing.is_lossless;
    const bool is_transposed = picture_is_transposed(turn_to_apply(job));
    WebPConfig settings;
    WebPPicture canvas;
    if (!WebPConfigInit(&settings) || !WebPPictureInit(&canvas))
        return mrf_fail(job->error, MRF_INTERNAL,
                        "libwebp is not the version that was built against; rebuild");
    settings.lossless = is_lossless;
    settings.method = is_lossless ? LOSSLESS_METHOD : LOSSY_METHOD;
    settings.quality = is_lossless ? LOSSLESS_EFFORT : (float)job->writing.jpeg_quality;
    settings.exact = true;
    canvas.use_argb = true;
    canvas.width = is_transposed ? page->height : page->width;
    canvas.height = is_transposed ? page->width : page->height;
    canvas.writer = take_bytes;
    canvas.progress_hook = on_progress;
    canvas.custom_ptr = job;
    if (!WebPPictureAlloc(&canvas))
        return mrf_out_of_memory(job->error);
    import_samples(job, &canvas);
    const bool ok = WebPEncode(&settings, &canvas) || fail_with_code(job, canvas.error_code);
    WebPPictureFree(&canvas);
    return ok;
}

static bool set_chunk(WebPMux *container, const char *name, const byte_buffer *data) {
    return data->size == 0 ||
           WebPMuxSetChunk(container, name, &(WebPData){data->bytes, data->size}, false) == WEBP_MUX_OK;
}

static bool add_chunks(encoding *job, const byte_buffer *profile, const byte_buffer *exif,
                       const byte_buffer *xmp) {
    if (profile->size + exif->size + xmp->size == 0)
        return true;
    WebPData whole = {0};
    WebPMux *container = WebPMuxCreate(&(WebPData){job->file.bytes, job->file.size}, false);
    bool ok = container && set_chunk(container, "ICCP", profile) && set_chunk(container, "EXIF", exif) &&
              set_chunk(container, "XMP ", xmp) && WebPMuxAssemble(container, &whole) == WEBP_MUX_OK;
    WebPMuxDelete(container);
    job->file.size = 0;
    ok = ok ? buffer_append(&job->file, whole.bytes, whole.size, job->error) : mrf_out_of_memory(job->error);
    WebPDataClear(&whole);
    return ok;
}

static bool write_metadata(encoding *job) {
    const int turn = turn_to_apply(job);
    const exif_needs needs = {turn > 1 ? 1 : job->picture->orientation, .holds_resolution = true,
                              .holds_comments = true, .swaps_resolution = picture_is_transposed(turn),
                              .max_bytes = INT32_MAX};
    const size_t xmp_size = job->writing.strip_metadata ? 0 : job->metadata->xmp.size;
    byte_buffer profile = {0};
    byte_buffer exif = {0};
    byte_buffer xmp = {0};
    bool ok = colour_profile(job->metadata, 3, &profile, job->error) && exif_block(job, &needs, &exif) &&
              buffer_append(&xmp, job->metadata->xmp.bytes, xmp_size, job->error);
    if (turn > 1)
        metadata_mark_xmp_upright(&xmp);
    ok = ok && add_chunks(job, &profile, &exif, &xmp);
    buffer_free(&profile);
    buffer_free(&exif);
    buffer_free(&xmp);
    return ok;
}

bool write_webp(encoding *job) {
    return write_samples(job) && write_metadata(job);
}
