/* Each plane of each image is a page, but three planes that name no other axis are red, green and blue. */
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/restore/samples.h"
#include "server/image/fits/file.h"
#include "server/image/isolation.h"

#include <string.h>

#define TILE_BYTES_A_SAMPLE 32

static bool read_plane(const decoding *job, fits_source *source, const fits_unit *unit, int plane,
                       const mrf_image *page, double *values) {
    long first[FITS_MAX_AXES] = {1}, last[FITS_MAX_AXES] = {page->width}, steps[FITS_MAX_AXES] = {1, 1};
    for (int axis = 2, rest = plane; axis < unit->axis_count; rest /= (int)unit->axes[axis++]) {
        first[axis] = last[axis] = rest % unit->axes[axis] + 1;
        steps[axis] = 1;
    }
    /* Asked to look for blanks among plain floats, CFITSIO would also replace infinities. */
    double blank = unit->coding.bitpix > 0 || unit->is_compressed ? NAN : 0;
    const int rows_a_step = mrf_ceil_div(FITS_SAMPLES_A_STEP, page->width);
    size_t at = (size_t)(plane % page->channels);
    for (int y = 0; y < page->height; y += rows_a_step) {
        const int rows = mrf_min(rows_a_step, page->height - y);
        first[1] = y + 1;
        last[1] = y + rows;
        fits_read_subset(source->handle, TDOUBLE, first, last, steps, &blank, values, &(int){0},
                         &source->status);
        if (!fits_succeeded(source->status, job->error))
            return false;
        for (size_t index = 0; index < (size_t)rows * page->width; index++, at += (size_t)page->channels)
            mrf_sample_set(page, at, page->has_nodata && isnan(values[index]) ? page->nodata : values[index]);
    }
    return true;
}

static bool read_page(const decoding *job, fits_source *source, const fits_unit *unit, int index) {
    mrf_image *page = &job->picture->pages[job->picture->page_count - 1];
    double *values = mrf_allocate(FITS_SAMPLES_A_STEP + (size_t)page->width, sizeof *values);
    bool ok = (values || mrf_out_of_memory(job->error)) && mrf_image_allocate(page, job->error);
    for (int channel = 0; ok && channel < page->channels; channel++)
        ok = read_plane(job, source, unit, index * page->channels + channel, page, values);
    mrf_free(values);
    return ok;
}

/* A tile is unpacked whole, into several buffers. */
static bool reserve_for_tiles(decoding *job, fits_source *source, const fits_unit *unit) {
    double samples = 1;
    for (int axis = 0; axis < unit->axis_count; axis++) {
        char keyword[FLEN_KEYWORD];
        snprintf(keyword, sizeof keyword, "ZTILE%d", axis + 1);
        double size = axis ? 1 : (double)unit->axes[0];
        fits_read_key(source->handle, TDOUBLE, keyword, &size, NULL, &(int){0});
        samples *= size;
    }
    if (samples > (double)job->reading.limits.max_pixels)
        return mrf_fail(job->error, MRF_TOO_LARGE,
                        "the FITS file's tiles have too many pixels; pack it with smaller ones");
    job->working_bytes = (size_t)fmax((double)job->working_bytes, samples * TILE_BYTES_A_SAMPLE);
    return true;
}

static bool read_unit(decoding *job, fits_source *source, const fits_unit *unit) {
    picture_metadata *metadata = job->picture->metadata;
    const int first_page = job->picture->page_count;
    char order[FLEN_VALUE];
    fits_text(source->handle, "ROWORDER", order);
    bool ok = decoding_allows_pages(job, first_page + unit->page_count) &&
              (!unit->is_compressed || reserve_for_tiles(job, source, unit)) &&
              (first_page > 0 || strcmp(order, "TOP-DOWN") == 0 ||
               tags_put_number(&metadata->tags, TIFFTAG_ORIENTATION, TIFF_SHORT, FITS_BOTTOM_UP, job->error));
    for (int index = 0; ok && index < unit->page_count; index++) {
        const int channel = first_page + (unit->has_frames ? 0 : index);
        ok = decoding_add_page(job, unit->shape) &&
             buffer_append(&metadata->fits_channels, &channel, sizeof channel, job->error) &&
             (job->is_probe || read_page(job, source, unit, index));
    }
    return ok;
}

bool read_fits_isolated(decoding *job) {
    fits_source source;
    bool ok = fits_source_open(job->bytes, job->size, &source, job->error);
    while (ok && fits_source_has_more(&source)) {
        fits_unit unit;
        ok = decoding_allows_pages(job, source.unit_count) && fits_source_next(&source, &unit, job->error) &&
             (!unit.is_picture || read_unit(job, &source, &unit));
    }
    fits_source_close(&source);
    return ok &&
           (job->picture->page_count > 0 || picture_fail_unsupported("FITS with no image in it", job->error));
}

bool read_fits(decoding *job) {
    if (!isolation_read(job))
        return false;
    job->picture->is_lossless = true;
    job->working_bytes += job->size; /* the copy that is kept, or that is padded */
    return job->is_probe || job->reading.destination != PICTURE_FITS ||
           buffer_append(&job->picture->metadata->fits_file, job->bytes, job->size, job->error);
}
