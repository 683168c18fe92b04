#include "server/training/kind.h"

const training_kind *const training_kinds[] = {
    NULL,
};
