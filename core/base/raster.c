#include "core/base/raster.h"

#include "core/base/numbers.h"

#include <string.h>

void mrf_source_read_mirrored(const mrf_source *source, int x, int y, int count, float *pixels) {
    const size_t channels = (size_t)source->channels;
    const int row = mrf_mirror(y, source->height);
    const int first = mrf_max(x, 0), end = mrf_min(x + count, source->width);
    if (first < end)
        source->read(source, first, row, end - first, pixels + (size_t)(first - x) * channels);
    for (int column = x; column < x + count; column++) {
        if (column == first && first < end) {
            column = end - 1;
            continue;
        }
        const int twin = mrf_mirror(column, source->width);
        float *pixel = pixels + (size_t)(column - x) * channels;
        if (twin < first || twin >= end)
            source->read(source, twin, row, 1, pixel);
        else
            for (size_t c = 0; c < channels; c++)
                pixel[c] = pixels[(size_t)(twin - x) * channels + c];
    }
}

static void read_array(const mrf_source *source, int x, int y, int count, float *pixels) {
    const size_t first = ((size_t)y * source->width + x) * source->channels;
    memcpy(pixels, (const float *)source->data + first, sizeof(float) * count * source->channels);
}

static void write_array(const mrf_sink *sink, int x, int y, int count, const float *pixels) {
    const size_t first = ((size_t)y * sink->width + x) * sink->channels;
    memcpy((float *)sink->data + first, pixels, sizeof(float) * count * sink->channels);
}

mrf_source mrf_array_source(const float *pixels, int width, int height, int channels) {
    return (mrf_source){width, height, channels, read_array, pixels};
}

mrf_sink mrf_array_sink(float *pixels, int width, int height, int channels) {
    return (mrf_sink){width, height, channels, write_array, pixels};
}
