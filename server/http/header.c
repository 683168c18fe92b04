#include "server/http/header.h"

#include <microhttpd.h>
#include <string.h>

static const char blanks[] = " \t\r\n";

/* Moves past a token or a quoted string, and copies it if there is room. Browsers send the backslashes of a
 * name as they are, so one escapes only a quote or another. */
static const char *read_word(const char *next, char *text, size_t size) {
    const bool is_quoted = *next == '"';
    size_t length = 0;
    for (next += is_quoted; *next && !strchr(is_quoted ? "\"" : ";, \t\r\n", *next); next++) {
        if (is_quoted && next[0] == '\\' && (next[1] == '"' || next[1] == '\\'))
            next++;
        if (length + 1 < size)
            text[length++] = *next;
    }
    if (size > 0)
        text[length] = '\0';
    return next + (is_quoted && *next);
}

/* What follows the next separator outside quotes and its blanks, or NULL. */
static const char *after_separator(const char *next, char separator) {
    while (*next && *next != separator)
        next = *next == '"' ? read_word(next, NULL, 0) : next + 1;
    return *next ? next + 1 + strspn(next + 1, blanks) : NULL;
}

static bool starts_with_token(const char *text, const char *token) {
    return strcspn(text, "=;, \t\r\n") == strlen(token) && strncasecmp(text, token, strlen(token)) == 0;
}

bool header_lists(const char *value, const char *token) {
    while (value && !starts_with_token(value, token))
        value = after_separator(value, ',');
    return value;
}

bool header_parameter(const char *value, const char *name, char *text, size_t size) {
    while ((value = after_separator(value, ';'))) {
        if (!starts_with_token(value, name))
            continue;
        value += strlen(name);
        value += strspn(value, blanks);
        if (*value == '=') {
            read_word(value + 1 + strspn(value + 1, blanks), text, size);
            return true;
        }
    }
    return false;
}

bool header_file_name(const char *value, char name[HEADER_FILE_NAME_BYTES]) {
    const char *language =
        header_parameter(value, "filename*", name, HEADER_FILE_NAME_BYTES) ? strchr(name, '\'') : NULL;
    const char *encoded = language ? strchr(language + 1, '\'') : NULL;
    if (!encoded)
        return header_parameter(value, "filename", name, HEADER_FILE_NAME_BYTES);
    memmove(name, encoded + 1, strlen(encoded + 1) + 1);
    MHD_http_unescape(name);
    return true;
}
