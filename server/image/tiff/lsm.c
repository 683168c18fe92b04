#include "server/image/tiff/lsm.h"

#include "server/image/byte_order.h"
#include "server/image/tiff/ome.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* Offsets in the block. Sizes are in metres, and the interval in seconds. */
enum {
    AT_SLICES = 16,
    AT_TIMES = 24,
    AT_PIXEL_WIDTH = 40,
    AT_PIXEL_HEIGHT = 48,
    AT_SPACING = 56,
    AT_INTERVAL = 112,
    KNOWN_BYTES = 120
};

static double double_at(const uint8_t *block, size_t offset) {
    const uint64_t bits = number_load(block + offset, 8, false);
    double value = 0;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* An attribute, or nothing where the microscope recorded no value. */
static const char *measure(char text[static 48], const char *name, double value) {
    snprintf(text, 48, " %s=\"%.9g\"", name, value);
    return isfinite(value) && value > 0 ? text : "";
}

bool lsm_restate(const tag_set *first, picture *decoded, mrf_error *error) {
    const tag *entry = tags_find(first, TAG_ZEISS_LSM);
    if (!entry || entry->size < KNOWN_BYTES)
        return true;
    const uint8_t *block = tag_bytes(first, entry);
    const mrf_image *page = decoded->pages;
    int slices = axes_bounded((long long)number_load(block + AT_SLICES, 4, false));
    int times = axes_bounded((long long)number_load(block + AT_TIMES, 4, false));
    /* Mosaics and line scans have other axes, and become a plain series. */
    const bool has_known_axes = (long long)slices * times == decoded->page_count;
    slices = has_known_axes ? slices : 1;
    times = has_known_axes ? times : decoded->page_count;
    const stack_axes axes = {.times = {times, slices}, .slices = {slices, 1}};
    for (int index = 0; index < decoded->metadata->tiff_page_count; index++)
        decoded->metadata->tiff_pages[index].track = axes_track(&axes, index);
    char xml[1024], texts[4][48];
    snprintf(
        xml, sizeof xml,
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>"
        "<OME xmlns=\"http://www.openmicroscopy.org/Schemas/OME/2016-06\"><Image ID=\"Image:0\">"
        "<Pixels ID=\"Pixels:0\" DimensionOrder=\"XYCZT\" Type=\"%s\" SizeX=\"%d\" SizeY=\"%d\" SizeC=\"%d\" "
        "SizeZ=\"%d\" SizeT=\"%d\"%s%s%s%s><Channel ID=\"Channel:0:0\" SamplesPerPixel=\"%d\"/>"
        "<TiffData IFD=\"0\" PlaneCount=\"%d\"/></Pixels></Image></OME>",
        ome_type_name(page->type), page->width, page->height, page->channels, slices, times,
        measure(texts[0], "PhysicalSizeX", 1e6 * double_at(block, AT_PIXEL_WIDTH)),
        measure(texts[1], "PhysicalSizeY", 1e6 * double_at(block, AT_PIXEL_HEIGHT)),
        measure(texts[2], "PhysicalSizeZ", 1e6 * double_at(block, AT_SPACING)),
        measure(texts[3], "TimeIncrement", has_known_axes ? double_at(block, AT_INTERVAL) : 0),
        page->channels, decoded->page_count);
    return tags_put(&decoded->metadata->tiff_pages->tags, TIFFTAG_IMAGEDESCRIPTION, TIFF_ASCII, xml,
                    strlen(xml) + 1, error);
}
