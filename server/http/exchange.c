/* Leads each of libmicrohttpd's calls to the next stage of an exchange. */
#include "server/http/internal.h"

#include "server/support/clock.h"

#include <gnutls/crypto.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static void name_exchange(exchange *ex) {
    static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";
    const char *given = http_header(&ex->request, "X-Request-Id");
    uint64_t random = 0;
    if (given && *given && strlen(given) < sizeof ex->id && !given[strspn(given, plain)])
        snprintf(ex->id, sizeof ex->id, "%s", given);
    else if (gnutls_rnd(GNUTLS_RND_NONCE, &random, sizeof random) == 0)
        snprintf(ex->id, sizeof ex->id, "%016" PRIx64, random);
}

static bool check_route(exchange *ex) {
    if (ex->match.route)
        return true;
    if (!ex->match.allowed[0])
        return mrf_fail(&ex->error, MRF_NOT_FOUND, "nothing is at '%.100s'; /openapi.json lists the routes",
                        ex->path);
    return mrf_fail(&ex->error, MRF_INVALID, "'%.100s' takes %s, not %.20s", ex->path, ex->match.allowed,
                    ex->method);
}

static bool check_capacity(exchange *ex) {
    const route *chosen = ex->match.route;
    if (ex->peer->is_excess && chosen->audience != FOR_ANYONE)
        return mrf_fail(&ex->error, MRF_UNAVAILABLE,
                        "the limit of %d connections (max_connections) is reached; try again shortly",
                        ex->server->max_connections);
    if (ex->server->is_draining && (chosen->body != BODY_NONE || chosen->place == HTTP_WORKER))
        return mrf_fail(&ex->error, MRF_UNAVAILABLE, "the daemon is stopping; try again once it is back");
    return true;
}

/* All that can be decided from the headers. */
static bool admit(exchange *ex) {
    static const route preflight = {"OPTIONS", "*",         FOR_ANYONE,
                                    BODY_NONE, HTTP_INLINE, access_answer_preflight};
    route_find(ex->server->routes, ex->method, ex->path, &ex->match);
    if (access_is_preflight(ex))
        ex->match.route = &preflight;
    ex->request.argument = ex->match.argument[0] ? ex->match.argument : NULL;
    return access_check_site(ex) && check_route(ex) && access_check_caller(ex) && check_capacity(ex) &&
           upload_begin(ex);
}

static exchange *open_exchange(http_server *server, struct MHD_Connection *connection, const char *method,
                               const char *path) {
    peer *client = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
    exchange *ex = client ? malloc(sizeof *ex) : NULL;
    if (!ex)
        return NULL;
    *ex = (exchange){.request.service = server->parts,
                     .server = server,
                     .connection = connection,
                     .peer = client,
                     .method = method,
                     .path = path,
                     .began = clock_seconds()};
    name_exchange(ex);
    peer_allow(client, server->settings->upload_seconds);
    server->open_exchanges++;
    return ex;
}

enum MHD_Result exchange_advance(void *server, struct MHD_Connection *connection, const char *path,
                                 const char *method, const char *version, const char *piece,
                                 size_t *piece_size, void **state) {
    (void)version;
    exchange *ex = *state;
    bool goes_on = true;
    if (!ex) {
        goes_on = (*state = ex = open_exchange(server, connection, method, path)) != NULL;
        if (ex && !admit(ex) && upload_should_be_cut_short(ex)) {
            ex->peer->has_unread_body = true;
            goes_on = reply_send(ex);
        }
    } else if (*piece_size) {
        goes_on = upload_take(ex, piece, *piece_size);
        *piece_size = 0;
    } else if (ex->is_decided || has_failed(ex) || !upload_end(ex) || steps_begin(ex)) {
        goes_on = reply_send(ex);
    }
    return goes_on ? MHD_YES : MHD_NO;
}

void exchange_close(void *argument, struct MHD_Connection *connection, void **state,
                    enum MHD_RequestTerminationCode how) {
    (void)connection;
    http_server *server = argument;
    exchange *ex = *state;
    if (!ex)
        return;
    if (how != MHD_REQUEST_TERMINATED_COMPLETED_OK || ex->client_has_left)
        ex->status = clock_seconds() > ex->peer->deadline || how == MHD_REQUEST_TERMINATED_TIMEOUT_REACHED
                         ? MHD_HTTP_REQUEST_TIMEOUT
                         : STATUS_CLIENT_LEFT;
    if (ex->request.release)
        ex->request.release(ex->request.state);
    upload_release(ex, 0);
    reply_record(ex);
    if (ex->reply)
        MHD_destroy_response(ex->reply);
    peer_allow(ex->peer, server->settings->idle_seconds);
    free(ex);
    *state = NULL;
    server->open_exchanges--;
}
