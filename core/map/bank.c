#include "core/map/bank.h"

#include "core/base/memory.h"
#include "core/base/numbers.h"

#include <math.h>

typedef enum { FORWARD, TRANSPOSED, BOUNDING } direction;

static float tap_at(const mrf_expert *expert, int u, int v) {
    return u < expert->width && v < expert->height ? expert->taps[v * expert->width + u] : 0;
}

static float absolute_sum(const mrf_expert *expert) {
    float sum = 0;
    for (int t = 0; t < expert->width * expert->height; t++)
        sum += fabsf(expert->taps[t]);
    return sum;
}

/* Forward, the inputs are a clique's rows and the outputs are the experts. Transposed, it is the other way.
 */
static void fill_stencil(mrf_stencil *stencil, const mrf_prior *prior, int side, direction way) {
    stencil->term_count = 0;
    for (int input = 0; input < (way == FORWARD ? side : prior->expert_count); input++) {
        const float norm = way == BOUNDING ? absolute_sum(&prior->experts[input]) : 0;
        for (int u = 0; u < side; u++) {
            float *coefficients = stencil->coefficients + stencil->term_count * stencil->output_count;
            bool is_used = false;
            for (int i = 0; i < stencil->output_count; i++) {
                const int output = stencil->first_output + i;
                const float tap = way == FORWARD ? tap_at(&prior->experts[output], u, input)
                                                 : tap_at(&prior->experts[input], u, output);
                coefficients[i] = way == BOUNDING ? norm * fabsf(tap) : tap;
                is_used |= tap != 0;
            }
            if (is_used)
                stencil->terms[stencil->term_count++] = (mrf_term){input, way == FORWARD ? u : -u};
        }
    }
}

/* Shares the outputs evenly among as few stencils as can hold them. */
static void lay_out_list(mrf_stencil_list *list, int outputs, int terms, int most, mrf_arena *arena) {
    list->count = mrf_ceil_div(outputs, most);
    for (int i = 0; i < list->count; i++) {
        mrf_stencil *stencil = &list->stencils[i];
        stencil->first_output = mrf_ceil_div(i * outputs, list->count);
        stencil->output_count = mrf_ceil_div((i + 1) * outputs, list->count) - stencil->first_output;
        stencil->terms = mrf_arena_take(arena, terms, sizeof(mrf_term));
        stencil->coefficients = mrf_arena_take(arena, terms * stencil->output_count, sizeof(float));
    }
}

static void lay_out(mrf_bank *bank, const mrf_prior *prior, mrf_arena *arena) {
    mrf_arena_take(arena, 1, sizeof *bank);
    bank->prior = prior;
    bank->reach = mrf_prior_reach(prior);
    const int side = bank->reach + 1;
    /* Filters of unlike shapes share few terms, so a large stencil would mostly multiply by 0. */
    const bool is_sparse = 2 * mrf_prior_taps(prior) <= prior->expert_count * side * side;
    const int most = is_sparse ? MRF_SPARSE_OUTPUTS : MRF_STENCIL_OUTPUTS;
    lay_out_list(&bank->forward, prior->expert_count, side * side, most, arena);
    lay_out_list(&bank->transposed, side, prior->expert_count * side, most, arena);
    lay_out_list(&bank->bounding, side, prior->expert_count * side, most, arena);
}

size_t mrf_bank_bytes(const mrf_prior *prior) {
    mrf_arena arena = {0};
    lay_out(&(mrf_bank){0}, prior, &arena);
    return arena.used;
}

mrf_bank *mrf_bank_new(const mrf_prior *prior, mrf_error *error) {
    mrf_bank *bank = mrf_allocate(mrf_bank_bytes(prior), 1);
    if (!bank) {
        (void)mrf_out_of_memory(error);
        return NULL;
    }
    lay_out(bank, prior, &(mrf_arena){.base = (char *)bank});
    mrf_bank_refresh(bank);
    return bank;
}

void mrf_bank_refresh(mrf_bank *bank) {
    mrf_stencil_list *lists[] = {&bank->forward, &bank->transposed, &bank->bounding};
    for (direction way = FORWARD; way <= BOUNDING; way++)
        for (int i = 0; i < lists[way]->count; i++)
            fill_stencil(&lists[way]->stencils[i], bank->prior, bank->reach + 1, way);
    bank->stiffness = mrf_prior_stiffness(bank->prior);
}
