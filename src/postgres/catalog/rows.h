/* Rows of PostgreSQL's catalogs, cut down to the columns that decoding needs. */
#ifndef WALCAP_POSTGRES_CATALOG_ROWS_H
#define WALCAP_POSTGRES_CATALOG_ROWS_H

#include "base/entries.h"

/* These numbers are stored, as are those of the columns below. */
enum catalog_id {
    PG_CLASS,
    PG_ATTRIBUTE,
    PG_TYPE,
    PG_NAMESPACE,
    PG_ENUM,
    PG_INDEX,
    PG_RANGE,
    PG_INHERITS,
    PG_PROC,
    PG_OPERATOR,
    PG_TS_CONFIG,
    PG_TS_DICT,
    PG_COLLATION,
    PG_AUTHID,
    PG_ATTRDEF,
    PG_DATABASE,
    CATALOGS,
};

/*
 * OID and PART are the key. Columns, defaults, indexes and parents are parts of their table, and
 * labels of their enum; PART is 0 elsewhere.
 */
enum { ROW_OID, ROW_PART, ROW_NAMESPACE, ROW_NUMBERS = 14 };
enum {
    CLASS_FILENODE = 3,
    CLASS_TABLESPACE,
    CLASS_KIND,
    CLASS_PERSISTENCE,
    CLASS_IDENTITY,
    CLASS_REWRITE,
    CLASS_ACCESS_METHOD,
};
enum {
    ATTRIBUTE_TYPE = 3,
    ATTRIBUTE_TYPMOD,
    ATTRIBUTE_LEN,
    ATTRIBUTE_ALIGN,
    ATTRIBUTE_NOT_NULL,
    ATTRIBUTE_DROPPED,
    ATTRIBUTE_GENERATED,
    ATTRIBUTE_MISSING,     /* enum missing */
    ATTRIBUTE_FINGERPRINT, /* see catalog_fingerprint */
    ATTRIBUTE_COLLATION,   /* 0 too where an earlier release stored the row */
};
enum {
    TYPE_LEN = 3,
    TYPE_ALIGN,
    TYPE_KIND,
    TYPE_DELIMITER,
    TYPE_STORAGE,
    TYPE_ELEMENT,
    TYPE_RELATION,
    TYPE_BASE,
    TYPE_OUTPUT,
    TYPE_TYPMOD,
    TYPE_NOT_NULL,
};
enum { ENUM_ORDER = 3 }; /* the bits of a float */
enum {
    INDEX_PRIMARY = 3,
    INDEX_IDENTITY,
    INDEX_IMMEDIATE,
    INDEX_VALID,
    INDEX_KEY_COUNT,
    INDEX_UNIQUE,
    INDEX_WHOLE, /* it is known not to be partial */
};
enum { RANGE_SUBTYPE = 3, RANGE_MULTIRANGE };
enum { PROC_LANGUAGE = 3 };
enum { OPERATOR_LEFT = 3, OPERATOR_RIGHT };
enum { COLLATION_ENCODING = 3, COLLATION_NONDETERMINISTIC };

/* What a column's value holds for rows older than the column. SQL shows only its text. */
enum missing { MISSING_NULL, MISSING_STORED, MISSING_TEXT };

enum { PG_CATALOG_OID = 11, FIRST_USER_OID = 16384 };

/* The kinds of relation whose columns are kept: those that can be a column's type. */
#define KINDS_WITH_COLUMNS "rpmcfv"

struct row {
    enum catalog_id catalog;
    uint32_t n[ROW_NUMBERS];
    const char *name;      /* in the database's encoding; empty where the catalog has none */
    struct wc_bytes list;  /* u32s: an index's columns, or a function's argument types */
    struct wc_bytes value; /* a column's missing value, a default's tree, or a C symbol */
    struct row *next[2];   /* in the catalog's indexes */
};

/* A copy in one allocation, for free(). A NUL follows its value. */
struct row *row_copy(const struct row *row);

bool row_same_key(const struct row *a, const struct row *b);
bool row_equal(const struct row *a, const struct row *b);

/* Whether its name or schema differs. False if either is NULL. */
bool row_changes_name(const struct row *before, const struct row *after);

/* Appends a field. NULL gives an empty one. */
void row_put(struct wc_buf *out, const struct row *row);

/* Reads such a field into *out, which borrows from it. NULL if it is empty or broken. */
const struct row *row_take(struct fields *fields, struct row *out);

#endif
