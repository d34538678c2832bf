#include "walfmt/heap.h"

#include "walfmt/tuple.h"

enum { OP_SHIFT = 4, OP_MASK = 7, INIT_PAGE = 0x80, HOT_UPDATE = 4, HEAP2_MULTI_INSERT = 5 };
enum { INSERT_ENDS_BATCH = 0x02, INSERT_SPECULATIVE = 0x04, INSERT_HAS_TUPLE = 0x08 };
enum { DELETE_OLD_TUPLE = 0x02, DELETE_OLD_KEY = 0x04, DELETE_SUPER = 0x08 };
enum {
    UPDATE_OLD_TUPLE = 0x04,
    UPDATE_OLD_KEY = 0x08,
    UPDATE_HAS_TUPLE = 0x10,
    UPDATE_PREFIX = 0x20,
    UPDATE_SUFFIX = 0x40,
};
enum { TRUNCATE_CASCADE = 1, TRUNCATE_RESTART = 2, TRUNCATE_SIZE = 12 };

static const enum wf_heap_op heap_ops[OP_MASK + 1] = {
    WF_HEAP_INSERT, WF_HEAP_DELETE,  WF_HEAP_UPDATE, WF_HEAP_TRUNCATE,
    WF_HEAP_UPDATE, WF_HEAP_CONFIRM, WF_HEAP_OTHER,  WF_HEAP_INPLACE,
};

static const struct {
    const char *name;
    size_t size;
} kinds[] = {
    [WF_HEAP_INSERT] = {"heap insert", 3},   [WF_HEAP_MULTI_INSERT] = {"heap multi-insert", 4},
    [WF_HEAP_UPDATE] = {"heap update", 14},  [WF_HEAP_DELETE] = {"heap delete", 8},
    [WF_HEAP_CONFIRM] = {"heap confirm", 2}, [WF_HEAP_INPLACE] = {"heap in-place update", 2},
};

static enum wc_status
malformed(const struct wf_record *record, const struct wf_heap *heap, const char *cause,
          struct wc_error *err)
{
    return wc_fail(err, WC_CORRUPT, "%s at " LSN_FMT ": %s", kinds[heap->op].name,
                   LSN_ARGS(record->lsn), cause);
}

static inline enum wc_status
check_new_tuple(const struct wf_record *record, const struct wf_heap *heap, struct wc_error *err)
{
    bool replaced_by_image = heap->new_tuple.len == 0 && heap->block->image.len && !heap->logical;
    if (heap->new_tuple.len < WF_TUPLE_HEADER_SIZE && !replaced_by_image)
        return malformed(record, heap, "its tuple is cut short", err);
    return WC_OK;
}

static inline enum wc_status
take_old_tuple(const struct wf_record *record, struct wf_heap *heap, struct wc_error *err)
{
    heap->old_tuple = wc_bytes_after(record->main, kinds[heap->op].size);
    if (heap->old_tuple.len < WF_TUPLE_HEADER_SIZE)
        return malformed(record, heap, "its old tuple is cut short", err);
    return WC_OK;
}

static enum wc_status
parse_multi_insert(const struct wf_record *record, struct wf_heap *heap, struct wc_error *err)
{
    heap->logical = record->main.ptr[0] & INSERT_HAS_TUPLE;
    heap->ends_batch = record->main.ptr[0] & INSERT_ENDS_BATCH;
    heap->row_count = wc_load_u16(record->main.ptr + 2);
    if (!(record->info & INIT_PAGE)) {
        WC_TRY(wf_record_need(record, kinds[heap->op].name, 4 + (size_t)heap->row_count * 2, err));
        heap->offsets = record->main.ptr + 4;
    }
    WC_TRY(check_new_tuple(record, heap, err));

    size_t cursor = 0;
    for (size_t row = 0; row < heap->row_count && heap->new_tuple.len > 0; row++) {
        if (wc_align(cursor, 2) + 2 > heap->new_tuple.len)
            return malformed(record, heap, "it has fewer rows than it says", err);
        wf_heap_next_row(heap, &cursor);
    }
    if (cursor != heap->new_tuple.len)
        return malformed(record, heap, "its rows do not add up to its length", err);
    return WC_OK;
}

static inline enum wc_status
parse_update(const struct wf_record *record, struct wf_heap *heap, struct wc_error *err)
{
    uint8_t flags = record->main.ptr[7];
    heap->old_offset = wc_load_u16(record->main.ptr + 4);
    heap->offset = wc_load_u16(record->main.ptr + 12);
    heap->logical = flags & UPDATE_HAS_TUPLE;
    heap->heap_only = (record->info >> OP_SHIFT & OP_MASK) == HOT_UPDATE;
    heap->old_is_whole = flags & UPDATE_OLD_TUPLE;
    const struct wf_block *old_block = wf_record_block(record, 1);
    heap->old_block = old_block ? old_block : heap->block;

    if (WC_UNLIKELY(flags & (UPDATE_PREFIX | UPDATE_SUFFIX)) && heap->new_tuple.len > 0) {
        size_t size = (flags & UPDATE_PREFIX ? 2 : 0) + (flags & UPDATE_SUFFIX ? 2 : 0);
        if (heap->new_tuple.len < size || heap->logical)
            return malformed(record, heap, "its prefix or suffix is out of place", err);
        heap->prefix = flags & UPDATE_PREFIX ? wc_load_u16(heap->new_tuple.ptr) : 0;
        heap->suffix = flags & UPDATE_SUFFIX ? wc_load_u16(heap->new_tuple.ptr + size - 2) : 0;
        heap->new_tuple = wc_bytes_after(heap->new_tuple, size);
    }
    WC_TRY(check_new_tuple(record, heap, err));
    return flags & (UPDATE_OLD_TUPLE | UPDATE_OLD_KEY) ? take_old_tuple(record, heap, err) : WC_OK;
}

