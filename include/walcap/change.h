/* The one model of a change, between every source and every format. */
#ifndef WALCAP_CHANGE_H
#define WALCAP_CHANGE_H

#include "model/shape.h"

struct transaction {
    uint32_t xid; /* 0 for a message that stands alone */
    uint32_t timeline;
    uint64_t lsn; /* where its commit record ends */
    int64_t time;

    /* These are 0 where the source does not know them. */
    uint64_t commit_start; /* where its commit record starts */
    uint64_t previous_lsn; /* of the transaction that was delivered before it */
    uint16_t origin;       /* the number of its replication origin */

    const struct route *route; /* where it came from, if a walcap node applied it; else NULL */
};

enum change_op {
    CHANGE_BEGIN,
    CHANGE_INSERT,
    CHANGE_UPDATE,
    CHANGE_DELETE,
    CHANGE_TRUNCATE,
    CHANGE_SCHEMA,
    CHANGE_MESSAGE,
    CHANGE_COMMIT,

    /*
     * What foreign keys did without a log. Its content is as in model/cascade.h, and its shapes
     * name the tables that it may reach. Its prefix has a field for the name of each that is not to
     * be written. It is CHANGE_LOOSE if it has no order with the changes of its parent table.
     */
    CHANGE_CASCADED,
};

enum change_flag {
    CHANGE_CASCADE = 1,
    CHANGE_RESTART_IDENTITY = 2,
    CHANGE_RELOAD = 4,       /* a truncate that all rows follow, or a schema change before one */
    CHANGE_OLD_IS_WHOLE = 8, /* else the old row has only the key, and NULL for the rest */
    CHANGE_UNBRACKETED = 16, /* a commit that no begin came before */
    CHANGE_BINARY = 32,      /* a message whose content is not text */
    CHANGE_SNAPSHOT = 64,    /* a begin, reload, row or commit of the copy */
    CHANGE_LOOSE = 128,      /* an insert's row may exist already; a delete's may not */
    CHANGE_JOINS = 256,      /* a schema change that makes a table captured, without its rows */
    CHANGE_LEAVES = 512,     /* one after which it is no longer captured */

    /* Rows of the copy: the first and last of a table, and of all. */
    CHANGE_FIRST_OF_TABLE = 1024,
    CHANGE_LAST_OF_TABLE = 2048,
    CHANGE_FIRST_OF_COPY = 4096,
    CHANGE_LAST_OF_COPY = 8192,

    CHANGE_PARTIAL = 16384, /* a schema change whose shapes have only the column concerned */
};

/*
 * A row has a value for each column: WF_PLAIN, WF_NULL, WF_ABSENT for the column's missing value,
 * WF_EXTERNAL for an unchanged TOASTed value, which the WAL does not repeat, or WF_TEXT from a
 * source that has printed it already.
 */
struct change {
    enum change_op op;
    unsigned flags;
    struct transaction transaction;
    uint64_t seq; /* from 1; each table of a truncate has its own */
    uint64_t lsn; /* where its record starts, or a message's ends; 0 if unknown */

    /* A row's table; a truncate's tables; the shape before and after, of which one may be NULL. */
    const struct shape *const *shapes;
    size_t shape_count;

    const struct wf_datum *old_row; /* NULL when the WAL has none */
    const struct wf_datum *new_row;
    const struct wf_datum *judged_row; /* for --where alone: its columns of the old row; or NULL */
    uint32_t old_oid;                  /* of each row, in a table WITH OIDS; else 0 */
    uint32_t new_oid;
    struct wc_bytes prefix;  /* a message's prefix; for a commit, the part that its cursor is for */
    struct wc_bytes content; /* a message's content; a commit's cursor, or empty if that is lsn */
};

#endif
