/* The one place that reads JSON from users: settings, recipes, models and request bodies. */
#ifndef SERVER_SUPPORT_JSON_H
#define SERVER_SUPPORT_JSON_H

#include "core/base/error.h"

#include <jansson.h>

/* Parses UTF-8, with or without a byte order mark, and refuses repeated keys. An error starts with
 * `what` and gives the line. */
json_t *json_from_bytes(const void *bytes, size_t size, const char *what, mrf_error *error);

json_t *json_from_file(const char *path, size_t limit, mrf_error *error);

/* The same for a file that may hold keys: an error quotes nothing from it. */
json_t *json_from_secret_file(const char *path, size_t limit, mrf_error *error);

/* As json_loads, which is not safe when an allocation fails. */
json_t *json_from_text(const char *text, size_t flags);

/* As json_dumps, which leaves out an object's key when an allocation fails. This gives NULL instead. */
char *json_to_text(const json_t *value, size_t flags);

/* Whether the bytes are UTF-8 without a NUL, which jansson does not tell apart from a lack of memory. */
bool is_utf8_text(const char *bytes, size_t size);

/* A string for any bytes. If they are not UTF-8, those beyond ASCII are spelled %XX. NULL without memory. */
json_t *json_lossy_string(const char *text);

#endif
