/* HEIC and AVIF, which share the HEIF container. libheif joins a grid's tiles and turns the picture upright.
 */
#include "core/base/numbers.h"
#include "core/restore/samples.h"
#include "server/image/byte_order.h"
#include "server/image/heif/nclx.h"

#include <string.h>

#define MAX_BITS 16
#define WORKING_COPIES 4 /* of the samples: the codec's, and libheif's as it converts and turns them */
#define PADDING 1025     /* pixels by which tiles and blocks may overhang the picture */
#define CODEC_BYTES ((size_t)4 << 20)

typedef struct {
    decoding *job;
    int64_t position;
    bool is_decoding, is_cancelled;
    struct heif_context *session;
    struct heif_image_handle *primary;
    struct heif_color_profile_nclx *nclx; /* NULL if the file has none */
    struct heif_image *planes;
} heif_source;

static int64_t tell(void *owner) {
    return ((const heif_source *)owner)->position;
}

static int seek(int64_t position, void *owner) {
    ((heif_source *)owner)->position = position;
    return 0;
}

static int read_bytes(void *to, size_t size, void *owner) {
    heif_source *source = owner;
    const decoding *job = source->job;
    if ((uint64_t)source->position > job->size || size > job->size - (size_t)source->position)
        return 1;
    if (size)
        memcpy(to, job->bytes + source->position, size);
    source->position += (int64_t)size;
    return 0;
}

/* libheif asks this before each tile, which is the one chance to stop it. */
static enum heif_reader_grow_status has_bytes_until(int64_t end, void *owner) {
    heif_source *source = owner;
    const decoding *job = source->job;
    if ((uint64_t)end > job->size)
        return heif_reader_grow_status_size_beyond_eof;
    source->is_cancelled |= source->is_decoding && !pause_between_steps(job->context, 0, job->error);
    return source->is_cancelled ? heif_reader_grow_status_size_beyond_eof
                                : heif_reader_grow_status_size_reached;
}

static bool succeeded(const heif_source *source, struct heif_error outcome) {
    const decoding *job = source->job;
    if (outcome.code == heif_error_Ok || source->is_cancelled)
        return !source->is_cancelled;
    if (outcome.subcode == heif_suberror_Unsupported_codec)
        return picture_fail_unsupported("a HEIF image in a coding other than HEVC and AV1", job->error);
    return picture_fail_damaged(job->picture->format, outcome.message, job->error);
}

static bool open_source(heif_source *source) {
    static const struct heif_reader reader = {1, tell, read_bytes, seek, has_bytes_until};
    source->session = heif_session_open();
    /* Sizes are judged later, by the limits that every format has. */
    heif_context_set_maximum_image_size_limit(source->session, INT32_MAX);
    return succeeded(source, heif_context_read_from_reader(source->session, &reader, source, NULL)) &&
           succeeded(source, heif_context_get_primary_image_handle(source->session, &source->primary));
}

static void close_source(heif_source *source) {
    heif_image_release(source->planes);
    heif_nclx_color_profile_free(source->nclx);
    heif_image_handle_release(source->primary);
    heif_context_free(source->session);
}

static mrf_image shape_of(const struct heif_image_handle *image) {
    const bool has_alpha = heif_image_handle_has_alpha_channel(image);
    return (mrf_image){heif_image_handle_get_width(image),
                       heif_image_handle_get_height(image),
                       3 + has_alpha,
                       .is_rgb = true,
                       .has_alpha = has_alpha,
                       .is_premultiplied = has_alpha && heif_image_handle_is_premultiplied_alpha(image),
                       .type = heif_image_handle_get_luma_bits_per_pixel(image) > 8 ? MRF_U16 : MRF_U8};
}

static bool read_header(heif_source *source) {
    decoding *job = source->job;
    picture_metadata *metadata = job->picture->metadata;
    const mrf_image shape = shape_of(source->primary);
    const int bits = heif_image_handle_get_luma_bits_per_pixel(source->primary);
    if (bits < 8 || bits > MAX_BITS)
        return picture_fail_damaged(job->picture->format, "it does not say how it is coded", job->error);
    /* The picture that is coded may be larger than the part of it that is shown. */
    mrf_image coded = shape;
    coded.width = heif_image_handle_get_ispe_width(source->primary);
    coded.height = heif_image_handle_get_ispe_height(source->primary);
    if (!decoding_add_page(job, coded))
        return false;
    if (shape.width < 1 || shape.height < 1 || mrf_pixel_count(&shape) > mrf_pixel_count(&coded))
        return picture_fail_damaged(job->picture->format, "its crop lies outside it", job->error);
    *job->picture->pages = shape;
    heif_context_set_maximum_image_size_limit(source->session, mrf_max(coded.width, coded.height) + PADDING);
    job->working_bytes = CODEC_BYTES + WORKING_COPIES * mrf_image_row_bytes(&coded) * (size_t)coded.height;
    if (heif_context_get_number_of_top_level_images(source->session) > 1 ||
        heif_image_handle_get_number_of_auxiliary_images(source->primary,
                                                         LIBHEIF_AUX_IMAGE_FILTER_OMIT_ALPHA) > 0)
        metadata->left_out = "further pictures";
    if (heif_image_handle_get_nclx_color_profile(source->primary, &source->nclx).code != heif_error_Ok) {
        heif_nclx_color_profile_free(source->nclx);
        source->nclx = NULL;
    }
    return !source->nclx || nclx_take(job, source->nclx);
}

/* The file's EXIF still says to turn what libheif has turned. The block is mended where it lies, since its
 * maker notes depend on their offsets. */
