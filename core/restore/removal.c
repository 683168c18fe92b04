#include "core/restore/removal.h"

#include "core/cascade/cascade.h"
#include "core/frames/remainder.h"
#include "core/noise/outliers.h"

/* A sigma within this factor of the level that was found is believed to be the real one. */
#define BELIEVED_EXCESS 1.2F

enum { PHASES = 4, SINKS = 4 };

static mrf_noise noise_to_remove(const mrf_removal *removal) {
    const mrf_noise_summary *found = removal->summary;
    mrf_noise noise = found->noise;
    if (!isnan(removal->sigma)) {
        noise = mrf_noise_white(noise.channels, removal->sigma);
        noise.clip_low = found->noise.clip_low;
        noise.clip_high = found->noise.clip_high;
        noise.real_share = fminf(BELIEVED_EXCESS * found->sigma / removal->sigma + 1e-6F, 1);
    }
    mrf_noise_scale(&noise, removal->strength);
    noise.real_share = fminf(noise.real_share / removal->strength, 1);
    for (int axis = 1; axis < noise.channels; axis++)
        for (int band = 0; band < MRF_NOISE_BANDS; band++)
            noise.spectrum[axis][band] *= removal->chroma_strength * removal->chroma_strength;
    return noise;
}

/* What a cropped problem refers to. */
typedef struct {
    mrf_source whole;
    mrf_lattice read, written[SINKS];
    mrf_sink sinks[SINKS];
} cropping;

static void crop(mrf_problem *problem, mrf_rectangle part, int step, cropping *room) {
    room->whole = problem->observed;
    room->read = (mrf_lattice){&room->whole, part, step};
    problem->observed = mrf_lattice_source(&room->read);
    const mrf_sink **sinks[SINKS] = {&problem->image, &problem->weights, &problem->uncertainty,
                                     &problem->sample};
    for (int i = 0; i < SINKS; i++) {
        if (!*sinks[i])
            continue;
        room->written[i] = (mrf_lattice){*sinks[i], part, step};
        room->sinks[i] = mrf_lattice_sink(&room->written[i]);
        *sinks[i] = &room->sinks[i];
    }
}

/* The whole blocks that hold all on which the wanted pixels depend. */
static mrf_rectangle surround(mrf_rectangle wanted, int reach, const mrf_source *picture) {
    const int left = mrf_max(wanted.left - reach, 0) / MRF_CHUNK_PIXELS * MRF_CHUNK_PIXELS,
              top = mrf_max(wanted.top - reach, 0) / MRF_BLOCK * MRF_BLOCK;
    return (mrf_rectangle){
        left, top,
        mrf_min(mrf_round_up(wanted.left + wanted.width + reach, MRF_BLOCK), picture->width) - left,
        mrf_min(mrf_round_up(wanted.top + wanted.height + reach, MRF_BLOCK), picture->height) - top};
}

/* `problem.found` is zeroed but for its shares. */
static bool solve_mended(const mrf_solve_options *options, const mrf_removal *removal, mrf_problem problem,
                         const mrf_context *context, mrf_convergence *convergence, mrf_error *error) {
    const mrf_noise noise = noise_to_remove(removal);
    const mrf_kind_table *kind = mrf_table_of(options->model);
    problem.noise = &noise;
    cropping room;
    mrf_rectangle part = {0};
    if (removal->wanted.width && !problem.missing) {
        part = surround(removal->wanted, kind->reach(options->model, noise.channels), &problem.observed);
        crop(&problem, part, 1, &room);
    }
    problem.found.map =
        isnan(removal->sigma) && kind->survey(options->model, noise.channels) ? removal->map : NULL;
    problem.found.strength = removal->strength;
    problem.found.chroma_strength = removal->chroma_strength;
    problem.found.left = part.left / MRF_BLOCK;
    problem.found.top = part.top / MRF_BLOCK;
    return mrf_solve(options, &problem, context, convergence, error);
}

/* A prior takes one level for the whole picture, and that must do for nearly all of it. */
static bool solve_merged(const mrf_solve_options *options, mrf_removal removal, mrf_problem problem,
                         const mrf_frames *frames, const mrf_merged *merged, const mrf_context *context,
                         mrf_convergence *convergence, mrf_error *error) {
    const mrf_source source = mrf_merged_source(frames, merged);
    mrf_remainder remainder;
    bool ok = mrf_remainder_find(removal.survey, frames, merged, context, &remainder, error);
    if (ok) {
        const mrf_faulty_picture faulty = {source, &remainder.map};
        problem.observed = removal.keeps_outliers ? source : mrf_mended_source(&faulty);
        problem.found = (mrf_found_noise){.shares = merged->shares,
                                          .cells_across = remainder.map.across * (MRF_BLOCK / MRF_CELL),
                                          .mean_share = remainder.mean_share};
        removal.map = &remainder.map;
        removal.strength *= mrf_table_of(options->model)->is_generative ? sqrtf(remainder.high_share) : 1;
        ok = solve_mended(options, &removal, problem, context, convergence, error);
    }
    mrf_noise_map_free(&remainder.map);
    return ok;
}

