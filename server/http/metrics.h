/* Counts of requests, and the Prometheus text format. */
#ifndef SERVER_HTTP_METRICS_H
#define SERVER_HTTP_METRICS_H

#include <stddef.h>
#include <stdio.h>

struct http_server;
typedef struct http_metrics http_metrics;

http_metrics *http_metrics_create(void);
void http_metrics_free(http_metrics *metrics);

/* `route_index` is route_count for a request that matched none. */
void http_metrics_count(http_metrics *metrics, size_t route_index, int status, double seconds);

/* Writes the requests, their latencies and the connections. */
void http_metrics_write(const struct http_server *server, FILE *text);

/* Writes a series without labels. A name that ends in _total is a counter, and any other a gauge. */
void metric_write(FILE *text, const char *name, double value, const char *help);

#endif
