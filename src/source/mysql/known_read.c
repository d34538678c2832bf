/* The shapes that information_schema has now. */
#include <stdlib.h>

#include "known.h"
#include "model/own_tables.h"
#include "postgres/pg.h"
#include "statement.h"

/* From the name of a character set or of a collation. */
static void
set_charset(char **charset, const struct wf_datum *name)
{
    char *text = wc_format("CHARSET `%s`", field_text(name));
    struct lexer lexer = lexer_start(wc_bytes_of(text), 0);
    if (name->form != WF_NULL)
        statement_take_charset(&lexer, charset);
    free(text);
}

static enum wc_status
take_table(void *catalog, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    if (!is_own_table(field_text(&row[0])))
        set_charset(&known_edit(catalog, field_text(&row[0]))->now.charset, &row[1]);
    return WC_OK;
}

static enum wc_status
take_column(void *catalog, const struct wf_datum *row, struct wc_error *err)
{
    enum { TABLE, NAME, TYPE, CHARSET, NULLABLE, EXTRA, KEY, DOUBTFUL };
    (void)err;
    struct known_table *table = known_find(catalog, field_text(&row[TABLE]));
    if (!table)
        return WC_OK;
    struct statement statement = {.lexer = lexer_start(row[TYPE].bytes, 0)};
    struct clause clause = {.column.name = wc_strdup(field_text(&row[NAME]))};
    struct column_shape *column = &clause.column;
    const char *extra = field_text(&row[EXTRA]);
    statement_read_column(&statement, &clause);
    column->doubtful = !column->type || *field_text(&row[DOUBTFUL]) == '1';
    if (!column->type)
        column->type = wc_strdup(field_text(&row[TYPE]));
    text_replace(&column->charset, NULL);
    if (column_shape_is_text(column))
        set_charset(&column->charset, &row[CHARSET]);
    column->not_null = *field_text(&row[NULLABLE]) == 'N';
    column->generated = strstr(extra, "STORED GENERATED") || strstr(extra, "VIRTUAL GENERATED");
    column->counts = strstr(extra, "auto_increment") != NULL;
    table_shape_insert(&table->now, table->now.count, column);
    table->now.is_whole = true;
    table->now.key_is_implied |= strcmp(field_text(&row[KEY]), "PRI") == 0;
    clause_free(&clause);
    return WC_OK;
}

static enum wc_status
take_key_part(void *catalog, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    struct known_table *table = known_find(catalog, field_text(&row[0]));
    if (table && strcmp(field_text(&row[1]), "PRIMARY") == 0) {
        string_list_add(&table->now.key, field_text(&row[2]));
        table->now.key_is_implied = false;
    } else if (table) {
        table->now.may_hash = true;
    }
    return WC_OK;
}

static enum wc_status
read_implied_key(struct upstream *upstream, struct known_table *table, struct wc_error *err)
{
    struct table_def *def;
    enum wc_status status = db_describe(upstream->db, upstream->database, table->name, &def, err);
    if (status != WC_OK)
        return status == WC_MISSING ? WC_OK : status;
    for (size_t i = 0; i < def->primary_count; i++)
        string_list_add(&table->now.key, def->columns[def->primary[i]].name);
    table_def_free(def);
    return WC_OK;
}

enum wc_status
known_read(struct known_tables *catalog, struct upstream *upstream, struct wc_error *err)
{
    static const struct {
        const char *sql;
        db_row_fn take;
    } queries[] = {
        {"SELECT '" DATABASE_ENTRY "', default_character_set_name FROM information_schema.schemata"
         " WHERE schema_name = $1",
         take_table},
        {"SELECT table_name, table_collation FROM information_schema.tables"
         " WHERE table_schema = $1 AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED')",
         take_table},
        {"SELECT table_name, column_name, column_type, character_set_name, is_nullable, extra,"
         " column_key, " DOUBTFUL_LABELS_SQL " FROM information_schema.columns"
         " WHERE table_schema = $1 ORDER BY ordinal_position",
         take_column},
        {"SELECT table_name, index_name, column_name FROM information_schema.statistics"
         " WHERE table_schema = $1 AND non_unique = 0 ORDER BY seq_in_index",
         take_key_part},
    };
    for (size_t i = 0; i < ARRAY_LEN(queries); i++)
        WC_TRY(db_query(upstream->db, queries[i].sql, PG_PARAMS(upstream->database),
                        queries[i].take, catalog, err));
    for (struct known_table *table = catalog->tables; table; table = table->hh.next)
        if (table->now.key_is_implied)
            WC_TRY(read_implied_key(upstream, table, err));
    return WC_OK;
}

void
known_keep_common(struct known_tables *catalog, const struct known_tables *earlier)
{
    for (const struct known_table *was = earlier->tables; was; was = was->hh.next)
        known_edit(catalog, was->name);
    for (struct known_table *table = catalog->tables; table; table = table->hh.next) {
        const struct known_table *was = known_find(earlier, table->name);
        if (!was || !table_shape_equal(&was->now, &table->now))
            table_shape_free(&table->now);
    }
}
