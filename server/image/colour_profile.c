#include "server/image/colour.h"

#include <lcms2.h>
#include <math.h>
#include <string.h>

#define PROFILE_HEADER_BYTES 128
#define COLOUR_SPACE_OFFSET 16
#define DATE_OFFSET 24
#define ORDINARY_GAMMA 0.45455

static const double srgb_chromaticities[8] = {0.3127, 0.3290, 0.64, 0.33, 0.30, 0.60, 0.15, 0.06};

bool colour_profile_fits(const uint8_t *profile, size_t size, int colours) {
    const char *space = colours == 1 ? "GRAY" : colours == 3 ? "RGB " : "CMYK";
    return size >= PROFILE_HEADER_BYTES && memcmp(profile + COLOUR_SPACE_OFFSET, space, 4) == 0;
}

static bool has_own_primaries(const picture_calibration *calibration) {
    for (int index = 0; calibration->chromaticities[1] > 0 && index < 8; index++)
        if (fabs(calibration->chromaticities[index] - srgb_chromaticities[index]) > 0.001)
            return true;
    return false;
}

static bool differs_from_srgb(const picture_calibration *calibration) {
    const bool has_own_gamma = calibration->gamma > 0 && fabs(calibration->gamma - ORDINARY_GAMMA) > 0.001;
    return !calibration->is_srgb && (has_own_gamma || has_own_primaries(calibration));
}

static cmsToneCurve *curve_of_grey_profile(const byte_buffer *profile) {
    cmsHPROFILE grey = cmsOpenProfileFromMem(profile->bytes, (cmsUInt32Number)profile->size);
    if (!grey)
        return NULL;
    cmsToneCurve *curve = cmsDupToneCurve(cmsReadTag(grey, cmsSigGrayTRCTag));
    cmsCloseProfile(grey);
    return curve;
}

static bool save_profile(cmsHPROFILE made, byte_buffer *profile, mrf_error *error) {
    /* The present time would make equal requests give different bytes. */
    static const uint8_t first_of_january_2000[12] = {0x07, 0xd0, 0, 1, 0, 1};
    cmsUInt32Number size = 0;
    if (!cmsSaveProfileToMem(made, NULL, &size) || !buffer_reserve(profile, size, error) ||
        !cmsSaveProfileToMem(made, profile->bytes, &size))
        return mrf_out_of_memory(error);
    profile->size = size;
    memcpy(profile->bytes + DATE_OFFSET, first_of_january_2000, sizeof first_of_january_2000);
    return true;
}

bool colour_make_profile(cmsToneCurve *curve, const double xy[8], int colours, byte_buffer *profile,
                         mrf_error *error) {
    if (!curve)
        return memory_sufficed(error);
    const cmsCIExyY white = {xy[0], xy[1], 1};
    const cmsCIExyYTRIPLE primaries = {{xy[2], xy[3], 1}, {xy[4], xy[5], 1}, {xy[6], xy[7], 1}};
    cmsToneCurve *const curves[3] = {curve, curve, curve};
    cmsHPROFILE made = colours == 1 ? cmsCreateGrayProfile(cmsD50_xyY(), curve)
                                    : cmsCreateRGBProfile(&white, &primaries, curves);
    cmsFreeToneCurve(curve);
    if (!made)
        return memory_sufficed(error);
    const bool ok = save_profile(made, profile, error);
    cmsCloseProfile(made);
    return ok;
}

bool colour_profile(const picture_metadata *metadata, int colours, byte_buffer *profile, mrf_error *error) {
    const byte_buffer *own = &metadata->icc_profile;
    const picture_calibration *calibration = &metadata->calibration;
    errno = 0;
    if (colour_profile_fits(own->bytes, own->size, colours))
        return buffer_append(profile, own->bytes, own->size, error);
    if (colours == 3 && colour_profile_fits(own->bytes, own->size, 1))
        return colour_make_profile(curve_of_grey_profile(own), srgb_chromaticities, colours, profile, error);
    if (!differs_from_srgb(calibration))
        return true;
    const double gamma = calibration->gamma > 0 ? calibration->gamma : ORDINARY_GAMMA;
    return colour_make_profile(cmsBuildGamma(NULL, 1 / gamma),
                               has_own_primaries(calibration) ? calibration->chromaticities
                                                              : srgb_chromaticities,
                               colours, profile, error);
}
