/* From the coarsest level to the finest, overlapping patches try their neighbours' shifts and refine the best
 * by Lucas and Kanade's steps. A shift that is fitted to noise would carry that noise into the merge. So
 * shifts are smoothed according to their precision, and a patch keeps its own only where that does clearly
 * better than the motion of the whole frame. Each patch's own residual stands for the noise. */
#include "core/frames/motion.h"

#include "core/frames/affine.h"
#include "core/frames/exposure.h"

#include <math.h>
#include <string.h>

enum {
    STEP = MRF_PATCH / 2,
    SMALLEST_SIDE = MRF_PATCH + 4,
    WIDEST_SEARCH = 4,
    FIRST_SEARCHED_LEVEL = 2,
    PASSES = 4
};

#define BETTER_COST 0.75F  /* of a neighbour's shift, over the patch's own */
#define SEARCHED_COST 0.5F /* likewise of one among many that were merely tried */
#define DAMPING 0.02F
#define NOISE_GRADIENT 0.25F  /* its sum of squares over the cost, along each axis */
#define STIFFNESS 25.0F       /* as a precision */
#define CLEAR_ADVANTAGE 0.15F /* in the cost around a patch, over the motion of the whole */
#define SURE_MOTION 20        /* as a χ² */
#define LEAST_MOTION 0.045F   /* in samples */
#define LEAST_COST 1e-6F
#define NOISE_CORRELATION 0.3F    /* of adjacent samples in a level */
#define INDEPENDENT_SAMPLES 40.0F /* in a patch, given that */

typedef struct {
    mrf_frame_pyramid other;
    float *room;
    mrf_shift *coarser;
    mrf_evidence *evidence;
    float *advantages;
    float (*means)[2];
} workspace;

typedef struct {
    const mrf_frame_patch_kernels *kernels;
    mrf_grid reference, other;
    int across, down;
    mrf_shift *shifts;
    mrf_affine *whole;
} level;

mrf_frame_pyramid mrf_frame_pyramid_take(mrf_arena *arena, int width, int height) {
    mrf_frame_pyramid pyramid = {0};
    for (; pyramid.count < MRF_PYRAMID_LEVELS &&
           mrf_ceil_div(mrf_min(width, height), 2 << pyramid.count) >= SMALLEST_SIDE;
         pyramid.count++)
        pyramid.levels[pyramid.count] = mrf_grid_take(arena, width, height, pyramid.count + 1);
    return pyramid;
}

void mrf_frame_pyramid_fill(const mrf_source *frame, mrf_isa isa, const mrf_frame_pyramid *pyramid,
                            float *room) {
    const mrf_grid_kernels *kernels = mrf_grid_kernels_for(isa);
    if (pyramid->count)
        kernels->reduce_source(frame, (mrf_rectangle){0, 0, frame->width, frame->height}, pyramid->levels[0],
                               room);
    for (int i = 1; i < pyramid->count; i++)
        kernels->reduce(pyramid->levels[i - 1], pyramid->levels[i], room);
}

mrf_motion mrf_motion_take(mrf_arena *arena, int width, int height) {
    const int across = mrf_ceil_div(width, MRF_PATCH), down = mrf_ceil_div(height, MRF_PATCH);
    return (mrf_motion){across, down, mrf_arena_take(arena, (size_t)across * down, sizeof(mrf_shift)), 1, 0};
}

static workspace workspace_take(mrf_arena *arena, int width, int height) {
    const size_t count = (size_t)mrf_ceil_div(width, MRF_PATCH) * mrf_ceil_div(height, MRF_PATCH);
    workspace work = {.other = mrf_frame_pyramid_take(arena, width, height)};
    work.room = mrf_arena_take(arena, mrf_grid_room(width), sizeof(float));
    work.coarser = mrf_arena_take(arena, count, sizeof *work.coarser);
    work.evidence = mrf_arena_take(arena, count, sizeof *work.evidence);
    work.advantages = mrf_arena_take(arena, count, sizeof *work.advantages);
    work.means = mrf_arena_take(arena, count, sizeof *work.means);
    return work;
}

size_t mrf_motion_scratch_bytes(int width, int height) {
    mrf_arena arena = {0};
    workspace_take(&arena, width, height);
    return arena.used;
}

