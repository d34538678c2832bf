/* bus_push_schema: which of a target's objects came from a node's source. */
#ifndef WALCAP_STATE_SCHEMA_RECORD_H
#define WALCAP_STATE_SCHEMA_RECORD_H

#include <uthash.h>

#include "sql/db.h"

/* The values of the column part. docs/reference/state.md says what each has in the others. */
#define SCHEMA_NODE "node"
#define SCHEMA_OBJECT "object"
#define SCHEMA_CARRIED "carried"
#define SCHEMA_SEQUENCE "sequence"
#define SCHEMA_SUSPENDED "suspended"
#define SCHEMA_LARGE_OBJECT "large object"

/* The texts are never NULL. */
struct schema_fields {
    const char *name;
    const char *place;  /* finds it on the target whatever it is renamed to */
    const char *origin; /* the same, on the source */
    const char *note;
    uint64_t source_digest;
    uint64_t target_digest;
};

struct schema_row {
    int64_t item;
    struct schema_fields fields;
    bool is_removed;
    bool is_unsaved;
    bool is_seen; /* for the caller's use */
    UT_hash_handle hh;
};

/* One part of one node. Set the first three members, and zero the rest. */
struct schema_record {
    struct db *db;
    int64_t node;
    const char *part;
    struct schema_row *rows;
};

/* Outside a transaction. */
WC_MUST_CHECK enum wc_status schema_record_create(struct db *db, struct wc_error *err);

/* Replaces its rows with the stored ones. The table must exist. */
WC_MUST_CHECK enum wc_status schema_record_load(struct schema_record *record, struct wc_error *err);

/* Likewise, with those whose item is above after and at most last. */
WC_MUST_CHECK enum wc_status schema_record_load_range(struct schema_record *record, int64_t after,
                                                      int64_t last, struct wc_error *err);

void schema_record_release(struct schema_record *record);

/* The item of a row that is known by its name. */
int64_t schema_item_of(const char *name);

/* NULL if there is none. */
struct schema_row *schema_record_find(const struct schema_record *record, int64_t item);

/* Adds or changes a row in memory. It copies the texts, which may be the row's own or NULL. */
struct schema_row *schema_record_put(struct schema_record *record, int64_t item,
                                     struct schema_fields fields);

void schema_record_remove(struct schema_row *row);

/* Stores what was put or removed, in the caller's transaction. */
WC_MUST_CHECK enum wc_status schema_record_write(struct schema_record *record,
                                                 struct wc_error *err);

/* The same in a transaction of its own, unless there is nothing to store. */
WC_MUST_CHECK enum wc_status schema_record_save(struct schema_record *record, struct wc_error *err);

/* Clears the source's digest of the objects whose origin starts with that text. */
WC_MUST_CHECK enum wc_status schema_record_outdate(struct db *db, int64_t node, const char *origin,
                                                   struct wc_error *err);

/* Removes all rows of a node. A missing table has none. */
WC_MUST_CHECK enum wc_status schema_record_forget(struct db *db, int64_t node,
                                                  struct wc_error *err);

/* Finds a node whose header names that source: the given one, or any for -1. Else WC_MISSING. */
WC_MUST_CHECK enum wc_status schema_record_find_node(struct db *db, const char *source,
                                                     int64_t *node, struct wc_error *err);

/* Appends a SELECT of the columns item, name, place and note of one part. */
void schema_record_put_select(const struct db *db, int64_t node, const char *part,
                              struct wc_buf *sql);

#endif
