#include "server/image/raw/camera.h"

#include <math.h>

#define TOE 0.1F /* of white: below it the curve is nearly straight, so that shadows keep their mean */
#define DEEPEST_NOISE 0.2F /* below black */
#define USUAL_LEAST (-3.0)
#define USUAL_MOST 8.0
#define NEARLY_FULL 0.985F

static float root_of(float light) {
    return copysignf(sqrtf(fabsf(light) + TOE) - sqrtf(TOE), light);
}

static float light_of(float root) {
    return root * (fabsf(root) + 2 * sqrtf(TOE));
}

/* The samples span all the colours that the sensor can give. The usual span holds those of nearly any camera,
 * so that the frames of a burst share a black and a scale even where their white balance differs. */
void camera_choose_coding(raw_camera *camera) {
    double least = USUAL_LEAST, most = USUAL_MOST;
    for (int row = 0; row < 3; row++) {
        double low = 0, high = 0;
        for (int c = 0; c < 3; c++) {
            const double weight = camera->to_page.rows[row][c] =
                camera->to_srgb.rows[row][c] * camera->gains[c];
            low += fmin(weight, -DEEPEST_NOISE * weight);
            high += fmax(weight, -DEEPEST_NOISE * weight);
        }
        least = fmin(least, low);
        most = fmax(most, high);
    }
    camera->from_page = matrix_inverse(camera->to_page);
    camera->lowest = root_of((float)least);
    camera->step = (root_of((float)most) - camera->lowest) / UINT16_MAX;
}

void camera_store(const raw_camera *camera, const float light[3], int channels, uint16_t *pixel) {
    float mixed[3];
    matrix_apply(&camera->to_page, light, mixed);
    for (int c = 0; c < channels && c < 3; c++)
        pixel[c] =
            (uint16_t)mrf_clamp((root_of(mixed[c]) - camera->lowest) / camera->step + 0.5F, 0, UINT16_MAX);
}

void camera_load(const raw_camera *camera, const uint16_t *pixel, int channels, float light[3]) {
    float mixed[3];
    for (int c = 0; c < 3; c++)
        mixed[c] = light_of(camera->lowest + camera->step * (float)pixel[channels == 3 ? c : 0]);
    matrix_apply(&camera->from_page, mixed, light);
    /* Denoising leaves a full sensor a little short of full, where a highlight would take on a colour. */
    for (int c = 0; c < 3; c++)
        light[c] = light[c] > NEARLY_FULL ? 1 : light[c];
}
