#include "core/sample/posterior.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"
#include "core/sample/block_sweep.h"
#include "core/sample/diagnostics.h"
#include "core/sample/whole_sweep.h"

#include <math.h>
#include <string.h>

enum { DEFAULT_CHAINS = 4, DEFAULT_MAX_SAMPLES = 2000 };
enum { FIRST_STRETCH = 8, FEWEST_JUDGED = 16, SWEEPS_BETWEEN_CHECKS = 8 };
/* Where R̂ does not end the burn-in: its least length, and that of a single chain. */
enum { SHORTEST_BURN_IN = 16, LONE_BURN_IN = 64 };
/* The first guess at a run's length, for the progress. */
enum { USUAL_SWEEPS = 250 };

#define MIXED_R_HAT 1.1

typedef struct {
    const mrf_field *field;
    int chain_count;
    int most_kept, longest_burn_in; /* in sweeps of every chain */
    mrf_chain chains[MRF_MAX_CHAINS];
    mrf_tally *newer, *older; /* of all chains */
    double *energies;         /* a row for each sweep */
    mrf_gap_square *squares;
    float *wanted; /* a plane */
    int sweeps, first_kept;
    double progress;

    mrf_block_sampler blocks; /* without a plan if the whole plane is drawn */
    mrf_whole_sampler whole;
} run;

static size_t pixel_count(const mrf_field *field) {
    return (size_t)field->width * (size_t)field->height;
}

static run plan_run(const mrf_field *field, const mrf_mmse_options *options) {
    run planned = {.field = field, .chain_count = options->chains ? options->chains : DEFAULT_CHAINS};
    const int max_samples = options->max_samples ? options->max_samples : DEFAULT_MAX_SAMPLES;
    planned.chain_count = mrf_max(mrf_min(planned.chain_count, max_samples), 1);
    planned.most_kept = max_samples / planned.chain_count;
    planned.longest_burn_in =
        planned.chain_count == 1 ? LONE_BURN_IN : mrf_max(SHORTEST_BURN_IN, planned.most_kept / 2);
    return planned;
}

static size_t lay_out(run *work, void *base) {
    const size_t pixels = pixel_count(work->field), chains = (size_t)work->chain_count;
    mrf_arena arena = {.base = base};
    work->newer = mrf_arena_take(&arena, chains * pixels, sizeof(mrf_tally));
    work->older = mrf_arena_take(&arena, chains * pixels, sizeof(mrf_tally));
    /* A burn-in overshoots its limit by less than a stretch. */
    work->energies = mrf_arena_take(&arena, chains * (size_t)(work->longest_burn_in + 2 * work->most_kept),
                                    sizeof(double));
    work->squares = mrf_arena_take(&arena, mrf_gap_square_count(work->field), sizeof *work->squares);
    work->wanted = mrf_arena_take(&arena, pixels, sizeof(float));
    for (size_t c = 0; c < chains; c++)
        work->chains[c].state = mrf_arena_take(&arena, pixels, sizeof(float));
    return arena.used;
}

size_t mrf_posterior_bytes(const mrf_prior *prior, const mrf_mmse_options *options, int width, int height,
                           int threads) {
    const mrf_field field = {.width = width, .height = height};
    run work = plan_run(&field, options);
    if (options->solver == MRF_SOLVER_CHOLESKY)
        return lay_out(&work, NULL) + mrf_whole_sampler_bytes(prior, width, height);
    return lay_out(&work, NULL) + mrf_block_plan_bytes(prior) +
           (size_t)threads * mrf_block_sweep_scratch_bytes(prior);
}

