/* The settings of one command, gathered from flags, WALCAP_* variables and the config file. */
#ifndef WALCAP_SETTINGS_H
#define WALCAP_SETTINGS_H

#include "walfmt/base.h"

struct string_list {
    char **items;
    size_t count;
};

/* Strings are NULL when they are not given and have no default. */
struct settings {
    int64_t node; /* -1 when not given */
    char *source;
    char *state;
    char *slot;
    struct string_list wal_dirs;
    char *catalog;
    char *work_dir;
    int64_t spool_size;
    int64_t memory_limit;
    int64_t jobs;

    char *format;
    struct string_list format_options; /* NAME=VALUE */
    char *output;
    bool change_destination;
    struct string_list tables;
    struct string_list exclude_tables;
    char *unknown_types; /* "stop" or "hex" */
    char *encoding;

    char *from;
    char *until;
    int64_t max_changes; /* 0 for no limit */
    bool peek;
    struct string_list skip_lsns;

    bool no_loop;
    int64_t timeout_ms;
    int64_t heartbeat_ms; /* 0 for none */
    int64_t grace_period_ms;
};

#endif
