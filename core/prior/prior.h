/* One description of an image prior serves RD, FoE and GSM: a bank of filters, and a potential on each.
 *
 * On grey values from 0 to 255 the prior's energy is Σᵢ Σ_c ρᵢ(gain · fᵢ·x_c), over the cliques c that lie
 * wholly inside the picture. MAP minimises Σ (x − y)² / 2σ² + λ · that energy. */
#ifndef MRF_PRIOR_PRIOR_H
#define MRF_PRIOR_PRIOR_H

#include "core/base/error.h"
#include "core/base/model.h"

#define MRF_MAX_FILTER_SIDE 15
#define MRF_MAX_EXPERTS 128
#define MRF_MAX_TAPS 8192 /* of all filters together */
#define MRF_MAX_SCALES 32
#define MRF_MAX_TUNINGS 32
#define MRF_MAX_STEPS 200
#define MRF_MAX_ITERATIONS 64

typedef enum {
    MRF_LORENTZIAN, /* ρ = α log(1 + (βr)²) */
    MRF_LAPLACIAN, /* ρ = α (1 + (βr)²)^(exponent/2) − α: α|βr|^exponent, rounded within 1/β of zero */
    MRF_GSM,       /* ρ = −log Σⱼ proportionⱼ · N(r; 0, 1/precisionⱼ) */
} mrf_potential_kind;

typedef struct {
    mrf_potential_kind kind;
    float alpha, beta; /* positive */
    float exponent;    /* above 0 and at most 2; 1 is the plain Laplacian */
    int scale_count;
    float precisions[MRF_MAX_SCALES];  /* positive */
    float proportions[MRF_MAX_SCALES]; /* none negative; they add up to 1 */
} mrf_potential;

/* The response of the clique whose top left pixel is (x, y) is Σ taps[v·width + u] · pixel(x + u, y + v). */
typedef struct {
    int width, height;
    float taps[MRF_MAX_FILTER_SIDE * MRF_MAX_FILTER_SIDE];
    mrf_potential potential;
} mrf_expert;

/* How the prior is best used at one level of noise. */
typedef struct {
    float sigma;
    float gain;   /* multiplies every response: 1 for a generative prior, near 1/σ for one trained by VML */
    float lambda; /* the prior's weight in MAP */
    float blur;   /* MAP starts this far from the noisy picture toward its 3×3 binomial blur: 0 to 1 */
    int steps;    /* reweightings */
    int iterations; /* of the matrix-free solver in each step; 0 picks them by the system's condition */
} mrf_tuning;

struct mrf_prior {
    int tuning_count;
    mrf_tuning tunings[MRF_MAX_TUNINGS]; /* by rising sigma */
    int expert_count;
    mrf_expert experts[];
};

/* A zeroed prior, released by free(). */
mrf_prior *mrf_prior_new(int expert_count, mrf_error *error);
mrf_prior *mrf_prior_copy(const mrf_prior *prior, mrf_error *error);

/* The largest width or height of a filter, less one. */
int mrf_prior_reach(const mrf_prior *prior);

/* The number of taps in all filters together. */
int mrf_prior_taps(const mrf_prior *prior);

/* Interpolates the tunings in log σ, and holds them level beyond the first and last. A prior without any
 * gets plain MAP. σ = 0, where nothing is removed and only gaps are filled, gets a moderate level's. */
mrf_tuning mrf_prior_tuning(const mrf_prior *prior, float sigma);

/* For MAP where there are gaps and no noise. Narrow potentials would hold the gaps at their first guess, so
 * the gain is lowered until only a clear edge halves a weight. */
mrf_tuning mrf_prior_gap_tuning(const mrf_prior *prior);

/* ρ(r). */
double mrf_potential_energy(const mrf_potential *potential, double response);

/* w = ρ′(r)/r, which is positive and falls with |r|: w·t²/2 plus a constant lies above ρ(t), and touches
 * it at t = r. */
double mrf_potential_weight(const mrf_potential *potential, double response);

/* The sum of the squared taps. */
double mrf_expert_power(const mrf_expert *expert);

/* `clique` points at the clique's top left pixel, in a plane whose rows are `stride` apart. */
double mrf_expert_response(const mrf_expert *expert, const float *clique, int stride);

/* The prior's energy of a plane. */
double mrf_prior_energy(const mrf_prior *prior, float gain, const float *plane, int width, int height);

#endif
