/* The syntax that headers share: lists, and parameters after semicolons (RFC 9110). */
#ifndef SERVER_HTTP_HEADER_H
#define SERVER_HTTP_HEADER_H

#include <stdbool.h>
#include <stddef.h>

#define HEADER_FILE_NAME_BYTES 2048

/* Whether an item of the list is this token, in any case and with any parameters. */
bool header_lists(const char *value, const char *token);

/* Copies a parameter's text, cut to `size`. False if the header lacks it. */
bool header_parameter(const char *value, const char *name, char *text, size_t size);

/* The same for the file name in a Content-Disposition, which may be percent-encoded (RFC 8187). */
bool header_file_name(const char *value, char name[HEADER_FILE_NAME_BYTES]);

#endif
