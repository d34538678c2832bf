/* In the workers: the statement that reverses each change, for its table as that is now. */
#include <stdlib.h>

#include "format/encoder.h"
#include "internal.h"
#include "sql/dialect.h"

static const struct wf_datum absent = {.form = WF_ABSENT};

enum { SPARE_OLD, SPARE_NEW, SPARE_SETS, SPARE_STATEMENT };

/* A change, and the table that it is to be reversed in. Their columns have the same places. */
struct reversal {
    struct encoder *encoder;
    const struct change *change;
    const struct shape *then;
    const struct shape *now;
};

static const struct undo_format *
format_of(const struct format_choice *choice)
{
    return (const struct undo_format *)choice->format;
}

static void
prepare(const struct format_choice *choice, struct shape *shape)
{
    const struct undo_format *format = format_of(choice);
    const struct row *relation = catalog_find(format->catalog, PG_CLASS, shape->def.oid);
    const struct shape *now = relation && relation_holds_rows(relation)
                                  ? &shapes_get(format->shapes, relation)->shape
                                  : NULL;
    wc_buf_put(&shape->label, &now, sizeof now);
}

static const struct shape *
present_shape(const struct shape *shape)
{
    const struct shape *now;
    memcpy(&now, shape->label.ptr, sizeof now);
    return now;
}

/* Returns where the field is to be closed, after the text. */
static size_t
open_entry(enum entry_type type, const struct change *change, const struct shape *shape,
           struct wc_buf *out)
{
    struct entry entry = {type, change->op, shape ? shape->def.oid : 0, change->transaction};
    size_t opened = field_open(out);
    wc_buf_put(out, &entry, sizeof entry);
    field_put(out, wc_bytes_of(shape ? shape->log_name : ""));
    return opened;
}

static void
put_problem(const struct change *change, const struct shape *shape, const char *problem,
            struct wc_buf *out)
{
    size_t opened = open_entry(ENTRY_PROBLEM, change, shape, out);
    wc_buf_puts(out, problem);
    field_close(out, opened);
}

/* Whether the column is still there, and takes values. */
static bool
is_written(const struct reversal *reversal, size_t i)
{
    return reversal->then->columns[i].has_values && reversal->now->columns[i].has_values &&
           !reversal->now->def.columns[i].generated;
}

static bool
has_new_type(const struct reversal *reversal)
{
    for (size_t i = 0; i < reversal->then->def.column_count; i++)
        if (is_written(reversal, i) &&
            reversal->then->def.columns[i].type_oid != reversal->now->def.columns[i].type_oid)
            return true;
    return false;
}

static bool
leaves_value_alone(const struct change *change)
{
    for (size_t i = 0; change->new_row && i < change->shapes[0]->def.column_count; i++)
        if (change->new_row[i].form == WF_EXTERNAL)
            return true;
    return false;
}

static void
put_string(struct wc_bytes text, struct wc_buf *out)
{
    dialect_put_string(dialect_for_script("postgresql"), text, out);
}

static enum wc_status
put_literal(struct encoder *encoder, const struct column *column, const struct wf_datum *value,
            struct wc_buf *out)
{
    struct wc_bytes text;
    if (is_null(column, value)) {
        PUT_LITERAL(out, "NULL");
        return WC_OK;
    }
    if (borrow_text(encoder, column, value, &text) != WC_OK)
        return fail_in_column(encoder, column);
    put_string(text, out);
    return WC_OK;
}

/* A stored value is read by its type as that is now, whose labels or attributes may have changed.
 */
static const struct column *
column_for(const struct reversal *reversal, size_t i, const struct wf_datum *value)
{
    bool has_same_type =
        reversal->then->def.columns[i].type_oid == reversal->now->def.columns[i].type_oid;
    return &(has_same_type && value->form != WF_ABSENT ? reversal->now : reversal->then)
                ->columns[i];
}

static enum wc_status
put_value(const struct reversal *reversal, const struct wf_datum *row, size_t i, struct wc_buf *out)
{
    return put_literal(reversal->encoder, column_for(reversal, i, &row[i]), &row[i], out);
}

