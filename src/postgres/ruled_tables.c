#include "ruled_tables.h"

#include <stdlib.h>
#include <string.h>

#include "base/json_writer.h"
#include "model/rules/pins.h"

/* For each relation, a row for itself, for each ancestor, and for each column. */
static const char TABLES_SQL[] =
    "WITH RECURSIVE up(id, above) AS (SELECT oid, oid FROM pg_class WHERE oid >= 16384"
    "  AND relpersistence <> 't' AND (relkind IN ('r', 'p', 'm')"
    "   OR relkind = 'f' AND oid IN (SELECT inhrelid FROM pg_inherits))"
    " UNION SELECT id, inhparent FROM up JOIN pg_inherits ON inhrelid = above)"
    " SELECT id, CASE above WHEN id THEN 0 ELSE 1 END, above::int8, relname::text, nspname::text,"
    "  relkind::text FROM up JOIN pg_class c ON c.oid = above JOIN pg_namespace n ON n.oid = "
    "relnamespace"
    " UNION ALL SELECT id, 2, attnum, attname::text, format_type(atttypid, atttypmod),"
    "  (SELECT (to_jsonb(a) ->> 'attgenerated') || adbin::text FROM pg_attrdef WHERE atthasdef"
    "   AND adrelid = id AND adnum = attnum AND to_jsonb(a) ->> 'attgenerated' <> '')"
    " FROM up JOIN pg_attribute a ON attrelid = id AND above = id AND attnum > 0"
    "  AND NOT attisdropped ORDER BY 1, 2, 3";

enum { OID, PART, NUMBER, NAME, SCHEMA_OR_TYPE, GENERATION, RELKIND = GENERATION };
enum { ITSELF, ANCESTOR, COLUMN };

static void
add_column(const struct rules *rules, struct table_def *def, const PGresult *rows, int row)
{
    def->columns = wc_realloc(def->columns, (def->column_count + 1) * sizeof *def->columns);
    struct column_def *column = &def->columns[def->column_count++];
    *column = (struct column_def){wc_strdup(PQgetvalue(rows, row, NAME)),
                                  (uint16_t)pg_get_int(rows, row, NUMBER),
                                  .generated = !PQgetisnull(rows, row, GENERATION),
                                  .is_virtual = *PQgetvalue(rows, row, GENERATION) == 'v'};
    column_def_set_type(column, PQgetvalue(rows, row, SCHEMA_OR_TYPE));
    if (column->generated)
        pins_note_inputs(rules->pins, def->oid, column->number, PQgetvalue(rows, row, GENERATION));
}

static void
add_row(const struct rules *rules, struct table_def *def, const PGresult *rows, int row)
{
    int64_t part = pg_get_int(rows, row, PART);
    if (part == COLUMN) {
        add_column(rules, def, rows, row);
        return;
    }
    struct ancestor named = {(uint32_t)pg_get_int(rows, row, NUMBER),
                             wc_strdup(PQgetvalue(rows, row, SCHEMA_OR_TYPE)),
                             wc_strdup(PQgetvalue(rows, row, NAME)), 0};
    if (part == ITSELF) {
        *def = (struct table_def){named.schema, named.name, .oid = named.oid};
        return;
    }
    def->inherited = wc_realloc(def->inherited, (def->inherited_count + 1) * sizeof named);
    def->inherited[def->inherited_count++] = named;
}

enum wc_status
ruled_tables_read(struct pg *pg, const struct rules *rules, struct ruled_tables *out,
                  struct wc_error *err)
{
    PGresult *rows = NULL;
    struct wc_buf items = {0};
    struct table_def *def = NULL;
    *out = (struct ruled_tables){0};
    if (!rules_hide(rules))
        return WC_OK;
    WC_TRY(pg_query(pg, TABLES_SQL, NULL, &rows, err));
    size_t deepest = 0;
    for (int row = 0; row < PQntuples(rows); row++) {
        if (!def || pg_get_int(rows, row, PART) == ITSELF)
            wc_buf_put(&items,
                       &(struct ruled_relation){def = wc_alloc(sizeof *def),
                                                .is_view = *PQgetvalue(rows, row, RELKIND) == 'm'},
                       sizeof *out->items);
        add_row(rules, def, rows, row);
        deepest = WC_MAX(deepest, def->inherited_count);
    }
    PQclear(rows);
    *out = (struct ruled_tables){(void *)items.ptr, items.len / sizeof *out->items};

