#include "server/http/routing.h"

#include <string.h>

/* Gives the path's piece that stands where the pattern has braces. */
static bool path_matches(const char *pattern, const char *path, const char **piece, size_t *length) {
    const size_t before = strcspn(pattern, "{");
    if (!pattern[before])
        return strcmp(pattern, path) == 0;
    if (strncmp(pattern, path, before) != 0)
        return false;
    *piece = path + before;
    *length = strcspn(*piece, "/");
    return *length > 0 && strcmp(strchr(pattern, '}') + 1, *piece + *length) == 0;
}

void route_find(const route_table *table, const char *method, const char *path, route_match *match) {
    *match = (route_match){.index = table->count};
    if (strcmp(method, "HEAD") == 0)
        method = "GET";
    for (size_t i = 0; i < table->count && !match->route; i++) {
        const char *piece = "";
        size_t length = 0;
        if (!path_matches(table->rows[i].path, path, &piece, &length))
            continue;
        const size_t used = strlen(match->allowed);
        snprintf(match->allowed + used, sizeof match->allowed - used, "%s%s%s", used ? ", " : "",
                 table->rows[i].method, strcmp(table->rows[i].method, "GET") == 0 ? ", HEAD" : "");
        if (strcmp(table->rows[i].method, method) == 0) {
            match->route = &table->rows[i];
            match->index = i;
            snprintf(match->argument, sizeof match->argument, "%.*s", (int)length, piece);
        }
    }
}