static enum wc_status
parse_delete(const struct wf_record *record, struct wf_heap *heap, struct wc_error *err)
{
    uint8_t flags = record->main.ptr[7];
    heap->old_block = heap->block;
    heap->offset = heap->old_offset = wc_load_u16(record->main.ptr + 4);
    heap->speculative = flags & DELETE_SUPER;
    heap->old_is_whole = flags & DELETE_OLD_TUPLE;
    return flags & (DELETE_OLD_TUPLE | DELETE_OLD_KEY) ? take_old_tuple(record, heap, err) : WC_OK;
}

enum wc_status
wf_heap_parse(const struct wf_record *record, struct wf_heap *out, struct wc_error *err)
{
    unsigned opcode = record->info >> OP_SHIFT & OP_MASK;
    *out = (struct wf_heap){.op = record->rmgr == WF_RM_HEAP     ? heap_ops[opcode]
                                  : opcode == HEAP2_MULTI_INSERT ? WF_HEAP_MULTI_INSERT
                                                                 : WF_HEAP_OTHER};
    if (out->op == WF_HEAP_OTHER || out->op == WF_HEAP_TRUNCATE)
        return WC_OK;

    WC_TRY(wf_record_need(record, kinds[out->op].name, kinds[out->op].size, err));
    out->block = wf_record_block(record, 0);
    if (!out->block)
        return malformed(record, out, "it names no page", err);
    out->new_tuple = out->block->data;
    out->offset = wc_load_u16(record->main.ptr);

    switch (out->op) {
    case WF_HEAP_INSERT:
        out->logical = record->main.ptr[2] & INSERT_HAS_TUPLE;
        out->speculative = record->main.ptr[2] & INSERT_SPECULATIVE;
        return check_new_tuple(record, out, err);
    case WF_HEAP_MULTI_INSERT:
        return parse_multi_insert(record, out, err);
    case WF_HEAP_UPDATE:
        return parse_update(record, out, err);
    case WF_HEAP_DELETE:
        return parse_delete(record, out, err);
    default:
        return WC_OK;
    }
}

struct wc_bytes
wf_heap_next_row(const struct wf_heap *heap, size_t *cursor)
{
    const uint8_t *row = heap->new_tuple.ptr + wc_align(*cursor, 2);
    size_t len = WF_TUPLE_HEADER_SIZE + (size_t)wc_load_u16(row);
    *cursor = wc_align(*cursor, 2) + 2 + len;
    return (struct wc_bytes){row + 2, len};
}

uint16_t
wf_heap_row_offset(const struct wf_heap *heap, uint16_t row)
{
    return heap->offsets ? wc_load_u16(heap->offsets + (size_t)row * 2) : (uint16_t)(row + 1);
}

bool
wf_heap_put_row(struct wc_bytes tuple, struct wc_buf *rows)
{
    if (tuple.len < WF_TUPLE_HEADER_SIZE)
        return false;
    uint16_t len = (uint16_t)(tuple.len - WF_TUPLE_HEADER_SIZE);
    if (rows->len % 2)
        wc_buf_putc(rows, 0);
    wc_buf_put(rows, &len, sizeof len);
    wc_buf_put(rows, tuple.ptr, tuple.len);
    return true;
}

enum wc_status
wf_heap_rebuild(const struct wf_heap *heap, struct wc_bytes old_tuple, struct wc_buf *out,
                struct wc_error *err)
{
    struct wf_tuple logged;
    struct wf_tuple old;
    WC_TRY(wf_tuple_parse(heap->new_tuple, &logged, err));
    WC_TRY(wf_tuple_parse(old_tuple, &old, err));
    if ((size_t)heap->prefix + heap->suffix > old.columns.len)
        return wc_fail(err, WC_CORRUPT, "it takes more bytes from the old row than that has");
    wc_buf_put(out, heap->new_tuple.ptr, heap->new_tuple.len - logged.columns.len);
    wc_buf_put(out, old.columns.ptr, heap->prefix);
    wc_buf_put(out, logged.columns.ptr, logged.columns.len);
    wc_buf_put(out, old.columns.ptr + old.columns.len - heap->suffix, heap->suffix);
    return WC_OK;
}

/* u32 top xid, cmin, cmax and combo id, then the file. */
bool
wf_heap_is_new_cid(const struct wf_record *record, uint32_t database)
{
    enum { NEW_CID = 7, FILE_AT = 16 };
    return record->rmgr == WF_RM_HEAP2 && (record->info >> OP_SHIFT & OP_MASK) == NEW_CID &&
           record->main.len >= FILE_AT + WF_FILE_SIZE &&
           wf_file_load(record->main.ptr + FILE_AT).database == database;
}

enum wc_status
wf_truncate_parse(const struct wf_record *record, struct wf_truncate *out, struct wc_error *err)
{
    WC_TRY(wf_record_need(record, "heap truncate", TRUNCATE_SIZE, err));
    const uint8_t *data = record->main.ptr;
    size_t size = (size_t)wc_load_u32(data + 4) * 4;
    WC_TRY(wf_record_need(record, "heap truncate", TRUNCATE_SIZE + size, err));
    *out = (struct wf_truncate){
        .database = wc_load_u32(data),
        .cascade = data[8] & TRUNCATE_CASCADE,
        .restart_identity = data[8] & TRUNCATE_RESTART,
        .relations = {data + TRUNCATE_SIZE, size},
    };
    return WC_OK;
}
