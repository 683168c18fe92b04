#include "core/restore/writer.h"

#include "core/base/numbers.h"

#define RUN 256

static void store(const mrf_writer *writer, int x, int y, int count, const float *pixels) {
    mrf_planes planes = writer->planes;
    const mrf_sink sink = mrf_planes_sink(&planes);
    for (int copy = 0; copy < writer->copies; copy++, planes.first_channel++)
        sink.write(&sink, x, y, count, pixels);
    mrf_view_avoid_nodata(planes.image, (size_t)y * planes.image->width + x, count,
                          (mrf_channels){writer->planes.first_channel, planes.channels * writer->copies});
}

static void put_back_colour(float share, float *removed) {
    const float grey = (removed[0] + removed[1] + removed[2]) / 3;
    for (int c = 0; c < 3; c++)
        removed[c] -= share * (removed[c] - grey);
}

/* For all that depends on what was removed. */
static void store_compared(const mrf_writer *writer, int x, int y, int count, const float *pixels) {
    const int channels = writer->sink.channels;
    const uint8_t *states = writer->states ? writer->states + (size_t)y * writer->sink.width + x : NULL;
    float values[3 * RUN];
    for (int done = 0; done < count; done += RUN) {
        const int run = mrf_min(RUN, count - done);
        writer->observed.read(&writer->observed, x + done, y, run, values);
        for (int i = 0; i < run; i++, pixels += channels) {
            float *value = &values[i * channels], removed[3] = {0};
            const bool is_known = !states || states[done + i] == MRF_PIXEL_KNOWN;
            for (int c = 0; c < channels; c++)
                removed[c] = value[c] - pixels[c];
            if (writer->chroma_kept > 0)
                put_back_colour(writer->chroma_kept, removed);
            for (int c = 0; c < channels; c++)
                value[c] = writer->is_residual ? removed[c] : is_known ? value[c] - removed[c] : pixels[c];
        }
        store(writer, x + done, y, run, values);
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
            (writer->is_residual || writer->chroma_kept > 0 ? store_compared : store)(
                writer, x + first, y, end - first, pixels + (size_t)first * sink->channels);
    }
    if (writer->next)
        writer->next->write(writer->next, x, y, count, pixels);
}

void mrf_writer_open(mrf_writer *writer, const mrf_view *view, const mrf_part *part, bool keeps_known,
                     float chroma_strength) {
    mrf_planes planes = mrf_view_planes(view, part);
    planes.keeps_sums = view->kind == MRF_VIEW_IMAGE && !keeps_known;
    const bool is_edge_map = view->kind == MRF_VIEW_WEIGHTS, is_residual = view->kind == MRF_VIEW_RESIDUAL;
    const int channels = mrf_min(part->planes.channels * part->copies, planes.image->channels);
    *writer = (mrf_writer){
        .sink = {planes.image->width, planes.image->height, planes.channels, write_pixels, writer},
        .planes = planes,
        .copies = channels / planes.channels,
        .states = part->states,
        .writes = {[MRF_PIXEL_KNOWN] = !keeps_known || is_edge_map, [MRF_PIXEL_MASKED] = !is_residual},
        .observed = mrf_planes_source(&part->planes),
        .is_residual = is_residual,
        .chroma_kept =
            planes.channels == 3 && view->kind != MRF_VIEW_UNCERTAINTY && view->kind != MRF_VIEW_NOISE
                ? 1 - chroma_strength
                : 0};
}
