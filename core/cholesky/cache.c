/* The shared analyses, most recently used first. An analysis runs outside the lock; threads that want the
 * same one wait for it. An entry in use outlives its eviction. */
#include "core/cholesky/structure.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#define MAX_ENTRIES 256
#define DEFAULT_SYSTEM_LIMIT ((size_t)4 << 30)

typedef struct entry {
    mrf_structure structure; /* first, so that users' pointers lead back here */
    struct entry *next;
    int references; /* the users, and the list while it is in it */
    bool is_ready;
} entry;

struct mrf_structure_cache {
    pthread_mutex_t lock;
    pthread_cond_t analysis_ended;
    entry *entries;
    size_t capacity_bytes, system_limit_bytes;
    mrf_structure_counts counts;
};

mrf_structure_cache *mrf_structure_cache_new(size_t capacity_bytes, size_t system_limit_bytes,
                                             mrf_error *error) {
    mrf_structure_cache *cache = malloc(sizeof *cache);
    if (!cache) {
        (void)mrf_out_of_memory(error);
        return NULL;
    }
    *cache = (mrf_structure_cache){.lock = PTHREAD_MUTEX_INITIALIZER,
                                   .analysis_ended = PTHREAD_COND_INITIALIZER,
                                   .capacity_bytes = capacity_bytes,
                                   .system_limit_bytes = system_limit_bytes};
    return cache;
}

static void drop_reference(entry *held) {
    if (--held->references == 0) {
        mrf_structure_clear(&held->structure);
        free(held);
    }
}

void mrf_structure_cache_free(mrf_structure_cache *cache) {
    while (cache && cache->entries) {
        entry *first = cache->entries;
        cache->entries = first->next;
        drop_reference(first);
    }
    free(cache);
}

mrf_structure_counts mrf_structure_cache_counts(mrf_structure_cache *cache) {
    pthread_mutex_lock(&cache->lock);
    const mrf_structure_counts counts = cache->counts;
    pthread_mutex_unlock(&cache->lock);
    return counts;
}

size_t mrf_structure_cache_limit(const mrf_structure_cache *cache) {
    return cache ? cache->system_limit_bytes : DEFAULT_SYSTEM_LIMIT;
}

/* The link to the shape's entry, or the list's end. */
static entry **find(mrf_structure_cache *cache, const mrf_shape *shape) {
    entry **link = &cache->entries;
    while (*link && memcmp(&(*link)->structure.shape, shape, sizeof *shape) != 0)
        link = &(*link)->next;
    return link;
}

/* Keeps the most recent entries that fit, and drops failed analyses. */
static void trim(mrf_structure_cache *cache) {
    mrf_structure_counts *counts = &cache->counts;
    counts->entries = counts->bytes = 0;
    for (entry **link = &cache->entries; *link;) {
        entry *candidate = *link;
        if (!candidate->is_ready) {
            link = &candidate->next;
        } else if (candidate->structure.symbolic && counts->entries < MAX_ENTRIES &&
                   candidate->structure.bytes <= cache->capacity_bytes - counts->bytes) {
            counts->entries++;
            counts->bytes += candidate->structure.bytes;
            link = &candidate->next;
        } else {
            *link = candidate->next;
            drop_reference(candidate);
        }
    }
}

static entry *new_entry(const mrf_shape *shape) {
    entry *fresh = malloc(sizeof *fresh);
    if (fresh)
        *fresh = (entry){.structure.shape = *shape, .references = 1};
    return fresh;
}

/* A reference to the shape's entry. If that is not ready, it is the caller's to analyse. */
static entry *claim(mrf_structure_cache *cache, const mrf_shape *shape, bool *is_ready) {
    pthread_mutex_lock(&cache->lock);
    entry **link = NULL;
    while (*(link = find(cache, shape)) && !(*link)->is_ready)
        pthread_cond_wait(&cache->analysis_ended, &cache->lock);
    *is_ready = *link != NULL;
    entry *claimed = *is_ready ? *link : new_entry(shape);
    if (claimed) {
        *link = claimed->next;
        claimed->next = cache->entries;
        cache->entries = claimed;
        claimed->references++;
        cache->counts.hits += *is_ready;
        cache->counts.misses += !*is_ready;
    }
    pthread_mutex_unlock(&cache->lock);
    return claimed;
}

const mrf_structure *mrf_structure_acquire(mrf_structure_cache *cache, const mrf_shape *shape,
                                           mrf_error *error) {
    bool is_ready = false;
    entry *claimed = cache ? claim(cache, shape, &is_ready) : new_entry(shape);
    if (!claimed) {
        (void)mrf_out_of_memory(error);
        return NULL;
    }
    const bool ok = is_ready || mrf_structure_analyse(&claimed->structure, error);
    if (cache && !is_ready) {
        pthread_mutex_lock(&cache->lock);
        claimed->is_ready = true;
        trim(cache);
        pthread_cond_broadcast(&cache->analysis_ended);
        pthread_mutex_unlock(&cache->lock);
    }
    if (!ok)
        mrf_structure_release(cache, &claimed->structure);
    return ok ? &claimed->structure : NULL;
}

void mrf_structure_release(mrf_structure_cache *cache, const mrf_structure *structure) {
    if (cache)
        pthread_mutex_lock(&cache->lock);
    drop_reference((entry *)structure);
    if (cache)
        pthread_mutex_unlock(&cache->lock);
}
