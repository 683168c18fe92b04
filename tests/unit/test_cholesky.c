#include "core/base/random.h"
#include "core/cholesky/cholesky.h"
#include "tests/unit/harness.h"
#include "tests/unit/prior_fixtures.h"

#include <pthread.h>
#include <stdlib.h>

#define MEBIBYTE ((size_t)1 << 20)
#define MOST_PIXELS 1200
#define EXPERTS 4

/* Subtracts Σ Fᵀ w F x, clique by clique. */
static void subtract_tension(const mrf_prior *prior, const float *weights, const float *x, int width,
                             int height, double *residual) {
    for (int i = 0; i < prior->expert_count; i++) {
        const mrf_expert *expert = &prior->experts[i];
        for (int at = 0; at < width * height; at++) {
            if (at % width + expert->width > width || at / width + expert->height > height)
                continue;
            const double force =
                weights[i * width * height + at] * mrf_expert_response(expert, x + at, width);
            for (int t = 0; t < expert->width * expert->height; t++)
                residual[at + t / expert->width * width + t % expert->width] -= force * expert->taps[t];
        }
    }
}

static void check_solve(int width, int height, int side) {
    const int area = width * height;
    mrf_error error;
    mrf_random random = mrf_random_stream(area, side);
    mrf_prior *prior = test_random_prior(MRF_LORENTZIAN, EXPERTS, side, area);
    float precision[MOST_PIXELS], values[MOST_PIXELS], push[MOST_PIXELS], x[MOST_PIXELS],
        weights[EXPERTS * MOST_PIXELS];
    mrf_random_normals(&random, area, values);
    mrf_random_normals(&random, area, push);
    for (int i = 0; i < area; i++) {
        precision[i] = i % 7 == 3 ? 0 : i % 11 == 5 ? INFINITY : mrf_random_uniform(&random, 0.5F, 2);
        push[i] *= (float)(precision[i] > 0);
    }
    for (int i = 0; i < EXPERTS * area; i++)
        weights[i] = mrf_random_log_uniform(&random, 0.01F, 10);
    mrf_cholesky *system = mrf_cholesky_new(NULL, prior, width, height, &error);
    CHECK_OK(system && mrf_cholesky_factorise(system, precision, weights, &error) &&
                 mrf_cholesky_solve(system, values, push, x, &error),
             error);
    double residual[MOST_PIXELS] = {0};
    subtract_tension(prior, weights, x, width, height, residual);
    for (int i = 0; i < area; i++) {
        if (isinf(precision[i]))
            CHECK(x[i] == values[i]);
        else
            CHECK_NEAR(residual[i] + precision[i] * (values[i] - x[i]) + push[i], 0, 1e-4);
    }
    mrf_cholesky_free(system);
    free(prior);
}

/* The larger cases are supernodal, and the smaller simplicial. */
TEST(cholesky_solves_the_weighted_system) {
    static const int cases[][3] = {{1, 1, 2},   {9, 1, 2},    {2, 40, 3}, {13, 11, 2},
                                   {40, 30, 5}, {33, 35, 15}, {7, 9, 15}};
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++)
        check_solve(cases[i][0], cases[i][1], cases[i][2]);
}

TEST(cholesky_refuses_what_would_not_fit) {
    mrf_error error;
    mrf_prior *prior = test_random_prior(MRF_LORENTZIAN, 2, 5, 1);
    mrf_structure_cache *cache = mrf_structure_cache_new(MEBIBYTE, 10 * MEBIBYTE, &error);
    CHECK(!mrf_cholesky_new(cache, prior, 200, 200, &error) && error.status == MRF_TOO_LARGE);
    CHECK(!mrf_cholesky_new(NULL, prior, 20000, 20000, &error) && error.status == MRF_TOO_LARGE);
    CHECK(mrf_structure_cache_counts(cache).misses == 0);
    mrf_structure_cache_free(cache);
    free(prior);
}

typedef struct {
    mrf_structure_cache *cache;
    mrf_prior *prior;
} sharing;

static mrf_cholesky *open_system(const sharing *shared, int side) {
    mrf_error error;
    mrf_cholesky *system = mrf_cholesky_new(shared->cache, shared->prior, side, side, &error);
    CHECK_OK(system, error);
    return system;
}

static void *open_and_close(void *shared) {
    mrf_cholesky_free(open_system(shared, 30));
    return NULL;
}

TEST(cholesky_cache_analyses_once_and_stays_bounded) {
    mrf_error error;
    sharing shared = {mrf_structure_cache_new(MEBIBYTE / 2, 100 * MEBIBYTE, &error),
                      test_random_prior(MRF_LORENTZIAN, 2, 3, 1)};
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        CHECK(pthread_create(&threads[i], NULL, open_and_close, &shared) == 0);
    for (int i = 0; i < 4; i++)
        pthread_join(threads[i], NULL);
    mrf_structure_counts counts = mrf_structure_cache_counts(shared.cache);
    CHECK(counts.misses == 1 && counts.hits == 3 && counts.entries == 1);

    mrf_cholesky *evicted = open_system(&shared, 30);
    for (int side = 31; side < 45; side++)
        mrf_cholesky_free(open_system(&shared, side));
    open_and_close(&shared);
    counts = mrf_structure_cache_counts(shared.cache);
    CHECK(counts.misses == 16 && counts.entries > 1 && counts.bytes <= MEBIBYTE / 2);
    static const float zeros[2 * 30 * 30];
    CHECK_OK(mrf_cholesky_factorise(evicted, zeros, zeros, &error), error);
    mrf_cholesky_free(evicted);
    mrf_structure_cache_free(shared.cache);
    free(shared.prior);
}
