#include "server/settings/address.h"

#include <netdb.h>
#include <string.h>

bool address_resolve(const settings *chosen, socket_address *address, mrf_error *error) {
    char port[16];
    snprintf(port, sizeof port, "%d", chosen->port);
    const struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *found = NULL;
    const int failure = getaddrinfo(chosen->host, port, &hints, &found);
    if (failure)
        return mrf_fail(error, MRF_INVALID, "the setting 'host' must be an address, not '%.100s': %s",
                        chosen->host, gai_strerror(failure));
    /* Of a name's addresses, IPv4 is the one that every client tries. */
    const struct addrinfo *picked = found;
    while (picked->ai_family != AF_INET && picked->ai_next)
        picked = picked->ai_next;
    *address = (socket_address){.v6 = {0}};
    memcpy(address, picked->ai_addr, picked->ai_addrlen);
    freeaddrinfo(found);
    return true;
}

bool address_is_loopback(const socket_address *address) {
    if (address->any.sa_family == AF_INET)
        return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
}
