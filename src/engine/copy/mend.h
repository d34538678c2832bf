/* The writes that make one table of a resync equal to the view's, within an open transaction. */
#ifndef WALCAP_ENGINE_COPY_MEND_H
#define WALCAP_ENGINE_COPY_MEND_H

#include "base/spill.h"
#include "engine/compare/rows.h"
#include "resync.h"
#include "sql/binding.h"

/* Set the members down to queues, and zero the rest. */
struct mend {
    const struct resync *resync;
    struct resynced *table;
    const struct binding *binding;
    bool inserts_early; /* new keys go in during the comparison, and so before any delete */
    bool rewrites;      /* an update is a delete and an insert, which frees its unique values */
    bool queues;

    struct pairs pairs;
    struct binding *deleting;      /* takes rows as the target has them */
    struct spill_queue planned[3]; /* lines, by write_op */
    struct wc_buf lines;           /* that wait to be written together */
    size_t line_count;
    enum write_op op; /* of those */
};

/* Compares the two sides, and plans the writes. WC_RUN_ALONE asks for a try without inserts_early.
 */
WC_MUST_CHECK enum wc_status mend_plan(struct mend *mend, struct wc_error *err);

/* Makes the planned inserts, updates or deletes. */
WC_MUST_CHECK enum wc_status mend_write(struct mend *mend, enum write_op op, struct wc_error *err);

void mend_release(struct mend *mend);

#endif
