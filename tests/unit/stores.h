/* Stores for tests: on the PostgreSQL that STORE_TEST_URL names, or else on SQLite. */
#ifndef TESTS_UNIT_STORES_H
#define TESTS_UNIT_STORES_H

#include "server/store/jobs.h"

/* One folder for the process, which goes at its exit. */
const char *test_store_folder(void);

/* With limits and times that no test reaches. */
store_options test_store_options(void);

/* Each call stands for one more daemon on the same store. */
store *test_store_open(store_options options);

/* Submits a job of the kind "test" with this input, unless `job` says otherwise. */
bool test_try_submit(store *jobs, job_submission job, const char *input, store_id *id, mrf_error *error);
store_id test_submit(store *jobs, job_submission job, const char *input);

/* Of a job whose owner is "ann". */
bool test_job_is(store *jobs, store_id id, const char *state);

/* Whether a listing has a file of this name and text. It takes the listing over. */
bool test_holds(store *jobs, json_t *listing, const char *name, const char *text);

#endif
