/* The one error type. A function that can fail returns false or NULL and says why in an mrf_error. */
#ifndef MRF_BASE_ERROR_H
#define MRF_BASE_ERROR_H

#include <stdbool.h>

typedef enum {
    MRF_OK,
    MRF_INVALID,         /* a parameter, setting or field is wrong */
    MRF_UNAUTHENTICATED, /* no key, or a wrong one */
    MRF_FORBIDDEN,
    MRF_NOT_FOUND,
    MRF_CONFLICT,
    MRF_TOO_LARGE,     /* input past a stated limit */
    MRF_UNSUPPORTED,   /* a file format, or a feature of one, that cannot be read */
    MRF_UNPROCESSABLE, /* damaged data, or work that cannot be done on it */
    MRF_BUSY,          /* waiting helps */
    MRF_UNAVAILABLE,
    MRF_NO_MEMORY,
    MRF_NO_SPACE,
    MRF_CANCELLED,
    MRF_INTERNAL,
} mrf_status;

typedef struct {
    mrf_status status;
    char detail[512]; /* for the user: the cause and the remedy */
} mrf_error;

/* Fills `error`. */
void mrf_error_set(mrf_error *error, mrf_status status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Fills `error` and is false: `return mrf_fail(error, MRF_INVALID, "...")`. These are macros so that
 * static analysis sees the value. */
#define mrf_fail(...) (mrf_error_set(__VA_ARGS__), mrf_false())
#define mrf_out_of_memory(error) mrf_fail(error, MRF_NO_MEMORY, "out of memory; try again later")

static inline bool mrf_false(void) {
    return false;
}

#endif
