/* What a route sees of a request, and how it answers.
 *
 * A route is a chain of steps. The first runs once the caller is known and the whole body has arrived.
 * Each step does one of three things: it fails, which sends a problem+json; it sets the reply; or it names
 * the next step with http_then or http_wait. Steps run one at a time, so they need no locks of their own. */
#ifndef SERVER_HTTP_REQUEST_H
#define SERVER_HTTP_REQUEST_H

#include "server/service.h"
#include "server/support/buffer.h"

/* The name of api_key, and of every caller where no key is needed. */
#define HTTP_DEFAULT_CALLER "default"

typedef struct {
    const char *name; /* owns jobs, datasets and models */
    bool can_train;   /* and change models */
} http_caller;

/* A file in a multipart form: a part with a file name, or one called image or mask. */
typedef struct {
    char *field, *file_name; /* the file name may be empty, and is any bytes that the client chose */
    const uint8_t *bytes;
    size_t start, size; /* in the form */
} http_file;

typedef struct {
    service *service;
    http_caller caller;   /* zeroed on a public route */
    const char *argument; /* the path's {piece}, or NULL */
    json_t *parameters; /* an object of strings, from the query and the form's fields; steps may change it */

    bool is_form;
    byte_buffer body; /* unless it is a form */
    http_file *files;
    size_t file_count;

    /* In a step on HTTP_WORKER. The work is cancelled when the client leaves. */
    const mrf_context *context;
    work_item *work;

    /* For the steps' own use. `release` may be NULL, runs at the very end, and must not block. */
    void *state;
    void (*release)(void *state);
} http_request;

typedef bool http_step(http_request *request, mrf_error *error);

typedef enum {
    HTTP_INLINE,   /* on the thread at hand, perhaps a connection's: microseconds, and never waits */
    HTTP_BLOCKING, /* on one of a few threads that may wait for the disk or the database */
    HTTP_WORKER,   /* in the pool, queued under the caller's name: all that computes */
} http_place;

/* Names the next step, and is true. */
bool http_then(http_request *request, http_place place, http_step *step);

/* Long polling. Call http_watch before looking at the thing, so that no change is missed, and then
 * http_wait: `step` runs on HTTP_BLOCKING once the topic has been notified, the time is up, the client has
 * left or the daemon is stopping. It may watch and wait again while http_may_wait holds. */
void http_watch(http_request *request, const char *topic);
bool http_wait(http_request *request, double seconds, http_step *step);
bool http_may_wait(const http_request *request);

/* From any thread. Wakes the watchers of a topic, or all of them for NULL. */
void http_notify(struct http_server *server, const char *topic);

/* A request header, or NULL. */
const char *http_header(const http_request *request, const char *name);

/* Whether any header of this name has the token in its list. */
bool http_header_lists(const http_request *request, const char *name, const char *token);

/* Each of these takes over its content, also on failure, and replaces any earlier reply. */
bool http_reply_bytes(http_request *request, int status, const char *type, void *bytes, size_t size,
                      mrf_error *error);                                                  /* from malloc */
bool http_reply_json(http_request *request, int status, json_t *value, mrf_error *error); /* NULL fails */
bool http_reply_problem(http_request *request, int status, const char *detail, mrf_error *error);

/* For bytes that outlive the request, or none with a NULL type. */
bool http_reply_static(http_request *request, int status, const char *type, const void *bytes, size_t size,
                       mrf_error *error);

/* Adds a header to the reply that has been set. */
bool http_add_header(http_request *request, const char *name, const char *value, mrf_error *error);

/* The status for an error, and its RFC 9457 object, which is NULL without memory. */
int http_status_for(mrf_status status);
json_t *http_problem(int status, const char *detail);

#endif
