#include "server/support/log.h"

#include <limits.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <time.h>
#include <unistd.h>

static atomic_ulong dropped_lines;

static json_t *time_now(void) {
    struct timespec now;
    struct tm parts;
    char seconds[32];
    clock_gettime(CLOCK_REALTIME, &now);
    strftime(seconds, sizeof seconds, "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &parts));
    return json_sprintf("%s.%03ldZ", seconds, now.tv_nsec / 1000000);
}

/* Up to PIPE_BUF bytes reach a pipe in one piece. */
static bool write_line(const json_t *object) {
    char line[PIPE_BUF];
    const size_t size = json_dumpb(object, line, sizeof line - 1, JSON_COMPACT | JSON_REAL_PRECISION(9));
    struct pollfd stream = {.fd = STDERR_FILENO, .events = POLLOUT};
    if (size == 0 || size >= sizeof line || poll(&stream, 1, 0) != 1)
        return false;
    line[size] = '\n';
    return write(STDERR_FILENO, line, size + 1) > 0;
}

void log_event(const char *event, json_t *fields) {
    json_t *object = json_pack("{so ss}", "time", time_now(), "event", event);
    if (!object || (fields && json_object_update(object, fields)) || !write_line(object))
        dropped_lines++;
    json_decref(object);
    json_decref(fields);
}

unsigned long log_dropped_lines(void) {
    return dropped_lines;
}
