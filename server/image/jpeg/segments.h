/* The metadata in a JPEG's APP and COM segments, and after its end marker. */
#ifndef SERVER_IMAGE_JPEG_SEGMENTS_H
#define SERVER_IMAGE_JPEG_SEGMENTS_H

#include "server/image/jpeg/session.h"

#define SEGMENT_HEADER_BYTES 4
#define SEGMENT_MAX_BYTES 65533
#define SEGMENT_EXIF_NAME "Exif\0"
#define SEGMENT_XMP_NAME "http://ns.adobe.com/xap/1.0/"
#define SEGMENT_INDEX_NAME "MPF"

/* Offsets in a file; 0 for what is absent or not yet known. */
typedef struct {
    size_t index; /* the index of further pictures */
    size_t end;   /* just after the end marker */
} segment_map;

/* Takes the metadata from the segments before the first scan, which libjpeg has accepted. */
bool segments_read(decoding *job, segment_map *map);
bool segments_read_trailer(decoding *job, const segment_map *map);

bool segments_find_index(const uint8_t *file, size_t file_size, size_t *start, size_t *size);

bool segments_append(encoding *job, int marker, const void *name, size_t name_size, const uint8_t *data,
                     size_t size);

/* Appends all segments but JFIF's and Adobe's, which libjpeg writes. */
bool segments_write(encoding *job);

/* Appends the trailer to a file that is otherwise complete. */
bool segments_write_trailer(encoding *job);

#endif
