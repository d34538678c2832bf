/* bus_push_position and bus_push_copy: how far each node has come, in a database of any engine. */
#ifndef WALCAP_LEDGER_H
#define WALCAP_LEDGER_H

#include "walcap/db.h"
#include "walcap/sink.h"

/* Makes the tables that are missing. Outside a transaction. */
WC_MUST_CHECK enum wc_status ledger_create(struct db *db, struct wc_error *err);

/* A process's right to move one position. A later claim of it voids this one. */
struct claim {
    int64_t node;
    const char *part; /* empty, unless the source has several positions, as Kafka has */
    int64_t token;
};

/*
 * Sets claim's token, after any transaction of an earlier claim has ended, and gives the position:
 * all zeros if none was stored. In a transaction of its own.
 */
WC_MUST_CHECK enum wc_status ledger_claim(struct db *db, struct claim *claim,
                                          struct sink_position *out, struct wc_error *err);

/* Claims nothing. WC_MISSING without a stored position. */
WC_MUST_CHECK enum wc_status ledger_read(struct db *db, int64_t node, const char *part,
                                         struct sink_position *out, struct wc_error *err);

/* In the caller's transaction. WC_FAILED if the claim is void. */
WC_MUST_CHECK enum wc_status ledger_write(struct db *db, const struct claim *claim,
                                          const struct sink_position *position,
                                          struct wc_error *err);

/* Removes all that a node has there. */
WC_MUST_CHECK enum wc_status ledger_forget(struct db *db, int64_t node, struct wc_error *err);

/* Appends the quoted name of one of walcap's own tables. */
void ledger_put_table(const struct db *db, const char *name, struct wc_buf *out);

#endif
