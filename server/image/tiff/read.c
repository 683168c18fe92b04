/* libtiff judges each directory and decompresses the samples. The tags that travel on are read beside it,
 * since it cannot hand over those that it does not know. */
#include "server/image/colour.h"
#include "server/image/tiff/axes.h"
#include "server/image/tiff/layout.h"
#include "server/image/tiff/lsm.h"
#include "server/image/tiff/page_tags.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PADDING_FACTOR 8
#define LARGE_TILE_PIXELS (4096.0 * 4096)

typedef struct {
    decoding *job;
    tag_file file;
    tag_set first_tags;
    stack_axes axes;
    byte_buffer layouts; /* one for each page */
    byte_buffer masks;   /* their layouts */
    size_t tag_bytes;    /* of all directories so far */
    double padded_pixels;
    int directories;
} tiff_reader;

static bool is_preview(const tag_set *tags) {
    return fmod(tags_number(tags, TIFFTAG_SUBFILETYPE, 0), 2) == FILETYPE_REDUCEDIMAGE ||
           tags_number(tags, TIFFTAG_OSUBFILETYPE, 0) == OFILETYPE_REDUCEDIMAGE;
}

/* Most raw files are TIFFs whose first page is a preview, with the sensor's data elsewhere. */
static bool check_kind(const tiff_reader *reader, const tag_set *tags) {
    mrf_error *error = reader->job->error;
    const tag *metamorph = tags_find(tags, TAG_METAMORPH_PLANES);
    if (is_preview(tags) && tags_find(tags, TIFFTAG_SUBIFD))
        return picture_fail_unsupported("a camera raw file (such as NEF or ARW)", error);
    if (metamorph && metamorph->size > tag_type_bytes(metamorph->type))
        return picture_fail_unsupported("a MetaMorph (STK) stack", error);
    return true;
}

static bool take_tag(const tag_set *tags, uint16_t id, byte_buffer *value, mrf_error *error) {
    const tag *entry = tags_find(tags, id);
    return !entry || buffer_append(value, tag_bytes(tags, entry), entry->size, error);
}

static bool read_first_tags(tiff_reader *reader) {
    picture_metadata *metadata = reader->job->picture->metadata;
    mrf_error *error = reader->job->error;
    tag_set *tags = &reader->first_tags;
    return tags_read(&reader->file, reader->file.first_directory, tags, error) && check_kind(reader, tags) &&
           axes_read(tags, &reader->axes, error) && tags_copy(tags, tag_suits_exif, &metadata->tags, error) &&
           take_tag(tags, TIFFTAG_ICCPROFILE, &metadata->icc_profile, error) &&
           take_tag(tags, TIFFTAG_XMLPACKET, &metadata->xmp, error);
}

static bool remember_page(tiff_reader *reader, const tiff_layout *layout, const tag_set *tags) {
    picture_metadata *metadata = reader->job->picture->metadata;
    const int index = metadata->tiff_page_count;
    tiff_page_metadata *pages = reallocarray(metadata->tiff_pages, (size_t)index + 1, sizeof *pages);
    if (!pages)
        return mrf_out_of_memory(reader->job->error);
    metadata->tiff_pages = pages;
    metadata->tiff_page_count++;
    const bool is_palette = layout->photometric == PHOTOMETRIC_PALETTE;
    pages[index] = (tiff_page_metadata){
        .channels = layout->stored_channels,
        .type = layout->shape.type,
        .alpha_channel = layout->alpha_channel,
        .channel = axis_place(reader->axes.channels, index),
        .track = axes_track(&reader->axes, index),
        .is_planar = layout->planes > 1,
        .is_compressed = layout->compression != COMPRESSION_NONE,
        .is_deflated_with_predictor = tiff_is_deflate(layout->compression) &&
                                      tags_number(tags, TIFFTAG_PREDICTOR, PREDICTOR_NONE) != PREDICTOR_NONE,
        .has_lookup_table = is_palette && layout->coding != CODING_PALETTE,
    };
    return reader->job->is_probe ||
           tags_copy(tags, tag_outlives_samples, &pages[index].tags, reader->job->error);
}

