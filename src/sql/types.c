/* Questions about the types of columns, and the column that walcap makes for a source's. */
#include <ctype.h>

#include "base/text.h"
#include "internal.h"
#include "value.h"

bool
type_is_among(const char *type, size_t len, const char *const *names, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strlen(names[i]) == len && strncasecmp(type, names[i], len) == 0)
            return true;
    return false;
}

void
dialect_put_type(const struct dialect *dialect, const struct column_def *column, size_t key_width,
                 struct wc_buf *out)
{
    dialect->put_type(dialect, column, key_width, out);
}

void
add_mapped_column(const struct dialect *dialect, const struct column_def *source, size_t key_width,
                  struct table_def *table)
{
    struct column_def *column = described_column(table, source->name);
    struct wc_buf spelled = {0};
    dialect_put_type(dialect, source, key_width, &spelled);
    dialect->set_type(column, wc_buf_text(&spelled));
    wc_buf_free(&spelled);
}

bool
family_is_text(enum type_family family)
{
    return (family >= FAMILY_TEXT && family <= FAMILY_CHAR) || family == FAMILY_ENUM;
}

bool
family_is_float(enum type_family family)
{
    return family == FAMILY_FLOAT4 || family == FAMILY_FLOAT8;
}

bool
family_is_number(enum type_family family)
{
    return family >= FAMILY_INT2 && family <= FAMILY_NUMERIC;
}

bool
column_holds_numbers(const struct column_def *column)
{
    return family_is_number(column->family == FAMILY_ARRAY ? column->element.family
                                                           : column->family);
}

bool
column_is_native(const struct column_def *column, const char *name)
{
    return has_prefix(column->native_type, name) &&
           !isalnum((unsigned char)column->native_type[strlen(name)]);
}

bool
value_may_be_cut(const struct column_def *target)
{
    return target->precision >= 0 || has_prefix(target->type, "interval ");
}

/* A native type is described by PostgreSQL's nearest, so a target of that type agrees with it. */
bool
value_types_agree(const struct column_def *source, const struct column_def *target)
{
    if (target->native_type)
        return source->native_type && strcmp(source->native_type, target->native_type) == 0;
    return source->family == target->family && source->precision == target->precision &&
           source->scale == target->scale && strcmp(source->type, target->type) == 0;
}

bool
column_is_money(const struct column_def *column)
{
    const char *type = column->element.name ? column->element.name : column->base.name;
    return !column->native_type && type && strcmp(type, "money") == 0;
}

char *
db_known_type(const struct db *db, const char *type)
{
    static const struct {
        const char *name;
        int since;
        const char *holder;
    } newer[] = {
        {"macaddr8", 100000, "text"},       {"jsonpath", 120000, "text"},
        {"xid8", 130000, "numeric(20,0)"},  {"pg_snapshot", 130000, "text"},
        {"regcollation", 130000, "text"},   {"int4multirange", 140000, "text"},
        {"int8multirange", 140000, "text"}, {"nummultirange", 140000, "text"},
        {"tsmultirange", 140000, "text"},   {"tstzmultirange", 140000, "text"},
        {"datemultirange", 140000, "text"}, {"oid8", 190000, "numeric(20,0)"},
        {"regdatabase", 190000, "text"},
    };
    size_t len = strcspn(type, "[");
    for (size_t i = 0; i < ARRAY_LEN(newer) && db->dialect->has_wal; i++)
        if (strlen(newer[i].name) == len && strncmp(type, newer[i].name, len) == 0 &&
            PQserverVersion(db->pg->conn) < newer[i].since)
            return wc_format("%s%s", newer[i].holder, type + len);
    return wc_strdup(type);
}
