/* What a statement in the binlog does to tables. */
#ifndef WALCAP_SOURCE_MYSQL_STATEMENT_H
#define WALCAP_SOURCE_MYSQL_STATEMENT_H

#include "gtid.h"
#include "lexer.h"
#include "model/definition.h"

enum effect_kind {
    EFFECT_SCHEMA, /* as a schema change has them: whole if before is NULL, else partial */
    EFFECT_TOUCH,  /* it may have changed in a way that the next table map shows */
    EFFECT_CREATE, /* a new table, whose columns only its first table map tells */
    EFFECT_TRUNCATE,
    EFFECT_WRITE,         /* rows changed, and the statement is all that tells of it */
    EFFECT_UNSEEN_ROWS,   /* DDL took or brought rows */
    EFFECT_UNFOLLOWED,    /* a change of shape that cannot be told as a schema change */
    EFFECT_DROP_DATABASE, /* before has only its schema */
    EFFECT_ROUTINE,       /* a stored function wrote somewhere; before is NULL */
};

struct effect {
    enum effect_kind kind;
    struct table_def *before; /* of the other kinds too, the table, without columns */
    struct table_def *after;
    bool conditional; /* a column's clause with IF EXISTS or IF NOT EXISTS: it may have done nothing
                       */
};

struct statement {
    struct lexer lexer;
    const char *database; /* the session's */
    enum vendor vendor;
    bool folds_names;      /* lower_case_table_names */
    bool fills_timestamps; /* explicit_defaults_for_timestamp is off */
    uint32_t time;

    bool may_exist; /* the table that it creates */
    size_t effect_count;
    struct effect *effects;
};

/* Reads the lexer's text, and sets the effects. */
void statement_read(struct statement *statement);
void statement_free(struct statement *statement);

/* For the files that read its parts. */

/* Takes over before and after. */
void statement_add(struct statement *statement, enum effect_kind kind, struct table_def *before,
                   struct table_def *after);
char *statement_take_name(struct statement *statement); /* The caller frees it. */
struct table_def *statement_take_table(struct statement *statement);

/* After the table's name. */
void statement_read_alter(struct statement *statement, const struct table_def *table);

/* What a column's definition says besides its column_def. */
struct column_traits {
    bool understood; /* its type is */
    bool primary;
};

/* Adds a column to table from "name type attributes", with what older rows get if it is added. */
struct column_traits statement_read_column(struct statement *statement, struct table_def *table,
                                           bool added);

#define KEY_WORDS "CONSTRAINT|PRIMARY|UNIQUE|INDEX|KEY|FULLTEXT|SPATIAL|FOREIGN|CHECK|PERIOD FOR"

#endif
