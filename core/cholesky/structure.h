/* What all systems of one size and stencil share: A's pattern, its ordering and its symbolic factor. */
#ifndef MRF_CHOLESKY_STRUCTURE_H
#define MRF_CHOLESKY_STRUCTURE_H

#include "core/cholesky/cholesky.h"

#include <cholmod.h>

/* A pixel is coupled to those within `across[d]` columns of it, d rows away. */
typedef struct {
    int width, height;
    int rows; /* the entries of `across` in use; the rest are 0 */
    int across[MRF_MAX_FILTER_SIDE];
} mrf_shape;

typedef struct {
    mrf_shape shape;
    cholmod_sparse *pattern; /* the lower triangle, with pixels in reading order */
    cholmod_factor *symbolic;
    size_t bytes;
} mrf_structure;

mrf_shape mrf_shape_of(const mrf_prior *prior, int width, int height);

/* The first and last shift across that column (x, y) of the pattern holds, `down` rows below. */
static inline int mrf_shape_first(const mrf_shape *shape, int x, int down) {
    return down == 0 ? 0 : x < shape->across[down] ? -x : -shape->across[down];
}

static inline int mrf_shape_last(const mrf_shape *shape, int x, int down) {
    return x + shape->across[down] < shape->width ? shape->across[down] : shape->width - 1 - x;
}

/* The most entries in a column of the pattern. */
int mrf_shape_couplings(const mrf_shape *shape);

/* About how many numbers the factor holds. */
double mrf_shape_factor_size(const mrf_shape *shape);

bool mrf_structure_analyse(mrf_structure *structure, mrf_error *error);

/* Accepts one that was not analysed. */
void mrf_structure_clear(mrf_structure *structure);

/* The analysed structure of a shape, from the cache if that is not NULL. */
const mrf_structure *mrf_structure_acquire(mrf_structure_cache *cache, const mrf_shape *shape,
                                           mrf_error *error);
void mrf_structure_release(mrf_structure_cache *cache, const mrf_structure *structure);

size_t mrf_structure_cache_limit(const mrf_structure_cache *cache);

/* Starts CHOLMOD quietly, for the calling thread alone. */
void mrf_cholmod_start(cholmod_common *common);

/* Turns CHOLMOD's status into an error, and is false. */
bool mrf_cholmod_fail(const cholmod_common *common, mrf_error *error);

#endif
