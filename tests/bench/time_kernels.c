/* Times the matrix products on a cascade's shapes, for each instruction set that this processor runs, beside
 * the core's peak in a loop of independent multiply-adds of floats. Rounded products may exceed that peak. */
#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/base/random.h"
#include "core/matrix/product.h"

#include <math.h>
#include <stdio.h>
#include <time.h>

enum { ROWS = 64, REPEATS = 200, TRIALS = 30, FLOATS = MRF_PRODUCT_WIDEST * MRF_PRODUCT_WIDEST };

static const int shapes[][2] = {{224, 64}, {64, 224}, {96, 64}, {64, 48}, {80, 48},
                                {48, 80},  {48, 32},  {32, 32}, {32, 16}};

static double thread_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

/* The best of several trials, in GFLOP a second. Without a shape, it is the peak. */
static double rate(const mrf_product_kernels *kernels, const int *shape, float limit, float *memory) {
    float *left = memory, *matrix = memory + FLOATS, *packed = matrix + FLOATS, *result = packed + FLOATS;
    if (shape)
        kernels->pack(mrf_whole(matrix, shape[1]), shape[0], packed);
    double best = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        const double start = thread_seconds();
        double flops = shape ? 2.0 * REPEATS * ROWS * shape[0] * shape[1] : kernels->spin(1 << 18, result);
        for (int i = 0; shape && i < REPEATS; i++)
            kernels->multiply(mrf_whole(left, shape[0]), ROWS, packed, &(mrf_rounding){.limit = limit},
                              mrf_whole(result, shape[1]), (mrf_wanted){0});
        best = fmax(best, 1e-9 * flops / (thread_seconds() - start));
    }
    return best;
}

int main(void) {
    float *memory = mrf_allocate(4, sizeof(float[FLOATS]));
    if (!memory)
        return 1;
    mrf_random_normals(&(mrf_random){1}, 2 * (size_t)FLOATS, memory);
    for (mrf_isa isa = MRF_ISA_BASELINE; isa <= mrf_isa_best(); isa++) {
        const mrf_product_kernels *kernels = mrf_product_kernels_for(isa);
        const double peak = rate(kernels, NULL, 0, memory);
        printf("%s: peak %.0f GFLOP/s; products that keep 16 bits, then those that may keep 8\n",
               mrf_isa_name(isa), peak);
        for (size_t i = 0; i < MRF_COUNT(shapes); i++) {
            const double fine = rate(kernels, shapes[i], 0, memory),
                         coarse = rate(kernels, shapes[i], INFINITY, memory);
            printf("  %3d × %-3d %4.0f GFLOP/s %4.0f%% %6.0f GFLOP/s %4.0f%%\n", shapes[i][0], shapes[i][1],
                   fine, 100 * fine / peak, coarse, 100 * coarse / peak);
        }
    }
    mrf_free(memory);
    return 0;
}
