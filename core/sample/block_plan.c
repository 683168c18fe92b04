#include "core/sample/block_plan.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"

mrf_block_plan mrf_block_plan_outline(const mrf_prior *prior) {
    const int reach = mrf_prior_reach(prior), inner_reach = mrf_min(reach, MRF_BLOCK_WIDTH - 1);
    /* Taller blocks lose less to the lines between them, but the band of large filters is costly. */
    mrf_block_plan plan = {.reach = reach, .block_height = reach <= 4 ? 14 : 8};
    plan.cell_width = MRF_BLOCK_WIDTH + reach;
    plan.cell_height = plan.block_height + reach;
    plan.stride = mrf_max(plan.cell_width + reach, mrf_round_up(plan.cell_width, MRF_CLIQUE_GROUP));
    plan.plane_size = plan.cell_height * plan.stride;
    plan.bandwidth = mrf_min(reach, plan.block_height - 1) * MRF_BLOCK_WIDTH + inner_reach;
    plan.expert_count = prior->expert_count;
    return plan;
}

static mrf_block_plan lay_out(const mrf_prior *prior, mrf_arena *arena) {
    mrf_block_plan plan = mrf_block_plan_outline(prior);
    size_t term_count = 0;
    for (int k = 0; k < prior->expert_count; k++) {
        const size_t taps = (size_t)prior->experts[k].width * (size_t)prior->experts[k].height;
        term_count += taps + taps * (taps + 1) / 2;
    }
    const size_t reach = (size_t)plan.reach;
    (void)mrf_arena_take(arena, 1, sizeof plan);
    plan.experts = mrf_arena_take(arena, (size_t)plan.expert_count, sizeof *plan.experts);
    plan.couplings = mrf_arena_take(arena, (reach + 1) * (2 * reach + 1), sizeof *plan.couplings);
    plan.terms = mrf_arena_take(arena, term_count, sizeof *plan.terms);
    return plan;
}

size_t mrf_block_plan_bytes(const mrf_prior *prior) {
    mrf_arena arena = {0};
    (void)lay_out(prior, &arena);
    return arena.used;
}

mrf_block_plan *mrf_block_plan_new(const mrf_prior *prior, float gain, mrf_error *error) {
    mrf_block_plan *plan = mrf_allocate(mrf_block_plan_bytes(prior), 1);
    if (!plan) {
        (void)mrf_out_of_memory(error);
        return NULL;
    }
    *plan = lay_out(prior, &(mrf_arena){.base = (char *)plan});
    mrf_block_plan_update(plan, prior, gain);
    return plan;
}

static int list_taps(const mrf_block_plan *plan, const mrf_expert *expert, mrf_term *terms) {
    int count = 0;
    for (int i = 0; i < expert->width * expert->height; i++) {
        if (expert->taps[i] != 0)
            terms[count++] =
                (mrf_term){i / expert->width * plan->stride + i % expert->width, expert->taps[i]};
    }
    return count;
}

/* A[p, p + d] = Σₖ Σₐ fₖ[a] · fₖ[a + d] · wₖ[p − a]. */
static int list_products(const mrf_block_plan *plan, const mrf_prior *prior, int dx, int dy,
                         mrf_term *terms) {
    int count = 0;
    for (int k = 0; k < prior->expert_count; k++) {
        const mrf_expert *expert = &prior->experts[k];
        for (int v = 0; v + dy < expert->height; v++) {
            for (int u = mrf_max(0, -dx); u < expert->width - mrf_max(0, dx); u++) {
                const float *tap = &expert->taps[v * expert->width + u];
                const float product = tap[0] * tap[dy * expert->width + dx];
                if (product != 0)
                    terms[count++] = (mrf_term){k * plan->plane_size - v * plan->stride - u, product};
            }
        }
    }
    return count;
}

void mrf_block_plan_update(mrf_block_plan *plan, const mrf_prior *prior, float gain) {
    mrf_term *next = plan->terms;
    for (int k = 0; k < prior->expert_count; k++) {
        const mrf_expert *expert = &prior->experts[k];
        const mrf_term_list taps = {next, list_taps(plan, expert, next)};
        plan->experts[k] =
            (mrf_block_expert){expert->width, expert->height, taps, mrf_mixture_of(expert, gain)};
        next += taps.count;
    }
    const int across = mrf_min(plan->reach, MRF_BLOCK_WIDTH - 1);
    plan->coupling_count = plan->bandwidth = 0;
    for (int dy = 0; dy <= mrf_min(plan->reach, plan->block_height - 1); dy++) {
        for (int dx = dy == 0 ? 0 : -across; dx <= across; dx++) {
            const mrf_term_list products = {next, list_products(plan, prior, dx, dy, next)};
            if (products.count == 0)
                continue;
            plan->couplings[plan->coupling_count++] = (mrf_coupling){dx, dy, products};
            plan->bandwidth = mrf_max(plan->bandwidth, dy * MRF_BLOCK_WIDTH + dx);
            next += products.count;
        }
    }
}
