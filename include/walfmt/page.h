/*
 * Heap pages: u64 LSN as two u32s, u16 lower @12, and line pointers from byte 24 up to lower.
 * A line pointer is 15 bits of offset, 2 of state and 15 of length.
 */
#ifndef WALFMT_PAGE_H
#define WALFMT_PAGE_H

#include "walfmt/record.h"

/* The end of the last record that changed it. */
uint64_t wf_page_lsn(const uint8_t page[WF_PAGE_SIZE]);

/* False for the page of an index or a sequence, which ends in a special space. */
bool wf_page_is_heap(const uint8_t page[WF_PAGE_SIZE]);

/* How many line pointers it has. They are numbered from 1. */
uint16_t wf_page_slots(const uint8_t page[WF_PAGE_SIZE]);

/* The WAL tuple in that slot; empty when the slot holds none. */
WC_MUST_CHECK enum wc_status wf_page_tuple(const uint8_t page[WF_PAGE_SIZE], uint16_t slot,
                                           struct wc_bytes *out, struct wc_error *err);

#endif
