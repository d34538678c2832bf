/* The settings of applying to a SQL target. */
#ifndef WALCAP_CONFIG_DECLARED_APPLY_H
#define WALCAP_CONFIG_DECLARED_APPLY_H

#include "base/string_list.h"

struct apply_settings {
    char *on_ddl; /* "apply", "stop" or "ignore" */
    char *dlq_table_name;
    bool target_is_clone;
    int64_t statement_cache_size;
    int64_t parallelism;
    int64_t flush_size;
    int64_t flush_period_ms;
    int64_t max_retries;
    int64_t retry_initial_backoff_ms;
    int64_t retry_max_backoff_ms;
    int64_t retry_multiplier;
    int64_t schema_refresh_ms; /* of these three, 0 is never */
    int64_t idle_time_ms;
    int64_t max_lifetime_ms;
    int64_t max_pool_size;
    int64_t dlq_id; /* 0 for all */
};

#endif
