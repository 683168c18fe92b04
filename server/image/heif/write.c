/* AVIF, with full chroma. The picture is turned upright, since libheif misstates the size of one that is not.
 */
#include "core/restore/samples.h"
#include "server/image/colour.h"
#include "server/image/exif.h"
#include "server/image/heif/session.h"

#define DEEP_BITS 12 /* with 10 and full chroma, libheif 1.15 names the wrong profile and libaom aborts */
#define SPEED 9      /* of libaom's 0 to 9 */

typedef struct {
    encoding *job;
    picture_point size; /* when upright */
    struct heif_context *session;
    struct heif_encoder *encoder;
    struct heif_image *planes;
    struct heif_image_handle *coded;
} avif_writer;

static bool succeeded(const encoding *job, struct heif_error outcome) {
    if (outcome.code == heif_error_Memory_allocation_error)
        return mrf_out_of_memory(job->error);
    return outcome.code == heif_error_Ok ||
           mrf_fail(job->error, MRF_UNPROCESSABLE, "the AVIF could not be made (%s); use png or jpeg",
                    outcome.message);
}

static bool write_channel(const avif_writer *writer, int channel) {
    const encoding *job = writer->job;
    const mrf_image *page = job->picture->pages;
    const enum heif_channel plane = heif_plane_of(page, channel);
    const int bits = page->type == MRF_U8 ? 8 : DEEP_BITS;
    if (!succeeded(job, heif_image_add_plane(writer->planes, plane, writer->size.x, writer->size.y, bits)))
        return false;
    int stride;
    uint8_t *rows = heif_image_get_plane(writer->planes, plane, &stride);
    const uint32_t top = (1U << bits) - 1;
    for (int y = 0; y < page->height; y++) {
        const void *from = mrf_image_row(page, y);
        for (int x = 0, at = channel; x < page->width; x++, at += page->channels) {
            const picture_point shown = picture_displayed_at(job->picture->orientation, page, x, y);
            uint8_t *to = rows + (size_t)shown.y * (size_t)stride;
            if (bits == 8)
                to[shown.x] = ((const uint8_t *)from)[at];
            else
                ((uint16_t *)to)[shown.x] =
                    (((const uint16_t *)from)[at] * top + UINT16_MAX / 2) / UINT16_MAX;
        }
    }
    return pause_between_steps(job->context, 0, job->error);
}

static bool write_planes(avif_writer *writer) {
    const encoding *job = writer->job;
    const mrf_image *page = job->picture->pages;
    const bool is_grey = mrf_colours(page) == 1;
    writer->size = picture_displayed_size(job->picture->orientation, page);
    bool ok = succeeded(job, heif_image_create(writer->size.x, writer->size.y,
                                               is_grey ? heif_colorspace_monochrome : heif_colorspace_RGB,
                                               is_grey ? heif_chroma_monochrome : heif_chroma_444,
                                               &writer->planes));
    for (int channel = 0; ok && channel < page->channels; channel++)
        ok = write_channel(writer, channel);
    return ok;
}

static struct heif_color_profile_nclx nclx_of(const encoding *job, bool has_profile) {
    const heif_coding *coding = &job->metadata->heif;
    struct heif_color_profile_nclx nclx = {
        1, has_profile ? heif_color_primaries_unspecified : heif_color_primaries_ITU_R_BT_709_5,
        has_profile ? heif_transfer_characteristic_unspecified : heif_transfer_characteristic_IEC_61966_2_1,
        heif_matrix_coefficients_ITU_R_BT_601_6, .full_range_flag = true};
    if (coding->transfer) {
        nclx.color_primaries = coding->primaries;
        nclx.transfer_characteristics = coding->transfer;
    }
    if (job->writing.is_lossless && mrf_colours(job->picture->pages) == 3)
        nclx.matrix_coefficients = heif_matrix_coefficients_RGB_GBR;
    else if (nclx.color_primaries == heif_color_primaries_ITU_R_BT_2020_2_and_2100_0)
        nclx.matrix_coefficients = heif_matrix_coefficients_ITU_R_BT_2020_2_non_constant_luminance;
    return nclx;
}

