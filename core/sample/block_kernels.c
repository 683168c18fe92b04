/* Every array here holds one vector for each pixel or matrix entry, with one block in each lane. So the code
 * reads as the scalar algorithm, and lanes never meet. block_plan.h describes the layout. */
#include "core/sample/block_kernels.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/sample/mixture_lanes.h"

#include <string.h>

/* The sums that a loop keeps in registers: a row of a block. */
enum { RUN = MRF_BLOCK_WIDTH };

/* Weights span many orders of magnitude. This share on the diagonal outweighs the rounding of floats. */
#define DIAGONAL_GUARD 2e-6F

typedef struct {
    mrf_vector *state;                /* the window */
    mrf_vector *observed, *precision; /* the cell */
    mrf_vector *inside, *counted;     /* the cell: 1 or 0 for each clique of one shape */
    mrf_vector *pulls, *weights;      /* the cell: w·r of one expert, and w of all */
    mrf_vector *band;         /* column j holds 1/L[j][j], then L[j + 1][j] and on, then RUN − 1 zeros */
    mrf_vector *step, *noise; /* the block, then a bandwidth of zeros */
    uint32_t *free_columns;   /* for each row of the window, a bit for each pixel that is free in some lane */
    int column_size;
} workspace;

static workspace lay_out(const mrf_block_plan *plan, mrf_arena *arena) {
    const size_t plane = (size_t)plan->plane_size, pixels = (size_t)plan->block_height * RUN;
    const size_t overhang = (size_t)(plan->reach + 1) * (size_t)plan->stride;
    workspace work = {.column_size = plan->bandwidth + RUN};
    work.state = mrf_arena_take(arena, plane + overhang, sizeof(mrf_vector));
    work.observed = mrf_arena_take(arena, plane, sizeof(mrf_vector));
    work.precision = mrf_arena_take(arena, plane, sizeof(mrf_vector));
    work.inside = mrf_arena_take(arena, plane, sizeof(mrf_vector));
    work.counted = mrf_arena_take(arena, plane, sizeof(mrf_vector));
    work.pulls = mrf_arena_take(arena, plane, sizeof(mrf_vector));
    work.weights = mrf_arena_take(arena, plane * (size_t)plan->expert_count, sizeof(mrf_vector));
    work.band = mrf_arena_take(arena, pixels * (size_t)work.column_size, sizeof(mrf_vector));
    work.step = mrf_arena_take(arena, pixels + (size_t)plan->bandwidth, sizeof(mrf_vector));
    work.noise = mrf_arena_take(arena, pixels + (size_t)plan->bandwidth, sizeof(mrf_vector));
    work.free_columns =
        mrf_arena_take(arena, (size_t)plan->cell_height + (size_t)plan->reach, sizeof(uint32_t));
    return work;
}

static size_t scratch_bytes(const mrf_block_plan *plan) {
    mrf_arena arena = {0};
    (void)lay_out(plan, &arena);
    return arena.used;
}

/* Copies the part of a plane under the window's first `width` × `height` pixels into one lane. */
static void gather(const mrf_field *field, const float *plane, const mrf_block *block, int width, int height,
                   int stride, float *lane) {
    const int left = mrf_max(0, -block->x), right = mrf_min(width, field->width - block->x);
    const int bottom = mrf_min(height, field->height - block->y);
    for (int v = mrf_max(0, -block->y); v < bottom; v++) {
        const float *from = plane + (ptrdiff_t)(block->y + v) * field->width + (block->x + left);
        float *to = lane + (ptrdiff_t)(v * stride + left) * MRF_LANES;
        _Pragma("GCC unroll 4") for (ptrdiff_t u = 0; u < right - left; u++) to[u * MRF_LANES] = from[u];
    }
}

/* Outside the field, and in unused lanes, pixels are held at 0. */
static void gather_windows(const mrf_block_plan *plan, const mrf_field *field, const mrf_block *blocks,
                           int count, const workspace *work) {
    memset(work->state, 0, (size_t)((char *)work->precision - (char *)work->state));
    for (int i = 0; i < plan->plane_size; i++)
        work->precision[i] = mrf_splat(INFINITY);
    const int width = plan->cell_width, height = plan->cell_height, stride = plan->stride;
    for (int lane = 0; lane < count; lane++) {
        const mrf_block *block = &blocks[lane];
        gather(field, block->chain->state, block, width + plan->reach, height + plan->reach, stride,
               (float *)work->state + lane);
        gather(field, field->observed, block, width, height, stride, (float *)work->observed + lane);
        gather(field, field->precision, block, width, height, stride, (float *)work->precision + lane);
    }
}

