/* Each task opens the file for itself and decodes a run of one page's blocks, in all their planes. */
#include "core/base/numbers.h"
#include "core/restore/samples.h"
#include "server/image/pieces.h"
#include "server/image/tiff/colour_models.h"
#include "server/image/tiff/layout.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TASK_BYTES ((size_t)512 << 10)
#define BLOCKS_AT_ONCE 16 /* a guess at the threads that decode, for the estimate of memory */

typedef struct {
    const tiff_layout *layout;
    size_t first, end;
} block_run;

typedef struct {
    const decoding *job;
    const block_run *runs;
} sample_plan;

typedef struct {
    tiff_handle handle;
    const tiff_layout *layout;
    const mrf_image *page;
    uint8_t *block; /* NULL where blocks are decoded in place */
    const uint16_t *palette[3];
    int palette_shift;
} block_reader;

static size_t blocks_across(const tiff_layout *layout) {
    return ((size_t)layout->shape.width - 1) / (size_t)layout->block_width + 1;
}

size_t tiff_block_count(const tiff_layout *layout) {
    return blocks_across(layout) * (((size_t)layout->shape.height - 1) / (size_t)layout->block_height + 1);
}

static size_t block_bytes(const tiff_layout *layout) {
    const size_t rendered_row_bytes = (size_t)layout->block_width * sizeof(uint32_t);
    return (layout->coding == CODING_RENDERED ? rendered_row_bytes : layout->block_row_bytes) *
           (size_t)layout->block_height;
}

static bool decodes_in_place(const tiff_layout *layout) {
    return layout->coding == CODING_PLAIN && !layout->is_tiled && layout->planes == 1 &&
           layout->shape.channels == layout->stored_channels;
}

double tiff_padded_pixels(const tiff_layout *layout) {
    return (double)tiff_block_count(layout) * layout->block_width * layout->block_height;
}

size_t tiff_working_bytes(const tiff_layout *layout) {
    const size_t blocks =
        tiff_block_count(layout) < BLOCKS_AT_ONCE ? tiff_block_count(layout) : BLOCKS_AT_ONCE;
    /* Some decompressors hold a block of their own. */
    const size_t copies = !decodes_in_place(layout) + (layout->compression != COMPRESSION_NONE);
    return blocks * copies * block_bytes(layout);
}

/* Packed samples start at the high bit; libtiff has put 16-bit ones in the machine's order. */
static unsigned stored_value(const uint8_t *row, size_t index, unsigned bits) {
    if (bits == 16)
        return ((const uint16_t *)row)[index];
    const size_t end = (index + 1) * bits;
    unsigned window = 0;
    for (size_t byte = index * bits / 8; byte * 8 < end; byte++)
        window = window << 8 | row[byte];
    return window >> (8 - end % 8) % 8 & ((1U << bits) - 1);
}

static float from_half(unsigned half) {
    const int exponent = (int)(half >> 10 & 31);
    const unsigned fraction = half & 1023;
    const float beyond_numbers = fraction ? NAN : INFINITY;
    const float size =
        exponent == 31 ? beyond_numbers
                       : ldexpf((float)(exponent ? fraction + 1024 : fraction), mrf_max(exponent, 1) - 25);
    return half >> 15 ? -size : size;
}

/* `channel` counts the stored ones, and `pixel` is the place of the page's first. */
static void store_value(const block_reader *reader, unsigned value, size_t channel, uint8_t *pixel) {
    const tiff_layout *layout = reader->layout;
    const mrf_image *page = reader->page;
    if (layout->coding == CODING_MASK) {
        mrf_sample_set(&(mrf_image){.type = page->type, .samples = pixel}, (size_t)page->channels - 1,
                       value ? mrf_nominal_range(page->type).high : 0);
    } else if (layout->coding == CODING_PALETTE && channel == 0) {
        for (int colour = 0; colour < 3; colour++)
            pixel[colour] = (uint8_t)(reader->palette[colour][value] >> reader->palette_shift);
        if (layout->transparent_index >= 0)
            pixel[3] = (int)value == layout->transparent_index ? 0 : UINT8_MAX;
    } else if (page->type == MRF_F32) {
        ((float *)pixel)[channel] = from_half(value);
    } else if (page->type == MRF_U16) {
        ((uint16_t *)pixel)[channel] = (uint16_t)value;
    } else {
        pixel[layout->coding == CODING_PALETTE ? channel + 2 : channel] =
            (uint8_t)(value * UINT8_MAX / ((1U << layout->bits) - 1));
    }
}

