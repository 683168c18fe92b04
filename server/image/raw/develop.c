#include "server/image/raw/develop.h"

#include "core/restore/samples.h"

typedef struct {
    const raw_camera *camera;
    const mrf_image *linear, *developed;
} development;

#define ROWS_A_TASK 16

static void develop_rows(void *argument, size_t index, void *scratch) {
    (void)scratch;
    const development *job = argument;
    const raw_camera *camera = job->camera;
    const int colours = job->linear->channels;
    const uint16_t *samples = job->linear->samples, *srgb = light_srgb_table();
    const double scale = mrf_nominal_range(job->developed->type).high / UINT16_MAX;
    const size_t row = (size_t)job->linear->width * colours;
    const size_t end = row * mrf_min((int)(index + 1) * ROWS_A_TASK, job->linear->height);
    for (size_t at = row * index * ROWS_A_TASK; at < end; at += colours) {
        float balanced[3], shown[3];
        camera_load(camera, samples + at, colours, balanced);
        /* White is where the first colour is full. The others are cut off there, so that it stays neutral. */
        for (int c = 0; c < 3; c++)
            balanced[c] = mrf_clamp(balanced[c] * camera->gains[c], -1, 1);
        matrix_apply(&camera->to_srgb, balanced, shown);
        for (int c = 0; c < colours && c < 3; c++)
            mrf_sample_set(job->developed, at + c, scale * light_encode(srgb, camera->exposure * shown[c]));
    }
}

bool raw_develop(const raw_camera *camera, const mrf_image *linear, const mrf_image *developed,
                 const mrf_context *context, mrf_error *error) {
    const size_t tasks = (size_t)mrf_ceil_div(linear->height, ROWS_A_TASK);
    return mrf_parallel(context,
                        (mrf_loop){tasks, 0, develop_rows, &(development){camera, linear, developed}}, error);
}
