#include "statement.h"

#include <stdlib.h>

#include "table_map.h"

static void
add_table(struct statement *statement, enum effect_kind kind)
{
    statement_add(statement, kind, statement_take_table(statement), NULL);
}

static bool
has_ahead(struct lexer lexer, const char *words)
{
    for (; lexer.kind != TOKEN_END; lexer_next(&lexer))
        if (lexer_sees(&lexer, words))
            return true;
    return false;
}

/* Each table of a join counts as written. */
static void
read_joined_tables(struct statement *statement)
{
    struct lexer *lexer = &statement->lexer;
    bool table_follows = true;
    int depth = 0;
    while (lexer->kind != TOKEN_END && !(depth == 0 && lexer_sees(lexer, "SET|WHERE|ORDER"))) {
        if (lexer_takes(lexer, ",|JOIN|STRAIGHT_JOIN|FROM|USING")) {
            table_follows = true;
        } else if (table_follows && lexer->kind != TOKEN_SYMBOL) {
            add_table(statement, EFFECT_WRITE);
            table_follows = false;
        } else {
            depth += lexer_sees(lexer, "(") - lexer_sees(lexer, ")");
            lexer_next(lexer);
        }
    }
}

static void
skip_to(struct lexer *lexer, const char *words)
{
    while (lexer->kind != TOKEN_END && !lexer_sees(lexer, words))
        lexer_skip(lexer);
}

static bool
read_write(struct statement *statement)
{
    static const char modifiers[] = "LOW_PRIORITY|HIGH_PRIORITY|DELAYED|QUICK|IGNORE|INTO";
    struct lexer *lexer = &statement->lexer;
    if (lexer_sees(lexer, "WITH"))
        skip_to(lexer, "UPDATE|DELETE|SELECT");
    if (lexer_takes(lexer, "SELECT|DO|CALL")) {
        statement_add(statement, EFFECT_ROUTINE, NULL, NULL);
        return true;
    }
    if (lexer_takes(lexer, "LOAD DATA|LOAD XML")) {
        skip_to(lexer, "INTO TABLE");
        lexer_takes(lexer, "INTO TABLE");
        add_table(statement, EFFECT_WRITE);
        return true;
    }
    bool joins = lexer_takes(lexer, "UPDATE|DELETE HISTORY FROM|DELETE");
    if (!joins && !lexer_takes(lexer, "INSERT|REPLACE"))
        return false;
    while (lexer_takes(lexer, modifiers))
        continue;
    if (joins)
        read_joined_tables(statement);
    else
        add_table(statement, EFFECT_WRITE);
    return true;
}

struct creation {
    struct table_shape shape;
    struct wc_buf uniques; /* a struct string_list for each, in their order */
};

/* After its columns' names comes an empty one if it may be more than an index of those columns. */
static void
read_key(struct lexer *lexer, struct creation *creation)
{
    bool primary = false, unique = false, is_plain = true;
    struct string_list names = {0};
    for (; !lexer_ends_clause(lexer); lexer_skip(lexer)) {
        primary |= lexer_sees(lexer, "PRIMARY KEY");
        unique |= lexer_sees(lexer, "UNIQUE");
        is_plain &= !lexer_sees(lexer, "USING HASH");
        if (!lexer_sees(lexer, "(") || names.count > 0)
            continue;
        for (struct lexer list = *lexer; lexer_takes(&list, "(|,"); skip_to(&list, ",|)")) {
            char *name = lexer_take_text(&list);
            string_list_add(&names, name);
            is_plain &= !lexer_sees(&list, "(");
            free(name);
        }
    }
    for (size_t i = 0; primary && i < names.count; i++)
        string_list_add(&creation->shape.key, names.items[i]);
    if (!is_plain)
        string_list_add(&names, "");
    if (unique)
        wc_buf_put(&creation->uniques, &names, sizeof names);
    else
        string_list_free(&names);
}

