/* --format sql: transactions of statements, as a target of that dialect would get them. */
#include <stdlib.h>

#include "encoder.h"
#include "sql/binding.h"
#include "sql/ddl/schema.h"

enum { OPTION_DIALECT, OPTION_REPLICA_ROLE, OPTION_SKIP_GENERATED };
enum { SPARE_OLD, SPARE_NEW, SPARE_TEXT };
enum { KEPT_BINDINGS = 256 };

/* An encoder keeps a binding for each shape, and finds it by the shape's serial number. */
struct kept {
    uint64_t serial;
    struct binding *binding;
};

static const struct dialect *
dialect_for(const struct encoder *encoder)
{
    return dialect_for_script(encoder->choice.texts[OPTION_DIALECT]);
}

static enum wc_status
check(struct format_choice *choice, struct wc_error *err)
{
    const struct dialect *dialect = dialect_for_script(choice->texts[OPTION_DIALECT]);
    if (!dialect) {
        struct wc_buf ids = {0};
        dialect_put_script_ids(&ids);
        wc_fail(err, WC_USAGE, "-o dialect=%s: the value must be %s", choice->texts[OPTION_DIALECT],
                wc_buf_text(&ids));
        wc_buf_free(&ids);
        return WC_USAGE;
    }
    if (choice->options[OPTION_REPLICA_ROLE] && !dialect->has_replica_role)
        return wc_fail(err, WC_USAGE, "-o replica-role is only for dialect=postgresql");
    return WC_OK;
}

static void
prepare(const struct format_choice *choice, struct shape *shape)
{
    (void)choice;
    static _Atomic uint64_t shapes_made;
    uint64_t serial = ++shapes_made;
    wc_buf_put(&shape->label, &serial, sizeof serial);
}

static void
release(struct encoder *encoder)
{
    struct kept *kept = encoder->own;
    for (size_t i = 0; i < KEPT_BINDINGS; i++)
        binding_free(kept[i].binding);
    free(kept);
}

static const struct binding *
binding_for(struct encoder *encoder, const struct shape *shape)
{
    if (!encoder->own)
        encoder->own = wc_alloc(KEPT_BINDINGS * sizeof(struct kept));
    uint64_t serial = wc_load_u64(shape->label.ptr);
    struct kept *kept = (struct kept *)encoder->own + serial % KEPT_BINDINGS;
    if (kept->serial != serial) {
        struct table_def *def = table_def_from_shape(shape, encoder->converter);
        binding_free(kept->binding);
        *kept =
            (struct kept){serial, binding_assume(dialect_for(encoder), def,
                                                 encoder->choice.options[OPTION_SKIP_GENERATED])};
        table_def_free(def);
    }
    return kept->binding;
}

/* Appends the row's text to SPARE_TEXT, and its values to values. Their pointers are set later. */
static enum wc_status
print_row(struct encoder *encoder, const struct change *change, const struct wf_datum *row,
          struct wc_buf *values)
{
    const struct shape *shape = change->shapes[0];
    const struct wf_datum *old = change->old_row;
    struct converter *converter = encoder->converter;
    struct wc_buf *text = &encoder->spare[SPARE_TEXT];
    values->len = 0;
    for (size_t i = 0; row && i < shape->def.column_count; i++) {
        const struct column *column = &shape->columns[i];
        if (!column->has_values)
            continue;
        /* A key that is stored out of line is only in the old row. */
        bool in_old = row[i].form == WF_EXTERNAL && old &&
                      (old[i].form == WF_PLAIN || old[i].form == WF_TEXT);
        const struct wf_datum *value = in_old ? &old[i] : &row[i];
        struct wf_datum printed = {.form = value->form == WF_EXTERNAL ? WF_EXTERNAL : WF_NULL};
        size_t start = text->len;
        if (value->form != WF_EXTERNAL && !is_null(column, value)) {
            if (put_text(encoder, column, value, text) != WC_OK ||
                (converter && converter->needed &&
                 converter_convert(converter, text, start, encoder->printer.err) != WC_OK))
                return fail_in_column(encoder, column);
            printed = (struct wf_datum){{NULL, text->len - start}, WF_TEXT};
        }
        wc_buf_put(values, &printed, sizeof printed);
    }
    return WC_OK;
}

static const struct wf_datum *
place_row(struct wc_buf *values, const uint8_t **text)
{
    struct wf_datum *row = (void *)values->ptr;
    for (size_t i = 0; i < values->len / sizeof *row; i++) {
        row[i].bytes.ptr = *text;
        *text += row[i].bytes.len;
    }
    return row;
}

static enum wc_status
put_statement(struct encoder *encoder, const struct binding *binding, enum write_op op,
              const struct row_change *row, struct wc_buf *out)
{
    size_t start = out->len;
    WC_TRY(binding_put_statement(binding, op, row, &encoder->scratch, out, encoder->printer.err));
    wc_buf_puts(out, out->len > start ? ";\n" : "");
    return WC_OK;
}

