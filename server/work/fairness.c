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

static double standing(const ticket *work) {
    return fmax(work->account->charged[work->tier], work->pool->highest_charge - credit);
}

static bool needs_driver_seat(const ticket *work) {
    return work->state == TICKET_QUEUED || (work->state == TICKET_WAITING && claim_can_be_answered(work));
}

static bool needs_helper(const ticket *work) {
    const open_loop *open = work->loop;
    return open && !open->is_closed && !work->item->is_cancelled && open->next < open->loop->count;
}

/* Cancelled work goes first, since it only has to let go of what it holds. Within a flow, a seat of its
 * own for each piece of work wastes less than sharing loops does. */
static bool goes_before(const ticket *later, const ticket *earlier) {
    if (later->item->is_cancelled != earlier->item->is_cancelled)
        return later->item->is_cancelled;
    if (standing(later) != standing(earlier))
        return standing(later) < standing(earlier);
    if (later->tier != earlier->tier)
        return later->tier < earlier->tier;
    return needs_driver_seat(later) && !needs_driver_seat(earlier);
}

ticket *most_deserving(const work_pool *pool, const ticket *but, bool drivers_only) {
    ticket *best = NULL, *work = NULL;
    TAILQ_FOREACH(work, &pool->tickets, order) {
        if (work == but || (drivers_only && work->state != TICKET_WAITING))
            continue;
        const bool can_use_seat = needs_driver_seat(work) || (!drivers_only && needs_helper(work));
        if (can_use_seat && (!best || goes_before(work, best)))
            best = work;
    }
    return best;
}

static void go_to_back(ticket *work) {
    TAILQ_REMOVE(&work->pool->tickets, work, order);
    TAILQ_INSERT_TAIL(&work->pool->tickets, work, order);
}

void demote(ticket *work, work_tier tier) {
    if (tier > work->tier)
        work->tier = tier;
}

static work_tier tier_for(double seconds) {
    return seconds < most_short_seconds   ? WORK_SHORT
           : seconds < most_large_seconds ? WORK_LARGE
                                          : WORK_BACKGROUND;
}

void charge(ticket *work, seat *used) {
    if (work->tier == WORK_SHORT)
        work->pool->last_short_work = clock_seconds();
    work_pool *pool = work->pool;
    const double now = clock_seconds(), seconds = now - used->charged_until;
    used->charged_until = pool->last_active = now;
    used->seen_epoch = pool->epoch;
    used->owes_review = false;
    pool->computed_seconds += seconds;
    pool->is_tidy = false;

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

/* The work that would get this one's seat, if it may be asked to give that up. */
static const ticket *rival_of(const ticket *work) {
    if (work->tier == WORK_SHORT || work->pool->free_seats || work->item->is_cancelled)
        return NULL;
    return most_deserving(work->pool, work, false);
}

static bool is_more_urgent(const ticket *other, const ticket *work) {
    return other->item->is_cancelled || (other->tier < work->tier && standing(other) <= standing(work));
}

bool is_in_the_way_of_shorter(const ticket *work) {
    const ticket *other = rival_of(work);
    return other && is_more_urgent(other, work);
}

bool should_give_way(ticket *work) {
    const ticket *other = rival_of(work);
    if (!other)
        return false;
    if (is_more_urgent(other, work))
        return true;
    if (clock_seconds() - work->turn_began < turn_seconds)
        return false;
    if (other->account != work->account || other->tier != work->tier)
        return standing(other) < standing(work);
    if (work->tier != WORK_BACKGROUND || !needs_driver_seat(other))
        return false;
    go_to_back(work);
    return true;
}

void work_expect_seconds(work_item *item, double seconds) {
    ticket *work = item->ticket;
    pthread_mutex_lock(&work->pool->lock);
    demote(work, tier_for(seconds));
    work->has_estimate = true;
    if (work->tier != WORK_SHORT)
        pause_driver(work, TICKET_WAITING);
    pthread_mutex_unlock(&work->pool->lock);
}
