#include "statement.h"

#include <stdlib.h>
#include <strings.h>

#include "shape.h"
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
    struct table_def *table;
    struct string_list key;
    bool understood;
};

static void
read_key(struct lexer *lexer, struct creation *creation)
{
    for (; !lexer_ends_clause(lexer); lexer_skip(lexer)) {
        if (!lexer_sees(lexer, "PRIMARY KEY"))
            continue;
        skip_to(lexer, "(");
        for (struct lexer list = *lexer; lexer_takes(&list, "(|,"); skip_to(&list, ",|)")) {
            char *name = lexer_take_text(&list);
            string_list_add(&creation->key, name);
            free(name);
        }
    }
}

static void
read_elements(struct statement *statement, struct creation *creation)
{
    struct table_def *table = creation->table;
    while (creation->understood && lexer_takes(&statement->lexer, "(|,")) {
        if (lexer_sees(&statement->lexer, KEY_WORDS)) {
            read_key(&statement->lexer, creation);
            continue;
        }
        struct column_traits traits = statement_read_column(statement, table, false);
        creation->understood = traits.understood && table->column_count < MAX_FIELDS;
        if (traits.primary)
            string_list_add(&creation->key, table->columns[table->column_count - 1].name);
    }
}

static bool
set_key(struct table_def *table, const struct string_list *names)
{
    uint16_t *key = wc_alloc((names->count + 1) * sizeof *key);
    size_t count = 0;
    for (size_t i = 0; i < names->count; i++)
        for (size_t column = 0; column < table->column_count && count == i; column++)
            if (strcasecmp(table->columns[column].name, names->items[i]) == 0)
                key[count++] = (uint16_t)column;
    shape_set_key(table, key, count);
    free(key);
    return count == names->count;
}

/* Where the statement does not tell all that a table map would, the first row has to. */
static void
read_create(struct statement *statement, bool replaces)
{
    static const char binary_default[] = "CHARSET = BINARY|CHARSET BINARY|SET = BINARY|SET BINARY|"
                                         "COLLATE = BINARY|COLLATE BINARY";
    struct lexer *lexer = &statement->lexer;
    statement->may_exist = lexer_takes(lexer, "IF NOT EXISTS");
    struct creation creation = {.table = statement_take_table(statement)};
    if (replaces)
        statement_add(statement, EFFECT_SCHEMA, table_def_copy(creation.table), NULL);
    /* In row format the server logs its columns instead, and then the rows. */
    if (has_ahead(*lexer, "SELECT|VALUES ROW|VALUES (|AS TABLE|) TABLE") ||
        lexer_sees(lexer, "TABLE")) {
        statement_add(statement, EFFECT_WRITE, creation.table, NULL);
        return;
    }
    creation.understood = !lexer_sees(lexer, "( LIKE") && !has_ahead(*lexer, binary_default) &&
                          !has_ahead(*lexer, "SYSTEM VERSIONING|SEQUENCE = 1");
    bool has_unique = has_ahead(*lexer, "UNIQUE|SERIAL");
    read_elements(statement, &creation);
    /* Without a primary key, the server may take a unique one for it. */
    creation.understood &= creation.key.count > 0 || !has_unique;
    if (creation.understood && creation.table->column_count > 0 &&
        set_key(creation.table, &creation.key))
        statement_add(statement, EFFECT_SCHEMA, NULL, creation.table);
    else
        statement_add(statement, EFFECT_CREATE, creation.table, NULL);
    string_list_free(&creation.key);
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
    lexer_takes(&statement->lexer, "IF EXISTS");
    do {
        struct table_def *before = statement_take_table(statement);
        skip_wait(&statement->lexer);
        lexer_takes(&statement->lexer, "TO");
        statement_add(statement, EFFECT_SCHEMA, before, statement_take_table(statement));
    } while (lexer_takes(&statement->lexer, ","));
}

static void
read_alter(struct statement *statement)
{
    struct lexer *lexer = &statement->lexer;
    lexer_takes(lexer, "ONLINE");
    bool drops_twins = lexer_takes(lexer, "IGNORE");
    lexer_takes(lexer, "ONLINE");
    if (!lexer_takes(lexer, "TABLE"))
        return;
    lexer_takes(lexer, "IF EXISTS");
    struct table_def *table = statement_take_table(statement);
    skip_wait(lexer);
    statement_add(statement, drops_twins ? EFFECT_UNSEEN_ROWS : EFFECT_TOUCH, table, NULL);
    statement_read_alter(statement, table);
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
        lexer_takes(lexer, "IF EXISTS");
        do
            add_table(statement, EFFECT_SCHEMA);
        while (lexer_takes(lexer, ","));
    } else if (lexer_takes(lexer, "RENAME TABLE|RENAME TABLES")) {
        read_renames(statement);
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
