/* Replays the catalogs' heap records on the shadow's pages, and makes events of them. */
#include <stdlib.h>

#include "internal.h"

static struct page_key
key_of(const struct wf_block *block)
{
    return (struct page_key){block->file.database, block->file.number, block->number, false};
}

static const struct file *
followed_file(const struct shadow *shadow, const struct wf_block *block)
{
    if (!shadow->file_filter[block->file.number % FILE_FILTER_BITS] || block->fork != 0)
        return NULL;
    return files_find(shadow, block->file);
}

/* An image shows the page after the change, so the record's data is not applied as well. */
static enum wc_status
take_block(struct shadow *shadow, const struct wf_record *record, const struct wf_block *block,
           const struct file *file, struct wc_error *err)
{
    struct page *page = page_touch(shadow, key_of(block), record->lsn);
    if (block->image.len > 0) {
        uint8_t image[WF_PAGE_SIZE];
        WC_TRY(wf_block_restore(record, block, image, err));
        return page_take_image(shadow, page, file, image, err);
    }
    if (block->will_init)
        page_clear(page);
    return WC_OK;
}

static enum wc_status
overwrite(const struct wf_heap *heap, struct wc_bytes old_tuple, struct wc_buf *out,
          struct wc_error *err)
{
    struct wf_tuple old;
    WC_TRY(wf_tuple_parse(old_tuple, &old, err));
    wc_buf_put(out, old_tuple.ptr, old_tuple.len - old.columns.len);
    wc_buf_put(out, heap->new_tuple.ptr, heap->new_tuple.len);
    return WC_OK;
}

/* An index's flags need no old tuple: the record has all columns, and none up to its key is NULL.
 */
static void
put_index_tuple(const struct shadow *shadow, const struct wf_heap *heap, struct wc_buf *out)
{
    enum { COLUMNS_AT = 24 };
    const uint8_t header[] = {
        (uint8_t)(shadow->attribute_maps[PG_INDEX].list + 1), 0, 0, 0, COLUMNS_AT, 0};
    wc_buf_put(out, header, sizeof header);
    wc_buf_put(out, heap->new_tuple.ptr, heap->new_tuple.len);
}

/* Sets *row to NULL if the tuple is unknown. */
static enum wc_status
read_row(struct shadow *shadow, enum catalog_id id, struct place place, struct row **row,
         struct wc_error *err)
{
    struct wc_bytes tuple = page_get(page_find(shadow, place.page), place.offset);
    *row = NULL;
    return tuple.len ? row_from_tuple(&shadow->attribute_maps[id], id, tuple, row, err) : WC_OK;
}

static bool
is_kept(const struct row *row)
{
    return row && (row->catalog != PG_ATTRIBUTE || (int32_t)row->n[ROW_PART] > 0);
}

static enum wc_status
queue_event(struct shadow *shadow, const struct wf_record *record, struct event event,
            struct wc_error *err)
{
    struct row *before = NULL;
    struct row *after = NULL;
    enum wc_status status = WC_OK;
    if (event.old_place.offset)
        status = read_row(shadow, event.catalog, event.old_place, &before, err);
    if (event.new_place.offset && status == WC_OK)
        status = read_row(shadow, event.catalog, event.new_place, &after, err);

    if (status == WC_OK) {
        event.broken = (event.old_place.offset && !before) || (event.new_place.offset && !after);
        if (!event.broken && !(before && after && row_equal(before, after))) {
            event.before = is_kept(before) ? before : NULL;
            event.after = is_kept(after) ? after : NULL;
        }
        events_add(shadow, record, &event);
        if (event.catalog == PG_CLASS && after && !event.old_place.offset && !shadow->original)
            files_notice_class(shadow, after, record);
    }
    free(before);
    free(after);
    return status;
}

