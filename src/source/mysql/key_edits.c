#include "key_edits.h"

#include <stdlib.h>
#include <strings.h>

#include "base/caseless.h"
#include "base/text.h"

/* InnoDB names a key after its table, with this and a number. */
#define GENERATED "_ibfk_"

struct reading {
    struct statement statement;
    const char *database;
    char *table;
    bool is_conditional;
    struct key_edits *out;
    struct key_edits last; /* a statement's additions go by the names that it gives */
};

static void
append(struct key_edits *edits, struct key_edit edit)
{
    edits->at = wc_realloc(edits->at, ++edits->count * sizeof *edits->at);
    edits->at[edits->count - 1] = edit;
}

/* Takes over name and new_name. */
static void
add_edit(struct key_edits *edits, enum key_edit_kind kind, const char *table, char *name,
         char *new_name)
{
    append(edits, (struct key_edit){.kind = kind,
                                    .key = {.table = wc_strdup(table), .name = name},
                                    .new_name = new_name});
}

static char *
take_table(struct reading *reading)
{
    struct table_def *def = statement_take_table(&reading->statement);
    char *name = strcmp(def->schema, reading->database) == 0
                     ? wc_strdup(def->name)
                     : wc_format("%s.%s ", def->schema, def->name);
    table_def_free(def);
    return name;
}

static void
take_subject(struct reading *reading)
{
    free(reading->table);
    reading->table = take_table(reading);
    if (lexer_takes(&reading->statement.lexer, "WAIT"))
        lexer_next(&reading->statement.lexer);
    lexer_takes(&reading->statement.lexer, "NOWAIT");
}

static void
finish_clause(struct lexer *lexer)
{
    while (!lexer_ends_clause(lexer))
        lexer_skip(lexer);
}

static void
read_columns(struct lexer *lexer, struct string_list *out)
{
    if (!lexer_takes(lexer, "("))
        return;
    do {
        char *name = lexer_take_text(lexer);
        string_list_add(out, name);
        free(name);
        finish_clause(lexer);
    } while (lexer_takes(lexer, ","));
    lexer_takes(lexer, ")");
}

static enum key_action
read_action(struct lexer *lexer)
{
    return lexer_takes(lexer, "CASCADE")    ? ACTION_CASCADE
           : lexer_takes(lexer, "SET NULL") ? ACTION_SET_NULL
                                            : ACTION_NONE;
}

/* After REFERENCES. Takes over key. */
static void
read_reference(struct reading *reading, struct foreign_key key, bool is_conditional)
{
    struct lexer *lexer = &reading->statement.lexer;
    /* A parent is looked for in the child's database, and not in the session's. */
    const char *session = reading->statement.database;
    reading->statement.database = reading->database;
    key.table = wc_strdup(reading->table);
    key.parent = take_table(reading);
    reading->statement.database = session;
    read_columns(lexer, &key.parent_columns);
    for (size_t i = key.parent_columns.count; i < key.columns.count; i++)
        string_list_add(&key.parent_columns, key.columns.items[i]);
    while (!lexer_ends_clause(lexer)) {
        if (lexer_takes(lexer, "ON DELETE"))
            key.on_delete = read_action(lexer);
        else if (lexer_takes(lexer, "ON UPDATE"))
            key.on_update = read_action(lexer);
        else
            lexer_skip(lexer);
    }
    if (is_elsewhere(key.table) || key.columns.count != key.parent_columns.count)
        foreign_key_release(&key);
    else
        append(&reading->last,
               (struct key_edit){.kind = EDIT_ADD_KEY,
                                 .is_conditional = is_conditional || reading->is_conditional,
                                 .key = key});
}