static size_t patch_index(const level *at, int x, int y) {
    return (size_t)mrf_min(mrf_max(y, 0), at->down - 1) * at->across + mrf_min(mrf_max(x, 0), at->across - 1);
}

static mrf_shift whole_shift(const level *at, int x, int y) {
    return mrf_affine_at(at->whole, mrf_affine_place(x, at->across), mrf_affine_place(y, at->down));
}

static float squared_distance(mrf_shift a, mrf_shift b) {
    return (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y);
}

typedef struct {
    const float *a, *b; /* NULL if the frames do not overlap by a patch */
    mrf_shift fraction;
    float noise_factor; /* undoes what interpolation takes from the cost of noise */
} pair;

static inline int round_down(float value) {
    return (int)value - (value < (float)(int)value);
}

/* Near an edge, both patches move inward until they fit. */
static inline pair locate(const level *at, int x, int y, mrf_shift shift) {
    const int across = round_down(shift.x), down = round_down(shift.y), width = at->reference.width;
    const int left = mrf_min(mrf_max(STEP * x - STEP / 2, mrf_max(1, -across)),
                             width - MRF_PATCH - 1 - mrf_max(across, 0)),
              top = mrf_min(mrf_max(STEP * y - STEP / 2, mrf_max(1, -down)),
                            at->reference.height - MRF_PATCH - 1 - mrf_max(down, 0));
    if (left < mrf_max(1, -across) || top < mrf_max(1, -down))
        return (pair){0};
    const mrf_shift fraction = {shift.x - (float)across, shift.y - (float)down};
    const float loss = 2 * (1 - NOISE_CORRELATION);
    const float kept =
        (1 - loss * fraction.x * (1 - fraction.x)) * (1 - loss * fraction.y * (1 - fraction.y));
    return (pair){at->reference.values + (size_t)top * width + left,
                  at->other.values + (size_t)(top + down) * width + left + across, fraction, 2 / (1 + kept)};
}

static float cost_of(const level *at, int x, int y, mrf_shift shift) {
    const pair patches = locate(at, x, y, shift);
    return patches.a
               ? patches.noise_factor * at->kernels->cost(patches.a, patches.b, (size_t)at->reference.width,
                                                          patches.fraction) +
                     LEAST_COST
               : 1e30F;
}

/* The whole number of samples by which the coarsest level has moved. */
static mrf_shift search_whole(const level *at) {
    const int reach = mrf_min(WIDEST_SEARCH, mrf_min(at->reference.width, at->reference.height) / 6);
    mrf_shift best = {0};
    float least = INFINITY;
    for (int i = 0; i < (2 * reach + 1) * (2 * reach + 1); i++) {
        const int across = i % (2 * reach + 1) - reach, down = i / (2 * reach + 1) - reach;
        const float count = (float)(mrf_ceil_div(at->across, 2) * mrf_ceil_div(at->down, 2));
        float sum = 0;
        for (int y = 0; y < at->down; y += 2)
            for (int x = 0; x < at->across; x += 2)
                sum += logf(cost_of(at, x, y, (mrf_shift){(float)across, (float)down}));
        sum -= across || down ? 0 : 0.1F * count + 0.6F * sqrtf(count); /* what chance could give */
        if (sum < least) {
            least = sum;
            best = (mrf_shift){(float)across, (float)down};
        }
    }
    return best;
}

typedef struct {
    mrf_shift shift;
    float cost;
} choice;

static inline void consider(const level *at, int x, int y, mrf_shift shift, choice *best) {
    if (squared_distance(shift, best->shift) < 0.25F)
        return;
    const float cost = cost_of(at, x, y, shift);
    if (cost < BETTER_COST * best->cost)
        *best = (choice){shift, cost};
}

