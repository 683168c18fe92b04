#include "server/image/colour.h"

#include "core/restore/samples.h"

#define PIXELS_A_TASK 65536

typedef struct {
    const mrf_image *inks;
    mrf_image *screen;
    cmsHTRANSFORM transform; /* NULL where the file has no profile */
} ink_conversion;

static uint32_t sample_at(const mrf_image *image, size_t index) {
    return image->type == MRF_U8 ? ((const uint8_t *)image->samples)[index]
                                 : ((const uint16_t *)image->samples)[index];
}

static void set_sample(mrf_image *image, size_t index, uint32_t value) {
    if (image->type == MRF_U8)
        ((uint8_t *)image->samples)[index] = (uint8_t)value;
    else
        ((uint16_t *)image->samples)[index] = (uint16_t)value;
}

static uint32_t full_scale(const mrf_image *image) {
    return image->type == MRF_U8 ? UINT8_MAX : UINT16_MAX;
}

static size_t pixels_of(const mrf_image *image) {
    return (size_t)image->width * (size_t)image->height;
}

/* Without a profile, viewers let each ink and black filter white light. */
static void multiply_inks(const mrf_image *inks, mrf_image *screen, size_t pixel) {
    const uint32_t full = full_scale(inks);
    const size_t from = pixel * (size_t)inks->channels;
    const size_t to = pixel * (size_t)screen->channels;
    const uint32_t light = full - sample_at(inks, from + 3);
    for (size_t channel = 0; channel < 3; channel++)
        set_sample(screen, to + channel,
                   ((full - sample_at(inks, from + channel)) * light + full / 2) / full);
    if (inks->has_alpha)
        set_sample(screen, to + 3, sample_at(inks, from + 4));
}

static void convert_inks(void *argument, size_t index, void *scratch) {
    (void)scratch;
    const ink_conversion *conversion = argument;
    const mrf_image *inks = conversion->inks;
    const size_t first = index * PIXELS_A_TASK;
    const size_t left = pixels_of(inks) - first;
    const size_t count = left < PIXELS_A_TASK ? left : PIXELS_A_TASK;
    const size_t step = first * mrf_sample_bytes(inks->type);
    if (conversion->transform)
        cmsDoTransform(conversion->transform, (const char *)inks->samples + step * (size_t)inks->channels,
                       (char *)conversion->screen->samples + step * (size_t)conversion->screen->channels,
                       (cmsUInt32Number)count);
    else
        for (size_t pixel = first; pixel < first + count; pixel++)
            multiply_inks(inks, conversion->screen, pixel);
}

/* NULL for a profile that cannot be used, which viewers ignore too. */
static cmsHTRANSFORM ink_transform(const byte_buffer *profile, const mrf_image *inks) {
    if (!colour_profile_fits(profile->bytes, profile->size, 4))
        return NULL;
    const cmsUInt32Number storage =
        BYTES_SH(inks->type == MRF_U8 ? 1 : 2) | EXTRA_SH(inks->has_alpha ? 1 : 0);
    cmsHPROFILE from = cmsOpenProfileFromMem(profile->bytes, (cmsUInt32Number)profile->size);
    cmsHPROFILE to = cmsCreate_sRGBProfile();
    cmsHTRANSFORM transform = NULL;
    if (from && to)
        transform = cmsCreateTransform(from, COLORSPACE_SH(PT_CMYK) | CHANNELS_SH(4) | storage, to,
                                       COLORSPACE_SH(PT_RGB) | CHANNELS_SH(3) | storage, INTENT_PERCEPTUAL,
                                       cmsFLAGS_NOCACHE | cmsFLAGS_COPY_ALPHA);
    if (from)
        cmsCloseProfile(from);
    if (to)
        cmsCloseProfile(to);
    return transform;
}