static enum wc_status
put_row(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    const struct shape *shape = change->shapes[0];
    struct wc_buf *spare = encoder->spare;
    if (change->op != CHANGE_INSERT && !change->old_row &&
        !(change->new_row && shape->def.key_is_unique))
        return wc_fail(encoder->printer.err, WC_UNSUPPORTED,
                       "the source does not say which row changed, as the table has no replica "
                       "identity; run ALTER TABLE %s REPLICA IDENTITY FULL on the source",
                       shape->log_name);
    spare[SPARE_TEXT].len = 0;
    WC_TRY(print_row(encoder, change, change->old_row, &spare[SPARE_OLD]));
    WC_TRY(print_row(encoder, change, change->new_row, &spare[SPARE_NEW]));
    const uint8_t *text = (const uint8_t *)wc_buf_text(&spare[SPARE_TEXT]);
    struct row_change row;
    row.key_row = place_row(&spare[SPARE_OLD], &text);
    row.new_row = place_row(&spare[SPARE_NEW], &text);
    row.key_row = change->old_row ? row.key_row : row.new_row;

    const struct binding *binding = binding_for(encoder, shape);
    bool is_loose = change->flags & CHANGE_LOOSE;
    if (change->op == CHANGE_DELETE)
        return put_statement(encoder, binding, WRITE_DELETE, &row, out);
    if (change->op == CHANGE_UPDATE)
        WC_TRY(put_statement(encoder, binding, WRITE_UPDATE, &row, out));
    if (change->op == CHANGE_INSERT || (is_loose && shape->def.key_is_unique))
        WC_TRY(put_statement(encoder, binding, is_loose ? WRITE_UPSERT : WRITE_INSERT, &row, out));
    return WC_OK;
}

/* Where a foreign key is in the way, TRUNCATE fails, while DELETE might cascade unseen. */
static void
put_truncate(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    const struct dialect *dialect = dialect_for(encoder);
    bool truncates =
        dialect->transactional_truncate && !encoder->choice.options[OPTION_REPLICA_ROLE];
    wc_buf_puts(out, truncates ? "SET CONSTRAINTS ALL IMMEDIATE; " : "");
    for (size_t i = 0; i < change->shape_count; i++) {
        wc_buf_puts(out, !truncates ? "DELETE FROM " : i == 0 ? "TRUNCATE " : ", ");
        wc_buf_puts(out, dialect->has_inheritance ? "ONLY " : "");
        dialect_put_table(dialect, change->shapes[i]->utf8_schema, change->shapes[i]->utf8_name,
                          out);
        wc_buf_puts(out, truncates ? "" : ";\n");
    }
    wc_buf_puts(out, truncates ? "; SET CONSTRAINTS ALL DEFERRED;\n" : "");
}

static enum wc_status
put_schema(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    struct table_def *defs[2] = {NULL, NULL};
    for (size_t i = 0; i < ARRAY_LEN(defs); i++)
        if (change->shapes[i])
            defs[i] = table_def_from_shape(change->shapes[i], encoder->converter);
    struct schema_change event = {.before = defs[0], .after = defs[1], .flags = change->flags};
    enum wc_status status =
        schema_put_statements(dialect_for(encoder), &event, out, encoder->printer.err);
    table_def_free(defs[0]);
    table_def_free(defs[1]);
    return status;
}

static void
put_identity(const struct change *change, struct wc_buf *out)
{
    PUT_LITERAL(out, " -- xid ");
    wc_buf_put_uint(out, change->transaction.xid);
    PUT_LITERAL(out, ", lsn ");
    wc_buf_put_lsn(out, change->transaction.lsn);
    wc_buf_putc(out, '\n');
}

static enum wc_status
put(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    switch (change->op) {
    case CHANGE_BEGIN:
        PUT_LITERAL(out, "BEGIN;");
        wc_buf_puts(out, dialect_for(encoder)->script_session);
        if (encoder->choice.options[OPTION_REPLICA_ROLE])
            PUT_LITERAL(out, " SET LOCAL session_replication_role = replica;");
        put_identity(change, out);
        return WC_OK;
    case CHANGE_COMMIT:
        if (change->flags & CHANGE_UNBRACKETED)
            return WC_OK;
        PUT_LITERAL(out, "COMMIT;");
        put_identity(change, out);
        return WC_OK;
    case CHANGE_TRUNCATE:
        put_truncate(encoder, change, out);
        return WC_OK;
    case CHANGE_SCHEMA:
        return put_schema(encoder, change, out);
    case CHANGE_MESSAGE:
        return WC_OK;
    default:
        return put_row(encoder, change, out);
    }
}

const struct format sql_format = {
    .name = "sql",
    .marks = {.begin = "BEGIN;", .commit = "COMMIT; -- xid ", .alone = "COMMIT; -- xid "},
    .options = {[OPTION_DIALECT] = {"dialect", .fallback_text = "postgresql"},
                [OPTION_REPLICA_ROLE] = {"replica-role"},
                [OPTION_SKIP_GENERATED] = {"skip-generated"}},
    .converts_itself = true,
    .replicates_schema = true,
    .check = check,
    .prepare = prepare,
    .put = put,
    .release = release,
};