static void unpack_row(const block_reader *reader, size_t plane, const uint8_t *from, uint8_t *to,
                       size_t pixels) {
    const tiff_layout *layout = reader->layout;
    const size_t width = mrf_sample_bytes(reader->page->type);
    const size_t channels = (size_t)(layout->stored_channels / layout->planes);
    const size_t step = width * (size_t)reader->page->channels;
    if (layout->coding == CODING_PLAIN && step == width * channels)
        memcpy(to, from, pixels * step);
    else if (layout->coding == CODING_PLAIN)
        for (size_t channel = 0; channel < channels; channel++)
            tiff_copy_samples(from + channel * width, channels * width, to + (plane + channel) * width, step,
                              pixels, width);
    else if (layout->coding == CODING_XYZ)
        for (size_t pixel = 0; pixel < pixels; pixel++)
            tiff_xyz_to_linear_rgb((const float *)from + 3 * pixel, (float *)(to + pixel * step));
    else
        for (size_t pixel = 0, index = 0; pixel < pixels; pixel++)
            for (size_t channel = plane; channel < plane + channels; channel++)
                store_value(reader, stored_value(from, index++, layout->bits), channel, to + pixel * step);
}

typedef struct {
    int x, y, width, height;
} block_area;

static uint8_t *corner_of(const mrf_image *page, const block_area *area, int row) {
    return (uint8_t *)mrf_image_row(page, area->y + row) +
           (size_t)area->x * (size_t)page->channels * mrf_sample_bytes(page->type);
}

static size_t wanted_bytes(const tiff_layout *layout, const block_area *area) {
    return layout->block_row_bytes * (size_t)(layout->is_tiled ? layout->block_height : area->height);
}

/* GDAL leaves out the blocks that hold nothing but zeros, or the value for no data. */
static bool is_left_out(const block_reader *reader, uint32_t number) {
    int lacks_offset = 0, lacks_size = 0;
    return reader->layout->lists_all_blocks &&
           TIFFGetStrileOffsetWithErr(reader->handle.tiff, number, &lacks_offset) == 0 &&
           TIFFGetStrileByteCountWithErr(reader->handle.tiff, number, &lacks_size) == 0 && !lacks_offset &&
           !lacks_size;
}

static void fill_with_nodata(const block_reader *reader, int plane, const block_area *area) {
    const mrf_image *page = reader->page;
    const int channels = reader->layout->stored_channels / reader->layout->planes;
    for (int y = area->y; y < area->y + area->height; y++)
        for (int x = area->x; x < area->x + area->width; x++)
            for (int channel = plane; channel < plane + channels; channel++)
                mrf_sample_set(page, ((size_t)y * page->width + x) * page->channels + channel, page->nodata);
}

