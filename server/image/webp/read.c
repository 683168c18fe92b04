#include "server/image/codec.h"

#include <webp/decode.h>
#include <webp/demux.h>

#define BYTES_A_STEP ((size_t)256 << 10)
#define LOSSLESS_FORMAT 2

static bool fail_with_status(decoding *job, VP8StatusCode status) {
    if (status == VP8_STATUS_OUT_OF_MEMORY)
        return mrf_out_of_memory(job->error);
    const bool is_short = status == VP8_STATUS_NOT_ENOUGH_DATA || status == VP8_STATUS_SUSPENDED;
    return picture_fail_damaged(PICTURE_WEBP, is_short ? "it ends early" : "its data is invalid", job->error);
}

/* Empty if there is no such chunk. */
static WebPData chunk_named(const WebPDemuxer *chunks, const char *name) {
    WebPChunkIterator found;
    const WebPData data = WebPDemuxGetChunk(chunks, name, 1, &found) ? found.chunk : (WebPData){0};
    WebPDemuxReleaseChunkIterator(&found);
    return data;
}

static bool read_metadata(decoding *job) {
    WebPDemuxer *chunks = WebPDemux(&(WebPData){job->bytes, job->size});
    if (!chunks)
        return picture_fail_damaged(PICTURE_WEBP, "its chunks are incomplete", job->error);
    const WebPData exif = chunk_named(chunks, "EXIF");
    const WebPData profile = chunk_named(chunks, "ICCP");
    const WebPData xmp = chunk_named(chunks, "XMP ");
    WebPDemuxDelete(chunks);
    picture_metadata *metadata = job->picture->metadata;
    if (exif.size && !metadata_take_exif(job->picture, exif.bytes, exif.size, job->error))
        return false;
    return job->is_probe || (buffer_append(&metadata->icc_profile, profile.bytes, profile.size, job->error) &&
                             buffer_append(&metadata->xmp, xmp.bytes, xmp.size, job->error));
}

/* The file is shown to the decoder a little more each step, so that the work can be cancelled. */
static bool read_samples(decoding *job, const mrf_image *page) {
    const size_t stride = mrf_image_row_bytes(page);
    WebPIDecoder *decoder = WebPINewRGB(page->has_alpha ? MODE_RGBA : MODE_RGB, page->samples,
                                        stride * (size_t)page->height, (int)stride);
    if (!decoder)
        return mrf_out_of_memory(job->error);
    VP8StatusCode status = VP8_STATUS_SUSPENDED;
    bool ok = true;
    for (size_t shown = 0; ok && status == VP8_STATUS_SUSPENDED && shown < job->size;) {
        shown = job->size - shown > BYTES_A_STEP ? shown + BYTES_A_STEP : job->size;
        status = WebPIUpdate(decoder, job->bytes, shown);
        ok = pause_between_steps(job->context, (double)shown / (double)job->size, job->error);
    }
    WebPIDelete(decoder);
    return ok && (status == VP8_STATUS_OK || fail_with_status(job, status));
}

bool read_webp(decoding *job) {
    WebPBitstreamFeatures features;
    const VP8StatusCode status = WebPGetFeatures(job->bytes, job->size, &features);
    if (status != VP8_STATUS_OK)
        return fail_with_status(job, status);
    if (features.has_animation)
        return picture_fail_animated(PICTURE_WEBP, job->error);
    const bool has_alpha = features.has_alpha;
    const mrf_image shape = {features.width, features.height, 3 + has_alpha, .is_rgb = true,
                             .has_alpha = has_alpha};
    if (!decoding_add_page(job, shape) || !read_metadata(job))
        return false;
    job->picture->is_lossless = features.format == LOSSLESS_FORMAT;
    /* Lossless data, and the alpha of lossy data, are first decoded whole at four bytes a pixel. */
    if (job->picture->is_lossless || has_alpha)
        job->working_bytes = (size_t)shape.width * (size_t)shape.height * 5;
    mrf_image *page = job->picture->pages;
    return job->is_probe || (mrf_image_allocate(page, job->error) && read_samples(job, page));
}
