/*
 * Columns of PostgreSQL that may not read a source's text as it was meant: money, which goes by
 * lc_monetary; types such as inet or interval, which give text from a text column a new spelling;
 * and composites and ranges that are not the source's, whose parts may round or cut.
 */
#include <endian.h>
#include <stdlib.h>

#include "connection.h"
#include "sql/money.h"
#include "sql/value.h"

/* Money, composites and ranges at any depth of each column, with the types that they consist of. */
static const char PARTS_SQL[] =
    "WITH RECURSIVE part(name, typ) AS ("
    "  SELECT attname, atttypid FROM pg_attribute WHERE attrelid = $1::oid AND attnum > 0"
    "  UNION SELECT name, inner_type FROM part JOIN pg_type t ON t.oid = typ, LATERAL ("
    "   VALUES (typbasetype), (typelem)"
    "   UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid AND attnum > 0"
    "   UNION ALL SELECT rngsubtype FROM pg_range r"
    "   WHERE typ IN (rngtypid, (to_jsonb(r) ->> 'rngmultitypid')::oid)) parts(inner_type))"
    " SELECT name, typ = 'money'::regtype, typname, coalesce(format_type(rngsubtype, NULL),"
    "  (SELECT string_agg(format_type(atttypid, atttypmod), ',' ORDER BY attnum) FROM pg_attribute"
    "   WHERE attrelid = typrelid AND attnum > 0 AND NOT attisdropped))"
    " FROM part JOIN pg_type t ON t.oid = typ LEFT JOIN pg_range ON rngtypid = typ"
    " WHERE typ = 'money'::regtype OR (typtype IN ('c', 'r') AND typ >= 16384)";

enum { PART_COLUMN, PART_IS_MONEY, PART_TYPE, PART_MEMBERS };

static enum wc_status
learn_money_format(struct db *db, struct wf_money_format *out, struct wc_error *err)
{
    const uint64_t amounts[] = {htobe64(WF_MONEY_SAMPLE), htobe64((uint64_t)-WF_MONEY_SAMPLE)};
    const struct wc_bytes params[] = {{(const uint8_t *)&amounts[0], sizeof amounts[0]},
                                      {(const uint8_t *)&amounts[1], sizeof amounts[1]}};
    PGresult *row;
    enum wc_status status = pg_query_binary(db_pg(db), "SELECT $1::money::text, $2::money::text",
                                            params, ARRAY_LEN(params), &row, err);
    db->lost |= status == WC_RETRY;
    WC_TRY(status);
    if (!wf_money_format_learn(PQgetvalue(row, 0, 0), PQgetvalue(row, 0, 1), out))
        status = wc_fail(err, WC_FAILED,
                         "cannot tell how the %s prints money from the sample %s; connect with "
                         "options='-c lc_monetary=C'",
                         db->label, PQgetvalue(row, 0, 1));
    PQclear(row);
    return status;
}

enum wc_status
postgresql_describe_money(struct db *db, struct table_def *table, struct wc_error *err)
{
    struct wf_money_format format = {0};
    for (size_t i = 0; i < table->column_count; i++) {
        if (!column_is_money(&table->columns[i]))
            continue;
        if (format.group_digits == 0)
            WC_TRY(learn_money_format(db, &format, err));
        table->columns[i].scale = format.fraction_digits;
    }
    return WC_OK;
}

static bool
consists_of(const struct type_def *type, const char *members)
{
    struct wc_buf own = {0};
    wc_buf_puts(&own, type->kind == TYPE_RANGE && type->base ? type->base : "");
    for (size_t i = 0; i < type->member_count; i++)
        wc_buf_printf(&own, "%s%s", i > 0 ? "," : "",
                      type->members[i].type ? type->members[i].type : "");
    bool same = strcmp(wc_buf_text(&own), members) == 0;
    wc_buf_free(&own);
    return same;
}

/* Versions print floats differently, so a type is trusted unless it is known to be another. */
static bool
differs_from_source(const struct table_def *source, const struct wf_datum *row)
{
    for (size_t i = 0; i < source->type_count; i++)
        if (strcmp(source->types[i].name, field_text(&row[PART_TYPE])) == 0)
            return source->types[i].kind != TYPE_ROW &&
                   !consists_of(&source->types[i], field_text(&row[PART_MEMBERS]));
    return source->type_count > 0;
}

static enum wc_status
mark_part(void *context, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    struct binding *binding = context;
    bool is_money = field_is_true(&row[PART_IS_MONEY]);
    if (!is_money && !differs_from_source(binding->source, row))
        return WC_OK;
    for (size_t i = 0; i < binding->column_count; i++) {
        struct bound_column *column = &binding->columns[i];
        if (column_is_money(column->target) ||
            strcmp(column->target->name, field_text(&row[PART_COLUMN])) != 0)
            continue;
        column->has_money_part |= is_money;
        column->is_read_back = true;
        binding->loads_as_is = false;
    }
    return WC_OK;
}

static const struct base_type *
scalar_of(const struct column_def *column)
{
    return column->family == FAMILY_ARRAY ? &column->element : &column->base;
}

