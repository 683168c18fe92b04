/* LibRaw subtracts black, balances and demosaics. It would cut off the noise below black, and the mean of
 * what remains would tint the shadows. So it is told a lower black, and the difference is taken off
 * afterwards. */
#include "server/image/raw/sensor.h"

#include <math.h>
#include <stdio.h>

#define XTRANS_LEAST_SIDE 512 /* that Markesteijn's method takes */
#define DHT_BYTES_A_PIXEL 13
#define DEMOSAIC_BYTES ((size_t)32 << 20)

#define BLACK_PATTERN 6 /* where it starts in LibRaw's cblack, after four colours and its own size */
#define LEAST_BAYER_FILTERS 1000

enum { DEMOSAIC_BILINEAR = 0, DEMOSAIC_PPG_OR_MARKESTEIJN = 2, DEMOSAIC_DHT = 11 };
enum { HIGHLIGHTS_CLIPPED, HIGHLIGHTS_KEPT };
enum { COLOURS_OF_CAMERA, COLOURS_OF_SRGB };

bool raw_succeeded(const decoding *job, int code) {
    switch (code) {
    case LIBRAW_SUCCESS:
        return true;
    case LIBRAW_UNSUFFICIENT_MEMORY:
        return mrf_out_of_memory(job->error);
    case LIBRAW_FILE_UNSUPPORTED:
        /* It cannot tell the two apart. */
        return mrf_fail(
            job->error, MRF_UNPROCESSABLE,
            "the camera raw file is damaged or truncated, or of a kind that LibRaw %s does not know; "
            "send a complete copy, or convert it to a DNG",
            libraw_version());
    default:
        return picture_fail_damaged(PICTURE_RAW, libraw_strerror(code), job->error);
    }
}

static bool is_resampled(const libraw_data_t *raw) {
    return raw->rawdata.ioparams.fuji_width || raw->rawdata.sizes.pixel_aspect != 1;
}

size_t sensor_working_bytes(const libraw_data_t *raw) {
    const libraw_image_sizes_t *sizes = &raw->rawdata.sizes;
    const size_t pixel_bytes = sizeof *raw->image;
    const size_t stored =
        (size_t)sizes->raw_width * sizes->raw_height * (raw->idata.filters ? 2 : pixel_bytes);
    return DEMOSAIC_BYTES + stored +
           (size_t)sizes->height * sizes->width *
               (pixel_bytes + (raw->idata.filters ? DHT_BYTES_A_PIXEL : 0));
}

/* Takes out what some levels have in common, and gives it. */
static unsigned take_common(unsigned *levels, size_t count) {
    unsigned least = count ? levels[0] : 0;
    for (size_t index = 0; index < count; index++)
        least = levels[index] < least ? levels[index] : least;
    for (size_t index = 0; index < count; index++)
        levels[index] -= least;
    return least;
}

/* LibRaw's black is the sum of a common level, one for each colour and a pattern. */
static unsigned gather_black(libraw_rawdata_t *data) {
    unsigned *levels = data->color.cblack;
    const size_t pattern_size = (size_t)levels[4] * levels[5];
    if (data->iparams.filters < LEAST_BAYER_FILTERS && data->iparams.colors < 4)
        levels[3] = levels[0]; /* unused, and yet counted */
    if (pattern_size <= LIBRAW_CBLACK_SIZE - BLACK_PATTERN)
        data->color.black += take_common(levels + BLACK_PATTERN, pattern_size);
    return data->color.black += take_common(levels, data->iparams.colors == 1 ? 1 : 4);
}

/* Many sensors are full a little below the level in LibRaw's tables, and their highlights would turn pink.
 * Such a level shows as a pile of samples at the top of the range. A DNG states its own. */
static unsigned white_level(const libraw_data_t *raw) {
    const libraw_rawdata_t *data = &raw->rawdata;
    const unsigned stated = data->color.maximum, step = stated / 512 + 1;
    if (!data->raw_image || data->iparams.dng_version || data->ioparams.fuji_width)
        return stated;
    size_t counts[512] = {0}, total = 0;
    const libraw_image_sizes_t *sizes = &data->sizes;
    for (int y = sizes->top_margin; y < mrf_min(sizes->top_margin + sizes->height, sizes->raw_height);
         y += 3) {
        const uint16_t *row = data->raw_image + (size_t)y * sizes->raw_pitch / 2;
        for (int x = sizes->left_margin; x < mrf_min(sizes->left_margin + sizes->width, sizes->raw_width);
             x++, total++)
            counts[row[x] < stated ? row[x] / step : stated / step]++;
    }
    size_t above = 0;
    for (unsigned bin = stated / step; bin > 0 && bin * step > stated * 3 / 4 && above <= total / 20000;
         bin--) {
        if (counts[bin] > total / 10000 + 8 && counts[bin] > 8 * counts[bin - 3])
            return bin == stated / step ? stated : bin * step;
        above += counts[bin];
    }
    return stated;
}

