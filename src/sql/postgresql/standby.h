/* How PostgreSQL servers are related to each other. */
#ifndef WALCAP_SQL_POSTGRESQL_STANDBY_H
#define WALCAP_SQL_POSTGRESQL_STANDBY_H

#include "sql/replicas.h"

/* What a PostgreSQL database shares with its standbys and clones, and where they part. */
struct pg_lineage {
    bool is_standby;
    uint32_t database_oid;
    uint64_t system_id; /* 0 where the server does not tell it */
    uint32_t timeline;  /* likewise; a standby may tell one that it has left lately */
};

WC_MUST_CHECK enum wc_status pg_lineage_read(struct db *db, struct pg_lineage *out,
                                             struct wc_error *err);

extern const struct replica_probe postgresql_replicas;

#endif
