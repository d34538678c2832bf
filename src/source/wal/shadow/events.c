/*
 * The catalog events of open transactions. An event is a field: u64 LSN, u32 catalog, u32 broken,
 * the old and the new place, and the row before and after.
 */
#include <stdlib.h>

#include "internal.h"

struct pending {
    uint32_t xid;
    struct wc_buf events;
    bool has_broken;
    size_t saved;         /* each save stores what was added since, as an entry of its own */
    struct wc_buf pieces; /* the u64 offsets of those entries */
    UT_hash_handle hh;
};

enum { BROKEN_AT = 12, PLACES_AT = 16, ROWS_AT = PLACES_AT + 2 * sizeof(struct place) };

static bool
is_broken(struct wc_bytes packed)
{
    return packed.len >= ROWS_AT && wc_load_u32(packed.ptr + BROKEN_AT);
}

static struct pending *
find_pending(const struct shadow *shadow, uint32_t xid)
{
    struct pending *pending;
    HASH_FIND(hh, shadow->pending, &xid, sizeof xid, pending);
    return pending;
}

static struct pending *
make_pending(struct shadow *shadow, uint32_t xid)
{
    struct pending *pending = find_pending(shadow, xid);
    if (!pending) {
        pending = wc_alloc(sizeof *pending);
        pending->xid = xid;
        HASH_ADD(hh, shadow->pending, xid, sizeof xid, pending);
    }
    return pending;
}

void
events_add(struct shadow *shadow, const struct wf_record *record, const struct event *event)
{
    if (shadow->original) {
        const struct pending *wanting = find_pending(shadow->original, record->xid);
        if (!wanting || !wanting->has_broken)
            return;
    }
    struct pending *pending = make_pending(shadow, record->xid);
    pending->has_broken |= event->broken;
    shadow->broke |= event->broken;
    struct wc_buf *out = &pending->events;
    size_t opened = field_open(out);
    field_put_u64(out, record->lsn);
    field_put_u32(out, event->catalog);
    field_put_u32(out, event->broken);
    wc_buf_put(out, &event->old_place, sizeof event->old_place);
    wc_buf_put(out, &event->new_place, sizeof event->new_place);
    row_put(out, event->before);
    row_put(out, event->after);
    field_close(out, opened);
}

static void
put_key(struct wc_buf *out, uint32_t xid, uint64_t offset)
{
    size_t opened = field_open(out);
    wc_buf_putc(out, ENTRY_EVENTS);
    field_put_u32(out, xid);
    field_put_u64(out, offset);
    field_close(out, opened);
}

/* Has the next save remove the entries from that offset on. */
static void
remove_pieces(struct shadow *shadow, const struct pending *pending, uint64_t from)
{
    for (size_t at = 0; at < pending->pieces.len; at += sizeof(uint64_t)) {
        uint64_t offset = wc_load_u64(pending->pieces.ptr + at);
        if (offset >= from) {
            put_key(&shadow->removals, pending->xid, offset);
            field_put(&shadow->removals, wc_bytes_of(""));
        }
    }
}

static void
remove_pending(struct shadow *shadow, struct pending *pending)
{
    remove_pieces(shadow, pending, 0);
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): pending is in the table. */
    HASH_DEL(shadow->pending, pending);
    wc_buf_free(&pending->events);
    wc_buf_free(&pending->pieces);
    free(pending);
}

void
events_discard(struct shadow *shadow, uint32_t xid)
{
    struct pending *next;
    for (struct pending *pending = shadow->pending; pending && shadow->pending; pending = next) {
        next = pending->hh.next;
        if (xid == 0 || wf_xid_precedes(pending->xid, xid)) {
            files_end(shadow, pending->xid, false);
            remove_pending(shadow, pending);
        }
    }
}

static int
compare_events(const void *left, const void *right)
{
    const struct catalog_event *a = left;
    const struct catalog_event *b = right;
    if (a->lsn != b->lsn)
        return a->lsn < b->lsn ? -1 : 1;
    return a->packed.ptr < b->packed.ptr ? -1 : 1;
}

size_t
shadow_events(struct shadow *shadow, const struct wf_xact *xact,
              const struct catalog_event **events)
{
    shadow->sorted.len = 0;
    for (size_t i = 0; shadow->pending && i < wf_xact_members(xact); i++) {
        const struct pending *pending = find_pending(shadow, wf_xact_member(xact, i));
        struct fields fields = {.rest = pending ? wc_buf_bytes(&pending->events) : wc_bytes_of("")};
        while (fields_remain(&fields)) {
            struct catalog_event event = {.xid = pending->xid, .packed = field_take(&fields)};
            event.lsn = event.packed.len >= ROWS_AT ? wc_load_u64(event.packed.ptr) : 0;
            wc_buf_put(&shadow->sorted, &event, sizeof event);
        }
    }
    size_t count = shadow->sorted.len / sizeof **events;
    if (count > 1 && xact->subxids.len > 0)
        qsort(shadow->sorted.ptr, count, sizeof **events, compare_events);
    *events = (const void *)shadow->sorted.ptr;
    return count;
}

