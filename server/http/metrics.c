#include "server/http/metrics.h"

#include "core/base/numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const double bucket_seconds[] = {0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25,
                                        0.5,   1,      2.5,   5,    10,    30,   120, INFINITY};

enum { FIRST_STATUS = 200, STATUSES = 400 };

typedef struct {
    atomic_ulong by_status[STATUSES];
    atomic_ulong by_bucket[MRF_COUNT(bucket_seconds)];
    atomic_ulong microseconds;
} route_counts;

struct http_metrics {
    const route_table *routes;
    route_counts of_route[]; /* and one more, for requests that matched none */
};

http_metrics *http_metrics_create(const route_table *routes) {
    http_metrics *metrics = calloc(1, sizeof *metrics + (routes->count + 1) * sizeof(route_counts));
    if (metrics)
        metrics->routes = routes;
    return metrics;
}

void http_metrics_free(http_metrics *metrics) {
    free(metrics);
}

void http_metrics_count(http_metrics *metrics, size_t route_index, int status, double seconds) {
    route_counts *counts = &metrics->of_route[route_index];
    size_t bucket = 0;
    while (seconds > bucket_seconds[bucket])
        bucket++;
    counts->by_status[status - FIRST_STATUS]++;
    counts->by_bucket[bucket]++;
    counts->microseconds += (unsigned long)(seconds * 1e6);
}

static void write_heading(FILE *text, const char *name, const char *type, const char *help) {
    fprintf(text, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

void metric_write(FILE *text, const char *name, double value, const char *help) {
    write_heading(text, name, strcmp(strrchr(name, '_'), "_total") == 0 ? "counter" : "gauge", help);
    fprintf(text, "%s %.15g\n", name, value);
}

static void write_statuses(FILE *text, const char *labels, const route_counts *counts) {
    for (int i = 0; i < STATUSES; i++)
        if (counts->by_status[i])
            fprintf(text, "mrfd_requests_total{%s,status=\"%d\"} %lu\n", labels, FIRST_STATUS + i,
                    counts->by_status[i]);
}

static void write_latencies(FILE *text, const char *labels, const route_counts *counts) {
    if (!counts->microseconds)
        return;
    unsigned long total = 0;
    for (size_t i = 0; i < MRF_COUNT(bucket_seconds); i++) {
        char bound[16] = "+Inf";
        if (isfinite(bucket_seconds[i]))
            snprintf(bound, sizeof bound, "%g", bucket_seconds[i]);
        total += counts->by_bucket[i];
        fprintf(text, "mrfd_request_duration_seconds_bucket{%s,le=\"%s\"} %lu\n", labels, bound, total);
    }
    fprintf(text, "mrfd_request_duration_seconds_sum{%s} %.6f\n", labels, (double)counts->microseconds / 1e6);
    fprintf(text, "mrfd_request_duration_seconds_count{%s} %lu\n", labels, total);
}

/* Labels come from the table and never from a request, so their number is bounded. */
static void write_each_route(FILE *text, http_metrics *metrics,
                             void (*write)(FILE *, const char *, const route_counts *)) {
    for (size_t i = 0; i <= metrics->routes->count; i++) {
        const route *row = i < metrics->routes->count ? &metrics->routes->rows[i] : NULL;
        char labels[128];
        snprintf(labels, sizeof labels, "method=\"%s\",route=\"%s\"", row ? row->method : "other",
                 row ? row->path : "other");
        write(text, labels, &metrics->of_route[i]);
    }
}

void http_metrics_write(http_metrics *metrics, FILE *text) {
    write_heading(text, "mrfd_requests_total", "counter", "Finished requests.");
    write_each_route(text, metrics, write_statuses);
    write_heading(text, "mrfd_request_duration_seconds", "histogram",
                  "From the headers to the last byte sent.");
    write_each_route(text, metrics, write_latencies);
}