    /* A parent's pins tell its children which of their columns have been renamed. */
    for (size_t depth = 0; depth <= deepest; depth++)
        for (size_t i = 0; i < out->count; i++)
            if (out->items[i].def->inherited_count == depth)
                out->items[i].ruling = ruling_new(rules, out->items[i].def, PIN_NOTHING);
    return WC_OK;
}

void
ruled_tables_release(struct ruled_tables *tables)
{
    for (size_t i = 0; i < tables->count; i++) {
        table_def_free(tables->items[i].def);
        ruling_free(tables->items[i].ruling);
    }
    free(tables->items);
    *tables = (struct ruled_tables){0};
}

static int
compare_oid(const void *key, const void *item)
{
    uint32_t wanted = *(const uint32_t *)key, oid = ((const struct ruled_relation *)item)->def->oid;
    return (wanted > oid) - (wanted < oid);
}

const struct ruled_relation *
ruled_tables_find(const struct ruled_tables *tables, uint32_t oid)
{
    return tables->count > 0
               ? bsearch(&oid, tables->items, tables->count, sizeof *tables->items, compare_oid)
               : NULL;
}

enum hiding
ruled_tables_hiding(const struct ruled_tables *tables, uint32_t oid, uint32_t number)
{
    const struct ruled_relation *table = ruled_tables_find(tables, oid);
    for (size_t i = 0; table && table->ruling && i < table->def->column_count; i++)
        if (table->def->columns[i].number == number)
            return table->ruling->columns[i].hiding;
    return NOT_HIDDEN;
}

char *
ruled_relation_new_type(const struct ruled_relation *table, size_t place)
{
    const struct column_def *column = &table->def->columns[place];
    struct table_def *ruled = ruling_define(table->ruling, table->def);
    int at = table_def_find(ruled, column->name);
    char *type = at >= 0 && strcmp(ruled->columns[at].type, column->type) != 0
                     ? wc_strdup(ruled->columns[at].type)
                     : NULL;
    table_def_free(ruled);
    return type;
}

void
hidden_list_put(struct wc_buf *json, uint32_t oid, uint16_t number, enum hiding hiding,
                const char *new_type, bool is_new)
{
    static const char *const words[] = {"where", "hash", "text", "null", "excluded"};
    json_open(json, NULL, '{');
    json_integer(json, "rel", oid);
    json_integer(json, "num", number);
    json_text(json, "how", words[hiding]);
    if (new_type)
        json_text(json, "new_type", new_type);
    json_bool(json, "is_new", is_new);
    json_close(json, '}');
}

static void
put_table(const struct ruled_relation *table, struct wc_buf *json)
{
    const struct table_def *def = table->def;
    const struct rules *rules = table->ruling->rules;
    bool is_new = !rules->former || rules_differ_for(rules->former, rules, def);
    if (table->ruling->filter_count > 0)
        hidden_list_put(json, def->oid, 0, NOT_HIDDEN, NULL, is_new);
    for (size_t i = 0; i < def->column_count; i++) {
        enum hiding hiding = table->ruling->columns[i].hiding;
        if (hiding == NOT_HIDDEN)
            continue;
        char *type = ruled_relation_new_type(table, i);
        hidden_list_put(json, def->oid, def->columns[i].number, hiding, type, is_new);
        free(type);
    }
}

char *
ruled_tables_list(const struct ruled_tables *tables)
{
    struct wc_buf json = {0};
    json_open(&json, NULL, '[');
    for (size_t i = 0; i < tables->count; i++)
        if (tables->items[i].ruling)
            put_table(&tables->items[i], &json);
    json_close(&json, ']');
    return wc_buf_text(&json);
}
