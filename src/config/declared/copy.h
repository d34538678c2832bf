/* The settings of the copy, fetch and verify. */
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
    int64_t max_differences;
};

#endif
