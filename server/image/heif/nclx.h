/* Colour that a HEIC or AVIF file states by the code points of ITU-T H.273, in its nclx box. */
#ifndef SERVER_IMAGE_HEIF_NCLX_H
#define SERVER_IMAGE_HEIF_NCLX_H

#include "server/image/heif/session.h"

/* Notes the code points, or fails with MRF_UNSUPPORTED for those that would be misread. */
bool nclx_take(decoding *job, const struct heif_color_profile_nclx *nclx);

/* Makes the decoded page look right where there is no nclx box. High dynamic range is tone-mapped to sRGB,
 * unless the destination is AVIF. Other colour gets an ICC profile, unless it has one or is sRGB. */
bool nclx_suit_destination(decoding *job, const struct heif_color_profile_nclx *nclx);

#endif
