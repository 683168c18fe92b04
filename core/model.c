#include "core/model.h"

#include <stdlib.h>

void mrf_model_free(mrf_model *model) {
    free(model->prior);
    *model = (mrf_model){0};
}
