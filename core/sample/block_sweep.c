#include "core/sample/block_sweep.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/sample/block_kernels.h"

#include <math.h>

enum { MOST_SORTED = 128 };
/* A small field is cut into short tasks, so that there are some for each thread. */
enum {
    FEWEST_BLOCKS_IN_TASK = MRF_MAX_BLOCK_LANES,
    MOST_BLOCKS_IN_TASK = 8 * MRF_MAX_BLOCK_LANES,
    WANTED_TASKS = 8
};

typedef struct {
    const mrf_block_sampler *sampler;
    const mrf_gibbs_kernels *kernels;
    int left, top; /* the first window */
    int columns, place_count, places_in_task;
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
    next.place_count = rows * next.columns;
    const double blocks_a_place = sampler->chain_count * (1 - sampler->idle_share);
    const int blocks =
        mrf_round_up((int)(blocks_a_place * next.place_count / WANTED_TASKS), FEWEST_BLOCKS_IN_TASK);
    next.places_in_task =
        (int)fmax(mrf_clamp((float)blocks, FEWEST_BLOCKS_IN_TASK, MOST_BLOCKS_IN_TASK) / blocks_a_place, 1);
    next.seed = mrf_random_stream(sampler->seed, (uint64_t)number).state;
    return next;
}

static size_t task_count(const sweep *work) {
    return (size_t)mrf_ceil_div(work->place_count, work->places_in_task);
}

/* A cell, with a number that is similar for cells whose free pixels lie alike; 0 if it has none. */
typedef struct {
    int number, x, y, likeness;
} place;

static place place_at(const sweep *work, int number) {
    const mrf_block_plan *plan = work->sampler->plan;
    const mrf_field *field = work->sampler->field;
    place cell = {number, work->left + number % work->columns * plan->cell_width,
                  work->top + number / work->columns * plan->cell_height, 0};
    const float *plane = work->sampler->wanted ? work->sampler->wanted : field->precision;
    const int line = work->sampler->wanted ? plan->reach : 0; /* its pixels only add to the energy */
    const int right = mrf_min(cell.x + plan->cell_width, field->width), left = mrf_max(cell.x + line, 0);
    const int bottom = mrf_min(cell.y + plan->cell_height, field->height);
    int count = 0, sum = 0;
    for (int y = mrf_max(cell.y + line, 0); y < bottom; y++) {
        const float *precisions = plane + (size_t)y * (size_t)field->width;
        int in_row = 0;
        for (int x = left; x < right; x++)
            in_row += precisions[x] < INFINITY;
        count += in_row;
        sum += in_row * (y - cell.y);
        if (count == right - left && y == cell.y) /* it is probably all free */
            return (place){number, cell.x, cell.y, 1};
    }
    cell.likeness = count ? 1 + 4 * sum / count : 0;
    return cell;
}

/* The kernel skips what is held in all its lanes, so like blocks go together, as do the chains of one place.
 */
static void draw_places(const sweep *work, const place *places, int count, double *energies, void *scratch) {
    const mrf_block_sampler *sampler = work->sampler;
    const int chains = sampler->chain_count, lanes = work->kernels->lanes;
    for (int first = 0; first < count * chains; first += lanes) {
        mrf_block blocks[MRF_MAX_BLOCK_LANES];
        const int used = mrf_min(lanes, count * chains - first);
        for (int i = 0; i < used; i++) {
            const place *cell = &places[(first + i) / chains];
            const int chain = (first + i) % chains;
            const uint64_t seed =
                mrf_random_stream(work->seed, (uint64_t)cell->number * chains + chain).state;
            blocks[i] = (mrf_block){&sampler->chains[chain], cell->x, cell->y, seed, 0};
        }
        work->kernels->draw_blocks(sampler->plan, sampler->field, blocks, used, scratch);
        for (int i = 0; energies && i < used; i++)
            energies[(first + i) % chains] += blocks[i].energy;
    }
}

static void draw_task(void *argument, size_t task, void *scratch) {
    const sweep *work = argument;
    double *energies = work->energies ? work->energies + task * (size_t)work->sampler->chain_count : NULL;
    const int first = (int)task * work->places_in_task,
              end = mrf_min(first + work->places_in_task, work->place_count);
    place places[MOST_SORTED];
    int count = 0;
    for (int number = first; number < end; number++) {
        const place cell = place_at(work, number);
        if (cell.likeness) {
            int at = count++;
            for (; at > 0 && places[at - 1].likeness > cell.likeness; at--)
                places[at] = places[at - 1];
            places[at] = cell;
        }
        if (count == MOST_SORTED || number + 1 == end) {
            draw_places(work, places, count, energies, scratch);
            count = 0;
        }
    }
}

/* At least one place counts as having work. */
static double idle_share(mrf_block_sampler sampler, mrf_isa isa) {
    const sweep work = next_sweep(&sampler, isa);
    int idle = 0;
    for (int number = 1; number < work.place_count; number++)
        idle += place_at(&work, number).likeness == 0;
    return (double)idle / work.place_count;
}

void mrf_block_focus(mrf_block_sampler *sampler, const float *wanted, mrf_isa isa) {
    sampler->wanted = wanted;
    sampler->idle_share = idle_share(*sampler, isa);
}

bool mrf_block_sweep(mrf_block_sampler *sampler, const mrf_context *context, mrf_error *error) {
    if (sampler->number == 0)
        sampler->idle_share = idle_share(*sampler, context->isa);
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
    work.places_in_task = work.place_count;
    draw_task(&work, 0, scratch);
}

size_t mrf_block_sweep_scratch_bytes(const mrf_prior *prior) {
    const mrf_block_plan outline = mrf_block_plan_outline(prior);
    return mrf_gibbs_kernels_for(mrf_isa_best())->scratch_bytes(&outline);
}
