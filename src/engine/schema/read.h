/* Reads the inventory of a PostgreSQL database from its catalogs. */
#ifndef WALCAP_ENGINE_SCHEMA_READ_H
#define WALCAP_ENGINE_SCHEMA_READ_H

#include "inventory.h"

struct reading_config {
    int target_version;   /* that the statements are for */
    const char *snapshot; /* an exported one to read in; NULL or empty for the present */
    bool is_source;       /* so no lock is waited for */
    bool with_portable;
    const struct rules *rules; /* that its tables are to be under; may be NULL */
};

/*
 * In a transaction of its own, or in a savepoint of the caller's. WC_DEFERRED if another session's
 * lock or DDL was in the way.
 */
WC_MUST_CHECK enum wc_status inventory_read(struct pg *pg, const struct reading_config *config,
                                            struct inventory **out, struct wc_error *err);

/* Runs hidden.sql for a list as ruled_tables_list gives it. The caller clears *out. */
WC_MUST_CHECK enum wc_status inventory_read_hidden(struct pg *pg, const char *list, PGresult **out,
                                                   struct wc_error *err);

/* A number that changes with any part of the schema. It takes no lock on a user's table. */
WC_MUST_CHECK enum wc_status inventory_fingerprint(struct pg *pg, uint64_t *out,
                                                   struct wc_error *err);

#endif
