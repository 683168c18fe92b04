#include "server/http/routes/result_headers.h"

#include "server/http/header.h"
#include "server/support/json.h"

#include <ctype.h>
#include <string.h>

bool add_server_timing(http_request *request, double queue, double decode, double solve, double encode,
                       mrf_error *error) {
    char timing[160];
    snprintf(timing, sizeof timing, "queue;dur=%.3f, decode;dur=%.3f, solve;dur=%.3f, encode;dur=%.3f",
             1e3 * queue, 1e3 * decode, 1e3 * solve, 1e3 * encode);
    return http_add_header(request, "Server-Timing", timing, error);
}

/* A name that is not UTF-8 keeps its ASCII. */
static upload_name tidy(const char *path) {
    const char *name = path + strlen(path);
    while (name > path && !strchr("/\\", name[-1]))
        name--;
    const bool is_text = is_utf8_text(name, strlen(name));
    upload_name tidied = {""};
    size_t length = strnlen(name, sizeof tidied.text - 1);
    while (is_text && (name[length] & 0xC0) == 0x80)
        length--;
    for (size_t i = 0; i < length; i++)
        tidied.text[i] =
            (char)(isprint((unsigned char)name[i]) || (is_text && !isascii(name[i])) ? name[i] : '_');
    return tidied;
}

upload_name upload_name_of(const http_request *request, const void *bytes) {
    for (size_t i = 0; i < request->file_count; i++)
        if (request->files[i].bytes == bytes)
            return tidy(request->files[i].file_name);
    const char *disposition = http_header(request, "Content-Disposition");
    char given[HEADER_FILE_NAME_BYTES];
    return tidy(disposition && header_file_name(disposition, given) ? given : "");
}

static const char *extension_for(const char *content_type) {
    for (int format = 0; format < PICTURE_FORMAT_COUNT; format++) {
        const picture_format_traits *traits = picture_format_traits_of((picture_format)format);
        if (strcmp(traits->mime_type, content_type) == 0)
            return traits->extension;
    }
    return NULL;
}

/* RFC 6266: the name in plain ASCII for old clients, and then in full. */
static bool add_disposition(http_request *request, const char *name, mrf_error *error) {
    char value[4 * 2 * sizeof(upload_name)], *end = stpcpy(value, "attachment; filename=\"");
    for (const char *next = name; *next; next++)
        *end++ = (char)(isascii(*next) && !strchr("\"%;", *next) ? *next : '_');
    end = stpcpy(end, "\"; filename*=UTF-8''");
    for (const unsigned char *next = (const unsigned char *)name; *next; next++)
        end += snprintf(end, 4, isalnum(*next) || strchr("-._", *next) ? "%c" : "%%%02X", *next);
    return http_add_header(request, "Content-Disposition", value, error);
}

bool add_result_name(http_request *request, const char *upload, const char *kind, const char *output,
                     const char *content_type, mrf_error *error) {
    const char *extension = extension_for(content_type);
    if (!upload || !upload[0] || !extension)
        return true;
    const char *dot = strrchr(upload, '.');
    const int stem = (int)(dot && dot > upload ? (size_t)(dot - upload) : strlen(upload));
    /* Readers know an OME-TIFF by its double extension. */
    const int ome = stem > 4 && strncasecmp(upload + stem - 4, ".ome", 4) == 0 ? 4 : 0;
    const char *suffix = strcmp(output, "image") != 0   ? output
                         : strcmp(kind, "inpaint") == 0 ? "inpainted"
                         : strcmp(kind, "merge") == 0   ? "merged"
                                                        : "denoised";
    char name[sizeof(upload_name) + 64];
    snprintf(name, sizeof name, "%.*s-%s%.*s.%s", stem - ome, upload, suffix, ome, upload + stem - ome,
             extension);
    return add_disposition(request, name, error);
}
