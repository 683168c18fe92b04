#include "core/model.h"

#include "core/cascade/cascade.h"

#include <stdlib.h>

void mrf_model_free(mrf_model *model) {
    free(model->prior);
    mrf_cascade_free(model->grey);
    mrf_cascade_free(model->colour);
    *model = (mrf_model){0};
}
