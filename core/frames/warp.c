#include "core/frames/warp.h"

#include <string.h>

#define TOLERATED_OVERHANG 1.0F /* in pixels, beyond the neighbour's edge */

static bool is_shown(const mrf_neighbour *neighbour, int left, int top, mrf_shift shift) {
    const int width = neighbour->source.width, height = neighbour->source.height;
    if (fmaxf(-shift.x - (float)left, shift.x + (float)mrf_min(left + MRF_PATCH - width, 0)) >
            TOLERATED_OVERHANG ||
        fmaxf(-shift.y - (float)top, shift.y + (float)mrf_min(top + MRF_PATCH - height, 0)) >
            TOLERATED_OVERHANG)
        return false;
    const int reach = shift.x || shift.y ? MRF_PATCH_TAPS / 2 : 0;
    for (int y = -reach; neighbour->missing && y < MRF_PATCH + reach; y++) {
        const uint8_t *row = neighbour->missing + (size_t)mrf_mirror(top + (int)shift.y + y, height) * width;
        for (int x = -reach; x < MRF_PATCH + reach; x++)
            if (row[mrf_mirror(left + (int)shift.x + x, width)])
                return false;
    }
    return true;
}

void mrf_warp_patches(const mrf_neighbour *neighbour, const mrf_motion *motion, int row, int first, int count,
                      mrf_isa isa, float *pixels, bool *is_seen) {
    const mrf_source *source = &neighbour->source;
    const size_t step = (size_t)MRF_PATCH * source->channels, pitch = step * count;
    for (int y = 0; y < MRF_PATCH; y++)
        mrf_source_read_mirrored(source, first * MRF_PATCH, row * MRF_PATCH + y, count * MRF_PATCH,
                                 pixels + y * pitch);
    for (int i = 0; i < count; i++) {
        const mrf_shift shift = motion->shifts[(size_t)row * motion->across + first + i];
        const int left = (first + i) * MRF_PATCH, top = row * MRF_PATCH;
        is_seen[i] = is_shown(neighbour, left, top, shift);
        if (is_seen[i] && (shift.x || shift.y))
            mrf_frame_patch_kernels_for(isa)->fetch(source, left, top, shift, pixels + i * step, pitch);
    }
}
