/* Uploaded and trained models, as text. They belong to no owner. */
#ifndef SERVER_STORE_MODELS_H
#define SERVER_STORE_MODELS_H

#include "server/store/store.h"

/* Without `replace`, a name that is taken, or promised to a training, is MRF_CONFLICT. */
bool store_put_model(store *self, const char *name, const char *text, bool replace, mrf_error *error);

bool store_delete_model(store *self, const char *name, mrf_error *error);

/* A listing, without "info". A model's "file" changes whenever it is replaced. */
json_t *store_models(store *self, mrf_error *error);

#endif