/* A column or a constraint, of CREATE TABLE or after ADD. */
static void
read_element(struct reading *reading)
{
    struct lexer *lexer = &reading->statement.lexer;
    bool is_mariadb = reading->statement.vendor == VENDOR_MARIADB;
    struct foreign_key key = {0};
    bool is_constraint = lexer_takes(lexer, "CONSTRAINT");
    bool is_conditional = lexer_takes(lexer, "IF NOT EXISTS");
    if (is_constraint && !lexer_sees(lexer, KEY_WORDS))
        key.name = lexer_take_text(lexer);
    if (lexer_takes(lexer, "FOREIGN KEY")) {
        is_conditional |= lexer_takes(lexer, "IF NOT EXISTS");
        char *index = lexer_sees(lexer, "(") ? NULL : lexer_take_text(lexer);
        if (!key.name && is_mariadb)
            text_replace(&key.name, index);
        free(index);
        read_columns(lexer, &key.columns);
    } else if (is_mariadb && !lexer_sees(lexer, KEY_WORDS)) {
        /* Before version 9, MySQL takes a column's own REFERENCES and makes nothing of it. */
        char *column = lexer_take_text(lexer);
        string_list_add(&key.columns, column);
        free(column);
    }
    while (!lexer_ends_clause(lexer) && !lexer_sees(lexer, "REFERENCES")) {
        if (lexer_takes(lexer, "CONSTRAINT") && !lexer_sees(lexer, "REFERENCES")) {
            free(key.name);
            key.name = lexer_take_text(lexer);
        } else if (!lexer_sees(lexer, "REFERENCES")) {
            lexer_skip(lexer);
        }
    }
    if (!lexer_takes(lexer, "REFERENCES")) {
        foreign_key_release(&key);
    } else if (key.columns.count > 0) {
        read_reference(reading, key, is_conditional);
    } else {
        /* It drops nothing, but has the catalog asked what became of the table's keys. */
        foreign_key_release(&key);
        add_edit(&reading->last, EDIT_DROP_KEY, reading->table, NULL, NULL);
    }
    finish_clause(lexer);
}

static void
read_elements(struct reading *reading)
{
    do
        read_element(reading);
    while (lexer_takes(&reading->statement.lexer, ","));
    lexer_takes(&reading->statement.lexer, ")");
}

static void
read_create(struct reading *reading, bool replaces)
{
    struct lexer *lexer = &reading->statement.lexer;
    reading->is_conditional = lexer_takes(lexer, "IF NOT EXISTS");
    take_subject(reading);
    if (replaces)
        add_edit(reading->out, EDIT_DROP_TABLE, reading->table, NULL, NULL);
    if (!reading->is_conditional)
        add_edit(reading->out, EDIT_CREATE_TABLE, reading->table, NULL, NULL);
    if (lexer_takes(lexer, "("))
        read_elements(reading);
    while (lexer->kind != TOKEN_END && !lexer_sees(lexer, "ENGINE"))
        lexer_skip(lexer);
    /* The other engines take foreign keys and forget them. */
    if (lexer_takes(lexer, "ENGINE =|ENGINE")) {
        char *engine = lexer_take_text(lexer);
        if (strcasecmp(engine, "InnoDB") != 0)
            key_edits_free(&reading->last);
        free(engine);
    }
}

/* By way of a name that no column can have, since columns may exchange theirs. */
static void
read_column_rename(struct reading *reading)
{
    struct lexer *lexer = &reading->statement.lexer;
    lexer_takes(lexer, "IF EXISTS");
    char *name = lexer_take_text(lexer);
    lexer_takes(lexer, "TO");
    add_edit(&reading->last, EDIT_RENAME_COLUMN, reading->table, wc_format("%s ", name),
             lexer_take_text(lexer));
    add_edit(reading->out, EDIT_RENAME_COLUMN, reading->table, name, wc_format("%s ", name));
}

static void
read_alter(struct reading *reading)
{
    struct lexer *lexer = &reading->statement.lexer;
    char *new_name = NULL;
    lexer_takes(lexer, "IF EXISTS");
    take_subject(reading);
    do {
        if (lexer_takes(lexer, "ADD COLUMN (|ADD (")) {
            read_elements(reading);
        } else if (lexer_takes(lexer, "ADD COLUMN|ADD")) {
            read_element(reading);
        } else if (lexer_takes(lexer, "DROP FOREIGN KEY|DROP CONSTRAINT")) {
            lexer_takes(lexer, "IF EXISTS");
            add_edit(reading->out, EDIT_DROP_KEY, reading->table, lexer_take_text(lexer), NULL);
        } else if (lexer_takes(lexer, "CHANGE COLUMN|CHANGE|RENAME COLUMN")) {
            read_column_rename(reading);
        } else if (lexer_takes(lexer, "RENAME") && !lexer_sees(lexer, "INDEX|KEY")) {
            lexer_takes(lexer, "TO|AS|=");
            free(new_name);
            new_name = take_table(reading);
        }
        finish_clause(lexer);
    } while (lexer_takes(lexer, ","));
    if (new_name)
        add_edit(&reading->last, EDIT_RENAME_TABLE, reading->table, NULL, new_name);
}

