/* LibRaw and CFITSIO crash, overrun their buffers or never return on some damaged files, and neither can be
 * interrupted. So their readers run in a process of their own: this program, started again with a limit on
 * its time and memory. Its end is then the file's fault, and cancelling kills it. */
#ifndef SERVER_IMAGE_ISOLATION_H
#define SERVER_IMAGE_ISOLATION_H

#include "server/image/codec.h"

/* Runs the `read_isolated` of the picture's format. What comes back is the pages, the working bytes, and the
 * metadata's tags, XMP, camera, DNG tags and FITS channels. */
bool isolation_read(decoding *job);

#endif
