#include "server/training/kind.h"
#include "server/training/vml_kinds.h"

const training_kind *const training_kinds[] = {
    &rd_training,
    &foe_training,
    NULL,
};
