#ifndef SERVER_IMAGE_PNG_READ_PLAIN_H
#define SERVER_IMAGE_PNG_READ_PLAIN_H

#include "server/image/codec.h"

#define PLAIN_BATCH_BYTES ((size_t)192 << 10)

/* Decodes a PNG whose stored rows are the page's rows. At the first thing amiss it leaves `is_done` false,
 * so that libpng gives the verdict. Fails only on cancellation or for lack of memory. */
bool read_plain_samples(decoding *job, mrf_image *page, bool *is_done);

#endif
