/* The metadata in a JPEG's APP and COM segments. */
#ifndef SERVER_IMAGE_JPEG_SEGMENTS_H
#define SERVER_IMAGE_JPEG_SEGMENTS_H

#include "server/image/jpeg/session.h"

#define SEGMENT_HEADER_BYTES 4
#define SEGMENT_MAX_BYTES 65533
#define SEGMENT_EXIF_NAME "Exif\0"
#define SEGMENT_XMP_NAME "http://ns.adobe.com/xap/1.0/"

/* Where the parts of a file are. */
typedef struct {
    size_t frame; /* the data of the frame header; 0 if there is none */
} segment_map;

/* Takes the metadata from the segments before the first scan, which libjpeg has accepted. */
bool segments_read(decoding *job, segment_map *map);

#endif
