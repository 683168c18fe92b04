/* Counts of requests, and the Prometheus text format. */
#ifndef SERVER_HTTP_METRICS_H
#define SERVER_HTTP_METRICS_H

#include "server/http/routing.h"

#include <stdio.h>

typedef struct http_metrics http_metrics;

http_metrics *http_metrics_create(const route_table *routes);
void http_metrics_free(http_metrics *metrics);

/* `route_index` is the table's count for a request that matched none. */
void http_metrics_count(http_metrics *metrics, size_t route_index, int status, double seconds);

/* Writes the requests and their latencies. */
void http_metrics_write(http_metrics *metrics, FILE *text);

/* Writes a series without labels. A name that ends in _total is a counter, and any other a gauge. */
void metric_write(FILE *text, const char *name, double value, const char *help);

#endif
