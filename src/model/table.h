/* Makes shapes, and keeps each alive while anything holds it. A table is for one thread. */
#ifndef WALCAP_MODEL_TABLE_H
#define WALCAP_MODEL_TABLE_H

#include "base/arena.h"
#include "shape.h"

struct table {
    struct shape shape; /* first, so that a change's shapes can be cast to their tables */
    bool captured;
    bool lacks_identity; /* the server logs no key of it, and the shape has one that stands in */
    bool needs_names;    /* printing its values reads the catalog */
    uint64_t last_batch; /* the last of the pipeline's batches to hold it */
    struct table_counts *counts; /* its row among the status's counters, once it has one */

    struct converter *converter; /* of its maker, until table_plan_ruled; NULL for UTF-8 */
    void (*free_ruling)(struct ruling *ruling); /* set by table_take_ruling */
    size_t holders;
    struct arena *memory; /* all that the shape's plan points to */
    struct arena *shared; /* the types that it shares with other tables, or NULL */
};

/*
 * A captured table whose values all come as WF_TEXT, with one holder. It borrows nothing from def.
 * Pass it to format_prepare before its changes are printed.
 */
struct table *table_from_def(const struct table_def *def);

struct table *table_hold(struct table *table);

/* Safe on NULL. */
void table_release(struct table *table);

/* The rest is for a source that makes tables from a catalog. */

/* Has one holder, and that many dropped columns. Fill in shape.def, which the table frees. */
struct table *table_new(size_t column_count);

/* The same, with a definition that it takes over. */
struct table *table_around(struct table_def *def);

/* Plans a column whose values all come as WF_TEXT, by its definition alone. */
void table_plan_text_column(struct table *table, size_t index);

/* Each hands memory over to the table, and returns it. table_keep_buf leaves text empty. */
void *table_keep(struct table *table, void *memory);
char *table_keep_buf(struct table *table, struct wc_buf *text);

/* Sets the shape's names from def's. Empties quoted_name. converter is NULL for UTF-8. */
void table_plan_names(struct table *table, struct wc_buf *quoted_name, struct converter *converter);

/*
 * Makes that column one that is not dropped, once its definition has a name and a declared type.
 * Empties quoted_name. type must last as long as the table.
 */
struct column *table_plan_column(struct table *table, size_t index, struct wc_buf *quoted_name,
                                 const struct wf_type *type);

#endif
