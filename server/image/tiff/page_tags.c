#include "server/image/tiff/page_tags.h"

#include "core/base/numbers.h"
#include "server/image/colour.h"
#include "server/image/exif.h"
#include "server/image/tiff/axes.h"
#include "server/image/tiff/nodata.h"

#include <math.h>
#include <stdlib.h>

typedef struct {
    uint16_t first, last;
} tag_range;

static bool is_among(const tag *entry, const tag_range *ranges, size_t count) {
    for (size_t index = 0; entry->group == TAGS_MAIN && index < count; index++)
        if (entry->id >= ranges[index].first && entry->id <= ranges[index].last)
            return true;
    return false;
}

bool tag_outlives_samples(const tag *entry) {
    static const tag_range tied[] = {
        {TIFFTAG_IMAGEWIDTH, TIFFTAG_FILLORDER},
        {TIFFTAG_STRIPOFFSETS, TIFFTAG_STRIPOFFSETS},
        {TIFFTAG_SAMPLESPERPIXEL, TIFFTAG_MAXSAMPLEVALUE},
        {TIFFTAG_PLANARCONFIG, TIFFTAG_PLANARCONFIG},
        {TIFFTAG_FREEOFFSETS, TIFFTAG_GROUP4OPTIONS},
        {TIFFTAG_PREDICTOR, TIFFTAG_PREDICTOR},
        {TIFFTAG_TILEWIDTH, TIFFTAG_SUBIFD},
        {TIFFTAG_EXTRASAMPLES, TIFFTAG_SMAXSAMPLEVALUE},
        {TIFFTAG_JPEGTABLES, TIFFTAG_JPEGTABLES},
        {TIFFTAG_JPEGPROC, TIFFTAG_REFERENCEBLACKWHITE},
        {TIFFTAG_MATTEING, TIFFTAG_TILEDEPTH},
        {TAG_METAMORPH_FIRST, TAG_METAMORPH_LAST},
        {TAG_ZEISS_LSM, TAG_ZEISS_LSM},
        {TAG_PHOTOSHOP_LAYERS, TAG_PHOTOSHOP_LAYERS},
        {TIFFTAG_LERC_PARAMETERS, TIFFTAG_LERC_PARAMETERS},
    };
    return entry->type != TIFF_IFD && entry->type != TIFF_IFD8 && !is_among(entry, tied, MRF_COUNT(tied));
}

bool tag_suits_exif(const tag *entry) {
    static const tag_range apart[] = {
        {TIFFTAG_SUBFILETYPE, TIFFTAG_OSUBFILETYPE}, {TIFFTAG_PAGENUMBER, TIFFTAG_PAGENUMBER},
        {TIFFTAG_COLORMAP, TIFFTAG_COLORMAP},        {TIFFTAG_XMLPACKET, TIFFTAG_XMLPACKET},
        {TIFFTAG_ICCPROFILE, TIFFTAG_ICCPROFILE},    {TAG_IMAGEJ_SIZES, TAG_IMAGEJ_METADATA},
        {TIFFTAG_GDAL_NODATA, TIFFTAG_GDAL_NODATA},
    };
    return tag_outlives_samples(entry) && !entry->is_second && !is_among(entry, apart, MRF_COUNT(apart));
}

static bool survives_stripping(const tag *entry) {
    static const tag_range shown[] = {
        {TIFFTAG_SUBFILETYPE, TIFFTAG_SUBFILETYPE}, {TIFFTAG_ORIENTATION, TIFFTAG_ORIENTATION},
        {TIFFTAG_XRESOLUTION, TIFFTAG_YRESOLUTION}, {TIFFTAG_RESOLUTIONUNIT, TIFFTAG_TRANSFERFUNCTION},
        {TIFFTAG_WHITEPOINT, TIFFTAG_COLORMAP},     {TIFFTAG_ICCPROFILE, TIFFTAG_ICCPROFILE},
    };
    return is_among(entry, shown, MRF_COUNT(shown));
}

