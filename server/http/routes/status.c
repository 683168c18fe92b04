/* What monitoring asks. */
#include "core/cholesky/cholesky.h"
#include "server/http/metrics.h"
#include "server/http/routes/table.h"
#include "server/http/server.h"
#include "server/jobs/runner.h"
#include "server/support/log.h"
#include "server/version.h"
#include "server/work/machine.h"

#include <stdlib.h>

bool route_health(http_request *request, mrf_error *error) {
    static const char body[] = "{\"status\": \"ok\", \"version\": \"" MRFD_VERSION "\"}\n";
    return http_reply_static(request, 200, "application/json", body, sizeof body - 1, error);
}

bool route_ready(http_request *request, mrf_error *error) {
    if (http_server_is_draining(request->service->http))
        return mrf_fail(error, MRF_UNAVAILABLE, "the daemon is stopping; send work to another");
    if (!runner_inspect(request->service->jobs).has_store)
        return mrf_fail(error, MRF_UNAVAILABLE,
                        "the database is out of reach or read-only; the log says why");
    return route_health(request, error);
}

static void write_service_metrics(const service *parts, FILE *text) {
    const pool_status pool = pool_inspect(parts->pool);
    metric_write(text, "mrfd_workers", pool.workers, "Threads that may compute at once.");
    metric_write(text, "mrfd_busy_workers", pool.busy_workers, "Threads that are computing.");
    metric_write(text, "mrfd_queue_length", pool.queued, "Work that waits for a worker or for memory.");
    metric_write(text, "mrfd_running_work", pool.started, "Work that has begun.");
    metric_write(text, "mrfd_compute_seconds_total", pool.computed_seconds, "Time that workers were busy.");
    metric_write(text, "mrfd_pixels_total", (double)parts->pixels, "Pixels restored or measured.");
    const runner_status jobs = runner_inspect(parts->jobs);
    metric_write(text, "mrfd_queued_jobs", (double)jobs.queued, "Jobs that wait, in the whole store.");
    metric_write(text, "mrfd_running_jobs", (double)jobs.running, "Jobs that run, on any daemon.");
    metric_write(text, "mrfd_stored_bytes", (double)jobs.stored_bytes, "Files in the store.");
    const mrf_structure_counts cache = mrf_structure_cache_counts(parts->structures);
    metric_write(text, "mrfd_structure_cache_hits_total", (double)cache.hits, "Symbolic analyses reused.");
    metric_write(text, "mrfd_structure_cache_misses_total", (double)cache.misses, "Symbolic analyses made.");
    metric_write(text, "mrfd_structure_cache_bytes", (double)cache.bytes, "The size of those that are kept.");
    metric_write(text, "mrfd_memory_budget_bytes", (double)pool.memory_budget, "The memory budget.");
    metric_write(text, "mrfd_memory_reserved_bytes", (double)pool.memory_in_use, "The part of it in use.");
    metric_write(text, "process_resident_memory_bytes", (double)machine_resident_bytes(), "Resident memory.");
    metric_write(text, "mrfd_log_lines_dropped_total", (double)log_dropped_lines(),
                 "Lines lost because nothing was reading the log.");
}

bool route_metrics(http_request *request, mrf_error *error) {
    char *bytes = NULL;
    size_t size = 0;
    FILE *text = open_memstream(&bytes, &size);
    if (!text)
        return mrf_out_of_memory(error);
    http_server_write_metrics(request->service->http, text);
    write_service_metrics(request->service, text);
    const bool is_whole = !ferror(text);
    if (fclose(text) == 0 && is_whole && bytes)
        return http_reply_bytes(request, 200, "text/plain; version=0.0.4; charset=utf-8", bytes, size, error);
    free(bytes);
    return mrf_out_of_memory(error);
}
