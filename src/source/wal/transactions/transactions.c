#include "internal.h"

enum { MAX_SPARES = 256 };

struct transactions {
    struct part *parts; /* by first LSN, after the anchor */
    struct part anchor; /* uthash frees its table with the last entry, so one always stays */
    struct part *last_used;
    struct part *spares;
    size_t spare_count;
    size_t spare_memory;
    size_t memory; /* of all buffers, spare ones too */
    size_t limit;
    struct spill spill;
    struct merge merge;
};

struct transactions *
transactions_new(int64_t memory_limit, const char *spill_dir)
{
    struct transactions *all = wc_alloc(sizeof *all);
    all->limit = (size_t)memory_limit;
    all->spill = spill_make(spill_dir);
    all->last_used = &all->anchor;
    struct part *anchor = &all->anchor;
    HASH_ADD(hh, all->parts, xid, sizeof anchor->xid, anchor);
    return all;
}

static void
free_part(struct transactions *all, struct part *part)
{
    all->memory -= part->items.cap;
    wc_buf_free(&part->items);
    free(part);
}

static struct part *
take_spare(struct transactions *all)
{
    struct part *part = all->spares;
    all->spares = part->next_spare;
    all->spare_count--;
    all->spare_memory -= part->items.cap;
    return part;
}

static void
remove_part(struct transactions *all, struct part *part)
{
    HASH_DEL(all->parts, part);
    all->last_used = &all->anchor;
    if (part->extents)
        spill_release(&all->spill, part);
    if (all->spare_count == MAX_SPARES || all->spare_memory + part->items.cap > all->limit / 4) {
        free_part(all, part);
        return;
    }
    part->next_spare = all->spares;
    all->spares = part;
    all->spare_count++;
    all->spare_memory += part->items.cap;
}

void
transactions_free(struct transactions *all)
{
    if (!all)
        return;
    merge_reset(&all->merge);
    free(all->merge.heap);
    for (struct part *next, *part = all->anchor.hh.next; part; part = next) {
        next = part->hh.next;
        free(part->extents);
        free_part(all, part);
    }
    HASH_CLEAR(hh, all->parts);
    while (all->spares)
        free_part(all, take_spare(all));
    spill_file_close(&all->spill.file);
    free(all);
}

static struct part *
find_part(const struct transactions *all, uint32_t xid)
{
    struct part *part = all->last_used;
    if (part->xid != xid)
        HASH_FIND(hh, all->parts, &xid, sizeof xid, part);
    return xid ? part : NULL;
}

static struct part *
make_part(struct transactions *all, uint32_t xid, uint64_t lsn)
{
    struct part *part = find_part(all, xid);
    if (!part) {
        part = all->spares ? take_spare(all) : wc_alloc(sizeof *part);
        part->xid = xid;
        part->prepared = part->is_logical = false;
        part->first_lsn = lsn;
        part->items.len = 0;
        HASH_ADD(hh, all->parts, xid, sizeof xid, part);
    }
    return all->last_used = part;
}

void
transactions_touch(struct transactions *all, uint32_t xid, uint64_t lsn)
{
    if (xid != all->last_used->xid)
        make_part(all, xid, lsn);
}

void
transactions_mark_logical(struct transactions *all, uint32_t xid, uint64_t lsn)
{
    if (xid != 0)
        make_part(all, xid, lsn)->is_logical = true;
}

bool
transactions_is_logical(const struct transactions *all, const struct wf_xact *xact)
{
    for (size_t i = 0; i < wf_xact_members(xact); i++) {
        const struct part *part = find_part(all, wf_xact_member(xact, i));
        if (part && part->is_logical)
            return true;
    }
    return false;
}

static enum wc_status
spill_all(struct transactions *all, struct wc_error *err)
{
    while (all->spares)
        free_part(all, take_spare(all));
    for (struct part *part = all->anchor.hh.next; part; part = part->hh.next) {
        size_t cap = part->items.cap;
        WC_TRY(spill_write(&all->spill, part, err));
        all->memory -= cap;
    }
    return WC_OK;
}

enum wc_status
transactions_add(struct transactions *all, uint32_t xid, const struct item *item,
                 struct wc_bytes first, struct wc_bytes second, struct wc_error *err)
{
    struct wc_buf *items = &make_part(all, xid, item->lsn)->items;
    size_t size = wc_align(sizeof *item + first.len + second.len, _Alignof(struct item));
    size_t cap = items->cap;
    /*
     * Copied field by field, since one wide load would stall on the stores that have just filled
     * it.
     */
    struct item *placed = (void *)wc_buf_reserve(items, size);
    placed->lsn = item->lsn;
    placed->first_len = (uint32_t)first.len;
    placed->tablespace = item->tablespace;
    placed->second_len = (uint32_t)second.len;
    placed->filenode = item->filenode;
    placed->span = item->span;
    placed->row_count = item->row_count;
    placed->kind = item->kind;
    placed->flags = item->flags;
    items->len += size;
    if (first.len > 0)
        memcpy(placed + 1, first.ptr, first.len);
    if (second.len > 0)
        memcpy((uint8_t *)(placed + 1) + first.len, second.ptr, second.len);
    all->memory += items->cap - cap;
    return WC_UNLIKELY(all->memory > all->limit) ? spill_all(all, err) : WC_OK;
}

uint64_t
transactions_open(struct transactions *all, const struct wf_xact *xact)
{
    merge_reset(&all->merge);
    for (size_t i = 0; i < wf_xact_members(xact); i++) {
        const struct part *part = find_part(all, wf_xact_member(xact, i));
        if (part)
            merge_add(&all->merge, part);
    }
    return all->merge.count > 0 ? all->merge.heap[0].lsn : 0;
}

enum wc_status
transactions_next(struct transactions *all, const struct item **item, struct wc_error *err)
{
    return merge_next(&all->merge, &all->spill.file, item, err);
}

void
transactions_end(struct transactions *all, const struct wf_xact *xact)
{
    for (size_t i = 0; i < wf_xact_members(xact); i++) {
        struct part *part = find_part(all, wf_xact_member(xact, i));
        if (part && xact->op == WF_XACT_PREPARE)
            part->prepared = true;
        else if (part)
            remove_part(all, part);
    }
}

void
transactions_discard_before(struct transactions *all, uint32_t xid)
{
    for (struct part *next, *part = all->anchor.hh.next; part; part = next) {
        next = part->hh.next;
        if (wf_xid_precedes(part->xid, xid))
            remove_part(all, part);
    }
}

void
transactions_discard_unprepared(struct transactions *all)
{
    for (struct part *next, *part = all->anchor.hh.next; part; part = next) {
        next = part->hh.next;
        if (!part->prepared)
            remove_part(all, part);
    }
}

uint64_t
transactions_oldest(const struct transactions *all)
{
    const struct part *oldest = all->anchor.hh.next;
    return oldest ? oldest->first_lsn : 0;
}

size_t
transactions_count(const struct transactions *all)
{
    return HASH_COUNT(all->parts) - 1;
}