static void
read_elements(struct statement *statement, struct creation *creation)
{
    struct table_shape *shape = &creation->shape;
    while (shape->count < MAX_FIELDS && lexer_takes(&statement->lexer, "(|,")) {
        if (lexer_sees(&statement->lexer, KEY_WORDS "|VECTOR INDEX|VECTOR KEY")) {
            read_key(&statement->lexer, creation);
            continue;
        }
        struct clause clause = {.column.name = lexer_take_text(&statement->lexer)};
        statement_read_column(statement, &clause);
        table_shape_insert(shape, shape->count, &clause.column);
        if (clause.primary)
            string_list_add(&shape->key, clause.column.name);
        if (clause.unique) {
            struct string_list names = {0};
            string_list_add(&names, clause.column.name);
            wc_buf_put(&creation->uniques, &names, sizeof names);
        }
        clause_free(&clause);
    }
    shape->is_whole &= shape->count > 0 && lexer_takes(&statement->lexer, ")");
}

/* Without a primary key, the server takes the first plain unique one that has no NULLs for it. */
static void
imply_key(struct table_shape *shape, const struct string_list *unique)
{
    bool is_plain = true;
    for (size_t i = 0; i < unique->count; i++) {
        const struct column_shape *column = table_shape_find(shape, unique->items[i]);
        if (unique->items[i][0] && !(column && column->not_null))
            return;
        is_plain &= column && !column->generated &&
                    !column_shape_is(column, "@(*text|*blob|geometry|var*\\(????*)");
    }
    shape->is_whole &= is_plain;
    shape->key_is_implied = true;
    for (size_t i = 0; i < unique->count; i++)
        string_list_add(&shape->key, unique->items[i]);
}

static void
settle_key(struct creation *creation)
{
    struct table_shape *shape = &creation->shape;
    struct string_list *uniques = (void *)creation->uniques.ptr;
    for (size_t i = 0; i < creation->uniques.len / sizeof *uniques; i++) {
        shape->may_hash = true;
        if (shape->key.count == 0)
            imply_key(shape, &uniques[i]);
        string_list_free(&uniques[i]);
    }
    wc_buf_free(&creation->uniques);
    for (size_t i = 0; i < shape->key.count; i++) {
        struct column_shape *column = table_shape_find(shape, shape->key.items[i]);
        if (column)
            column->not_null = true;
        else
            shape->is_whole = false;
    }
}

/* Of a table or a database. Returns whether any names it. */
static bool
read_options(struct lexer *lexer, char **charset)
{
    bool found = false;
    while (lexer->kind != TOKEN_END)
        if (statement_take_charset(lexer, charset))
            found = true;
        else
            lexer_skip(lexer);
    return found;
}

static void
read_create(struct statement *statement, bool replaces)
{
    struct lexer *lexer = &statement->lexer;
    statement->conditional = lexer_takes(lexer, "IF NOT EXISTS");
    struct table_def *table = statement_take_table(statement);
    if (replaces)
        statement_add(statement, EFFECT_DROP, table_def_copy(table), NULL);
    if (lexer_takes(lexer, "LIKE|( LIKE")) {
        statement_add(statement, EFFECT_CREATE, table, statement_take_table(statement));
        return;
    }
    /* In row format the server logs its columns instead, and then the rows. */
    if (has_ahead(*lexer, "SELECT|VALUES ROW|VALUES (|AS TABLE|) TABLE") ||
        lexer_sees(lexer, "TABLE")) {
        statement_add(statement, EFFECT_CREATE, table, NULL);
        statement_add(statement, EFFECT_WRITE, table_def_copy(table), NULL);
        return;
    }
    struct creation creation = {
        .shape.is_whole = !has_ahead(*lexer, "SYSTEM VERSIONING|SEQUENCE = 1"),
    };
    read_elements(statement, &creation);
    settle_key(&creation);
    read_options(lexer, &creation.shape.charset);
    statement_add(statement, EFFECT_CREATE, table, NULL)->shape = creation.shape;
}

static void
skip_wait(struct lexer *lexer)
{
    if (lexer_takes(lexer, "WAIT"))
        lexer_next(lexer);
    lexer_takes(lexer, "NOWAIT");
}

static void
read_renames(struct statement *statement)
{
    statement->conditional = lexer_takes(&statement->lexer, "IF EXISTS");
    do {
        struct table_def *before = statement_take_table(statement);
        skip_wait(&statement->lexer);
        lexer_takes(&statement->lexer, "TO");
        statement_add(statement, EFFECT_RENAME, before, statement_take_table(statement));
    } while (lexer_takes(&statement->lexer, ","));
}

