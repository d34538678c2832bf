/*
 * CockroachDB puts hidden columns before those of a primary key: a region if the table is REGIONAL
 * BY ROW, and a shard's number if the key is hash-sharded. The rest is unique without them. A row
 * has its region as crdb_region, and its shard, which is a virtual column, mostly not at all.
 */
#ifndef WALCAP_ENGINE_CHANGEFEED_KEY_PREFIX_H
#define WALCAP_ENGINE_CHANGEFEED_KEY_PREFIX_H

#include "base/json_reader.h"
#include "tables.h"

enum { LONGEST_KEY_PREFIX = 2 };

/* Of the parts of a prefix, the one that is latest here counts. */
enum key_prefix {
    PREFIX_HIDDEN,  /* the row's region, or a number that no ordinary column has */
    PREFIX_UNCLEAR, /* a number that one has too, or any of a delete, which has no row to judge by
                     */
    PREFIX_ORDINARY,
};

/* Whether this member of a row is one of those columns. */
bool key_prefix_is_column(const struct json_member *member);

/* Judges the first len parts of the row's key. The key of target has the others. */
WC_MUST_CHECK enum wc_status key_prefix_judge(const struct mutation *row, size_t len,
                                              const struct table_def *target, enum key_prefix *out,
                                              struct wc_error *err);

#endif
