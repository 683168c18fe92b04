#include "core/cd/patches.h"

#include "core/base/numbers.h"
#include "core/train/example.h"

void mrf_cut_grey_patch(const mrf_source *picture, int side, mrf_random *random, float *patch) {
    const mrf_source grey = picture->channels == 1 ? *picture : mrf_brightness_source(picture);
    const int left = mrf_random_below(random, mrf_max(grey.width - side, 0) + 1);
    const int top = mrf_random_below(random, mrf_max(grey.height - side, 0) + 1);
    for (int y = 0; y < side; y++)
        mrf_source_read_mirrored(&grey, left, top + y, side, patch + (ptrdiff_t)y * side);
}

void mrf_dither_patch(const float *clean, int pixels, mrf_random *random, float *dithered) {
    for (int i = 0; i < pixels; i++)
        dithered[i] = clean[i] - clean[0] + mrf_random_uniform(random, -0.5F, 0.5F);
}
