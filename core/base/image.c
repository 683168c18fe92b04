#include "core/base/image.h"

#include "core/base/memory.h"

size_t mrf_sample_bytes(mrf_sample_type type) {
    static const size_t bytes[] = {[MRF_U8] = 1,  [MRF_I8] = 1,  [MRF_U16] = 2, [MRF_I16] = 2,
                                   [MRF_U32] = 4, [MRF_I32] = 4, [MRF_F32] = 4, [MRF_F64] = 8};
    return bytes[type];
}

bool mrf_image_allocate(mrf_image *image, mrf_error *error) {
    image->samples = mrf_allocate((size_t)image->width * (size_t)image->height,
                                  (size_t)image->channels * mrf_sample_bytes(image->type));
    return image->samples || mrf_out_of_memory(error);
}

void mrf_image_free(mrf_image *image) {
    mrf_free(image->samples);
    image->samples = NULL;
}
