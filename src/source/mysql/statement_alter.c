/* The clauses of ALTER TABLE. */
#include <stdlib.h>

#include "base/caseless.h"
#include "statement.h"

enum { MODE_STRICT = 3 << 21 };

struct reading {
    struct statement *statement;
    struct lexer *lexer;
    struct alter alter;
    struct table_def *new_name;
    struct table_def *partner;    /* with which it exchanges rows */
    bool partner_is_dropped;      /* it becomes a partition */
    bool partner_is_created;      /* a partition becomes it */
    struct string_list redefined; /* the columns whose defaults it sets or drops */
};

/* Lent until the next is added. */
static struct clause *
add_clause(struct reading *reading, bool conditional)
{
    struct alter *alter = &reading->alter;
    alter->clauses = wc_realloc(alter->clauses, ++alter->count * sizeof *alter->clauses);
    alter->clauses[alter->count - 1] = (struct clause){.conditional = conditional};
    return &alter->clauses[alter->count - 1];
}

static void
read_definition(struct reading *reading, struct clause *clause)
{
    clause->column.name = lexer_take_text(reading->lexer);
    statement_read_column(reading->statement, clause);
    reading->alter.changes_key |= clause->primary;
    reading->alter.adds_unique |= clause->unique;
}

static void
read_added_key(struct reading *reading)
{
    for (; !lexer_ends_clause(reading->lexer); lexer_skip(reading->lexer)) {
        reading->alter.changes_key |= lexer_sees(reading->lexer, "PRIMARY KEY");
        reading->alter.adds_unique |= lexer_sees(reading->lexer, "UNIQUE");
    }
}

static void
read_additions(struct reading *reading)
{
    struct lexer *lexer = reading->lexer;
    bool conditional = lexer_takes(lexer, "IF NOT EXISTS");
    bool listed = lexer_takes(lexer, "(");
    do {
        if (lexer_sees(lexer, KEY_WORDS))
            read_added_key(reading);
        else
            read_definition(reading, add_clause(reading, conditional));
    } while (listed && lexer_takes(lexer, ","));
    if (listed)
        lexer_takes(lexer, ")");
}

static struct clause *
read_old_name(struct reading *reading)
{
    struct clause *clause = add_clause(reading, lexer_takes(reading->lexer, "IF EXISTS"));
    clause->old_name = lexer_take_text(reading->lexer);
    return clause;
}

static void
read_change(struct reading *reading, bool renames)
{
    lexer_takes(reading->lexer, "COLUMN");
    struct lexer at_name = *reading->lexer;
    lexer_takes(&at_name, "IF EXISTS");
    struct clause *clause = read_old_name(reading);
    if (!renames)
        *reading->lexer = at_name;
    read_definition(reading, clause);
}

static void
read_drop(struct reading *reading)
{
    struct lexer *lexer = reading->lexer;
    if (lexer_takes(lexer, "INDEX|KEY|CONSTRAINT")) {
        lexer_takes(lexer, "IF EXISTS");
        reading->alter.changes_key |= lexer_sees(lexer, PRIMARY_NAME);
        reading->alter.drops_index = true;
    } else if (lexer_takes(lexer, "PRIMARY KEY")) {
        reading->alter.changes_key = true;
    } else if (!lexer_sees(lexer, KEY_WORDS "|PERIOD IF")) {
        lexer_takes(lexer, "COLUMN");
        read_old_name(reading);
    }
}

static void
read_rename(struct reading *reading)
{
    struct lexer *lexer = reading->lexer;
    if (lexer_takes(lexer, "COLUMN")) {
        struct clause *clause = read_old_name(reading);
        lexer_takes(lexer, "TO");
        clause->column.name = lexer_take_text(lexer);
        clause->only_renames = true;
    } else if (!lexer_sees(lexer, "INDEX|KEY")) {
        lexer_takes(lexer, "TO|AS|=");
        table_def_free(reading->new_name);
        reading->new_name = statement_take_table(reading->statement);
    }
}

