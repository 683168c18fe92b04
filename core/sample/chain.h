/* What both Gibbs samplers work on. */
#ifndef MRF_SAMPLE_CHAIN_H
#define MRF_SAMPLE_CHAIN_H

/* The density ∝ exp(−Σ precision · (x − observed)² / 2) × the prior, over one plane. */
typedef struct {
    int width, height;
    const float *observed;  /* finite everywhere */
    const float *precision; /* 0 on a missing pixel, and INFINITY on one that is held */
} mrf_field;

/* Running sums at one pixel. They add up the means given the weights, which vary less than the draws do, and
 * count from the observed value to keep their digits. */
typedef struct {
    float count, sum;
    float squares; /* of those means, plus the squares of the draws about them */
} mrf_tally;

typedef struct {
    float *state;       /* a plane, equal to the observed one where that is held */
    mrf_tally *tallies; /* a plane, or NULL while nothing is kept */
    double energy;      /* of the state that the last sweep found, plus a constant */
} mrf_chain;

static inline void mrf_tally_add(mrf_tally *tally, float mean_less_observed, float draw_less_mean) {
    tally->count += 1;
    tally->sum += mean_less_observed;
    tally->squares += mean_less_observed * mean_less_observed + draw_less_mean * draw_less_mean;
}

#endif
