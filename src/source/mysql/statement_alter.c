/*
 * The clauses of ALTER TABLE. All of them name columns as they were before it, so drops go first,
 * then changes, then additions, and last the table's new name.
 */
#include <stdlib.h>
#include <strings.h>

#include "shape.h"
#include "statement.h"

enum phase { DROPS, CHANGES, ADDITIONS, RENAMING, PHASES };

struct alteration {
    struct statement *statement;
    const struct table_def *table;
    struct statement phases[PHASES]; /* only their effects */
    bool unfollowed;
    bool conditional; /* the clause that is being read */
};

static struct table_def *
bare_table(const struct alteration *alteration)
{
    return shape_new(alteration->table->schema, alteration->table->name);
}

static struct table_def *
take_column_name(struct alteration *alteration)
{
    struct table_def *table = bare_table(alteration);
    char *name = lexer_take_text(&alteration->statement->lexer);
    shape_add_column(table, name);
    free(name);
    return table;
}

static struct table_def *
take_column(struct alteration *alteration, bool added)
{
    struct table_def *table = bare_table(alteration);
    alteration->unfollowed |=
        !statement_read_column(alteration->statement, table, added).understood;
    return table;
}

static void
add(struct alteration *alteration, enum phase phase, struct table_def *before,
    struct table_def *after)
{
    struct statement *list = &alteration->phases[phase];
    statement_add(list, EFFECT_SCHEMA, before, after);
    list->effects[list->effect_count - 1].conditional = alteration->conditional;
}

static void
finish_clause(struct lexer *lexer)
{
    while (!lexer_ends_clause(lexer))
        lexer_skip(lexer);
}

static void
read_additions(struct alteration *alteration)
{
    struct lexer *lexer = &alteration->statement->lexer;
    alteration->conditional = lexer_takes(lexer, "IF NOT EXISTS");
    bool listed = lexer_takes(lexer, "(");
    do {
        if (!lexer_sees(lexer, KEY_WORDS))
            add(alteration, ADDITIONS, bare_table(alteration), take_column(alteration, true));
        finish_clause(lexer);
    } while (listed && lexer_takes(lexer, ","));
    if (listed)
        lexer_takes(lexer, ")");
}

static void
read_change(struct alteration *alteration, bool renames)
{
    struct lexer *lexer = &alteration->statement->lexer;
    lexer_takes(lexer, "COLUMN");
    alteration->conditional = lexer_takes(lexer, "IF EXISTS");
    struct lexer at_name = *lexer;
    struct table_def *before = take_column_name(alteration);
    if (!renames)
        *lexer = at_name;
    add(alteration, CHANGES, before, take_column(alteration, false));
}

static void
read_rename(struct alteration *alteration)
{
    struct lexer *lexer = &alteration->statement->lexer;
    if (lexer_takes(lexer, "COLUMN")) {
        alteration->conditional = lexer_takes(lexer, "IF EXISTS");
        struct table_def *before = take_column_name(alteration);
        lexer_takes(lexer, "TO");
        add(alteration, CHANGES, before, take_column_name(alteration));
    } else if (!lexer_sees(lexer, "INDEX|KEY")) {
        lexer_takes(lexer, "TO|AS|=");
        add(alteration, RENAMING, bare_table(alteration),
            statement_take_table(alteration->statement));
    }
}

/* Rows also leave or enter the other table that such a clause may name. */
static void
read_unseen_rows(struct alteration *alteration)
{
    struct statement *statement = alteration->statement;
    statement_add(statement, EFFECT_UNSEEN_ROWS, bare_table(alteration), NULL);
    while (statement->lexer.kind != TOKEN_END)
        if (lexer_takes(&statement->lexer, "TABLE"))
            statement_add(statement, EFFECT_UNSEEN_ROWS, statement_take_table(statement), NULL);
        else
            lexer_skip(&statement->lexer);
}

