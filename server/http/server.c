/* Starts and stops libmicrohttpd and the threads around it. */
#include "core/base/numbers.h"
#include "server/http/internal.h"
#include "server/support/files.h"
#include "server/support/log.h"
#include "server/version.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <unistd.h>

enum { CONNECTION_BYTES = 64 << 10, MOST_PEM_BYTES = 1 << 20, OTHER_DESCRIPTORS = 128 };

/* A decoded NUL would cut the text short, so such text stays as it was sent. */
static size_t unescape(void *server, struct MHD_Connection *connection, char *text) {
    (void)server, (void)connection;
    return strstr(text, "%00") ? strlen(text) : MHD_http_unescape(text);
}

/* Raises the limit on open files, and gives the connections that then fit. Each may linger on a copy. */
static int connections_that_fit(int wanted) {
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files))
        return wanted;
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
    return (int)fmax(1, fmin(wanted, ((double)files.rlim_max - OTHER_DESCRIPTORS) / 2 - SPARE_CONNECTIONS));
}

static bool take_port(http_server *server, mrf_error *error) {
    const int yes = 1;
    socklen_t size = sizeof server->address;
    server->listener = socket(server->address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (server->listener >= 0 &&
        setsockopt(server->listener, SOL_SOCKET, SO_REUSEADDR, &yes, sizeof yes) == 0 &&
        bind(server->listener, &server->address.any, size) == 0 && listen(server->listener, SOMAXCONN) == 0 &&
        getsockname(server->listener, &server->address.any, &size) == 0)
        return true;
    return mrf_fail(error, MRF_UNAVAILABLE,
                    "cannot listen on %.100s port %d: %s; choose another --port or --host",
                    server->settings->host, server->settings->port, strerror(errno));
}

static bool read_pem(const char *path, byte_buffer *text, mrf_error *error) {
    return !path || (file_read(path, MOST_PEM_BYTES, text, error) && buffer_append(text, "", 1, error));
}

http_server *http_server_create(service *parts, const route_table *routes, mrf_error *error) {
    const settings *chosen = parts->settings;
    http_server *server = malloc(sizeof *server);
    if (!server)
        return mrf_out_of_memory(error), NULL;
    *server = (http_server){.parts = parts,
                            .settings = chosen,
                            .routes = routes,
                            .listener = -1,
                            .max_connections = connections_that_fit(chosen->max_connections),
                            .metrics = http_metrics_create(routes),
                            .lock = PTHREAD_MUTEX_INITIALIZER,
                            .lingering_poll = epoll_create1(EPOLL_CLOEXEC),
                            .blocking_wake = PTHREAD_COND_INITIALIZER};
    TAILQ_INIT(&server->peers);
    TAILQ_INIT(&server->away);
    TAILQ_INIT(&server->blocking);
    if (((server->metrics && server->lingering_poll >= 0) || mrf_out_of_memory(error)) &&
        address_resolve(chosen, &server->address, error) &&
        keyring_load(&server->keys, chosen, address_is_loopback(&server->address), error) &&
        read_pem(chosen->tls_certificate, &server->certificate, error) &&
        read_pem(chosen->tls_key, &server->private_key, error) && take_port(server, error))
        return server;
    http_server_free(server);
    return NULL;
}

static void *watch_thread(void *server) {
    while (peers_watch(server))
        steps_sweep(server);
    return NULL;
}

static bool start_threads(http_server *server, mrf_error *error) {
    for (; server->thread_count < (int)MRF_COUNT(server->threads); server->thread_count++)
        if (pthread_create(&server->threads[server->thread_count], NULL,
                           server->thread_count ? steps_blocking_thread : watch_thread, server))
            return mrf_fail(error, MRF_NO_MEMORY, "cannot start the HTTP server's threads");
    return true;
}

static struct MHD_Daemon *start_daemon(http_server *server) {
    const bool is_secure = server->settings->tls_key != NULL;
    const int threads = mrf_min(1 + server->settings->workers / 4, 8);
    struct MHD_OptionItem options[] = {
        {MHD_OPTION_LISTEN_SOCKET, server->listener, NULL},
        {MHD_OPTION_THREAD_POOL_SIZE, threads > 1 ? threads : 0, NULL},
        {MHD_OPTION_CONNECTION_LIMIT, server->max_connections + SPARE_CONNECTIONS, NULL},
        {MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_BYTES, NULL},
        {MHD_OPTION_CONNECTION_TIMEOUT, server->settings->idle_seconds, NULL},
        {is_secure ? MHD_OPTION_HTTPS_MEM_CERT : MHD_OPTION_END, 0, server->certificate.bytes},
        {MHD_OPTION_HTTPS_MEM_KEY, 0, server->private_key.bytes},
        {MHD_OPTION_HTTPS_PRIORITIES, 0, "NORMAL:-VERS-TLS1.0:-VERS-TLS1.1"},
        {MHD_OPTION_END, 0, NULL}};
    const unsigned flags =
        MHD_USE_AUTO_INTERNAL_THREAD | MHD_ALLOW_SUSPEND_RESUME | (is_secure ? MHD_USE_TLS : 0);
    return MHD_start_daemon(flags, 0, NULL, NULL, exchange_advance, server, MHD_OPTION_ARRAY, options,
                            MHD_OPTION_NOTIFY_COMPLETED, exchange_close, server, MHD_OPTION_NOTIFY_CONNECTION,
                            peers_notify, server, MHD_OPTION_UNESCAPE_CALLBACK, unescape, server,
                            MHD_OPTION_END);
}

static void announce(const http_server *server) {
    const settings *chosen = server->settings;
    const bool is_v6 = strchr(chosen->host, ':') != NULL;
    const int port = ntohs(server->address.v4.sin_port);
    json_t *url = json_sprintf("%s://%s%s%s:%d", chosen->tls_key ? "https" : "http", is_v6 ? "[" : "",
                               chosen->host, is_v6 ? "]" : "", port);
    log_event("listening", json_pack("{so si ss si sI sb}", "url", url, "port", port, "version", MRFD_VERSION,
                                     "workers", chosen->workers, "memory_budget",
                                     (json_int_t)chosen->memory_budget, "needs_key", server->keys.count > 0));
}

bool http_server_start(http_server *server, mrf_error *error) {
    if (!start_threads(server, error))
        return false;
    server->daemon = start_daemon(server);
    if (!server->daemon && server->settings->tls_key)
        return mrf_fail(error, MRF_INVALID,
                        "cannot serve HTTPS: tls_certificate and tls_key must be PEM files that belong "
                        "together, and the key must have no passphrase");
    if (!server->daemon)
        return mrf_fail(error, MRF_NO_MEMORY, "cannot start the HTTP server: the system is out of resources");
    server->listener = -1; /* libmicrohttpd closes it */
    announce(server);
    return true;
}

void http_server_drain(http_server *server) {
    server->is_draining = true;
    steps_sweep(server);
}

bool http_server_is_draining(const http_server *server) {
    return server->is_draining;
}

void http_server_write_metrics(const http_server *server, FILE *text) {
    http_metrics_write(server->metrics, text);
    metric_write(text, "mrfd_open_requests", server->open_exchanges,
                 "Requests under way, this one included.");
    metric_write(text, "mrfd_open_connections", server->open_connections, "Open connections.");
}

bool http_server_is_idle(const http_server *server) {
    return server->open_exchanges == 0;
}

void http_server_stop(http_server *server) {
    if (!server)
        return;
    if (server->daemon) {
        server->is_draining = true;
        steps_close(server);
        /* A moment for the last refusals to reach their clients. */
        for (int turn = 0; turn < 50 && !http_server_is_idle(server); turn++)
            usleep(10000);
        MHD_stop_daemon(server->daemon);
        server->daemon = NULL;
    }
    pthread_mutex_lock(&server->lock);
    server->is_finished = true;
    pthread_cond_broadcast(&server->blocking_wake);
    pthread_mutex_unlock(&server->lock);
    while (server->thread_count > 0)
        pthread_join(server->threads[--server->thread_count], NULL);
}

void http_server_free(http_server *server) {
    if (!server)
        return;
    if (server->listener >= 0)
        close(server->listener);
    if (server->lingering_poll >= 0)
        close(server->lingering_poll);
    buffer_free(&server->certificate);
    buffer_free(&server->private_key);
    keyring_free(&server->keys);
    http_metrics_free(server->metrics);
    free(server);
}