static void
read_statement(struct reading *reading)
{
    struct lexer *lexer = &reading->statement.lexer;
    while (lexer_takes(lexer, "SET STATEMENT"))
        while (lexer->kind != TOKEN_END && !lexer_takes(lexer, "FOR"))
            lexer_skip(lexer);
    bool replaces = lexer_sees(lexer, "CREATE OR REPLACE");
    if (lexer_takes(lexer, "CREATE TABLE|CREATE OR REPLACE TABLE")) {
        read_create(reading, replaces);
    } else if (lexer_takes(lexer, "DROP TABLE|DROP TABLES")) {
        lexer_takes(lexer, "IF EXISTS");
        do {
            take_subject(reading);
            add_edit(reading->out, EDIT_DROP_TABLE, reading->table, NULL, NULL);
        } while (lexer_takes(lexer, ","));
    } else if (lexer_takes(lexer, "RENAME TABLE|RENAME TABLES")) {
        lexer_takes(lexer, "IF EXISTS");
        do {
            take_subject(reading);
            lexer_takes(lexer, "TO");
            add_edit(reading->out, EDIT_RENAME_TABLE, reading->table, NULL, take_table(reading));
        } while (lexer_takes(lexer, ","));
    } else if (lexer_takes(lexer, "ALTER")) {
        while (lexer_takes(lexer, "ONLINE|IGNORE"))
            continue;
        if (lexer_takes(lexer, "TABLE"))
            read_alter(reading);
    }
}

void
key_edits_read(const struct statement *statement, const char *database, struct key_edits *out)
{
    struct reading reading = {.statement = *statement, .database = database, .out = out};
    read_statement(&reading);
    for (size_t i = 0; i < reading.last.count; i++)
        if (reading.last.at[i].kind == EDIT_RENAME_COLUMN)
            append(out, reading.last.at[i]);
    for (size_t i = 0; i < reading.last.count; i++)
        if (reading.last.at[i].kind != EDIT_RENAME_COLUMN)
            append(out, reading.last.at[i]);
    free(reading.last.at);
    free(reading.table);
}

void
key_edits_free(struct key_edits *edits)
{
    for (size_t i = 0; i < edits->count; i++) {
        foreign_key_release(&edits->at[i].key);
        free(edits->at[i].new_name);
    }
    free(edits->at);
    *edits = (struct key_edits){0};
}

struct foreign_key *
key_named(const struct foreign_keys *keys, const char *table, const char *name)
{
    for (size_t i = 0; name && i < keys->count; i++)
        if (strcmp(keys->at[i].table, table) == 0 && caseless_equal(keys->at[i].name, name))
            return &keys->at[i];
    return NULL;
}

void
keys_drop_table(struct foreign_keys *keys, const char *table)
{
    for (size_t i = keys->count; i-- > 0;)
        if (strcmp(keys->at[i].table, table) == 0)
            foreign_keys_remove(keys, i);
}

static void
drop_key(struct foreign_keys *keys, const struct foreign_key *key)
{
    if (key)
        foreign_keys_remove(keys, (size_t)(key - keys->at));
}

/* The end of a name that InnoDB made, after that of the table; else NULL. */
static const char *
generated_part(const struct foreign_key *key)
{
    size_t len = strlen(key->table);
    return strncmp(key->name, key->table, len) == 0 && has_prefix(key->name + len, GENERATED)
               ? key->name + len
               : NULL;
}

static unsigned long
generated_number(const struct foreign_key *key)
{
    const char *part = generated_part(key);
    return part ? strtoul(part + strlen(GENERATED), NULL, 10) : 0;
}

static void
add_key(struct foreign_keys *keys, const struct foreign_key *key)
{
    unsigned long last = 0;
    for (size_t i = 0; i < keys->count; i++)
        if (strcmp(keys->at[i].table, key->table) == 0)
            last = WC_MAX(last, generated_number(&keys->at[i]));
    drop_key(keys, key_named(keys, key->table, key->name));
    struct foreign_key *added = foreign_keys_add(keys, key);
    if (!key->name) {
        free(added->name);
        added->name = wc_format("%s" GENERATED "%lu", key->table, last + 1);
    }
}

