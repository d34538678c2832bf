/* The effects of a statement, and the names of the tables that they are about. */
#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"
#include "statement.h"

struct effect *
statement_add(struct statement *statement, enum effect_kind kind, struct table_def *table,
              struct table_def *other)
{
    size_t count = ++statement->effect_count;
    statement->effects = wc_realloc(statement->effects, count * sizeof *statement->effects);
    statement->effects[count - 1] = (struct effect){kind, table, .other = other};
    return &statement->effects[count - 1];
}

void
clause_free(struct clause *clause)
{
    free(clause->old_name);
    column_shape_free(&clause->column);
    free(clause->after);
    free(clause->missing);
}

void
statement_free(struct statement *statement)
{
    for (size_t i = 0; i < statement->effect_count; i++) {
        struct effect *effect = &statement->effects[i];
        table_def_free(effect->table);
        table_def_free(effect->other);
        table_shape_free(&effect->shape);
        for (size_t at = 0; at < effect->alter.count; at++)
            clause_free(&effect->alter.clauses[at]);
        free(effect->alter.clauses);
        free(effect->alter.charset);
    }
    free(statement->effects);
}

bool
statement_take_charset(struct lexer *lexer, char **charset)
{
    if (!lexer_takes(lexer, "CHARACTER SET|CHAR SET|CHARSET|COLLATE"))
        return false;
    lexer_takes(lexer, "=");
    char *name = lexer_take_text(lexer);
    name[strcspn(name, "_")] = 0;
    for (char *at = name; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    /* MariaDB's newer collations go with any character set. */
    if (!has_prefix(name, "uca"))
        text_replace(charset, strcmp(name, "utf8") == 0      ? "utf8mb3"
                              : strcmp(name, "default") == 0 ? NULL
                                                             : name);
    free(name);
    return true;
}

char *
statement_take_name(struct statement *statement)
{
    char *name = lexer_take_text(&statement->lexer);
    for (char *at = name; statement->folds_names && *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return name;
}

struct table_def *
statement_take_table(struct statement *statement)
{
    char *first = statement_take_name(statement);
    char *second = lexer_takes(&statement->lexer, ".") && !lexer_sees(&statement->lexer, "*")
                       ? statement_take_name(statement)
                       : NULL;
    struct table_def *table =
        second ? shape_new(first, second) : shape_new(statement->database, first);
    free(first);
    free(second);
    return table;
}
