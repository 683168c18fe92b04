#include "core/evaluate/quality.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"

#include <math.h>

enum { WINDOW_SIDE = 11 };

double mrf_psnr(const float *truth, const float *result, size_t count) {
    double squares = 0;
    for (size_t i = 0; i < count; i++) {
        const double difference = mrf_clamp(result[i], 0, 255) - truth[i];
        squares += difference * difference;
    }
    return fmin(100, 10 * log10(255.0 * 255.0 * (double)count / squares));
}

/* Weighted means of the truth t and the result r. */
typedef struct {
    double t, r, squares, product;
} moments;

typedef struct {
    int side;
    double weights[WINDOW_SIDE];
} window;

static window gaussian_window(int room) {
    window made = {.side = mrf_min(WINDOW_SIDE, room)};
    double total = 0;
    for (int i = 0; i < made.side; i++) {
        const double distance = (i - (made.side - 1) / 2.0) / 1.5;
        made.weights[i] = exp(-distance * distance / 2);
        total += made.weights[i];
    }
    for (int i = 0; i < made.side; i++)
        made.weights[i] /= total;
    return made;
}

static moments column_moments(const float *truth, const float *result, size_t stride, const window *down) {
    moments sums = {0};
    for (int v = 0; v < down->side; v++) {
        const double t = truth[(size_t)v * stride], r = mrf_clamp(result[(size_t)v * stride], 0, 255);
        const double weight = down->weights[v];
        sums.t += weight * t;
        sums.r += weight * r;
        sums.squares += weight * (t * t + r * r);
        sums.product += weight * t * r;
    }
    return sums;
}

static double window_similarity(const moments *columns, int channels, const window *across) {
    const double dark = 0.01 * 255 * 0.01 * 255, flat = 0.03 * 255 * 0.03 * 255;
    moments mean = {0};
    for (int u = 0; u < across->side; u++, columns += channels) {
        const double weight = across->weights[u];
        mean.t += weight * columns->t;
        mean.r += weight * columns->r;
        mean.squares += weight * columns->squares;
        mean.product += weight * columns->product;
    }
    const double brightness = mean.t * mean.t + mean.r * mean.r, agreement = mean.t * mean.r;
    return (2 * agreement + dark) * (2 * (mean.product - agreement) + flat) /
           ((brightness + dark) * (mean.squares - brightness + flat));
}

bool mrf_ssim(const float *truth, const float *result, int width, int height, int channels, double *ssim,
              mrf_error *error) {
    const size_t stride = (size_t)width * (size_t)channels;
    moments *columns = mrf_allocate(stride, sizeof *columns);
    if (!columns)
        return mrf_out_of_memory(error);
    const window across = gaussian_window(width), down = gaussian_window(height);
    const size_t rows = (size_t)height - (size_t)down.side + 1;
    const size_t windows_in_row = stride - (size_t)(across.side - 1) * (size_t)channels;
    double total = 0;
    for (size_t y = 0; y < rows; y++) {
        for (size_t i = 0; i < stride; i++)
            columns[i] = column_moments(truth + y * stride + i, result + y * stride + i, stride, &down);
        for (size_t i = 0; i < windows_in_row; i++)
            total += window_similarity(columns + i, channels, &across);
    }
    mrf_free(columns);
    *ssim = total / (double)(rows * windows_in_row);
    return true;
}