/* A good shift spreads along the sweep, so there is one each way. */
static void sweep(const level *at, int direction, int reach) {
    const int count = at->across * at->down;
    for (int i = direction > 0 ? 0 : count - 1; i >= 0 && i < count; i += direction) {
        const int x = i % at->across, y = i / at->across;
        choice best = {at->shifts[i], cost_of(at, x, y, at->shifts[i])};
        consider(at, x, y, direction > 0 ? whole_shift(at, x, y) : (mrf_shift){0}, &best);
        consider(at, x, y, at->shifts[patch_index(at, x - direction, y)], &best);
        consider(at, x, y, at->shifts[patch_index(at, x, y - direction)], &best);
        const choice start = best;
        for (int down = -reach; down <= reach; down++)
            for (int across = -reach; across <= reach; across++)
                consider(at, x, y, (mrf_shift){start.shift.x + (float)across, start.shift.y + (float)down},
                         &best);
        at->shifts[i] = best.cost < SEARCHED_COST * start.cost ? best.shift : start.shift;
    }
}

/* One step. The precision leaves out the part of the gradients that noise alone would give. */
static mrf_evidence measure(const level *at, int x, int y, mrf_shift shift, float means[2]) {
    const pair patches = locate(at, x, y, shift);
    means[0] = means[1] = NAN;
    if (!patches.a)
        return (mrf_evidence){.shift = shift};
    const mrf_comparison sums =
        at->kernels->compare(patches.a, patches.b, (size_t)at->reference.width, patches.fraction);
    memcpy(means, sums.means, sizeof sums.means);
    const float cost = patches.noise_factor * sums.cost + 1e-3F * (sums.xx + sums.yy) + LEAST_COST;
    const float unit = 1 / cost, xy = unit * sums.xy;
    const float xx = unit * sums.xx + DAMPING, yy = unit * sums.yy + DAMPING;
    const float inverse = unit / (xx * yy - xy * xy);
    shift.x -= mrf_clamp(inverse * (yy * sums.slope.x - xy * sums.slope.y), -1, 1);
    shift.y -= mrf_clamp(inverse * (xx * sums.slope.y - xy * sums.slope.x), -1, 1);
    const float middle = (xx + yy) / 2, radius = sqrtf((xx - yy) * (xx - yy) / 4 + xy * xy) + 1e-9F;
    const float larger = mrf_clamp(middle + radius - NOISE_GRADIENT, 0.1F * (middle + radius), INFINITY),
                smaller = mrf_clamp(middle - radius - NOISE_GRADIENT, 0.1F * (middle - radius), INFINITY);
    const float mean = INDEPENDENT_SAMPLES * (larger + smaller) / 2,
                spread = INDEPENDENT_SAMPLES * (larger - smaller) / (2 * radius);
    return (mrf_evidence){shift, mean + spread * (xx - middle), spread * xy, mean + spread * (yy - middle)};
}

/* Draws a shift toward those of its four neighbours, unless they lie far from it. */
static void relax(const level *at, const mrf_evidence *evidence, int x, int y) {
    mrf_shift *own = &at->shifts[patch_index(at, x, y)];
    const mrf_shift around[] = {at->shifts[patch_index(at, x - 1, y)], at->shifts[patch_index(at, x + 1, y)],
                                at->shifts[patch_index(at, x, y - 1)], at->shifts[patch_index(at, x, y + 1)]};
    mrf_shift pull = {0};
    float stiffness = 1e-3F;
    for (size_t i = 0; i < MRF_COUNT(around); i++) {
        const float weight = STIFFNESS / (1 + 4 * squared_distance(around[i], *own));
        pull.x += weight * (around[i].x - evidence->shift.x);
        pull.y += weight * (around[i].y - evidence->shift.y);
        stiffness += weight;
    }
    const float xx = evidence->xx + stiffness, yy = evidence->yy + stiffness;
    const float inverse = 1 / (xx * yy - evidence->xy * evidence->xy);
    *own = (mrf_shift){evidence->shift.x + inverse * (yy * pull.x - evidence->xy * pull.y),
                       evidence->shift.y + inverse * (xx * pull.y - evidence->xy * pull.x)};
}

static void refine(const level *at, const workspace *work) {
    for (int y = 0, i = 0; y < at->down; y++)
        for (int x = 0; x < at->across; x++, i++)
            work->evidence[i] = measure(at, x, y, at->shifts[i], work->means[i]);
    /* As on a chessboard, so that no patch waits for the one before it. */
    for (int pass = 0; pass < PASSES; pass++)
        for (int y = 0; y < at->down; y++)
            for (int x = (y + pass) % 2; x < at->across; x += 2)
                relax(at, &work->evidence[patch_index(at, x, y)], x, y);
}

