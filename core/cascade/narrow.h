/* Makes a cascade cheaper by dropping the filters and groups that its loss depends on least. */
#ifndef MRF_CASCADE_NARROW_H
#define MRF_CASCADE_NARROW_H

#include "core/cascade/cascade.h"

/* Fails with MRF_INVALID unless `shape` has the cascade's strides, and no more filters or groups. */
bool mrf_cascade_can_narrow(const mrf_cascade *cascade, const mrf_cascade_shape *shape, mrf_error *error);

/* A copy with the stages of `shape`. `squares` holds the mean square of the loss's gradient by each weight.
 */
mrf_cascade *mrf_cascade_narrowed(const mrf_cascade *cascade, const mrf_cascade_shape *shape,
                                  const float *squares, mrf_error *error);

#endif
