/* Who goes next. */
#include "server/support/clock.h"
#include "server/work/scheduler.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Against a busy short flow, a background flow gets 1/17 of the time. */
static const double charge_rates[WORK_TIERS] = {1, 4, 16};
static const double most_short_seconds = 0.2, most_large_seconds = 10;
/* Work may overrun its estimate this many times. Otherwise, on a slow machine, every request in a backlog
 * would be paused half done for the next. */
static const double estimate_slack = 5;
/* The most that a flow can save up by being idle. */
static const double credit = 1;
static const double turn_seconds = 0.05;

account *account_of(work_pool *pool, const char *owner) {
    owner = owner ? owner : "";
    for (account *known = pool->accounts; known; known = known->next)
        if (strcmp(known->owner, owner) == 0)
            return known;
    const size_t size = strlen(owner) + 1;
    account *opened = calloc(1, sizeof *opened + size);
    if (!opened)
        return NULL;
    memcpy(opened->owner, owner, size);
    opened->next = pool->accounts;
    return pool->accounts = opened;
}

static double standing(const queue_entry *work) {
    return fmax(work->account->charged[work->tier], work->pool->highest_charge - credit);
}

static bool driver_needs_worker(const queue_entry *work) {
    return work->state == ENTRY_QUEUED || (work->state == ENTRY_WAITING && claim_can_be_answered(work));
}

static bool needs_helper(const queue_entry *work) {
    const open_loop *open = work->loop;
    return open && !open->is_closed && !work->item->is_cancelled && open->next < open->loop->count;
}

/* Cancelled work goes first, since it only has to let go of what it holds. Within a flow, a worker of its
 * own for each piece of work wastes less than sharing loops does. */
static bool goes_before(const queue_entry *later, const queue_entry *earlier) {
    if (later->item->is_cancelled != earlier->item->is_cancelled)
        return later->item->is_cancelled;
    if (standing(later) != standing(earlier))
        return standing(later) < standing(earlier);
    if (later->tier != earlier->tier)
        return later->tier < earlier->tier;
    return driver_needs_worker(later) && !driver_needs_worker(earlier);
}

queue_entry *most_deserving(const work_pool *pool, const queue_entry *but, bool drivers_only) {
    queue_entry *best = NULL, *work = NULL;
    TAILQ_FOREACH(work, &pool->entries, order) {
        if (work == but || (drivers_only && work->state != ENTRY_WAITING))
            continue;
        const bool can_use_worker = driver_needs_worker(work) || (!drivers_only && needs_helper(work));
        if (can_use_worker && (!best || goes_before(work, best)))
            best = work;
    }
    return best;
}

static void go_to_back(queue_entry *work) {
    TAILQ_REMOVE(&work->pool->entries, work, order);
    TAILQ_INSERT_TAIL(&work->pool->entries, work, order);
}

void demote(queue_entry *work, work_tier tier) {
    if (tier > work->tier)
        work->tier = tier;
}

work_tier tier_for(double seconds) {
    return seconds < most_short_seconds   ? WORK_SHORT
           : seconds < most_large_seconds ? WORK_LARGE
                                          : WORK_BACKGROUND;
}

void charge(queue_entry *work, worker *used) {
    work_pool *pool = work->pool;
    const double now = clock_seconds(), seconds = now - used->charged_until;
    used->charged_until = pool->last_active = now;
    used->seen_epoch = pool->epoch;
    used->owes_review = false;
    pool->computed_seconds += seconds;
    pool->is_tidy = false;
    if (work->tier == WORK_SHORT)
        pool->last_short_work = now;

    const double total = standing(work) + seconds * charge_rates[work->tier];
    work->account->charged[work->tier] = total;
    pool->highest_charge = fmax(pool->highest_charge, total);

    work->used_seconds += seconds;
    demote(work, tier_for(work->used_seconds / (work->has_estimate ? estimate_slack : 1)));
    work_item *item = work->item;
    if (item->max_seconds > 0 && work->used_seconds > item->max_seconds && !item->is_cancelled) {
        item->ran_too_long = true;
        item->is_cancelled = true;
    }
}

/* The work that would get this one's worker, if it may be asked to give that up. */
static const queue_entry *rival_of(const queue_entry *work) {
    if (work->tier == WORK_SHORT || work->pool->free_workers || work->item->is_cancelled)
        return NULL;
    return most_deserving(work->pool, work, false);
}

static bool is_more_urgent(const queue_entry *other, const queue_entry *work) {
    return other->item->is_cancelled || (other->tier < work->tier && standing(other) <= standing(work));
}

bool is_in_the_way_of_shorter(const queue_entry *work) {
    const queue_entry *other = rival_of(work);
    return other && is_more_urgent(other, work);
}

bool should_give_way(queue_entry *work) {
    const queue_entry *other = rival_of(work);
    if (!other)
        return false;
    if (is_more_urgent(other, work))
        return true;
    if (clock_seconds() - work->turn_began < turn_seconds)
        return false;
    if (other->account != work->account || other->tier != work->tier)
        return standing(other) < standing(work);
    if (work->tier != WORK_BACKGROUND || !driver_needs_worker(other))
        return false;
    go_to_back(work);
    return true;
}
