/* The tagged directories that TIFF files and EXIF blocks are both made of.
 * Values stay in the byte order that they came in, since some, such as ImageJ's, are typed as plain bytes
 * and yet follow the file's order. */
#ifndef SERVER_IMAGE_TAGS_H
#define SERVER_IMAGE_TAGS_H

#include "server/support/buffer.h"

#include <tiff.h>

/* Those that libtiff's header does not name. */
#define TAG_GEOTIFF_SCALE 33550
#define TAG_METAMORPH_FIRST 33628
#define TAG_METAMORPH_PLANES 33629
#define TAG_METAMORPH_LAST 33631
#define TAG_GEOTIFF_TIE_POINTS 33922
#define TAG_GEOTIFF_MATRIX 34264
#define TAG_ZEISS_LSM 34412
#define TAG_GEOTIFF_KEYS 34735
#define TAG_GEOTIFF_NUMBERS 34736
#define TAG_PHOTOSHOP_LAYERS 37724
#define TAG_IMAGEJ_SIZES 50838
#define TAG_IMAGEJ_METADATA 50839

typedef enum { TAGS_MAIN, TAGS_EXIF, TAGS_GPS, TAGS_INTEROPERABILITY } tag_group;

typedef struct {
    tag_group group;
    uint16_t id;
    TIFFDataType type;
    size_t start, size; /* in the set's values */
    size_t origin;      /* where the value lay in the file that it was read from */
    bool is_second;     /* a description that stands beside the first, as tifffile writes one */
} tag;

/* A directory and those that hang from it. A zeroed set is empty. Of two equal tags the later counts. */
typedef struct {
    bool is_big_endian;
    byte_buffer entries, values;
} tag_set;

/* A whole TIFF file or EXIF block. */
typedef struct {
    const uint8_t *bytes;
    size_t size;
    bool is_big_endian, is_bigtiff;
    uint64_t first_directory;
} tag_file;

typedef bool tag_filter(const tag *entry);

/* False unless the bytes start with a TIFF header. */
bool tag_file_open(const uint8_t *bytes, size_t size, tag_file *file);

/* Fills an empty set with the directory at `offset`, passing over what is damaged. */
bool tags_read(const tag_file *file, uint64_t offset, tag_set *set, mrf_error *error);

/* Starts a file in an empty buffer. `link` is where the offset of the next directory belongs. */
bool tags_write_header(bool is_big_endian, bool is_bigtiff, byte_buffer *file, size_t *link,
                       mrf_error *error);

/* Appends a set as the file's next directory. */
bool tags_write(const tag_set *set, bool is_bigtiff, byte_buffer *file, size_t *link, mrf_error *error);

static inline size_t tags_count(const tag_set *set) {
    return set->entries.size / sizeof(tag);
}

static inline const tag *tags_at(const tag_set *set, size_t index) {
    return (const tag *)set->entries.bytes + index;
}

static inline const uint8_t *tag_bytes(const tag_set *set, const tag *entry) {
    return set->values.bytes + entry->start;
}

/* The bytes in one value of a type; 0 if it is unknown. */
size_t tag_type_bytes(unsigned type);

/* These look in the main group. */
const tag *tags_find_second(const tag_set *set, uint16_t id);
const tag *tags_find(const tag_set *set, uint16_t id);
double tags_number(const tag_set *set, uint16_t id, double otherwise);

/* These add to the main group. A rational takes two numbers. */
bool tags_put(tag_set *set, uint16_t id, TIFFDataType type, const void *bytes, size_t size, mrf_error *error);
bool tags_put_numbers(tag_set *set, uint16_t id, TIFFDataType type, const uint64_t *numbers, size_t count,
                      mrf_error *error);
bool tags_put_number(tag_set *set, uint16_t id, TIFFDataType type, uint64_t number, mrf_error *error);

bool tags_add(tag_set *set, tag entry, const void *bytes, mrf_error *error);
void tags_remove(tag_set *set, uint16_t id);
void tags_keep(tag_set *set, tag_filter *passes);

/* Fills an empty set with the tags that pass, or with all if `passes` is NULL. */
bool tags_copy(const tag_set *from, tag_filter *passes, tag_set *to, mrf_error *error);

void tags_free(tag_set *set);

#endif