static bool read_plane(block_reader *reader, uint32_t number, int plane, const block_area *area) {
    const tiff_layout *layout = reader->layout;
    uint8_t *block = reader->block ? reader->block : corner_of(reader->page, area, 0);
    const tmsize_t size = (tmsize_t)wanted_bytes(layout, area);
    const bool is_absent = is_left_out(reader, number);
    if (is_absent && layout->shape.has_nodata && layout->coding != CODING_MASK) {
        fill_with_nodata(reader, plane, area);
        return true;
    }
    if (is_absent || layout->compression != COMPRESSION_NONE) /* some decompressors leave a part unfilled */
        memset(block, layout->bits == 8 ? mrf_max(layout->transparent_index, 0) : 0, (size_t)size);
    if (!is_absent && (layout->is_tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(
                          reader->handle.tiff, number, block, size) != size)
        return false;
    for (int row = 0; reader->block && row < area->height; row++)
        unpack_row(reader, (size_t)plane, block + (size_t)row * layout->block_row_bytes,
                   corner_of(reader->page, area, row), (size_t)area->width);
    return true;
}

static bool render_block(block_reader *reader, const block_area *area) {
    TIFFRGBAImage renderer;
    char complaint[1024];
    uint32_t *pixels = (uint32_t *)reader->block;
    if (!TIFFRGBAImageBegin(&renderer, reader->handle.tiff, true, complaint))
        return false;
    renderer.req_orientation = renderer.orientation;
    renderer.col_offset = area->x;
    renderer.row_offset = area->y;
    const bool ok = TIFFRGBAImageGet(&renderer, pixels, (uint32_t)area->width, (uint32_t)area->height);
    TIFFRGBAImageEnd(&renderer);
    for (int row = 0; ok && row < area->height; row++) {
        uint8_t *to = corner_of(reader->page, area, row);
        for (int x = 0; x < area->width; x++, pixels++, to += reader->page->channels) {
            to[0] = TIFFGetR(*pixels);
            to[1] = TIFFGetG(*pixels);
            to[2] = TIFFGetB(*pixels);
        }
    }
    return ok;
}

static bool read_block(block_reader *reader, size_t number) {
    const tiff_layout *layout = reader->layout;
    block_area area = {.x = (int)(number % blocks_across(layout)) * layout->block_width,
                       .y = (int)(number / blocks_across(layout)) * layout->block_height};
    area.width = mrf_min(layout->block_width, layout->shape.width - area.x);
    area.height = mrf_min(layout->block_height, layout->shape.height - area.y);
    const bool is_rendered = layout->coding == CODING_RENDERED;
    for (int plane = 0; plane < layout->planes; plane++) {
        const uint32_t stored = (uint32_t)((size_t)plane * tiff_block_count(layout) + number);
        if (!tiff_check_block(&reader->handle, stored, is_rendered ? 0 : wanted_bytes(layout, &area)) ||
            !(is_rendered || read_plane(reader, stored, plane, &area)))
            return false;
    }
    if (is_rendered && !render_block(reader, &area))
        return false;
    for (int row = 0; layout->coding != CODING_MASK && row < area.height; row++) {
        tiff_swap_last_channel(reader->page, layout->alpha_channel, corner_of(reader->page, &area, row),
                               (size_t)area.width);
        if (layout->is_lab)
            tiff_lab_to_srgb(reader->page, layout->photometric,
                             (size_t)(area.y + row) * (size_t)layout->shape.width + (size_t)area.x,
                             (size_t)area.width);
    }
    return !reader->handle.is_damaged;
}

/* Old writers fill the palette with 8-bit values. */
static bool find_palette(block_reader *reader) {
    const uint16_t **palette = reader->palette;
    if (!TIFFGetField(reader->handle.tiff, TIFFTAG_COLORMAP, &palette[0], &palette[1], &palette[2]))
        return false;
    for (size_t index = 0; index < (size_t)1 << reader->layout->bits; index++)
        if ((palette[0][index] | palette[1][index] | palette[2][index]) > UINT8_MAX)
            reader->palette_shift = 8;
    return true;
}

static bool read_blocks(block_reader *reader, const block_run *run) {
    tiff_layout_prepare(&reader->handle, reader->layout);
    reader->handle.is_damaged = false; /* what libtiff forgave in the directory does not count */
    if (reader->layout->coding == CODING_PALETTE && !find_palette(reader))
        return false;
    for (size_t number = run->first; number < run->end; number++)
        if (!read_block(reader, number))
            return false;
    return true;
}

static bool read_run(void *argument, size_t index, void *scratch, mrf_error *error) {
    (void)scratch;
    const sample_plan *plan = argument;
    const block_run *run = &plan->runs[index];
    block_reader reader = {.layout = run->layout, .page = &plan->job->picture->pages[run->layout->page]};
    if (!decodes_in_place(reader.layout)) {
        reader.block = calloc(block_bytes(reader.layout), 1);
        if (!reader.block)
            return mrf_out_of_memory(error);
    }
    const bool ok = tiff_open(plan->job, reader.layout->directory, &reader.handle, error) &&
                    (read_blocks(&reader, run) || tiff_fail(&reader.handle, error));
    tiff_close(&reader.handle);
    free(reader.block);
    return ok;
}

static bool add_runs(const tiff_layout *layout, byte_buffer *runs, mrf_error *error) {
    const size_t count = tiff_block_count(layout);
    const size_t length = TASK_BYTES / (block_bytes(layout) * (size_t)layout->planes) + 1;
    for (size_t first = 0; first < count; first += length) {
        const block_run run = {layout, first, first + length < count ? first + length : count};
        if (!buffer_append(runs, &run, sizeof run, error))
            return false;
    }
    return true;
}

bool tiff_read_samples(decoding *job, const tiff_layout *layouts, size_t count) {
    byte_buffer runs = {0};
    bool ok = true;
    for (size_t index = 0; ok && index < count; index++)
        ok = add_runs(&layouts[index], &runs, job->error);
    sample_plan plan = {job, (const block_run *)runs.bytes};
    ok =
        ok && parallel_checked(job->context,
                               (checked_loop){runs.size / sizeof(block_run), 0, read_run, &plan}, job->error);
    buffer_free(&runs);
    return ok;
}
