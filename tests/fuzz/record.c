#include "targets.h"

#include "walfmt/control.h"
#include "walfmt/heap.h"
#include "walfmt/page.h"
#include "walfmt/xact.h"

static void
read_image(const struct wf_record *record, const struct wf_block *block, struct wc_error *err)
{
    uint8_t page[WF_PAGE_SIZE];
    if (wf_block_restore(record, block, page, err) != WC_OK)
        return;

    for (uint16_t slot = wf_page_slots(page); slot > 0; slot--) {
        struct wc_bytes tuple;
        if (wf_page_tuple(page, slot, &tuple, err) != WC_OK)
            return;
        fuzz_require(tuple.len == 0 ||
                     (tuple.ptr >= page && tuple.ptr + tuple.len <= page + sizeof page));
    }
}

static bool
read_heap(const struct wf_record *record, struct wc_error *err)
{
    struct wf_heap heap;
    if (wf_heap_parse(record, &heap, err) != WC_OK)
        return false;
    fuzz_touch(heap.new_tuple);
    fuzz_touch(heap.old_tuple);

    if (heap.op == WF_HEAP_TRUNCATE) {
        struct wf_truncate truncate;
        if (wf_truncate_parse(record, &truncate, err) != WC_OK)
            return false;
        fuzz_touch(truncate.relations);
    } else if (heap.op != WF_HEAP_OTHER) {
        fuzz_require(heap.block != NULL);
    }

    size_t cursor = 0;
    for (uint16_t row = 0; heap.op == WF_HEAP_MULTI_INSERT && row < heap.row_count; row++) {
        wf_heap_row_offset(&heap, row);
        if (heap.new_tuple.len > 0)
            fuzz_touch(wf_heap_next_row(&heap, &cursor));
    }
    return true;
}

static bool
read_xact(const struct wf_record *record, struct wc_error *err)
{
    struct wf_xact xact;
    if (wf_xact_parse(record, &xact, err) != WC_OK)
        return false;
    fuzz_touch(xact.subxids);
    fuzz_require(xact.subxids.len % sizeof(uint32_t) == 0);
    return true;
}

static bool
read_control(const struct wf_record *record, struct wc_error *err)
{
    struct wf_control control;
    if (wf_control_parse(record, &control, err) != WC_OK)
        return false;
    if (control.op == WF_RELATION_MAP)
        fuzz_touch(control.map.pairs);
    if (control.op == WF_MESSAGE) {
        fuzz_touch(control.message.prefix);
        fuzz_touch(control.message.content);
    }
    return true;
}

/* A version byte, then a record whose CRC is not checked. */
FUZZ_TARGET(record)
{
    struct wc_error err;
    struct wf_record record = {.version = fuzz_version(fuzz_byte(&input))};
    if (input.len < WF_RECORD_HEADER_SIZE || wf_record_parse(input, &record, &err) != WC_OK)
        return false;

    fuzz_touch(record.main);
    for (size_t i = 0; i < record.block_count; i++) {
        fuzz_touch(record.blocks[i].data);
        if (record.blocks[i].image.len > 0)
            read_image(&record, &record.blocks[i], &err);
    }
    if (record.rmgr == WF_RM_HEAP || record.rmgr == WF_RM_HEAP2)
        return read_heap(&record, &err);
    return record.rmgr == WF_RM_XACT ? read_xact(&record, &err) : read_control(&record, &err);
}
