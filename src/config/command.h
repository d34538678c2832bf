/*
 * What a command is. The table of them is in command/commands.c. Lower layers never ask which
 * command runs: they ask for a setting, a trait of the source, or a property below.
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

    /*
     * Names of settings, separated by spaces. Those of TOPIC_GENERAL need not be listed. A command
     * that takes grace-period must watch for signals_stop_requested, since main then catches SIGINT
     * and SIGTERM.
     */
    const char *required;
    const char *flags;

    /* The source that it follows until it is stopped, or NULL. Such a command is a service. */
    const struct source_type *source;

    /* Adds what a node has stored to the settings, before the command runs. May be NULL. */
    void (*complete)(struct settings *settings);

    /* A command has one of these three. A service may have none, and the engine then runs it. */
    enum wc_status (*run)(const struct settings *settings, struct wc_error *err);
    /* The same, with the metrics and the progress display around it. */
    enum wc_status (*serve)(const struct settings *settings, struct status *status,
                            struct wc_error *err);
    /* Logs its own errors, and returns the exit status. */
    int (*judge)(const struct settings *settings);

    /* The exit status when main fails for it, as on a wrong flag. 0 means the usual 1 or 2. */
    int failure_status;

    /* Takes the config file's output, log and metrics address, which belong to the service. */
    bool takes_service_settings;
    /* Checks that --log-destination could be written, and logs to stderr. */
    bool checks_log_only;
    /* Without --node, covers every section of the config file. */
    bool surveys_nodes;
    /* Only reads, so a missing SQLite file is not created. */
    bool creates_no_database;
    /* Reads the target's tables as it reads the source's. */
    bool compares_target;
    /* Follows no log in which a table could still appear, so each pattern must match a table. */
    bool needs_tables_now;
    /* Copies rows, and leaves later changes to another command. */
    bool only_copies;
};

#define EACH_COMMAND(each, table)                                                                  \
    for (const struct command *(each) = (table); (each)->name; (each)++)

#endif
