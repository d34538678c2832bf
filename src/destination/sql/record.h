/*
 * A change as the workers hand it to the apply sink. After the header:
 *
 *   a row            its key, its new key if that is another, and its new values
 *   truncate, schema pointers to tables
 *   cascade          fields for the change's prefix and content
 *   begin, commit    the transaction; a commit then has fields for its part and cursor
 *
 * A value is a u32 length and the text, or one of the two marks. A key is the values of its
 * columns.
 */
#ifndef WALCAP_DESTINATION_SQL_RECORD_H
#define WALCAP_DESTINATION_SQL_RECORD_H

#include "model/definition.h"
#include "walcap/change.h"

#define VALUE_NULL UINT32_MAX
#define VALUE_NOT_GIVEN (UINT32_MAX - 1)

/* An op besides the change_ops: rows are never reordered across such a record. */
enum { RECORD_BOUNDARY = CHANGE_CASCADED + 1 };

enum record_trait {
    RECORD_LOOSE = 1,         /* an insert is an upsert, and the others may find no row */
    RECORD_MOVES = 2,         /* it has a new key */
    RECORD_HAS_GAPS = 4,      /* some of its values are not given */
    RECORD_ROW_IS_KEY = 8,    /* its last key is its new values too */
    RECORD_UNIDENTIFIED = 16, /* it has no key, which matters only if its table is streamed */
};

struct apply_table;

struct record {
    size_t size; /* with the header, and aligned for the next */

    /* The sink puts its own tables in the place of shapes, which do not outlast a write. */
    union table_ref {
        const struct shape *shape;
        struct apply_table *table;
    } of;
    struct record_key {
        uint32_t len;
        uint32_t hash;
    } keys[2];
    uint8_t op;
    uint8_t traits;
    uint32_t flags; /* the change's */
};

/* For such a record that still has its shape. */
enum wc_status record_refuse_unidentified(const struct record *record, struct wc_error *err);

enum key_side { KEY_BEFORE, KEY_AFTER };

static inline bool
record_is_row(const struct record *record)
{
    return record->op >= CHANGE_INSERT && record->op <= CHANGE_DELETE;
}

static inline struct wc_bytes
record_body(const struct record *record)
{
    return (struct wc_bytes){(const uint8_t *)(record + 1), record->size - sizeof *record};
}

/* The side under which a row's key after the change is kept. An insert has the same before. */
static inline enum key_side
record_last_side(const struct record *record)
{
    return record->traits & RECORD_MOVES ? KEY_AFTER : KEY_BEFORE;
}

static inline struct wc_bytes
record_key(const struct record *record, enum key_side side)
{
    size_t skipped = side == KEY_AFTER ? record->keys[KEY_BEFORE].len : 0;
    return (struct wc_bytes){record_body(record).ptr + skipped, record->keys[side].len};
}

static inline const uint8_t *
record_values(const struct record *record)
{
    struct wc_bytes key = record_key(record, record_last_side(record));
    return record->traits & RECORD_ROW_IS_KEY ? key.ptr : key.ptr + key.len;
}

static inline struct wf_datum
value_take(const uint8_t **at)
{
    uint32_t len = wc_load_u32(*at);
    *at += sizeof len;
    if (len >= VALUE_NOT_GIVEN)
        return (struct wf_datum){.form = len == VALUE_NULL ? WF_NULL : WF_EXTERNAL};
    *at += len;
    return (struct wf_datum){{*at - len, len}, WF_TEXT};
}

/* Of a truncate or a schema change. */
static inline union table_ref *
record_tables(const struct record *record, size_t *count)
{
    *count = record_body(record).len / sizeof(union table_ref);
    return (union table_ref *)(record + 1);
}

/* Tells a shape from any other that has had its address. */
static inline uint64_t
shape_serial(const struct shape *shape)
{
    return wc_load_u64(shape->label.ptr);
}

#endif