/* Only the cell's pixels count: no clique of the cell reaches a free pixel of another block. */
static void find_free_pixels(const mrf_block_plan *plan, const workspace *work) {
    memset(work->free_columns, 0, sizeof(uint32_t) * (size_t)(plan->cell_height + plan->reach));
    for (int v = 0; v < plan->cell_height; v++)
        for (int u = 0; u < plan->cell_width; u++)
            work->free_columns[v] |= (uint32_t)mrf_any_lane(work->precision[v * plan->stride + u] < INFINITY)
                                     << u;
}

/* sums[i] += Σ coefficient · plane[i + direction · offset]. */
MRF_INLINE void correlate(const mrf_vector *plane, mrf_term_list list, int direction, int count,
                          mrf_vector *sums) {
    for (const mrf_term *term = list.terms; term < list.terms + list.count; term++) {
        const mrf_vector *from = plane + (ptrdiff_t)direction * term->offset;
        __asm__("" : "+r"(from)); /* or the compiler works out each address anew */
        MRF_UNROLL
        for (int i = 0; i < count; i++)
            sums[i] += term->coefficient * from[i];
    }
}

/* Where row v of the block starts in a plane. */
MRF_INLINE int block_row(const mrf_block_plan *plan, int v) {
    return (v + plan->reach) * plan->stride + plan->reach;
}

/* A bit for each pixel in row v of the block that is free in some lane. */
MRF_INLINE uint32_t free_in_row(const mrf_block_plan *plan, const workspace *work, int v) {
    return work->free_columns[v + plan->reach] >> plan->reach;
}

MRF_INLINE bool is_free(const mrf_block_plan *plan, const workspace *work, int pixel) {
    return free_in_row(plan, work, pixel / RUN) >> pixel % RUN & 1;
}

MRF_INLINE mrf_vector where_free(const workspace *work, int at, mrf_vector value) {
    return mrf_select(work->precision[at] < INFINITY, value, mrf_splat(0));
}

/* Starts `step` as D (y − x), and returns the data's energy. */
static mrf_vector start_gradient(const mrf_block_plan *plan, const workspace *work) {
    mrf_vector energy = {0};
    for (int v = 0; v < plan->cell_height; v++) {
        for (int u = 0, at = v * plan->stride; u < plan->cell_width; u++, at++) {
            const mrf_vector miss = work->observed[at] - work->state[at];
            const mrf_vector pull = where_free(work, at, work->precision[at]) * miss;
            energy += 0.5F * pull * miss;
            if (u >= plan->reach && v >= plan->reach)
                work->step[(v - plan->reach) * RUN + u - plan->reach] = pull;
        }
    }
    return energy;
}

typedef struct {
    mrf_vector x, y; /* of each window */
    lane_random random;
} lane_places;

/* A clique that leaves the field gets no weight. One that starts on a held pixel adds no energy, so that the
 * total does not depend on which blocks a sweep skips. */
static void mark_cliques(const mrf_block_plan *plan, const mrf_field *field, const mrf_block_expert *expert,
                         const lane_places *places, const workspace *work) {
    const float last_x = (float)(field->width - expert->width),
                last_y = (float)(field->height - expert->height);
    for (int v = 0; v < plan->cell_height; v++) {
        const mrf_vector y = places->y + (float)v, room_down = mrf_vector_min(y, last_y - y);
        for (int u = 0, at = v * plan->stride; u < plan->stride; u++, at++) {
            const mrf_vector x = places->x + (float)u;
            const mrf_vector room = mrf_vector_min(room_down, mrf_vector_min(x, last_x - x));
            work->inside[at] = mrf_select(room >= 0, mrf_splat(1), mrf_splat(0));
            work->counted[at] = where_free(work, at, work->inside[at]);
        }
    }
}

/* Draws expert k's weights, takes Fᵀ(w r) from `step`, and returns the energy. */
static mrf_vector draw_expert(const mrf_block_plan *plan, int k, lane_random *shared_random, workspace work) {
    const mrf_block_expert *expert = &plan->experts[k];
    mrf_vector *plane = work.weights + (ptrdiff_t)k * plan->plane_size, energy = {0};
    lane_random random = *shared_random;
    const uint32_t under_group = (1U << (GROUP + expert->width - 1)) - 1;
    for (int v = 0, row = 0; v < plan->cell_height; v++, row += plan->stride) {
        uint32_t reached = 0;
        for (int i = 0; i < expert->height; i++)
            reached |= work.free_columns[v + i];
        for (int at = row; at < row + plan->cell_width; at += GROUP, reached >>= GROUP) {
            if (!(reached & under_group)) {
                skip_group(&random);
                memset(plane + at, 0, GROUP * sizeof *plane);
                memset(work.pulls + at, 0, GROUP * sizeof *plane);
                continue;
            }
            mrf_vector responses[GROUP] = {0}, weights[GROUP], energies[GROUP];
            correlate(work.state + at, expert->taps, 1, GROUP, responses);
            draw_group(&expert->mixture, responses, &random, weights, energies);
            MRF_UNROLL
            for (int i = 0; i < GROUP; i++) {
                const mrf_vector weight = weights[i] * work.inside[at + i];
                plane[at + i] = weight;
                work.pulls[at + i] = weight * responses[i];
                energy += energies[i] * work.counted[at + i];
            }
        }
    }
    *shared_random = random;
    for (int v = 0; v < plan->block_height; v++) {
        if (!free_in_row(plan, &work, v))
            continue;
        mrf_vector sums[RUN] = {0};
        correlate(work.pulls + block_row(plan, v), expert->taps, -1, RUN, sums);
        MRF_UNROLL
        for (int i = 0; i < RUN; i++)
            work.step[v * RUN + i] -= sums[i];
    }
    return energy;
}

