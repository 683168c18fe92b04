/* The kinds that Variational Mode Learning trains. */
#ifndef SERVER_TRAINING_VML_KINDS_H
#define SERVER_TRAINING_VML_KINDS_H

#include "server/training/kind.h"

extern const training_kind rd_training, foe_training;

#endif
