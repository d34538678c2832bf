#include "arena.h"

#include <stdlib.h>

struct arena {
    size_t holders;
    struct wc_buf allocations; /* void * */
};

struct arena *
arena_new(void)
{
    return arena_hold(wc_alloc(sizeof(struct arena)));
}

struct arena *
arena_hold(struct arena *arena)
{
    arena->holders++;
    return arena;
}

void
arena_release(struct arena *arena)
{
    if (!arena || --arena->holders > 0)
        return;
    for (size_t at = 0; at < arena->allocations.len; at += sizeof(void *))
        free(*(void **)(arena->allocations.ptr + at));
    wc_buf_free(&arena->allocations);
    free(arena);
}

void *
arena_keep(struct arena *arena, void *memory)
{
    wc_buf_put(&arena->allocations, &memory, sizeof memory);
    return memory;
}
