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

struct db_request;

/* An engine's connection. Most members do the work of the db_ function of their name. */
struct driver {
    /* Sets *out even when it fails, for the caller to close. */
    enum wc_status (*open)(const struct db_request *request, struct db **out, struct wc_error *err);
    void (*close)(struct db *db);

    /* take and matched may be NULL. */
    enum wc_status (*run)(struct db *db, const char *sql, const char *const *params, db_row_fn take,
                          void *context, uint64_t *matched, struct wc_error *err);
    enum wc_status (*begin)(struct db *db, struct wc_error *err);
    enum wc_status (*commit)(struct db *db, struct wc_error *err);
    void (*rollback)(struct db *db);

    /* These three are NULL where statements are not pipelined. */
    bool (*can_pipeline)(const struct db *db);
    enum wc_status (*queue_for_one_row)(struct db *db, const char *sql, const char *const *params,
                                        struct wc_error *err);
    enum wc_status (*settle)(struct db *db, struct wc_error *err);

    enum wc_status (*act_as_replica)(struct db *db, bool *done, struct wc_error *err);
    bool (*is_duplicate)(struct db *db, const struct wc_error *err);
    void (*free_statement)(struct db *db, void *handle); /* NULL if it prepares none */

    /* Adds the columns and the primary key to a table that has its names. */
    enum wc_status (*describe)(struct db *db, struct table_def *table, struct wc_error *err);
    /* Both may be NULL. A table has the same index in each list. */
    enum wc_status (*preload)(struct db *db, const struct string_list *schemas,
                              const struct string_list *names, struct wc_error *err);
    void (*forget_preloaded)(struct db *db);
    const char *tables_sql; /* gives schema and name; $1 is only_read */
    /* In place of tables_sql, where the driver has the names already. */
    void (*list_tables)(struct db *db,
                        void (*visit)(void *context, const char *schema, const char *name),
                        void *context);
    enum wc_status (*scan)(struct db *db, const struct table_def *table, const char *where,
                           db_row_fn take, void *context, struct wc_error *err);
    enum wc_status (*copy_subject)(struct db *db, const struct table_def *table, const char **sql,
                                   struct wc_error *err);

    /* Learns what else it must know of the target's table. May be NULL. */
    enum wc_status (*bind)(struct db *db, struct binding *binding, struct wc_error *err);

    /* Adds to *matched. */
    enum wc_status (*write)(const struct binding *binding, struct db *db, const struct write *write,
                            size_t *matched, struct wc_error *err);
    /* Adds to *found if binding_is_ambiguous. The binding has a column outside its key. */
    enum wc_status (*find_ambiguous)(const struct binding *binding, struct db *db,
                                     const struct write *write, size_t *found,
                                     struct wc_error *err);
    enum wc_status (*empty)(const struct binding *const *bindings, size_t count, struct db *db,
                            struct wc_error *err);

    /* For bindings that bind has marked takes_copy, these take lines of COPY's text as they are. */
    enum wc_status (*load_begin)(const struct binding *binding, struct db *db,
                                 struct wc_error *err);
    enum wc_status (*load)(struct db *db, struct wc_bytes lines, struct wc_error *err);
    enum wc_status (*load_end)(const struct binding *binding, struct db *db, struct wc_error *err);

    /* Where the dialect counts_writes: see binding_count_written. */
    enum wc_status (*count_written)(const struct binding *binding, struct db *db,
                                    const struct row_change *changes, size_t count, size_t *written,
                                    struct wc_error *err);
};

struct db {
    const struct driver *driver;
    const struct dialect *dialect;
    const char *label;
    struct pg *pg; /* NULL unless the dialect uses_libpq */
    char *name;
    char *only_schema; /* that all tables go to; NULL where each keeps its source's */
    char *own_schema;
    struct string_list opening; /* the statements that each transaction starts with */
    bool only_read;             /* a source, or a side of verify: describe tells more there */
    bool shortens_names;        /* as the source may have longer ones; see names.h */
    struct string_list aliases;
    const struct rules *rules;     /* whose --rename holds; NULL unless it is a target */
    struct kept_names *kept_names; /* that places.c has lent */
    struct preloaded *preloaded;   /* the driver's */
    bool lost;
    bool is_replica;
    bool is_pipelined;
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
    const struct settings *settings;
    const struct dialect *dialect;         /* by the URI */
    const struct dialect *const *dialects; /* all of them, and then NULL */
};

/*
 * For a driver that serves several engines, once it has connected: gives db the dialect whose name
 * starts product, which is what the server calls itself.
 */
void db_identify(struct db *db, const struct db_request *request, const char *product);

/* escapes gives the letter that follows a backslash in place of a byte; it may be NULL. */
void put_quoted(struct wc_bytes text, uint8_t quote, const char *escapes, struct wc_buf *out);

/* Whether set, which has a place for each byte, marks one of text. */
bool has_any_byte(struct wc_bytes text, const char *set);

/* The usual choices for a dialect's put_name and put_on_conflict. */
void put_in_double_quotes(const char *name, struct wc_buf *out);
void put_in_backticks(const char *name, struct wc_buf *out);
void put_on_conflict(const char *key, const char *column, struct wc_buf *out);

/* A dialect's dlq_tables_sql, where information_schema is quick. */
#define STANDARD_DLQ_TABLES_SQL                                                                    \
    "SELECT table_name FROM information_schema.columns"                                            \
    " WHERE table_schema = $1 AND column_name = 'new_key_digest'"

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
    bool loads_as_is;        /* a source's lines need neither a check nor a change */
    bool has_foreign_values; /* unless they have one of another engine's that PostgreSQL lacks */
    bool has_dates;

    /* The columns that tell equal rows apart, where the engine has no ctid. */
    char *row_id;

    /* PostgreSQL's. */
    bool is_plain;      /* an ordinary table, so that ONLY leaves out those that inherit from it */
    bool takes_copy;    /* it is no view, and has no row security */
    bool is_referenced; /* by a foreign key */
    bool fires;         /* triggers or other functions of the user's */
    bool key_is_indexed;
    bool has_other_keys; /* a unique index or an exclusion constraint besides the primary key */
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

/* Whether an update gives the column a new value. One that the key has already is not new. */
bool binding_sets(const struct bound_column *column, const struct row_change *change);

#endif