static void describe_sensor(libraw_data_t *raw, const mrf_image *page, raw_camera *camera) {
    const unsigned filters = raw->idata.filters;
    *camera = (raw_camera){.width = page->width,
                           .height = page->height,
                           .gains = {1, 1, 1},
                           .daylight = {1, 1, 1},
                           .to_srgb = {{{1, 0, 0}, {0, 1, 0}, {0, 0, 1}}},
                           .exposure = 1};
    snprintf(camera->make, sizeof camera->make, "%s", raw->idata.make);
    snprintf(camera->model, sizeof camera->model, "%s", raw->idata.model);
    const float stops = raw->color.dng_levels.baseline_exposure; /* −999 if there is none */
    if (fabsf(stops) < 16)
        camera->exposure = exp2f(stops);
    if (raw->idata.colors != 3)
        return;
    for (int c = 0; c < 3; c++) {
        if (!raw->color.as_shot_wb_applied && raw->color.pre_mul[c] > 0)
            camera->daylight[c] = raw->color.pre_mul[c];
        for (int from = 0; from < 3; from++)
            camera->to_srgb.rows[c][from] = raw->color.rgb_cam[c][from];
    }
    camera->is_bayer =
        filters > LEAST_BAYER_FILTERS && filters == (filters & 0xff) * 0x01010101U && !is_resampled(raw);
    for (int index = 0; camera->is_bayer && index < 4; index++) {
        const int colour = libraw_COLOR(raw, index / 2, index % 2);
        camera->pattern[index] = (uint8_t)(colour == 3 ? 1 : colour);
    }
}

/* After denoising, DHT is a decibel ahead of LibRaw's other methods. On X-Trans, VNG turns noise
 * into checks that pass for print. */
static int demosaic_method(const libraw_data_t *raw, const raw_camera *camera) {
    if (raw->idata.filters == LIBRAW_XTRANS && mrf_min(camera->width, camera->height) < XTRANS_LEAST_SIDE)
        return DEMOSAIC_BILINEAR;
    return camera->is_bayer ? DEMOSAIC_DHT : DEMOSAIC_PPG_OR_MARKESTEIJN;
}

/* `pedestal` is the share of LibRaw's range that lies below the true black. */
static bool set_levels(const decoding *job, libraw_data_t *raw, float *pedestal) {
    libraw_colordata_t *levels = &raw->rawdata.color;
    const unsigned black = gather_black(&raw->rawdata), white = white_level(raw);
    if (white <= black)
        return picture_fail_damaged(PICTURE_RAW, "its white level is not above its black level", job->error);
    /* A sensor of four colours is brought to sRGB's three by LibRaw, which needs the true black for that. */
    const bool has_four_colours = raw->idata.colors == 4;
    const unsigned most = has_four_colours ? 0 : (white - black) / 4, margin = black < most ? black : most;
    levels->black -= margin;
    levels->maximum = white;
    *pedestal = (float)margin / (float)(white - levels->black);
    libraw_output_params_t *settings = &raw->params;
    settings->adjust_maximum_thr = 0;
    settings->use_camera_wb = levels->cam_mul[0] > 0; /* without one, daylight serves and not a guess */
    settings->highlight = has_four_colours ? HIGHLIGHTS_CLIPPED : HIGHLIGHTS_KEPT;
    settings->output_color = has_four_colours ? COLOURS_OF_SRGB : COLOURS_OF_CAMERA;
    return true;
}

/* LibRaw has scaled each colour by its white balance, of which the largest is 1. */
static void take_samples(const libraw_data_t *raw, float pedestal, const mrf_image *page,
                         raw_camera *camera) {
    float balance[3], scales[3];
    for (int c = 0; c < 3; c++)
        balance[c] = raw->rawdata.iparams.colors == 3 ? mrf_clamp(raw->color.pre_mul[c], 0.001F, 1) : 1;
    for (int c = 0; c < 3; c++) {
        camera->gains[c] = balance[c] / fminf(balance[0], fminf(balance[1], balance[2]));
        scales[c] = 1 / (UINT16_MAX * balance[c] * (1 - pedestal));
    }
    camera_choose_coding(camera);
    const float black = pedestal / (1 - pedestal);
    for (size_t pixel = 0; pixel < (size_t)page->height * page->width; pixel++) {
        float light[3];
        for (int c = 0; c < 3; c++)
            light[c] = (float)raw->image[pixel][page->is_rgb ? c : 0] * scales[c] - black;
        camera_store(camera, light, page->channels, (uint16_t *)page->samples + pixel * page->channels);
    }
}

bool sensor_read(decoding *job, libraw_data_t *raw) {
    mrf_image *page = job->picture->pages;
    raw_camera *camera = &job->picture->metadata->camera;
    describe_sensor(raw, page, camera);
    raw->params.user_qual = demosaic_method(raw, camera);
    float pedestal = 0;
    if (!set_levels(job, raw, &pedestal) || !raw_succeeded(job, libraw_dcraw_process(raw)))
        return false;
    if (raw->sizes.width != page->width || raw->sizes.height != page->height)
        return picture_fail_damaged(PICTURE_RAW, "its pixels disagree with its header", job->error);
    if (!mrf_image_allocate(page, job->error))
        return false;
    take_samples(raw, pedestal, page, camera);
    return true;
}
