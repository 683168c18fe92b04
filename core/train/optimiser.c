#include "core/train/optimiser.h"

#include "core/base/numbers.h"

#include <cblas.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define MEAN_DECAY 0.95F
#define SQUARE_DECAY 0.99F
enum { REFRESH_PERIOD = 20, EARLY_REFRESHES = 8 };

/* LAPACK's QR factorisation, and the Q of it. */
void sgeqrf_(const int *rows, const int *columns, float *matrix, const int *pitch, float *reflectors,
             float *work, const int *work_size, int *status);
void sorgqr_(const int *rows, const int *columns, const int *count, float *matrix, const int *pitch,
             const float *reflectors, float *work, const int *work_size, int *status);

/* The state is every parameter's mean and mean square gradient, then each matrix's two sides. */
typedef struct {
    mrf_learner *learner;
    float *state, *gradient;
    int step;
    float rate;    /* with Adam's correction for the zero start */
    bool *is_done; /* for each task */
} update;

typedef struct {
    int size;
    float *covariance, *basis; /* the basis has a vector in each row */
} matrix_side;

static size_t sides_floats(mrf_matrix_block block) {
    return 2 * ((size_t)block.rows * block.rows + (size_t)block.columns * block.columns);
}

static size_t sides_offset(const mrf_learner *learner, int matrix) {
    size_t offset = 2 * learner->parameter_count;
    for (int i = 0; i < matrix; i++)
        offset += sides_floats(learner->matrices[i]);
    return offset;
}

size_t mrf_optimiser_floats(const mrf_learner *learner) {
    return sides_offset(learner, learner->matrix_count);
}

static void average(float *restrict mean, const float *restrict gradient, size_t count) {
    for (size_t i = 0; i < count; i++)
        mean[i] += (1 - MEAN_DECAY) * (gradient[i] - mean[i]);
}

/* Turns `gradient` into Adam's direction. */
static void normalise(float *restrict gradient, const float *restrict mean, float *restrict square,
                      size_t count) {
    for (size_t i = 0; i < count; i++) {
        square[i] += (1 - SQUARE_DECAY) * (gradient[i] * gradient[i] - square[i]);
        gradient[i] = mean[i] / (sqrtf(square[i]) + 1e-9F);
    }
}

/* to = L from Rᵀ into the eigenbases, or Lᵀ from R out of them. `to` may be `from`. */
static void rotate(const matrix_side sides[2], bool into, const float *from, float *spare, float *to) {
    const int rows = sides[0].size, columns = sides[1].size;
    cblas_sgemm(CblasRowMajor, into ? CblasNoTrans : CblasTrans, CblasNoTrans, rows, columns, rows, 1,
                sides[0].basis, rows, from, columns, 0, spare, columns);
    cblas_sgemm(CblasRowMajor, CblasNoTrans, into ? CblasTrans : CblasNoTrans, rows, columns, columns, 1,
                spare, columns, sides[1].basis, columns, 0, to, columns);
}

static void swap(float *a, float *b, int count, int stride) {
    for (size_t i = 0; i < (size_t)count * stride; i += stride) {
        const float kept = a[i];
        a[i] = b[i];
        b[i] = kept;
    }
}

/* One power iteration. The vectors are sorted by eigenvalue first, and the mean squares move with them. */
static void refresh_basis(const matrix_side sides[2], int axis, float *square, float *spare) {
    const int size = sides[axis].size, columns = sides[1].size;
    const size_t area = (size_t)size * size;
    float *basis = sides[axis].basis, *turned = spare, *values = spare + area;
    cblas_ssymm(CblasRowMajor, CblasRight, CblasUpper, size, size, 1, sides[axis].covariance, size, basis,
                size, 0, turned, size);
    for (size_t i = 0; i < (size_t)size; i++)
        values[i] = cblas_sdot(size, turned + i * size, 1, basis + i * size, 1);
    cblas_saxpy((int)area, 1e-20F, basis, 1, turned, 1); /* a gradient of zero keeps the basis */
    for (size_t i = 0; i < (size_t)size; i++) {
        const size_t largest = i + cblas_isamax(size - (int)i, values + i, 1);
        swap(values + i, values + largest, 1, 1);
        swap(turned + i * size, turned + largest * size, size, 1);
        if (axis == 0)
            swap(square + i * columns, square + largest * columns, columns, 1);
        else
            swap(square + i, square + largest, sides[0].size, columns);
    }
    memcpy(basis, turned, area * sizeof(float));
    const int work_size = (int)area;
    int status = 0; /* it reports only wrong arguments */
    sgeqrf_(&size, &size, basis, &size, values, turned, &work_size, &status);
    sorgqr_(&size, &size, &size, basis, &size, values, turned, &work_size, &status);
}

