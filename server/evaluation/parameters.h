/* The parameters of an evaluation, in one table. */
#ifndef SERVER_EVALUATION_PARAMETERS_H
#define SERVER_EVALUATION_PARAMETERS_H

#include "server/restore/parameters.h"

typedef struct {
    restore_parameters solving; /* only some of them are in the table */
    char *dataset;
    int every, crop, prior_patches;
    bool histograms;
} evaluation_parameters;

extern const field_table evaluation_parameter_table;

#endif
