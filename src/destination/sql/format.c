/* In the workers: makes the records of record.h. */
#include <stdatomic.h>
#include <uthash.h>

#include "apply.h"
#include "base/entries.h"
#include "config/remedy.h"
#include "format/encoder.h"
#include "tables.h"

static void
prepare(const struct format_choice *choice, struct shape *shape)
{
    (void)choice;
    static _Atomic uint64_t shapes_made;
    uint64_t serial = ++shapes_made;
    wc_buf_put(&shape->label, &serial, sizeof serial);
}

static inline size_t
open_record(struct wc_buf *out)
{
    wc_buf_reserve(out, sizeof(struct record));
    out->len += sizeof(struct record);
    return out->len - sizeof(struct record);
}

static inline void
close_record(struct wc_buf *out, size_t start, struct record *header)
{
    memset(wc_buf_reserve(out, _Alignof(struct record)), 0, _Alignof(struct record));
    header->size = wc_align(out->len - start, _Alignof(struct record));
    out->len = start + header->size;
    memcpy(out->ptr + start, header, sizeof *header);
}

static inline enum wc_status
put_value(struct encoder *encoder, const struct column *column, const struct wf_datum *value,
          struct wc_buf *out)
{
    uint32_t len = value->form == WF_EXTERNAL ? VALUE_NOT_GIVEN : VALUE_NULL;
    wc_buf_put(out, &len, sizeof len);
    if (value->form == WF_EXTERNAL || is_null(column, value))
        return WC_OK;

    size_t start = out->len;
    struct converter *converter = encoder->converter;
    if (put_text(encoder, column, value, out) != WC_OK ||
        (converter && converter->needed &&
         converter_convert(converter, out, start, encoder->printer.err) != WC_OK))
        return fail_in_column(encoder, column);
    if (WC_UNLIKELY(out->len - start >= VALUE_NOT_GIVEN)) {
        wc_fail(encoder->printer.err, WC_UNSUPPORTED, "its text has 4 GiB, which no target takes");
        return fail_in_column(encoder, column);
    }
    len = (uint32_t)(out->len - start);
    memcpy(out->ptr + start - sizeof len, &len, sizeof len);
    return WC_OK;
}

/* In an old row that has only the key, a NULL in another column means "not given". */
static inline const struct wf_datum *
value_of(const struct change *change, const struct wf_datum *row, size_t i)
{
    const struct wf_datum *old = change->old_row;
    if (WC_UNLIKELY(row[i].form == WF_EXTERNAL) && old &&
        (old[i].form == WF_PLAIN || old[i].form == WF_TEXT))
        return &old[i];
    return &row[i];
}

static enum wc_status
put_key(struct encoder *encoder, const struct change *change, const struct wf_datum *row,
        struct record_key *key, struct wc_buf *out)
{
    const struct shape *shape = change->shapes[0];
    size_t start = out->len;
    for (size_t k = 0; k < shape->def.key_count; k++) {
        const struct column *column = &shape->columns[shape->def.key[k]];
        const struct wf_datum *value = value_of(change, row, shape->def.key[k]);
        if (WC_UNLIKELY(value->form == WF_EXTERNAL) &&
            (shape->def.key_is_unique || change->op != CHANGE_INSERT)) {
            wc_fail(encoder->printer.err, WC_UNSUPPORTED,
                    "it identifies the row, but the source does not repeat its value; upgrade the "
                    "server, or use REPLICA IDENTITY FULL");
            return fail_in_column(encoder, column);
        }
        WC_TRY(put_value(encoder, column, value, out));
    }
    if (WC_UNLIKELY(out->len - start > UINT32_MAX))
        return wc_fail(encoder->printer.err, WC_UNSUPPORTED,
                       "the row has 4 GiB and no key but all of it; give the table a primary key");
    key->len = (uint32_t)(out->len - start);
    HASH_VALUE(out->ptr + start, key->len, key->hash);
    return WC_OK;
}

static inline bool
has_gaps(const struct change *change)
{
    const struct shape *shape = change->shapes[0];
    for (size_t i = 0; i < shape->def.column_count; i++)
        if (WC_UNLIKELY(value_of(change, change->new_row, i)->form == WF_EXTERNAL) &&
            shape->columns[i].has_values)
            return true;
    return false;
}

static inline bool
key_is_row(const struct shape *shape)
{
    if (shape->def.key_is_unique || shape->def.key_count != shape->def.column_count)
        return false;
    for (size_t k = 0; k < shape->def.key_count; k++)
        if (shape->def.key[k] != k)
            return false;
    return true;
}

/* Sets header's keys, and RECORD_MOVES where an update has two. */
static enum wc_status
put_keys(struct encoder *encoder, const struct change *change, const struct wf_datum *before,
         struct record *header, struct wc_buf *out)
{
    struct record_key *keys = header->keys;
    WC_TRY(put_key(encoder, change, before, &keys[KEY_BEFORE], out));
    if (header->op != CHANGE_UPDATE || before == change->new_row)
        return WC_OK;
    size_t start = out->len;
    WC_TRY(put_key(encoder, change, change->new_row, &keys[KEY_AFTER], out));
    if (wc_bytes_equal(
            (struct wc_bytes){out->ptr + start, keys[KEY_AFTER].len},
            (struct wc_bytes){out->ptr + start - keys[KEY_BEFORE].len, keys[KEY_BEFORE].len}))
        out->len = start;
    else
        header->traits |= RECORD_MOVES;
    return WC_OK;
}

