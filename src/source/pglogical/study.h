/* Works out, before a transaction is handed over, the shapes that its tables have within it. */
#ifndef WALCAP_SOURCE_PGLOGICAL_STUDY_H
#define WALCAP_SOURCE_PGLOGICAL_STUDY_H

#include "watch.h"

/* Set watch, and zero the rest. */
struct study {
    struct watch *watch;
    struct wc_buf touched;  /* the tables of the transaction that is coming */
    struct wc_buf versions; /* their shapes, in the order in which they take effect */
    size_t early_count;     /* of versions that come before its first message */
    size_t advanced;
    const struct transaction *transaction;
};

void study_release(struct study *study);

/* For each message, as it comes. */
void study_note(struct study *study, const struct pgoutput_message *message);

/*
 * At its commit. replay hands each of its Relation and Type messages to study_describe, and may be
 * called again after a resync. All that can refuse a schema change happens here. *has_news says
 * that something was stored as of this commit, so the position must pass it.
 */
WC_MUST_CHECK enum wc_status
study_transaction(struct study *study, const struct transaction *transaction,
                  enum wc_status (*replay)(void *context, struct wc_error *err), void *context,
                  bool *has_news, struct wc_error *err);
void study_describe(struct study *study, const struct pgoutput_message *message);

/* Within the feed's transaction: at its start, at each Relation message, and at its end. */
WC_MUST_CHECK enum wc_status study_enter(struct study *study, struct wc_error *err);
WC_MUST_CHECK enum wc_status study_advance(struct study *study, struct wc_error *err);
WC_MUST_CHECK enum wc_status study_leave(struct study *study, struct wc_error *err);

/* The table for a change; NULL if a resync has that change. WC_MISSING if it was not described. */
WC_MUST_CHECK enum wc_status study_use(struct study *study, uint32_t oid, struct table **out);

void study_note_truncate(struct study *study, uint32_t oid);

#endif
