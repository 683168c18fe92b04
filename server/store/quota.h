/* The limit on stored bytes. In a shared store, an owner may also hold no more than they leave free. */
#ifndef SERVER_STORE_QUOTA_H
#define SERVER_STORE_QUOTA_H

#include "server/store/internal.h"

/* Keeps room for a transaction that adds `bytes` to the store, or fails with MRF_NO_SPACE. One that adds
 * none, or frees some, always passes. */
bool quota_reserve(store *self, const char *owner, int64_t bytes, mrf_error *error);

/* Follows each reservation, once its transaction has ended. */
void quota_settle(store *self, int64_t bytes, bool is_stored);

/* database_transact for an upload of `bytes`, which needs room under the limit and on the disk. */
bool quota_transact(store *self, const char *owner, size_t bytes, db_mode mode, db_work *work, void *argument,
                    mrf_error *error);

#endif