static enum wc_status
put_row(struct encoder *encoder, const struct change *change, const struct wf_datum *before,
        struct record *header, struct wc_buf *out)
{
    const struct shape *shape = change->shapes[0];
    size_t start = open_record(out);
    header->of.shape = shape;
    WC_TRY(put_keys(encoder, change, before, header, out));
    if (header->op != CHANGE_DELETE) {
        header->traits |= has_gaps(change) ? RECORD_HAS_GAPS : 0;
        header->traits |= key_is_row(shape) ? RECORD_ROW_IS_KEY : 0;
        for (size_t i = 0; i < shape->def.column_count && !(header->traits & RECORD_ROW_IS_KEY);
             i++)
            if (shape->columns[i].has_values)
                WC_TRY(put_value(encoder, &shape->columns[i], value_of(change, change->new_row, i),
                                 out));
    }
    close_record(out, start, header);
    return WC_OK;
}

static inline bool
is_identified(const struct change *change)
{
    const struct table_def *def = &change->shapes[0]->def;
    bool by_new_row = change->op == CHANGE_UPDATE && def->key_is_unique;
    const struct wf_datum *before =
        change->old_row || !by_new_row ? change->old_row : change->new_row;
    for (size_t k = 0; before && k < def->key_count; k++)
        if (WC_UNLIKELY(before[def->key[k]].form == WF_EXTERNAL))
            return false;
    return def->key_count > 0 && before;
}

enum wc_status
record_refuse_unidentified(const struct record *record, struct wc_error *err)
{
    const struct shape *shape = record->of.shape;
    wc_fail(err, WC_UNSUPPORTED, "the source does not say which row %s, as %s%s",
            record->op == CHANGE_UPDATE ? "an update changed" : "a delete removed",
            shape->def.key_count > 0 ? "it does not repeat the row's key"
                                     : "the table has no replica identity",
            shape->def.key_count == 0 && shape->def.primary_count > 0 &&
                    shape->def.identity == IDENTITY_DEFAULT
                ? " (a deferrable primary key is none)"
                : "");
    wc_remedy(err, "run ALTER TABLE %s REPLICA IDENTITY FULL on the source", shape->log_name);
    remedy_recopy(err, "then, to copy the table again", shape->pattern);
    return wc_context(err, "table %s", shape->log_name);
}

/*
 * An update that may find no row is a delete of the old key and an upsert. If it leaves values
 * unchanged it cannot make the row, so that must be there under one key or the other.
 */
static enum wc_status
put_loose_update(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    size_t start = out->len;
    const struct wf_datum *before = change->old_row ? change->old_row : change->new_row;
    struct record move = {.op = CHANGE_UPDATE, .traits = RECORD_LOOSE};
    WC_TRY(put_row(encoder, change, before, &move, out));
    bool moves = move.traits & RECORD_MOVES;
    bool whole = !(move.traits & RECORD_HAS_GAPS);
    if (!moves || whole)
        out->len = start;
    if (moves && whole)
        WC_TRY(put_row(encoder, change, before,
                       &(struct record){.op = CHANGE_DELETE, .traits = RECORD_LOOSE}, out));
    struct record last = {.op = whole ? CHANGE_INSERT : CHANGE_UPDATE,
                          .traits = whole ? RECORD_LOOSE : 0};
    return put_row(encoder, change, change->new_row, &last, out);
}

static enum wc_status
put(struct encoder *encoder, const struct change *change, struct wc_buf *out)
{
    struct record header = {.op = (uint8_t)change->op, .flags = change->flags};
    if (change->op == CHANGE_MESSAGE)
        return WC_OK;
    if (record_is_row(&header)) {
        bool unique = change->shapes[0]->def.key_is_unique;
        if (change->op != CHANGE_INSERT && WC_UNLIKELY(!is_identified(change))) {
            header.of.shape = change->shapes[0];
            header.traits = RECORD_UNIDENTIFIED;
            close_record(out, open_record(out), &header);
            return WC_OK;
        }
        if (change->flags & CHANGE_LOOSE && change->op == CHANGE_UPDATE && unique)
            return put_loose_update(encoder, change, out);
        if (change->flags & CHANGE_LOOSE && (unique || change->op != CHANGE_INSERT))
            header.traits = RECORD_LOOSE;
        bool has_old = change->op != CHANGE_INSERT && change->old_row;
        return put_row(encoder, change, has_old ? change->old_row : change->new_row, &header, out);
    }

    size_t start = open_record(out);
    if (change->op == CHANGE_TRUNCATE || change->op == CHANGE_SCHEMA)
        wc_buf_put(out, change->shapes, change->shape_count * sizeof(union table_ref));
    else if (change->op != CHANGE_CASCADED)
        wc_buf_put(out, &change->transaction, sizeof change->transaction);
    if (change->op == CHANGE_COMMIT || change->op == CHANGE_CASCADED) {
        field_put(out, change->prefix);
        field_put(out, change->content);
    }
    close_record(out, start, &header);
    return WC_OK;
}

const struct format apply_format = {
    .name = "apply",
    .converts_itself = true,
    .replicates_schema = true,
    .says_cascades = true,
    .finds_by_key = true,
    .prepare = prepare,
    .put = put,
};