/* Fills the band's columns for row v of the block with those of Σ Fᵀ diag(w) F. */
static void assemble_row(const mrf_block_plan *plan, int v, const workspace *work) {
    mrf_vector *columns = work->band + (ptrdiff_t)v * RUN * work->column_size;
    memset(columns, 0, sizeof *columns * RUN * (size_t)work->column_size);
    if (!free_in_row(plan, work, v))
        return;
    for (int c = 0; c < plan->coupling_count && v + plan->couplings[c].dy < plan->block_height; c++) {
        const mrf_coupling *coupling = &plan->couplings[c];
        mrf_vector sums[RUN] = {0};
        correlate(work->weights + block_row(plan, v), coupling->products, 1, RUN, sums);
        mrf_vector *entries = columns + (coupling->dy * RUN + coupling->dx);
        MRF_UNROLL
        for (int i = 0; i < RUN; i++) {
            if (i + coupling->dx >= 0 && i + coupling->dx < RUN)
                entries[(ptrdiff_t)i * work->column_size] = sums[i];
        }
    }
}

/* Loads RUN entries of column j from `first` down, less what the earlier columns take from them. */
MRF_INLINE void eliminate(const workspace *work, int bandwidth, int j, int first, mrf_vector sums[RUN]) {
    const mrf_vector *column = work->band + (ptrdiff_t)j * work->column_size;
    MRF_UNROLL
    for (int i = 0; i < RUN; i++)
        sums[i] = column[first + i];
    for (int back = mrf_min(j, bandwidth - first); back > 0; back--) {
        const mrf_vector *from_row_j = column - (ptrdiff_t)back * (work->column_size - 1);
        MRF_UNROLL
        for (int i = 0; i < RUN; i++)
            sums[i] -= from_row_j[0] * from_row_j[first + i];
    }
}

/* Column j of A = L Lᵀ, and entry j of L⁻¹ step. A held pixel gets a column of zeros, and so drops out. */
static void factorise_column(const mrf_block_plan *plan, int j, const workspace *work) {
    const int at = block_row(plan, j / RUN) + j % RUN, bandwidth = plan->bandwidth;
    mrf_vector *column = work->band + (ptrdiff_t)j * work->column_size;
    if (!is_free(plan, work, j)) {
        memset(column, 0, sizeof *column * (size_t)work->column_size);
        work->step[j] = mrf_splat(0);
        return;
    }
    const mrf_vector guard = DIAGONAL_GUARD * column[0] + 1e-9F;
    mrf_vector sums[RUN], inverse = {0};
    for (int first = 0; first <= bandwidth; first += RUN) {
        eliminate(work, bandwidth, j, first, sums);
        if (first == 0)
            inverse = 1 / mrf_vector_sqrt(mrf_vector_max(sums[0] + guard, guard) + work->precision[at]);
        MRF_UNROLL
        for (int i = 0; i < RUN; i++)
            column[first + i] = sums[i] * inverse;
    }
    column[0] = inverse;
    mrf_vector rest = work->step[j];
    for (int back = mrf_min(j, bandwidth); back > 0; back--)
        rest -= column[-(ptrdiff_t)back * (work->column_size - 1)] * work->step[j - back];
    work->step[j] = rest * inverse;
}

/* Applies L⁻ᵀ to `step`, which then leads to the mean, and to unit noise, whose covariance becomes A⁻¹. */
static void substitute_back(const mrf_block_plan *plan, lane_random random, const workspace *work) {
    const int pixels = plan->block_height * RUN;
    for (int j = pixels; j < pixels + plan->bandwidth; j++)
        work->step[j] = work->noise[j] = mrf_splat(0);
    for (int j = 0; j < pixels; j++)
        work->noise[j] = is_free(plan, work, j) ? lane_normal(&random) : skip_normal(&random);
    for (int j = pixels - 1; j >= 0; j--) {
        if (!is_free(plan, work, j))
            continue;
        const mrf_vector *column = work->band + (ptrdiff_t)j * work->column_size;
        mrf_vector step = work->step[j], noise = work->noise[j];
        for (int ahead = plan->bandwidth; ahead > 0; ahead--) {
            step -= column[ahead] * work->step[j + ahead];
            noise -= column[ahead] * work->noise[j + ahead];
        }
        work->step[j] = step * column[0];
        work->noise[j] = noise * column[0];
    }
}

