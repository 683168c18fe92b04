/* `mrfd health`: the container's health check, which needs no curl in the image. */
#include "server/cli/command.h"
#include "server/settings/address.h"

#include <errno.h>
#include <gnutls/gnutls.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

enum { TIMEOUT_SECONDS = 5 };

static const char question[] = "GET /health HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n";
static const char good_answer[] = "HTTP/1.1 200";

static bool ask_plainly(int peer, char *answer, size_t size) {
    return write(peer, question, strlen(question)) > 0 && recv(peer, answer, size, MSG_WAITALL) > 0;
}

/* The certificate goes unchecked: it names the public host, and nothing secret is sent. */
static bool ask_over_tls(int peer, char *answer, size_t size) {
    gnutls_session_t session = NULL;
    gnutls_certificate_credentials_t credentials = NULL;
    bool answered = gnutls_init(&session, GNUTLS_CLIENT | GNUTLS_NO_TICKETS) == 0 &&
                    gnutls_certificate_allocate_credentials(&credentials) == 0 &&
                    gnutls_set_default_priority(session) == 0 &&
                    gnutls_credentials_set(session, GNUTLS_CRD_CERTIFICATE, credentials) == 0;
    if (answered) {
        gnutls_transport_set_int(session, peer);
        answered = gnutls_handshake(session) == 0 &&
                   gnutls_record_send(session, question, strlen(question)) > 0 &&
                   gnutls_record_recv(session, answer, size) > 0;
    }
    gnutls_deinit(session);
    if (credentials)
        gnutls_certificate_free_credentials(credentials);
    return answered;
}

static bool check_health(invocation *call, mrf_error *error) {
    const settings *chosen = &call->settings;
    socket_address address;
    if (!address_resolve(chosen, &address, error))
        return false;
    signal(SIGPIPE, SIG_IGN);
    const struct timeval timeout = {.tv_sec = TIMEOUT_SECONDS};
    const int peer = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    char answer[sizeof good_answer] = "";
    errno = 0;
    const bool answered = peer >= 0 &&
                          setsockopt(peer, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout) == 0 &&
                          setsockopt(peer, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout) == 0 &&
                          connect(peer, &address.any, sizeof address) == 0 &&
                          (chosen->tls_key ? ask_over_tls : ask_plainly)(peer, answer, sizeof answer - 1);
    const char *reason = !answered && errno ? strerror(errno) : "it gave no proper reply";
    if (peer >= 0)
        close(peer);
    if (answered && strcmp(answer, good_answer) == 0)
        return true;
    return mrf_fail(error, MRF_UNAVAILABLE, "no healthy daemon at %.100s port %d: %s", chosen->host,
                    chosen->port, reason);
}

const command health_command = {
    .name = "health",
    .usage = "[SETTING...]",
    .summary = "Exits with 0 if the daemon that these settings describe answers.",
    .run = check_health,
};
