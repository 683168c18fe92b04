/* Each strip of rows is filtered and compressed on its own, into a chunk of its own. Together the chunks
 * form one zlib stream, whose checksum is combined from theirs. */
#include "core/base/numbers.h"
#include "server/image/byte_order.h"
#include "server/image/deflate.h"
#include "server/image/pieces.h"
#include "server/image/png/chunks.h"
#include "server/image/row_kernels.h"

#include <png.h>
#include <stdlib.h>
#include <zlib.h>

#define STRIP_BYTES ((size_t)80 << 10)

typedef struct {
    const mrf_image *page;
    const row_kernels *kernels;
    size_t stride; /* a row and its filter's number */
    int strip_rows;
    uint32_t *checksums;
} strip_plan;

typedef struct {
    deflate_workspace deflater;
    uint8_t rows[];
} strip_scratch;

static int rows_in_strip(const strip_plan *plan, size_t index) {
    return mrf_min(plan->strip_rows, plan->page->height - (int)index * plan->strip_rows);
}

static void filter_row(const strip_plan *plan, int y, uint8_t *stored) {
    const size_t size = plan->stride - 1;
    const size_t pixel_bytes = size / (size_t)plan->page->width;
    const uint8_t *row = mrf_image_row(plan->page, y);
    stored[0] = y ? PNG_FILTER_VALUE_PAETH : PNG_FILTER_VALUE_SUB;
    if (y) {
        plan->kernels->filter_paeth(row, row - size, stored + 1, size, pixel_bytes);
    } else {
        memcpy(stored + 1, row, pixel_bytes);
        plan->kernels->subtract_bytes(row + pixel_bytes, row, stored + 1 + pixel_bytes, size - pixel_bytes);
    }
    if (!HOST_IS_BIG_ENDIAN)
        plan->kernels->swap_bytes(stored + 1, size, mrf_sample_bytes(plan->page->type));
}

static bool make_strip(void *argument, size_t index, void *scratch, byte_buffer *piece, mrf_error *error) {
    static const uint8_t unsealed_header[CHUNK_HEADER_BYTES] = {0};
    const strip_plan *plan = argument;
    strip_scratch *room = scratch;
    const int first = (int)index * plan->strip_rows;
    const int rows = rows_in_strip(plan, index);
    for (int row = 0; row < rows; row++)
        filter_row(plan, first + row, room->rows + (size_t)row * plan->stride);
    const size_t size = (size_t)rows * plan->stride;
    plan->checksums[index] = isal_adler32(1, room->rows, size);
    if (!buffer_append(piece, unsealed_header, sizeof unsealed_header, error) ||
        !deflate_piece(&room->deflater, room->rows, size, first == 0, first + rows == plan->page->height,
                       piece, error) ||
        !buffer_reserve(piece, CHUNK_OVERHEAD - CHUNK_HEADER_BYTES, error))
        return false;
    chunk_seal(piece->bytes, "IDAT", piece->size - CHUNK_HEADER_BYTES);
    piece->size += CHUNK_OVERHEAD - CHUNK_HEADER_BYTES;
    return true;
}

static bool write_checksum(encoding *job, const strip_plan *plan, size_t strips) {
    uLong checksum = 1;
    for (size_t index = 0; index < strips; index++)
        checksum = adler32_combine(checksum, plan->checksums[index],
                                   (z_off_t)((size_t)rows_in_strip(plan, index) * plan->stride));
    uint8_t data[4];
    number_store(data, sizeof data, true, checksum);
    return chunk_append(&job->file, "IDAT", data, sizeof data, job->error);
}

static bool write_samples(encoding *job) {
    const mrf_image *page = job->picture->pages;
    const size_t stride = mrf_image_row_bytes(page) + 1;
    strip_plan plan = {page, row_kernels_for(job->context->isa), stride,
                       .strip_rows = (int)(STRIP_BYTES / stride) + 1};
    const piece_loop strips = {(size_t)mrf_ceil_div(page->height, plan.strip_rows),
                               sizeof(strip_scratch) + (size_t)plan.strip_rows * stride, make_strip, &plan};
    plan.checksums = calloc(strips.count, sizeof *plan.checksums);
    if (!plan.checksums)
        return mrf_out_of_memory(job->error);
    const bool ok = pieces_append(job->context, strips, &job->file, job->error) &&
                    write_checksum(job, &plan, strips.count);
    free(plan.checksums);
    return ok;
}

static bool write_header(encoding *job) {
    static const char signature[] = "\x89PNG\r\n\x1a\n";
    const mrf_image *page = job->picture->pages;
    uint8_t data[13] = {0};
    number_store(data, 4, true, (uint64_t)page->width);
    number_store(data + 4, 4, true, (uint64_t)page->height);
    data[8] = page->type == MRF_U16 ? 16 : 8;
    data[9] = (page->channels > 2 ? PNG_COLOR_MASK_COLOR : 0) | (page->has_alpha ? PNG_COLOR_MASK_ALPHA : 0);
    return buffer_append(&job->file, signature, sizeof signature - 1, job->error) &&
           chunk_append(&job->file, "IHDR", data, sizeof data, job->error);
}

bool write_png(encoding *job) {
    return write_header(job) && chunks_write_metadata(job) && write_samples(job) &&
           chunk_append(&job->file, "IEND", "", 0, job->error);
}
