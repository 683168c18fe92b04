#include "core/frames/affine.h"

#include <math.h>

enum { TERMS = 6, ROUNDS = 5, MOST_PATCHES = 600 };

#define LARGEST_PRECISION 400.0F /* so that a few sharp things that move cannot outvote the background */
#define SHIFT_RIDGE 0.5
#define SLOPE_RIDGE 4.0

/* Normal equations for a step, with the right-hand side as the last column. */
typedef double equations[TERMS][TERMS + 1];

static void add_patch(const mrf_evidence *patch, const mrf_affine *motion, const float basis[3],
                      float tolerance, equations sums) {
    const mrf_shift fitted = mrf_affine_at(motion, basis[1], basis[2]);
    const float x = patch->shift.x - fitted.x, y = patch->shift.y - fitted.y;
    const float pull[2] = {patch->xx * x + patch->xy * y, patch->xy * x + patch->yy * y};
    const float trace = patch->xx + patch->yy;
    const float misfit = 1 + (pull[0] * x + pull[1] * y) / (trace * tolerance * tolerance + 6);
    const float weight = LARGEST_PRECISION / ((trace + LARGEST_PRECISION) * misfit * misfit);
    const float precision[2][2] = {{patch->xx, patch->xy}, {patch->xy, patch->yy}};
    for (int i = 0; i < TERMS; i++) {
        for (int j = 0; j < TERMS; j++)
            sums[i][j] += weight * basis[i / 2] * basis[j / 2] * precision[i % 2][j % 2];
        sums[i][TERMS] += weight * basis[i / 2] * pull[i % 2];
    }
}

static float *term_of(mrf_affine *motion, int index) {
    return index % 2 ? &motion->terms[index / 2].y : &motion->terms[index / 2].x;
}

/* The ridge keeps a shift that nothing shows as it was, and draws such a slope to zero. */
static void take_step(equations sums, mrf_affine *motion) {
    for (int i = 0; i < TERMS; i++) {
        sums[i][i] += i < 2 ? SHIFT_RIDGE : SLOPE_RIDGE;
        sums[i][TERMS] -= i < 2 ? 0 : SLOPE_RIDGE * *term_of(motion, i);
    }
    for (int pivot = 0; pivot < TERMS; pivot++)
        for (int i = 0; i < TERMS; i++) {
            const double factor = i == pivot ? 0 : sums[i][pivot] / sums[pivot][pivot];
            for (int j = 0; j <= TERMS; j++)
                sums[i][j] -= factor * sums[pivot][j];
        }
    for (int i = 0; i < TERMS; i++)
        *term_of(motion, i) += mrf_clamp((float)(sums[i][TERMS] / sums[i][i]), -4, 4);
}

double mrf_affine_fit(const mrf_evidence *patches, int across, int down, mrf_affine *motion) {
    const int step = (int)ceil(sqrt((double)across * down / MOST_PATCHES));
    double surety = 0;
    for (int round = 0; round <= ROUNDS; round++) {
        equations sums = {0};
        for (int y = mrf_min(step, down) / 2; y < down; y += step)
            for (int x = mrf_min(step, across) / 2; x < across; x += step)
                add_patch(&patches[(size_t)y * across + x], motion,
                          (float[]){1, mrf_affine_place(x, across), mrf_affine_place(y, down)},
                          fmaxf(1.0F / (float)(1 << round), 0.1F), sums);
        if (round < ROUNDS)
            take_step(sums, motion);
        for (int i = 0; round == ROUNDS && i < TERMS * TERMS; i++)
            surety += *term_of(motion, i / TERMS) * sums[i / TERMS][i % TERMS] * *term_of(motion, i % TERMS);
    }
    return step == 1 ? surety / 4 : surety; /* adjacent patches share their samples */
}
