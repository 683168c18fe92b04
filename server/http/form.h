/* Finds the parts of a multipart form (RFC 7578) while its body grows. libmicrohttpd's own parser refuses
 * what common clients send, such as a name without quotes. */
#ifndef SERVER_HTTP_FORM_H
#define SERVER_HTTP_FORM_H

#include "server/http/header.h"
#include "server/support/buffer.h"

typedef struct {
    char delimiter[256]; /* two dashes and the boundary */
    size_t searched;     /* no delimiter that is still to be found starts before this */
    size_t part_start;   /* 0 before the first delimiter */
    bool is_closed;
} form_reader;

typedef struct {
    char name[128];
    bool has_file_name;
    char file_name[HEADER_FILE_NAME_BYTES];
    size_t start, size; /* of its contents, in the body */
} form_part;

typedef bool form_part_taker(void *owner, const form_part *part);

bool form_begin(form_reader *form, const char *content_type, mrf_error *error);

/* Hands over each part that has become whole since the last call. A taker that fails sets the error itself.
 */
bool form_read(form_reader *form, const byte_buffer *body, form_part_taker *take, void *owner,
               mrf_error *error);

/* Fails unless the closing delimiter has come. */
bool form_end(const form_reader *form, mrf_error *error);

#endif
