/* The matrix-free solver, on one plane.
 *
 * With the energy multiplied by σ², each step meets A x = D y, where A = D + Σ Fᵢᵀ wᵢ Fᵢ and D is 1 on a
 * noisy pixel. It takes a few Chebyshev iterations of the fourth kind from the current x. These need only a
 * diagonal M ≥ A: they multiply each eigenvector of M⁻¹A in the error by less than 1, so the quadratic bound
 * falls, and the energy with it. Unlike conjugate gradients they take no sums over the plane, so a pixel's
 * result depends only on its surroundings, and tiles agree where they overlap.
 *
 * M is one number, from the prior's stiffness, while A is well conditioned. Otherwise it follows the
 * weights from pixel to pixel. */
#ifndef MRF_MAP_RELAXATION_H
#define MRF_MAP_RELAXATION_H

#include "core/base/context.h"
#include "core/base/memory.h"
#include "core/cholesky/cholesky.h"
#include "core/map/bank.h"

/* D on a pixel that has no noise. */
#define MRF_HELD_PRECISION 1e30F

/* A plane has rows `stride` apart, and is zero beyond its width and in a few rows below. A row of cliques has
 * a run for each expert, `pitch` apart, each with zeros before it. */
typedef struct {
    const mrf_bank *bank;
    const mrf_map_kernels *kernels;
    int width, height, stride, pitch;
    size_t plane_floats, clique_row_floats;

    mrf_tuning tuning; /* with `iterations` decided */
    float strength;    /* σ²λ */
    float rate;        /* 1/M, or 0 where M is local */

    float *precision; /* D: the caller's to change after mrf_relaxation_clear */
    float *rates, *tension, *bound, *iterates[2];
    float *responses; /* a row of cliques */
    float *weights;   /* all rows of cliques */
} mrf_relaxation;

/* Takes its memory from the arena. To measure only, the bank needs just its `prior` and `reach`. */
mrf_relaxation mrf_relaxation_lay_out(const mrf_bank *bank, mrf_isa isa, int width, int height,
                                      mrf_arena *arena);
float *mrf_relaxation_take_plane(const mrf_relaxation *solver, mrf_arena *arena);
float *mrf_relaxation_take_cliques(const mrf_relaxation *solver, int rows, mrf_arena *arena);

/* Makes fresh memory ready, with every pixel noisy. */
void mrf_relaxation_clear(const mrf_relaxation *solver);
void mrf_relaxation_zero_plane(const mrf_relaxation *solver, float *plane);
void mrf_relaxation_zero_cliques(const mrf_relaxation *solver, float *clique_row);

/* Sets up for the noise level `tuning.sigma`. `has_gaps` says that D is not 1 everywhere in the picture. */
void mrf_relaxation_tune(mrf_relaxation *solver, mrf_tuning tuning, bool has_gaps);

/* Replaces a noisy plane with the result of all steps. Fails only when cancelled. */
bool mrf_relax(const mrf_relaxation *solver, float *plane, const mrf_context *context, mrf_error *error);

/* The same steps, each solved exactly. */
bool mrf_relax_exactly(const mrf_relaxation *solver, mrf_structure_cache *structures, float *plane,
                       const mrf_context *context, mrf_error *error);
size_t mrf_relax_exactly_bytes(const mrf_prior *prior, int width, int height);

/* Σ ‖f‖²·w over the cliques centred on each pixel of x, scaled so that a flat picture has 255. */
void mrf_relaxation_view_weights(const mrf_relaxation *solver, const float *x, float *view);

/* The pieces, which learning retraces. */

typedef struct {
    float momentum, pace;
} mrf_chebyshev;

static inline mrf_chebyshev mrf_chebyshev_at(int iteration) {
    const float k = (float)iteration;
    return (mrf_chebyshev){iteration ? (2 * k - 1) / (2 * k + 3) : 0, (8 * k + 4) / (2 * k + 3)};
}

static inline float *mrf_relaxation_weights(const mrf_relaxation *solver, int y) {
    return solver->weights + (size_t)y * solver->clique_row_floats;
}

/* The first x: the observed plane, moved by `blur` toward its blur. */
void mrf_relaxation_start(const mrf_relaxation *solver, const float *observed, float blur, float *x);

/* The responses of x's cliques in row y, times `factors` unless that is NULL. */
void mrf_relaxation_filter(const mrf_relaxation *solver, const float *x, int y, const float *factors,
                           float *responses);

/* Adds a transposed list's image of the cliques in row y to a plane. */
void mrf_relaxation_spread(const mrf_relaxation *solver, const mrf_stencil_list *list, const float *cliques,
                           int y, float *plane);

/* Sets the weights of row y from x, and leaves weight × response in `responses`. */
void mrf_relaxation_weigh(const mrf_relaxation *solver, const float *x, int y);

/* One iteration of a step. The first sets the weights, and does not read `previous`, which `next` may be. */
void mrf_relaxation_sweep(const mrf_relaxation *solver, int iteration, const float *observed,
                          const float *previous, const float *current, float *next);

#endif
