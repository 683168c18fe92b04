/* Each task opens the file for itself and decodes a run of one page's blocks, in all their planes. */
#include "core/base/numbers.h"
#include "server/image/pieces.h"
#include "server/image/tiff/layout.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define TASK_BYTES ((size_t)512 << 10)
#define BLOCKS_AT_ONCE 16 /* a guess at the threads that decode, for the estimate of memory */

typedef struct {
    int page;
    size_t first, end;
} block_run;

typedef struct {
    const decoding *job;
    const tiff_layout *layouts;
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

static size_t block_count(const tiff_layout *layout) {
    return blocks_across(layout) * (((size_t)layout->shape.height - 1) / (size_t)layout->block_height + 1);
}

static size_t block_bytes(const tiff_layout *layout) {
    const size_t rendered_row_bytes = (size_t)layout->block_width * sizeof(uint32_t);
    return (layout->coding == CODING_RENDERED ? rendered_row_bytes : layout->block_row_bytes) *
           (size_t)layout->block_height;
}

static bool decodes_in_place(const tiff_layout *layout) {
    return layout->coding == CODING_PLAIN && !layout->is_tiled && layout->planes == 1;
}

double tiff_padded_pixels(const tiff_layout *layout) {
    return (double)block_count(layout) * layout->block_width * layout->block_height;
}

size_t tiff_working_bytes(const tiff_layout *layout) {
    const size_t blocks = block_count(layout) < BLOCKS_AT_ONCE ? block_count(layout) : BLOCKS_AT_ONCE;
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

static void store_value(const block_reader *reader, unsigned value, uint8_t *to) {
    const tiff_layout *layout = reader->layout;
    if (layout->coding == CODING_PALETTE)
        for (int colour = 0; colour < 3; colour++)
            to[colour] = (uint8_t)(reader->palette[colour][value] >> reader->palette_shift);
    else if (layout->coding == CODING_HALF)
        *(float *)to = from_half(value);
    else if (layout->bits > 8)
        *(uint16_t *)to = (uint16_t)value;
    else
        *to = (uint8_t)(value * UINT8_MAX / ((1U << layout->bits) - 1));
}

static void xyz_to_linear_rgb(const float *xyz, float *rgb, int pixels) {
    static const float weights[3][3] = {{3.240479F, -1.537150F, -0.498535F},
                                        {-0.969256F, 1.875991F, 0.041556F},
                                        {0.055648F, -0.204043F, 1.057311F}};
    for (int pixel = 0; pixel < pixels; pixel++, xyz += 3, rgb += 3)
        for (int colour = 0; colour < 3; colour++)
            rgb[colour] =
                weights[colour][0] * xyz[0] + weights[colour][1] * xyz[1] + weights[colour][2] * xyz[2];
}

/* `to` is the plane's sample of the first pixel. */
static void unpack_row(const block_reader *reader, const uint8_t *from, uint8_t *to, int pixels) {
    const tiff_layout *layout = reader->layout;
    const size_t width = mrf_sample_bytes(reader->page->type);
    const size_t per_pixel = (size_t)(layout->stored_channels / layout->planes);
    const size_t step = width * (size_t)reader->page->channels / per_pixel;
    const size_t count = (size_t)pixels * per_pixel;
    if (layout->coding == CODING_PLAIN)
        tiff_copy_samples(from, width, to, step, count, width);
    else if (layout->coding == CODING_XYZ)
        xyz_to_linear_rgb((const float *)from, (float *)to, pixels);
    else
        for (size_t index = 0; index < count; index++)
            store_value(reader, stored_value(from, index, layout->bits), to + index * step);
}

typedef struct {
    int x, y, width, height;
} block_area;

static uint8_t *corner_of(const mrf_image *page, const block_area *area, int row) {
    return (uint8_t *)mrf_image_row(page, area->y + row) +
           (size_t)area->x * (size_t)page->channels * mrf_sample_bytes(page->type);
}

static bool read_plane(block_reader *reader, uint32_t number, int plane, const block_area *area) {
    const tiff_layout *layout = reader->layout;
    uint8_t *block = reader->block ? reader->block : corner_of(reader->page, area, 0);
    const tmsize_t size = (tmsize_t)(layout->block_row_bytes *
                                     (size_t)(layout->is_tiled ? layout->block_height : area->height));
    if (layout->compression != COMPRESSION_NONE) /* some decompressors succeed without filling the block */
        memset(block, 0, (size_t)size);
    if ((layout->is_tiled ? TIFFReadEncodedTile : TIFFReadEncodedStrip)(reader->handle.tiff, number, block,
                                                                        size) != size)
        return false;
    for (int row = 0; reader->block && row < area->height; row++)
        unpack_row(reader, block + (size_t)row * layout->block_row_bytes,
                   corner_of(reader->page, area, row) + (size_t)plane * mrf_sample_bytes(reader->page->type),
                   area->width);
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
        for (int x = 0; x < area->width; x++, pixels++, to += 3) {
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
    if (layout->coding == CODING_RENDERED)
        return render_block(reader, &area);
    for (int plane = 0; plane < layout->planes; plane++)
        if (!read_plane(reader, (uint32_t)((size_t)plane * block_count(layout) + number), plane, &area))
            return false;
    for (int row = 0; row < area.height; row++)
        tiff_swap_last_channel(reader->page, layout->alpha_channel, corner_of(reader->page, &area, row),
                               (size_t)area.width);
    return true;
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
    block_reader reader = {.layout = &plan->layouts[run->page],
                           .page = &plan->job->picture->pages[run->page]};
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

static bool add_runs(int page, const tiff_layout *layout, byte_buffer *runs, mrf_error *error) {
    const size_t count = block_count(layout);
    const size_t length = TASK_BYTES / (block_bytes(layout) * (size_t)layout->planes) + 1;
    for (size_t first = 0; first < count; first += length) {
        const block_run run = {page, first, first + length < count ? first + length : count};
        if (!buffer_append(runs, &run, sizeof run, error))
            return false;
    }
    return true;
}

bool tiff_read_samples(decoding *job, const tiff_layout *layouts) {
    byte_buffer runs = {0};
    bool ok = true;
    for (int page = 0; ok && page < job->picture->page_count; page++)
        ok = add_runs(page, &layouts[page], &runs, job->error);
    sample_plan plan = {job, layouts, (const block_run *)runs.bytes};
    ok =
        ok && parallel_checked(job->context,
                               (checked_loop){runs.size / sizeof(block_run), 0, read_run, &plan}, job->error);
    buffer_free(&runs);
    return ok;
}
