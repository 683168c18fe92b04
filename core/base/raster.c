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

static void read_lattice(const mrf_source *source, int x, int y, int count, float *pixels) {
    const mrf_lattice *part = source->data;
    const mrf_source *whole = part->whole;
    if (part->step == 1) {
        whole->read(whole, x + part->area.left, y + part->area.top, count, pixels);
        return;
    }
    enum { RUN = 256 };
    float run[2 * RUN];
    for (int i = 0; i < count; i++) {
        if (i % RUN == 0)
            whole->read(whole, 2 * (x + i) + part->area.left, 2 * y + part->area.top,
                        2 * mrf_min(RUN, count - i) - 1, run);
        pixels[i] = run[2 * (size_t)(i % RUN)];
    }
}

static void write_lattice(const mrf_sink *sink, int x, int y, int count, const float *pixels) {
    const mrf_lattice *part = sink->data;
    const mrf_sink *whole = part->whole;
    for (int i = 0, run = part->step == 1 ? count : 1; i < count; i += run)
        whole->write(whole, part->step * (x + i) + part->area.left, part->step * y + part->area.top, run,
                     pixels + i);
}

mrf_source mrf_lattice_source(const mrf_lattice *part) {
    const mrf_source *whole = part->whole;
    return (mrf_source){part->area.width, part->area.height, whole->channels, read_lattice, part};
}

mrf_sink mrf_lattice_sink(mrf_lattice *part) {
    const mrf_sink *whole = part->whole;
    return (mrf_sink){part->area.width, part->area.height, whole->channels, write_lattice, part};
}