static bool inks_to_screen(decoding *job, mrf_image *page) {
    if ((page->type != MRF_U8 && page->type != MRF_U16) || page->channels - page->has_alpha != 4)
        return mrf_fail(
            job->error, MRF_INVALID,
            "CMYK with further inks, or deeper than 16 bits, can only stay as it is; use format tiff");
    mrf_image screen = *page;
    screen.channels--;
    job->working_bytes += pixels_of(page) * (size_t)page->channels * mrf_sample_bytes(page->type);
    if (job->is_probe) {
        *page = screen;
        return true;
    }
    if (!mrf_image_allocate(&screen, job->error))
        return false;
    errno = 0;
    ink_conversion conversion = {page, &screen, ink_transform(&job->picture->metadata->icc_profile, page)};
    const size_t tasks = (pixels_of(page) + PIXELS_A_TASK - 1) / PIXELS_A_TASK;
    const bool ok = (conversion.transform || memory_sufficed(job->error)) &&
                    mrf_parallel(job->context, (mrf_loop){tasks, 0, convert_inks, &conversion}, job->error);
    if (conversion.transform)
        cmsDeleteTransform(conversion.transform);
    mrf_image_free(page);
    *page = screen;
    return ok;
}

/* Inverts all but alpha: floats about their nominal range of 0 to 1, integers about their whole range. */
static void invert(mrf_image *page) {
    const size_t width = mrf_sample_bytes(page->type);
    const size_t channels = (size_t)page->channels;
    for (size_t pixel = 0; pixel < pixels_of(page); pixel++) {
        for (size_t at = pixel * channels; at < (pixel + 1) * channels - page->has_alpha; at++) {
            if (page->type == MRF_F32)
                ((float *)page->samples)[at] = 1 - ((float *)page->samples)[at];
            else if (page->type == MRF_F64)
                ((double *)page->samples)[at] = 1 - ((double *)page->samples)[at];
            else
                for (size_t byte = at * width; byte < (at + 1) * width; byte++)
                    ((uint8_t *)page->samples)[byte] ^= UINT8_MAX;
        }
    }
}

static bool destination_holds_colour(const decoding *job) {
    const picture_format_traits *traits = picture_format_traits_of(job->reading.destination);
    const picture *decoded = job->picture;
    return decoded->colour == PICTURE_SCREEN || traits->holds_stacks ||
           (decoded->colour == PICTURE_CMYK && traits->holds_cmyk);
}

bool colour_make_screen(decoding *job, mrf_image *page, picture_colour colour) {
    if (colour == PICTURE_WHITE_IS_ZERO && !job->is_probe)
        invert(page);
    if (colour == PICTURE_WHITE_IS_ZERO)
        page->nodata = mrf_nominal_range(page->type).low + mrf_nominal_range(page->type).high - page->nodata;
    page->has_nodata &= colour != PICTURE_CMYK;
    return colour != PICTURE_CMYK || inks_to_screen(job, page);
}

bool colour_suit_destination(decoding *job) {
    picture *decoded = job->picture;
    if (destination_holds_colour(job))
        return true;
    for (int index = 0; index < decoded->page_count; index++)
        if (!colour_make_screen(job, &decoded->pages[index], decoded->colour))
            return false;
    decoded->colour = PICTURE_SCREEN;
    return true;
}

bool colour_unpremultiply(const mrf_image *page, mrf_image *straight, mrf_error *error) {
    *straight = *page;
    straight->is_premultiplied = false;
    if (!mrf_image_allocate(straight, error))
        return false;
    const uint32_t full = full_scale(page);
    const size_t channels = (size_t)page->channels;
    for (size_t pixel = 0; pixel < pixels_of(page); pixel++) {
        const size_t last = (pixel + 1) * channels - 1;
        const uint32_t alpha = sample_at(page, last);
        for (size_t at = pixel * channels; at < last; at++) {
            const uint32_t value = alpha ? (sample_at(page, at) * full + alpha / 2) / alpha : 0;
            set_sample(straight, at, value < full ? value : full);
        }
        set_sample(straight, last, alpha);
    }
    return true;
}
