/* The catalog as of one commit: a snapshot, and the catalog rows committed since. */
#ifndef WALCAP_POSTGRES_CATALOG_CATALOG_H
#define WALCAP_POSTGRES_CATALOG_CATALOG_H

#include "postgres/server.h"
#include "rows.h"
#include "walfmt/record.h"
#include "walfmt/value.h"

/* The first byte of each stored entry's key. */
enum entry_kind {
    ENTRY_FACTS = 'M',
    ENTRY_ROWS = 'B',
    ENTRY_HISTORY = 'H',
    ENTRY_LAST_COMMIT = 'L',
    ENTRY_LOGICAL_SINCE = 'S',
    ENTRY_FILES = 'F',
    ENTRY_PAGE = 'A',
    ENTRY_EVENTS = 'E',
};

/* What holds for a database's whole life. */
struct catalog_facts {
    const struct wf_version *version;
    uint32_t database;
    uint32_t encoding_id;
    char encoding[32];
    struct wf_money_format money;
};

struct catalog;

/*
 * An outline is quicker to read. It describes the users' tables, but is too little to decode WAL.
 */
enum catalog_scope { CATALOG_WHOLE, CATALOG_OUTLINE };

/* Reads it in the transaction that source has open. */
WC_MUST_CHECK enum wc_status catalog_snapshot(struct pg *source, const struct server *server,
                                              enum catalog_scope scope, struct catalog **out,
                                              struct wc_error *err);

/* Reads what catalog_save wrote, and skips entries of other kinds. */
WC_MUST_CHECK enum wc_status catalog_load(struct wc_bytes entries, struct catalog **out,
                                          struct wc_error *err);

/* Appends the entries that changed since it was loaded or last saved. */
void catalog_save(struct catalog *catalog, struct wc_buf *out);

void catalog_free(struct catalog *catalog);

const struct catalog_facts *catalog_facts(const struct catalog *catalog);

/* A position that is stored with it; 0 until one is set. */
uint64_t catalog_last_commit(const struct catalog *catalog);
void catalog_set_last_commit(struct catalog *catalog, uint64_t lsn);

/* Another: from where wal_level has been logical. UINT64_MAX while it is lower, or may be. */
uint64_t catalog_logical_since(const struct catalog *catalog);
void catalog_set_logical_since(struct catalog *catalog, uint64_t lsn);

/* A number that changes with the catalog. Rows that were lent before a change are invalid. */
uint64_t catalog_generation(const struct catalog *catalog);

/* The rows of one catalog with one OID, by their part. */
struct row_list {
    struct row *const *rows;
    size_t count;
};

struct row_list catalog_parts(const struct catalog *catalog, enum catalog_id id, uint32_t oid);

/* Each gives NULL when there is none. */
const struct row *catalog_find(const struct catalog *catalog, enum catalog_id id, uint32_t oid);
const struct row *catalog_find_key(const struct catalog *catalog, const struct row *key);
const struct row *catalog_find_file(const struct catalog *catalog, struct wf_file file);
const struct row *catalog_find_range(const struct catalog *catalog, uint32_t multirange);

/* Calls visit for each row of pg_class, which must not change the catalog. */
void catalog_each_relation(const struct catalog *catalog,
                           void (*visit)(void *context, const struct row *relation), void *context);

/* Puts after in the place of before. Either may be NULL. */
void catalog_apply(struct catalog *catalog, const struct row *before, const struct row *after);

/*
 * A schema, type or label can be renamed while another transaction uses it, so the catalog keeps a
 * history of such changes. catalog_seal gives a commit's LSN to those applied since its last call.
 * catalog_travel shows the names as of lsn, or with UINT64_MAX the present ones. catalog_forget
 * drops the history before lsn.
 */
void catalog_seal(struct catalog *catalog, uint64_t commit_lsn);
void catalog_travel(struct catalog *catalog, uint64_t lsn);
void catalog_forget(struct catalog *catalog, uint64_t lsn);

/* Whether anything was renamed after lsn. */
bool catalog_renamed_since(const struct catalog *catalog, uint64_t lsn);

/* From that history: the table's key index before it became invalid at *until; else NULL. */
const struct row *catalog_former_key(const struct catalog *catalog, uint32_t table,
                                     uint64_t *until);

/* The type under any domains. NULL if the catalog lacks it. */
const struct row *catalog_base_type(const struct catalog *catalog, uint32_t oid);

/* The element of an array, the subtype of a range or the range of a multirange; else 0. */
uint32_t catalog_element(const struct catalog *catalog, const struct row *type);

/* Changes whenever text, a value of that type, would now be printed differently. */
uint32_t catalog_fingerprint(const struct catalog *catalog, uint32_t type, const char *text);

/* Names as the server prints them under the search path pg_catalog, public. */
void catalog_put_identifier(const struct catalog *catalog, const char *name, struct wc_buf *out);
const char *catalog_schema_name(const struct catalog *catalog, const struct row *row);
void catalog_put_qualified(const struct catalog *catalog, const struct row *row,
                           struct wc_buf *out);

/* The row's name, with its schema unless the search path finds it. Returns whether it does. */
bool catalog_put_visible(const struct catalog *catalog, const struct row *row, struct wc_buf *out);

/* As format_type. Returns whether it shows typmod, which is NULL where none is given. */
bool catalog_put_type(const struct catalog *catalog, uint32_t oid, const int32_t *typmod,
                      struct wc_buf *out);

/* For wf_printer's object_name. */
bool catalog_put_object(const void *catalog, enum wf_object_kind kind, uint32_t oid,
                        struct wc_buf *out);

struct wf_storage catalog_storage(uint32_t len, uint32_t align);

#endif
