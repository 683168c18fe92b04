#include "core/base/random.h"
#include "core/base/raster.h"
#include "tests/unit/harness.h"

TEST(base_mirrored_reads_reflect_any_distance) {
    const float row[] = {10, 11, 12};
    const float expected[] = {11, 10, 11, 12, 11, 10, 11, 12, 11, 10, 11};
    const mrf_source source = mrf_array_source(row, 3, 1, 1);
    for (int first = 0; first < 11; first++) {
        for (int count = 1; first + count <= 11; count++) {
            float run[11];
            mrf_source_read_mirrored(&source, first - 5, -7, count, run);
            for (int i = 0; i < count; i++)
                CHECK(run[i] == expected[first + i]);
        }
    }
}

TEST(base_normals_have_gaussian_moments) {
    enum { COUNT = 200000 };
    static float values[COUNT];
    mrf_random random = mrf_random_stream(1, 2);
    mrf_random_normals(&random, COUNT, values);
    const double expected[] = {0, 1, 0, 3};
    for (int order = 1; order <= 4; order++) {
        double moment = 0;
        for (int i = 0; i < COUNT; i++)
            moment += pow(values[i], order) / COUNT;
        CHECK_NEAR(moment, expected[order - 1], 0.005 * order * order + 0.005);
    }
}
