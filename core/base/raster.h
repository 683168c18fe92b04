/* How solvers see pictures: runs of interleaved floats on the models' scale of 0 to 255, converted on
 * demand, so that no float copy of a whole picture is needed. Threads may read any runs, and write
 * separate runs, at once. */
#ifndef MRF_BASE_RASTER_H
#define MRF_BASE_RASTER_H

typedef struct mrf_source {
    int width, height;
    int channels; /* 1, or 3 for red, green and blue */
    /* Gives `count` finite pixels from (x, y) on, all inside the picture. */
    void (*read)(const struct mrf_source *source, int x, int y, int count, float *pixels);
    const void *data;
} mrf_source;

typedef struct mrf_sink {
    int width, height, channels;
    /* Takes `count` pixels from (x, y) on. Each pixel is written once. */
    void (*write)(const struct mrf_sink *sink, int x, int y, int count, const float *pixels);
    void *data;
} mrf_sink;

typedef struct {
    int left, top, width, height;
} mrf_rectangle;

/* Reads a run that may lie partly or wholly outside the picture, which continues by reflection. */
void mrf_source_read_mirrored(const mrf_source *source, int x, int y, int count, float *pixels);

/* Views of an array of interleaved floats, which the caller keeps. */
mrf_source mrf_array_source(const float *pixels, int width, int height, int channels);
mrf_sink mrf_array_sink(float *pixels, int width, int height, int channels);

/* A part of a picture: from the area's corner on, every step'th sample each way, as many as the area's size.
 * A step of 2 is for one channel. */
typedef struct {
    const void *whole; /* a source or a sink */
    mrf_rectangle area;
    int step;
} mrf_lattice;

/* Views of such a part, which the caller keeps. */
mrf_source mrf_lattice_source(const mrf_lattice *part);
mrf_sink mrf_lattice_sink(mrf_lattice *part);

#endif
