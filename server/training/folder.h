/* A dataset that lies in a folder: clean images in any subfolders, or pairs named noisy/X and clean/X. */
#ifndef SERVER_TRAINING_FOLDER_H
#define SERVER_TRAINING_FOLDER_H

#include "server/image/picture.h"
#include "server/settings/settings.h"
#include "server/training/training.h"

typedef struct {
    training_image *images; /* in the order of their paths */
    size_t count;
} image_folder;

/* Takes over the samples of every page. `noisy` has no pages unless the two are a pair. */
bool image_folder_add(image_folder *folder, picture *clean, picture *noisy, mrf_error *error);

/* Says on `notes` which files it skips, and why. Call image_folder_free afterwards, also on failure. */
bool image_folder_load(const char *path, const settings *limits, const mrf_context *context, FILE *notes,
                       image_folder *folder, mrf_error *error);
void image_folder_free(image_folder *folder);

#endif
