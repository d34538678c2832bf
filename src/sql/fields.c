/* Rows on their way out of a database. */
#include <stdlib.h>

#include "internal.h"

void
fields_end_one(struct fields *fields, bool is_null)
{
    struct wf_datum field = {{NULL, fields->text.len - fields->start}, is_null ? WF_NULL : WF_TEXT};
    wc_buf_put(&fields->row, &field, sizeof field);
    wc_buf_putc(&fields->text, '\0');
    fields->start = fields->text.len;
}

const struct wf_datum *
fields_take_row(struct fields *fields)
{
    struct wf_datum *row = (void *)fields->row.ptr;
    const uint8_t *at = fields->text.ptr;
    for (size_t i = 0; i < fields->row.len / sizeof *row; i++) {
        row[i].bytes.ptr = at;
        at += row[i].bytes.len + 1;
    }
    fields->row.len = fields->text.len = fields->start = 0;
    return row;
}

void
fields_free(struct fields *fields)
{
    wc_buf_free(&fields->text);
    wc_buf_free(&fields->row);
}

const char *
select_rows(struct db *db, const struct table_def *table, expression_fn put_expression,
            const char *only, const char *where)
{
    struct wc_buf *sql = &db->sql;
    sql->len = 0;
    wc_buf_puts(sql, "SELECT ");
    for (size_t i = 0; i < table->column_count; i++) {
        wc_buf_puts(sql, i > 0 ? ", " : "");
        db->scratch.len = 0;
        dialect_put_name(db->dialect, table->columns[i].name, put_expression ? &db->scratch : sql);
        if (put_expression)
            put_expression(sql, wc_buf_text(&db->scratch), &table->columns[i]);
    }
    wc_buf_printf(sql, " FROM %s", only);
    dialect_put_table(db->dialect, table->schema, table->name, sql);
    if (where)
        wc_buf_printf(sql, " WHERE (%s)", where);
    return wc_buf_text(sql);
}

const char *
field_text(const struct wf_datum *field)
{
    return field->form == WF_NULL ? "" : (const char *)field->bytes.ptr;
}

bool
field_is_true(const struct wf_datum *field)
{
    return *field_text(field) == 't' || *field_text(field) == '1';
}

long
field_number(const struct wf_datum *field)
{
    return strtol(field_text(field), NULL, 10);
}
