/* libjpeg reports by not returning. A session turns that into a result and an mrf_error. */
#ifndef SERVER_IMAGE_JPEG_SESSION_H
#define SERVER_IMAGE_JPEG_SESSION_H

#include "server/image/codec.h"

#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

typedef struct {
    struct jpeg_error_mgr manager; /* first, so that libjpeg's pointer leads here */
    jmp_buf escape;
    mrf_error *error;
    bool ended_early; /* the file stopped before its end marker */
} jpeg_session;

/* Runs `work`, which creates `codec` and uses it, and then destroys the codec. The codec starts zeroed.
 * Warnings that mean lost pixels count as errors. */
bool session_run(j_common_ptr codec, bool (*work)(void *argument), void *argument, mrf_error *error);

static inline jpeg_session *session_of(j_common_ptr codec) {
    return (jpeg_session *)codec->err;
}

/* Leaves the work from inside a callback, once the error is set. */
_Noreturn void session_abandon(j_common_ptr codec);

/* JPEG stores CMYK as the light that each ink lets through. */
static inline void invert_inks(const uint8_t *from, uint8_t *to, size_t count) {
    for (size_t index = 0; index < count; index++)
        to[index] = (uint8_t)~from[index];
}

#endif