/* Tiles are decoded whole, however little of them the page covers. */
static bool check_padding(tiff_reader *reader, const tiff_layout *layout) {
    const decoding *job = reader->job;
    const double pixels = (double)layout->shape.width * layout->shape.height;
    const double tile_pixels = (double)layout->block_width * layout->block_height;
    reader->padded_pixels += tiff_padded_pixels(layout) * decoding_pixel_weight(&layout->shape);
    if (tile_pixels <= LARGE_TILE_PIXELS + PADDING_FACTOR * pixels &&
        reader->padded_pixels <= LARGE_TILE_PIXELS + PADDING_FACTOR * (double)job->reading.limits.max_pixels)
        return true;
    return mrf_fail(
        job->error, MRF_TOO_LARGE,
        "the TIFF's tiles are far larger than its pages; save it with smaller tiles, or in strips");
}

/* A mask belongs to the latest page of its size. */
static bool add_mask(tiff_reader *reader, tiff_layout *mask) {
    picture *decoded = reader->job->picture;
    tiff_layout *layouts = (tiff_layout *)reader->layouts.bytes;
    mask->page = decoded->page_count - 1;
    while (mask->page >= 0 && (layouts[mask->page].shape.width != mask->shape.width ||
                               layouts[mask->page].shape.height != mask->shape.height))
        mask->page--;
    if (mask->page < 0 || layouts[mask->page].shape.has_alpha)
        return picture_fail_unsupported("a TIFF with a mask for no page of its size, or for one with alpha",
                                        reader->job->error);
    tiff_layout *layout = &layouts[mask->page];
    tiff_page_metadata *origin = &decoded->metadata->tiff_pages[mask->page];
    origin->alpha_channel = layout->alpha_channel = layout->shape.channels++;
    origin->channels++;
    origin->has_mask = layout->shape.has_alpha = true;
    decoded->pages[mask->page] = layout->shape;
    reader->job->working_bytes += tiff_working_bytes(layout);
    return buffer_append(&reader->masks, mask, sizeof *mask, reader->job->error);
}

static const char *part_left_out(const tag_set *tags) {
    if (tags_find(tags, TAG_PHOTOSHOP_LAYERS))
        return "Photoshop layers";
    if (tags_find(tags, TIFFTAG_SUBIFD))
        return "pyramid levels or other sub-images";
    if (tags_find(tags, TAG_ZEISS_LSM))
        return "Zeiss LSM scan settings";
    return tags_find(tags, TAG_METAMORPH_FIRST) ? "MetaMorph metadata" : NULL;
}

static bool add_page(tiff_reader *reader, const tiff_handle *handle, const tag_set *tags) {
    decoding *job = reader->job;
    const bool stays_tiff = job->reading.destination == PICTURE_TIFF;
    picture_metadata *metadata = job->picture->metadata;
    if (part_left_out(tags))
        metadata->left_out = part_left_out(tags);
    const bool keeps_previews =
        stays_tiff && !job->reading.drops_previews && !tags_find(&reader->first_tags, TAG_ZEISS_LSM);
    if (is_preview(tags) && job->picture->page_count > 0 && !keeps_previews) {
        metadata->left_out = metadata->left_out ? metadata->left_out : "pyramid levels or previews";
        return true;
    }
    /* ImageJ's palette is false colour laid over measurements. */
    const bool keeps_indices = stays_tiff && reader->axes.kind == AXES_IMAGEJ;
    tiff_layout layout;
    if (!tiff_layout_read(handle, tags, keeps_indices, &layout, job->error) ||
        (layout.coding != CODING_MASK && !decoding_add_page(job, layout.shape)) ||
        !check_padding(reader, &layout))
        return false;
    if (job->working_bytes < tiff_working_bytes(&layout))
        job->working_bytes = tiff_working_bytes(&layout);
    if (layout.coding == CODING_MASK)
        return add_mask(reader, &layout);
    layout.page = job->picture->page_count - 1;
    job->picture->is_lossless &=
        layout.compression != COMPRESSION_JPEG && layout.compression != COMPRESSION_OJPEG;
    return buffer_append(&reader->layouts, &layout, sizeof layout, job->error) &&
           remember_page(reader, &layout, tags);
}