static void mark_exif_upright(picture_metadata *metadata) {
    const tag *turn = tags_find(&metadata->tags, TIFFTAG_ORIENTATION);
    if (!turn)
        return;
    const size_t width = tag_type_bytes(turn->type);
    number_store(metadata->exif.bytes + turn->origin, width, metadata->tags.is_big_endian, 1);
    tags_remove(&metadata->tags, TIFFTAG_ORIENTATION);
}

/* An EXIF item starts with the distance to its TIFF header. */
static bool take_exif(const decoding *job, const byte_buffer *item) {
    const size_t start = item->size < 4 ? SIZE_MAX : 4 + number_load(item->bytes, 4, true);
    return start >= item->size ||
           metadata_take_exif(job->picture, item->bytes + start, item->size - start, job->error);
}

static bool read_item(const heif_source *source, heif_item_id id, byte_buffer *item) {
    const size_t size = heif_image_handle_get_metadata_size(source->primary, id);
    if (size == 0)
        return true;
    if (!buffer_reserve(item, size, source->job->error))
        return false;
    item->size = size;
    return succeeded(source, heif_image_handle_get_metadata(source->primary, id, item->bytes));
}

static bool read_metadata(const heif_source *source) {
    const decoding *job = source->job;
    picture_metadata *metadata = job->picture->metadata;
    heif_item_id items[16];
    const int count =
        heif_image_handle_get_list_of_metadata_block_IDs(source->primary, NULL, items, MRF_COUNT(items));
    byte_buffer exif = {0};
    bool ok = true;
    for (int index = 0; ok && index < count; index++) {
        const char *type = heif_image_handle_get_metadata_type(source->primary, items[index]);
        const char *content = heif_image_handle_get_metadata_content_type(source->primary, items[index]);
        if (strcmp(type, "Exif") == 0 && exif.size == 0)
            ok = read_item(source, items[index], &exif) && take_exif(job, &exif);
        else if (strcmp(content, "application/rdf+xml") == 0 && metadata->xmp.size == 0)
            ok = read_item(source, items[index], &metadata->xmp);
    }
    buffer_free(&exif);
    mark_exif_upright(metadata);
    metadata_mark_xmp_upright(&metadata->xmp);
    byte_buffer *profile = &metadata->icc_profile;
    const size_t size = heif_image_handle_get_raw_color_profile_size(source->primary);
    if (!ok || size == 0)
        return ok;
    if (!buffer_reserve(profile, size, job->error))
        return false;
    profile->size = size;
    return succeeded(source, heif_image_handle_get_raw_color_profile(source->primary, profile->bytes));
}

/* libheif gives a monochrome picture as it is coded, perhaps in video's narrow range. */
static bool has_narrow_range(const heif_source *source) {
    struct heif_color_profile_nclx *nclx = NULL;
    const bool is_narrow = heif_image_get_nclx_color_profile(source->planes, &nclx).code == heif_error_Ok &&
                           !nclx->full_range_flag;
    heif_nclx_color_profile_free(nclx);
    return is_narrow;
}

static bool read_channel(const heif_source *source, const mrf_image *page, int channel) {
    const decoding *job = source->job;
    const bool is_grey = channel < 3 && heif_image_has_channel(source->planes, heif_channel_Y);
    const enum heif_channel plane = is_grey ? heif_channel_Y : heif_plane_of(page, channel);
    const int bits = heif_image_get_bits_per_pixel_range(source->planes, plane);
    if (heif_image_get_width(source->planes, plane) != page->width ||
        heif_image_get_height(source->planes, plane) != page->height || bits < 8 || bits > MAX_BITS)
        return picture_fail_damaged(job->picture->format, "its pixels disagree with its header", job->error);
    const bool is_narrow = is_grey && has_narrow_range(source);
    const int low = is_narrow ? 16 << (bits - 8) : 0, high = is_narrow ? 235 << (bits - 8) : (1 << bits) - 1;
    const double gain = mrf_nominal_range(page->type).high / (high - low);
    int stride;
    const uint8_t *row = heif_image_get_plane_readonly(source->planes, plane, &stride);
    size_t at = (size_t)channel;
    for (int y = 0; y < page->height; y++, row += stride)
        for (int x = 0; x < page->width; x++, at += (size_t)page->channels)
            mrf_sample_set(page, at, ((bits > 8 ? ((const uint16_t *)row)[x] : row[x]) - low) * gain);
    return pause_between_steps(job->context, (channel + 1.0) / page->channels, job->error);
}

static bool read_samples(heif_source *source) {
    mrf_image *page = source->job->picture->pages;
    source->is_decoding = true;
    /* With no colour space named, libheif gives planes of RGB, or one of grey, at the file's own depth. */
    bool ok = succeeded(source, heif_decode_image(source->primary, &source->planes, heif_colorspace_undefined,
                                                  heif_chroma_undefined, NULL)) &&
              mrf_image_allocate(page, source->job->error);
    for (int channel = 0; ok && channel < page->channels; channel++)
        ok = read_channel(source, page, channel);
    return ok && (!source->nclx || nclx_suit_destination(source->job, source->nclx));
}

/* The brands of sequences. */
static bool is_animated(const decoding *job) {
    static const char *const brands[] = {"avis", "hevc", "hevx", "msf1"};
    for (size_t index = 0; index < MRF_COUNT(brands); index++)
        if (job->size >= 12 && memcmp(job->bytes + 8, brands[index], 4) == 0)
            return true;
    return false;
}

bool read_heif(decoding *job) {
    if (is_animated(job))
        return picture_fail_animated(job->picture->format, job->error);
    heif_source source = {.job = job};
    const bool ok = open_source(&source) && read_header(&source) &&
                    (job->is_probe || (read_metadata(&source) && read_samples(&source)));
    close_source(&source);
    return ok;
}
