/* A node that feeds a SQL target, as another command reaches it: see state/requests.h. */
#ifndef WALCAP_COMMAND_REMOTE_REMOTE_H
#define WALCAP_COMMAND_REMOTE_REMOTE_H

#include <sys/types.h>

#include "engine/source_type.h"
#include "postgres/server.h"
#include "state/requests.h"
#include "state/target_nodes.h"

/* Zero it. Open it once, and close it in any case. */
struct remote {
    const struct settings *settings;
    const struct target_node *node;
    bool may_start;      /* the node, for the time of this command, whenever it is not running */
    int64_t deadline_ms; /* of each wait; 0 for none */

    struct log_watch *watch; /* of a source that is not PostgreSQL, which then has none of these: */
    struct pg source;
    struct server server;
    struct pg state; /* where the source is a standby */
    char role[16];   /* the OID of the role that the node runs as */
    pid_t child;
    bool has_started;
    int64_t starting_since_ms; /* when the node was first seen with its lock but not its slot */
};

/* What the source is called in the notes of a target. Empty if it does not tell. */
WC_MUST_CHECK enum wc_status remote_identify(const struct settings *settings, struct source_id *out,
                                             struct wc_error *err);

/* Borrows both. */
WC_MUST_CHECK enum wc_status remote_open(struct remote *remote, const struct settings *settings,
                                         const struct target_node *node, struct wc_error *err);

/* Stops the node if this has started it. */
void remote_close(struct remote *remote);

WC_MUST_CHECK enum wc_status remote_is_running(struct remote *remote, bool *is_running,
                                               struct wc_error *err);

/*
 * Call it now and then during a wait. It fails at a signal and at the deadline, and with WC_MISSING
 * if the node neither runs nor may be started.
 */
WC_MUST_CHECK enum wc_status remote_keep_running(struct remote *remote, struct wc_error *err);

struct question {
    enum request_verb verb;
    uint64_t lsn;
    const char *awaited; /* for the log, such as "catch up" */
    enum wc_status (*take_line)(void *context, const char *line, struct wc_error *err);
    void *context;
    char answer[80];
};

/* Waits for the answer. The node's own failure is WC_REJECTED. */
WC_MUST_CHECK enum wc_status remote_ask(struct remote *remote, struct question *question,
                                        struct wc_error *err);

/* A position after every commit so far. */
WC_MUST_CHECK enum wc_status remote_read_present(struct remote *remote, uint64_t *lsn,
                                                 struct wc_error *err);

/* Asks REQUEST_REACH or REQUEST_LEVEL for the present. */
WC_MUST_CHECK enum wc_status remote_catch_up(struct remote *remote, enum request_verb verb,
                                             struct wc_error *err);

#endif
