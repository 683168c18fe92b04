#include "server/image/fits/file.h"

#include "core/base/numbers.h"

#include <math.h>
#include <string.h>

#define LEAST_SIDE 2 /* a single row is a spectrum */

bool fits_succeeded(int status, mrf_error *error) {
    if (status == 0)
        return true;
    char reason[FLEN_STATUS];
    fits_get_errstatus(status, reason);
    return status == MEMORY_ALLOCATION ? mrf_out_of_memory(error)
                                       : picture_fail_damaged(PICTURE_FITS, reason, error);
}

void fits_text(fitsfile *handle, const char *keyword, char text[FLEN_VALUE]) {
    if (fits_read_key(handle, TSTRING, keyword, text, NULL, &(int){0}))
        text[0] = '\0';
}

fits_coding fits_coding_of(mrf_sample_type type) {
    static const fits_coding codings[] = {
        [MRF_U8] = {BYTE_IMG, .scale = 1},   [MRF_I8] = {BYTE_IMG, -128, .scale = 1},
        [MRF_I16] = {SHORT_IMG, .scale = 1}, [MRF_U16] = {SHORT_IMG, 32768, .scale = 1},
        [MRF_I32] = {LONG_IMG, .scale = 1},  [MRF_U32] = {LONG_IMG, 2147483648.0, .scale = 1},
        [MRF_F32] = {FLOAT_IMG, .scale = 1}, [MRF_F64] = {DOUBLE_IMG, .scale = 1}};
    return codings[type];
}

/* Integers with any other scale or zero become the floats that they stand for. */
static mrf_sample_type type_of(const fits_coding *coding) {
    for (mrf_sample_type type = MRF_U8; type <= MRF_F64; type++)
        if (coding->bitpix == fits_coding_of(type).bitpix && coding->zero == fits_coding_of(type).zero &&
            coding->scale == 1)
            return type;
    const bool fits_float =
        coding->bitpix > 0 && coding->bitpix <= SHORT_IMG && fabs(coding->zero / coding->scale) < 1e6;
    return fits_float ? MRF_F32 : MRF_F64;
}

static bool is_among(const char *text, const char *const *words, size_t count) {
    for (size_t index = 0; index < count; index++)
        if (strcasestr(text, words[index]))
            return true;
    return false;
}

/* Pipelines put maps of errors, flags and geometry beside a picture, and name them in these ways. */
static bool is_ancillary(fitsfile *handle) {
    static const char *const parts[] = {
        "ERR", "VAR", "UNCERT", "SIGMA", "NOISE_", "RMS",  "WHT",  "WEIGHT", "DQ",   "QUAL", "FLAG", "MASK",
        "BPM", "CTX", "SAMP",   "TIME",  "EXPMAP", "AREA", "WAVE", "WCS",    "D2IM", "PSF",  "SEGM"};
    char name[FLEN_VALUE];
    fits_text(handle, "EXTNAME", name);
    return is_among(name, parts, MRF_COUNT(parts)) || strcasecmp(name, "CON") == 0 ||
           strcasecmp(name, "STAT") == 0;
}

static void read_coding(fitsfile *handle, fits_coding *coding) {
    if (fits_read_key(handle, TDOUBLE, "BZERO", &coding->zero, NULL, &(int){0}))
        coding->zero = 0;
    if (fits_read_key(handle, TDOUBLE, "BSCALE", &coding->scale, NULL, &(int){0}))
        coding->scale = 1;
    coding->has_blank =
        coding->bitpix > 0 && (!fits_read_key(handle, TLONGLONG, "BLANK", &coding->blank, NULL, &(int){0}) ||
                               !fits_read_key(handle, TLONGLONG, "ZBLANK", &coding->blank, NULL, &(int){0}));
}

