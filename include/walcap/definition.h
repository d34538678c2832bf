/* A table as any engine sees it: in UTF-8, owning its memory, and apart from any WAL or catalog. */
#ifndef WALCAP_DEFINITION_H
#define WALCAP_DEFINITION_H

#include "walcap/change.h"
#include "walcap/encoding.h"
#include "walcap/settings.h"

/* PostgreSQL's types are the common language: another engine's type is told as the nearest. */
enum type_family {
    FAMILY_OTHER, /* known only by its text */
    FAMILY_BOOL,
    FAMILY_INT2,
    FAMILY_INT4,
    FAMILY_INT8,
    FAMILY_FLOAT4,
    FAMILY_FLOAT8,
    FAMILY_NUMERIC,
    FAMILY_TEXT,
    FAMILY_VARCHAR,
    FAMILY_CHAR,
    FAMILY_BYTEA,
    FAMILY_DATE,
    FAMILY_TIME,
    FAMILY_TIMETZ,
    FAMILY_TIMESTAMP,
    FAMILY_TIMESTAMPTZ,
    FAMILY_INTERVAL,
    FAMILY_UUID,
    FAMILY_JSON,
    FAMILY_JSONB,
    FAMILY_BIT,
    FAMILY_VARBIT,
    FAMILY_ENUM,
    FAMILY_ARRAY,
};

struct column_def {
    char *name;
    uint16_t number;         /* outlasts a rename */
    char *type;              /* as PostgreSQL spells it, with modifiers */
    char *native_type;       /* as the engine that it came from spells it; NULL for PostgreSQL */
    enum type_family family; /* of the type under any domains */
    int32_t precision; /* digits, characters, bits or fractional digits of a second; -1 if open */
    int32_t scale;     /* of a numeric with a precision */
    struct string_list labels; /* an enum's */
    bool not_null;
    bool generated; /* the engine computes it */
    bool is_virtual;
    char *missing; /* the text that rows older than the column have, or NULL */
};

struct table_def {
    char *schema;
    char *name;
    char *parent_schema; /* of a partition's parent; else NULL */
    char *parent_name;
    uint32_t oid;        /* 0 where the source has none */
    size_t column_count; /* without dropped ones */
    struct column_def *columns;
    size_t key_count; /* what updates and deletes find their row by; indexes into columns */
    uint16_t *key;
    bool key_is_unique;   /* false where the key is the whole row, which may have twins and NULLs */
    size_t primary_count; /* the primary key, in its own order */
    uint16_t *primary;
};

/* Leaves out dropped columns, so its indexes are not the shape's. Names go through converter. */
struct table_def *table_def_from_shape(const struct shape *shape, struct converter *converter);

struct table_def *table_def_copy(const struct table_def *def);
bool table_def_equal(const struct table_def *a, const struct table_def *b);
void table_def_free(struct table_def *def);

/* -1 if it has none of that name. */
int table_def_find(const struct table_def *def, const char *column);

/* Sets type, family, precision and scale from PostgreSQL's spelling, such as numeric(10,2). */
void column_def_set_type(struct column_def *column, const char *type);

#endif
