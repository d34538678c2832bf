/* What the files of the wal2json format share. */
#ifndef WALCAP_FORMAT_WAL2JSON_WAL2JSON_H
#define WALCAP_FORMAT_WAL2JSON_WAL2JSON_H

#include "format/encoder.h"
#include "walfmt/json.h"

enum {
    FORMAT_VERSION,
    INCLUDE_TRANSACTION,
    INCLUDE_XIDS,
    INCLUDE_TIMESTAMP,
    INCLUDE_ORIGIN,
    INCLUDE_LSN,
    INCLUDE_SCHEMAS,
    INCLUDE_TYPES,
    INCLUDE_TYPMOD,
    INCLUDE_TYPE_OIDS,
    INCLUDE_DOMAIN_DATA_TYPE,
    INCLUDE_COLUMN_POSITIONS,
    INCLUDE_NOT_NULL,
    INCLUDE_DEFAULT,
    INCLUDE_PK,
    NUMBERS_AS_STRINGS,
    PRETTY_PRINT,
    WRITE_IN_CHUNKS,
    ACTIONS,
    ADD_TABLES,
    FILTER_TABLES,
    FILTER_ORIGINS,
    ADD_PREFIXES,
    FILTER_PREFIXES,
};

/* One of the plugin's formats. It gets only the changes that the filters let through. */
struct wal2json_version {
    struct line_marks (*marks_for)(const bool *options);
    void (*join)(struct wc_buf *output, bool *carried); /* see struct format_choice */

    /* Each adds its pieces to a label that has its plan. */
    void (*label_column)(const struct format_choice *choice, struct column *column);
    void (*label_table)(const struct format_choice *choice, struct shape *shape);

    void (*put_begin)(struct encoder *encoder, const struct change *change, struct wc_buf *out);
    void (*put_commit)(struct encoder *encoder, const struct change *change, struct wc_buf *out);
    void (*put_message)(struct encoder *encoder, const struct change *change, struct wc_buf *out);
    void (*put_truncate)(struct encoder *encoder, const struct change *change,
                         const struct shape *shape, struct wc_buf *out);
    enum wc_status (*put_row_change)(struct encoder *encoder, const struct change *change,
                                     struct wc_buf *out);
};

extern const struct wal2json_version wal2json_version_1, wal2json_version_2;

static inline bool
is_format_1(const struct format_choice *choice)
{
    return choice->texts[FORMAT_VERSION][0] == '1';
}

static inline const struct wal2json_version *
version_of(const struct format_choice *choice)
{
    return is_format_1(choice) ? &wal2json_version_1 : &wal2json_version_2;
}

/* options.c */
enum wc_status wal2json_check(struct format_choice *choice, struct wc_error *err);

/* What the filters let through: a bit for each enum change_op, or a yes or no. */
unsigned wal2json_table_ops(const struct format_choice *choice, const struct shape *shape);
bool wal2json_passes_prefix(const struct format_choice *choice, struct wc_bytes prefix);
bool wal2json_passes_origin(const struct format_choice *choice, uint16_t origin);

/* wal2json.c: a column's type is its domain's base where the options say so. */
uint32_t wal2json_type_oid(const struct format_choice *choice, const struct column *column);
const char *wal2json_type_name(const struct format_choice *choice, const struct column *column);
bool wal2json_in_primary_key(const struct shape *shape, size_t place);

/* Each appends what the plugin takes for a JSON value. */
void wal2json_put_type(const char *name, struct wc_buf *out);
void wal2json_put_default(const struct column *column, struct wc_buf *out);
void wal2json_put_content(const struct change *message, struct wc_buf *out);

/* For is_first_time. */
enum { WARN_IDENTITY, WARN_TRUNCATE };

enum style { STRING, PLAIN_STRING, NUMBER, BOOLEAN, BYTES };

struct column_plan {
    bool in_identity;
};

enum row_role { AS_NEW_ROW, AS_IDENTITY, AS_OLD_ROW };

/* The row that tells which one was changed; NULL for an insert. */
static inline const struct wf_datum *
identity_of(const struct change *change)
{
    return change->op == CHANGE_INSERT ? NULL : change->old_row ? change->old_row : change->new_row;
}

static inline enum row_role
role_of_identity(const struct change *change)
{
    return change->flags & CHANGE_OLD_IS_WHOLE ? AS_OLD_ROW : AS_IDENTITY;
}

static inline bool
is_in_row(const struct column *column, const struct wf_datum *value, enum row_role role)
{
    return !column->is_dropped && value->form != WF_EXTERNAL &&
           (role != AS_IDENTITY ||
            ((const struct column_plan *)plan_of(&column->label))->in_identity);
}

static inline enum wc_status
put_value(struct encoder *encoder, const struct column *column, const struct wf_datum *value,
          struct wc_buf *out)
{
    size_t start = out->len;
    if (is_null(column, value)) {
        PUT_LITERAL(out, "null");
        return WC_OK;
    }
    if (column->style == NUMBER) {
        WC_TRY(put_text(encoder, column, value, out));
        if (out->ptr[out->len - 1] > '9') {
            out->len = start;
            PUT_LITERAL(out, "null");
        }
        return WC_OK;
    }
    if (column->style == PLAIN_STRING) {
        wc_buf_putc(out, '"');
        WC_TRY(put_text(encoder, column, value, out));
        wc_buf_putc(out, '"');
        return WC_OK;
    }
    struct wc_bytes text;
    WC_TRY(borrow_text(encoder, column, value, &text));
    if (column->style == BOOLEAN)
        wc_buf_puts(out, text.len > 0 && text.ptr[0] == 't' ? "true" : "false");
    else
        wf_json_put_string(out,
                           wc_bytes_after(text, column->style == BYTES ? WC_MIN(text.len, 2) : 0));
    return WC_OK;
}

#endif
