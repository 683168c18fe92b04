/* Connections: their number, their deadlines, and the lingering close.
 *
 * libmicrohttpd times silence only, so a client that drips bytes is cut off here. And closing a socket with
 * unread data resets it, which would lose an early refusal on a client that sends everything before it
 * reads. Such a socket is kept, and emptied, until the client is done. */
#include "core/base/numbers.h"
#include "server/http/internal.h"
#include "server/support/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

enum { SWEEP_MILLISECONDS = 50 };
static const double excess_seconds = 2, lingering_silence_seconds = 5;

void peer_allow(peer *client, double seconds) {
    client->deadline = clock_seconds() + seconds;
}

static peer *greet(http_server *server, struct MHD_Connection *connection) {
    peer *client = calloc(1, sizeof *client);
    if (!client)
        return NULL;
    client->socket = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
    client->is_excess = ++server->open_connections > server->max_connections;
    peer_allow(client, client->is_excess ? excess_seconds : server->settings->idle_seconds);
    TAILQ_INSERT_TAIL(&server->peers, client, link);
    return client;
}

static void forget(http_server *server, peer *client) {
    if (client->silent_since) {
        epoll_ctl(server->lingering_poll, EPOLL_CTL_DEL, client->socket, NULL);
        close(client->socket);
        server->lingering_peers--;
    }
    TAILQ_REMOVE(&server->peers, client, link);
    free(client);
}

static bool linger(http_server *server, peer *client) {
    if (!client->has_unread_body || server->lingering_peers >= server->max_connections + SPARE_CONNECTIONS)
        return false;
    if ((client->socket = fcntl(client->socket, F_DUPFD_CLOEXEC, 0)) < 0)
        return false;
    server->lingering_peers++;
    client->silent_since = clock_seconds();
    peer_allow(client, server->settings->upload_seconds);
    struct epoll_event interest = {.events = EPOLLIN, .data.ptr = client};
    return epoll_ctl(server->lingering_poll, EPOLL_CTL_ADD, client->socket, &interest) == 0;
}

void peers_notify(void *argument, struct MHD_Connection *connection, void **context,
                  enum MHD_ConnectionNotificationCode code) {
    http_server *server = argument;
    pthread_mutex_lock(&server->lock);
    if (code == MHD_CONNECTION_NOTIFY_STARTED) {
        *context = greet(server, connection);
    } else if (*context) {
        server->open_connections--;
        if (!linger(server, *context))
            forget(server, *context);
    }
    pthread_mutex_unlock(&server->lock);
}

static void discard_input(http_server *server, peer *client) {
    char bytes[1 << 16];
    const ssize_t size = recv(client->socket, bytes, sizeof bytes, MSG_DONTWAIT);
    const bool is_over = size == 0 || (size < 0 && errno != EAGAIN);
    pthread_mutex_lock(&server->lock);
    client->silent_since = clock_seconds();
    if (is_over)
        forget(server, client);
    pthread_mutex_unlock(&server->lock);
}

/* False once the server has finished. */
static bool enforce_deadlines(http_server *server) {
    pthread_mutex_lock(&server->lock);
    const double now = clock_seconds();
    for (peer *client = TAILQ_FIRST(&server->peers), *next = NULL; client; client = next) {
        next = TAILQ_NEXT(client, link);
        const bool is_late = now > client->deadline || server->is_finished;
        if (client->silent_since && (is_late || now - client->silent_since > lingering_silence_seconds))
            forget(server, client);
        else if (is_late)
            shutdown(client->socket, SHUT_RDWR);
    }
    const bool goes_on = !server->is_finished;
    pthread_mutex_unlock(&server->lock);
    return goes_on;
}

bool peers_watch(http_server *server) {
    if (!enforce_deadlines(server))
        return false;
    const double until = clock_seconds() + SWEEP_MILLISECONDS * 1e-3;
    while (clock_seconds() < until) {
        struct epoll_event events[64];
        const int count = epoll_wait(server->lingering_poll, events, MRF_COUNT(events), SWEEP_MILLISECONDS);
        for (int i = 0; i < count; i++)
            discard_input(server, events[i].data.ptr);
    }
    return true;
}