/* The channels that the colour model accounts for. */
static int colours_of(const encoding *job, const mrf_image *page) {
    const int channels = page->channels - page->has_alpha;
    if (job->picture->colour == PICTURE_CMYK && channels >= 4)
        return 4;
    return page->is_rgb && channels >= 3 ? 3 : 1;
}

static bool keeps_form(const page_plan *plan) {
    return plan->origin && plan->origin->channels == plan->page->channels &&
           plan->origin->type == plan->page->type;
}

static bool carry_own_tags(encoding *job, const page_plan *plan, tag_set *tags) {
    const tiff_page_metadata *origin = plan->origin;
    const axes_change change = {origin->type, plan->page->type, origin->channels != plan->page->channels,
                                .strips = job->writing.strip_metadata};
    if (!tags_copy(&origin->tags, change.strips ? survives_stripping : NULL, tags, job->error))
        return false;
    const tag *profile = tags_find(tags, TIFFTAG_ICCPROFILE);
    if (profile && !colour_profile_fits(tag_bytes(tags, profile), profile->size, colours_of(job, plan->page)))
        tags_remove(tags, TIFFTAG_ICCPROFILE);
    if (!keeps_form(plan)) {
        tags_remove(tags, TIFFTAG_COLORMAP);
        tags_remove(tags, TIFFTAG_TRANSFERFUNCTION);
    }
    return axes_carry(&origin->tags, &change, tags, job->error) &&
           nodata_carry(&origin->tags, plan->page, tags, job->error);
}

static bool carry_foreign_metadata(encoding *job, const page_plan *plan, tag_set *tags) {
    const exif_needs needs = {job->picture->orientation, .holds_resolution = true, .holds_comments = true};
    const byte_buffer *xmp = &job->metadata->xmp;
    tag_set exif = {0};
    byte_buffer profile = {0};
    const bool ok = exif_tags(job, &needs, &exif) && tags_copy(&exif, tag_suits_exif, tags, job->error) &&
                    colour_profile(job->metadata, colours_of(job, plan->page), &profile, job->error) &&
                    (profile.size == 0 || tags_put(tags, TIFFTAG_ICCPROFILE, TIFF_UNDEFINED, profile.bytes,
                                                   profile.size, job->error)) &&
                    (xmp->size == 0 || job->writing.strip_metadata ||
                     tags_put(tags, TIFFTAG_XMLPACKET, TIFF_BYTE, xmp->bytes, xmp->size, job->error));
    tags_free(&exif);
    buffer_free(&profile);
    return ok;
}

static int photometric_of(const encoding *job, const page_plan *plan) {
    const int colours = colours_of(job, plan->page);
    if (plan->is_mask)
        return PHOTOMETRIC_MASK;
    if (colours > 1)
        return colours == 4 ? PHOTOMETRIC_SEPARATED : PHOTOMETRIC_RGB;
    if (keeps_form(plan) && plan->origin->has_lookup_table)
        return PHOTOMETRIC_PALETTE;
    return job->picture->colour == PICTURE_WHITE_IS_ZERO ? PHOTOMETRIC_MINISWHITE : PHOTOMETRIC_MINISBLACK;
}

static bool put_for_each_channel(tag_set *tags, uint16_t id, uint64_t value, uint64_t *values, size_t count,
                                 mrf_error *error) {
    for (size_t index = 0; index < count; index++)
        values[index] = value;
    return tags_put_numbers(tags, id, TIFF_SHORT, values, count, error);
}

