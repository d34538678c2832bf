/*
 * What a SQL target knows of the nodes that feed it, from notes in bus_push_position: how each was
 * started, and how far its cut-over has come.
 */
#ifndef WALCAP_STATE_TARGET_NODES_H
#define WALCAP_STATE_TARGET_NODES_H

#include "model/source_id.h"
#include "sql/db.h"

#define CUTOVER_PART "cutover"

/* How the note of a finished cut-over starts, for those who ask in SQL. */
#define CUTOVER_DONE "done"

enum cutover_stage { CUTOVER_NONE, CUTOVER_BEGUN, CUTOVER_FINISHED };

struct cutover_note {
    enum cutover_stage stage;
    bool fences_target;    /* which had no fence before */
    int64_t fallback_node; /* that this cut-over has made; else -1 */
};

struct target_node {
    int64_t id;
    /* Its command, and its flags that are REMEMBERED. Empty until it has run under this release. */
    struct string_list arguments;
    char slot[SOURCE_ID_SIZE]; /* empty if it has none */
    struct cutover_note cutover;
};

struct target_nodes {
    struct target_node *items;
    size_t count;
};

/* The nodes that may apply changes of that source, or with "" of any. Release out in any case. */
WC_MUST_CHECK enum wc_status target_nodes_read(struct db *target, const char *source_id,
                                               struct target_nodes *out, struct wc_error *err);
void target_nodes_release(struct target_nodes *nodes);

/* NULL if there is none. */
struct target_node *target_nodes_find(const struct target_nodes *nodes, int64_t id);

/* Gives settings the node's flags, where they have no flag of their own. */
void target_node_lend_flags(const struct target_node *node, struct settings *settings);

/* The rest run outside a transaction. */

/* For a node that starts: notes its command and flags. Fails if it has been cut over. */
WC_MUST_CHECK enum wc_status target_node_enter(struct db *target, int64_t node,
                                               const struct settings *settings,
                                               const struct source_id *source,
                                               struct wc_error *err);

WC_MUST_CHECK enum wc_status cutover_note_read(struct db *target, int64_t node,
                                               struct cutover_note *out, struct wc_error *err);
WC_MUST_CHECK enum wc_status cutover_note_write(struct db *target, int64_t node,
                                                const struct cutover_note *note,
                                                struct wc_error *err);

/* Removes the node's rows, and with the last node the tables. *dropped says that they are gone. */
WC_MUST_CHECK enum wc_status target_node_remove(struct db *target, int64_t node, bool *dropped,
                                                struct wc_error *err);

#endif
