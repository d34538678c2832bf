#include "heap_page.h"

#include <stdlib.h>

#include "walfmt/page.h"

enum { SLOT_STEP = 16, SPARE_ROOM = 512 };

/* Its bytes follow it. They come by falling offset, and an offset of 0 ends the page. */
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
    /* One that is being filled doubles, up to about a page's worth. */
    size_t room =
        WC_MAX(needed + SPARE_ROOM + needed / 16, WC_MIN(2 * needed, WF_PAGE_SIZE * 3 / 4));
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
    page->slots[offset] = (struct heap_slot){page->used, (uint16_t)tuple.len, true, deleter};
    memcpy(page->tuples + page->used, tuple.ptr, tuple.len);
    page->used += (uint32_t)tuple.len;
}

void
heap_page_set(struct heap_page *page, uint16_t offset, struct wc_bytes tuple,
              const struct recent_xids *committed)
{
    make_slot(page, offset);
    page->slots[offset] = (struct heap_slot){.is_set = true};
    if (tuple.len == 0)
        return;
    if (page->used + tuple.len > page->room)
        compact(page, tuple.len, committed);
    place(page, offset, tuple, 0);
}

enum wc_status
heap_page_take_image(struct heap_page *page, const uint8_t image[WF_PAGE_SIZE],
                     struct wc_error *err)
{
    struct wc_bytes tuples[WF_PAGE_SIZE / sizeof(uint32_t)];
    uint16_t count = wf_page_slots(image);
    size_t needed = 0;
    heap_page_clear(page);
    for (uint16_t offset = 1; offset <= count; offset++) {
        WC_TRY(wf_page_tuple(image, offset, &tuples[offset], err));
        needed += tuples[offset].len;
    }
    page->room = (uint32_t)needed + SPARE_ROOM;
    page->tuples = wc_realloc(NULL, page->room);
    make_slot(page, count);
    for (uint16_t offset = 1; offset <= count; offset++)
        place(page, offset, tuples[offset], 0);
    return WC_OK;
}

void
heap_page_pack(const struct heap_page *page, const struct recent_xids *committed,
               struct wc_buf *out)
{
    for (uint32_t offset = page->slot_count; offset-- > 1;) {
        const struct heap_slot *slot = &page->slots[offset];
        if (!is_needed(slot, committed))
            continue;
        struct packed_tuple packed = {(uint16_t)offset, slot->len, slot->deleter};
        wc_buf_put(out, &packed, sizeof packed);
        wc_buf_put(out, page->tuples + slot->at, slot->len);
    }
    wc_buf_put(out, &(struct packed_tuple){0}, sizeof(struct packed_tuple));
}

void
heap_page_unpack(struct heap_page *page, struct wc_bytes packed, uint16_t offset,
                 const struct recent_xids *committed)
{
    struct packed_tuple tuple;
    for (const uint8_t *at = packed.ptr;
         memcpy(&tuple, at, sizeof tuple), tuple.offset >= WC_MAX(offset, 1);
         at += sizeof tuple + tuple.len) {
        if ((offset != 0 && tuple.offset != offset) || !heap_page_lacks(page, tuple.offset))
            continue;
        heap_page_set(page, tuple.offset, (struct wc_bytes){at + sizeof tuple, tuple.len},
                      committed);
        heap_page_delete(page, tuple.offset, tuple.deleter);
    }
}

void
heap_page_clear(struct heap_page *page)
{
    free(page->slots);
    free(page->tuples);
    *page = (struct heap_page){0};
}
