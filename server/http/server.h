/* The HTTP front of the daemon. */
#ifndef SERVER_HTTP_SERVER_H
#define SERVER_HTTP_SERVER_H

#include "server/http/routing.h"

typedef struct http_server http_server;

/* Reads the keys and takes the port, so that a mistake in either shows before any work is resumed. */
http_server *http_server_create(service *parts, const route_table *routes, mrf_error *error);

/* Begins to answer, and logs where. */
bool http_server_start(http_server *server, mrf_error *error);

/* Turns /ready off, refuses new work and ends long polls. Requests under way go on. */
void http_server_drain(http_server *server);

bool http_server_is_draining(const http_server *server);
bool http_server_is_idle(const http_server *server);

/* The requests, their latencies and the connections, as Prometheus text. */
void http_server_write_metrics(const http_server *server, FILE *text);

/* Cancels what is left and closes every connection. No route runs afterwards, but http_notify stays
 * harmless until the server is freed. Both accept NULL. */
void http_server_stop(http_server *server);
void http_server_free(http_server *server);

#endif