/* Moves the state to the draw, and leaves the mean less the observed value in `step`. A pixel whose
 * arithmetic overflowed stays where it was. */
static void move_state(const mrf_block_plan *plan, const workspace *work) {
    for (int j = 0; j < plan->block_height * RUN; j++) {
        const int at = block_row(plan, j / RUN) + j % RUN;
        const mrf_int_vector is_sound =
            work->step[j] * work->step[j] + work->noise[j] * work->noise[j] < 1e18F;
        const mrf_vector mean = work->state[at] + mrf_select(is_sound, work->step[j], mrf_splat(0));
        work->noise[j] = mrf_select(is_sound, work->noise[j], mrf_splat(0));
        work->step[j] = mean - work->observed[at];
        work->state[at] = mean + work->noise[j];
    }
}

static void scatter(const mrf_block_plan *plan, const mrf_field *field, const mrf_block *block, int lane,
                    const workspace *work) {
    const int x = block->x + plan->reach, y = block->y + plan->reach;
    const int left = mrf_max(0, -x), right = mrf_min(RUN, field->width - x);
    const uint32_t inside = left < right ? (1U << right) - (1U << left) : 0;
    const mrf_chain chain = *block->chain;
    for (int v = mrf_max(0, -y); v < mrf_min(plan->block_height, field->height - y); v++) {
        const ptrdiff_t row = (ptrdiff_t)(y + v) * field->width + x;
        const mrf_vector *state = work->state + block_row(plan, v);
        for (uint32_t columns = free_in_row(plan, work, v) & inside; columns; columns &= columns - 1) {
            const int u = __builtin_ctz(columns);
            chain.state[row + u] = state[u][lane];
            if (chain.tallies)
                mrf_tally_add(&chain.tallies[row + u], work->step[v * RUN + u][lane],
                              work->noise[v * RUN + u][lane]);
        }
    }
}

__attribute__((nonnull)) static void draw_blocks(const mrf_block_plan *plan, const mrf_field *field,
                                                 mrf_block *blocks, int count, void *scratch) {
    const workspace work = lay_out(plan, &(mrf_arena){.base = scratch});
    lane_places places = {0};
    for (int lane = 0; lane < count; lane++) {
        places.x[lane] = (float)blocks[lane].x;
        places.y[lane] = (float)blocks[lane].y;
        seed_lane(&places.random, lane, blocks[lane].seed);
    }
    gather_windows(plan, field, blocks, count, &work);
    find_free_pixels(plan, &work);
    mrf_vector energy = start_gradient(plan, &work);
    for (int k = 0; k < plan->expert_count; k++) {
        const mrf_block_expert *expert = &plan->experts[k];
        if (k == 0 || expert->width != expert[-1].width || expert->height != expert[-1].height)
            mark_cliques(plan, field, expert, &places, &work);
        energy += draw_expert(plan, k, &places.random, work);
    }
    for (int v = 0; v < plan->block_height; v++) {
        assemble_row(plan, v, &work);
        for (int u = 0; u < RUN; u++)
            factorise_column(plan, v * RUN + u, &work);
    }
    substitute_back(plan, places.random, &work);
    move_state(plan, &work);
    for (int lane = 0; lane < count; lane++) {
        scatter(plan, field, &blocks[lane], lane, &work);
        blocks[lane].energy = energy[lane];
    }
}

static double draw_weights(const mrf_mixture *mixture, mrf_random *random, float *responses, int count) {
    lane_random lanes = {0};
    for (int lane = 0; lane < MRF_LANES; lane++)
        seed_lane(&lanes, lane, mrf_random_bits(random));
    double total = 0;
    for (int first = 0; first < count; first += GROUP * MRF_LANES) {
        const size_t bytes = sizeof(float) * (size_t)mrf_min(GROUP * MRF_LANES, count - first);
        mrf_vector group[GROUP] = {0}, weights[GROUP], energies[GROUP];
        memcpy(group, responses + first, bytes);
        draw_group(mixture, group, &lanes, weights, energies);
        memcpy(responses + first, weights, bytes);
        for (int i = 0; i < GROUP; i++)
            total += mrf_sum_lanes(energies[i]);
    }
    return total;
}

const mrf_gibbs_kernels MRF_KERNELS(mrf_gibbs_kernels) = {MRF_LANES, scratch_bytes, draw_blocks,
                                                          draw_weights};
