#include "names.h"

#include <stdlib.h>

#include "base/caseless.h"
#include "base/text.h"
#include "internal.h"
#include "model/own_tables.h"
#include "walfmt/crc.h"

enum { ALIAS_SCHEMA, ALIAS_OF, ALIAS_NAME, ALIAS_WIDTH };

/* The length of the whole characters in the first bytes. */
static size_t
cut_length(const char *name, size_t bytes)
{
    size_t len = strnlen(name, bytes);
    while (len > 0 && (name[len] & 0xC0) == 0x80)
        len--;
    return len;
}

static bool
is_too_long(const struct dialect *dialect, const char *name)
{
    return dialect->name_bytes > 0 && strlen(name) > dialect->name_bytes;
}

static char *
with_digest(const struct dialect *dialect, const char *name, uint32_t digest)
{
    size_t room = dialect->name_bytes ? dialect->name_bytes - strlen("_01234567") : strlen(name);
    return wc_format("%.*s_%08x", (int)cut_length(name, room), name, digest);
}

char *
name_with_digest(const struct dialect *dialect, const char *name, const char *text)
{
    return with_digest(dialect, name, wf_crc(0, wc_bytes_of(text)));
}

char *
name_shortened(const struct dialect *dialect, const char *name)
{
    return is_too_long(dialect, name) ? name_with_digest(dialect, name, name) : wc_strdup(name);
}

static char *const *
find_alias(const struct db *db, const char *schema, size_t field, const char *name)
{
    for (size_t at = 0; at < db->aliases.count; at += ALIAS_WIDTH) {
        char *const *alias = db->aliases.items + at;
        if (strcmp(alias[field], name) == 0 && strcmp(alias[ALIAS_SCHEMA], schema) == 0)
            return alias;
    }
    return NULL;
}

bool
db_is_alias(const struct db *db, const char *schema, const char *alias)
{
    return find_alias(db, schema, ALIAS_NAME, alias) != NULL;
}

char *
db_table_for(const struct db *db, const char *schema, const char *name)
{
    char *const *alias = find_alias(db, schema, ALIAS_OF, name);
    if (alias)
        return wc_strdup(alias[ALIAS_NAME]);
    if (db_is_alias(db, schema, name))
        return name_with_digest(db->dialect, name, name);
    return db->shortens_names ? name_shortened(db->dialect, name) : wc_strdup(name);
}

void
db_add_alias(struct db *db, const char *schema, const char *name, const char *alias)
{
    string_list_add(&db->aliases, schema);
    string_list_add(&db->aliases, name);
    string_list_add(&db->aliases, alias);
}

static enum wc_status
take_alias(void *db, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    db_add_alias(db, field_text(&row[ALIAS_SCHEMA]), field_text(&row[ALIAS_OF]),
                 field_text(&row[ALIAS_NAME]));
    return WC_OK;
}

enum wc_status
db_load_aliases(struct db *db, struct wc_error *err)
{
    static const char exists_sql[] =
        "SELECT has_table_privilege(c.oid, 'SELECT') AND has_schema_privilege(n.oid, 'USAGE')"
        " FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
        " WHERE nspname = $1 AND relname = '" SCHEMA_TABLE "'";
    char *is_readable;
    WC_TRY(db_query_value(db, exists_sql, PG_PARAMS(db->own_schema), &is_readable, err));
    enum wc_status status = WC_OK;
    if (has_prefix(is_readable, "t")) {
        struct wc_buf sql = {0};
        wc_buf_puts(&sql, "SELECT note, name, place FROM ");
        dialect_put_table(db->dialect, db->own_schema, SCHEMA_TABLE, &sql);
        wc_buf_printf(&sql, " WHERE nodeid = %d AND part = '" ALIAS_PART "'", ALIAS_NODE);
        status = db_query(db, wc_buf_text(&sql), NULL, take_alias, db, err);
        wc_buf_free(&sql);
    }
    free(is_readable);
    return status;
}

/* A statement may spell a column in any case, and must find it all the same. */
static char *
column_shortened(const struct dialect *dialect, const char *name)
{
    return is_too_long(dialect, name) ? with_digest(dialect, name, caseless_digest(name))
                                      : wc_strdup(name);
}

static bool
are_alike(const char *a, const char *b, bool ignores_case)
{
    return ignores_case ? caseless_equal(a, b) : strcmp(a, b) == 0;
}

bool
name_fits(const struct dialect *dialect, const char *name, const char *found, bool ignores_case)
{
    if (!is_too_long(dialect, name))
        return are_alike(name, found, ignores_case);
    char *forms[] = {wc_format("%.*s", (int)cut_length(name, dialect->name_bytes), name),
                     name_shortened(dialect, name), column_shortened(dialect, name)};
    bool fits = false;
    for (size_t i = 0; i < ARRAY_LEN(forms); i++) {
        fits |= are_alike(forms[i], found, ignores_case);
        free(forms[i]);
    }
    return fits;
}

int
column_spelled(const struct dialect *dialect, const struct table_def *table, const char *name)
{
    int found = table_def_find(table, name);
    for (size_t i = 0; i < table->column_count && found < 0; i++)
        if (name_fits(dialect, name, table->columns[i].name, true))
            found = (int)i;
    return found;
}

int
column_for(const struct dialect *dialect, const struct table_def *source,
           const struct column_def *column, const struct table_def *target)
{
    int found = table_def_find(target, column->name);
    if (found >= 0)
        return found;
    /* MySQL ignores the case of columns' names, so its users are free to spell them otherwise. */
    bool ignores_case = dialect->ignores_case || column->native_type;
    for (size_t at = 0; at < target->column_count; at++) {
        const char *name = target->columns[at].name;
        if (!name_fits(dialect, column->name, name, ignores_case))
            continue;
        size_t claims = 0;
        for (size_t i = 0; i < source->column_count; i++)
            claims += name_fits(dialect, source->columns[i].name, name, ignores_case);
        if (claims > 1)
            continue;
        if (found >= 0)
            return -1;
        found = (int)at;
    }
    return found;
}

char *
column_name_for(const struct dialect *dialect, const struct db *db, const struct column_def *column)
{
    /* A name of PostgreSQL's own is only ever too long as UTF-8, and the server sees to that. */
    return column->native_type || (db && db->shortens_names)
               ? column_shortened(dialect, column->name)
               : wc_strdup(column->name);
}