/* Moves each free pixel halfway to the mean of its four neighbours. */
static void smooth(const mrf_field *field, const float *from, float *to) {
    const int width = field->width;
    for (int y = 0; y < field->height; y++) {
        const ptrdiff_t first = (ptrdiff_t)y * width;
        const float *row = from + first, *above = y > 0 ? row - width : row;
        const float *below = y + 1 < field->height ? row + width : row;
        for (int x = 0; x < width; x++) {
            const float around =
                above[x] + below[x] + row[mrf_max(x - 1, 0)] + row[mrf_min(x + 1, width - 1)];
            to[first + x] = isinf(field->precision[first + x]) ? row[x] : row[x] / 2 + around / 8;
        }
    }
}

/* The first chain starts from the noisy plane, with noise in its gaps too, and each other from a smoother
 * copy of the one before. */
static void start_chains(run *work, uint64_t seed) {
    const mrf_field *field = work->field;
    mrf_random random = mrf_random_stream(seed, UINT64_MAX);
    for (size_t i = 0; i < pixel_count(field); i++)
        work->chains[0].state[i] =
            field->observed[i] + (field->precision[i] == 0 ? mrf_random_uniform(&random, -20, 20) : 0);
    for (int c = 1; c < work->chain_count; c++)
        smooth(field, work->chains[c - 1].state, work->chains[c].state);
}

/* `expected` is the present guess at the number of sweeps in all. */
static bool sweep(run *work, double expected, const mrf_context *context, mrf_error *error) {
    if (work->blocks.plan && !mrf_block_sweep(&work->blocks, context, error))
        return false;
    for (int c = 0; c < work->chain_count; c++) {
        if (!work->blocks.plan && !mrf_whole_sweep(&work->whole, &work->chains[c], context, error))
            return false;
        work->energies[(size_t)work->sweeps * (size_t)work->chain_count + (size_t)c] = work->chains[c].energy;
        mrf_progress(context, work->progress);
    }
    work->progress += (1 - work->progress) / fmax(expected - work->sweeps, 1);
    work->sweeps++;
    return true;
}

static int kept_sweeps(const run *work) {
    return work->sweeps - work->first_kept;
}

static double energy_r_hat(const run *work) {
    return mrf_r_hat(work->energies + (size_t)work->first_kept * (size_t)work->chain_count, work->chain_count,
                     kept_sweeps(work));
}

static bool has_mixed(const run *work, const mrf_mmse_report *report) {
    return report->r_hat < MIXED_R_HAT && kept_sweeps(work) >= FEWEST_JUDGED;
}

/* Forgets the older tallies, and starts new ones. */
static void start_stretch(run *work) {
    const size_t pixels = pixel_count(work->field);
    mrf_tally *emptied = memset(work->older, 0, (size_t)work->chain_count * pixels * sizeof *emptied);
    work->older = work->newer;
    work->newer = emptied;
    for (int c = 0; c < work->chain_count; c++)
        work->chains[c].tallies = emptied + (size_t)c * pixels;
}

static void join_stretches(run *work) {
    for (size_t i = 0; i < (size_t)work->chain_count * pixel_count(work->field); i++) {
        work->newer[i].count += work->older[i].count;
        work->newer[i].sum += work->older[i].sum;
        work->newer[i].squares += work->older[i].squares;
    }
}

/* The sweeps that show the chains to have mixed are good samples themselves. So all are tallied, in stretches
 * that double in length; R̂ judges the last two, and the burn-in is what came before those. */
static bool burn_in(run *work, const mrf_context *context, mrf_mmse_report *report, mrf_error *error) {
    const int usual_sweeps = mrf_min(USUAL_SWEEPS, work->longest_burn_in + work->most_kept);
    int stretch_start = 0;
    start_stretch(work);
    do {
        const int length = mrf_min(mrf_max(stretch_start, FIRST_STRETCH), mrf_max(work->most_kept / 2, 1));
        if (work->sweeps - stretch_start >= length) {
            start_stretch(work);
            work->first_kept = work->most_kept > 1 ? stretch_start : work->sweeps;
            stretch_start = work->sweeps;
        }
        if (!sweep(work, fmax(usual_sweeps, 1.25 * work->sweeps), context, error))
            return false;
        report->r_hat = energy_r_hat(work);
    } while (work->first_kept < work->longest_burn_in && !(work->first_kept > 0 && has_mixed(work, report)));
    if (work->most_kept > 1)
        join_stretches(work);
    return true;
}