static void fit_whole(const level *at, const workspace *work) {
    const double surety = mrf_affine_fit(work->evidence, at->across, at->down, at->whole);
    float squares = 0;
    for (size_t i = 0; i < MRF_COUNT(at->whole->terms); i++)
        squares += squared_distance(at->whole->terms[i], (mrf_shift){0});
    if (surety < SURE_MOTION || squares < LEAST_MOTION * LEAST_MOTION)
        *at->whole = (mrf_affine){0};
}

/* A shift a sample or more from the whole's was found at a coarser level, where the noise is weaker, and
 * needs no advantage here. */
static void prefer_whole(const level *at, float *advantages) {
    for (int y = 0, i = 0; y < at->down; y++)
        for (int x = 0; x < at->across; x++, i++) {
            const float own = cost_of(at, x, y, at->shifts[i]),
                        whole = cost_of(at, x, y, whole_shift(at, x, y));
            advantages[i] = mrf_clamp(2 * (whole - own) / (whole + own), -0.5F, 0.5F);
        }
    for (int y = 0, i = 0; y < at->down; y++)
        for (int x = 0; x < at->across; x++, i++) {
            float sum = advantages[i];
            for (int near = 0; near < 9; near++)
                sum += advantages[patch_index(at, x + near % 3 - 1, y + near / 3 - 1)];
            const mrf_shift whole = whole_shift(at, x, y);
            if (sum / 10 < CLEAR_ADVANTAGE * (1 - squared_distance(at->shifts[i], whole)))
                at->shifts[i] = whole;
        }
}

static void inherit(const level *at, const level *above) {
    for (int y = 0, i = 0; y < at->down; y++)
        for (int x = 0; x < at->across; x++, i++) {
            const mrf_shift parent = above->shifts[patch_index(above, x / 2, y / 2)],
                            before = whole_shift(above, x / 2, y / 2), now = whole_shift(at, x, y);
            at->shifts[i] = (mrf_shift){2 * (parent.x - before.x + now.x), 2 * (parent.y - before.y + now.y)};
        }
    for (size_t i = 0; i < MRF_COUNT(at->whole->terms); i++)
        at->whole->terms[i] = (mrf_shift){2 * at->whole->terms[i].x, 2 * at->whole->terms[i].y};
}

void mrf_motion_find(const mrf_frame_pyramid *reference, const mrf_source *other, mrf_isa isa, void *scratch,
                     mrf_motion *motion) {
    const workspace work = workspace_take(&(mrf_arena){scratch, 0}, other->width, other->height);
    const size_t count = (size_t)motion->across * motion->down;
    mrf_frame_pyramid_fill(other, isa, &work.other, work.room);
    memset(motion->shifts, 0, count * sizeof(mrf_shift));
    mrf_affine whole = {0};
    level above = {0};
    for (int i = reference->count - 1; i >= 0; i--) {
        const mrf_grid grid = reference->levels[i];
        const level at = {mrf_frame_patch_kernels_for(isa),
                          grid,
                          work.other.levels[i],
                          mrf_ceil_div(grid.width, STEP),
                          mrf_ceil_div(grid.height, STEP),
                          i % 2 ? work.coarser : motion->shifts,
                          &whole};
        if (above.shifts) {
            inherit(&at, &above);
        } else {
            whole.terms[0] = search_whole(&at);
            for (int patch = 0; patch < at.across * at.down; patch++)
                at.shifts[patch] = whole.terms[0];
        }
        sweep(&at, 1, i >= FIRST_SEARCHED_LEVEL ? 2 : 0);
        sweep(&at, -1, 0);
        for (int round = 0; round < (i > 0 ? 3 : 2); round++)
            refine(&at, &work);
        fit_whole(&at, &work);
        prefer_whole(&at, work.advantages);
        above = at;
    }
    for (size_t i = 0; i < count; i++)
        motion->shifts[i] = (mrf_shift){2 * motion->shifts[i].x, 2 * motion->shifts[i].y};
    if (reference->count)
        mrf_exposure_fit(work.means, count, &motion->gain, &motion->offset);
}
