/* Where `mrfd denoise` writes each result, and what lies there before the run. */
#ifndef SERVER_CLI_DESTINATIONS_H
#define SERVER_CLI_DESTINATIONS_H

#include "server/cli/inputs.h"
#include "server/restore/parameters.h"

typedef enum {
    DESTINATION_FREE,
    DESTINATION_STREAM,      /* the standard output, a pipe or a device */
    DESTINATION_TAKEN,       /* by a file or link that the run does not read */
    DESTINATION_OWN_INPUT,   /* the picture itself */
    DESTINATION_ALIAS,       /* a link to a picture that is replaced under its own name */
    DESTINATION_LINKED,      /* any other place that only a link leads to */
    DESTINATION_OTHER_INPUT, /* another picture, the mask or the model */
    DESTINATION_SHARED,      /* with another result */
} destination_state;

typedef struct {
    const char *from;
    char *to;
    int format; /* the picture_format that the name calls for; FIELD_UNSET for the picture's own */
    destination_state state;
    const char *mirrored; /* the end of `from` that is repeated under the output folder; NULL without one */
    size_t root_length;   /* of the output folder, in `to` */
    size_t input_bytes;
} destination;

/* One for each picture, or NULL on failure. */
destination *destinations_plan(const input_set *inputs, const char *output, const restore_parameters *given,
                               mrf_error *error);
void destinations_free(destination *list, size_t count);

/* Fails with MRF_CONFLICT unless a result may go there. */
bool destination_check(const destination *place, bool overwrites, mrf_error *error);

/* The result, and the folders that are made for it, are open to no one who could not read the input. */
bool destination_write(const destination *place, const void *bytes, size_t size, mrf_error *error);

#endif
