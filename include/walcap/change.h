/* The one model of a change, between every source and every format. */
#ifndef WALCAP_CHANGE_H
#define WALCAP_CHANGE_H

#include "walfmt/value.h"

/* What only a catalog tells of a column. */
struct column_details {
    const char *full_type;    /* with an extension's modifiers too */
    const char *domain_base;  /* the type that a domain was declared over; else NULL */
    const char *root_type;    /* the one under all domains, with the modifiers that hold */
    const char *labels;       /* of an enum or an array of one, in their order, joined by commas */
    const char *default_text; /* as pg_get_expr prints it; NULL for none */
    const char *gap;          /* why its default or its domain cannot be told; else NULL */
    bool domain_not_null;
    bool in_deferrable_primary;
    uint16_t unique_place; /* from 1, in the unique index whose name sorts first; else 0 */
};

/* All text here is in the source's encoding. */
struct column {
    uint16_t number;
    const char *name; /* NULL for a dropped column, which only takes up room */
    const char *quoted_name;
    uint32_t type_oid;         /* as declared, so a domain's own */
    const char *type_name;     /* without modifiers */
    const char *declared_type; /* with them, where walcap can spell them */
    int32_t typmod;            /* -1 unless declared_type lacks it */
    const char *native_type;   /* as a source other than PostgreSQL spells it; else NULL */
    const struct wf_type *type;
    bool not_null;
    bool generated;
    bool is_virtual; /* computed when it is read, so no row has it */

    /* For rows older than the column: its text, or NULL; or else why there is none to be had. */
    const char *missing;
    const struct wc_error *missing_error;

    const struct column_details *details; /* NULL without a catalog, or if the format needs none */

    /* The format's own, from its prepare. */
    struct wc_buf label;
    int style;
};

enum identity { IDENTITY_DEFAULT, IDENTITY_INDEX, IDENTITY_FULL, IDENTITY_NOTHING };

/* A table at one time. It never changes once a change has referred to it. */
struct shape {
    uint32_t oid;
    const char *schema;
    const char *name;
    const char *utf8_schema;
    const char *utf8_name;
    const char *quoted_name;   /* with the schema */
    const char *log_name;      /* the same in UTF-8 */
    const char *pattern;       /* in UTF-8, matching this table alone */
    const char *parent_schema; /* of a partition's parent; else NULL */
    const char *parent_name;
    size_t ancestor_count; /* that parent and its own, where known: see definition.h */
    const struct ancestor *ancestors;
    size_t inherited_count;
    const struct ancestor *inherited;
    enum identity identity;
    size_t column_count;
    struct column *columns;
    struct wf_storage *storage;
    size_t key_count;     /* 0 when updates and deletes carry no key */
    uint16_t *key;        /* indexes into columns */
    bool key_is_unique;   /* else it is the whole row */
    size_t primary_count; /* the primary key in its own order, whatever the identity */
    uint16_t *primary;
    size_t type_count; /* its columns' types that are not built in: see definition.h */
    const struct type_def *types;

    struct wc_buf label; /* the format's own */
};

struct transaction {
    uint32_t xid; /* 0 for a message that stands alone */
    uint32_t timeline;
    uint64_t lsn; /* where its commit record ends */
    int64_t time;

    /* These are 0 where the source does not know them. */
    uint64_t commit_start; /* where its commit record starts */
    uint64_t previous_lsn; /* of the transaction that was delivered before it */
    uint16_t origin;       /* the number of its replication origin */

    const struct route *route; /* of one that walcap applied to the source; else NULL */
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
};

enum change_flag {
    CHANGE_CASCADE = 1,
    CHANGE_RESTART_IDENTITY = 2,
    CHANGE_RELOAD = 4,       /* a truncate that all rows follow; a schema change that one follows */
    CHANGE_OLD_IS_WHOLE = 8, /* else the old row has only the key, and NULL for the rest */
    CHANGE_UNBRACKETED = 16, /* a commit that no begin came before */
    CHANGE_BINARY = 32,      /* a message whose content is not text */
    CHANGE_SNAPSHOT = 64,    /* of the copy: its begin, reload, rows and commit */
    CHANGE_LOOSE =
        128, /* an insert whose row may be there already, or a delete whose row may not */
    CHANGE_JOINS = 256,  /* a schema change that makes a table captured, without its rows */
    CHANGE_LEAVES = 512, /* one after which it is no longer captured */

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
    uint32_t old_oid; /* of each row, in a table WITH OIDS; else 0 */
    uint32_t new_oid;
    struct wc_bytes prefix;  /* a message's; of a commit, the part that its cursor is of */
    struct wc_bytes content; /* a message's; of a commit, its cursor, or empty where lsn is that */
};

#endif
