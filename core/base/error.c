#include "core/base/error.h"

#include <stdarg.h>
#include <stdio.h>

void mrf_error_set(mrf_error *error, mrf_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error->status = status;
    vsnprintf(error->detail, sizeof error->detail, format, arguments);
    va_end(arguments);
}
