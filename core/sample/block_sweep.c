#include "core/sample/block_sweep.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/sample/block_kernels.h"

#include <math.h>

enum { BLOCKS_IN_TASK = 8 * MRF_MAX_BLOCK_LANES };

typedef struct {
    const mrf_block_sampler *sampler;
    const mrf_gibbs_kernels *kernels;
    int left, top; /* the first window */
    int columns;
    size_t block_count; /* of all chains */
    uint64_t seed;
    double *energies; /* for each task and chain; may be NULL */
} sweep;

/* Where the first cell starts: at or before the field's edge, on an evenly spread sequence. */
static int grid_start(int number, double irrational, int period) {
    return -(int)(fmod(number * irrational, 1) * period);
}

static sweep next_sweep(mrf_block_sampler *sampler, mrf_isa isa) {
    const mrf_block_plan *plan = sampler->plan;
    const int number = sampler->number++;
    sweep next = {.sampler = sampler, .kernels = mrf_gibbs_kernels_for(isa)};
    /* The powers of the plastic number, whose multiples cover a square most evenly. */
    next.left = grid_start(number, 0.7548776662466927, plan->cell_width);
    next.top = grid_start(number, 0.5698402909980532, plan->cell_height);
    next.columns = mrf_ceil_div(sampler->field->width - next.left, plan->cell_width);
    const int rows = mrf_ceil_div(sampler->field->height - next.top, plan->cell_height);
    next.block_count = (size_t)rows * (size_t)next.columns * (size_t)sampler->chain_count;
    next.seed = mrf_random_stream(sampler->seed, (uint64_t)number).state;
    return next;
}

static size_t task_count(const sweep *work) {
    return (work->block_count + BLOCKS_IN_TASK - 1) / BLOCKS_IN_TASK;
}

static bool cell_has_free_pixel(const mrf_block_plan *plan, const mrf_field *field, int left, int top) {
    const int right = mrf_min(left + plan->cell_width, field->width);
    for (int y = mrf_max(top, 0); y < mrf_min(top + plan->cell_height, field->height); y++) {
        for (int x = mrf_max(left, 0); x < right; x++) {
            if (field->precision[(size_t)y * (size_t)field->width + (size_t)x] < INFINITY)
                return true;
        }
    }
    return false;
}

/* Lists a task's blocks that have something to draw. The chains of one place come together. */
static int list_blocks(const sweep *work, size_t task, mrf_block *blocks) {
    const mrf_block_sampler *sampler = work->sampler;
    const size_t first = task * BLOCKS_IN_TASK, chains = (size_t)sampler->chain_count;
    int count = 0;
    bool is_wanted = false;
    for (size_t i = first; i < first + BLOCKS_IN_TASK && i < work->block_count; i++) {
        const int place = (int)(i / chains);
        const int x = work->left + place % work->columns * sampler->plan->cell_width;
        const int y = work->top + place / work->columns * sampler->plan->cell_height;
        if (i == first || i % chains == 0)
            is_wanted = cell_has_free_pixel(sampler->plan, sampler->field, x, y);
        if (is_wanted)
            blocks[count++] =
                (mrf_block){&sampler->chains[i % chains], x, y, mrf_random_stream(work->seed, i).state, 0};
    }
    return count;
}

static void draw_task(void *argument, size_t task, void *scratch) {
    const sweep *work = argument;
    const mrf_block_sampler *sampler = work->sampler;
    mrf_block blocks[BLOCKS_IN_TASK];
    const int count = list_blocks(work, task, blocks), lanes = work->kernels->lanes;
    for (int first = 0; first < count; first += lanes)
        work->kernels->draw_blocks(sampler->plan, sampler->field, blocks + first,
                                   mrf_min(lanes, count - first), scratch);
    for (int i = 0; work->energies && i < count; i++) {
        const size_t chain = (size_t)(blocks[i].chain - sampler->chains);
        work->energies[task * (size_t)sampler->chain_count + chain] += blocks[i].energy;
    }
}

bool mrf_block_sweep(mrf_block_sampler *sampler, const mrf_context *context, mrf_error *error) {
    sweep work = next_sweep(sampler, context->isa);
    const size_t tasks = task_count(&work), chains = (size_t)sampler->chain_count;
    work.energies = mrf_allocate_zeroed(tasks * chains, sizeof *work.energies);
    if (!work.energies)
        return mrf_out_of_memory(error);
    const mrf_loop loop = {tasks, work.kernels->scratch_bytes(sampler->plan), draw_task, &work};
    const bool is_done = mrf_parallel(context, loop, error);
    for (size_t chain = 0; chain < chains; chain++) {
        sampler->chains[chain].energy = 0;
        for (size_t task = 0; task < tasks; task++)
            sampler->chains[chain].energy += work.energies[task * chains + chain];
    }
    mrf_free(work.energies);
    return is_done;
}

void mrf_block_sweep_here(mrf_block_sampler *sampler, mrf_isa isa, void *scratch) {
    sweep work = next_sweep(sampler, isa);
    for (size_t task = 0; task < task_count(&work); task++)
        draw_task(&work, task, scratch);
}

size_t mrf_block_sweep_scratch_bytes(const mrf_prior *prior) {
    const mrf_block_plan outline = mrf_block_plan_outline(prior);
    return mrf_gibbs_kernels_for(mrf_isa_best())->scratch_bytes(&outline);
}