static bool describe_image(fits_source *source, fits_unit *unit, mrf_error *error) {
    fitsfile *handle = source->handle;
    fits_get_img_param(handle, FITS_MAX_AXES, &unit->coding.bitpix, &unit->axis_count, unit->axes,
                       &source->status);
    double planes = 1;
    for (int axis = 2; axis < mrf_min(unit->axis_count, FITS_MAX_AXES); axis++)
        planes *= (double)unit->axes[axis];
    if (source->status || unit->axis_count < 2 || unit->axis_count > FITS_MAX_AXES || planes < 1 ||
        unit->axes[0] < LEAST_SIDE || unit->axes[1] < LEAST_SIDE ||
        (source->picture_count > 0 && is_ancillary(handle)))
        return fits_succeeded(source->status, error);
    read_coding(handle, &unit->coding);
    if (!isnormal(unit->coding.scale) || !isfinite(unit->coding.zero))
        return picture_fail_damaged(PICTURE_FITS, "its BSCALE or BZERO makes no sense", error);
    static const char *const times[] = {"TIME", "UTC", "TAI", "FRAME"};
    char third_axis[FLEN_VALUE];
    fits_text(handle, "CTYPE3", third_axis);
    const bool is_rgb =
        unit->axis_count == 3 && planes == 3 && (!*third_axis || strcasestr(third_axis, "RGB"));
    unit->is_picture = true;
    unit->is_compressed = fits_is_compressed_image(handle, &source->status);
    unit->has_frames = !*third_axis || is_among(third_axis, times, MRF_COUNT(times));
    unit->page_count = is_rgb ? 1 : (int)fmin(planes, INT32_MAX / 2);
    unit->shape =
        (mrf_image){(int)fmin((double)unit->axes[0], INT32_MAX), (int)fmin((double)unit->axes[1], INT32_MAX),
                    is_rgb ? 3 : 1, .is_rgb = is_rgb, .type = type_of(&unit->coding)};
    unit->shape.has_nodata = unit->coding.has_blank && unit->shape.type < MRF_F32;
    unit->shape.nodata = unit->shape.has_nodata ? (double)unit->coding.blank + unit->coding.zero : 0;
    char pattern[FLEN_VALUE];
    fits_text(handle, "BAYERPAT", pattern);
    unit->shape.is_mosaic = !is_rgb && strspn(pattern, "RGB") == 4;
    source->picture_count++;
    return true;
}

/* Only the padding of the last block may be missing. */
static bool is_complete(fits_source *source, const fits_unit *unit, mrf_error *error) {
    LONGLONG data = 0, end = 0;
    if (!fits_succeeded(fits_get_hduaddrll(source->handle, NULL, &data, &end, &source->status), error))
        return false;
    double needed = (double)end - (FITS_BLOCK_BYTES - 1);
    if (unit->is_picture && !unit->is_compressed)
        needed = (double)data + (double)unit->shape.width * unit->shape.height * unit->shape.channels *
                                    unit->page_count * abs(unit->coding.bitpix) / 8;
    const bool is_whole = end > (LONGLONG)source->next_header && (size_t)end <= source->size &&
                          needed <= (double)source->true_size;
    source->next_header = (size_t)end;
    return is_whole || picture_fail_damaged(PICTURE_FITS, "it ends before its data does", error);
}

/* The standard lets anything else follow the last unit. */
bool fits_source_has_more(const fits_source *source) {
    return source->unit_count == 0 ||
           (source->next_header < source->size &&
            memcmp((const char *)source->bytes + source->next_header, "XTENSION", 8) == 0);
}

bool fits_source_next(fits_source *source, fits_unit *unit, mrf_error *error) {
    *unit = (fits_unit){0};
    int kind = 0;
    return fits_succeeded(fits_movabs_hdu(source->handle, ++source->unit_count, &kind, &source->status),
                          error) &&
           (kind != IMAGE_HDU || describe_image(source, unit, error)) && is_complete(source, unit, error);
}

bool fits_source_open(const uint8_t *bytes, size_t size, fits_source *source, mrf_error *error) {
    static const uint8_t zeros[FITS_BLOCK_BYTES];
    const size_t missing = (FITS_BLOCK_BYTES - size % FITS_BLOCK_BYTES) % FITS_BLOCK_BYTES;
    *source = (fits_source){.bytes = (void *)bytes, .size = size + missing, .true_size = size};
    if (missing && !(buffer_reserve(&source->padded, source->size, error) &&
                     buffer_append(&source->padded, bytes, size, error) &&
                     buffer_append(&source->padded, zeros, missing, error)))
        return false;
    source->bytes = missing ? source->padded.bytes : source->bytes;
    /* The name is fixed, since CFITSIO finds URLs and filters in names. */
    return fits_succeeded(fits_open_memfile(&source->handle, "upload", READONLY, &source->bytes,
                                            &source->size, 0, NULL, &source->status),
                          error);
}

void fits_source_close(fits_source *source) {
    if (source->handle)
        fits_close_file(source->handle, &(int){0});
    buffer_free(&source->padded);
}
