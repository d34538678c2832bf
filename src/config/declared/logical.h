/* The settings of logical slots and exported files. */
#ifndef WALCAP_CONFIG_DECLARED_LOGICAL_H
#define WALCAP_CONFIG_DECLARED_LOGICAL_H

#include <string.h>

#include "base/string_list.h"

struct logical_settings {
    char *publication_name;
    int64_t standby_timeout_ms;

    /* Of fetch. */
    char *replication_slot_name;
    char *fetch_publication_name;
    bool drop_and_recreate;
    bool set_replica_identity;
    bool direct_copy;
    char *local_path;
    char *bucket_path;
    char *mode; /* "data-load", "export-only" or "import-only" */
    int64_t part_size;

    /* Of slot create and slot changes. */
    bool logical;
    char *plugin;
    bool two_phase;
    bool temporary;
    bool binary;
    bool follow;
    struct string_list plugin_options; /* NAME=VALUE */
};

static inline bool
only_exports(const struct logical_settings *logical)
{
    return strcmp(logical->mode, "export-only") == 0;
}

static inline bool
only_imports(const struct logical_settings *logical)
{
    return strcmp(logical->mode, "import-only") == 0;
}

#endif
