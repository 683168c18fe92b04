#include "server/training/kind.h"
#include "server/training/vml_kinds.h"

extern const training_kind gsm_training, cascade_kind;

const training_kind *const training_kinds[] = {
    &rd_training, &foe_training, &gsm_training, &cascade_kind, NULL,
};
