/* The store's files, and the links that name them. */
#ifndef SERVER_STORE_LINKS_H
#define SERVER_STORE_LINKS_H

#include "server/store/internal.h"

/* The kinds of folder, and what each is named after: */
#define FOLDER_INPUTS "inputs"     /* a job that has not ended */
#define FOLDER_RESULTS "results"   /* a job */
#define FOLDER_MODELS "models"     /* a model */
#define FOLDER_DATASETS "datasets" /* a dataset and its owner: see dataset_folder_name */
#define FOLDER_UPLOADS "uploads"   /* an upload that is still being unpacked */

typedef struct {
    const char *kind, *name;
} store_folder;

/* "OWNER/NAME", which no other pair spells, since a dataset's name has no slash. */
typedef struct {
    char text[400];
} dataset_folder_name;

dataset_folder_name dataset_folder(const char *owner, const char *name);

/* Stores a file, which counts against `owner` for as long as it exists. */
bool links_put(db_connection *connection, store_folder folder, const char *owner, const store_file *file,
               mrf_error *error);

/* Links the files of one folder into another, each under `prefix` and its old name, and counts them. */
bool links_copy(db_connection *connection, store_folder from, store_folder to, const char *prefix,
                int64_t *count, mrf_error *error);

/* Removes one link or, without a name, the folder. `count` may be NULL. */
bool links_remove(db_connection *connection, store_folder folder, const char *name, int64_t *count,
                  mrf_error *error);

/* Removes a file if it has no link left. */
bool links_collect(db_connection *connection, const char *file, mrf_error *error);

/* Lists one link or, without a name, the folder. */
json_t *links_list(store *self, store_folder folder, const char *name, mrf_error *error);

#endif
