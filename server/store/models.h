/* Uploaded and trained models, as text. Anyone reads them, and for all but its owner a change to one is
 * MRF_FORBIDDEN. One from before models had owners may have none, and then anyone can change it. */
#ifndef SERVER_STORE_MODELS_H
#define SERVER_STORE_MODELS_H

#include "server/store/store.h"

/* Without `replace`, a name that is taken, or promised to a training, is MRF_CONFLICT. */
bool store_put_model(store *self, const char *owner, const char *name, const char *text, bool replace,
                     mrf_error *error);

bool store_delete_model(store *self, const char *owner, const char *name, mrf_error *error);

/* A listing, with "owner" and "created" in place of "info". A model's "file" changes whenever it is replaced.
 */
json_t *store_models(store *self, mrf_error *error);

#endif
