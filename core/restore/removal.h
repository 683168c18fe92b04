/* From a noisy picture and what a survey found in it to a solve. Requests, training and evaluation all come
 * through here, so they treat noise alike. */
#ifndef MRF_RESTORE_REMOVAL_H
#define MRF_RESTORE_REMOVAL_H

#include "core/frames/merge.h"
#include "core/kinds/kind.h"

/* The weights of a survey for each kind of picture. */
typedef struct {
    const float *grey, *colour;
} mrf_surveys;

static inline const float *mrf_survey_for(mrf_surveys surveys, int channels) {
    return channels == 1 ? surveys.grey : surveys.colour;
}

typedef struct {
    const float *survey; /* the model's own, if it has one */
    /* What that found in the picture, or both NULL to have it look. */
    const mrf_noise_map *map;
    const mrf_noise_summary *summary;
    bool is_mosaic; /* even if the survey does not find so */

    float sigma;                     /* of white noise, in levels; NAN goes by what was found */
    float strength, chroma_strength; /* the second is at least 1 */
    bool keeps_outliers;
    mrf_rectangle wanted; /* if it has a width, the results may be left out elsewhere */

    const mrf_neighbour *neighbours; /* other frames that may show the same; none if any pixel is missing */
    int neighbour_count;
} mrf_removal;

/* The removal that a request with no parameters makes. */
static inline mrf_removal mrf_default_removal(const float *survey) {
    return (mrf_removal){survey, .sigma = NAN, .strength = 1, .chroma_strength = 1};
}

/* Solves a problem whose noise is left unset. It takes a mosaic's colours apart, mends faults, and merges the
 * neighbours first. */
bool mrf_remove_noise(const mrf_solve_options *options, mrf_removal removal, mrf_problem problem,
                      const mrf_context *context, mrf_convergence *convergence, mrf_error *error);

#endif
