/* The web page and the API's description, from the files inside the program. */
#include "core/base/numbers.h"
#include "server/http/routes/table.h"
#include "server/support/embedded.h"

#include <stdio.h>

/* The page loads only its own files, talks only to this server, and can't turn text into markup. */
static const char security_policy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

static const char *content_type(const char *path) {
    static const struct {
        const char *extension, *type;
    } types[] = {
        {".html", "text/html; charset=utf-8"},
        {".css", "text/css; charset=utf-8"},
        {".js", "text/javascript; charset=utf-8"},
        {".json", "application/json"},
        {".svg", "image/svg+xml"},
    };
    const char *extension = strrchr(path, '.');
    for (size_t i = 0; extension && i < MRF_COUNT(types); i++)
        if (strcmp(extension, types[i].extension) == 0)
            return types[i].type;
    return "application/octet-stream";
}

static bool send_embedded(http_request *request, const char *path, mrf_error *error) {
    const embedded_file *file = embedded_find(path);
    if (!file)
        return mrf_fail(error, MRF_NOT_FOUND, "the web page has no such file; the page itself is at /");
    return http_reply_static(request, 200, content_type(path), file->bytes, file->size, error) &&
           http_add_header(request, "Content-Security-Policy", security_policy, error);
}

bool route_page(http_request *request, mrf_error *error) {
    return send_embedded(request, "server/web/index.html", error);
}

bool route_page_file(http_request *request, mrf_error *error) {
    char path[256];
    snprintf(path, sizeof path, "server/web/%s", request->argument);
    return send_embedded(request, path, error);
}

bool route_openapi(http_request *request, mrf_error *error) {
    return send_embedded(request, "server/http/openapi.json", error);
}
