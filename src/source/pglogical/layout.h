/*
 * What is known of a published table's columns at one time. pgoutput gives names and types but no
 * column numbers, and the catalog shows only the present; a layout is worked out from both.
 */
#ifndef WALCAP_SOURCE_PGLOGICAL_LAYOUT_H
#define WALCAP_SOURCE_PGLOGICAL_LAYOUT_H

#include "base/entries.h"
#include "pgoutput.h"
#include "postgres/pg.h"

enum layout_flag {
    COLUMN_IN_KEY = 1,
    COLUMN_NOT_NULL = 2,
    COLUMN_GENERATED = 4,
    COLUMN_HAS_DEFAULT = 8,
    COLUMN_UNPUBLISHED = 16, /* only in the catalog's layout */
    COLUMN_DEFERRABLE = 64,  /* of a primary key whose values a transaction can have twice */
};

struct layout_column {
    uint32_t number;
    char *name;
    uint32_t type;
    int32_t typmod;
    uint32_t flags;
    uint32_t primary_place; /* from 1; 0 outside the primary key */
    char *missing;          /* the text that older rows have, or NULL */
};

struct layout {
    uint32_t oid;
    char *schema;
    char *name;
    char *parent_schema; /* of a partition; else NULL */
    char *parent_name;
    enum identity identity;
    size_t count;
    struct layout_column *columns; /* by number, without dropped ones */

    /* What the catalog showed when this was worked out; 0 if the table was gone. */
    uint32_t filenode;
    uint32_t last_number; /* of any column that it ever had */

    uint64_t since; /* of one taken from the catalog: it says nothing of the commits up to here */
};

/* Each is safe on NULL. */
void layout_free(struct layout *layout);
const struct layout_column *layout_column(const struct layout *layout, uint32_t number);

/* Whether a schema change would show nothing between them. */
bool layout_same_shape(const struct layout *a, const struct layout *b);

bool layout_same_columns(const struct layout *a, const struct layout *b);

/* Whether another table has kept its columns, or has had just the same change as this one. */
bool layouts_change_alike(const struct layout *before, const struct layout *after,
                          const struct layout *other_before, const struct layout *other_after);

struct layout *layout_copy(const struct layout *layout);

/* These bytes are stored. */
void layout_pack(const struct layout *layout, struct wc_buf *out);

/* NULL if no such bytes come next. */
struct layout *layout_unpack(struct fields *fields);

/* A field of those bytes. Only one that is not required may be NULL. */
void layout_put_text(struct wc_buf *out, const char *text);
char *layout_take_text(struct fields *fields, bool required);

typedef enum wc_status (*layout_fn)(void *context, struct layout *layout, struct wc_error *err);

/* Hands over the present layouts of the tables that a query gives, by OID. $1 is the publication.
 */
WC_MUST_CHECK enum wc_status layouts_read(struct pg *source, const char *publication,
                                          const char *oids_sql, layout_fn take, void *context,
                                          struct wc_error *err);

/* Makes the catalog's layout what the stream would show. */
void layout_as_published(struct layout *layout);

enum doubt {
    DOUBT_NONE,
    DOUBT_COLUMNS,     /* a rename cannot be told from a drop and an add */
    DOUBT_PUBLICATION, /* a column has joined or left the publication, not the table */
};

struct column_matching {
    struct layout *layout;
    enum doubt doubt;
    const char *column; /* the one in doubt; borrowed from before or layout */
};

/* The layout that a Relation message stands for. before and present may be NULL. */
struct column_matching layout_match_columns(const struct layout *before,
                                            const struct pgoutput_message *relation,
                                            const struct layout *present);

#endif
