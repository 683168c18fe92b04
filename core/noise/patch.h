/* Tells patches that may hold noise from those that a program drew or a sensor saturated. */
#ifndef MRF_NOISE_PATCH_H
#define MRF_NOISE_PATCH_H

#define MRF_PATCH_SIDE 16

typedef struct {
    int width, height, channels;
    float rows[MRF_PATCH_SIDE][MRF_PATCH_SIDE * 3];
} mrf_patch;

typedef enum {
    MRF_PATCH_NATURAL,
    MRF_PATCH_QUIET, /* smooth but for rounding: a sign that there is no noise */
    MRF_PATCH_CONSTANT,
    MRF_PATCH_DRAWN, /* partly flat: text, a drawing, or the edge of a border */
    MRF_PATCH_MISSING,
    MRF_PATCH_KINDS
} mrf_patch_kind;

mrf_patch_kind mrf_patch_kind_of(const mrf_patch *patch);

#endif