static bool read_directory(tiff_reader *reader, const tiff_handle *handle) {
    decoding *job = reader->job;
    tag_set tags = {0};
    bool ok = tags_read(&reader->file, TIFFCurrentDirOffset(handle->tiff), &tags, job->error);
    reader->tag_bytes += tags.values.size + tags.entries.size / 4;
    if (ok && reader->tag_bytes > job->size + METADATA_MAX_GROWTH)
        ok = mrf_fail(job->error, MRF_TOO_LARGE,
                      "the TIFF's pages repeat more than %zu MB of metadata; save it without",
                      METADATA_MAX_GROWTH >> 20);
    ok = ok && decoding_allows_pages(job, ++reader->directories) && add_page(reader, handle, &tags);
    tags_free(&tags);
    return ok;
}

static bool read_directories(tiff_reader *reader) {
    decoding *job = reader->job;
    tiff_handle handle;
    bool ok =
        tiff_open(job, reader->file.first_directory, &handle, job->error) && read_directory(reader, &handle);
    while (ok && !TIFFLastDirectory(handle.tiff))
        ok = (TIFFReadDirectory(handle.tiff) || tiff_fail(&handle, job->error)) &&
             read_directory(reader, &handle);
    tiff_close(&handle);
    if (ok && reader->directories == 1 && reader->axes.hides_pages)
        return picture_fail_unsupported("a TIFF stack that describes only its first page", job->error);
    return ok;
}

/* A picture has one colour model, so pages that disagree all become ordinary grey or RGB. */
static bool settle_colour(decoding *job, const tiff_layout *layouts) {
    picture *decoded = job->picture;
    bool is_mixed = false;
    for (int index = 0; index < decoded->page_count; index++)
        is_mixed |= layouts[index].colour != layouts[0].colour;
    for (int index = 0; is_mixed && index < decoded->page_count; index++)
        if (!colour_make_screen(job, &decoded->pages[index], layouts[index].colour))
            return false;
    decoded->colour = is_mixed ? PICTURE_SCREEN : layouts[0].colour;
    return true;
}

static bool read_pages(decoding *job, const tiff_layout *layouts, size_t count) {
    for (int index = 0; index < job->picture->page_count; index++)
        if (!mrf_image_allocate(&job->picture->pages[index], job->error))
            return false;
    return tiff_read_samples(job, layouts, count);
}

bool read_tiff(decoding *job) {
    tiff_reader reader = {.job = job};
    if (!tag_file_open(job->bytes, job->size, &reader.file))
        return picture_fail_damaged(PICTURE_TIFF, "it ends in its header", job->error);
    job->picture->is_lossless = true;
    job->picture->metadata->is_bigtiff = reader.file.is_bigtiff;
    bool ok = read_first_tags(&reader) && read_directories(&reader) &&
              lsm_restate(&reader.first_tags, job->picture, job->error) &&
              buffer_append(&reader.layouts, reader.masks.bytes, reader.masks.size, job->error);
    const tiff_layout *layouts = (const tiff_layout *)reader.layouts.bytes;
    ok = ok && (job->is_probe || read_pages(job, layouts, reader.layouts.size / sizeof *layouts)) &&
         settle_colour(job, layouts);
    buffer_free(&reader.layouts);
    buffer_free(&reader.masks);
    tags_free(&reader.first_tags);
    return ok;
}