/* Old minor releases flag an index in place, outside any transaction. */
static enum wc_status
follow_index_flags(struct shadow *shadow, struct place place, struct wc_error *err)
{
    struct row *now;
    WC_TRY(read_row(shadow, PG_INDEX, place, &now, err));
    const struct row *known = now ? catalog_find_key(shadow->catalog, now) : NULL;
    if (known && known->n[INDEX_VALID] != now->n[INDEX_VALID]) {
        struct row changed = *known;
        changed.n[INDEX_VALID] = now->n[INDEX_VALID];
        events_add(shadow, &(struct wf_record){0}, &(struct event){PG_INDEX, .after = &changed});
    }
    free(now);
    return WC_OK;
}

static enum wc_status
store_new_tuple(struct shadow *shadow, const struct wf_heap *heap, enum catalog_id id,
                struct wc_error *err)
{
    struct page *page = page_find(shadow, key_of(heap->block));
    bool in_place = heap->op == WF_HEAP_INPLACE;
    if (!in_place && heap->prefix == 0 && heap->suffix == 0) {
        page_set(page, id, heap->offset, heap->new_tuple);
        return WC_OK;
    }

    /* An update shares bytes with its old tuple only within one page. */
    struct wc_bytes old = page_get(page, in_place ? heap->offset : heap->old_offset);
    struct wc_buf tuple = {0};
    enum wc_status status = WC_OK;
    if (old.len > 0)
        status = (in_place ? overwrite : wf_heap_rebuild)(heap, old, &tuple, err);
    else if (in_place && id == PG_INDEX)
        put_index_tuple(shadow, heap, &tuple);
    page_set(page, id, heap->offset, wc_buf_bytes(&tuple));
    wc_buf_free(&tuple);
    return status;
}

static enum wc_status
replay(struct shadow *shadow, const struct wf_record *record, const struct wf_heap *heap,
       enum catalog_id id, struct wc_error *err)
{
    struct event event = {.catalog = id, .new_place = {key_of(heap->block), heap->offset}};
    bool has_image = heap->block->image.len > 0;
    if (heap->op == WF_HEAP_MULTI_INSERT) {
        size_t cursor = 0;
        for (uint16_t row = 0; row < heap->row_count; row++) {
            event.new_place.offset = wf_heap_row_offset(heap, row);
            if (!has_image)
                page_set(page_find(shadow, event.new_place.page), id, event.new_place.offset,
                         wf_heap_next_row(heap, &cursor));
            WC_TRY(queue_event(shadow, record, event, err));
        }
        return WC_OK;
    }

    if (heap->op == WF_HEAP_DELETE)
        event.new_place.offset = 0;
    else if (!has_image)
        WC_TRY(store_new_tuple(shadow, heap, id, err));
    if (heap->op == WF_HEAP_INPLACE)
        return id == PG_INDEX ? follow_index_flags(shadow, event.new_place, err) : WC_OK;
    if (heap->old_block)
        event.old_place = (struct place){key_of(heap->old_block), heap->old_offset};
    if (heap->old_block && !page_find(shadow, event.old_place.page))
        return wc_fail(err, WC_CORRUPT, "its old row is in another file");
    return queue_event(shadow, record, event, err);
}

enum wc_status
shadow_feed(struct shadow *shadow, const struct wf_record *record, const struct wf_heap *heap,
            bool *taken, struct wc_error *err)
{
    struct file changed = {0};
    for (size_t i = 0; i < record->block_count; i++) {
        const struct file *file = followed_file(shadow, &record->blocks[i]);
        if (!file)
            continue;
        if (take_block(shadow, record, &record->blocks[i], file, err) != WC_OK)
            return wc_context(err, "a page of %s at " LSN_FMT,
                              catalog_definitions[file->catalog].relation, LSN_ARGS(record->lsn));
        if (heap && heap->block == &record->blocks[i])
            changed = *file;
    }
    *taken = changed.number != 0;
    bool unsure = changed.database == 0 && changed.maker != 0;
    if (!*taken || unsure || heap->op == WF_HEAP_CONFIRM ||
        replay(shadow, record, heap, changed.catalog, err) == WC_OK)
        return WC_OK;
    return wc_context(err, "the change of %s at " LSN_FMT,
                      catalog_definitions[changed.catalog].relation, LSN_ARGS(record->lsn));
}
