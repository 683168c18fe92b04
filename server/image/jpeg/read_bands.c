/* Decoding can start afresh at any restart marker. Each band of rows is given to libjpeg as a file of its
 * own: the header with a smaller height, then the data from a marker at the start of a row on. */
#include "server/image/jpeg/read_bands.h"

#include "core/base/numbers.h"
#include "server/image/byte_order.h"
#include "server/image/pieces.h"

#include <jerror.h>
#include <stdlib.h>
#include <string.h>

#define BAND_PIXELS 1500000
#define PART_COUNT 4

/* A step is the least run of rows that ends at a restart marker. */
typedef struct {
    const decoding *job;
    size_t height_field, scan_start;
    int step_rows, step_intervals, step_count;
    int band_steps;
    bool needs_rows_above; /* chroma is interpolated between rows */
    size_t *step_starts;
} band_plan;

typedef struct {
    struct jpeg_decompress_struct codec; /* first, so that libjpeg's pointer leads here */
    struct jpeg_source_mgr source;
    struct {
        const uint8_t *bytes;
        size_t size;
    } parts[PART_COUNT];
    int next_part;
    const mrf_image *page;
    int start, first, end; /* rows from `start` are decoded, and those from `first` kept */
    JSAMPROW spare_row;
} band;

static void do_nothing(j_decompress_ptr codec) {
    (void)codec;
}

static boolean next_part(j_decompress_ptr codec) {
    band *reader = (band *)codec;
    if (reader->next_part == PART_COUNT)
        ERREXIT(codec, JERR_INPUT_EOF);
    reader->source.next_input_byte = reader->parts[reader->next_part].bytes;
    reader->source.bytes_in_buffer = reader->parts[reader->next_part++].size;
    return TRUE;
}

/* No segment that is skipped holds the height, so none crosses from one part to the next. */
static void skip_bytes(j_decompress_ptr codec, long count) {
    if ((size_t)count > codec->src->bytes_in_buffer)
        ERREXIT(codec, JERR_INPUT_EOF);
    codec->src->next_input_byte += count;
    codec->src->bytes_in_buffer -= (size_t)count;
}

/* A band's markers do not count from zero; their order was checked when they were found. */
static boolean accept_restart(j_decompress_ptr codec, int expected) {
    (void)expected;
    codec->unread_marker = 0;
    return TRUE;
}

static bool decode_band(void *argument) {
    band *reader = argument;
    j_decompress_ptr codec = &reader->codec;
    jpeg_create_decompress(codec);
    codec->src = &reader->source;
    jpeg_read_header(codec, TRUE);
    jpeg_start_decompress(codec);
    /* Should libjpeg have found another frame header than the one that was changed, the rows may not fit. */
    if ((int)codec->output_width != reader->page->width ||
        codec->output_components != reader->page->channels ||
        (int)codec->output_height != reader->page->height - reader->start)
        ERREXIT(codec, JERR_SOF_DUPLICATE);
    for (int y = reader->start; y < reader->first; y++)
        jpeg_read_scanlines(codec, &reader->spare_row, 1);
    session_read_rows(codec, reader->page, reader->first, reader->end);
    return true;
}

static bool read_band(void *argument, size_t index, void *scratch, mrf_error *error) {
    const band_plan *plan = argument;
    const uint8_t *file = plan->job->bytes;
    const mrf_image *page = plan->job->picture->pages;
    const int first_step = (int)index * plan->band_steps;
    const int start_step = first_step - (index > 0 && plan->needs_rows_above);
    const size_t data = plan->step_starts[start_step];
    const size_t after_height = plan->height_field + 2;
    uint8_t height[2];
    band reader = {
        .source = {NULL, 0, do_nothing, next_part, skip_bytes, accept_restart, do_nothing},
        .parts = {{file, plan->height_field},
                  {height, sizeof height},
                  {file + after_height, plan->scan_start - after_height},
                  {file + data, plan->job->size - data}},
        .page = page,
        .start = start_step * plan->step_rows,
        .first = first_step * plan->step_rows,
        .end = mrf_min((first_step + plan->band_steps) * plan->step_rows, page->height),
        .spare_row = scratch,
    };
    number_store(height, 2, true, (uint64_t)(page->height - reader.start));
    return session_run((j_common_ptr)&reader.codec, decode_band, &reader, error);
}

/* Notes where each step starts. Gives the offset after the end marker, or 0 if any marker is amiss. */
static size_t find_steps(band_plan *plan, int interval_count) {
    const uint8_t *file = plan->job->bytes;
    const uint8_t *last = file + plan->job->size - 1;
    int intervals = 1;
    plan->step_starts[0] = plan->scan_start;
    for (const uint8_t *at = file + plan->scan_start;
         at < last && (at = memchr(at, 0xff, (size_t)(last - at))); at++) {
        const size_t after = (size_t)(at - file) + 2;
        if (at[1] == 0 || at[1] == 0xff)
            continue;
        if (intervals == interval_count)
            return at[1] == JPEG_EOI ? after : 0;
        if (at[1] != JPEG_RST0 + (intervals - 1) % 8)
            return 0;
        if (intervals % plan->step_intervals == 0)
            plan->step_starts[intervals / plan->step_intervals] = after;
        intervals++;
    }
    return 0;
}

static int greatest_common_divisor(int a, int b) {
    while (b % a) {
        const int rest = b % a;
        b = a;
        a = rest;
    }
    return a;
}

bool read_in_bands(decoding *job, j_decompress_ptr header, segment_map *map) {
    const int interval = (int)header->restart_interval;
    if (interval == 0 || map->frame == 0 || header->arith_code || jpeg_has_multiple_scans(header))
        return true;
    const mrf_image *page = job->picture->pages;
    const int unit_width = DCTSIZE * (page->channels == 1 ? 1 : header->max_h_samp_factor);
    const int unit_height = DCTSIZE * (page->channels == 1 ? 1 : header->max_v_samp_factor);
    const int units_across = mrf_ceil_div(page->width, unit_width);
    const int divisor = greatest_common_divisor(interval, units_across);
    band_plan plan = {job,
                      map->frame + 1,
                      (size_t)(header->src->next_input_byte - job->bytes),
                      .step_rows = interval / divisor * unit_height,
                      .step_intervals = units_across / divisor,
                      .needs_rows_above = unit_height > DCTSIZE};
    plan.step_count = mrf_ceil_div(page->height, plan.step_rows);
    plan.band_steps =
        mrf_max(mrf_ceil_div(BAND_PIXELS / page->width, plan.step_rows), plan.needs_rows_above ? 4 : 1);
    if (plan.band_steps >= plan.step_count || session_of((j_common_ptr)header)->ended_early ||
        plan.height_field + 2 >= plan.scan_start)
        return true;
    plan.step_starts = calloc((size_t)plan.step_count, sizeof *plan.step_starts);
    if (!plan.step_starts)
        return mrf_out_of_memory(job->error);
    map->end =
        find_steps(&plan, mrf_ceil_div(units_across * mrf_ceil_div(page->height, unit_height), interval));
    const checked_loop loop = {(size_t)mrf_ceil_div(plan.step_count, plan.band_steps),
                               mrf_image_row_bytes(page), read_band, &plan};
    const bool ok = map->end == 0 || parallel_checked(job->context, loop, job->error);
    free(plan.step_starts);
    return ok;
}
