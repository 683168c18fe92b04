#include "server/image/fits/write_samples.h"

#include "core/base/memory.h"
#include "core/restore/samples.h"

typedef union {
    double real;
    long long whole;
} stored_sample;

static stored_sample store(const fits_coding *coding, const mrf_image *page, size_t index) {
    const double value = mrf_sample_get(page, index);
    const bool is_missing = isnan(value) || (page->has_nodata && value == page->nodata);
    const double exact = (value - coding->zero) / coding->scale;
    if (coding->bitpix < 0)
        return (stored_sample){.real = is_missing ? NAN : exact};
    if (is_missing)
        return (stored_sample){.whole = coding->blank};
    const double half = (double)(1ULL << (coding->bitpix - 1));
    const double low = coding->bitpix == BYTE_IMG ? 0 : -half, high = floor(nextafter(low + 2 * half, 0));
    const long long whole = llround(exact < low ? low : exact > high ? high : exact);
    /* A measurement must not turn into a blank. */
    if (coding->has_blank && whole == coding->blank)
        return (stored_sample){.whole = whole > 0 ? whole - 1 : whole + 1};
    return (stored_sample){.whole = whole};
}

bool fits_write_pages(const encoding *job, fitsfile *handle, const fits_coding *coding,
                      const mrf_image *pages, int count, int turn) {
    const picture_point size = picture_displayed_size(turn, pages);
    const mrf_image plane = {.width = size.x, .height = size.y};
    stored_sample *row = mrf_allocate((size_t)plane.width, sizeof *row);
    int status = 0;
    fits_set_hdustruc(handle, &status);
    fits_set_bscale(handle, 1, 0, &status);
    bool ok = row || mrf_out_of_memory(job->error);
    const LONGLONG rows = (LONGLONG)count * pages->channels * plane.height;
    for (LONGLONG index = 0; ok && index < rows; index++) {
        const mrf_image *page = &pages[index / plane.height / pages->channels];
        const size_t channel = (size_t)(index / plane.height % pages->channels);
        for (int x = 0; x < plane.width; x++) {
            const picture_point from = picture_displayed_at(picture_inverse_orientation(turn), &plane, x,
                                                            (int)(index % plane.height));
            row[x] = store(coding, page, ((size_t)from.y * page->width + from.x) * page->channels + channel);
        }
        fits_write_img(handle, coding->bitpix < 0 ? TDOUBLE : TLONGLONG, index * plane.width + 1, plane.width,
                       row, &status);
        ok = fits_succeeded(status, job->error) &&
             (index % 64 || pause_between_steps(job->context, (double)index / (double)rows, job->error));
    }
    mrf_free(row);
    return ok;
}
