/*
 * What the layers below a source need to know about it. Each source states its traits in its struct
 * source_type, and main copies those of the command's source into settings->source_traits. All are
 * false for a command that follows no source.
 */
#ifndef WALCAP_CONFIG_SOURCE_TRAITS_H
#define WALCAP_CONFIG_SOURCE_TRAITS_H

#include <stdbool.h>

struct source_traits {
    /* It copies tables while it streams, so a remedy may name --snapshot and --recopy. */
    bool can_recopy;
    /* It reads the log of --source from where walcap fetch made its copy. */
    bool follows_fetch;
    /* Its log lacks DDL, so it watches the catalog, and takes --recopy: see base/status.h. */
    bool is_watched;
    /* It holds a replication connection to PostgreSQL. */
    bool uses_walsender;
    /* The rows that a foreign key's action changed come in the same transaction as their cause. */
    bool brings_cascades;
    /* It acknowledges changes once they are in the staging database, before they are applied. */
    bool stages_changes;
    /* It has no identity, so its files or its address may move while --node stays the same. */
    bool is_anonymous;
};

#endif
