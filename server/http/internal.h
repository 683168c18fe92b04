/* The HTTP server's insides. One request and its reply are an exchange, which passes through
 *
 *     access.c   Host, Origin and the key, from the headers alone
 *     upload.c   the body, against its limit and the memory budget
 *     steps.c    the route, with the connection suspended while a step runs on another thread
 *     reply.c    the reply or the problem, then the log and the metrics
 *
 * in the order that exchange.c calls them, while peers.c watches the connections' deadlines. A file calls
 * only those whose functions are declared below its own, and request.c. */
#ifndef SERVER_HTTP_INTERNAL_H
#define SERVER_HTTP_INTERNAL_H

#include "server/http/form.h"
#include "server/http/keys.h"
#include "server/http/metrics.h"
#include "server/http/server.h"
#include "server/settings/address.h"

#include <microhttpd.h>
#include <pthread.h>
#include <sys/queue.h>

enum { BLOCKING_THREADS = 8, SPARE_CONNECTIONS = 64, STATUS_CLIENT_LEFT = 499 };

/* A client's connection. */
typedef struct peer {
    TAILQ_ENTRY(peer) link;
    int socket;
    _Atomic double deadline;
    bool is_excess;       /* came past max_connections */
    bool has_unread_body; /* was answered early */
    double silent_since;  /* 0 until libmicrohttpd has let go of it */
} peer;

typedef struct exchange {
    http_request request; /* first, so that each leads to the other */
    http_server *server;
    struct MHD_Connection *connection;
    peer *peer;
    const char *method, *path;
    route_match match;
    char id[65];
    double began;
    const char *cors_origin;

    size_t received_bytes, held_bytes;
    form_reader form;
    byte_buffer form_body; /* which request.files point into */
    byte_buffer file_list; /* the storage of request.files */

    http_step *next;
    http_place place;
    work_item work;
    double wait_until;
    /* These are guarded by the server's lock. */
    TAILQ_ENTRY(exchange) away_link, blocking_link;
    char topic[72];
    bool is_notified, is_waiting;
    atomic_bool client_has_left;

    mrf_error error; /* the exchange has failed unless the status is MRF_OK */
    struct MHD_Response *reply;
    int status;
    size_t reply_bytes, reply_memory;
    bool is_decided;
} exchange;

struct http_server {
    service *parts;
    const settings *settings;
    const route_table *routes;
    socket_address address;
    int listener, max_connections;
    struct MHD_Daemon *daemon;
    keyring keys;
    byte_buffer certificate, private_key;
    http_metrics *metrics;
    atomic_int open_exchanges, open_connections;
    atomic_bool is_draining;

    pthread_mutex_t lock; /* taken before the pool's */
    bool is_closed;       /* nothing more may be suspended */
    bool is_finished;     /* the threads may end */
    TAILQ_HEAD(, peer) peers;
    int lingering_peers, lingering_poll;
    TAILQ_HEAD(, exchange) away, blocking;
    pthread_cond_t blocking_wake;
    pthread_t threads[BLOCKING_THREADS + 1];
    int thread_count;
};

static inline exchange *exchange_of(const http_request *request) {
    return (exchange *)request;
}

static inline bool has_failed(const exchange *ex) {
    return ex->error.status != MRF_OK;
}

/* exchange.c */
/* Called for the headers, for each piece of the body, at its end, and again after a suspension. */
enum MHD_Result exchange_advance(void *server, struct MHD_Connection *connection, const char *path,
                                 const char *method, const char *version, const char *piece,
                                 size_t *piece_size, void **state);
void exchange_close(void *argument, struct MHD_Connection *connection, void **state,
                    enum MHD_RequestTerminationCode how);

/* steps.c */
/* Runs the route. True if it is done, false if the connection is suspended until it is. */
bool steps_begin(exchange *ex);
void *steps_blocking_thread(void *server);
/* Cancels the work of clients that have left, and ends the waits that are over. */
void steps_sweep(http_server *server);
/* Cancels all steps, and returns once no connection is suspended. */
void steps_close(http_server *server);

/* reply.c */
bool reply_send(exchange *ex);
void reply_record(const exchange *ex);

/* access.c */
bool access_check_site(exchange *ex);
bool access_check_caller(exchange *ex);
bool access_is_preflight(const exchange *ex);
http_step access_answer_preflight;
bool access_add_cors_headers(exchange *ex, mrf_error *error);

/* upload.c */
bool upload_begin(exchange *ex);
/* Whether a refusal should go out before the body is read. */
bool upload_should_be_cut_short(const exchange *ex);
/* After a failure it only counts. False when the client has sent too much even for that. */
bool upload_take(exchange *ex, const char *bytes, size_t size);
bool upload_end(exchange *ex);
/* Frees the body, and holds the reply's size against the budget in its place. */
void upload_release(exchange *ex, size_t reply_bytes);

/* peers.c */
void peers_notify(void *server, struct MHD_Connection *connection, void **context,
                  enum MHD_ConnectionNotificationCode code);
void peer_allow(peer *client, double seconds);
/* Cuts off late clients, and then empties lingering sockets for a moment. False once the server has finished.
 */
bool peers_watch(http_server *server);

#endif
