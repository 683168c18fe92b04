#include "core/restore/restore.h"

#include "core/map/gaps.h"
#include "core/restore/window.h"
#include "core/restore/writer.h"

#define NEGLIGIBLE_SIGMA 1e-3F
#define EDGE_MAP_SIGMA 1.0F /* stands in when there is no noise for edges to stand out from */

/* One part's way to its views. */
typedef struct {
    const mrf_input *input;
    const mrf_part *part;
    const mrf_restore_options *options;
    bool inpaints, keeps_known;
    const mrf_window *window;
} part_job;

static bool solve_part(const part_job *job, mrf_problem problem, const mrf_context *context,
                       mrf_convergence *convergence, mrf_error *error) {
    const mrf_part *part = job->part;
    const mrf_restore_options *options = job->options;
    if (job->keeps_known) {
        const mrf_noise noise = mrf_noise_white(part->planes.channels, job->inpaints ? 0 : EDGE_MAP_SIGMA);
        problem.noise = &noise;
        return mrf_solve(&options->solving, &problem, context, convergence, error);
    }
    /* A chroma strength under 1 is the writer's work: no model has learned noise that has no colour at all.
     */
    const mrf_removal removal = {mrf_survey_for(job->input->surveys, part->planes.channels),
                                 &part->map,
                                 &part->found,
                                 .is_mosaic = part->planes.image->is_mosaic,
                                 .sigma = isnan(job->input->sigma) ? NAN : part->sigma,
                                 .strength = options->strength,
                                 .chroma_strength = fmaxf(options->chroma_strength, 1),
                                 .keeps_outliers = job->input->keeps_outliers,
                                 .wanted = options->wanted,
                                 .neighbours = job->window->neighbours,
                                 .neighbour_count = job->window->count};
    return mrf_remove_noise(&options->solving, removal, problem, context, convergence, error);
}

/* Without a mask no gap is to be filled, so a smooth guess there serves any model. */
static bool solve_around_gaps(const part_job *job, mrf_problem problem, const mrf_context *context,
                              mrf_convergence *convergence, mrf_error *error) {
    mrf_gap_filler *filler = mrf_gap_filler_new(&problem.observed, problem.missing, error);
    if (!filler)
        return false;
    problem.observed = mrf_gap_filler_source(filler);
    problem.missing = NULL;
    const bool succeeded = solve_part(job, problem, context, convergence, error);
    mrf_gap_filler_free(filler);
    return succeeded;
}

static void draw_noise(const part_job *job, const mrf_sink *sink) {
    mrf_block block = {0};
    mrf_finding finding = {0};
    const mrf_noise_map given = {
        .across = 1, .down = 1, .tones.span = job->part->sigma, .blocks = &block, .findings = &finding};
    for (int y = 0; y < sink->height; y++)
        mrf_noise_map_draw(isnan(job->input->sigma) ? &job->part->map : &given, job->options->strength, y,
                           sink);
}

static void connect_writers(mrf_writer *writers, const bool *wants, mrf_problem *problem) {
    const mrf_sink *sinks[MRF_VIEW_KINDS];
    for (int kind = 0; kind < MRF_VIEW_KINDS; kind++)
        sinks[kind] = wants[kind] ? &writers[kind].sink : NULL;
    writers[MRF_VIEW_IMAGE].next = sinks[MRF_VIEW_RESIDUAL];
    problem->image = sinks[wants[MRF_VIEW_IMAGE] ? MRF_VIEW_IMAGE : MRF_VIEW_RESIDUAL];
    problem->weights = sinks[MRF_VIEW_WEIGHTS];
    problem->uncertainty = sinks[MRF_VIEW_UNCERTAINTY];
    problem->sample = sinks[MRF_VIEW_SAMPLE];
}

