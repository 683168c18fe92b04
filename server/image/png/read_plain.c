/* ISA-L takes half of libpng's processor time at 12 megapixels. A deflate stream is serial, but while one
 * batch of rows is inflated the one before can be unfiltered. */
#include "server/image/png/read_plain.h"

#include "core/base/numbers.h"
#include "server/image/byte_order.h"
#include "server/image/png/chunks.h"
#include "server/image/row_kernels.h"

#include <isa-l/igzip_lib.h>
#include <stdlib.h>

#define ZLIB_HEADER_BYTES 2

typedef struct {
    const decoding *job;
    const mrf_image *page;
    size_t stride; /* a row and its filter's number */
    int batch_rows;
    int step; /* inflates the batch of this number and unfilters the one before */
    bool is_inflated, is_unfiltered;
    chunk input;
    struct inflate_state inflater;
    uint8_t rows[]; /* two batches, then a row of zeros */
} pipeline;

static uint8_t *batch_buffer(pipeline *line, int slot) {
    return line->rows + (size_t)slot * (size_t)line->batch_rows * line->stride;
}

static int rows_in_batch(const pipeline *line, int batch) {
    return mrf_min(line->batch_rows, line->page->height - batch * line->batch_rows);
}

static bool feed(pipeline *line, size_t skipped) {
    if (!chunk_is(&line->input, "IDAT") || line->input.size < skipped || !chunk_is_intact(&line->input))
        return false;
    line->inflater.next_in = (uint8_t *)line->input.data + skipped;
    line->inflater.avail_in = (uint32_t)(line->input.size - skipped);
    return true;
}

static bool start_inflating(pipeline *line) {
    do {
        if (!chunk_next(line->job, &line->input))
            return false;
    } while (!chunk_is(&line->input, "IDAT"));
    isal_inflate_init(&line->inflater);
    line->inflater.crc_flag = ISAL_ZLIB_NO_HDR_VER;
    const uint64_t header = number_load(line->input.data, ZLIB_HEADER_BYTES, true);
    const bool is_deflate_without_dictionary = header % 31 == 0 && (header & 0x8f20) == 0x0800;
    return is_deflate_without_dictionary && feed(line, ZLIB_HEADER_BYTES);
}

/* Goes on until the room is full or the stream has ended. */
static bool inflate_into(pipeline *line, uint8_t *room, size_t size) {
    struct inflate_state *inflater = &line->inflater;
    inflater->next_out = room;
    inflater->avail_out = (uint32_t)size;
    while (isal_inflate(inflater) == ISAL_DECOMP_OK) {
        if (inflater->avail_out == 0 || inflater->block_state == ISAL_BLOCK_FINISH)
            return true;
        if (inflater->avail_in > 0 || !chunk_next(line->job, &line->input) || !feed(line, 0))
            return false;
    }
    return false;
}

static bool inflate_batch(pipeline *line, int batch) {
    return inflate_into(line, batch_buffer(line, batch % 2),
                        (size_t)rows_in_batch(line, batch) * line->stride) &&
           line->inflater.avail_out == 0;
}

static bool stream_ends_here(pipeline *line) {
    uint8_t surplus = 0;
    return inflate_into(line, &surplus, 1) && line->inflater.avail_out == 1;
}

/* Filters work on each byte of a sample apart, so the byte order can be changed before they are undone. */
static bool unfilter_batch(pipeline *line, int batch) {
    const row_kernels *kernels = row_kernels_for(line->job->context->isa);
    const mrf_image *page = line->page;
    const size_t sample_bytes = mrf_sample_bytes(page->type);
    const int first = batch * line->batch_rows;
    uint8_t *stored = batch_buffer(line, batch % 2);
    for (int y = first; y < first + rows_in_batch(line, batch); y++, stored += line->stride) {
        if (!HOST_IS_BIG_ENDIAN)
            kernels->swap_bytes(stored + 1, line->stride - 1, sample_bytes);
        if (!kernels->unfilter(stored[0], stored + 1, y ? mrf_image_row(page, y - 1) : batch_buffer(line, 2),
                               mrf_image_row(page, y), line->stride - 1,
                               sample_bytes * (size_t)page->channels))
            return false;
    }
    return true;
}

static void run_stage(void *argument, size_t stage, void *scratch) {
    (void)scratch;
    pipeline *line = argument;
    if (stage == 0)
        line->is_inflated = inflate_batch(line, line->step);
    else
        line->is_unfiltered = unfilter_batch(line, line->step - 1);
}

static bool run_pipeline(pipeline *line, bool *is_done, mrf_error *error) {
    const mrf_context *context = line->job->context;
    const int batches = mrf_ceil_div(line->page->height, line->batch_rows);
    bool is_sound = start_inflating(line) && inflate_batch(line, 0);
    for (line->step = 1; is_sound && line->step < batches; line->step++) {
        if (!mrf_parallel(context, (mrf_loop){2, 0, run_stage, line}, error))
            return false;
        mrf_progress(context, (double)line->step / batches);
        is_sound = line->is_inflated && line->is_unfiltered;
    }
    *is_done = is_sound && stream_ends_here(line) && unfilter_batch(line, batches - 1);
    return true;
}

bool read_plain_samples(decoding *job, mrf_image *page, bool *is_done) {
    const size_t stride = mrf_image_row_bytes(page) + 1;
    const int batch_rows = mrf_min((int)(PLAIN_BATCH_BYTES / stride) + 1, page->height);
    pipeline *line = malloc(sizeof *line + (2 * (size_t)batch_rows + 1) * stride);
    if (!line)
        return mrf_out_of_memory(job->error);
    *line = (pipeline){job, page, stride, .batch_rows = batch_rows};
    memset(batch_buffer(line, 2), 0, stride);
    const bool ok = run_pipeline(line, is_done, job->error);
    free(line);
    return ok;
}