static void
read_alter(struct statement *statement)
{
    struct lexer *lexer = &statement->lexer;
    lexer_takes(lexer, "ONLINE");
    bool ignores = lexer_takes(lexer, "IGNORE");
    lexer_takes(lexer, "ONLINE");
    if (!lexer_takes(lexer, "TABLE"))
        return;
    statement->conditional = lexer_takes(lexer, "IF EXISTS");
    struct table_def *table = statement_take_table(statement);
    skip_wait(lexer);
    statement_read_alter(statement, table, ignores);
}

static void
read_index(struct statement *statement, struct alter alter)
{
    struct lexer *lexer = &statement->lexer;
    lexer_takes(lexer, "IF EXISTS|IF NOT EXISTS");
    alter.changes_key = lexer_sees(lexer, PRIMARY_NAME);
    skip_to(lexer, "ON");
    lexer_next(lexer);
    statement_add(statement, EFFECT_ALTER, statement_take_table(statement), NULL)->alter = alter;
}

static void
read_database(struct statement *statement, bool creates)
{
    struct lexer *lexer = &statement->lexer;
    bool may_exist = lexer_takes(lexer, "IF NOT EXISTS");
    char *name = lexer_sees(lexer, "DEFAULT|CHARACTER|CHAR|CHARSET|COLLATE|COMMENT|READ ONLY")
                     ? wc_strdup(statement->database)
                     : statement_take_name(statement);
    char *charset = NULL;
    if (!may_exist && (read_options(lexer, &charset) || creates))
        statement_add(statement, EFFECT_DATABASE_CHARSET, shape_new(name, ""), NULL)
            ->shape.charset = charset;
    free(name);
}

static void
read_tables(struct statement *statement, enum effect_kind kind)
{
    do
        add_table(statement, kind);
    while (lexer_takes(&statement->lexer, ","));
}

void
statement_read(struct statement *statement)
{
    struct lexer *lexer = &statement->lexer;
    while (lexer_takes(lexer, "SET STATEMENT")) {
        skip_to(lexer, "FOR");
        lexer_next(lexer);
    }
    if (lexer_sees(lexer, "ANALYZE") && !has_ahead(*lexer, "TABLE|TABLES"))
        skip_to(lexer, "UPDATE|DELETE|INSERT|REPLACE");
    if (read_write(statement))
        return;

    bool replaces = lexer_sees(lexer, "CREATE OR REPLACE");
    if (lexer_takes(lexer, "TRUNCATE TABLE|TRUNCATE")) {
        add_table(statement, EFFECT_TRUNCATE);
    } else if (lexer_takes(lexer, "CREATE TABLE|CREATE OR REPLACE TABLE")) {
        read_create(statement, replaces);
    } else if (lexer_takes(lexer, "DROP TABLE|DROP TABLES")) {
        statement->conditional = lexer_takes(lexer, "IF EXISTS");
        read_tables(statement, EFFECT_DROP);
    } else if (lexer_takes(lexer, "REPAIR TABLE|REPAIR TABLES")) {
        read_tables(statement, EFFECT_UNSEEN_ROWS);
    } else if (lexer_takes(lexer, "RENAME TABLE|RENAME TABLES")) {
        read_renames(statement);
    } else if (lexer_takes(lexer, "CREATE UNIQUE INDEX")) {
        read_index(statement, (struct alter){.adds_unique = true});
    } else if (lexer_takes(lexer, "CREATE OR REPLACE UNIQUE INDEX")) {
        read_index(statement, (struct alter){.adds_unique = true, .drops_index = true});
    } else if (lexer_takes(lexer, "DROP INDEX|CREATE OR REPLACE INDEX")) {
        read_index(statement, (struct alter){.drops_index = true});
    } else if (lexer_takes(lexer, "CREATE DATABASE|CREATE SCHEMA")) {
        read_database(statement, true);
    } else if (lexer_takes(lexer, "ALTER DATABASE|ALTER SCHEMA")) {
        read_database(statement, false);
    } else if (lexer_takes(lexer, "ALTER")) {
        read_alter(statement);
    } else if (lexer_takes(lexer, "DROP DATABASE|DROP SCHEMA|CREATE OR REPLACE DATABASE|"
                                  "CREATE OR REPLACE SCHEMA")) {
        lexer_takes(lexer, "IF EXISTS");
        char *name = statement_take_name(statement);
        statement_add(statement, EFFECT_DROP_DATABASE, shape_new(name, ""), NULL);
        free(name);
    }
}
