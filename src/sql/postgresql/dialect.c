/* PostgreSQL's row in the table of engines, and how it spells names, values and statements. */
#include "dialect.h"

#include "sql/literal_write.h"
#include "sql/storing.h"
#include "standby.h"

/* Keeps a statement on one line, whatever the name. */
static void
put_unicode_name(const char *name, struct wc_buf *out)
{
    wc_buf_puts(out, "U&\"");
    for (; *name; name++) {
        if (strchr("\n\r\\\"", *name))
            wc_buf_printf(out, "\\%04X", (unsigned)*name);
        else
            wc_buf_putc(out, *name);
    }
    wc_buf_putc(out, '"');
}

static void
put_name(const char *name, struct wc_buf *out)
{
    if (strpbrk(name, "\n\r"))
        put_unicode_name(name, out);
    else
        put_in_double_quotes(name, out);
}

void
postgresql_put_string(struct wc_bytes text, struct wc_buf *out)
{
    /* NUL is escaped so that the server refuses it, and no client ends the statement there. */
    static const char escapes[256] = {[0] = '0', ['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r'};
    bool needs_escapes = has_any_byte(text, escapes);
    if (needs_escapes)
        wc_buf_putc(out, 'E');
    put_quoted(text, '\'', needs_escapes ? escapes : NULL, out);
}

static void
put_type(const struct dialect *dialect, const struct column_def *column, size_t key_width,
         struct wc_buf *out)
{
    (void)dialect, (void)key_width;
    wc_buf_puts(out, column->type);
}

/* Without a key, values are compared as text: json has no equality, and 1.0 equals 1.00. */
static const char *
equality(const struct binding *binding, const struct bound_column *column, const struct cell *cell)
{
    (void)cell;
    bool is_exact = column->target->family >= FAMILY_BOOL && column->target->family <= FAMILY_INT8;
    return is_exact || !binding_is_keyless(binding) ? "@ = ?"
                                                    : "@::text COLLATE \"C\" = ?::#::text";
}

static enum wc_status
row_id(const struct binding *binding, const char **out, struct wc_error *err)
{
    (void)binding, (void)err;
    *out = "ctid";
    return WC_OK;
}

static const struct statement_syntax statements = {
    .insert = "INSERT INTO ",
    .update = "UPDATE ",
    .no_values = " DEFAULT VALUES",
    .is_null = "@::text IS NULL", /* without the cast, a composite of NULLs is NULL too */
    .skips_empty_updates = true,
    .equality = equality,
    .row_id = row_id,
};

const struct dialect postgresql_dialect = {
    .id = "postgresql",
    .name = "PostgreSQL",
    .driver = &postgresql_driver,
    .ddl = &postgresql_ddl,
    .statements = &statements,
    .replicas = &postgresql_replicas,
    .check_access = postgresql_check_access,
    .uses_libpq = true,
    .has_wal = true,
    .has_schemas = true,
    .name_bytes = 63,
    .reading_sql = {"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", "SELECT 1"},
    .schema_sql = POSTGRESQL_SCHEMA_SQL,
    .put_name = put_name,
    .transactional_ddl = true,
    .transactional_truncate = true,
    .has_inheritance = true,
    .has_ctid = true,
    .has_row_security = true,
    .has_replica_role = true,
    .has_planner_settings = true,
    .has_wait_events = true,
    .checks_foreign_keys = true,
    .defers_constraints = true,
    .counts_writes = true,
    .overrides_identity = true,
    .loads_in_bulk = true,
    .reads_postgresql_text = true,
    .keeps_source_types = true,
    .put_type = put_type,
    .set_type = column_def_set_type,
    .store = store_by_type,
    .put_string = postgresql_put_string,
    .folded_text = "(CASE WHEN @::text COLLATE \"C\" ~ '[^ -~]' THEN ''"
                   " ELSE lower(rtrim(@::text) COLLATE \"C\") END)",
    .indexes_expressions = true,
    .index_columns_sql = POSTGRESQL_INDEX_COLUMNS_SQL,
    .key_text_type = "text",
    .long_text_type = "text",
    .serial_key_type = "bigserial PRIMARY KEY",
    .byte_order = " COLLATE \"C\"",
    .dlq_tables_sql = "SELECT relname FROM pg_class c JOIN pg_attribute ON attrelid = c.oid"
                      " JOIN pg_namespace n ON n.oid = relnamespace WHERE nspname = $1"
                      " AND attname = 'new_key_digest' AND relkind = 'r'"
                      " AND has_table_privilege(c.oid, 'SELECT')",
    .put_on_conflict = put_on_conflict,
    .script_session =
        " SET client_encoding = 'UTF8'; SET LOCAL search_path = pg_catalog, public;"
        " SET LOCAL TimeZone = 'GMT'; SET LOCAL IntervalStyle = 'postgres';"
        " SET LOCAL extra_float_digits = 3; SET LOCAL array_nulls = on;"
        " SET LOCAL xmloption = content; SET LOCAL statement_timeout = 0; SET CONSTRAINTS ALL "
        "DEFERRED;",
};
