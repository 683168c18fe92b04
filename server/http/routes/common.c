#include "server/http/routes/common.h"

#include <time.h>

bool read_parameters(const http_request *request, const field_table *table, void *record, mrf_error *error) {
    return fields_initialise(table, record, error) &&
           fields_set_object(table, record, request->parameters, error);
}

json_t *time_of(const json_t *row, const char *column) {
    const int64_t micros = row_integer(row, column);
    const time_t seconds = (time_t)(micros / 1000000);
    struct tm parts;
    char text[32];
    if (!micros || !gmtime_r(&seconds, &parts) || !strftime(text, sizeof text, "%FT%T", &parts))
        return json_null();
    return json_sprintf("%s.%03dZ", text, (int)(micros / 1000 % 1000));
}

/* Its memory is held until the reply, which is counted in turn, has taken the bytes over. */
bool reply_with_stored_file(http_request *request, const json_t *entry, const char *type, mrf_error *error) {
    work_pool *pool = request->service->pool;
    byte_buffer file = {0};
    size_t held = 0;
    const bool ok =
        pool_hold_memory(pool, request->caller.name, &held, (size_t)row_integer(entry, "size"), error) &&
        store_read(store_of(request), entry, &file, error) &&
        http_reply_bytes(request, 200, type, file.bytes, file.size, error);
    pool_set_held_memory(pool, request->caller.name, &held, 0);
    return ok;
}