/* `part` may be a copy of the analysis's own, which is `place`. */
static bool restore_part(const mrf_analysis *analysis, const mrf_part *place, const mrf_part *part,
                         const mrf_restore_options *options, const mrf_context *context,
                         mrf_restoration *restoration, mrf_error *error) {
    const mrf_input *input = analysis->input;
    const bool inpaints = input->mask && part->states;
    if (inpaints && !part->has_known_pixels)
        return mrf_fail(error, MRF_UNPROCESSABLE, "the mask leaves no pixel to go by; mark fewer of them");
    const bool keeps_known = part->sigma * options->strength < NEGLIGIBLE_SIGMA &&
                             (!part->map.faults || input->keeps_outliers || options->strength == 0);
    mrf_window window;
    mrf_window_open(analysis, place, input->mask || keeps_known ? 1 : options->frames, &window);
    const part_job job = {input, part, options, inpaints, keeps_known, &window};
    mrf_writer writers[MRF_VIEW_KINDS];
    for (int kind = 0; kind < MRF_VIEW_KINDS; kind++) {
        if (!options->wants[kind])
            continue;
        const mrf_view *view = &restoration->views[kind];
        if ((part->states || keeps_known) && !mrf_view_start_unchanged(view, part, context, error))
            return false;
        mrf_writer_open(&writers[kind], view, part, keeps_known, options->chroma_strength);
    }
    const bool only_maps_edges = keeps_known && !inpaints;
    if (options->wants[MRF_VIEW_NOISE] && part->has_known_pixels)
        draw_noise(&job, &writers[MRF_VIEW_NOISE].sink);
    if (!part->has_known_pixels || options->wants[MRF_VIEW_NOISE] ||
        (only_maps_edges && !options->wants[MRF_VIEW_WEIGHTS]))
        return true;

    mrf_problem problem = {mrf_planes_source(&part->planes), .missing = part->states};
    connect_writers(writers,
                    only_maps_edges ? (bool[MRF_VIEW_KINDS]){[MRF_VIEW_WEIGHTS] = true} : options->wants,
                    &problem);
    mrf_convergence convergence = {0};
    if (!(part->states && !inpaints ? solve_around_gaps : solve_part)(&job, problem, context, &convergence,
                                                                      error))
        return false;
    mrf_convergence *worst = &restoration->convergence;
    worst->samples = convergence.samples > worst->samples ? convergence.samples : worst->samples;
    worst->r_hat = fmax(worst->r_hat, convergence.r_hat);
    worst->has_converged &= convergence.has_converged;
    return true;
}

static bool restore_with_map(const mrf_analysis *analysis, const mrf_part *part,
                             const mrf_restore_options *options, const mrf_context *context,
                             mrf_restoration *restoration, mrf_error *error) {
    if (!part->excerpt.findings)
        return restore_part(analysis, part, part, options, context, restoration, error);
    mrf_part whole = *part;
    const bool ok = mrf_part_find_map(analysis->input, part, context, &whole.map, error) &&
                    restore_part(analysis, part, &whole, options, context, restoration, error);
    mrf_noise_map_free(&whole.map);
    return ok;
}

static bool is_wanted(const mrf_part *part, const mrf_restore_options *options) {
    return !options->wants_one_page || part->page == options->wanted_page;
}

static double work_of(const mrf_part *part) {
    return (double)mrf_pixel_count(part->planes.image) * part->planes.channels;
}

bool mrf_restore(const mrf_analysis *analysis, const mrf_restore_options *options, const mrf_context *context,
                 mrf_restoration *restoration, mrf_error *error) {
    *restoration = (mrf_restoration){.sigma = mrf_analysis_sigma(analysis) * options->strength};
    if (options->solving.method == MRF_METHOD_MMSE)
        restoration->convergence = (mrf_convergence){.r_hat = 1, .has_converged = true};
    const mrf_part *const end = analysis->parts + analysis->part_count;
    double work = 0, done = 0, largest_sigma = 0;
    for (const mrf_part *part = analysis->parts; part < end; part++) {
        work += is_wanted(part, options) ? work_of(part) : 0;
        largest_sigma = fmax(largest_sigma, mrf_part_sigma(part) * options->strength);
    }
    for (int kind = 0; kind < MRF_VIEW_KINDS; kind++)
        if (options->wants[kind] &&
            !mrf_view_create(analysis, (mrf_view_kind)kind, options->format, largest_sigma,
                             options->wants_one_page ? options->wanted_page : -1, context,
                             &restoration->views[kind], error))
            return false;
    for (const mrf_part *part = analysis->parts; part < end; part++) {
        if (!is_wanted(part, options))
            continue;
        const mrf_context step = mrf_context_part(context, done / work, (done + work_of(part)) / work);
        if (!mrf_keep_going(context, error) ||
            !restore_with_map(analysis, part, options, &step, restoration, error))
            return false;
        mrf_progress(&step, 1);
        done += work_of(part);
    }
    return true;
}

void mrf_restoration_free(mrf_restoration *restoration) {
    for (int kind = 0; kind < MRF_VIEW_KINDS; kind++)
        mrf_view_free(&restoration->views[kind]);
}