static bool write_colour(const avif_writer *writer) {
    const encoding *job = writer->job;
    byte_buffer profile = {0};
    bool ok = colour_profile(job->metadata, mrf_colours(job->picture->pages), &profile, job->error) &&
              (profile.size == 0 || succeeded(job, heif_image_set_raw_color_profile(
                                                       writer->planes, "prof", profile.bytes, profile.size)));
    const struct heif_color_profile_nclx nclx = nclx_of(job, profile.size > 0);
    buffer_free(&profile);
    return ok && succeeded(job, heif_image_set_nclx_color_profile(writer->planes, &nclx));
}

static bool compress_planes(avif_writer *writer) {
    const encoding *job = writer->job;
    /* libaom's scale gives a far larger file than JPEG's does for the same number. */
    const int quality = job->writing.jpeg_quality * job->writing.jpeg_quality / 100;
    if (!succeeded(job, heif_context_get_encoder_for_format(writer->session, heif_compression_AV1,
                                                            &writer->encoder)))
        return false;
    struct heif_encoder *encoder = writer->encoder;
    struct heif_encoding_options *options = heif_encoding_options_alloc();
    options->save_two_colr_boxes_when_ICC_and_nclx_available = true;
    const bool ok = succeeded(job, heif_encoder_set_lossy_quality(encoder, quality)) &&
                    succeeded(job, heif_encoder_set_lossless(encoder, job->writing.is_lossless)) &&
                    succeeded(job, heif_encoder_set_parameter_boolean(encoder, "lossless-alpha", true)) &&
                    succeeded(job, heif_encoder_set_parameter_string(encoder, "chroma", "444")) &&
                    succeeded(job, heif_encoder_set_parameter_integer(encoder, "speed", SPEED)) &&
                    succeeded(job, heif_encoder_set_parameter_integer(encoder, "threads", 1)) &&
                    succeeded(job, heif_context_encode_image(writer->session, writer->planes, encoder,
                                                             options, &writer->coded));
    heif_encoding_options_free(options);
    return ok && pause_between_steps(job->context, 1, job->error);
}

static bool write_metadata(const avif_writer *writer) {
    encoding *job = writer->job;
    const exif_needs needs = {1, .holds_resolution = true, .holds_comments = true,
                              .swaps_resolution = picture_is_transposed(job->picture->orientation),
                              .max_bytes = INT32_MAX};
    const size_t xmp_size = job->writing.strip_metadata ? 0 : job->metadata->xmp.size;
    byte_buffer exif = {0}, xmp = {0};
    bool ok =
        exif_block(job, &needs, &exif) && buffer_append(&xmp, job->metadata->xmp.bytes, xmp_size, job->error);
    metadata_mark_xmp_upright(&xmp);
    ok = ok &&
         (exif.size == 0 || succeeded(job, heif_context_add_exif_metadata(writer->session, writer->coded,
                                                                          exif.bytes, (int)exif.size))) &&
         (xmp.size == 0 || succeeded(job, heif_context_add_XMP_metadata(writer->session, writer->coded,
                                                                        xmp.bytes, (int)xmp.size)));
    buffer_free(&exif);
    buffer_free(&xmp);
    return ok;
}

static struct heif_error take_bytes(struct heif_context *session, const void *bytes, size_t size,
                                    void *owner) {
    (void)session;
    encoding *job = owner;
    const bool ok = buffer_append(&job->file, bytes, size, job->error);
    return (struct heif_error){ok ? heif_error_Ok : heif_error_Memory_allocation_error, .message = ""};
}

bool write_avif(encoding *job) {
    avif_writer writer = {job, .session = heif_session_open()};
    const bool ok =
        write_planes(&writer) && write_colour(&writer) && compress_planes(&writer) &&
        write_metadata(&writer) &&
        succeeded(job, heif_context_write(writer.session, &(struct heif_writer){1, take_bytes}, job));
    heif_image_handle_release(writer.coded);
    heif_image_release(writer.planes);
    heif_encoder_release(writer.encoder);
    heif_context_free(writer.session);
    return ok;
}