/* Rows also leave or enter the other table that such a clause may name. */
static void
read_partitions(struct reading *reading)
{
    struct lexer *lexer = reading->lexer;
    bool reorganizes = lexer_sees(lexer, "REORGANIZE");
    reading->partner_is_dropped = lexer_sees(lexer, "CONVERT TABLE");
    reading->partner_is_created = lexer_sees(lexer, "CONVERT PARTITION");
    reading->alter.hides_rows |= !reorganizes;
    while (lexer->kind != TOKEN_END) {
        /* The rows of a value that no list has any more are dropped. */
        reading->alter.hides_rows |= lexer_sees(lexer, "VALUES IN");
        if (!reading->partner && lexer_takes(lexer, "TABLE"))
            reading->partner = statement_take_table(reading->statement);
        else
            lexer_next(lexer);
    }
}

/* Options need no commas between them. */
static void
read_options(struct reading *reading)
{
    struct lexer *lexer = reading->lexer;
    struct alter *alter = &reading->alter;
    while (!lexer_ends_clause(lexer)) {
        bool keeps_charset = lexer_sees(lexer, "COLLATE DEFAULT|COLLATE = DEFAULT");
        alter->hides_rows |= lexer_sees(lexer, "BLACKHOLE|'BLACKHOLE'|`BLACKHOLE`|UNION");
        alter->hides_shape |= lexer_sees(lexer, "SYSTEM VERSIONING");
        if (!keeps_charset && statement_take_charset(lexer, &alter->charset))
            alter->sets_charset = true;
        else
            lexer_skip(lexer);
    }
}

static void
read_clause(struct reading *reading)
{
    struct lexer *lexer = reading->lexer;
    if (lexer_sees(lexer, "DROP PARTITION|TRUNCATE PARTITION|EXCHANGE PARTITION|CONVERT PARTITION|"
                          "REORGANIZE PARTITION|REPAIR PARTITION|CONVERT TABLE|IMPORT|DISCARD")) {
        read_partitions(reading);
    } else if (lexer_takes(lexer, "ADD SYSTEM VERSIONING|DROP SYSTEM VERSIONING|CONVERT TO")) {
        reading->alter.hides_shape = true;
    } else if (lexer_takes(lexer, "ADD PARTITION|ADD VECTOR INDEX|ADD VECTOR KEY")) {
        return;
    } else if (lexer_takes(lexer, "ADD COLUMN|ADD")) {
        read_additions(reading);
    } else if (lexer_takes(lexer, "DROP")) {
        read_drop(reading);
    } else if (lexer_takes(lexer, "CHANGE")) {
        read_change(reading, true);
    } else if (lexer_takes(lexer, "MODIFY")) {
        read_change(reading, false);
    } else if (lexer_takes(lexer, "RENAME")) {
        read_rename(reading);
    } else if (lexer_takes(lexer, "ALTER COLUMN IF EXISTS|ALTER COLUMN|ALTER IF EXISTS|ALTER")) {
        char *name = lexer_take_text(lexer);
        string_list_add(&reading->redefined, name);
        free(name);
    } else {
        read_options(reading);
    }
}

static void
doubt_redefined_defaults(struct reading *reading)
{
    for (size_t i = 0; i < reading->alter.count; i++) {
        struct clause *clause = &reading->alter.clauses[i];
        for (size_t at = 0; !clause->old_name && at < reading->redefined.count; at++)
            clause->missing_unknown |=
                caseless_equal(clause->column.name, reading->redefined.items[at]);
    }
    string_list_free(&reading->redefined);
}

void
statement_read_alter(struct statement *statement, struct table_def *table, bool ignores)
{
    struct lexer *lexer = &statement->lexer;
    struct reading reading = {
        statement, lexer,
        .alter = {.is_strict = lexer->sql_mode & MODE_STRICT, .hides_rows = ignores}};
    do {
        read_clause(&reading);
        while (!lexer_ends_clause(lexer))
            lexer_skip(lexer);
    } while (lexer_takes(lexer, ","));
    doubt_redefined_defaults(&reading);

    statement_add(statement, EFFECT_ALTER, table, NULL)->alter = reading.alter;
    if (reading.partner)
        statement_add(statement,
                      reading.partner_is_dropped   ? EFFECT_DROP
                      : reading.partner_is_created ? EFFECT_CREATE
                                                   : EFFECT_UNSEEN_ROWS,
                      reading.partner, NULL);
    if (reading.new_name)
        statement_add(statement, EFFECT_RENAME, table_def_copy(table), reading.new_name);
}
