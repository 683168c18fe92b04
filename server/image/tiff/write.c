/* The strips of all pages are made in parallel and lie one after another, as ImageJ expects of a stack.
 * The directories follow them. */
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/restore/samples.h"
#include "server/image/byte_order.h"
#include "server/image/deflate.h"
#include "server/image/pieces.h"
#include "server/image/row_kernels.h"
#include "server/image/tiff/layout.h"
#include "server/image/tiff/page_tags.h"

#include <stdlib.h>
#include <string.h>

#define STRIP_BYTES ((size_t)128 << 10)
#define BIGTIFF_FROM_BYTES ((size_t)3 << 30)

typedef struct {
    encoding *job;
    bool is_big_endian, is_bigtiff;
    page_plan *pages;
    size_t page_count; /* masks included */
    size_t strip_count;
    size_t scratch_bytes;
    uint64_t *offsets, *sizes; /* of each strip */
} tiff_writer;

typedef struct {
    deflate_workspace deflater;
    _Alignas(double) uint8_t rows[]; /* a spare row, then the strip */
} strip_scratch;

static size_t plane_row_bytes(const page_plan *plan) {
    return plan->is_mask ? ((size_t)plan->shape.width + 7) / 8
                         : mrf_image_row_bytes(&plan->shape) / (size_t)plan->planes;
}

/* Each sample less the one to its left. */
static void predict(const row_kernels *kernels, const page_plan *plan, const uint8_t *row, uint8_t *to) {
    const size_t size = plane_row_bytes(plan);
    const size_t step = size / (size_t)plan->page->width;
    memcpy(to, row, step);
    if (mrf_sample_bytes(plan->page->type) == 1)
        kernels->subtract_bytes(row + step, row, to + step, size - step);
    else
        kernels->subtract_words((const uint16_t *)(row + step), (const uint16_t *)row,
                                (uint16_t *)(to + step), (size - step) / 2);
}

static void store_mask_row(const page_plan *plan, int y, uint8_t *to) {
    const mrf_image *page = plan->page;
    memset(to, 0, plane_row_bytes(plan));
    for (int x = 0; x < page->width; x++)
        if (mrf_sample_get(page, ((size_t)y * page->width + x + 1) * page->channels - 1) > 0)
            to[x / 8] |= 0x80 >> x % 8;
}

static void store_row(const tiff_writer *writer, const page_plan *plan, int plane, int y, uint8_t *spare,
                      uint8_t *to) {
    const row_kernels *kernels = row_kernels_for(writer->job->context->isa);
    const mrf_image *page = plan->page;
    const size_t width = mrf_sample_bytes(page->type);
    const size_t size = plane_row_bytes(plan);
    const uint8_t *row = mrf_image_row(page, y);
    const int last = page->channels - 1;
    if (plan->planes > 1) {
        const int channel = plane == plan->alpha_channel ? last : plane == last ? plan->alpha_channel : plane;
        tiff_copy_samples(row + (size_t)channel * width, (size_t)page->channels * width, spare, width,
                          (size_t)page->width, width);
        row = spare;
    } else if (plan->shape.channels < page->channels) {
        const size_t step = width * (size_t)plan->shape.channels;
        for (size_t x = 0; x < (size_t)page->width; x++)
            memcpy(spare + x * step, row + x * (step + width), step);
        row = spare;
    } else if (plan->alpha_channel != last) {
        tiff_swap_last_channel(page, plan->alpha_channel, memcpy(spare, row, size), (size_t)page->width);
        row = spare;
    }
    if (plan->has_predictor)
        predict(kernels, plan, row, to);
    else
        memcpy(to, row, size);
    if (writer->is_big_endian != HOST_IS_BIG_ENDIAN)
        kernels->swap_bytes(to, size, width);
}

static int compare_strip_with_page(const void *strip, const void *page) {
    const size_t index = *(const size_t *)strip;
    const page_plan *plan = page;
    return index < plan->first_strip ? -1 : index >= plan->first_strip + plan->strip_count;
}

static bool make_strip(void *argument, size_t index, void *scratch, byte_buffer *piece, mrf_error *error) {
    const tiff_writer *writer = argument;
    const page_plan *plan =
        bsearch(&index, writer->pages, writer->page_count, sizeof *plan, compare_strip_with_page);
    const size_t strips_a_plane = plan->strip_count / (size_t)plan->planes;
    const int plane = (int)((index - plan->first_strip) / strips_a_plane);
    const int first = (int)((index - plan->first_strip) % strips_a_plane) * plan->strip_rows;
    const int rows = mrf_min(plan->strip_rows, plan->page->height - first);
    const size_t row_bytes = plane_row_bytes(plan);
    strip_scratch *room = scratch;
    uint8_t *strip = room->rows + row_bytes;
    for (int row = 0; row < rows; row++) {
        if (plan->is_mask)
            store_mask_row(plan, first + row, strip + (size_t)row * row_bytes);
        else
            store_row(writer, plan, plane, first + row, room->rows, strip + (size_t)row * row_bytes);
    }
    const size_t size = (size_t)rows * row_bytes;
    const bool ok = plan->is_compressed ? deflate_stream(&room->deflater, strip, size, piece, error)
                                        : buffer_append(piece, strip, size, error);
    writer->sizes[index] = piece->size;
    return ok;
}

/* A page from a TIFF is compressed if it was. Others are if they have 8 or 16 bits, as floats hardly
 * shrink, but ImageJ misreads compressed 16-bit pages with alpha. */
