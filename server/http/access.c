/* Who may call. A browser lets any page send requests to loopback, so without these checks a foreign page
 * could drive a daemon that has no key: directly, which Origin shows, or by pointing its own name at
 * 127.0.0.1, which Host shows. */
#include "server/http/internal.h"

#include <arpa/inet.h>
#include <string.h>
#include <strings.h>

/* An entry may end in a slash, and "*" matches anything. */
static bool is_listed(const json_t *list, const char *text) {
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *entry = json_string_value(json_array_get(list, i));
        const size_t length = strlen(text);
        if (strcmp(entry, "*") == 0 ||
            (strncasecmp(entry, text, length) == 0 && (!entry[length] || strcmp(entry + length, "/") == 0)))
            return true;
    }
    return false;
}

static bool is_own_address(const http_server *server, const char *name) {
    socket_address address = {.v6 = {0}};
    if (inet_pton(AF_INET, name, &address.v4.sin_addr) == 1)
        address.any.sa_family = AF_INET;
    else if (inet_pton(AF_INET6, name, &address.v6.sin6_addr) != 1)
        return false;
    return address_is_loopback(&address) || !address_is_loopback(&server->address);
}

/* Beyond loopback the daemon's names are unknown unless they are listed, and a key guards it. */
static bool is_known_host(const http_server *server, const char *host) {
    const json_t *allowed = server->settings->allowed_hosts;
    if (!address_is_loopback(&server->address) && json_array_size(allowed) == 0)
        return true;
    const bool is_bracketed = host[0] == '[';
    char name[256];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(host + is_bracketed, is_bracketed ? "]" : ":"),
             host + is_bracketed);
    return strcasecmp(name, "localhost") == 0 || strcasecmp(name, server->settings->host) == 0 ||
           is_own_address(server, name) || is_listed(allowed, name) || is_listed(allowed, host);
}

static bool is_own_origin(const char *origin, const char *host) {
    const char *authority = strstr(origin, "://");
    return authority && host && strcasecmp(authority + strlen("://"), host) == 0;
}

/* An image or a link on a foreign page sends no Origin, but browsers say where it came from. */
static bool is_foreign_fetch(const exchange *ex) {
    const char *site = http_header(&ex->request, "Sec-Fetch-Site");
    const bool is_public = ex->match.route && ex->match.route->audience == FOR_ANYONE;
    return site && !is_public && strcmp(site, "same-origin") != 0 && strcmp(site, "none") != 0;
}

bool access_check_site(exchange *ex) {
    const char *host = http_header(&ex->request, MHD_HTTP_HEADER_HOST);
    const char *origin = http_header(&ex->request, MHD_HTTP_HEADER_ORIGIN);
    if (origin && is_listed(ex->server->settings->allowed_origins, origin))
        ex->cors_origin = origin;
    if (host && !is_known_host(ex->server, host))
        return mrf_fail(&ex->error, MRF_FORBIDDEN,
                        "the Host '%.100s' is not this daemon's; call it as localhost, or add the name to "
                        "the setting allowed_hosts",
                        host);
    if (origin ? !ex->cors_origin && !is_own_origin(origin, host) : is_foreign_fetch(ex))
        return mrf_fail(&ex->error, MRF_FORBIDDEN,
                        "a page with the Origin '%.100s' may not call this daemon; add it to the setting "
                        "allowed_origins",
                        origin ? origin : "of another site");
    return true;
}

bool access_check_caller(exchange *ex) {
    const route_audience audience = ex->match.route->audience;
    if (audience == FOR_ANYONE)
        return true;
    const char *header = http_header(&ex->request, MHD_HTTP_HEADER_AUTHORIZATION);
    const size_t scheme = strlen("Bearer ");
    const char *key = header && strncasecmp(header, "Bearer ", scheme) == 0 ? header + scheme : "";
    if (!keyring_identify(&ex->server->keys, key + strspn(key, " "), &ex->request.caller))
        return mrf_fail(&ex->error, MRF_UNAUTHENTICATED, "%s; send one as 'Authorization: Bearer KEY'",
                        *key ? "the key is not one that this daemon knows" : "this daemon needs a key");
    if (audience == FOR_TRAINERS && !ex->request.caller.can_train)
        return mrf_fail(&ex->error, MRF_FORBIDDEN,
                        "the key '%s' may not train or change models; use one that has can_train",
                        ex->request.caller.name);
    return true;
}

bool access_is_preflight(const exchange *ex) {
    return strcmp(ex->method, MHD_HTTP_METHOD_OPTIONS) == 0 &&
           http_header(&ex->request, MHD_HTTP_HEADER_ACCESS_CONTROL_REQUEST_METHOD);
}

bool access_answer_preflight(http_request *request, mrf_error *error) {
    const char *headers = http_header(request, MHD_HTTP_HEADER_ACCESS_CONTROL_REQUEST_HEADERS);
    return http_reply_static(request, MHD_HTTP_NO_CONTENT, NULL, NULL, 0, error) &&
           http_add_header(request, "Access-Control-Allow-Methods", "GET, HEAD, POST, PUT, DELETE", error) &&
           http_add_header(request, "Access-Control-Max-Age", "7200", error) &&
           (!headers || !*headers ||
            http_add_header(request, "Access-Control-Allow-Headers", headers, error));
}

enum { NAME_LIST_BYTES = 1024 };

static enum MHD_Result list_name(void *list, enum MHD_ValueKind kind, const char *name, const char *value) {
    (void)kind, (void)value;
    const size_t used = strlen(list);
    snprintf((char *)list + used, NAME_LIST_BYTES - used, "%s%s", used ? ", " : "", name);
    return MHD_YES;
}

bool access_add_cors_headers(exchange *ex, mrf_error *error) {
    http_request *request = &ex->request;
    if (ex->cors_origin) {
        char names[NAME_LIST_BYTES] = "";
        MHD_get_response_headers(ex->reply, list_name, names);
        if (!http_add_header(request, "Access-Control-Expose-Headers", names, error) ||
            !http_add_header(request, "Access-Control-Allow-Origin", ex->cors_origin, error))
            return false;
    }
    return !ex->server->settings->allowed_origins ||
           http_add_header(request, MHD_HTTP_HEADER_VARY, MHD_HTTP_HEADER_ORIGIN, error);
}
