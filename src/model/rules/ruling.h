/* What the rules say of one table's columns and rows. A ruling never changes. */
#ifndef WALCAP_RULING_H
#define WALCAP_RULING_H

#include "model/rules/rules.h"

enum { HASH_TEXT_SIZE = 64 };

struct ruled_column {
    enum hiding hiding;
    const char *text;  /* that masks it */
    bool drops_blanks; /* at its end before it is hashed, as they do not count in its type */
    bool drops_zeros;  /* likewise, after a decimal point */
};

/* One --where. */
struct row_filter {
    const struct rule *rule;
    struct bound_condition *bound; /* NULL if the ruling has a failure */
    uint16_t places[CONDITION_MOST_COLUMNS];
};

/* Columns are counted as in the definition that it was made for. */
struct ruling {
    const struct rules *rules;
    size_t column_count;
    struct ruled_column *columns;
    size_t filter_count;
    struct row_filter *filters; /* a row must meet all */
    bool filters_on_key;        /* they read only columns of the table's unique key */
    bool loses_key;
    bool takes_no_rows;

    /* Why the rules cannot hold for this table, or NULL. It stops only a row that comes. */
    struct wc_error *failure;
};

/* Whether an update or delete cannot be judged by its old key alone. ruling may be NULL. */
static inline bool
ruling_needs_old_rows(const struct ruling *ruling)
{
    return ruling && ruling->filter_count > 0 && !ruling->filters_on_key;
}

/* Whether PostgreSQL does not log those rows either, even at wal_level=logical. */
static inline bool
ruling_needs_pages(const struct ruling *ruling, const struct table_def *table)
{
    return ruling_needs_old_rows(ruling) && table->identity != IDENTITY_FULL;
}

/* Whether a filter names the column in that place. ruling may be NULL. */
bool ruling_filters_by(const struct ruling *ruling, size_t place);

/*
 * For the maker of a ruling that knows of a column under a nondeterministic collation, before it
 * hands the ruling on. That then has a failure, if a filter compares the column.
 */
void ruling_refuse_collation(struct ruling *ruling, size_t place);

/* Which matches become pins. */
enum pinning {
    PIN_NOTHING,
    PIN_NEW_RULES, /* for the source's present tables, when a node is given a rule */
    PIN_ALL,       /* for the tables of a node's stream */
};

/*
 * NULL if no rule is about its columns or rows. table is in UTF-8, and may have dropped columns.
 * Borrows rules, and not table.
 */
struct ruling *ruling_new(const struct rules *rules, const struct table_def *table,
                          enum pinning pinning);

/*
 * For a table whose rows must not pass: they fail with why, or for NULL are dropped. Returns its
 * ruling, which nobody else has yet, or a new one for NULL.
 */
struct ruling *ruling_bar(struct ruling *ruling, const struct rules *rules,
                          const struct table_def *table, const struct wc_error *why);

/* Safe on NULL. */
void ruling_free(struct ruling *ruling);

/*
 * For a source without OIDs, before a ruling is made for after: passes the rules of a table and of
 * its columns on to their new names.
 */
void rules_follow(const struct rules *rules, const struct table_def *before,
                  const struct table_def *after);

/*
 * Where the source does not tell a renamed column from one that was dropped beside a new one: if a
 * hidden column is gone, each new one is hidden in its place. Neither table has dropped columns.
 */
void rules_follow_unsure(const struct rules *rules, const struct table_def *before,
                         const struct table_def *after);

/* Pins what the rules match in the table. */
static inline void
rules_pin(const struct rules *rules, const struct table_def *table)
{
    ruling_free(ruling_new(rules, table, PIN_ALL));
}

/* How a column is hidden. ruling may be NULL. */
static inline enum hiding
ruling_hiding(const struct ruling *ruling, size_t place)
{
    return ruling ? ruling->columns[place].hiding : NOT_HIDDEN;
}

/*
 * Whether a schema change makes the rules take other rows of the table, or hide one of its columns
 * otherwise. It pins neither table.
 */
bool rules_shift(const struct rules *rules, const struct table_def *before,
                 const struct table_def *after);

/* Whether the table has other columns, values or rows under one set of rules than under another. */
bool rules_differ_for(const struct rules *a, const struct rules *b, const struct table_def *table);

/*
 * Whether a schema change makes the rows that were delivered wrong, as when a column gets a name
 * that a mask matches. Each ruling is that of its table, and may be NULL.
 */
bool ruling_voids_rows(const struct ruling *before, const struct table_def *old_table,
                       const struct ruling *after, const struct table_def *new_table);

/* ruled_table.c */

/* The definition that the destination gets, which the caller frees. ruling may be NULL. */
struct table_def *ruling_define(const struct ruling *ruling, const struct table_def *table);

/* The same, by a ruling of its own. */
struct table_def *rules_define(const struct rules *rules, const struct table_def *table);

struct table;

/* Replaces a table's ruling by this one, which may be NULL, and which the table frees. */
void table_take_ruling(struct table *table, struct ruling *ruling);

/* Gives a table its ruling. converter is NULL for one in UTF-8. */
void table_rule(struct table *table, const struct rules *rules, struct converter *converter,
                enum pinning pinning);

/*
 * Sets shape.ruled, by the table's ruling and by the --rename of renames, which may be NULL. Its
 * columns keep their places, so the ones that are left out look like dropped ones.
 */
void table_plan_ruled(struct table *table, const struct rules *renames);

#endif