/* value_store judges numbers, and lets JSON keep its meaning alone. */
static bool
may_respell(const struct bound_column *column)
{
    enum type_family from = scalar_of(column->source)->family, to = column->target->family;
    const char *ours = scalar_of(column->source)->name, *theirs = scalar_of(column->target)->name;
    /* Two built-in ranges, such as tsrange and daterange. Other types have a schema. */
    if (from == FAMILY_OTHER && scalar_of(column->target)->family == FAMILY_OTHER)
        return strstr(ours, "range") && strstr(theirs, "range") && !strchr(ours, '.') &&
               !strchr(theirs, '.') && strcmp(ours, theirs) != 0;
    if (!family_is_text(from) && column->source->family != FAMILY_ENUM)
        return false;
    if (to == FAMILY_ARRAY && column->source->family == FAMILY_ARRAY)
        to = column->target->element.family;
    return !value_types_agree(column->source, column->target) && !family_is_text(to) &&
           !family_is_number(to) && to != FAMILY_BYTEA && to != FAMILY_JSON && to != FAMILY_JSONB;
}

enum wc_status
postgresql_bind_printing(struct db *db, struct binding *binding, struct wc_error *err)
{
    bool has_own_types = false;
    for (size_t i = 0; i < binding->column_count; i++) {
        struct bound_column *column = &binding->columns[i];
        column->takes_amounts =
            column_is_money(column->target) &&
            (column_is_money(column->source) || column_holds_numbers(column->source));
        if (column->takes_amounts && binding->money.group_digits == 0)
            WC_TRY(learn_money_format(db, &binding->money, err));
        column->is_read_back = may_respell(column);
        has_own_types |= column->target->family != FAMILY_ENUM && !scalar_of(column->target)->oid;
    }
    if (!has_own_types || !db->dialect->keeps_source_types)
        return WC_OK;
    char *oid = wc_format("%u", binding->target->oid);
    enum wc_status status = db_query(db, PARTS_SQL, PG_PARAMS(oid), mark_part, binding, err);
    free(oid);
    return status;
}

/* Appends to an array's text, which has its opening brace already. */
static void
add_element(struct wc_buf *array, const struct wf_datum *row, const struct bound_column *column)
{
    if (!row || row[column->index].form != WF_TEXT)
        return;
    struct wc_bytes text = row[column->index].bytes;
    struct wc_buf converted = {0};
    bool is_meant_to_differ = put_converted(column->source, column->target, text, &converted);
    wc_buf_free(&converted);
    if (is_meant_to_differ)
        return;
    wc_buf_puts(array, array->len > 1 ? ",\"" : "\"");
    for (size_t i = 0; i < text.len; i++) {
        if (text.ptr[i] == '"' || text.ptr[i] == '\\')
            wc_buf_putc(array, '\\');
        wc_buf_putc(array, (char)text.ptr[i]);
    }
    wc_buf_putc(array, '"');
}

/* concat calls the type's output function, which a cast to text does not always do. */
static enum wc_status
find_respelled(struct db *db, const struct bound_column *column, const struct write *write,
               char **found, struct wc_error *err)
{
    struct wc_buf array = {0};
    wc_buf_putc(&array, '{');
    for (size_t i = 0; i < write->count; i++) {
        if (write->op != WRITE_DELETE && column->is_written)
            add_element(&array, write->changes[i].new_row, column);
        if (write->op != WRITE_INSERT && column->in_key)
            add_element(&array, write->changes[i].key_row, column);
    }
    wc_buf_putc(&array, '}');
    char *sql = wc_format("SELECT v FROM unnest($1::text[]) AS given(v)"
                          " WHERE concat(CAST(v AS %s)) <> v LIMIT 1",
                          column->plain_type);
    enum wc_status status = db_query_value(db, sql, PG_PARAMS(wc_buf_text(&array)), found, err);
    free(sql);
    wc_buf_free(&array);
    return status;
}

static enum wc_status
read_back(struct db *db, const struct bound_column *column, const struct write *write,
          struct wc_error *err)
{
    char *found = NULL;
    enum wc_status status = find_respelled(db, column, write, &found, err);
    if (found && column->has_money_part)
        status = wc_fail(err, WC_REJECTED, "the value \"%s\" " RESPELLED, found);
    else if (found)
        status = value_refuse(db->dialect, column->target, wc_bytes_of(found), RESPELLED, err);
    if (status == WC_REJECTED && (column->has_money_part || !found))
        wc_context(err, "column %s", column->target->name);
    if (status == WC_REJECTED && column->has_money_part)
        wc_remedy(err, "its type has money in it, so " SAME_LOCALE_REMEDY);
    free(found);
    return status;
}

enum wc_status
postgresql_read_back(const struct binding *binding, struct db *db, const struct write *write,
                     struct wc_error *err)
{
    for (size_t i = 0; i < binding->column_count; i++)
        if (binding->columns[i].is_read_back)
            WC_TRY(read_back(db, &binding->columns[i], write, err));
    return WC_OK;
}
