/* Plain loops, specialised by type and layout so that the compiler turns the usual ones into vectors. */
#include "core/restore/planes_kernels.h"

#include "core/base/numbers.h"
#include "core/simd/vector.h"

typedef struct {
    mrf_sample_type type;
    bool is_writing;
    void *samples;
    float *levels;
    float offset, gain, stand_in;
} conversion;

MRF_INLINE float level_of(conversion run, size_t index) {
    const float sample = run.type == MRF_U8    ? (float)((const uint8_t *)run.samples)[index]
                         : run.type == MRF_U16 ? (float)((const uint16_t *)run.samples)[index]
                                               : ((const float *)run.samples)[index];
    const float level = (sample - run.offset) * run.gain;
    return run.type != MRF_F32 || islessequal(fabsf(level), MRF_MAX_LEVEL) ? level : run.stand_in;
}

/* Adding 1.5 · 2²³ leaves the nearest integer in a float's last bits, and floats order as their bits do.
 * With no conversion that could trap, the compiler is free to use vectors. */
MRF_INLINE int32_t round_into(float sample, int32_t most) {
    const int32_t zero = 0x4B400000;
    const union {
        float value;
        int32_t bits;
    } sum = {sample + 0x1.8p23F};
    const int32_t bits = sum.bits < zero ? zero : sum.bits;
    return (bits > zero + most ? zero + most : bits) - zero;
}

MRF_INLINE void convert_one(conversion run, size_t sample, size_t level) {
    if (!run.is_writing) {
        run.levels[level] = level_of(run, sample);
        return;
    }
    const float value = run.levels[level] * run.gain + run.offset;
    if (run.type == MRF_U8)
        ((uint8_t *)run.samples)[sample] = (uint8_t)round_into(value, UINT8_MAX);
    else if (run.type == MRF_U16)
        ((uint16_t *)run.samples)[sample] = (uint16_t)round_into(value, UINT16_MAX);
    else
        ((float *)run.samples)[sample] = value;
}

MRF_INLINE void convert_pixels(conversion run, size_t count, size_t stride, size_t channels) {
    for (size_t i = 0; i < count; i++) {
        for (size_t c = 0; c < channels; c++)
            convert_one(run, i * stride + c, i * channels + c);
    }
}

/* The compiler's own loop over bytes would leave a short run to its scalar remainder. */
MRF_INLINE void convert_contiguous(conversion run, size_t count) {
    enum { CHUNK = 16 };
    size_t done = 0;
    for (; count < 4 * CHUNK && done + CHUNK <= count; done += CHUNK) {
        for (size_t i = 0; i < CHUNK; i++)
            convert_one(run, done + i, done + i);
    }
    for (size_t i = done; i < count; i++)
        convert_one(run, i, i);
}

MRF_INLINE void convert_type(const mrf_planes *planes, size_t first, size_t count, conversion run,
                             mrf_sample_type type) {
    const size_t stride = (size_t)planes->image->channels, channels = (size_t)planes->channels;
    run.type = type;
    run.samples = (char *)planes->image->samples + first * (type == MRF_U8 ? 1 : type == MRF_U16 ? 2 : 4);
    if (stride == channels)
        convert_contiguous(run, count * channels);
    else if (channels == 1)
        convert_pixels(run, count, stride, 1);
    else
        convert_pixels(run, count, stride, 3);
}

MRF_INLINE void convert(const mrf_planes *planes, size_t first, int count, float *levels, bool is_writing) {
    const conversion run = {.is_writing = is_writing,
                            .levels = levels,
                            .offset = (float)planes->scale.offset,
                            .gain = (float)(is_writing ? 1 / planes->scale.gain : planes->scale.gain),
                            .stand_in = planes->stand_in};
    if (planes->image->type == MRF_U8)
        convert_type(planes, first, (size_t)count, run, MRF_U8);
    else if (planes->image->type == MRF_U16)
        convert_type(planes, first, (size_t)count, run, MRF_U16);
    else
        convert_type(planes, first, (size_t)count, run, MRF_F32);
}

static void read_levels(const mrf_planes *planes, size_t first, int count, float *levels) {
    convert(planes, first, count, levels, false);
}

static void write_levels(const mrf_planes *planes, size_t first, int count, const float *levels) {
    convert(planes, first, count, (float *)levels, true);
}

MRF_INLINE void dither_with(const float *restrict levels, int count, const int channels, uint32_t phase,
                            float width, float plain_from, float *restrict moved) {
    for (int i = 0; i < count; i++, phase += MRF_SPREAD_ACROSS) {
        const float shift = (float)(int32_t)phase * (0x1p-32F * width);
        for (int c = 0; c < channels; c++)
            moved[i * channels + c] =
                levels[i * channels + c] + shift * (float)isless(levels[i * channels + c], plain_from);
    }
}

static void dither(const float *levels, int count, int channels, uint32_t phase, float width,
                   float plain_from, float *moved) {
    if (channels == 1)
        dither_with(levels, count, 1, phase, width, plain_from, moved);
    else
        dither_with(levels, count, 3, phase, width, plain_from, moved);
}

const mrf_planes_kernels MRF_KERNELS(mrf_planes_kernels) = {read_levels, write_levels, dither};