static bool solve_whole(const mrf_solve_options *options, const mrf_removal *removal, mrf_problem problem,
                        const mrf_context *context, mrf_convergence *convergence, mrf_error *error) {
    const mrf_faulty_picture faulty = {problem.observed, removal->map};
    if (!removal->keeps_outliers && !problem.missing)
        problem.observed = mrf_mended_source(&faulty);
    if (!removal->neighbour_count)
        return solve_mended(options, removal, problem, context, convergence, error);
    const mrf_frames frames = {problem.observed, removal->map, &removal->summary->noise, removal->neighbours,
                               .neighbour_count = removal->neighbour_count};
    mrf_merged merged;
    const bool ok = mrf_merge(&frames, context, &merged, error) &&
                    solve_merged(options, *removal, problem, &frames, &merged, context, convergence, error);
    mrf_merged_free(&merged);
    return ok;
}

static bool remove_noise(const mrf_solve_options *options, mrf_removal removal, mrf_problem problem,
                         bool may_be_mosaic, const mrf_context *context, mrf_convergence *convergence,
                         mrf_error *error);

/* Each of a mosaic's colours is a picture of its own, with its own noise. */
static bool solve_phase(const mrf_solve_options *options, mrf_removal removal, mrf_problem problem, int left,
                        int top, const mrf_context *context, mrf_convergence *convergence, mrf_error *error) {
    cropping room;
    crop(&problem,
         (mrf_rectangle){left, top, (problem.observed.width + 1 - left) / 2,
                         (problem.observed.height + 1 - top) / 2},
         2, &room);
    mrf_lattice lattices[MRF_MOST_FRAMES];
    mrf_neighbour neighbours[MRF_MOST_FRAMES];
    int count = 0;
    for (const mrf_neighbour *whole = removal.neighbours;
         whole < removal.neighbours + removal.neighbour_count; whole++) {
        lattices[count] = (mrf_lattice){&whole->source, room.read.area, 2};
        neighbours[count] = (mrf_neighbour){mrf_lattice_source(&lattices[count]), NULL, whole->noise_ratio};
        count += !whole->missing;
    }
    removal.neighbours = neighbours;
    removal.neighbour_count = count;
    const mrf_rectangle wanted = removal.wanted;
    removal.wanted =
        (mrf_rectangle){wanted.left / 2, wanted.top / 2, (wanted.width + 1) / 2, (wanted.height + 1) / 2};
    removal.map = NULL;
    return remove_noise(options, removal, problem, false, context, convergence, error);
}

static bool solve_mosaic(const mrf_solve_options *options, const mrf_removal *removal, mrf_problem problem,
                         const mrf_context *context, mrf_convergence *convergence, mrf_error *error) {
    mrf_convergence worst = {0};
    for (int i = 0; i < PHASES; i++) {
        const mrf_context step = mrf_context_part(context, (double)i / PHASES, (i + 1.0) / PHASES);
        mrf_convergence own = {0};
        if (!solve_phase(options, *removal, problem, i % 2, i / 2, &step, &own, error))
            return false;
        mrf_mmse_report_merge(&worst, &own);
    }
    if (convergence)
        *convergence = worst;
    return true;
}

static bool remove_noise(const mrf_solve_options *options, mrf_removal removal, mrf_problem problem,
                         bool may_be_mosaic, const mrf_context *context, mrf_convergence *convergence,
                         mrf_error *error) {
    mrf_noise_map map = {0};
    mrf_noise_summary summary;
    bool ok =
        removal.map || mrf_noise_map_find(removal.survey, &problem.observed, NULL, context, &map, error);
    if (ok && !removal.map) {
        removal.map = &map;
        summary = mrf_noise_summarise(&removal.map, 1);
        removal.summary = &summary;
    }
    if (ok) {
        const bool is_mosaic = may_be_mosaic && (removal.is_mosaic || removal.map->is_mosaic);
        ok =
            (is_mosaic ? solve_mosaic : solve_whole)(options, &removal, problem, context, convergence, error);
    }
    mrf_noise_map_free(&map);
    return ok;
}

bool mrf_remove_noise(const mrf_solve_options *options, mrf_removal removal, mrf_problem problem,
                      const mrf_context *context, mrf_convergence *convergence, mrf_error *error) {
    const mrf_source *observed = &problem.observed;
    const bool may_be_mosaic =
        observed->channels == 1 && !problem.missing && mrf_min(observed->width, observed->height) >= 2;
    return remove_noise(options, removal, problem, may_be_mosaic, context, convergence, error);
}
