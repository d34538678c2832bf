/*
 * The tuples that are known of one page of a table. Pruning and vacuum need no replay, as a tuple's
 * offset never moves, and no record refers to a dead one.
 */
#ifndef WALCAP_SOURCE_WAL_PAGES_HEAP_PAGE_H
#define WALCAP_SOURCE_WAL_PAGES_HEAP_PAGE_H

#include "walfmt/buf.h"
#include "walfmt/record.h"

/* The latest transactions that have committed. The tuples that they deleted need no room. */
struct recent_xids {
    uint32_t xids[1 << 14];
};

static inline void
recent_xids_add(struct recent_xids *recent, uint32_t xid)
{
    recent->xids[xid % ARRAY_LEN(recent->xids)] = xid;
}

struct heap_slot {
    uint32_t at;
    uint16_t len; /* 0 where there is no tuple, or it is unknown */
    bool is_set;
    uint32_t deleter; /* the last xid that deleted or updated it; else 0 */
};

/* Zeros are a page of which nothing is known. */
struct heap_page {
    struct heap_slot *slots; /* by offset */
    uint8_t *tuples;
    uint32_t slot_count;
    uint32_t used;
    uint32_t room;
};

static inline size_t
heap_page_memory(const struct heap_page *page)
{
    return page->room + page->slot_count * sizeof *page->slots;
}

/* Lent until the page changes. Empty if it is unknown. */
static inline struct wc_bytes
heap_page_get(const struct heap_page *page, uint16_t offset)
{
    if (offset >= page->slot_count || page->slots[offset].len == 0)
        return (struct wc_bytes){0};
    return (struct wc_bytes){page->tuples + page->slots[offset].at, page->slots[offset].len};
}

/* tuple must not lie in the page. An empty one makes the slot unknown. */
void heap_page_set(struct heap_page *page, uint16_t offset, struct wc_bytes tuple,
                   const struct recent_xids *committed);

static inline void
heap_page_delete(struct heap_page *page, uint16_t offset, uint32_t xid)
{
    if (offset < page->slot_count)
        page->slots[offset].deleter = xid;
}

/* Replaces all its tuples. */
WC_MUST_CHECK enum wc_status heap_page_take_image(struct heap_page *page,
                                                  const uint8_t image[WF_PAGE_SIZE],
                                                  struct wc_error *err);

/* Appends the tuples that may still be needed. */
void heap_page_pack(const struct heap_page *page, const struct recent_xids *committed,
                    struct wc_buf *out);

/* Whether nothing has been put in that slot, so that an earlier state of the page may have it. */
static inline bool
heap_page_lacks(const struct heap_page *page, uint16_t offset)
{
    return offset >= page->slot_count || !page->slots[offset].is_set;
}

/* Takes from such a state the tuple at that offset, or with 0 all that it lacks. */
void heap_page_unpack(struct heap_page *page, struct wc_bytes packed, uint16_t offset,
                      const struct recent_xids *committed);

/* Leaves zeros. */
void heap_page_clear(struct heap_page *page);

#endif
