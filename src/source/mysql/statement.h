/* What a statement in the binlog does to tables. */
#ifndef WALCAP_SOURCE_MYSQL_STATEMENT_H
#define WALCAP_SOURCE_MYSQL_STATEMENT_H

#include "gtid.h"
#include "lexer.h"
#include "shape.h"

/* What CREATE TABLE or ALTER TABLE says of one column. */
struct clause {
    char *old_name;             /* NULL if the column is added */
    struct column_shape column; /* without a name if it is dropped */
    bool only_renames;
    bool conditional; /* by IF EXISTS or IF NOT EXISTS: the server logs it even if it did nothing */
    bool primary;
    bool unique;
    bool null_in_doubt; /* a TIMESTAMP, of which a setting of the session decides it */
    bool first;
    char *after;
    char *missing; /* as a column_def has these two */
    bool missing_unknown;
};

/* One ALTER TABLE, or CREATE INDEX or DROP INDEX. */
struct alter {
    size_t count;
    struct clause *clauses;
    bool is_strict; /* so that a NULL fails it, and does not become a zero */
    bool sets_charset;
    char *charset;
    bool changes_key;
    bool drops_index;
    bool adds_unique;
    bool hides_shape; /* it has a clause whose effect on the columns is not known */
    bool hides_rows;  /* or whose effect on the rows */
};

enum effect_kind {
    EFFECT_CREATE, /* with shape, or like other */
    EFFECT_ALTER,
    EFFECT_RENAME, /* to other */
    EFFECT_DROP,
    EFFECT_TRUNCATE,
    EFFECT_WRITE,       /* rows changed, and the statement is all that tells of it */
    EFFECT_UNSEEN_ROWS, /* DDL took or brought rows */
    EFFECT_ROUTINE,     /* a stored function wrote somewhere; table is NULL */

    /* Their table has an empty name. */
    EFFECT_DROP_DATABASE,
    EFFECT_DATABASE_CHARSET, /* it is shape's now */
};

struct effect {
    enum effect_kind kind;
    struct table_def *table; /* these two have only names */
    struct table_def *other;
    struct table_shape shape; /* its text has no character set where the database's applies */
    struct alter alter;
};

struct statement {
    struct lexer lexer;
    const char *database; /* the session's */
    enum vendor vendor;
    bool folds_names;      /* lower_case_table_names */
    bool fills_timestamps; /* explicit_defaults_for_timestamp is off */
    uint32_t time;

    bool conditional; /* by IF EXISTS or IF NOT EXISTS of a table */
    size_t effect_count;
    struct effect *effects;
};

/* Reads the lexer's text, and sets the effects. */
void statement_read(struct statement *statement);
void statement_free(struct statement *statement);

/* For the files that read its parts. */

/* Takes over table and other. The effect is lent until the next is added. */
struct effect *statement_add(struct statement *statement, enum effect_kind kind,
                             struct table_def *table, struct table_def *other);
char *statement_take_name(struct statement *statement); /* The caller frees it. */
struct table_def *statement_take_table(struct statement *statement);

/* Passes CHARACTER SET or COLLATE with its name, and sets *charset: to NULL if that is not told. */
bool statement_take_charset(struct lexer *lexer, char **charset);

/* After the table's name, which it takes over. */
void statement_read_alter(struct statement *statement, struct table_def *table, bool ignores);

/* From "type attributes", for a clause whose column has a name. The type stays NULL if in doubt. */
void statement_read_column(struct statement *statement, struct clause *clause);
void clause_free(struct clause *clause);

#define PRIMARY_NAME "`PRIMARY`|\"PRIMARY\""
#define KEY_WORDS "CONSTRAINT|PRIMARY|UNIQUE|INDEX|KEY|FULLTEXT|SPATIAL|FOREIGN|CHECK|PERIOD FOR"

#endif
