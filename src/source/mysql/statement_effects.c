/* The effects of a statement, and the names of the tables that they are about. */
#include <ctype.h>
#include <stdlib.h>

#include "shape.h"
#include "statement.h"

void
statement_add(struct statement *statement, enum effect_kind kind, struct table_def *before,
              struct table_def *after)
{
    size_t count = ++statement->effect_count;
    statement->effects = wc_realloc(statement->effects, count * sizeof *statement->effects);
    statement->effects[count - 1] = (struct effect){kind, before, after, false};
}

void
statement_free(struct statement *statement)
{
    for (size_t i = 0; i < statement->effect_count; i++) {
        table_def_free(statement->effects[i].before);
        table_def_free(statement->effects[i].after);
    }
    free(statement->effects);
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
