#ifndef WALCAP_POSTGRES_CATALOG_INTERNAL_H
#define WALCAP_POSTGRES_CATALOG_INTERNAL_H

#include "catalog.h"

struct column_definition {
    const char *name;  /* NULL where the row has no such number */
    int since;         /* the first version that has it */
    bool is_null_test; /* the number is whether the column is NULL */
    bool is_negated;   /* so that 0, which a row of an earlier release has, is the usual case */
};

/* Where a row's members come from, in SQL and in the WAL alike. */
struct catalog_definition {
    uint32_t oid;
    const char *relation;
    struct column_definition numbers[ROW_NUMBERS];
    const char *name;
    const char *list;
    struct column_definition value;
};

extern const struct catalog_definition catalog_definitions[CATALOGS];

/* How many of them, from the first, are followed on that version. */
enum catalog_id catalogs_followed(const struct wf_version *version);

/* Whether it belongs to the whole cluster, so that any database can change it. */
bool catalog_is_shared(enum catalog_id id);

enum { LANGUAGE_INTERNAL = 12, LANGUAGE_C = 13 };

enum { BY_NAME, BY_NUMBER };

/* A step of the history. other is the version of key's row that is not in the catalog now. */
struct swap {
    uint64_t lsn;
    struct row *key;
    struct row *other;
};

struct stored_lsn {
    uint64_t lsn;
    bool unsaved;
};

struct catalog {
    struct catalog_facts facts;
    char *keywords; /* that need quotes, with a space before and after each */
    char *money_samples[2];
    bool facts_saved;
    struct stored_lsn last_commit;
    struct stored_lsn logical_since;

    struct object *objects;
    struct chain *chains[2];
    struct bucket *unsaved;
    uint64_t generation;

    struct swap *history; /* oldest first */
    size_t history_count;
    size_t history_sealed;
    size_t history_shown; /* steps from here up to history_sealed are undone */
    bool history_unsaved;
};

/* Replaces the row that has key's key with row, which may be NULL. The caller frees the old one. */
struct row *catalog_exchange(struct catalog *catalog, const struct row *key, struct row *row);

/* The next row of that name after previous, or with NULL the first. */
const struct row *catalog_next_named(const struct catalog *catalog, enum catalog_id id,
                                     uint32_t schema, const char *name, const struct row *previous);

/* Appends the entries of the rows that changed; with NULL, takes them as saved. */
void catalog_save_rows(struct catalog *catalog, struct wc_buf *out);

void history_add(struct catalog *catalog, uint64_t lsn, const struct row *key, struct row *other);

/* Replaces column, whose value is the snapshot's text for older rows, with its lasting form. */
WC_MUST_CHECK enum wc_status missing_settle(struct catalog *catalog, struct pg *source,
                                            const struct row *column, struct wc_error *err);

WC_MUST_CHECK enum wc_status catalog_learn_money(struct catalog *catalog, struct wc_error *err);

/* Fails for stored entries that cannot be read. */
enum wc_status catalog_fail_damaged(struct wc_error *err);

/* Where this server's tuples of one catalog hold a row's members; -1 for nowhere. */
struct attribute_map {
    size_t count; /* of the leading columns, which hold all the members */
    size_t width; /* of all columns */
    struct wf_storage storage[64];
    int numbers[ROW_NUMBERS];
    int name;
    int list;
    int value;
    bool oid_in_header[ROW_NUMBERS];
};

WC_MUST_CHECK enum wc_status attribute_map_learn(const struct catalog *catalog, enum catalog_id id,
                                                 struct attribute_map *out, struct wc_error *err);

/* The caller frees *out. */
WC_MUST_CHECK enum wc_status row_from_tuple(const struct attribute_map *map, enum catalog_id id,
                                            struct wc_bytes wal_tuple, struct row **out,
                                            struct wc_error *err);

#endif
