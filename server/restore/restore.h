/* From an uploaded file to the reply's bytes: decode, measure the noise, solve, encode.
 * Requests, jobs and commands all come through here:
 *
 *     look up restore_model_name(kind, &parameters), and fill a restore_request
 *     restore_plan   on any thread, to refuse or admit the work
 *     restore_run    on a worker
 */
#ifndef SERVER_RESTORE_RESTORE_H
#define SERVER_RESTORE_RESTORE_H

#include "core/kinds/kind.h"
#include "server/image/picture.h"
#include "server/restore/parameters.h"

typedef struct {
    const void *bytes;
    size_t size;
} restore_file;

/* Everything is borrowed. */
typedef struct {
    restore_kind kind;
    const restore_parameters *parameters;
    const mrf_model *model; /* the one that restore_model_name names; NULL for a measurement */
    const void *file;
    size_t file_size;
    const void *mask; /* NULL unless one was sent */
    size_t mask_size;
    picture_limits limits;
    mrf_structure_cache *structures; /* the process's one cache for solver=cholesky; may be NULL */
    int workers;                     /* the threads that may work on it at once */
    bool keeps_other_views;          /* for a job: MMSE also encodes the image, uncertainty and sample */
    const restore_file *burst;       /* for a merge: all its files, of which `file` is the reference */
    int burst_count;
} restore_request;

/* Gives a request its one file or, for a merge, up to MRF_MOST_FRAMES. The parameters must be set. */
bool restore_take_files(restore_request *request, const restore_file *files, int count, mrf_error *error);

typedef struct {
    size_t memory_bytes; /* at the peak, beside the upload itself and with the reply */
    int64_t pixels;
    double core_seconds; /* on a current core, to within a factor of about three */
} restore_cost;

/* Checks the parameters against the kind and the model alone, before any file is at hand. */
bool restore_check_model(const restore_request *request, mrf_error *error);

/* Checks the parameters against the kind, the model and the files' headers, and estimates the cost.
 * It takes microseconds a page. */
bool restore_plan(const restore_request *request, restore_cost *cost, mrf_error *error);

typedef struct {
    const char *name; /* static */
    char value[72];
} restore_header;

#define RESTORE_MAX_HEADERS 10

/* One reply. A measurement's is its JSON. */
typedef struct {
    restore_output output;
    picture_bytes file;       /* a taker sets `data` to NULL, and releases it with free() */
    const char *content_type; /* static */
    /* Those that apply among X-Model, X-Method, X-Sigma, X-Offset, X-Gain, X-Samples, X-R-Hat and
     * X-Converged. */
    restore_header headers[RESTORE_MAX_HEADERS];
    int header_count;
} restore_view;

typedef struct {
    restore_view views[RESTORE_OUTPUT_COUNT]; /* the first is the one asked for */
    int view_count;
    mrf_method method;
    double sigma; /* in the file's units */
    mrf_convergence convergence;
    int64_t pixels;
    double decode_seconds, solve_seconds, encode_seconds; /* the solve includes measuring the noise */
} restore_result;

/* Makes restore_plan's checks too. On failure the result is zeroed. */
bool restore_run(const restore_request *request, const mrf_context *context, restore_result *result,
                 mrf_error *error);

/* The sigma, the timings and MMSE's statistics, as a job's "metrics". NULL without memory. */
json_t *restore_metrics(const restore_result *result);

/* Accepts a zeroed result. */
void restore_result_free(restore_result *result);

#endif