static bool
are_alike(const struct foreign_key *a, const struct foreign_key *b)
{
    bool alike = strcmp(a->parent, b->parent) == 0 && a->columns.count == b->columns.count &&
                 a->on_delete == b->on_delete && a->on_update == b->on_update;
    for (size_t i = 0; alike && i < a->columns.count; i++)
        alike = caseless_equal(a->columns.items[i], b->columns.items[i]);
    return alike;
}

/* The key that an addition made. One that was dropped since has only its name left. */
static const struct foreign_key *
find_added(const struct foreign_keys *keys, const struct foreign_key *added)
{
    if (added->name)
        return key_named(keys, added->table, added->name);
    const struct foreign_key *found = NULL;
    for (size_t i = 0; i < keys->count; i++) {
        const struct foreign_key *key = &keys->at[i];
        bool fits = key->parent[0] ? are_alike(key, added) : generated_part(key) != NULL;
        if (fits && strcmp(key->table, added->table) == 0 &&
            (!found || generated_number(key) > generated_number(found)))
            found = key;
    }
    return found;
}

static void
rename_table(struct foreign_keys *keys, const char *from, const char *to)
{
    for (size_t i = 0; i < keys->count; i++) {
        struct foreign_key *key = &keys->at[i];
        if (strcmp(key->parent, from) == 0)
            text_replace(&key->parent, to);
        if (strcmp(key->table, from) != 0)
            continue;
        if (generated_part(key)) {
            char *name = wc_format("%s%s", to, generated_part(key));
            free(key->name);
            key->name = name;
        }
        text_replace(&key->table, to);
    }
}

static void
rename_in(struct string_list *columns, const char *from, const char *to)
{
    for (size_t i = 0; i < columns->count; i++)
        if (caseless_equal(columns->items[i], from))
            text_replace(&columns->items[i], to);
}

static void
rename_column(struct foreign_keys *keys, const char *table, const char *from, const char *to)
{
    for (size_t i = 0; i < keys->count; i++) {
        if (strcmp(keys->at[i].table, table) == 0)
            rename_in(&keys->at[i].columns, from, to);
        if (strcmp(keys->at[i].parent, table) == 0)
            rename_in(&keys->at[i].parent_columns, from, to);
    }
}

void
key_edit_make(const struct key_edit *edit, struct foreign_keys *keys)
{
    const struct foreign_key *key = &edit->key;
    switch (edit->kind) {
    case EDIT_ADD_KEY:
        if (!edit->is_conditional || !find_added(keys, key))
            add_key(keys, key);
        break;
    case EDIT_DROP_KEY:
        drop_key(keys, key_named(keys, key->table, key->name));
        break;
    case EDIT_CREATE_TABLE:
    case EDIT_DROP_TABLE:
        keys_drop_table(keys, key->table);
        break;
    case EDIT_RENAME_TABLE:
        rename_table(keys, key->table, edit->new_name);
        break;
    case EDIT_RENAME_COLUMN:
        rename_column(keys, key->table, key->name, edit->new_name);
        break;
    }
}

static void
undo_addition(const struct key_edit *edit, struct foreign_keys *keys)
{
    const struct foreign_key *added = find_added(keys, &edit->key);
    if (!edit->is_conditional) {
        drop_key(keys, added);
    } else if (added && !added->parent[0]) {
        /* It may have been there before, and then most likely just so. */
        struct foreign_key known = edit->key;
        size_t at = (size_t)(added - keys->at);
        known.name = added->name;
        foreign_keys_add(keys, &known);
        foreign_keys_remove(keys, at);
    }
}

void
key_edit_undo(const struct key_edit *edit, struct foreign_keys *keys)
{
    const struct foreign_key *key = &edit->key;
    switch (edit->kind) {
    case EDIT_ADD_KEY:
        undo_addition(edit, keys);
        break;
    case EDIT_DROP_KEY:
        if (key->name && !key_named(keys, key->table, key->name))
            foreign_keys_add(keys, key);
        break;
    case EDIT_CREATE_TABLE:
        keys_drop_table(keys, key->table);
        break;
    case EDIT_DROP_TABLE:
        foreign_keys_add(keys, key);
        break;
    case EDIT_RENAME_TABLE:
        rename_table(keys, edit->new_name, key->table);
        break;
    case EDIT_RENAME_COLUMN:
        rename_column(keys, key->table, edit->new_name, key->name);
        break;
    }
}
