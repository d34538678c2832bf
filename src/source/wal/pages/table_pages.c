#include "table_pages.h"

#include <stdlib.h>
#include <uthash.h>

#include "model/rules/ruling.h"
#include "store.h"
#include "walfmt/page.h"

enum { RECENT_FILES = 64 };

struct table_file {
    struct wf_file file;
    uint32_t id;        /* in the keys of its pages; 0 while it is not followed */
    uint64_t judged_at; /* by this generation of the catalog, plus 1 */
    enum page_scope judged_for;
    uint64_t lsn;
    UT_hash_handle hh;
};

struct table_pages {
    struct table_pages_config config;
    uint32_t database;
    enum page_scope scope;
    struct page_store *store;
    struct table_file *files;
    struct table_file *recent[RECENT_FILES];
    uint32_t last_id;
    struct recent_xids committed;
    struct wc_buf new_tuple;
};

struct table_pages *
table_pages_new(const struct table_pages_config *config)
{
    struct table_pages *pages = wc_alloc(sizeof *pages);
    pages->config = *config;
    pages->database = catalog_facts(config->catalog)->database;
    pages->store = page_store_new(config->memory_limit, config->spill_dir, &pages->committed);
    return pages;
}

void
table_pages_free(struct table_pages *pages)
{
    if (!pages)
        return;
    table_pages_trim(pages, UINT64_MAX);
    page_store_free(pages->store);
    wc_buf_free(&pages->new_tuple);
    free(pages);
}

void
table_pages_set_scope(struct table_pages *pages, enum page_scope scope)
{
    if (scope == PAGES_OF_NONE && pages->scope != PAGES_OF_NONE)
        table_pages_trim(pages, UINT64_MAX);
    pages->scope = scope;
}

/* A file that the catalog lacks may be that of a table which an open transaction has made. */
static bool
is_in_scope(const struct table_pages *pages, const struct row *relation)
{
    static const char toast_prefix[] = "pg_toast_";
    if (relation && relation->n[CLASS_KIND] == 't')
        relation = catalog_find(pages->config.catalog, PG_CLASS,
                                (uint32_t)strtoul(relation->name + WC_MIN(strlen(relation->name),
                                                                          sizeof toast_prefix - 1),
                                                  NULL, 10));
    if (!relation)
        return true;
    if (!relation_holds_rows(relation))
        return false;
    if (pages->scope == PAGES_OF_ALL)
        return true;
    const struct table *table = shapes_get(pages->config.shapes, relation);
    return table->captured &&
           (table->lacks_identity || ruling_needs_pages(table->shape.ruling, &table->shape.def));
}

/* 0 unless it is followed. One that is followed again gets a new id, as its old pages are stale. */
static inline uint32_t
id_of(struct table_pages *pages, const struct wf_block *block, uint64_t lsn)
{
    if (block->fork != 0 || block->file.database != pages->database ||
        block->file.number < FIRST_USER_OID)
        return 0;
    struct table_file **recent = &pages->recent[block->file.number % RECENT_FILES];
    struct table_file *file = *recent;
    if (WC_UNLIKELY(!file || memcmp(&file->file, &block->file, sizeof file->file) != 0)) {
        HASH_FIND(hh, pages->files, &block->file, sizeof block->file, file);
        if (!file) {
            file = wc_alloc(sizeof *file);
            file->file = block->file;
            HASH_ADD(hh, pages->files, file, sizeof file->file, file);
        }
        *recent = file;
    }
    uint64_t generation = catalog_generation(pages->config.catalog) + 1;
    if (WC_UNLIKELY(file->judged_at != generation || file->judged_for != pages->scope)) {
        bool follows = is_in_scope(pages, catalog_find_file(pages->config.catalog, file->file));
        file->id = !follows ? 0 : file->id ? file->id : ++pages->last_id;
        file->judged_at = generation;
        file->judged_for = pages->scope;
    }
    file->lsn = lsn;
    return file->id;
}

static enum wc_status
take_image(struct table_pages *pages, const struct wf_record *record, const struct wf_block *block,
           uint64_t key, struct heap_page **page, struct wc_error *err)
{
    uint8_t image[WF_PAGE_SIZE];
    WC_TRY(wf_block_restore(record, block, image, err));
    if (record->rmgr == WF_RM_XLOG && !wf_page_is_heap(image))
        return WC_OK;
    WC_TRY(page_store_open(pages->store, key, record->lsn, true, 0, page, err));
    enum wc_status status = heap_page_take_image(*page, image, err);
    if (status == WC_OK || record->rmgr != WF_RM_XLOG)
        return status;
    /* It may be the page of another access method. */
    heap_page_clear(*page);
    return WC_OK;
}

