#include "pool.h"

#include <stdlib.h>

#include "base/clock.h"

void
pool_open(struct pool *pool, const struct apply_config *config)
{
    pool->settings = &config->settings->apply;
    pool->size = (size_t)WC_MIN(pool->settings->parallelism, pool->settings->max_pool_size);
    pool->connections = wc_alloc(pool->size * sizeof *pool->connections);
    pool->taken = wc_alloc(pool->size * sizeof *pool->taken);
    for (size_t i = 0; i < pool->size; i++)
        pool->connections[i].config = config;
}

void
pool_close(struct pool *pool)
{
    for (size_t i = 0; i < pool->size; i++)
        connection_close(&pool->connections[i]);
    free(pool->connections);
    free(pool->taken);
}

int64_t
pool_expire(struct pool *pool)
{
    const struct apply_settings *settings = pool->settings;
    int64_t now = clock_ms();
    int64_t next = INT64_MAX;
    for (size_t i = 0; i < pool->size; i++) {
        struct connection *connection = &pool->connections[i];
        if (pool->taken[i] || !connection->db)
            continue;
        int64_t due = INT64_MAX;
        if (settings->idle_time_ms > 0)
            due = connection->used_ms + settings->idle_time_ms;
        if (settings->max_lifetime_ms > 0)
            due = WC_MIN(due, connection->opened_ms + settings->max_lifetime_ms);
        if (due <= now)
            connection_close(connection);
        else
            next = WC_MIN(next, due);
    }
    return next;
}

struct connection *
pool_take(struct pool *pool)
{
    struct connection *best = NULL;
    pool_expire(pool);
    for (size_t i = 0; i < pool->size; i++) {
        struct connection *connection = &pool->connections[i];
        if (!pool->taken[i] &&
            (!best || (connection->db && (!best->db || connection->used_ms > best->used_ms))))
            best = connection;
    }
    if (best)
        pool->taken[best - pool->connections] = true;
    return best;
}

void
pool_return(struct pool *pool, struct connection *connection)
{
    connection->used_ms = clock_ms();
    pool->taken[connection - pool->connections] = false;
}