static bool describe_channels(encoding *job, const page_plan *plan, tag_set *tags) {
    static const uint8_t formats[] = {
        [MRF_U8] = SAMPLEFORMAT_UINT,    [MRF_I8] = SAMPLEFORMAT_INT,    [MRF_U16] = SAMPLEFORMAT_UINT,
        [MRF_I16] = SAMPLEFORMAT_INT,    [MRF_U32] = SAMPLEFORMAT_UINT,  [MRF_I32] = SAMPLEFORMAT_INT,
        [MRF_F32] = SAMPLEFORMAT_IEEEFP, [MRF_F64] = SAMPLEFORMAT_IEEEFP};
    const mrf_image *page = &plan->shape;
    const size_t channels = (size_t)page->channels;
    const size_t colours = (size_t)colours_of(job, page);
    uint64_t *values = calloc(channels, sizeof *values);
    if (!values)
        return mrf_out_of_memory(job->error);
    if (page->has_alpha)
        values[plan->alpha_channel] =
            page->is_premultiplied ? EXTRASAMPLE_ASSOCALPHA : EXTRASAMPLE_UNASSALPHA;
    const bool ok =
        (channels == colours || tags_put_numbers(tags, TIFFTAG_EXTRASAMPLES, TIFF_SHORT, values + colours,
                                                 channels - colours, job->error)) &&
        put_for_each_channel(tags, TIFFTAG_BITSPERSAMPLE, 8 * mrf_sample_bytes(page->type), values, channels,
                             job->error) &&
        put_for_each_channel(tags, TIFFTAG_SAMPLEFORMAT, formats[page->type], values, channels, job->error);
    free(values);
    return ok;
}

static bool describe_layout(encoding *job, const page_plan *plan, tag_set *tags) {
    const struct {
        uint16_t id;
        TIFFDataType type;
        int value; /* 0 leaves the tag out */
    } fields[] = {
        {TIFFTAG_IMAGEWIDTH, TIFF_LONG, plan->page->width},
        {TIFFTAG_IMAGELENGTH, TIFF_LONG, plan->page->height},
        {TIFFTAG_COMPRESSION, TIFF_SHORT, plan->is_compressed ? COMPRESSION_ADOBE_DEFLATE : COMPRESSION_NONE},
        {TIFFTAG_SAMPLESPERPIXEL, TIFF_SHORT, plan->shape.channels},
        {TIFFTAG_ROWSPERSTRIP, TIFF_LONG, plan->strip_rows},
        {TIFFTAG_PLANARCONFIG, TIFF_SHORT, plan->planes > 1 ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG},
        {TIFFTAG_PREDICTOR, TIFF_SHORT, plan->has_predictor ? PREDICTOR_HORIZONTAL : 0},
    };
    for (size_t index = 0; index < MRF_COUNT(fields); index++)
        if (fields[index].value && !tags_put_number(tags, fields[index].id, fields[index].type,
                                                    (uint64_t)fields[index].value, job->error))
            return false;
    return tags_put_number(tags, TIFFTAG_PHOTOMETRIC, TIFF_SHORT, (uint64_t)photometric_of(job, plan),
                           job->error);
}

static bool describe_mask(encoding *job, const page_plan *plan, tag_set *tags) {
    const tag_set *own = &plan->origin->tags;
    const bool is_reduced = fmod(tags_number(own, TIFFTAG_SUBFILETYPE, 0), 2) == FILETYPE_REDUCEDIMAGE;
    tags->is_big_endian = own->is_big_endian;
    return tags_put_number(tags, TIFFTAG_SUBFILETYPE, TIFF_LONG, FILETYPE_MASK | is_reduced, job->error) &&
           tags_put_number(tags, TIFFTAG_BITSPERSAMPLE, TIFF_SHORT, 1, job->error) &&
           describe_layout(job, plan, tags);
}

bool page_tags(encoding *job, const page_plan *plan, tag_set *tags) {
    if (plan->is_mask)
        return describe_mask(job, plan, tags);
    return (plan->origin ? carry_own_tags(job, plan, tags) : carry_foreign_metadata(job, plan, tags)) &&
           describe_layout(job, plan, tags) && describe_channels(job, plan, tags);
}
