#include "server/image/jpeg/session.h"

#include <jerror.h>

void session_abandon(j_common_ptr codec) {
    longjmp(session_of(codec)->escape, 1);
}

static void on_error(j_common_ptr codec) {
    mrf_error *error = session_of(codec)->error;
    char message[JMSG_LENGTH_MAX];
    codec->err->format_message(codec, message);
    const int code = codec->err->msg_code;
    if (code == JERR_OUT_OF_MEMORY)
        (void)mrf_out_of_memory(error);
    else if (!codec->is_decompressor)
        mrf_error_set(error, MRF_INTERNAL, "the JPEG could not be written (%s); try another format", message);
    else if (code == JERR_BAD_PRECISION)
        picture_fail_unsupported("a JPEG with more than 8 bits a sample", error);
    else if (code == JERR_SOF_UNSUPPORTED)
        picture_fail_unsupported("a lossless or hierarchical JPEG", error);
    else if (code == JERR_IMAGE_TOO_BIG)
        mrf_error_set(error, MRF_TOO_LARGE, "the JPEG is too large (%s); send it in parts", message);
    else
        picture_fail_damaged(PICTURE_JPEG, message, error);
    session_abandon(codec);
}

static void on_message(j_common_ptr codec, int level) {
    (void)level;
    switch (codec->err->msg_code) {
    case JWRN_JPEG_EOF:
        session_of(codec)->ended_early = true;
        break;
    case JWRN_HIT_MARKER:
    case JWRN_MUST_RESYNC:
    case JWRN_HUFF_BAD_CODE:
    case JWRN_ARITH_BAD_CODE:
    case JWRN_BOGUS_PROGRESSION:
        on_error(codec);
        break;
    default:
        break;
    }
}

static bool run_guarded(jpeg_session *session, bool (*work)(void *argument), void *argument) {
    if (setjmp(session->escape))
        return false;
    return work(argument);
}

bool session_run(j_common_ptr codec, bool (*work)(void *argument), void *argument, mrf_error *error) {
    jpeg_session session = {.error = error};
    codec->err = jpeg_std_error(&session.manager);
    session.manager.error_exit = on_error;
    session.manager.emit_message = on_message;
    const bool ok = run_guarded(&session, work, argument);
    jpeg_destroy(codec);
    codec->err = NULL;
    return ok;
}
