#include "core/base/random.h"
#include "core/matrix/product.h"
#include "tests/unit/harness.h"

enum { ROWS = 77, WIDEST = MRF_PRODUCT_WIDEST };

/* All of one sign and size is the worst case for overflow, and one huge value for precision. */
static void fill(float *values, int count, int kind, mrf_random *random) {
    const float scale = mrf_random_log_uniform(random, 1e-8F, 1e8F);
    for (int i = 0; i < count; i++)
        values[i] = scale * (kind == 0 ? 1 : kind == 1 && i % 301 == 0 ? 1e4F : mrf_random_normal(random));
}

TEST(products_of_any_size_of_values_are_right_to_their_precision) {
    static float left[(ROWS + MRF_PRODUCT_SLACK) * WIDEST], matrix[WIDEST * WIDEST], packed[WIDEST * WIDEST];
    static float rounded[(ROWS + MRF_PRODUCT_SLACK) * WIDEST], exact[(ROWS + MRF_PRODUCT_SLACK) * WIDEST];
    static float first[ROWS * WIDEST];
    for (int trial = 0; trial < 36; trial++) {
        mrf_random random = mrf_random_stream(1, trial);
        const int depth = 16 + 16 * mrf_random_below(&random, 16),
                  width = 16 + 16 * mrf_random_below(&random, 16);
        fill(left, ROWS * depth, trial % 3, &random);
        fill(matrix, depth * width, trial / 3 % 3, &random);
        /* No row may be rounded to bytes, all may, or a random half. */
        float levels[ROWS];
        for (int row = 0; row < ROWS; row++)
            levels[row] = trial < 9 || (trial >= 18 && mrf_random_chance(&random, 0.5F)) ? 0 : 1e30F;
        const mrf_rounding rounding = trial < 18 ? (mrf_rounding){.limit = levels[0]}
                                                 : (mrf_rounding){1, {levels, .pitch = 1}, trial % 2};
        FOR_EACH_ISA(isa) {
            const mrf_product_kernels *kernels = mrf_product_kernels_for(isa);
            kernels->pack(mrf_whole(matrix, width), depth, packed);
            kernels->multiply(mrf_whole(left, depth), ROWS, packed, &rounding, mrf_whole(rounded, width),
                              (mrf_wanted){0});
            kernels->multiply_exactly(mrf_whole(left, depth), ROWS, matrix, mrf_whole(exact, width));
            int differences = 0;
            for (int i = 0; i < ROWS * width; i += 5) {
                double sum = 0, row_squares = 0, column_squares = 0;
                for (int k = 0; k < depth; k++) {
                    const double a = left[i / width * depth + k], b = matrix[k * width + i % width];
                    sum += a * b;
                    row_squares += a * a;
                    column_squares += b * b;
                }
                const double norms = sqrt(row_squares * column_squares);
                CHECK_NEAR(exact[i] / norms, sum / norms, 1e-5);
                CHECK_NEAR(rounded[i] / norms, sum / norms,
                           isa != MRF_ISA_BASELINE && levels[i / width] > 0 ? 0.08 : 5e-4);
                /* All sets round to the same integers, but for a value that lies at a half. */
                if (isa == 1)
                    first[i] = rounded[i];
                differences += isa > 1 && fabsf(rounded[i] - first[i]) > 1e-5 * norms;
            }
            CHECK(differences <= width / 2);
        }
    }
}
