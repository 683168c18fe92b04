/* The headers that a picture's result has both as a reply and from a job. */
#ifndef SERVER_HTTP_ROUTES_RESULT_HEADERS_H
#define SERVER_HTTP_ROUTES_RESULT_HEADERS_H

#include "server/http/request.h"

/* The times are in seconds. */
bool add_server_timing(http_request *request, double queue, double decode, double solve, double encode,
                       mrf_error *error);

/* UTF-8 without folders or control characters. Empty if the client gave none. */
typedef struct {
    char text[256];
} upload_name;

/* From the form's file that has these bytes, or else from the request's Content-Disposition. */
upload_name upload_name_of(const http_request *request, const void *bytes);

/* Names the reply after the upload: for the `kind` denoise, cat.png gives cat-denoised.png, or
 * cat-residual.png for that `output`. It adds nothing without a name, or if `content_type` is no picture's.
 */
bool add_result_name(http_request *request, const char *upload, const char *kind, const char *output,
                     const char *content_type, mrf_error *error);

#endif
