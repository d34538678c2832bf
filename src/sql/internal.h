/* What the drivers of the engines share. */
#ifndef WALCAP_SQL_INTERNAL_H
#define WALCAP_SQL_INTERNAL_H

#include "binding.h"
#include "postgres/pg.h"

/* A statement is sent once its values take this much. */
enum { STATEMENT_BYTES = 1 << 20 };

/* A set of changes of one kind, which is not an upsert. Inserts all give the same columns. */
struct write {
    enum write_op op;
    const struct row_change *changes;
    size_t count;
    bool unless_there; /* of an insert: only the rows whose key is not taken */
};

struct driver {
    void (*close)(struct db *db);

    /* take and matched may be NULL. */
    enum wc_status (*run)(struct db *db, const char *sql, const char *const *params, db_row_fn take,
                          void *context, uint64_t *matched, struct wc_error *err);
    enum wc_status (*begin)(struct db *db, struct wc_error *err);
    enum wc_status (*commit)(struct db *db, struct wc_error *err);
    void (*rollback)(struct db *db);
    enum wc_status (*act_as_replica)(struct db *db, bool *done, struct wc_error *err);
    void (*free_statement)(struct db *db, void *handle); /* NULL if it prepares none */

    /* Adds the columns and the primary key to a table that has its names. */
    enum wc_status (*describe)(struct db *db, struct table_def *table, struct wc_error *err);
    const char *tables_sql; /* gives schema and name; $1 is only_read */
    enum wc_status (*scan)(struct db *db, const struct table_def *table, const char *where,
                           db_row_fn take, void *context, struct wc_error *err);

    /* Learns what else it must know of the target's table. May be NULL. */
    enum wc_status (*bind)(struct db *db, struct binding *binding, struct wc_error *err);

    /* Adds to *matched. */
    enum wc_status (*write)(const struct binding *binding, struct db *db, const struct write *write,
                            size_t *matched, struct wc_error *err);
    enum wc_status (*empty)(const struct binding *const *bindings, size_t count, struct db *db,
                            struct wc_error *err);
};

struct db {
    const struct driver *driver;
    const struct dialect *dialect;
    const char *label;
    char *name;
    char *only_schema; /* that all tables go to; NULL where each keeps its source's */
    char *own_schema;
    char *opening;  /* what each transaction starts with; may be NULL */
    bool only_read; /* a source, or a side of verify: describe tells more there */
    bool lost;
    bool is_replica;
    struct statement *statements;
    size_t statement_limit;
    struct wc_buf sql;
    struct wc_buf scratch;
};

struct db_request {
    const char *label;
    const char *uri;
    const char *schema; /* as [DATABASE.]SCHEMA, or NULL */
    const char *schema_flag;
    int64_t timeout_ms;
    bool only_looks;    /* so that no file is made */
    bool holds_changes; /* the source lets go of what is committed there */
    bool replicates;    /* the command has a replication connection to PostgreSQL */
    const char *source; /* and this is its DSN */
};

/* Each sets *out even when it fails, for the caller to close. */
enum wc_status postgresql_open(const struct db_request *request, struct db **out,
                               struct wc_error *err);
enum wc_status mysql_open(const struct db_request *request, struct db **out, struct wc_error *err);
enum wc_status sqlite_open(const struct db_request *request, struct db **out, struct wc_error *err);

/* False for a NULL text. */
static inline bool
has_prefix(const char *text, const char *prefix)
{
    return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Has the kernel notice within a minute that the other end is gone. */
void socket_keep_alive(int fd);

/* A connection's prepared statements, by their text. NULL if it has none for sql. */
void *statements_find(struct db *db, struct wc_bytes sql);
void statements_add(struct db *db, struct wc_bytes sql, void *handle);

/* Frees those that were used longest ago. */
void statements_trim(struct db *db, size_t keep);

/* For describe: appends a column, which has nothing but its name yet. */
struct column_def *described_column(struct table_def *table, const char *name);

/* For describe: puts the last column at that place, from 1, of the primary key. */
void described_in_primary(struct table_def *table, size_t place);

/* Gathers a row for a db_row_fn: append each value to text, and end it. Zero it first. */
struct fields {
    struct wc_buf text;
    struct wc_buf row;
    size_t start;
};

void fields_end_one(struct fields *fields, bool is_null);
const struct wf_datum *fields_take_row(struct fields *fields);
void fields_free(struct fields *fields);

/* Makes db->sql the query of a scan. put_expression may be NULL. */
typedef void (*expression_fn)(struct wc_buf *out, const char *quoted,
                              const struct column_def *column);
const char *select_rows(struct db *db, const struct table_def *table, expression_fn put_expression,
                        const char *only, const char *where);

/* A value of a row from db_query. NULL reads as false or 0. */
bool field_is_true(const struct wf_datum *field);
long field_number(const struct wf_datum *field);

struct bound_column {
    const struct column_def *source;
    const struct column_def *target;
    size_t index; /* in a source's row */
    char *quoted;
    bool in_key;
    bool is_written;
    bool is_checked; /* else the target takes any text as it is, or refuses it itself */

    /* PostgreSQL's. */
    char *plain_type; /* without domains or modifiers, so that a cast to it cuts nothing */
    char *equals;     /* NULL if the type has no such operator */
    bool is_identity; /* GENERATED ALWAYS AS IDENTITY */
    bool is_indexed;
    bool takes_amounts;  /* money, which is printed anew for the target's lc_monetary */
    bool has_money_part; /* in a composite or a range, where that cannot be done */
    bool is_read_back;   /* the server is asked whether it would print each value as it came */
};

struct binding {
    const struct dialect *dialect;
    struct table_def *source;
    struct table_def *target;
    char *quoted;
    struct bound_column *columns; /* those that are written or find the row */
    size_t column_count;
    bool loads_as_is; /* a source's lines need neither a check nor a change */

    /* CockroachDB's: the columns that tell twins apart, as it has no ctid. */
    char *row_id;

    /* PostgreSQL's. */
    bool is_plain;      /* an ordinary table, so that ONLY leaves out those that inherit from it */
    bool takes_copy;    /* it is no view, and has no row security */
    bool is_referenced; /* by a foreign key */
    bool fires;         /* triggers of the user's */
    bool key_is_indexed;
    struct wf_money_format money; /* where a column takes amounts */
};

/* Refuses a change that lacks its key, or a value to insert. */
enum wc_status binding_check(const struct binding *binding, enum write_op op,
                             const struct row_change *change, struct wc_error *err);

/* Whether the new row has a value to write to the column. */
bool binding_gives(const struct bound_column *column, const struct row_change *change);

/* Appends in parentheses the columns that like gives, or all written ones. Nothing for none. */
void binding_put_columns(const struct binding *binding, const struct row_change *like,
                         struct wc_buf *out);

/* Writing and emptying for MySQL and SQLite, in statements that spell out their values. */
enum wc_status literal_write(const struct binding *binding, struct db *db,
                             const struct write *write, size_t *matched, struct wc_error *err);
enum wc_status literal_empty(const struct binding *const *bindings, size_t count, struct db *db,
                             struct wc_error *err);

/* Whether an update gives the column a new value. One that the key has already is not new. */
bool binding_sets(const struct bound_column *column, const struct row_change *change);

#endif
