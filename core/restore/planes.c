#include "core/restore/planes_kernels.h"

#include "core/base/numbers.h"

/* From here up, 8-bit colour is rounded to the nearest: half a count is no measurable share of its light. */
#define PLAINLY_ROUNDED 32
/* A sample that is whole but for the rounding of floats stays so. */
#define DITHER_WIDTH 0.9998F

enum { DITHERED_RUN = 512 };

static size_t first_sample(const mrf_planes *planes, int x, int y) {
    return ((size_t)y * planes->image->width + x) * planes->image->channels + planes->first_channel;
}

static void read_quickly(const mrf_source *source, int x, int y, int count, float *pixels) {
    const mrf_planes *planes = source->data;
    mrf_planes_kernels_for(planes->isa)->read(planes, first_sample(planes, x, y), count, pixels);
}

static void write_quickly(const mrf_sink *sink, int x, int y, int count, const float *pixels) {
    const mrf_planes *planes = sink->data;
    mrf_planes_kernels_for(planes->isa)->write(planes, first_sample(planes, x, y), count, pixels);
}

static void read_any(const mrf_source *source, int x, int y, int count, float *pixels) {
    const mrf_planes *planes = source->data;
    size_t index = first_sample(planes, x, y);
    for (int i = 0; i < count; i++, index += planes->image->channels)
        for (int c = 0; c < planes->channels; c++) {
            const double level =
                (mrf_sample_get(planes->image, index + c) - planes->scale.offset) * planes->scale.gain;
            *pixels++ = fabs(level) <= MRF_MAX_LEVEL ? (float)level : planes->stand_in;
        }
}

static void write_any(const mrf_sink *sink, int x, int y, int count, const float *pixels) {
    const mrf_planes *planes = sink->data;
    const double step = 1 / planes->scale.gain;
    size_t index = first_sample(planes, x, y);
    for (int i = 0; i < count; i++, index += planes->image->channels)
        for (int c = 0; c < planes->channels; c++)
            mrf_sample_set(planes->image, index + c, *pixels++ * step + planes->scale.offset);
}

static bool suits_kernels(const mrf_planes *planes) {
    const mrf_sample_type type = planes->image->type;
    if (type == MRF_F32)
        return planes->scale.gain > 1e-30 && planes->scale.gain < 1e30;
    return type == MRF_U8 || type == MRF_U16;
}

mrf_source mrf_planes_source(const mrf_planes *planes) {
    return (mrf_source){planes->image->width, planes->image->height, planes->channels,
                        suits_kernels(planes) ? read_quickly : read_any, planes};
}

/* An ordered dither, whose thresholds are spread evenly over any area. */
static void write_dithered(const mrf_sink *sink, int x, int y, int count, const float *pixels) {
    const mrf_planes *planes = sink->data;
    const int channels = planes->channels;
    const float step = (float)planes->scale.gain;
    const float plain_from = planes->image->type == MRF_U8 && channels == 3
                                 ? (float)((PLAINLY_ROUNDED - planes->scale.offset) * step)
                                 : INFINITY;
    float moved[3 * DITHERED_RUN];
    for (int done = 0; done < count; done += DITHERED_RUN) {
        const int run = mrf_min(DITHERED_RUN, count - done);
        mrf_planes_kernels_for(planes->isa)
            ->dither(pixels + (size_t)done * channels, run, channels,
                     (uint32_t)(x + done) * MRF_SPREAD_ACROSS + (uint32_t)y * MRF_SPREAD_DOWN,
                     DITHER_WIDTH * step, plain_from, moved);
        (suits_kernels(planes) ? write_quickly : write_any)(sink, x + done, y, run, moved);
    }
}

mrf_sink mrf_planes_sink(mrf_planes *planes) {
    const bool dithers = planes->keeps_sums && !mrf_is_float(planes->image->type);
    return (mrf_sink){planes->image->width, planes->image->height, planes->channels,
                      dithers                 ? write_dithered
                      : suits_kernels(planes) ? write_quickly
                                              : write_any,
                      planes};
}
