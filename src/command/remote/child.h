/* Runs another command of walcap, as a process that ends with this one. */
#ifndef WALCAP_COMMAND_REMOTE_CHILD_H
#define WALCAP_COMMAND_REMOTE_CHILD_H

#include <sys/types.h>

#include "config/settings.h"

struct child_command {
    const struct settings *settings; /* whose config file, work directory and log format it gets */
    int64_t node;
    const struct string_list *arguments; /* the command's name, and flags */
    /* These go by variables, which other users cannot see. Each may be NULL. */
    const char *source;
    const char *target;
    const char *state;
};

/* For the main thread. It logs to this process's stderr, which gets its stdout too. */
WC_MUST_CHECK enum wc_status child_start(const struct child_command *command, pid_t *out,
                                         struct wc_error *err);

/* Whether it has ended, and then sets *child to 0. */
bool child_has_ended(pid_t *child);

/* Asks it to stop, and waits. Safe on 0. */
void child_stop(pid_t *child);

/* Fails unless it exits 0. */
WC_MUST_CHECK enum wc_status child_run(const struct child_command *command, struct wc_error *err);

#endif
