/*
 * What a command is. The table of them is in command/commands.c. Lower layers never ask which
 * command runs: they ask settings->command for one of its properties.
 */
#ifndef WALCAP_CONFIG_COMMAND_H
#define WALCAP_CONFIG_COMMAND_H

#include "walfmt/base.h"

struct settings;
struct source_type;
struct status;

struct command {
    const char *name; /* one word or two; NULL ends the table */
    const char *summary;
    const char *details;

    /* Names of settings, separated by spaces. Those of TOPIC_GENERAL need not be listed. */
    const char *required;
    const char *flags;

    /* A command has one of these four. main logs the error of the first three. */
    enum wc_status (*run)(const struct settings *settings, struct wc_error *err);
    /* Delivers changes or rows, with signals, metrics and the progress display around it. */
    enum wc_status (*serve)(const struct settings *settings, struct status *status,
                            struct wc_error *err);
    /* The engine follows it, with the same around it. */
    const struct source_type *source;
    /* Reports for itself, and returns the exit status. */
    int (*judge)(const struct settings *settings);

    /* The exit status when main fails for it, as on a wrong flag. 0 means the usual 1 or 2. */
    int failure_status;

    /* Runs until it is stopped and saves its progress, so its log lines have timestamps. */
    bool is_service;
    /* Its run function ends in order at SIGINT or SIGTERM. Those that deliver always do. */
    bool catches_signals;
    /* Takes the config file's output, log and metrics address, which belong to the service. */
    bool takes_service_settings;
    /* Checks that --log-destination could be written, and logs to stderr. */
    bool checks_log_only;
    /* Without --node, covers every section of the config file. */
    bool surveys_nodes;
    /* Has no server, and ends where its files end. */
    bool is_offline;
    /* Only looks, so a missing SQLite file is not created. */
    bool creates_no_database;
    /* Reads the target's tables as it reads the source's. */
    bool compares_target;
    /* Follows no log in which a table could still come, so a pattern must match one. */
    bool needs_tables_now;
    /* Copies rows, and leaves later changes to another command. */
    bool only_copies;
    /* Copies tables while it streams, so a remedy may name --snapshot and --recopy. */
    bool can_recopy;
    /* Reads the log of --source from where walcap fetch made its copy. */
    bool follows_fetch;
    /* Holds a replication connection to PostgreSQL. */
    bool uses_walsender;
    /* Gets only what a publication sends through a logical slot. */
    bool reads_publication;
    /* Consumes Kafka topics. */
    bool reads_topics;
    /* Acknowledges changes once they are in the staging database, before they are applied. */
    bool stages_changes;
    /* Its source has no identity: the files or the address may move, and --node stays. */
    bool has_anonymous_source;
    /* The rows that a foreign key's action changed come in the same transaction as their cause. */
    bool brings_cascades;
};

#define EACH_COMMAND(each, table)                                                                  \
    for (const struct command *(each) = (table); (each)->name; (each)++)

#endif
