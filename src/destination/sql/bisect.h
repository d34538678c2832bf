/* Finds the rows that a target refuses, by writing ever smaller parts in the source's order. */
#ifndef WALCAP_DESTINATION_SQL_BISECT_H
#define WALCAP_DESTINATION_SQL_BISECT_H

#include "connection.h"

/* Zero it, and set the first three members. It serves one transaction of the target's. */
struct bisect {
    struct connection *connection;
    bool strict;     /* constraints that could wait for the commit are checked at each step */
    bool dlq_in_use; /* the dead-letter queue may have rows; set when one is added */

    const struct commit *failed; /* after a failure that names a row: its transaction */
    struct refusal refusal;      /* likewise, if a constraint may be the cause; else zeros */
    uint64_t queued;
    struct hold *holds;
    unsigned round;
    struct wc_buf aside;
    bool met_duplicate;
    bool gave_up;
};

/* Writes each row or puts it in the dead-letter queue, or fails naming one. */
WC_MUST_CHECK enum wc_status bisect_rows(struct bisect *bisect, struct items rows,
                                         struct wc_error *err);

#endif
