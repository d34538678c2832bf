/*
 * A shape is a table's definition at one time, with the plan by which its rows are read and
 * printed. Changes refer to shapes, and a shape never changes once one has. table.h makes and frees
 * them.
 */
#ifndef WALCAP_MODEL_SHAPE_H
#define WALCAP_MODEL_SHAPE_H

#include "definition.h"

/* What only a catalog tells of a column. */
struct column_details {
    const char *full_type;   /* with an extension's modifiers too */
    const char *domain_base; /* the type that a domain was declared over; else NULL */
    const char *typname;     /* the type's own name in pg_type, such as int4 */
    const char *domain_base_typname;
    uint32_t domain_base_oid;
    const char *root_type;    /* the one under all domains, with the modifiers that hold */
    const char *labels;       /* of an enum or an array of one, in their order, joined by commas */
    const char *default_text; /* as pg_get_expr prints it; NULL for none */
    const char *gap;          /* why its default cannot be printed; else NULL */
    bool domain_not_null;
    bool in_deferrable_primary;
    uint16_t unique_place; /* from 1, in the unique index whose name sorts first; else 0 */
};

/* The plan for one column: what is needed for each of its values, close together. */
struct column {
    const struct column_def *def;
    const struct wf_type *type; /* NULL for a dropped column */
    bool is_dropped;            /* it only takes up room in a tuple */
    bool has_values;            /* it is neither dropped nor virtual */

    /* The format's own, from its prepare. */
    int style;
    struct wc_buf label;

    const char *quoted_name;
    const char *utf8_name;                /* NULL for a dropped column */
    const struct wc_error *missing_error; /* why def->missing_unknown is set; else NULL */
    const struct column_details *details; /* NULL without a catalog, or if the format needs none */
};

struct shape {
    /*
     * As the source stores the table: text is in the source's encoding, and there are also virtual
     * columns, and dropped ones with a number alone. table_def_from_shape gives the usual kind.
     */
    struct table_def def;

    struct column *columns;     /* one for each of def's */
    struct wf_storage *storage; /* likewise */
    struct wc_buf label;        /* the format's own, from its prepare */

    bool is_view;     /* a materialized one */
    bool is_unlogged; /* so its rows are not in the WAL */

    const char *quoted_name; /* with the schema, in the source's encoding */

    /* See model/rules/ruling.h. Each is NULL where no rule calls for it. */
    struct ruling *ruling;
    struct shape *ruled;               /* that formats get in place of this one */
    const struct wc_error *name_error; /* why --rename cannot hold for it */

    /* These are in UTF-8. */
    const char *log_name; /* as quoted_name */
    const char *utf8_schema;
    const char *utf8_name;
    const char *pattern; /* matches this table alone */
};

/* How a maker of shapes has them prepared for a format, without knowing formats. */
struct shape_planner {
    bool needs_details;
    void (*prepare)(const void *context, struct shape *shape);
    const void *context;
};

/*
 * The definition in UTF-8, with only the columns that have values, so that its indexes are not the
 * shape's. converter is NULL for a shape that is in UTF-8 already. The caller frees it.
 */
struct table_def *table_def_from_shape(const struct shape *shape, struct converter *converter);

/* Whether the names, columns and key are the same, so that no schema change is to be printed. */
bool shapes_equal(const struct shape *a, const struct shape *b);

/* Compares types, the primary key and parents too, for a format that replicates the schema. */
bool shapes_define_the_same(const struct shape *a, const struct shape *b);

#endif
