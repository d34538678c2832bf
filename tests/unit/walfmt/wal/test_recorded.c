/* Each version's recorded WAL parses into what fixtures/workload.sql did. */
#include "../fixture.h"
#include "unit.h"

#include "walfmt/control.h"
#include "walfmt/heap.h"
#include "walfmt/page.h"
#include "walfmt/tuple.h"
#include "walfmt/xact.h"

enum { FIRST_USER_OID = 16384 };

struct story {
    const struct wf_version *version;
    struct wc_buf text; /* a word for each record of note */
    uint32_t prepared[2];
    size_t prepared_count;
    size_t images;
    size_t deltas;
};

static void
require_ok(enum wc_status status, const struct wc_error *err)
{
    if (status != WC_OK)
        ck_abort_msg("%s", err->message);
}

static uint32_t
first_column(struct wc_bytes wal_tuple)
{
    struct wf_tuple tuple;
    struct wc_error err;
    require_ok(wf_tuple_parse(wal_tuple, &tuple, &err), &err);
    return wc_load_u32(tuple.columns.ptr);
}

/* An image shows the page after the change, so it has the new tuple where the record says. */
static void
check_image(struct story *story, const struct wf_record *record, const struct wf_heap *heap)
{
    uint8_t page[WF_PAGE_SIZE];
    struct wc_bytes tuple;
    struct wc_error err;
    require_ok(wf_block_restore(record, heap->block, page, &err), &err);
    require_ok(wf_page_tuple(page, heap->offset, &tuple, &err), &err);
    ck_assert_uint_gt(tuple.len, WF_TUPLE_HEADER_SIZE);
    ck_assert_uint_le(wf_page_lsn(page), record->lsn);
    story->images++;
}

static void
tell_heap(struct story *story, const struct wf_record *record)
{
    struct wf_heap heap;
    struct wc_error err;
    require_ok(wf_heap_parse(record, &heap, &err), &err);
    story->deltas += heap.prefix > 0 && heap.suffix > 0;
    if ((heap.op == WF_HEAP_INSERT || heap.op == WF_HEAP_UPDATE) && heap.block->image.len > 0)
        check_image(story, record, &heap);

    /* walcap's state was written to the database that initdb made. */
    if (heap.block && heap.block->file.database < FIRST_USER_OID)
        return;

    size_t cursor = 0;
    if (heap.op == WF_HEAP_MULTI_INSERT && heap.logical)
        for (uint16_t row = 0; row < heap.row_count; row++)
            wc_buf_printf(&story->text, "copy:%u@%u ",
                          first_column(wf_heap_next_row(&heap, &cursor)),
                          wf_heap_row_offset(&heap, row));
    if (heap.old_tuple.len > 0 && first_column(heap.old_tuple) < FIRST_USER_OID)
        wc_buf_printf(&story->text, "%s-%s:%u ", heap.op == WF_HEAP_DELETE ? "delete" : "update",
                      heap.old_is_whole ? "whole" : "key", first_column(heap.old_tuple));
    if (heap.speculative)
        wc_buf_printf(&story->text, "speculate:%u ", first_column(heap.new_tuple));
    if (heap.op == WF_HEAP_CONFIRM)
        wc_buf_puts(&story->text, "confirm ");
    if (heap.op == WF_HEAP_TRUNCATE) {
        struct wf_truncate truncate;
        require_ok(wf_truncate_parse(record, &truncate, &err), &err);
        wc_buf_printf(&story->text, "truncate:%zu ", truncate.relations.len / 4);
    }
}

static void
tell_xact(struct story *story, const struct wf_record *record)
{
    struct wf_xact xact;
    struct wc_error err;
    require_ok(wf_xact_parse(record, &xact, &err), &err);
    if (xact.op == WF_XACT_PREPARE) {
        ck_assert_uint_lt(story->prepared_count, ARRAY_LEN(story->prepared));
        ck_assert_uint_eq(xact.xid, record->xid);
        story->prepared[story->prepared_count++] = xact.xid;
    } else if (xact.was_prepared) {
        bool kept = xact.op == WF_XACT_COMMIT;
        ck_assert_uint_eq(xact.xid, story->prepared[!kept]);
        wc_buf_puts(&story->text, kept ? "commit-prepared " : "abort-prepared ");
    } else if (xact.op == WF_XACT_ABORT) {
        wc_buf_puts(&story->text, "abort ");
    }
    for (size_t at = 0; at < xact.subxids.len; at += 4)
        wc_buf_printf(&story->text, "subxid:+%u ", wc_load_u32(xact.subxids.ptr + at) - xact.xid);
}

static void
tell(void *context, const struct wf_record *record)
{
    struct story *story = context;
    struct wf_control control;
    struct wc_error err;
    story->version = record->version;
    if (record->rmgr == WF_RM_HEAP || record->rmgr == WF_RM_HEAP2)
        tell_heap(story, record);
    if (record->rmgr == WF_RM_XACT)
        tell_xact(story, record);

    require_ok(wf_control_parse(record, &control, &err), &err);
    if (control.op == WF_CHECKPOINT)
        ck_assert(control.checkpoint.full_page_writes && control.checkpoint.redo <= record->lsn);
    if (control.op == WF_MESSAGE)
        wc_buf_printf(&story->text, "%.*s:%.*s:%d ", (int)control.message.prefix.len,
                      control.message.prefix.ptr, (int)control.message.content.len,
                      control.message.content.ptr, control.message.transactional);
}

START_TEST(segment_tells_the_workload)
{
    struct wc_buf segment = fixture_load_segment(fixture_versions[_i]);
    struct story story = {0};
    ck_assert(fuzz_read_segment(wc_buf_bytes(&segment), tell, &story));
    ck_assert_str_eq(story.version->name, fixture_versions[_i]);
    ck_assert_uint_gt(story.images, 0);
    ck_assert_uint_gt(story.deltas, 0);

    struct wc_buf expected = {0};
    wc_buf_puts(&expected,
                "copy:1@1 copy:2@2 copy:3@3 update-key:2 delete-key:3 speculate:7 confirm "
                "update-whole:4 abort subxid:+2 abort-prepared commit-prepared "
                "delete-whole:4 delete-whole:5 update-whole:1 ");
    wc_buf_puts(&expected, story.version->number >= 110000 ? "truncate:1 " : "");
    wc_buf_puts(&expected, story.version->number >= 90600 ? "note:inside:1 note:outside:0 " : "");
    ck_assert_str_eq(wc_buf_text(&story.text), wc_buf_text(&expected));
    wc_buf_free(&expected);
    wc_buf_free(&story.text);
    wc_buf_free(&segment);
}
END_TEST

UNIT_SUITE(recorded)
{
    UNIT_ADD_ROWS(segment_tells_the_workload, fixture_versions);
}
