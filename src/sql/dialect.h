/* What differs between SQL engines, as text: no connection is needed. */
#ifndef WALCAP_SQL_DIALECT_H
#define WALCAP_SQL_DIALECT_H

#include "model/definition.h"

enum engine { ENGINE_POSTGRESQL, ENGINE_COCKROACHDB, ENGINE_MYSQL, ENGINE_MARIADB, ENGINE_SQLITE };

/* Under this sql_mode, MySQL refuses what does not fit, and keeps a 0 in a serial column. */
#define MYSQL_STRICT_MODE "STRICT_ALL_TABLES,NO_AUTO_VALUE_ON_ZERO,NO_ENGINE_SUBSTITUTION"

struct dialect {
    enum engine engine;
    const char *name;
    bool has_schemas;
    bool transactional_ddl;      /* else DDL commits the open transaction */
    bool transactional_truncate; /* else a table is emptied with DELETE */
    bool one_writer;             /* a second connection that writes would only wait */
    const char *key_text_type;   /* of walcap's own tables: text in a key, */
    const char *long_text_type;  /* and text of any length */
    const char *exact_collation; /* MySQL's, under which only the same text is equal */
};

const struct dialect *dialect_of(enum engine engine);
bool dialect_is_postgresql(const struct dialect *dialect); /* or CockroachDB */
bool dialect_is_mysql(const struct dialect *dialect);      /* or MariaDB */

/* Each appends quoted text. schema is left out if it is NULL or the engine has none. */
void dialect_put_name(const struct dialect *dialect, const char *name, struct wc_buf *out);
void dialect_put_table(const struct dialect *dialect, const char *schema, const char *name,
                       struct wc_buf *out);
void dialect_put_string(const struct dialect *dialect, struct wc_bytes text, struct wc_buf *out);

/*
 * The type that holds the column's values here. key_width is how many columns the primary key has,
 * or 0 if this is not one of them: MySQL's keys share a few thousand bytes.
 */
void dialect_put_type(const struct dialect *dialect, const struct column_def *column,
                      size_t key_width, struct wc_buf *out);

/*
 * A literal for text, a value of the source's column, that the target's column stores exactly.
 * WC_REJECTED if it would be rounded or cut. A NULL target stands for dialect_put_type's column.
 */
WC_MUST_CHECK enum wc_status dialect_put_value(const struct dialect *dialect,
                                               const struct column_def *source,
                                               const struct column_def *target,
                                               struct wc_bytes text, struct wc_buf *out,
                                               struct wc_error *err);

/*
 * Appends a form of a value that is the same for a source's value and for what the target's column
 * holds once it has that value. text is the target's, from db_scan, if of_target.
 */
void dialect_put_comparable(const struct column_def *source, const struct column_def *target,
                            bool of_target, struct wc_bytes text, struct wc_buf *out);

#endif
