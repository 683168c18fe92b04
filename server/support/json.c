#include "server/support/json.h"

#include "server/support/files.h"

#include <stdlib.h>
#include <string.h>

/* jansson 2.14 parses on when its buffer for a token cannot grow, and then writes out of bounds. So the
 * first allocation that fails in a parse gets a spare block that holds any token, and the input ends. */
static _Thread_local struct {
    const char *next, *end;
    void *spare;
    size_t spare_bytes;
    bool has_failed;
} parse;

static void *allocate(size_t size) {
    void *block = malloc(size);
    parse.has_failed |= !block;
    if (block || size > parse.spare_bytes)
        return block;
    block = parse.spare;
    parse.spare = NULL;
    return block;
}

__attribute__((constructor)) static void install_allocator(void) {
    json_set_alloc_funcs(allocate, free);
}

static size_t next_byte(void *buffer, size_t room, void *unused) {
    (void)room, (void)unused;
    if (parse.has_failed || parse.next == parse.end)
        return 0;
    *(char *)buffer = *parse.next++;
    return 1;
}

/* Without memory it leaves the problem's text empty. */
static json_t *load(const char *text, size_t size, size_t flags, json_error_t *problem) {
    const size_t spare_bytes = 2 * size + 64;
    parse = (__typeof__(parse)){text, text + size, malloc(spare_bytes), spare_bytes, false};
    json_t *value = parse.spare ? json_load_callback(next_byte, NULL, flags, problem) : NULL;
    free(parse.spare);
    parse.spare = NULL;
    if (!parse.has_failed)
        return value;
    json_decref(value);
    problem->text[0] = '\0';
    return NULL;
}

json_t *json_from_text(const char *text, size_t flags) {
    return load(text, strlen(text), flags, &(json_error_t){0});
}

/* The mistakes that people make most, which jansson's words do not name. */
static const char *hint_for(const char *problem) {
    if (strstr(problem, "near '/'") || strstr(problem, "near '#'"))
        return " (JSON has no comments)";
    if (strstr(problem, "'}' expected near '}'") || strstr(problem, "token near ']'"))
        return " (no comma may follow the last item)";
    if (strstr(problem, "near '`'"))
        return " (remove the Markdown fence)";
    return "";
}

json_t *json_from_bytes(const void *bytes, size_t size, const char *what, mrf_error *error) {
    const size_t mark = size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    json_error_t problem = {0};
    json_t *value =
        load(size ? (const char *)bytes + mark : "", size - mark, JSON_REJECT_DUPLICATES, &problem);
    if (!value && !problem.text[0])
        (void)mrf_out_of_memory(error);
    else if (!value)
        mrf_error_set(error, MRF_INVALID, "%s is not valid JSON in UTF-8: line %d, column %d%s: %s", what,
                      problem.line, problem.column, hint_for(problem.text), problem.text);
    return value;
}

json_t *json_from_file(const char *path, size_t limit, mrf_error *error) {
    byte_buffer contents = {0};
    if (!file_read(path, limit, &contents, error))
        return NULL;
    json_t *value = json_from_bytes(contents.bytes, contents.size, path, error);
    buffer_free(&contents);
    return value;
}

json_t *json_from_secret_file(const char *path, size_t limit, mrf_error *error) {
    json_t *value = json_from_file(path, limit, error);
    char *quotation = value ? NULL : strstr(error->detail, " near '");
    if (quotation)
        *quotation = '\0';
    return value;
}

typedef struct {
    byte_buffer text;
    bool has_failed;
} writer;

static int write_bytes(const char *bytes, size_t size, void *output) {
    writer *out = output;
    out->has_failed |= !buffer_append(&out->text, bytes, size, &(mrf_error){0});
    return out->has_failed ? -1 : 0;
}

char *json_to_text(const json_t *value, size_t flags) {
    writer out = {0};
    if (json_dump_callback(value, write_bytes, &out, flags) != 0 || write_bytes("", 1, &out) != 0)
        buffer_free(&out.text);
    return (char *)out.text.bytes;
}

bool is_utf8_text(const char *bytes, size_t size) {
    static const uint32_t least[] = {1, 0x80, 0x800, 0x10000};
    for (const uint8_t *next = (const uint8_t *)bytes, *end = next + size; next < end;) {
        const uint8_t first = *next++;
        const int following = (first >= 0xC0) + (first >= 0xE0) + (first >= 0xF0);
        if ((first & 0xC0) == 0x80 || first >= 0xF8 || end - next < following)
            return false;
        uint32_t code = following ? first & (0x3FU >> following) : first;
        for (int i = 0; i < following; i++) {
            if ((*next & 0xC0) != 0x80)
                return false;
            code = code << 6 | (*next++ & 0x3FU);
        }
        if (code < least[following] || code > 0x10FFFF || (code >= 0xD800 && code < 0xE000))
            return false;
    }
    return true;
}

json_t *json_lossy_string(const char *text) {
    if (is_utf8_text(text, strlen(text)))
        return json_string(text);
    char *spelled = malloc(3 * strlen(text) + 1);
    if (!spelled)
        return NULL;
    size_t length = 0;
    for (const unsigned char *byte = (const unsigned char *)text; *byte; byte++)
        length += (size_t)snprintf(spelled + length, 4, *byte < 0x80 ? "%c" : "%%%02X", *byte);
    json_t *string = json_stringn(spelled, length);
    free(spelled);
    return string;
}
