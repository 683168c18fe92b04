#include "server/image/heif/session.h"

#include <pthread.h>

static void load_codecs(void) {
    (void)heif_init(NULL); /* a codec that is missing is reported where it is needed */
}

struct heif_context *heif_session_open(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_codecs);
    struct heif_context *session = heif_context_alloc();
    heif_context_set_max_decoding_threads(session, 0);
    return session;
}
