/* Turns pgoutput's messages into a feed's transactions. */
#ifndef WALCAP_SOURCE_PGLOGICAL_TRANSLATOR_H
#define WALCAP_SOURCE_PGLOGICAL_TRANSLATOR_H

#include "base/spill.h"
#include "study.h"

/* Zero it, and set the fields down to position, and those that watch asks for. */
struct translator {
    struct publisher *publisher;
    struct feed *feed;
    struct watch watch;
    uint64_t until;    /* no commit that ends after it is handed over */
    uint64_t position; /* every commit that ends up to here is handed over */

    bool finished; /* until is reached */
    bool in_transaction;

    struct transaction transaction;
    uint32_t route_table; /* its OID, once it is described */
    struct wc_buf mark;   /* the message that tells the transaction's route, if one does */
    bool sees_marks;      /* another node writes to the source */
    uint64_t passed;      /* the last position that the feed was given */
    /*
     * A transaction's messages, each after its LSN. They wait for the commit, because a change is
     * known by the position where its commit ends, and pgoutput tells that last.
     */
    struct spill_queue changes;
    struct spill_queue descriptions;
    size_t handed;
    struct study study;
    struct converter converter;
    struct wc_buf scratch;
    struct pgoutput_message message;
    struct wf_datum rows[2][WF_MAX_COLUMNS];
};

/* Once the feed has the position. Even on failure it must be released. */
WC_MUST_CHECK enum wc_status translator_start(struct translator *translator, struct wc_error *err);
void translator_release(struct translator *translator);

WC_MUST_CHECK enum wc_status translator_take(struct translator *translator, uint64_t lsn,
                                             struct wc_bytes message, struct wc_error *err);

/*
 * Whether WAL up to lsn, which has nothing for us, is worth storing a position for. Two nodes that
 * write to each other's sources would else answer each other's positions for ever.
 */
bool translator_should_pass(const struct translator *translator, uint64_t lsn);

/* Between transactions, when all commits up to lsn have come: does what the catalog calls for. */
WC_MUST_CHECK enum wc_status translator_reach(struct translator *translator, uint64_t lsn,
                                              struct wc_error *err);

/* Between transactions: moves the position over WAL that has nothing for us. */
WC_MUST_CHECK enum wc_status translator_pass(struct translator *translator, uint64_t lsn,
                                             struct wc_error *err);

#endif
