/* The socket address that the settings host and port name. */
#ifndef SERVER_SETTINGS_ADDRESS_H
#define SERVER_SETTINGS_ADDRESS_H

#include "server/settings/settings.h"

#include <netinet/in.h>

typedef union {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
} socket_address;

bool address_resolve(const settings *chosen, socket_address *address, mrf_error *error);

bool address_is_loopback(const socket_address *address);

#endif
