/* The connections to the target, each opened when it is first needed. The caller locks. */
#ifndef WALCAP_DESTINATION_SQL_POOL_H
#define WALCAP_DESTINATION_SQL_POOL_H

#include "connection.h"

struct pool {
    const struct apply_settings *settings;
    struct connection *connections;
    bool *taken;
    size_t size;
};

void pool_open(struct pool *pool, const struct apply_config *config);
void pool_close(struct pool *pool);

/* The open one that was used last, or else a closed one. NULL when all are taken. */
struct connection *pool_take(struct pool *pool);
void pool_return(struct pool *pool, struct connection *connection);

/* Closes those that are idle or old, and gives the clock_ms when the next one is. */
int64_t pool_expire(struct pool *pool);

#endif
