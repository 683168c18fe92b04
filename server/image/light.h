/* Linear light, and its way to an sRGB screen. */
#ifndef SERVER_IMAGE_LIGHT_H
#define SERVER_IMAGE_LIGHT_H

#include "core/base/numbers.h"

#include <stdint.h>

typedef struct {
    double rows[3][3];
} colour_matrix;

/* x and y of white, red, green and blue. */
extern const double light_srgb_primaries[8];

colour_matrix matrix_product(colour_matrix left, colour_matrix right);

/* Not finite if there is none. */
colour_matrix matrix_inverse(colour_matrix matrix);

/* From linear RGB with these primaries to XYZ. */
colour_matrix light_to_xyz(const double primaries[8]);

static inline void matrix_apply(const colour_matrix *matrix, const float from[3], float to[3]) {
    for (int c = 0; c < 3; c++) {
        const double *row = matrix->rows[c];
        to[c] = (float)(row[0] * from[0] + row[1] * from[1] + row[2] * from[2]);
    }
}

/* The 16-bit sRGB sample for each 16-bit amount of light. */
const uint16_t *light_srgb_table(void);

/* Light outside 0 to 1 is clipped. */
static inline uint16_t light_encode(const uint16_t *table, float light) {
    return table[(int)(mrf_clamp(light, 0, 1) * UINT16_MAX +
                       0.5F)]; /* NOLINT(bugprone-incorrect-roundings) */
}

#endif
