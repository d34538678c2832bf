/* Whether one database replicates another. The connections must be idle, and any role will do. */
#ifndef WALCAP_SQL_REPLICAS_H
#define WALCAP_SQL_REPLICAS_H

#include "db.h"

/* What a PostgreSQL database shares with its standbys and clones, and where they part. */
struct pg_lineage {
    bool is_standby;
    uint32_t database_oid;
    uint64_t system_id; /* 0 where the server does not tell it */
    uint32_t timeline;  /* likewise; a standby may tell one that it has left lately */
};

WC_MUST_CHECK enum wc_status pg_lineage_read(struct db *db, struct pg_lineage *out,
                                             struct wc_error *err);

/* Whether the source is a standby of the target's database, unless something proves otherwise. */
WC_MUST_CHECK enum wc_status pg_may_be_standby_of(struct db *source, struct db *target, bool *may,
                                                  struct wc_error *err);

/* The same for MySQL and MariaDB. */
WC_MUST_CHECK enum wc_status mysql_may_be_replica_of(struct db *source, struct db *target,
                                                     bool *may, struct wc_error *err);

/* Whether that GTID position has a transaction that began on this server. */
WC_MUST_CHECK enum wc_status mysql_is_origin_of(struct db *db, const char *gtids, bool *is,
                                                struct wc_error *err);

#endif