static void
read_clause(struct alteration *alteration)
{
    struct lexer *lexer = &alteration->statement->lexer;
    alteration->conditional = false;
    if (lexer_sees(lexer, "DROP PARTITION|TRUNCATE PARTITION|EXCHANGE PARTITION|CONVERT PARTITION|"
                          "CONVERT TABLE|IMPORT|DISCARD")) {
        read_unseen_rows(alteration);
    } else if (lexer_takes(lexer, "DROP PRIMARY KEY|DROP INDEX `PRIMARY`|DROP KEY `PRIMARY`|"
                                  "ADD SYSTEM VERSIONING|DROP SYSTEM VERSIONING|"
                                  "CONVERT TO CHARACTER SET BINARY|CONVERT TO CHARSET BINARY")) {
        alteration->unfollowed = true;
    } else if (lexer_takes(lexer, "ADD PARTITION|ADD VECTOR INDEX|ADD VECTOR KEY")) {
        return;
    } else if (lexer_takes(lexer, "ADD COLUMN|ADD")) {
        read_additions(alteration);
    } else if (lexer_takes(lexer, "DROP COLUMN|DROP")) {
        alteration->conditional = lexer_takes(lexer, "IF EXISTS");
        if (!lexer_sees(lexer, KEY_WORDS))
            add(alteration, DROPS, take_column_name(alteration), bare_table(alteration));
    } else if (lexer_takes(lexer, "CHANGE")) {
        read_change(alteration, true);
    } else if (lexer_takes(lexer, "MODIFY")) {
        read_change(alteration, false);
    } else if (lexer_takes(lexer, "RENAME")) {
        read_rename(alteration);
    }
}

/* As in a swap, which cannot be done a column at a time. */
static bool
reuses_a_name(const struct statement *changes)
{
    for (size_t i = 0; i < changes->effect_count; i++)
        for (size_t later = i + 1; later < changes->effect_count; later++)
            if (strcasecmp(changes->effects[i].after->columns[0].name,
                           changes->effects[later].before->columns[0].name) == 0)
                return true;
    return false;
}

/*
 * IF NOT EXISTS asks about the table as it was. So it adds nothing under a name that another clause
 * frees, and if that clause is conditional too, the statement does not tell which of them acted.
 */
static bool
is_void_addition(struct alteration *alteration, const struct effect *addition)
{
    const char *name = addition->after->columns[0].name;
    for (size_t phase = DROPS; phase <= CHANGES && addition->conditional; phase++) {
        for (size_t i = 0; i < alteration->phases[phase].effect_count; i++) {
            const struct effect *other = &alteration->phases[phase].effects[i];
            if (strcasecmp(other->before->columns[0].name, name) == 0 &&
                (phase == DROPS || strcasecmp(other->after->columns[0].name, name) != 0)) {
                alteration->unfollowed |= other->conditional;
                return true;
            }
        }
    }
    return false;
}

static void
remove_void_additions(struct alteration *alteration)
{
    struct statement *additions = &alteration->phases[ADDITIONS];
    size_t kept = 0;
    for (size_t i = 0; i < additions->effect_count; i++) {
        struct effect addition = additions->effects[i];
        if (is_void_addition(alteration, &addition)) {
            table_def_free(addition.before);
            table_def_free(addition.after);
        } else {
            additions->effects[kept++] = addition;
        }
    }
    additions->effect_count = kept;
}

void
statement_read_alter(struct statement *statement, const struct table_def *table)
{
    struct alteration alteration = {.statement = statement, .table = table};
    do {
        read_clause(&alteration);
        finish_clause(&statement->lexer);
    } while (lexer_takes(&statement->lexer, ","));

    remove_void_additions(&alteration);
    if (alteration.unfollowed || reuses_a_name(&alteration.phases[CHANGES])) {
        statement_add(statement, EFFECT_UNFOLLOWED, bare_table(&alteration), NULL);
        for (size_t phase = 0; phase < PHASES; phase++)
            statement_free(&alteration.phases[phase]);
        return;
    }
    for (struct statement *phase = alteration.phases; phase < alteration.phases + PHASES; phase++) {
        for (size_t i = 0; i < phase->effect_count; i++) {
            statement_add(statement, EFFECT_SCHEMA, NULL, NULL);
            statement->effects[statement->effect_count - 1] = phase->effects[i];
        }
        free(phase->effects);
    }
}
