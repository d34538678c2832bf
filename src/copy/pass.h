/* The tables to be copied from one view. */
#ifndef WALCAP_COPY_PASS_H
#define WALCAP_COPY_PASS_H

#include "walcap/binding.h"
#include "walcap/copy_job.h"

struct work {
    const struct copy_table *table;
    struct copy_entry *entry;
    char *name;    /* for messages */
    bool outdated; /* the table changed under the view, so the entry is left unfinished */

    /* For a SQL target. */
    struct binding *binding;
    unsigned level;   /* it waits for all of lower ones; CYCLE_LEVEL goes as one transaction */
    bool lacks_key;   /* until its last rows commit */
    bool needs_whole; /* in one statement, since its rows refer to each other */
};

#define CYCLE_LEVEL UINT32_MAX

struct pass {
    struct copy_job *job;
    struct copy_view *view;
    struct work *works;
    size_t count;
    int64_t ticked_ms;
};

/* plan.c: records what is to be copied. */
WC_MUST_CHECK enum wc_status pass_plan(struct pass *pass, struct wc_error *err);

/* job.c */
WC_MUST_CHECK enum wc_status pass_tick(struct pass *pass, struct wc_error *err);

/* Marks the entry as finished in this view. The caller stores it. */
void pass_finish_entry(const struct pass *pass, struct copy_entry *entry);
void pass_report(const struct pass *pass, const struct work *work);

/* prepare.c: makes, empties and binds the target's tables. */
WC_MUST_CHECK enum wc_status pass_prepare_target(struct pass *pass, struct wc_error *err);

/* late_key.c: of a table just made, of one made by an earlier try, and with the last rows. */
WC_MUST_CHECK enum wc_status late_key_postpone(struct db *db, struct work *work,
                                               struct wc_error *err);
void late_key_recall(const struct db *db, struct work *work);
WC_MUST_CHECK enum wc_status late_key_add(struct db *db, const struct work *work,
                                          struct wc_error *err);

/* order.c: sets the levels, for a target whose foreign keys are checked. */
WC_MUST_CHECK enum wc_status pass_order(struct pass *pass, struct db *db, struct wc_error *err);

/* load.c and stream.c */
WC_MUST_CHECK enum wc_status pass_load(struct pass *pass, struct wc_error *err);
WC_MUST_CHECK enum wc_status pass_stream(struct pass *pass, struct wc_error *err);

#endif
