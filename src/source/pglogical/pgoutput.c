/*
 * A message is a byte for its kind, and then, with big-endian numbers and strings ending in NUL:
 *   B  u64 commit LSN, i64 time, u32 xid
 *   C  u8 0, u64 commit LSN, u64 end LSN, i64 time
 *   O  u64 LSN, name
 *   R  u32 OID, schema, name, u8 identity, u16 count, and for each: u8 key, name, u32 type, i32 mod
 *   Y  u32 OID, schema, name
 *   I  u32 OID, N row
 *   U  u32 OID, perhaps K row or O row, N row
 *   D  u32 OID, K row or O row
 *   T  u32 count, u8 options, u32 OIDs
 *   M  u8 transactional, u64 end LSN, prefix, u32 length, content
 * A row is a u16 count, and for each value: n for NULL, u for unchanged, or t, u32 length, text.
 */
#include "pgoutput.h"

#include <ctype.h>
#include <endian.h>
#include <stdarg.h>
#include <stdio.h>

/* After the first fault, every read gives zeros. */
struct cursor {
    struct wc_bytes rest;
    const char *fault;
    size_t left_at_fault;
};

static void
require(struct cursor *cursor, bool condition, const char *fault)
{
    if (WC_UNLIKELY(!condition && !cursor->fault))
        *cursor = (struct cursor){{cursor->rest.ptr, 0}, fault, cursor->rest.len};
}

static inline struct wc_bytes
take(struct cursor *cursor, size_t len)
{
    require(cursor, len <= cursor->rest.len, "it is cut short");
    struct wc_bytes taken = {cursor->rest.ptr, WC_MIN(len, cursor->rest.len)};
    cursor->rest = wc_bytes_after(cursor->rest, taken.len);
    return taken;
}

static inline uint64_t
take_number(struct cursor *cursor, size_t len)
{
    struct wc_bytes bytes = take(cursor, len);
    uint64_t number = 0;
    for (size_t i = 0; i < bytes.len; i++)
        number = number << 8 | bytes.ptr[i];
    return number;
}

static const char *
take_string(struct cursor *cursor)
{
    size_t len = strnlen((const char *)cursor->rest.ptr, cursor->rest.len);
    struct wc_bytes bytes = take(cursor, len + 1);
    return bytes.len ? (const char *)bytes.ptr : "";
}

static size_t
take_column_count(struct cursor *cursor)
{
    size_t count = take_number(cursor, 2);
    require(cursor, count <= WF_MAX_COLUMNS, "it has more columns than a table can");
    return cursor->fault ? 0 : count;
}

static size_t
take_row(struct cursor *cursor, struct wf_datum *row, bool *has_unchanged)
{
    size_t count = take_column_count(cursor);
    for (size_t i = 0; i < count; i++) {
        uint64_t form = take_number(cursor, 1);
        if (form == 't') {
            row[i] = (struct wf_datum){take(cursor, take_number(cursor, 4)), WF_TEXT};
            continue;
        }
        require(cursor, form == 'n' || form == 'u', "a value is not text, NULL or unchanged");
        *has_unchanged |= form == 'u';
        row[i] = (struct wf_datum){.form = form == 'n' ? WF_NULL : WF_EXTERNAL};
    }
    return count;
}

static void
take_row_change(struct cursor *cursor, struct pgoutput_message *out)
{
    bool has_unchanged = false;
    out->oid = (uint32_t)take_number(cursor, 4);
    uint64_t tag = take_number(cursor, 1);
    out->has_old = out->kind != PGOUTPUT_INSERT && (tag == 'K' || tag == 'O');
    if (out->has_old) {
        out->flags = tag == 'O' ? CHANGE_OLD_IS_WHOLE : 0;
        out->count = take_row(cursor, out->old_row, &has_unchanged);
    }
    if (out->kind == PGOUTPUT_DELETE) {
        require(cursor, out->has_old, "it lacks the old row");
        return;
    }
    require(cursor, (out->has_old ? take_number(cursor, 1) : tag) == 'N', "it lacks the new row");
    size_t count = take_row(cursor, out->new_row, &has_unchanged);
    out->lacks_value = has_unchanged && out->kind == PGOUTPUT_INSERT;
    require(cursor, !out->has_old || count == out->count, "its two rows differ in length");
    out->count = count;
}

static void
take_names(struct cursor *cursor, struct pgoutput_message *out)
{
    out->oid = (uint32_t)take_number(cursor, 4);
    out->schema = take_string(cursor);
    out->name = take_string(cursor);
    require(cursor, out->oid != 0 && *out->name, "it lacks an OID or a name");
}

