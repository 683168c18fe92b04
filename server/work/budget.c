/* The memory budget. Work claims its estimated need and may wait for it; uploads and replies hold what
 * they occupy, and are refused rather than kept waiting. Holders never take the room that a waiting claim
 * needs, so every claim is answered once the work before it ends. */
#include "server/support/clock.h"
#include "server/work/scheduler.h"

static const double longest_wait_seconds = 60;

/* Long work leaves a sixteenth of the budget to short requests. */
size_t ceiling_for(const work_pool *pool, work_tier tier) {
    const size_t budget = pool->options.memory_budget;
    return tier == WORK_SHORT ? budget : budget - budget / 16;
}

size_t room_beside(size_t ceiling, size_t used) {
    return used < ceiling ? ceiling - used : 0;
}

bool claim_fits(const queue_entry *work) {
    const work_pool *pool = work->pool;
    return work->wanted_bytes <=
           room_beside(ceiling_for(pool, work->tier), pool->claimed_bytes + pool->held_bytes);
}

bool claim_can_be_answered(const queue_entry *work) {
    return !work->wanted_bytes || claim_fits(work) || work->item->is_cancelled ||
           (!work->item->is_patient && clock_seconds() - work->wanted_since > longest_wait_seconds);
}

void answer_claim(queue_entry *work) {
    if (work->wanted_bytes && claim_fits(work)) {
        work->claimed_bytes = work->wanted_bytes;
        work->pool->claimed_bytes += work->wanted_bytes;
        /* Those behind it keep their patience while the line moves. */
        queue_entry *behind = work;
        while (work->tier != WORK_SHORT && (behind = TAILQ_NEXT(behind, order)))
            behind->wanted_since = clock_seconds();
    }
    work->wanted_bytes = 0;
}

size_t room_for_holders(const work_pool *pool) {
    size_t room = room_beside(pool->options.memory_budget, pool->claimed_bytes + pool->held_bytes);
    const queue_entry *work = NULL;
    TAILQ_FOREACH(work, &pool->entries, order) {
        const size_t left = room_beside(ceiling_for(pool, work->tier), work->wanted_bytes + pool->held_bytes);
        if (work->wanted_bytes && left < room)
            room = left;
    }
    return room;
}