enum wc_status
catalog_event_read(const struct catalog_event *event, struct row room[2], const struct row **before,
                   const struct row **after, struct wc_error *err)
{
    if (event->packed.len < ROWS_AT || wc_load_u32(event->packed.ptr + 8) >= CATALOGS)
        return catalog_fail_damaged(err);
    if (is_broken(event->packed))
        return wc_fail(err, WC_MISSING,
                       "the change of %s at " LSN_FMT " is to a row that was last written in "
                       "earlier WAL, which is gone",
                       catalog_definitions[wc_load_u32(event->packed.ptr + 8)].relation,
                       LSN_ARGS(event->lsn));
    struct fields rows = {.rest = wc_bytes_after(event->packed, ROWS_AT)};
    *before = row_take(&rows, &room[0]);
    *after = row_take(&rows, &room[1]);
    return rows.broken ? catalog_fail_damaged(err) : WC_OK;
}

/* A commit kills the old tuples and an abort the new ones. No record changes a dead tuple. */
static void
forget_dead_tuples(struct shadow *shadow, const struct pending *pending, bool committed)
{
    struct fields fields = {.rest = wc_buf_bytes(&pending->events)};
    while (fields_remain(&fields)) {
        struct wc_bytes packed = field_take(&fields);
        struct place places[2] = {0};
        if (packed.len >= ROWS_AT)
            memcpy(places, packed.ptr + PLACES_AT, sizeof places);
        pages_forget_tuple(shadow, places[committed ? 0 : 1]);
    }
}

void
shadow_end(struct shadow *shadow, const struct wf_xact *xact)
{
    if (!shadow->pending && shadow->file_count == shadow->followed)
        return;
    for (size_t i = 0; i < wf_xact_members(xact); i++) {
        struct pending *pending = find_pending(shadow, wf_xact_member(xact, i));
        if (pending) {
            forget_dead_tuples(shadow, pending, xact->op == WF_XACT_COMMIT);
            remove_pending(shadow, pending);
        }
        files_end(shadow, wf_xact_member(xact, i), xact->op == WF_XACT_COMMIT);
    }
}

bool
shadow_search_is_due(struct shadow *shadow)
{
    bool due = shadow->broke && !shadow->search_failed;
    shadow->broke = false;
    return due;
}

bool
shadow_lacks_tuples(const struct shadow *shadow)
{
    for (const struct pending *pending = shadow->pending; pending; pending = pending->hh.next)
        if (pending->has_broken)
            return true;
    return false;
}

void
shadow_end_search(struct shadow *shadow)
{
    shadow->search_failed = true;
}

/* Both lists are in WAL order. Only an update or a delete can be broken, and each has a record. */
static void
repair_events(struct shadow *shadow, struct pending *pending, const struct pending *source)
{
    struct fields own = {.rest = wc_buf_bytes(&pending->events)};
    struct fields others = {.rest = wc_buf_bytes(&source->events)};
    struct wc_bytes other = field_take(&others);
    struct wc_buf mended = {0};
    pending->has_broken = false;
    while (fields_remain(&own)) {
        struct wc_bytes packed = field_take(&own);
        if (is_broken(packed)) {
            while (wc_load_u64(other.ptr) < wc_load_u64(packed.ptr) && fields_remain(&others))
                other = field_take(&others);
            if (wc_load_u64(other.ptr) == wc_load_u64(packed.ptr))
                packed = other;
        }
        pending->has_broken |= is_broken(packed);
        field_put(&mended, packed);
    }
    wc_buf_free(&pending->events);
    pending->events = mended;

    /* The next save puts them all in the place of the first piece. */
    remove_pieces(shadow, pending, 1);
    bool was_stored = pending->pieces.len > 0;
    pending->saved = pending->pieces.len = 0;
    if (was_stored)
        field_put_u64(&pending->pieces, 0);
}

void
events_merge(struct shadow *shadow, const struct shadow *scratch)
{
    for (const struct pending *source = scratch->pending; source; source = source->hh.next)
        repair_events(shadow, make_pending(shadow, source->xid), source);
}

void
events_save(struct shadow *shadow, struct wc_buf *out)
{
    wc_buf_put(out, shadow->removals.ptr, shadow->removals.len);
    wc_buf_free(&shadow->removals);
    for (struct pending *pending = shadow->pending; pending; pending = pending->hh.next) {
        if (pending->saved == pending->events.len)
            continue;
        if (pending->saved == 0)
            pending->pieces.len = 0;
        put_key(out, pending->xid, pending->saved);
        field_put(out, wc_bytes_after(wc_buf_bytes(&pending->events), pending->saved));
        field_put_u64(&pending->pieces, pending->saved);
        pending->saved = pending->events.len;
    }
}

void
events_load(struct shadow *shadow, struct fields *key, struct fields *value)
{
    uint32_t xid = field_take_u32(key);
    uint64_t offset = field_take_u64(key);
    key->broken |= offset > UINT32_MAX;
    if (key->broken)
        return;

    /* The pieces come in any order. */
    struct pending *pending = make_pending(shadow, xid);
    size_t end = offset + value->rest.len;
    if (end > pending->events.len) {
        size_t more = end - pending->events.len;
        memset(wc_buf_reserve(&pending->events, more), 0, more);
        pending->saved = pending->events.len = end;
    }
    if (value->rest.len > 0)
        memcpy(pending->events.ptr + offset, value->rest.ptr, value->rest.len);
    field_put_u64(&pending->pieces, offset);
}

void
events_find_broken(struct shadow *shadow)
{
    for (struct pending *pending = shadow->pending; pending; pending = pending->hh.next) {
        struct fields fields = {.rest = wc_buf_bytes(&pending->events)};
        while (fields_remain(&fields))
            pending->has_broken |= is_broken(field_take(&fields));
        shadow->broke |= pending->has_broken;
    }
}
