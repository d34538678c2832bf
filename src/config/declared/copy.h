/* The settings of the copy, fetch, verify and cutover. */
#ifndef WALCAP_CONFIG_DECLARED_COPY_H
#define WALCAP_CONFIG_DECLARED_COPY_H

#include "base/string_list.h"

struct copy_settings {
    bool snapshot;
    struct string_list recopy;
    char *schema;         /* "all" or "tables"; a node remembers it */
    char *table_handling; /* "none", "truncate-if-exists" or "drop-on-target-and-recreate" */
    int64_t table_concurrency;
    int64_t export_concurrency;

    /* Regular expressions. */
    char *schema_filter;
    char *table_filter;
    char *table_exclusion_filter;

    int64_t verify_concurrency;
    bool rows;
    bool repair;
    int64_t max_differences;
};

struct cutover_settings {
    int64_t fallback_node; /* -1 when not given */
    bool dry_run;
    bool cancel;
};

#endif
