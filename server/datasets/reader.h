/* Decodes a dataset, whether its files lie in the store or in a folder. */
#ifndef SERVER_DATASETS_READER_H
#define SERVER_DATASETS_READER_H

#include "server/datasets/contents.h"
#include "server/support/buffer.h"
#include "server/training/training.h"

#include <stdio.h>

typedef struct {
    training_image *images; /* every page is one, in the order of the files' names */
    size_t count;
} dataset_images;

typedef struct {
    bool (*read)(void *owner, const json_t *entry, byte_buffer *contents, mrf_error *error);
    void *owner;
    picture_limits limits;
    const mrf_context *context;
    FILE *notes; /* where a damaged file is named and passed over; with NULL it fails the reading */
} dataset_source;

/* Both add to `images`, which starts zeroed. Then call dataset_images_free, also on failure. */
bool dataset_read(const dataset_contents *contents, const dataset_source *source, dataset_images *images,
                  mrf_error *error);
/* Says on `notes` which files it skips, and why. */
bool dataset_read_folder(const char *path, picture_limits limits, const mrf_context *context, FILE *notes,
                         dataset_images *images, mrf_error *error);

void dataset_images_free(dataset_images *images);

#endif