static void
replay_multi_insert(struct table_pages *pages, const struct wf_heap *heap, struct heap_page *page,
                    struct page_rows *out)
{
    size_t cursor = 0;
    for (uint16_t row = 0; row < heap->row_count; row++) {
        uint16_t offset = wf_heap_row_offset(heap, row);
        if (heap->block->image.len == 0)
            heap_page_set(page, offset, wf_heap_next_row(heap, &cursor), &pages->committed);
        else if (!wf_heap_put_row(heap_page_get(page, offset), &pages->new_tuple))
            return;
    }
    out->new_tuple = heap->new_tuple.len > 0 ? heap->new_tuple : wc_buf_bytes(&pages->new_tuple);
}

/* An image shows the page after the change, so the record's data is not applied as well. */
static inline enum wc_status
replay(struct table_pages *pages, const struct wf_record *record, const struct wf_heap *heap,
       struct heap_page *page, struct heap_page *old_page, struct page_rows *out,
       struct wc_error *err)
{
    pages->new_tuple.len = 0;
    if (heap->op == WF_HEAP_MULTI_INSERT) {
        replay_multi_insert(pages, heap, page, out);
    } else if (heap->op != WF_HEAP_DELETE && heap->block->image.len > 0) {
        out->new_tuple = heap_page_get(page, heap->offset);
    } else if (heap->op != WF_HEAP_DELETE) {
        out->new_tuple = heap->new_tuple;
        if (heap->prefix + heap->suffix > 0) {
            struct wc_bytes old_tuple = heap_page_get(page, heap->old_offset);
            if (old_tuple.len > 0)
                WC_TRY(wf_heap_rebuild(heap, old_tuple, &pages->new_tuple, err));
            out->new_tuple = wc_buf_bytes(&pages->new_tuple);
        }
        heap_page_set(page, heap->offset, out->new_tuple, &pages->committed);
    }
    if (old_page) {
        heap_page_delete(old_page, heap->old_offset, record->xid);
        out->old_tuple = heap_page_get(old_page, heap->old_offset);
        out->lacks_old = out->old_tuple.len == 0;
    }
    return WC_OK;
}

static inline enum wc_status
feed(struct table_pages *pages, const struct wf_record *record, const struct wf_heap *heap,
     struct page_rows *out, struct wc_error *err)
{
    bool has_rows = heap && heap->op >= WF_HEAP_INSERT && heap->op <= WF_HEAP_DELETE;
    struct heap_page *page = NULL;
    struct heap_page *old_page = NULL;
    for (const struct wf_block *block = record->blocks;
         block < record->blocks + record->block_count; block++) {
        bool is_changed = has_rows && (block == heap->block || block == heap->old_block);
        uint32_t id = is_changed || block->image.len > 0 ? id_of(pages, block, record->lsn) : 0;
        if (id == 0)
            continue;
        uint64_t key = (uint64_t)id << 32 | block->number;
        struct heap_page *opened = NULL;
        WC_TRY(block->image.len > 0
                   ? take_image(pages, record, block, key, &opened, err)
                   : page_store_open(pages->store, key, record->lsn, block->will_init,
                                     block == heap->old_block ? heap->old_offset : 0, &opened,
                                     err));
        page = is_changed && block == heap->block ? opened : page;
        old_page = is_changed && block == heap->old_block ? opened : old_page;
    }
    return page ? replay(pages, record, heap, page, old_page, out, err) : WC_OK;
}

enum wc_status
table_pages_feed(struct table_pages *pages, const struct wf_record *record,
                 const struct wf_heap *heap, struct page_rows *out, struct wc_error *err)
{
    *out = (struct page_rows){0};
    if (pages->scope == PAGES_OF_NONE)
        return WC_OK;
    WC_TRY(page_store_settle(pages->store, err));
    enum wc_status status = feed(pages, record, heap, out, err);
    if (status == WC_CORRUPT)
        wc_context(err, "a table's page at " LSN_FMT, LSN_ARGS(record->lsn));
    return status;
}

void
table_pages_commit(struct table_pages *pages, const struct wf_xact *xact)
{
    for (size_t i = 0; i < wf_xact_members(xact); i++)
        recent_xids_add(&pages->committed, wf_xact_member(xact, i));
}

void
table_pages_trim(struct table_pages *pages, uint64_t lsn)
{
    page_store_trim(pages->store, lsn);
    memset(pages->recent, 0, sizeof pages->recent);
    struct table_file *file = pages->files;
    HASH_CLEAR(hh, pages->files);
    for (struct table_file *next; file; file = next) {
        next = file->hh.next;
        if (file->lsn < lsn)
            free(file);
        else
            HASH_ADD(hh, pages->files, file, sizeof file->file, file);
    }
}
