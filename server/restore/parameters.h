/* The parameters of /v1/denoise, /v1/merge, /v1/inpaint, /v1/noise and their commands, in one table.
 * Use it with server/support/fields.h: fields_initialise, then fields_set_text for each name and value,
 * and fields_free at the end. fields_to_json and fields_set_object carry a stored job's parameters. */
#ifndef SERVER_RESTORE_PARAMETERS_H
#define SERVER_RESTORE_PARAMETERS_H

#include "server/support/fields.h"

typedef enum { RESTORE_DENOISE, RESTORE_INPAINT, RESTORE_MERGE, RESTORE_MEASURE } restore_kind;

/* As routes and jobs spell them. */
extern const char *const restore_kind_names[];

/* In the order of mrf_view. */
typedef enum {
    RESTORE_IMAGE,
    RESTORE_RESIDUAL,
    RESTORE_WEIGHTS,
    RESTORE_UNCERTAINTY,
    RESTORE_SAMPLE,
    RESTORE_NOISE,
} restore_output;
#define RESTORE_OUTPUT_COUNT 6

enum { RESTORE_JOINT, RESTORE_INDEPENDENT };
enum { RESTORE_MEND_OUTLIERS, RESTORE_KEEP_OUTLIERS };
enum { RESTORE_SOLVER_AUTO, RESTORE_SOLVER_CHOLESKY };
enum { RESTORE_DEPTH_8, RESTORE_DEPTH_16, RESTORE_DEPTH_FLOAT };
enum { RESTORE_KEEP_METADATA, RESTORE_STRIP_METADATA };
enum { RESTORE_KEEP_LEVELS, RESTORE_SCREEN_LEVELS };

/* What the user left out is NULL, NAN or FIELD_UNSET, unless the table gives it a default. */
typedef struct {
    char *model;
    int method; /* mrf_method */
    double sigma;
    double strength, chroma_strength;
    int channels, outliers;
    int frames, reference;
    double lambda;
    int steps;
    int solver;
    int seed, chains, max_samples;
    int output; /* restore_output */
    int format; /* picture_format */
    int depth, levels;
    int jpeg_quality;
    int metadata;
    char *region;
    int page;
    bool preview;
    int channel, max_side;
} restore_parameters;

extern const field_table restore_parameter_table;

/* As the `output` parameter spells them; NULL-terminated. */
extern const char *const restore_output_names[];

/* The model that the parameters name, or the default for them. NULL for a measurement, which needs none. */
const char *restore_model_name(restore_kind kind, const restore_parameters *parameters);

#endif
