/* Aligned memory for vector code. */
#ifndef MRF_BASE_MEMORY_H
#define MRF_BASE_MEMORY_H

#include <stddef.h>

#define MRF_ALIGNMENT 64

/* Uninitialised, aligned room for count × size bytes, released by mrf_free. NULL on overflow or failure. */
void *mrf_allocate(size_t count, size_t size);

/* The same, zeroed. */
void *mrf_allocate_zeroed(size_t count, size_t size);

/* Accepts NULL. */
void mrf_free(void *block);

/* Cuts one block into aligned pieces. With a NULL base it only measures, so one function can both size
 * and lay out a workspace. */
typedef struct {
    char *base;
    size_t used;
} mrf_arena;

static inline void *mrf_arena_take(mrf_arena *arena, size_t count, size_t size) {
    void *piece = arena->base ? arena->base + arena->used : NULL;
    arena->used += (count * size + MRF_ALIGNMENT - 1) / MRF_ALIGNMENT * MRF_ALIGNMENT;
    return piece;
}

#endif
