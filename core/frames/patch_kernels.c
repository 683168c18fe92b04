#include "core/frames/patch.h"
#include "core/simd/vector.h"

#include <math.h>

enum { SAMPLES = MRF_PATCH * MRF_PATCH, VECTORS = SAMPLES / MRF_LANES };

MRF_INLINE mrf_vector load_part(const float *patch, size_t pitch, int index) {
    const float *row = patch + (size_t)(index * MRF_LANES / MRF_PATCH) * pitch;
    return mrf_load_runs((const float *const[]){row, row + pitch}, index * MRF_LANES % MRF_PATCH, MRF_PATCH);
}

MRF_INLINE mrf_vector load_moved(const float *patch, size_t pitch, int index, mrf_shift by) {
    return (1 - by.x) * (1 - by.y) * load_part(patch, pitch, index) +
           by.x * (1 - by.y) * load_part(patch + 1, pitch, index) +
           (1 - by.x) * by.y * load_part(patch + pitch, pitch, index) +
           by.x * by.y * load_part(patch + pitch + 1, pitch, index);
}

/* Sets b − a, less its mean, and returns that. */
MRF_INLINE float subtract(const float *a, const float *b, size_t pitch, mrf_shift fraction,
                          mrf_vector differences[VECTORS]) {
    mrf_vector sum = {0};
    MRF_UNROLL
    for (int i = 0; i < VECTORS; i++) {
        differences[i] = load_moved(b, pitch, i, fraction) - load_part(a, pitch, i);
        sum += differences[i];
    }
    const float mean = mrf_sum_lanes(sum) / SAMPLES;
    MRF_UNROLL
    for (int i = 0; i < VECTORS; i++)
        differences[i] -= mean;
    return mean;
}

static float cost(const float *a, const float *b, size_t pitch, mrf_shift fraction) {
    mrf_vector differences[VECTORS], sum = {0};
    subtract(a, b, pitch, fraction, differences);
    MRF_UNROLL
    for (int i = 0; i < VECTORS; i++)
        sum += differences[i] * differences[i];
    return mrf_sum_lanes(sum);
}

static mrf_comparison compare(const float *a, const float *b, size_t pitch, mrf_shift fraction) {
    mrf_vector differences[VECTORS], squares = {0}, sum = {0}, x = {0}, y = {0}, xd = {0}, yd = {0}, xx = {0},
                                     xy = {0}, yy = {0};
    const float excess = subtract(a, b, pitch, fraction, differences);
    MRF_UNROLL
    for (int i = 0; i < VECTORS; i++) {
        const mrf_vector across = 0.5F * (load_part(a + 1, pitch, i) - load_part(a - 1, pitch, i)),
                         down = 0.5F * (load_part(a + pitch, pitch, i) - load_part(a - pitch, pitch, i));
        squares += differences[i] * differences[i];
        sum += load_part(a, pitch, i);
        x += across;
        y += down;
        xd += across * differences[i];
        yd += down * differences[i];
        xx += across * across;
        xy += across * down;
        yy += down * down;
    }
    const float mean = mrf_sum_lanes(sum) / SAMPLES, across = mrf_sum_lanes(x), down = mrf_sum_lanes(y);
    /* On a steep ramp the gradients' mean is nearly all of them, and rounding must not leave less than none.
     */
    const float rounding = 1e-5F * mrf_sum_lanes(xx + yy);
    return (mrf_comparison){mrf_sum_lanes(squares),
                            {mean, mean + excess},
                            {mrf_sum_lanes(xd), mrf_sum_lanes(yd)},
                            mrf_sum_lanes(xx) - across * across / SAMPLES + rounding,
                            mrf_sum_lanes(xy) - across * down / SAMPLES,
                            mrf_sum_lanes(yy) - down * down / SAMPLES + rounding};
}

/* Keys's cubic convolution of six points, which blurs less than that of four. */
MRF_INLINE void find_taps(float fraction, float taps[MRF_PATCH_TAPS]) {
    for (int side = 0; side < 2; side++) {
        const float t = side ? 1 - fraction : fraction;
        taps[side ? 3 : 2] = (4 * t - 7) * t * t * (1.0F / 3) + 1;
        taps[side ? 4 : 1] = ((15 - 7 * t) * t - 8) * t * (1.0F / 12);
        taps[side ? 5 : 0] = (t - 1) * (t - 1) * t * (1.0F / 12);
    }
}

MRF_INLINE void interpolate(const mrf_source *source, int left, int top, mrf_shift fraction,
                            float *restrict to, size_t pitch, const size_t channels) {
    enum { SIDE = MRF_PATCH + MRF_PATCH_TAPS - 1, READ = 16 }; /* whole vectors are read the quickest */
    float across[MRF_PATCH_TAPS], down[MRF_PATCH_TAPS], read[SIDE][3 * READ], row[3 * READ];
    find_taps(fraction.x, across);
    find_taps(fraction.y, down);
    for (int y = 0; y < SIDE; y++)
        mrf_source_read_mirrored(source, left - 2, top - 2 + y, READ, read[y]);
    for (int y = 0; y < MRF_PATCH; y++, to += pitch) {
        for (size_t i = 0; i < READ * channels; i += MRF_LANES) {
            mrf_vector sum = {0};
            MRF_UNROLL
            for (int tap = 0; tap < MRF_PATCH_TAPS; tap++)
                sum += down[tap] * mrf_load(&read[y + tap][i]);
            mrf_store(&row[i], sum);
        }
        for (size_t i = 0; i < MRF_PATCH * channels; i++) {
            float sum = 0;
            MRF_UNROLL
            for (size_t tap = 0; tap < MRF_PATCH_TAPS; tap++)
                sum += across[tap] * row[i + tap * channels];
            to[i] = sum;
        }
    }
}

static void fetch(const mrf_source *source, int x, int y, mrf_shift shift, float *to, size_t pitch) {
    const mrf_shift whole = {floorf(shift.x), floorf(shift.y)},
                    fraction = {shift.x - whole.x, shift.y - whole.y};
    if (source->channels == 1)
        interpolate(source, x + (int)whole.x, y + (int)whole.y, fraction, to, pitch, 1);
    else
        interpolate(source, x + (int)whole.x, y + (int)whole.y, fraction, to, pitch, 3);
}

const mrf_frame_patch_kernels MRF_KERNELS(mrf_frame_patch_kernels) = {cost, compare, fetch};
