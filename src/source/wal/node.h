/* A node's life on its source: its start, and the checks and repairs before each run. */
#ifndef WALCAP_SOURCE_WAL_NODE_H
#define WALCAP_SOURCE_WAL_NODE_H

#include "link.h"
#include "state/owners.h"

/* Whether the source and the directories can serve a node. Changes nothing. */
WC_MUST_CHECK enum wc_status node_check_source(struct link *link, struct wc_error *err);

struct slot_request node_slot_request(struct link *link, const char *slot,
                                      const struct node *stored);

/* As slot_read, but gives the backend of a walcap that has just died time to let go of it. */
WC_MUST_CHECK enum wc_status node_await_slot(struct link *link, const char *name, struct slot *out,
                                             struct wc_error *err);

/*
 * Two stored nodes can name one slot, as when the second made it while the first one's was lost.
 * If the slot is not where node left it, and another node names it, gives node another name.
 */
WC_MUST_CHECK enum wc_status node_leave_shared_slot(struct link *link, struct node *node,
                                                    bool *left, struct wc_error *err);

/*
 * Makes the slot, and stores the node at the present, in place of previous unless that is NULL.
 * A failure leaves everything as it was. Needs the node's lock.
 */
WC_MUST_CHECK enum wc_status node_create(struct link *link, const struct node *previous,
                                         struct saved *out, struct wc_error *err);

/* Refuses another cluster, database or slot than the node's. */
WC_MUST_CHECK enum wc_status node_check_identity(const struct link *link, const struct node *node,
                                                 struct wc_error *err);
WC_MUST_CHECK enum wc_status node_check_slot_flag(const struct link *link, const struct node *node,
                                                  struct wc_error *err);

/* What was delivered or stored, for comparing with the source's history. */
struct footprint {
    uint32_t timeline;
    uint64_t effect;
    const char *recent_commits; /* NULL if effect is the last commit, and no more is known */
};

/* Refuses a history that lacks any of it. */
WC_MUST_CHECK enum wc_status node_check_history(const struct link *link, struct footprint footprint,
                                                struct wc_error *err);

/*
 * The same check for a node. If its position is past the end of its timeline, but nothing was
 * delivered from there, the position is moved back.
 */
WC_MUST_CHECK enum wc_status node_follow_history(struct link *link, struct node *node,
                                                 struct wc_error *err);

/* Makes sure that the slot exists, with a warning if it no longer guards the node's WAL. */
WC_MUST_CHECK enum wc_status node_repair_slot(struct link *link, struct node *node,
                                              struct wc_error *err);

enum wc_status node_fail_logical_slot(const char *name, struct wc_error *err);

/*
 * Adds the command that starts the node again from the present. Returns WC_FAILED.
 * condition leads up to it, and is empty or ends in a space.
 */
enum wc_status node_offer_reset(int64_t id, const char *condition, struct wc_error *err);

#endif
