#ifndef SERVER_VERSION_H
#define SERVER_VERSION_H

#define MRFD_VERSION "0.1.0"

#endif