static void precondition_matrix(const update *job, int index, float *scratch) {
    const mrf_matrix_block block = job->learner->matrices[index];
    const size_t count = (size_t)block.rows * block.columns;
    float *gradient = job->gradient + block.offset, *mean = job->state + block.offset;
    float *square = mean + job->learner->parameter_count,
          *next = job->state + sides_offset(job->learner, index);
    matrix_side sides[2] = {{.size = block.rows}, {.size = block.columns}};
    for (int axis = 0; axis < 2; axis++) {
        const size_t size = (size_t)sides[axis].size;
        sides[axis].covariance = next;
        sides[axis].basis = next + size * size;
        next += 2 * size * size;
        for (size_t i = 0; job->step == 1 && i < size; i++)
            sides[axis].basis[i * size + i] = 1;
        cblas_ssyrk(CblasRowMajor, CblasUpper, axis ? CblasTrans : CblasNoTrans, (int)size,
                    sides[1 - axis].size, 1 - SQUARE_DECAY, gradient, block.columns, SQUARE_DECAY,
                    sides[axis].covariance, (int)size);
    }
    average(mean, gradient, count);
    rotate(sides, true, gradient, scratch, gradient);
    rotate(sides, true, mean, scratch, scratch + count);
    normalise(gradient, scratch + count, square, count);
    rotate(sides, false, gradient, scratch, gradient);
    if (job->step <= EARLY_REFRESHES || (job->step + index) % REFRESH_PERIOD == 0)
        for (int axis = 0; axis < 2; axis++)
            refresh_basis(sides, axis, square, scratch);
}

/* Task i takes matrix i, if there is one, and the loose parameters before it. */
static void update_part(void *argument, size_t index, void *scratch) {
    const update *job = argument;
    if (job->is_done[index])
        return;
    job->is_done[index] = true;
    const mrf_learner *learner = job->learner;
    const mrf_matrix_block *blocks = learner->matrices;
    const bool has_matrix = index < (size_t)learner->matrix_count;
    const size_t first =
        index ? blocks[index - 1].offset + (size_t)blocks[index - 1].rows * blocks[index - 1].columns : 0;
    size_t end = has_matrix ? blocks[index].offset : learner->parameter_count;
    average(job->state + first, job->gradient + first, end - first);
    normalise(job->gradient + first, job->state + first, job->state + learner->parameter_count + first,
              end - first);
    if (has_matrix) {
        precondition_matrix(job, (int)index, scratch);
        end += (size_t)blocks[index].rows * blocks[index].columns;
    }
    cblas_saxpy((int)(end - first), -job->rate, job->gradient + first, 1, learner->parameters + first, 1);
}

bool mrf_optimiser_step(mrf_learner *learner, float *state, float *gradient, int step, float rate,
                        const mrf_context *context, mrf_error *error) {
    int longest = 0;
    for (int i = 0; i < learner->matrix_count; i++)
        longest = mrf_max(longest, mrf_max(learner->matrices[i].rows, learner->matrices[i].columns));
    rate *= sqrtf(1 - powf(SQUARE_DECAY, (float)step)) / (1 - powf(MEAN_DECAY, (float)step));
    const size_t tasks = (size_t)learner->matrix_count + 1;
    update job = {learner, state, gradient, step, rate, calloc(tasks, sizeof(bool))};
    if (!job.is_done)
        return mrf_out_of_memory(error);
    const mrf_loop loop = {tasks, 2 * sizeof(float) * longest * longest, update_part, &job};
    /* A cancelled step is finished on this thread: no checkpoint could continue from half of one. */
    const bool ok =
        mrf_parallel(context, loop, error) || mrf_parallel(&(mrf_context){.isa = context->isa}, loop, error);
    free(job.is_done);
    return ok;
}
