#include "walfmt/page.h"

#include "walfmt/tuple.h"

enum { LOWER_AT = 12, SPECIAL_AT = 16, SLOTS_AT = 24, SLOT_NORMAL = 1, WAL_TUPLE_AT = 18 };

uint64_t
wf_page_lsn(const uint8_t page[WF_PAGE_SIZE])
{
    return (uint64_t)wc_load_u32(page) << 32 | wc_load_u32(page + 4);
}

bool
wf_page_is_heap(const uint8_t page[WF_PAGE_SIZE])
{
    return wc_load_u16(page + SPECIAL_AT) == WF_PAGE_SIZE;
}

uint16_t
wf_page_slots(const uint8_t page[WF_PAGE_SIZE])
{
    uint16_t lower = WC_MIN(wc_load_u16(page + LOWER_AT), WF_PAGE_SIZE);
    return lower < SLOTS_AT ? 0 : (uint16_t)((lower - SLOTS_AT) / 4);
}

enum wc_status
wf_page_tuple(const uint8_t page[WF_PAGE_SIZE], uint16_t slot, struct wc_bytes *out,
              struct wc_error *err)
{
    *out = (struct wc_bytes){page, 0};
    if (slot == 0 || slot > wf_page_slots(page))
        return WC_OK;
    uint32_t pointer = wc_load_u32(page + SLOTS_AT + (size_t)(slot - 1) * 4);
    if ((pointer >> 15 & 3) != SLOT_NORMAL)
        return WC_OK;
    size_t offset = pointer & 0x7FFF;
    size_t len = pointer >> 17;
    if (len < WAL_TUPLE_AT + WF_TUPLE_HEADER_SIZE || offset + len > WF_PAGE_SIZE)
        return wc_fail(err, WC_CORRUPT, "line pointer %u has %zu bytes at offset %zu", slot, len,
                       offset);
    *out = (struct wc_bytes){page + offset + WAL_TUPLE_AT, len - WAL_TUPLE_AT};
    return WC_OK;
}