static page_plan plan_page(const encoding *job, int index) {
    const mrf_image *page = &job->picture->pages[index];
    const tiff_page_metadata *origin =
        index < job->metadata->tiff_page_count ? &job->metadata->tiff_pages[index] : NULL;
    const bool keeps_channels = origin && origin->channels == page->channels;
    const size_t sample_bytes = mrf_sample_bytes(page->type);
    page_plan plan = {page, origin, *page,
                      .alpha_channel =
                          keeps_channels && page->has_alpha ? origin->alpha_channel : page->channels - 1,
                      .is_compressed = origin ? origin->is_compressed
                                              : sample_bytes == 1 || (sample_bytes == 2 && !page->has_alpha)};
    if (origin && origin->has_mask && page->has_alpha) {
        plan.shape.channels--;
        plan.shape.has_alpha = false;
    }
    plan.planes = keeps_channels && origin->is_planar ? plan.shape.channels : 1;
    /* ImageJ before 1.53v ignores a predictor beside Deflate, and later ones refuse it in 16-bit colour. */
    plan.has_predictor = origin && origin->is_deflated_with_predictor &&
                         (sample_bytes == 1 || (sample_bytes == 2 && plan.shape.channels == 1));
    return plan;
}

static page_plan plan_mask(const page_plan *masked) {
    const mrf_image *page = masked->page;
    return (page_plan){
        page,        masked->origin,       {page->width, page->height, .channels = 1}, .is_mask = true,
        .planes = 1, .is_compressed = true};
}

static void add_plan(tiff_writer *writer, page_plan plan) {
    plan.first_strip = writer->strip_count;
    plan.strip_rows = mrf_min((int)(STRIP_BYTES / plane_row_bytes(&plan)) + 1, plan.shape.height);
    plan.strip_count = (size_t)mrf_ceil_div(plan.shape.height, plan.strip_rows) * (size_t)plan.planes;
    const size_t scratch_bytes = plane_row_bytes(&plan) * ((size_t)plan.strip_rows + 1);
    if (writer->scratch_bytes < scratch_bytes)
        writer->scratch_bytes = scratch_bytes;
    writer->pages[writer->page_count++] = plan;
    writer->strip_count += plan.strip_count;
}

static bool plan_file(tiff_writer *writer) {
    const encoding *job = writer->job;
    writer->pages = calloc(2 * (size_t)job->picture->page_count, sizeof *writer->pages);
    if (!writer->pages)
        return mrf_out_of_memory(job->error);
    size_t sample_bytes = 0;
    for (int index = 0; index < job->picture->page_count; index++) {
        const page_plan plan = plan_page(job, index);
        add_plan(writer, plan);
        if (plan.shape.channels < plan.page->channels)
            add_plan(writer, plan_mask(&plan));
        sample_bytes += mrf_image_row_bytes(plan.page) * (size_t)plan.page->height;
    }
    writer->is_big_endian = job->metadata->tags.is_big_endian;
    writer->is_bigtiff = job->metadata->is_bigtiff || sample_bytes >= BIGTIFF_FROM_BYTES;
    writer->offsets = mrf_allocate(writer->strip_count, sizeof *writer->offsets);
    writer->sizes = mrf_allocate(writer->strip_count, sizeof *writer->sizes);
    return (writer->offsets && writer->sizes) || mrf_out_of_memory(job->error);
}

static bool write_strips(tiff_writer *writer) {
    encoding *job = writer->job;
    const piece_loop strips = {writer->strip_count, sizeof(strip_scratch) + writer->scratch_bytes, make_strip,
                               writer};
    writer->offsets[0] = job->file.size;
    if (!pieces_append(job->context, strips, &job->file, job->error))
        return false;
    for (size_t index = 1; index < writer->strip_count; index++)
        writer->offsets[index] = writer->offsets[index - 1] + writer->sizes[index - 1];
    return true;
}

static bool write_directory(const tiff_writer *writer, const page_plan *plan, size_t *link) {
    encoding *job = writer->job;
    const TIFFDataType word = writer->is_bigtiff ? TIFF_LONG8 : TIFF_LONG;
    tag_set tags = {0};
    const bool ok = page_tags(job, plan, &tags) &&
                    tags_put_numbers(&tags, TIFFTAG_STRIPOFFSETS, word, writer->offsets + plan->first_strip,
                                     plan->strip_count, job->error) &&
                    tags_put_numbers(&tags, TIFFTAG_STRIPBYTECOUNTS, word, writer->sizes + plan->first_strip,
                                     plan->strip_count, job->error) &&
                    tags_write(&tags, writer->is_bigtiff, &job->file, link, job->error);
    tags_free(&tags);
    return ok;
}

bool write_tiff(encoding *job) {
    tiff_writer writer = {.job = job};
    size_t link = 0;
    bool ok = plan_file(&writer) &&
              tags_write_header(writer.is_big_endian, writer.is_bigtiff, &job->file, &link, job->error) &&
              write_strips(&writer);
    for (size_t index = 0; ok && index < writer.page_count; index++)
        ok = write_directory(&writer, &writer.pages[index], &link);
    if (ok && !writer.is_bigtiff && job->file.size > UINT32_MAX)
        ok = mrf_fail(job->error, MRF_TOO_LARGE, "the result and its metadata exceed 4 GB; send a BigTIFF");
    free(writer.pages);
    mrf_free(writer.offsets);
    mrf_free(writer.sizes);
    return ok;
}