static void
take_relation(struct cursor *cursor, struct pgoutput_message *out)
{
    static const char identities[] = {[IDENTITY_DEFAULT] = 'd',
                                      [IDENTITY_INDEX] = 'i',
                                      [IDENTITY_FULL] = 'f',
                                      [IDENTITY_NOTHING] = 'n'};
    take_names(cursor, out);
    const char *identity = memchr(identities, (int)take_number(cursor, 1), sizeof identities);
    require(cursor, identity != NULL, "its replica identity is unknown");
    out->identity = identity ? (enum identity)(identity - identities) : IDENTITY_NOTHING;
    out->count = take_column_count(cursor);
    for (struct pgoutput_column *column = out->columns; column < out->columns + out->count;
         column++) {
        column->in_identity = take_number(cursor, 1) & 1;
        column->name = take_string(cursor);
        column->type = (uint32_t)take_number(cursor, 4);
        column->typmod = (int32_t)take_number(cursor, 4);
        require(cursor, *column->name && column->type != 0, "a column lacks a name or a type");
    }
}

static void
take_truncate(struct cursor *cursor, struct pgoutput_message *out)
{
    out->count = take_number(cursor, 4);
    uint64_t options = take_number(cursor, 1);
    require(cursor, out->count > 0, "it names no table");
    require(cursor, options <= 3, "its options are unknown");
    out->flags = (options & 1 ? CHANGE_CASCADE : 0) | (options & 2 ? CHANGE_RESTART_IDENTITY : 0);
    out->content = take(cursor, out->count * sizeof(uint32_t));
}

static void
take_body(struct cursor *cursor, struct pgoutput_message *out)
{
    switch (out->kind) {
    case PGOUTPUT_BEGIN:
        out->commit_lsn = take_number(cursor, 8);
        out->time = (int64_t)take_number(cursor, 8);
        out->xid = (uint32_t)take_number(cursor, 4);
        require(cursor, out->xid != 0, "its xid is 0");
        break;
    case PGOUTPUT_COMMIT:
        require(cursor, take_number(cursor, 1) == 0, "its flags are unknown");
        out->commit_lsn = take_number(cursor, 8);
        out->end_lsn = take_number(cursor, 8);
        require(cursor, out->end_lsn > out->commit_lsn, "its record ends before it starts");
        out->time = (int64_t)take_number(cursor, 8);
        break;
    case PGOUTPUT_ORIGIN:
        take_number(cursor, 8);
        out->name = take_string(cursor);
        break;
    case PGOUTPUT_RELATION:
        take_relation(cursor, out);
        break;
    case PGOUTPUT_TYPE:
        take_names(cursor, out);
        break;
    case PGOUTPUT_INSERT:
    case PGOUTPUT_UPDATE:
    case PGOUTPUT_DELETE:
        take_row_change(cursor, out);
        break;
    case PGOUTPUT_TRUNCATE:
        take_truncate(cursor, out);
        break;
    case PGOUTPUT_MESSAGE:
        out->transactional = take_number(cursor, 1) & 1;
        out->end_lsn = take_number(cursor, 8);
        out->prefix = wc_bytes_of(take_string(cursor));
        out->content = take(cursor, take_number(cursor, 4));
        break;
    default:
        require(cursor, false, "protocol 1 has no such kind");
    }
}

enum wc_status
pgoutput_parse(struct wc_bytes bytes, uint64_t lsn, struct pgoutput_message *out,
               struct wc_error *err)
{
    struct cursor cursor = {.rest = bytes};
    out->kind = (enum pgoutput_kind)take_number(&cursor, 1);
    out->flags = 0;
    out->lacks_value = false;
    take_body(&cursor, out);
    require(&cursor, cursor.rest.len == 0, "more follows its end");
    if (!cursor.fault)
        return WC_OK;
    return pgoutput_refuse(err, (int)out->kind, lsn, "%s, at byte %zu of %zu", cursor.fault,
                           bytes.len - cursor.left_at_fault, bytes.len);
}

uint32_t
pgoutput_truncated(const struct pgoutput_message *truncate, size_t index)
{
    return be32toh(wc_load_u32(truncate->content.ptr + index * sizeof(uint32_t)));
}

enum wc_status
pgoutput_refuse(struct wc_error *err, int kind, uint64_t lsn, const char *format, ...)
{
    char name[8];
    char fault[200];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fault, sizeof fault, format, arguments);
    va_end(arguments);
    snprintf(name, sizeof name, isalpha(kind) ? "'%c'" : "0x%02x", kind);
    return wc_fail(err, WC_CORRUPT,
                   "malformed pgoutput message %s at " LSN_FMT ": %s; nothing of its transaction "
                   "was confirmed, so check what stands between walcap and the source, and start "
                   "again",
                   name, LSN_ARGS(lsn), fault);
}
