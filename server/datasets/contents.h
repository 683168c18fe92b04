/* What a dataset's files amount to: clean images, or pairs. */
#ifndef SERVER_DATASETS_CONTENTS_H
#define SERVER_DATASETS_CONTENTS_H

#include "server/image/picture.h"

#include <jansson.h>

/* Entries of a listing, borrowed. */
typedef struct {
    const json_t *clean;
    const json_t *noisy; /* NULL unless the dataset holds pairs */
} dataset_example;

typedef struct {
    dataset_example *examples; /* in the order of their names */
    size_t count;
    bool has_pairs;
    size_t image_count;  /* every page of a stack is one */
    size_t memory_bytes; /* to decode them all, and to align the pages of stacks */
    json_t *unused;      /* [{"name", "reason"}] */
} dataset_contents;

/* The "info" that a dataset keeps with each file. NULL without memory. */
json_t *dataset_file_info(const picture_header *header, const char *digest);

/* Sorts out the entries whose names begin with `prefix`. One pair makes it a dataset of pairs.
 * Call dataset_contents_free afterwards, also on failure. */
bool dataset_sort_out(const json_t *listing, const char *prefix, dataset_contents *contents,
                      mrf_error *error);
void dataset_contents_free(dataset_contents *contents);

/* Fails with MRF_UNPROCESSABLE, and the reason, if there is no example. */
bool dataset_check_usable(const dataset_contents *contents, mrf_error *error);

/* {"name", "kind", "images", "pairs", "bytes", "files", "unused"}. */
json_t *dataset_describe(const char *name, const json_t *listing, mrf_error *error);

/* Appends {"name", "reason"}; the texts may be any bytes. */
bool dataset_note(json_t *notes, const char *name, const char *reason, mrf_error *error);

#endif
