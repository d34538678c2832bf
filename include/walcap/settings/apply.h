/* The settings of applying to a SQL target. */
#ifndef WALCAP_SETTINGS_APPLY_H
#define WALCAP_SETTINGS_APPLY_H

#include "walcap/string_list.h"

struct apply_settings {
    char *on_ddl; /* "apply", "stop" or "ignore" */
    char *dlq_table_name;
    int64_t statement_cache_size;
};

#endif
