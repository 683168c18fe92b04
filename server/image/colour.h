/* The few changes of colour that a change of format forces. */
#ifndef SERVER_IMAGE_COLOUR_H
#define SERVER_IMAGE_COLOUR_H

#include "server/image/codec.h"

#include <lcms2.h>

/* Turns CMYK into sRGB, and white-is-zero into ordinary grey, unless the destination holds them. */
bool colour_suit_destination(decoding *job);

/* The same for one page, whatever the destination. */
bool colour_make_screen(decoding *job, mrf_image *page, picture_colour colour);

/* Fills an empty buffer with the ICC profile for samples of 1, 3 or 4 colours: the picture's own if it fits,
 * or one made from its grey profile or from a PNG's gamma and primaries. It stays empty for plain sRGB. */
bool colour_profile(const picture_metadata *metadata, int colours, byte_buffer *profile, mrf_error *error);

/* Fills an empty buffer with a profile of this curve, which it takes, and of the x and y of white, red, green
 * and blue. A curve or primaries that make no sense give no profile: viewers ignore them too. */
bool colour_make_profile(cmsToneCurve *curve, const double xy[8], int colours, byte_buffer *profile,
                         mrf_error *error);

/* Whether an ICC profile describes this many colours. */
bool colour_profile_fits(const uint8_t *profile, size_t size, int colours);

/* Fills `straight` with a copy of a premultiplied 8 or 16-bit page that has alpha divided out. */
bool colour_unpremultiply(const mrf_image *page, mrf_image *straight, mrf_error *error);

#endif
