#include "heap_page.h"

#include <stdlib.h>

#include "walfmt/page.h"

enum { SLOT_STEP = 16, LEAST_ROOM = 1024 };

/* Its bytes follow it. One with a len of 0 ends the page. */
struct packed_tuple {
    uint16_t offset;
    uint16_t len;
    uint32_t deleter;
};

static inline bool
is_needed(const struct heap_slot *slot, const struct recent_xids *committed)
{
    return slot->len > 0 &&
           (slot->deleter == 0 ||
            committed->xids[slot->deleter % ARRAY_LEN(committed->xids)] != slot->deleter);
}

static void
make_slot(struct heap_page *page, uint16_t offset)
{
    if (offset < page->slot_count)
        return;
    uint32_t count = (uint32_t)wc_align(offset + 1U, SLOT_STEP);
    page->slots = wc_realloc(page->slots, count * sizeof *page->slots);
    memset(page->slots + page->slot_count, 0, (count - page->slot_count) * sizeof *page->slots);
    page->slot_count = count;
}

/* Moves the tuples that are needed to new memory, which has room for more bytes and some. */
static void
compact(struct heap_page *page, size_t more, const struct recent_xids *committed)
{
    size_t needed = more;
    for (struct heap_slot *slot = page->slots; slot < page->slots + page->slot_count; slot++) {
        if (!is_needed(slot, committed))
            slot->len = 0;
        needed += slot->len;
    }
    /* A page that is being filled soon has a page's worth. */
    size_t room = page->room == 0 ? needed + LEAST_ROOM : WC_MAX(needed + needed / 4, WF_PAGE_SIZE);
    uint8_t *tuples = wc_realloc(NULL, room);
    page->used = 0;
    for (struct heap_slot *slot = page->slots; slot < page->slots + page->slot_count; slot++) {
        if (slot->len > 0)
            memcpy(tuples + page->used, page->tuples + slot->at, slot->len);
        slot->at = page->used;
        page->used += slot->len;
    }
    free(page->tuples);
    page->tuples = tuples;
    page->room = (uint32_t)room;
}

/* The slot and the room must be there. */
static inline void
place(struct heap_page *page, uint16_t offset, struct wc_bytes tuple, uint32_t deleter)
{
    page->slots[offset] = (struct heap_slot){page->used, (uint32_t)tuple.len, deleter};
    memcpy(page->tuples + page->used, tuple.ptr, tuple.len);
    page->used += (uint32_t)tuple.len;
}

void
heap_page_set(struct heap_page *page, uint16_t offset, struct wc_bytes tuple,
              const struct recent_xids *committed)
{
    make_slot(page, offset);
    page->slots[offset].len = 0;
    if (tuple.len == 0)
        return;
    if (page->used + tuple.len > page->room)
        compact(page, tuple.len, committed);
    place(page, offset, tuple, 0);
}

static void
start_afresh(struct heap_page *page, size_t room)
{
    heap_page_clear(page);
    page->room = (uint32_t)room;
    page->tuples = wc_realloc(NULL, room);
}

enum wc_status
heap_page_take_image(struct heap_page *page, const uint8_t image[WF_PAGE_SIZE],
                     struct wc_error *err)
{
    start_afresh(page, WF_PAGE_SIZE);
    make_slot(page, wf_page_slots(image));
    for (uint16_t offset = wf_page_slots(image); offset > 0; offset--) {
        struct wc_bytes tuple;
        WC_TRY(wf_page_tuple(image, offset, &tuple, err));
        if (page->used + tuple.len > page->room)
            return wc_fail(err, WC_CORRUPT, "its tuples overlap");
        place(page, offset, tuple, 0);
    }
    return WC_OK;
}

void
heap_page_pack(const struct heap_page *page, const struct recent_xids *committed,
               struct wc_buf *out)
{
    for (uint32_t offset = page->slot_count; offset-- > 0;) {
        const struct heap_slot *slot = &page->slots[offset];
        if (!is_needed(slot, committed))
            continue;
        struct packed_tuple packed = {(uint16_t)offset, (uint16_t)slot->len, slot->deleter};
        wc_buf_put(out, &packed, sizeof packed);
        wc_buf_put(out, page->tuples + slot->at, slot->len);
    }
    wc_buf_put(out, &(struct packed_tuple){0}, sizeof(struct packed_tuple));
}

void
heap_page_unpack(struct heap_page *page, struct wc_bytes packed)
{
    start_afresh(page, packed.len);
    for (const uint8_t *at = packed.ptr;;) {
        struct packed_tuple tuple;
        memcpy(&tuple, at, sizeof tuple);
        if (tuple.len == 0)
            return;
        make_slot(page, tuple.offset);
        place(page, tuple.offset, (struct wc_bytes){at + sizeof tuple, tuple.len}, tuple.deleter);
        at += sizeof tuple + tuple.len;
    }
}

void
heap_page_clear(struct heap_page *page)
{
    free(page->slots);
    free(page->tuples);
    *page = (struct heap_page){0};
}
