#include "server/image/heif/nclx.h"

#include "core/base/memory.h"
#include "core/restore/samples.h"
#include "server/image/colour.h"
#include "server/image/light.h"

#include <string.h>

#define ROWS_A_TASK 16
#define WHITE_NITS 203.0   /* of paper in an HDR picture, by ITU-R BT.2408 */
#define HLG_PEAK_NITS 1000 /* of the display that HLG is graded on */
#define KNEE 0.6F          /* of white: light below it is left as it is */

bool nclx_take(decoding *job, const struct heif_color_profile_nclx *nclx) {
    heif_coding *coding = &job->picture->metadata->heif;
    coding->primaries = nclx->color_primaries;
    coding->transfer = nclx->transfer_characteristics;
    const int matrix = nclx->matrix_coefficients;
    const bool is_rgb = matrix == heif_matrix_coefficients_RGB_GBR;
    job->picture->is_lossless = is_rgb;
    /* libheif converts these by the wrong formula. */
    if ((matrix > heif_matrix_coefficients_ITU_R_BT_2020_2_non_constant_luminance &&
         matrix != heif_matrix_coefficients_chromaticity_derived_non_constant_luminance) ||
        (matrix == heif_matrix_coefficients_YCgCo && job->picture->pages->type != MRF_U8) ||
        (is_rgb && !nclx->full_range_flag))
        return picture_fail_unsupported("a HEIF image with an unusual colour matrix", job->error);
    if (coding->transfer == heif_transfer_characteristic_logarithmic_100 ||
        coding->transfer == heif_transfer_characteristic_logarithmic_100_sqrt10)
        return picture_fail_unsupported("a HEIF image with a logarithmic transfer curve", job->error);
    return true;
}

/* ITU-R BT.2100, tables 4 and 5. HLG gives the scene's light, from 0 to 1. */
static double perceptual_quantiser_nits(double signal) {
    const double power = pow(signal, 32.0 / 2523);
    return 10000 * pow(fmax(power - 107.0 / 128, 0) / (2413.0 / 128 - 2392.0 / 128 * power), 8192.0 / 1305);
}

static double hybrid_log_gamma_light(double signal) {
    return signal <= 0.5 ? signal * signal / 3 : (exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12;
}

typedef struct {
    const mrf_image *page;
    bool is_hlg;
    float *light; /* for each sample value */
    colour_matrix to_srgb;
} tone_mapping;

static void map_pixel(const tone_mapping *mapping, size_t first, const uint16_t *srgb) {
    float scene[3], shown[3];
    for (int c = 0; c < 3; c++)
        scene[c] = mapping->light[(int)mrf_sample_get(mapping->page, first + c)];
    matrix_apply(&mapping->to_srgb, scene, shown);
    const float luminance = 0.2627F * scene[0] + 0.678F * scene[1] + 0.0593F * scene[2];
    float gain = mapping->is_hlg ? (float)(HLG_PEAK_NITS / WHITE_NITS) * powf(luminance, 0.2F) : 1;
    /* One gain for the three channels keeps the hue. */
    const float peak = gain * fmaxf(shown[0], fmaxf(shown[1], shown[2]));
    if (peak > KNEE)
        gain *= (1 - (1 - KNEE) * (1 - KNEE) / (peak + 1 - 2 * KNEE)) / peak;
    const double scale = mrf_nominal_range(mapping->page->type).high / UINT16_MAX;
    for (int c = 0; c < 3; c++)
        mrf_sample_set(mapping->page, first + c, scale * light_encode(srgb, gain * shown[c]));
}

static void map_rows(void *argument, size_t index, void *scratch) {
    (void)scratch;
    const tone_mapping *mapping = argument;
    const mrf_image *page = mapping->page;
    const uint16_t *srgb = light_srgb_table();
    const size_t end = (size_t)mrf_min((int)(index + 1) * ROWS_A_TASK, page->height) * page->width;
    for (size_t pixel = index * ROWS_A_TASK * page->width; pixel < end; pixel++)
        map_pixel(mapping, pixel * page->channels, srgb);
}

static bool tone_map(decoding *job, bool is_hlg, const double primaries[8]) {
    const mrf_image *page = job->picture->pages;
    const int top = (int)mrf_nominal_range(page->type).high;
    tone_mapping mapping = {
        page, is_hlg, mrf_allocate((size_t)top + 1, sizeof(float)),
        matrix_product(matrix_inverse(light_to_xyz(light_srgb_primaries)), light_to_xyz(primaries))};
    if (!mapping.light)
        return mrf_out_of_memory(job->error);
    for (int value = 0; value <= top; value++)
        mapping.light[value] = (float)(is_hlg ? hybrid_log_gamma_light((double)value / top)
                                              : perceptual_quantiser_nits((double)value / top) / WHITE_NITS);
    const size_t tasks = (size_t)mrf_ceil_div(page->height, ROWS_A_TASK);
    const bool ok = mrf_parallel(job->context, (mrf_loop){tasks, 0, map_rows, &mapping}, job->error);
    mrf_free(mapping.light);
    return ok;
}

/* 0 for sRGB's curve, with which browsers also show stills that name one of the curves for video. */
static double gamma_of(int transfer) {
    switch (transfer) {
    case heif_transfer_characteristic_ITU_R_BT_470_6_System_M:
        return 2.2;
    case heif_transfer_characteristic_ITU_R_BT_470_6_System_B_G:
        return 2.8;
    case heif_transfer_characteristic_linear:
        return 1;
    case heif_transfer_characteristic_SMPTE_ST_428_1:
        return 2.6;
    default:
        return 0;
    }
}

bool nclx_suit_destination(decoding *job, const struct heif_color_profile_nclx *nclx) {
    static const double srgb_curve[] = {2.4, 1 / 1.055, 0.055 / 1.055, 1 / 12.92, 0.04045};
    picture_metadata *metadata = job->picture->metadata;
    const double stated[8] = {nclx->color_primary_white_x, nclx->color_primary_white_y,
                              nclx->color_primary_red_x,   nclx->color_primary_red_y,
                              nclx->color_primary_green_x, nclx->color_primary_green_y,
                              nclx->color_primary_blue_x,  nclx->color_primary_blue_y};
    const bool has_srgb_primaries = nclx->color_primaries <= heif_color_primaries_unspecified;
    const double *primaries = has_srgb_primaries ? light_srgb_primaries : stated;
    const int transfer = nclx->transfer_characteristics;
    const bool is_hlg = transfer == heif_transfer_characteristic_ITU_R_BT_2100_0_HLG;
    if (job->reading.destination == PICTURE_AVIF)
        return true;
    if (is_hlg || transfer == heif_transfer_characteristic_ITU_R_BT_2100_0_PQ) {
        buffer_free(&metadata->icc_profile);
        return tone_map(job, is_hlg, primaries);
    }
    const double gamma = gamma_of(transfer);
    if (metadata->icc_profile.size || (has_srgb_primaries && gamma == 0))
        return true;
    return colour_make_profile(gamma > 0 ? cmsBuildGamma(NULL, gamma)
                                         : cmsBuildParametricToneCurve(NULL, 4, srgb_curve),
                               primaries, 3, &metadata->icc_profile, job->error);
}
