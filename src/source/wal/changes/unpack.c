/* In the workers: splits a packed entry's tuples, and expands their values. */
#include <stdlib.h>

#include "internal.h"

enum { KEPT_SIZE = 4 << 20 };

struct unpacker {
    struct packed_context context;
    struct converter converter;
    struct wf_datum rows[2][WF_MAX_COLUMNS];
    struct wc_buf expanded[2];
};

static void *
open_unpacker(const struct encoding *encoding)
{
    struct unpacker *unpacker = wc_alloc(sizeof *unpacker);
    converter_open(&unpacker->converter, encoding);
    return unpacker;
}

static void
close_unpacker(void *state)
{
    struct unpacker *unpacker = state;
    converter_close(&unpacker->converter);
    wc_buf_free(&unpacker->expanded[0]);
    wc_buf_free(&unpacker->expanded[1]);
    free(unpacker);
}

/* Leaves an unchanged value as it is. */
static enum wc_status
attach_toasted(const struct packed *entry, struct wf_datum *value, struct wc_error *err)
{
    struct wf_external pointer = wf_external_parse(value->bytes);
    const uint8_t *at = (const uint8_t *)(entry + 1) + entry->first_len + entry->second_len;
    for (uint32_t i = 0; i < entry->toast_count; i++) {
        struct packed_toast toasted;
        memcpy(&toasted, at, sizeof toasted);
        at += sizeof toasted;
        if (toasted.value_oid != pointer.value_oid) {
            at += toasted.len;
            continue;
        }
        if (toasted.len != pointer.stored_size)
            return wc_fail(err, WC_CORRUPT, "its TOAST chunks have %u bytes, and not %u",
                           toasted.len, pointer.stored_size);
        *value =
            (struct wf_datum){{at, toasted.len}, pointer.compressed ? WF_COMPRESSED : WF_PLAIN};
        return WC_OK;
    }
    if (entry->op == CHANGE_INSERT)
        return wc_fail(err, WC_CORRUPT, "the WAL lacks the chunks of its TOASTed value");
    return WC_OK;
}

/* expanded moves as it grows, so the values are pointed to it only once it is complete. */
static enum wc_status
expand_row(const struct packed *entry, bool is_new, struct wf_datum *row, struct wc_buf *expanded,
           struct wc_error *err)
{
    const struct shape *shape = entry->shape;
    if (expanded->cap > KEPT_SIZE)
        wc_buf_free(expanded);
    expanded->len = 0;
    for (size_t i = 0; i < shape->def.column_count; i++) {
        size_t start = expanded->len;
        if (shape->columns[i].is_dropped)
            row[i].form = WF_NULL;
        if ((row[i].form == WF_EXTERNAL && is_new &&
             attach_toasted(entry, &row[i], err) != WC_OK) ||
            (row[i].form == WF_COMPRESSED && wf_datum_expand(row[i].bytes, expanded, err) != WC_OK))
            return wc_context(err, "column %s", shape->columns[i].quoted_name);
        if (row[i].form == WF_COMPRESSED)
            row[i].bytes.len = expanded->len - start;
    }
    size_t offset = 0;
    for (size_t i = 0; i < shape->def.column_count; i++) {
        if (row[i].form == WF_COMPRESSED) {
            row[i] = (struct wf_datum){{expanded->ptr + offset, row[i].bytes.len}, WF_PLAIN};
            offset += row[i].bytes.len;
        }
    }
    return WC_OK;
}

static inline enum wc_status
split_row(struct unpacker *unpacker, const struct packed *entry, bool is_new,
          struct wc_bytes wal_tuple, struct change *out, struct wc_error *err)
{
    const struct shape *shape = entry->shape;
    struct wf_datum *row = unpacker->rows[is_new];
    struct wf_tuple tuple;
    if (wal_tuple.len == 0)
        return WC_OK;
    WC_TRY(wf_tuple_parse(wal_tuple, &tuple, err));
    if (WC_UNLIKELY(tuple.column_count > shape->def.column_count))
        return wc_fail(err, WC_CORRUPT, "the row has %u columns, and the catalog only %zu",
                       tuple.column_count, shape->def.column_count);
    WC_TRY(wf_tuple_split(&tuple, shape->storage, shape->def.column_count, row, err));
    *(is_new ? &out->new_row : &out->old_row) = row;
    *(is_new ? &out->new_oid : &out->old_oid) = tuple.oid;
    for (size_t i = 0; i < tuple.column_count; i++)
        if (WC_UNLIKELY(row[i].form > WF_PLAIN))
            return expand_row(entry, is_new, row, &unpacker->expanded[is_new], err);
    return WC_OK;
}

static enum wc_status
unpack(void *state, struct wc_bytes *packed, struct change *out, struct wc_error *err)
{
    struct unpacker *unpacker = state;
    const struct packed *entry;
    do {
        entry = (const void *)packed->ptr;
        *packed = wc_bytes_after(*packed, entry->size);
        if (entry->op == PACKED_CONTEXT || entry->op == CHANGE_BEGIN)
            memcpy(&unpacker->context, entry + 1, sizeof unpacker->context);
    } while (entry->op == PACKED_CONTEXT);

    struct wc_bytes first = {(const uint8_t *)(entry + 1), entry->first_len};
    struct wc_bytes second = {first.ptr + first.len, entry->second_len};
    out->op = entry->op;
    out->flags = entry->flags;
    out->transaction = unpacker->context.transaction;
    out->shape_count = 0;
    out->old_row = out->new_row = NULL;
    out->old_oid = out->new_oid = 0;
    out->prefix = out->content = (struct wc_bytes){0};
    if (out->op == CHANGE_BEGIN || out->op == CHANGE_COMMIT)
        return WC_OK;

    out->lsn = entry->lsn;
    out->seq = ++unpacker->context.seq;
    switch (out->op) {
    case CHANGE_TRUNCATE:
    case CHANGE_SCHEMA:
        out->shapes = (const void *)first.ptr;
        out->shape_count = first.len / sizeof *out->shapes;
        if (out->op == CHANGE_TRUNCATE)
            unpacker->context.seq += out->shape_count - 1;
        return WC_OK;
    case CHANGE_MESSAGE:
        out->prefix = first;
        out->content = second;
        out->flags |= converter_accepts(&unpacker->converter, second) ? 0 : CHANGE_BINARY;
        return WC_OK;
    default:
        out->shapes = &entry->shape;
        out->shape_count = 1;
        WC_TRY(split_row(unpacker, entry, true, first, out, err));
        return split_row(unpacker, entry, false, second, out, err);
    }
}

static void
release(void *held)
{
    table_release(held);
}

const struct source_codec wal_codec = {open_unpacker, close_unpacker, unpack, release};