/* A column that was added since gets what the rows of that time got, where that is known. */
static enum wc_status
put_insert(const struct reversal *reversal, struct wc_buf *out)
{
    struct wc_buf *values = &reversal->encoder->spare[SPARE_OLD];
    values->len = 0;
    wc_buf_printf(out, "INSERT INTO %s", reversal->now->quoted_name);
    for (size_t i = 0; i < reversal->now->def.column_count; i++) {
        const struct column *now = &reversal->now->columns[i];
        bool is_newer = i >= reversal->then->def.column_count;
        if (is_newer ? !now->has_values || !now->def->missing : !is_written(reversal, i))
            continue;
        wc_buf_printf(out, "%s%s", values->len ? ", " : " (", now->quoted_name);
        wc_buf_puts(values, values->len ? ", " : "");
        WC_TRY(is_newer ? put_literal(reversal->encoder, now, &absent, values)
                        : put_value(reversal, reversal->change->old_row, i, values));
    }
    if (values->len == 0) {
        PUT_LITERAL(out, " DEFAULT VALUES;\n");
        return WC_OK;
    }
    const struct catalog *catalog = format_of(&reversal->encoder->choice)->catalog;
    wc_buf_puts(out, catalog_facts(catalog)->version->number >= 100000
                         ? ") OVERRIDING SYSTEM VALUE VALUES ("
                         : ") VALUES (");
    wc_buf_put(out, values->ptr, values->len);
    PUT_LITERAL(out, ");\n");
    return WC_OK;
}

/* Leaves out empty if the update changed no value. */
static enum wc_status
put_assignments(const struct reversal *reversal, struct wc_buf *out)
{
    const struct change *change = reversal->change;
    struct wc_buf *old = &reversal->encoder->spare[SPARE_OLD];
    struct wc_buf *new = &reversal->encoder->spare[SPARE_NEW];
    out->len = 0;
    for (size_t i = 0; i < reversal->then->def.column_count; i++) {
        if (!is_written(reversal, i) || change->new_row[i].form == WF_EXTERNAL)
            continue;
        old->len = new->len = 0;
        WC_TRY(put_value(reversal, change->old_row, i, old));
        WC_TRY(put_value(reversal, change->new_row, i, new));
        if (wc_bytes_equal(wc_buf_bytes(old), wc_buf_bytes(new)))
            continue;
        wc_buf_printf(out, "%s%s = ", out->len ? ", " : " SET ",
                      reversal->now->columns[i].quoted_name);
        wc_buf_put(out, old->ptr, old->len);
    }
    return WC_OK;
}

static bool
is_in_key(const struct table_def *def, size_t column)
{
    for (size_t i = 0; i < def->key_count && def->key_is_unique; i++)
        if (def->key[i] == column)
            return true;
    return false;
}

/* Values are compared as text, as json has no equality and 1.0 equals 1.00. The key has both. */
static enum wc_status
put_condition(const struct reversal *reversal, struct wc_buf *out)
{
    const struct shape *now = reversal->now;
    struct wc_buf *literal = &reversal->encoder->spare[SPARE_NEW];
    const char *joint = " WHERE";
    for (size_t i = 0; i < now->def.column_count; i++) {
        /* A row is not deleted once it has been given a value in a newer column. */
        bool is_newer = i >= reversal->then->def.column_count;
        if (is_newer ? reversal->change->op != CHANGE_INSERT || !now->columns[i].has_values ||
                           now->def.columns[i].generated
                     : !is_written(reversal, i))
            continue;
        const struct wf_datum *value = is_newer ? &absent : &reversal->change->new_row[i];
        const struct column *column = is_newer ? &now->columns[i] : column_for(reversal, i, value);
        const char *name = now->columns[i].quoted_name;
        if (value->form == WF_EXTERNAL)
            continue;
        literal->len = 0;
        WC_TRY(put_literal(reversal->encoder, column, value, literal));
        if (is_null(column, value))
            wc_buf_printf(out, "%s %s::text IS NULL", joint, name);
        else
            wc_buf_printf(out, "%s %s::text COLLATE \"C\" = %s::%s::text", joint, name,
                          wc_buf_text(literal), now->def.columns[i].type);
        joint = " AND";
        if (is_in_key(&now->def, i) && now->def.columns[i].family != FAMILY_ENUM)
            wc_buf_printf(out, " AND %s = %s", name, wc_buf_text(literal));
    }
    return WC_OK;
}

