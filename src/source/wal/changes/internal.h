#ifndef WALCAP_SOURCE_WAL_CHANGES_INTERNAL_H
#define WALCAP_SOURCE_WAL_CHANGES_INTERNAL_H

#include "decoder.h"
#include "engine/route.h"
#include "packed.h"
#include "postgres/shapes/shapes.h"
#include "source/wal/transactions/transactions.h"

/* The values whose chunks came since the last row. */
struct toast {
    struct wc_buf values; /* struct packed_toast and bytes */
    size_t last;          /* where the newest starts */
    size_t hint;          /* where the next search starts */
    struct wc_buf chosen; /* those of one row */
    uint32_t chosen_count;
    struct wf_datum *columns;
};

enum target_kind {
    TARGET_UNKNOWN,
    TARGET_IGNORED,
    TARGET_ROUTE, /* the table that has the marks of route.h */
    TARGET_TOAST,
    TARGET_TABLE,
    TARGET_RELOAD,
};

/* What the rows of one file are. */
struct target {
    uint64_t generation; /* of the catalog, plus 1 */
    uint32_t tablespace;
    uint32_t filenode;
    enum target_kind kind;
    struct table *table;

    /* If the table's identity index has just become invalid: see table_of_row. */
    struct table *keyed;
    uint64_t keyed_until;
};

/* As a file's number: that of a record which names none. */
enum { NO_FILE = 0 };

enum { TARGET_SLOTS = 256, OWN_XIDS = 16 };

struct decoder {
    struct decoder_config config;
    struct decoder_findings findings;
    uint32_t database;
    const struct wf_version *version;
    struct transactions *transactions;
    struct shapes *shapes;
    struct target targets[TARGET_SLOTS];
    uint32_t own_xids[OWN_XIDS];
    uint64_t previous_lsn; /* of the last transaction that was delivered */
    bool logical_seen;     /* a record has shown that wal_level is logical */
    bool names_in_flight;  /* a worker may be reading the catalog */

    /* Of the transaction being delivered. */
    struct transaction transaction;
    uint64_t first_lsn;
    bool delivering;
    bool skipping; /* its changes are only counted */
    bool begun;
    uint64_t seq;
    uint64_t change_lsn;
    uint64_t first_batch; /* that has an entry of it; 0 while none has */
    size_t first_offset;
    uint64_t first_changes;
    uint64_t last_batch;
    struct toast toast;
    struct wc_buf unconfirmed; /* the item of a speculative insert */
    struct wc_buf keyed_oids;  /* of the tables that it wrote to before they lost their key */
    struct touched *touched;
    struct wc_buf changed_oids; /* of the tables whose schema events are due */
    struct wc_buf waiting_oids; /* of those whose events wait for a rewrite to end */
};

/* emit.c */
void emit_start(struct decoder *decoder, struct transaction transaction);
WC_MUST_CHECK enum wc_status emit_row(struct decoder *decoder, enum change_op op, unsigned flags,
                                      struct table *table, struct wc_bytes new_tuple,
                                      struct wc_bytes old_tuple, struct wc_error *err);

/* A truncate, or a schema change. */
WC_MUST_CHECK enum wc_status emit_tables(struct decoder *decoder, enum change_op op, unsigned flags,
                                         struct table *const *tables, size_t count,
                                         struct wc_error *err);
WC_MUST_CHECK enum wc_status emit_message(struct decoder *decoder, struct wc_bytes prefix,
                                          struct wc_bytes content, struct wc_error *err);
WC_MUST_CHECK enum wc_status emit_end(struct decoder *decoder, struct wc_error *err);

/* Takes back what the pipeline has not yet been handed of the transaction. */
void emit_abandon(struct decoder *decoder);

/* Must come before any change of the catalog. */
WC_MUST_CHECK enum wc_status emit_await_readers(struct decoder *decoder, struct wc_error *err);

/* toast.c */
WC_MUST_CHECK enum wc_status toast_add_chunk(struct toast *toast, struct wc_bytes tuple,
                                             struct wc_error *err);

/* Sets chosen to the values that the tuple points to. */
WC_MUST_CHECK enum wc_status toast_choose(struct toast *toast, const struct shape *shape,
                                          struct wc_bytes tuple, struct wc_error *err);
void toast_forget(struct toast *toast);
void toast_release(struct toast *toast);

/* ddl.c */
WC_MUST_CHECK enum wc_status ddl_apply(struct decoder *decoder, const struct catalog_event *event,
                                       struct wc_error *err);
WC_MUST_CHECK enum wc_status ddl_flush(struct decoder *decoder, struct wc_error *err);

/* The table that is being rewritten into this one; else 0. */
uint32_t ddl_rewrite_target(struct decoder *decoder, const struct row *relation);

/* Rows of the table are being written anew: as changes, or else as whole pages. */
WC_MUST_CHECK enum wc_status ddl_start_reload(struct decoder *decoder, struct table *table,
                                              bool as_changes, struct wc_error *err);
WC_MUST_CHECK enum wc_status ddl_file_emptied(struct decoder *decoder, struct table *table,
                                              struct wc_error *err);
void ddl_end(struct decoder *decoder);

/* commit.c */

/* The stop at WAL that is below wal_level=logical. node is negative if there is none. */
enum wc_status decoder_fail_wal_level(uint64_t lsn, int64_t node, struct wc_error *err);

WC_MUST_CHECK enum wc_status commit_deliver(struct decoder *decoder, const struct wf_xact *xact,
                                            const struct wf_record *record, struct wc_error *err);
WC_MUST_CHECK enum wc_status commit_lone_item(struct decoder *decoder,
                                              const struct wf_record *record,
                                              const struct item *item, struct wc_error *err);
WC_MUST_CHECK enum wc_status commit_lone_message(struct decoder *decoder,
                                                 const struct wf_record *record,
                                                 const struct wf_control *control,
                                                 struct wc_error *err);

#endif