static bool average(run *work, const mrf_context *context, mrf_mmse_report *report, mrf_error *error) {
    for (;;) {
        const int kept = kept_sweeps(work);
        if (!has_mixed(work, report))
            report->r_hat = energy_r_hat(work);
        const double in_gaps =
            mrf_gap_disagreement(work->field, work->chains, work->chain_count, work->squares, work->wanted);
        const double excess =
            fmax(in_gaps, mrf_noisy_disagreement(work->field, work->chains, work->chain_count));
        report->samples = kept * work->chain_count;
        report->has_converged = excess <= 1 && has_mixed(work, report);
        if (report->has_converged || kept >= work->most_kept)
            return true;
        if (in_gaps > 0 && work->blocks.plan && has_mixed(work, report))
            mrf_block_focus(&work->blocks, work->wanted, context->isa);
        /* The disagreement falls as one over the number of sweeps. */
        const int next = mrf_min(kept + SWEEPS_BETWEEN_CHECKS, work->most_kept);
        const double needed =
            has_mixed(work, report) ? fmin(fmax(kept * excess, next), work->most_kept) : work->most_kept;
        while (kept_sweeps(work) < next) {
            if (!sweep(work, work->first_kept + needed, context, error))
                return false;
        }
    }
}

static void summarise(const run *work, const mrf_posterior *posterior) {
    const mrf_field *field = work->field;
    for (size_t i = 0; i < pixel_count(field); i++) {
        const mrf_pixel_estimate estimate = mrf_estimate_pixel(field, work->chains, work->chain_count, i);
        posterior->mean[i] = field->observed[i] + estimate.offset;
        posterior->variance[i] = estimate.variance;
    }
    memcpy(posterior->draw, work->chains[0].state, pixel_count(field) * sizeof(float));
}

bool mrf_posterior_estimate(const mrf_prior *prior, float gain, const mrf_field *field,
                            const mrf_mmse_options *options, const mrf_context *context,
                            const mrf_posterior *posterior, mrf_mmse_report *report, mrf_error *error) {
    *report = (mrf_mmse_report){0};
    run work = plan_run(field, options);
    void *memory = mrf_allocate_zeroed(lay_out(&work, NULL), 1);
    if (!memory)
        return mrf_out_of_memory(error);
    (void)lay_out(&work, memory);
    start_chains(&work, options->seed);

    mrf_block_plan *plan = NULL;
    bool is_ready = false;
    if (options->solver == MRF_SOLVER_CHOLESKY) {
        work.whole = (mrf_whole_sampler){
            .prior = prior, .field = field, .random = mrf_random_stream(options->seed, 0)};
        is_ready = mrf_whole_sampler_start(&work.whole, gain, options->structures, error);
    } else {
        plan = mrf_block_plan_new(prior, gain, error);
        work.blocks = (mrf_block_sampler){plan, field, work.chains, work.chain_count, .seed = options->seed};
        is_ready = plan != NULL;
    }
    const bool is_done =
        is_ready && burn_in(&work, context, report, error) && average(&work, context, report, error);
    if (is_done)
        summarise(&work, posterior);
    mrf_whole_sampler_free(&work.whole);
    mrf_free(plan);
    mrf_free(memory);
    return is_done;
}

void mrf_mmse_report_merge(mrf_mmse_report *worst, const mrf_mmse_report *report) {
    if (worst->samples == 0)
        *worst = *report;
    if (report->samples == 0)
        return;
    worst->has_converged = worst->has_converged && report->has_converged;
    worst->r_hat = fmax(worst->r_hat, report->r_hat);
    worst->samples = mrf_max(worst->samples, report->samples);
}