/* Of rows that are alike one is taken, unless a value that is not known may tell them apart. */
static enum wc_status
put_row_choice(const struct reversal *reversal, struct wc_buf *out)
{
    if (reversal->now->def.key_is_unique)
        return put_condition(reversal, out);
    wc_buf_printf(out, " WHERE ctid = (SELECT ctid FROM ONLY %s", reversal->now->quoted_name);
    WC_TRY(put_condition(reversal, out));
    wc_buf_puts(out, leaves_value_alone(reversal->change) ? ")" : " LIMIT 1)");
    return WC_OK;
}

/* A block that fails unless the statement finds the row as the change left it. */
static enum wc_status
put_checked(const struct reversal *reversal, struct wc_buf *out)
{
    struct wc_buf *sets = &reversal->encoder->spare[SPARE_SETS];
    struct wc_buf *body = &reversal->encoder->spare[SPARE_STATEMENT];
    bool is_update = reversal->change->op == CHANGE_UPDATE;
    sets->len = body->len = 0;
    if (is_update)
        WC_TRY(put_assignments(reversal, sets));
    if (is_update && sets->len == 0)
        return WC_OK;
    wc_buf_printf(body, "%s ONLY %s%s", is_update ? "UPDATE" : "DELETE FROM",
                  reversal->now->quoted_name, wc_buf_text(sets));
    WC_TRY(put_row_choice(reversal, body));

    sets->len = 0;
    wc_buf_printf(sets, "a row of %s has changed since transaction %u", reversal->now->quoted_name,
                  reversal->change->transaction.xid);
    PUT_LITERAL(body, "; IF NOT FOUND THEN RAISE USING MESSAGE = ");
    put_string(wc_buf_bytes(sets), body);

    char tag[32] = "$$";
    for (unsigned i = 1; strstr(wc_buf_text(body), tag); i++)
        snprintf(tag, sizeof tag, "$u%u$", i);
    wc_buf_printf(out, "DO %s #variable_conflict use_column BEGIN ", tag);
    wc_buf_put(out, body->ptr, body->len);
    wc_buf_printf(out, "; END IF; END %s;\n", tag);
    return WC_OK;
}

static enum wc_status
put_row(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    const struct shape *then = change->shapes[0];
    struct reversal reversal = {encoder, change, then, present_shape(then)};
    bool is_known = change->op == CHANGE_INSERT || change->old_row;
    if (!reversal.now)
        put_problem(change, then, "the table has been dropped", out);
    else if (!is_known)
        put_problem(change, then,
                    "no page image has its old rows, as WAL is gone or full_page_writes was off",
                    out);
    else if (has_new_type(&reversal))
        put_problem(change, then, "a column has had its type changed since", out);
    else if (!reversal.now->def.key_is_unique && leaves_value_alone(change))
        put_problem(change, then,
                    "it has no key, and the WAL lacks a large value of an updated row, so another "
                    "row could be taken for that",
                    out);

    size_t opened = open_entry(ENTRY_ROW, change, then, out);
    if (reversal.now && is_known && !format_of(&encoder->choice)->only_counts)
        WC_TRY((change->op == CHANGE_DELETE ? put_insert : put_checked)(&reversal, out));
    field_close(out, opened);
    return WC_OK;
}

static enum wc_status
put(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    switch (change->op) {
    case CHANGE_BEGIN:
    case CHANGE_MESSAGE:
        return WC_OK;
    case CHANGE_COMMIT:
        field_close(out, open_entry(ENTRY_COMMIT, change, NULL, out));
        return WC_OK;
    case CHANGE_TRUNCATE:
        for (size_t i = 0; i < change->shape_count; i++)
            put_problem(change, change->shapes[i],
                        change->flags & CHANGE_RELOAD
                            ? "the WAL lacks the rows from before a rewrite"
                            : "the WAL lacks the rows of a TRUNCATE",
                        out);
        return WC_OK;
    case CHANGE_SCHEMA:
        put_problem(change, change->shapes[change->shapes[0] ? 0 : 1],
                    change->shapes[1] ? "DDL is not reversed"
                                      : "the WAL lacks the rows of a table that is dropped",
                    out);
        return WC_OK;
    default:
        return put_row(encoder, change, out);
    }
}

const struct format undo_statements = {
    .name = "undo",
    .skips_reloaded_rows = true,
    .converts_itself = true,
    .finds_by_key = true,
    .prepare = prepare,
    .put = put,
};
