/* Whether one database is another, or replicates it. The connections must be idle; any role will
 * do. */
#ifndef WALCAP_SQL_REPLICAS_H
#define WALCAP_SQL_REPLICAS_H

#include "db.h"

/* Both databases have dialects with the same probe. */
struct replica_probe {
    enum wc_status (*are_same)(struct db *source, struct db *target, bool *same,
                               struct wc_error *err);

    /* Whether the source replicates the target's database, unless something proves otherwise. */
    enum wc_status (*may_replicate)(struct db *source, struct db *target, bool *may,
                                    struct wc_error *err);

    /* With has_binlog: whether the position has a transaction that began on this server. */
    enum wc_status (*is_origin_of)(struct db *db, const char *position, bool *is,
                                   struct wc_error *err);

    const char *replica_word; /* the engine's word for a replica */
    const char *remedy;       /* where may_replicate is wrong; follows "If the target is" */
};

/* Whether the two queries give the same first value, which is not NULL. */
WC_MUST_CHECK enum wc_status db_answers_agree(struct db *source, const char *source_sql,
                                              struct db *target, const char *target_sql,
                                              bool *agree, struct wc_error *err);

#endif
