/* What the rules say of a PostgreSQL source's present tables, for code that asks it in SQL. */
#ifndef WALCAP_POSTGRES_RULED_TABLES_H
#define WALCAP_POSTGRES_RULED_TABLES_H

#include "model/rules/ruling.h"
#include "pg.h"

struct ruled_relation {
    struct table_def *def; /* with all its ancestors as inherited ones, and without a key */
    struct ruling *ruling; /* NULL if no rule is about it */
    bool is_view;          /* a materialized one */
};

/* Tables, partitioned tables and materialized views, by OID. All zeros is an empty list. */
struct ruled_tables {
    struct ruled_relation *items;
    size_t count;
};

/* Asks nothing unless a rule is about columns or rows. Release out in any case. */
WC_MUST_CHECK enum wc_status ruled_tables_read(struct pg *pg, const struct rules *rules,
                                               struct ruled_tables *out, struct wc_error *err);

void ruled_tables_release(struct ruled_tables *tables);

/* NULL if there is none. */
const struct ruled_relation *ruled_tables_find(const struct ruled_tables *tables, uint32_t oid);

enum hiding ruled_tables_hiding(const struct ruled_tables *tables, uint32_t oid, uint32_t number);

/* The type that a mask gives the column at that place, if it is another. The caller frees it. */
char *ruled_relation_new_type(const struct ruled_relation *table, size_t place);

/*
 * The list that queries get: JSON with an object for each hidden column, and with num 0
 * for each filtered table. Each has rel, num, how (hash, text, null, excluded or where), new_type,
 * and is_new, which says that the destination's rows are not yet under the table's rules. It has no
 * text of the user's. The caller frees it.
 */
char *ruled_tables_list(const struct ruled_tables *tables);

/* Appends one such object to an open array. NOT_HIDDEN stands for a filter. */
void hidden_list_put(struct wc_buf *json, uint32_t oid, uint16_t number, enum hiding hiding,
                     const char *new_type, bool is_new);

#endif
