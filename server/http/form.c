#include "server/http/form.h"

#include <stdio.h>
#include <string.h>

enum { MOST_HEADER_BYTES = 16 << 10, MOST_PADDING_BYTES = 256 };

bool form_begin(form_reader *form, const char *content_type, mrf_error *error) {
    *form = (form_reader){.delimiter = "--"};
    return (header_parameter(content_type, "boundary", form->delimiter + 2, sizeof form->delimiter - 2) &&
            form->delimiter[2]) ||
           mrf_fail(error, MRF_INVALID,
                    "the form's Content-Type has no boundary; let the client's library set that header");
}

/* Cuts the headers after this one, which may be folded over several lines. */
static const char *find_disposition(char *headers) {
    static const char name[] = "\r\nContent-Disposition:";
    char *value = strcasestr(headers, name), *end = value;
    while (end && (end = strstr(end + 2, "\r\n")) && (end[2] == ' ' || end[2] == '\t'))
        continue;
    if (end)
        *end = '\0';
    return value ? value + strlen(name) : "";
}

/* The part lies between the line breaks at `start` and `end`, which belong to the delimiters. */
static bool read_part(const char *body, size_t start, size_t end, form_part *part, mrf_error *error) {
    char headers[MOST_HEADER_BYTES];
    const size_t room = end + 2 - start < sizeof headers ? end + 2 - start : sizeof headers;
    const char *blank_line = memmem(body + start, room, "\r\n\r\n", 4);
    if (!blank_line)
        return mrf_fail(error, MRF_INVALID, "a part of the form has no empty line after its headers");
    const size_t length = (size_t)(blank_line - body) - start;
    snprintf(headers, sizeof headers, "%.*s", (int)length, body + start);
    const char *disposition = find_disposition(headers);
    part->start = start + length + 4 < end ? start + length + 4 : end;
    part->size = end - part->start;
    part->has_file_name = header_file_name(disposition, part->file_name);
    return header_parameter(disposition, "name", part->name, sizeof part->name) ||
           mrf_fail(error, MRF_INVALID, "a part of the form has no name in its Content-Disposition");
}

/* Finds the next line that is a delimiter. At `end` stand two dashes or a line break. */
static bool find_delimiter(form_reader *form, const char *body, size_t size, size_t *start, size_t *end) {
    const size_t length = strlen(form->delimiter);
    for (const char *found;
         (found = memmem(body + form->searched, size - form->searched, form->delimiter, length));
         form->searched++) {
        form->searched = *start = (size_t)(found - body);
        if (*start > 0 && (*start < 2 || memcmp(found - 2, "\r\n", 2) != 0))
            continue;
        *end = *start + length;
        while (*end < size && *end < *start + length + MOST_PADDING_BYTES &&
               (body[*end] == ' ' || body[*end] == '\t'))
            ++*end;
        if (*end + 2 > size)
            return false;
        if (memcmp(body + *end, "--", 2) == 0 || memcmp(body + *end, "\r\n", 2) == 0) {
            form->searched = *end + 2;
            return true;
        }
    }
    if (size - form->searched > length)
        form->searched = size - length;
    return false;
}

bool form_read(form_reader *form, const byte_buffer *body, form_part_taker *take, void *owner,
               mrf_error *error) {
    const char *text = (const char *)body->bytes;
    size_t start, end;
    while (!form->is_closed && find_delimiter(form, text, body->size, &start, &end)) {
        form_part part;
        if (form->part_start &&
            !(read_part(text, form->part_start, start - 2, &part, error) && take(owner, &part)))
            return false;
        form->part_start = end;
        form->is_closed = text[end] == '-';
    }
    return true;
}

bool form_end(const form_reader *form, mrf_error *error) {
    return form->is_closed ||
           mrf_fail(
               error, MRF_INVALID,
               "the form is cut short, or its lines do not end in CRLF: its closing boundary never came");
}
