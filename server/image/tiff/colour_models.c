#include "server/image/tiff/colour_models.h"

#include "core/restore/samples.h"

#include <lcms2.h>
#include <tiff.h>

/* L runs to the type's highest value, but to 0xff00 in the ICC's 16 bits. CIELAB stores a and b with a sign,
 * and ICCLAB from the middle of the range. */
static cmsCIELab stored_lab(const mrf_image *page, int photometric, size_t at) {
    const bool is_icc = photometric == PHOTOMETRIC_ICCLAB;
    const double step = page->type == MRF_U8 ? 1 : 256;
    const double white = is_icc ? UINT8_MAX * step : mrf_nominal_range(page->type).high;
    const double a = mrf_sample_get(page, at + 1) / step, b = mrf_sample_get(page, at + 2) / step;
    return (cmsCIELab){100 * mrf_sample_get(page, at) / white, is_icc ? a - 128 : a - 256 * (a >= 128),
                       is_icc ? b - 128 : b - 256 * (b >= 128)};
}

static float srgb_encoded(float light) {
    return light <= 0.0031308F ? 12.92F * light : 1.055F * powf(light, 1 / 2.4F) - 0.055F;
}

/* libtiff's own conversion does not adapt Lab's white, D50, to sRGB's, which leaves a yellow cast. */
void tiff_lab_to_srgb(const mrf_image *page, int photometric, size_t first, size_t count) {
    static const double from_d50[3][3] = {{3.1338561, -1.6168667, -0.4906146},
                                          {-0.9787684, 1.9161415, 0.0334540},
                                          {0.0719453, -0.2289914, 1.4052427}};
    static const cmsCIEXYZ d50 = {0.96422, 1, 0.82521};
    const double white = mrf_nominal_range(page->type).high;
    for (size_t pixel = first; pixel < first + count; pixel++) {
        const size_t at = pixel * (size_t)page->channels;
        const cmsCIELab lab = stored_lab(page, photometric, at);
        cmsCIEXYZ xyz;
        cmsLab2XYZ(&d50, &xyz, &lab);
        for (int colour = 0; colour < 3; colour++) {
            const double *weights = from_d50[colour];
            const double light = weights[0] * xyz.X + weights[1] * xyz.Y + weights[2] * xyz.Z;
            mrf_sample_set(page, at + (size_t)colour, white * srgb_encoded((float)light));
        }
    }
}

void tiff_xyz_to_linear_rgb(const float xyz[3], float rgb[3]) {
    static const float weights[3][3] = {{3.240479F, -1.537150F, -0.498535F},
                                        {-0.969256F, 1.875991F, 0.041556F},
                                        {0.055648F, -0.204043F, 1.057311F}};
    for (int colour = 0; colour < 3; colour++)
        rgb[colour] = weights[colour][0] * xyz[0] + weights[colour][1] * xyz[1] + weights[colour][2] * xyz[2];
}
