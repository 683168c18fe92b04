#include "core/restore/writer.h"

#include "core/base/numbers.h"

#define RUN 256

static void store(const mrf_writer *writer, int x, int y, int count, const float *pixels) {
    mrf_planes planes = writer->planes;
    const mrf_sink sink = mrf_planes_sink(&planes);
    for (int copy = 0; copy < writer->copies; copy++, planes.first_channel++)
        sink.write(&sink, x, y, count, pixels);
}

static void store_difference(const mrf_writer *writer, int x, int y, int count, const float *pixels) {
    float removed[3 * RUN];
    for (int done = 0; done < count; done += RUN) {
        const int run = mrf_min(RUN, count - done);
        writer->minuend.read(&writer->minuend, x + done, y, run, removed);
        for (int i = 0; i < run * writer->sink.channels; i++)
            removed[i] -= *pixels++;
        store(writer, x + done, y, run, removed);
    }
}

static void write_pixels(const mrf_sink *sink, int x, int y, int count, const float *pixels) {
    const mrf_writer *writer = sink->data;
    const uint8_t *states = writer->states ? writer->states + (size_t)y * sink->width + x : NULL;
    for (int first = 0, end = 0; first < count; first = end + 1) {
        end = states ? first : count;
        while (end < count && writer->writes[states[end]])
            end++;
        if (end > first)
            (writer->minuend.read ? store_difference : store)(writer, x + first, y, end - first,
                                                              pixels + (size_t)first * sink->channels);
    }
    if (writer->next)
        writer->next->write(writer->next, x, y, count, pixels);
}

void mrf_writer_open(mrf_writer *writer, const mrf_view *view, const mrf_part *part, bool keeps_known) {
    const mrf_planes planes = mrf_view_planes(view, part);
    const bool is_edge_map = view->kind == MRF_VIEW_WEIGHTS, is_residual = view->kind == MRF_VIEW_RESIDUAL;
    const int channels = mrf_min(part->planes.channels * part->copies, planes.image->channels);
    *writer = (mrf_writer){
        .sink = {planes.image->width, planes.image->height, planes.channels, write_pixels, writer},
        .planes = planes,
        .copies = channels / planes.channels,
        .states = part->states,
        .writes = {[MRF_PIXEL_KNOWN] = !keeps_known || is_edge_map, [MRF_PIXEL_MASKED] = !is_residual},
        .minuend = is_residual ? mrf_planes_source(&part->planes) : (mrf_source){0}};
}
