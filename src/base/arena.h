/* Memory that is freed all at once, when its last holder releases it. For one thread. */
#ifndef WALCAP_BASE_ARENA_H
#define WALCAP_BASE_ARENA_H

#include "walfmt/buf.h"

struct arena;

/* The caller is its first holder. */
struct arena *arena_new(void);
struct arena *arena_hold(struct arena *arena);

/* Safe on NULL. */
void arena_release(struct arena *arena);

/* Takes over memory from malloc, and returns it. */
void *arena_keep(struct arena *arena, void *memory);

#endif
