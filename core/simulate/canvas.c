#include "core/simulate/canvas.h"

void mrf_canvas_mix(const mrf_canvas *canvas, float *to, float keep, const float *from, float weight,
                    float offset) {
    for (int i = 0, count = canvas->count; i < count; i++)
        to[i] = keep * to[i] + weight * from[i] + offset;
}

void mrf_canvas_fill(const mrf_canvas *canvas, float *plane, float value) {
    for (int i = 0, count = canvas->count; i < count; i++)
        plane[i] = value;
}

void mrf_canvas_multiply(const mrf_canvas *canvas, float *plane, const float *factors) {
    for (int i = 0, count = canvas->count; i < count; i++)
        plane[i] *= factors[i];
}

void mrf_canvas_clamp(const mrf_canvas *canvas, float *plane, float low, float high) {
    for (int i = 0, count = canvas->count; i < count; i++)
        plane[i] = mrf_clamp(plane[i], low, high);
}

float mrf_canvas_root_mean_square(const mrf_canvas *canvas, const float *plane) {
    float sums[16] = {0}, sum = 1e-12F;
    for (int i = 0; i < canvas->count; i += 16)
        for (int lane = 0; lane < 16; lane++)
            sums[lane] += plane[i + lane] * plane[i + lane];
    for (int lane = 0; lane < 16; lane++)
        sum += sums[lane];
    return sqrtf(sum) / (float)canvas->side;
}

void mrf_canvas_noise(const mrf_canvas *canvas, float *plane, float width, float deviation) {
    canvas->kernels->normals(canvas->random, canvas->count, plane);
    if (width > 0) {
        mrf_canvas_blur(canvas, plane, width, plane);
        deviation /= mrf_canvas_root_mean_square(canvas, plane);
    }
    mrf_canvas_scale(canvas, plane, deviation, 0);
}

void mrf_canvas_swell(const mrf_canvas *canvas, float *plane, float waves) {
    float knots[MRF_PLANE_STEP * MRF_PLANE_STEP];
    canvas->kernels->normals(canvas->random, MRF_PLANE_STEP * MRF_PLANE_STEP, knots);
    canvas->kernels->resize(knots, MRF_PLANE_STEP, fminf(waves, MRF_PLANE_STEP), 0.5F, canvas->spare,
                            canvas->side, plane);
}

static void transform(const mrf_canvas *canvas, float *const planes[3], const float matrix[3][3]) {
    float *restrict first = planes[0], *restrict second = planes[1], *restrict third = planes[2];
    for (int i = 0, count = canvas->channels == 3 ? canvas->count : 0; i < count; i++) {
        const float a = first[i], b = second[i], c = third[i];
        first[i] = matrix[0][0] * a + matrix[0][1] * b + matrix[0][2] * c;
        second[i] = matrix[1][0] * a + matrix[1][1] * b + matrix[1][2] * c;
        third[i] = matrix[2][0] * a + matrix[2][1] * b + matrix[2][2] * c;
    }
}

void mrf_canvas_to_luma(const mrf_canvas *canvas, float *const planes[3]) {
    static const float matrix[3][3] = {
        {0.299F, 0.587F, 0.114F}, {-0.168736F, -0.331264F, 0.5F}, {0.5F, -0.418688F, -0.081312F}};
    transform(canvas, planes, matrix);
}

void mrf_canvas_from_luma(const mrf_canvas *canvas, float *const planes[3]) {
    static const float matrix[3][3] = {{1, 0, 1.402F}, {1, -0.344136F, -0.714136F}, {1, 1.772F, 0}};
    transform(canvas, planes, matrix);
}
