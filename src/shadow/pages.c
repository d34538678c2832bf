/* The tuples on the catalogs' pages. Pruning and vacuum need no replay: offsets never move. */
#include <stdlib.h>

#include "internal.h"
#include "walfmt/page.h"

enum { OID_AND_NAME_SIZE = 68, MAX_OFFSET = WF_PAGE_SIZE / 4 };

struct page *
page_find(struct shadow *shadow, struct page_key key)
{
    struct page *page;
    HASH_FIND(hh, shadow->pages, &key, sizeof key, page);
    return page;
}

static struct page *
page_add(struct shadow *shadow, struct page_key key)
{
    struct page *page = wc_alloc(sizeof *page);
    page->key = key;
    HASH_ADD(hh, shadow->pages, key, sizeof key, page);
    return page;
}

static void
mark_unsaved(struct shadow *shadow, struct page *page)
{
    if (!page->unsaved) {
        page->unsaved = true;
        page->next_unsaved = shadow->unsaved_pages;
        shadow->unsaved_pages = page;
    }
}

void
page_clear(struct page *page)
{
    for (size_t i = 0; i < page->slots; i++)
        free(page->tuples[i].ptr);
    free(page->tuples);
    page->tuples = NULL;
    page->slots = 0;
}

/* It stays on the unsaved list, without an LSN, until its entry is removed. */
static void
page_drop(struct shadow *shadow, struct page *page)
{
    page_clear(page);
    page->lsn = 0;
    mark_unsaved(shadow, page);
}

struct page *
page_touch(struct shadow *shadow, struct page_key key, uint64_t lsn)
{
    struct page *page = page_find(shadow, key);
    if (!page)
        page = page_add(shadow, key);

    struct page_key seed_key = {key.database, key.file, key.block, true};
    struct page *seed = key.seeded ? NULL : page_find(shadow, seed_key);
    if (seed && seed->lsn != 0 && seed->lsn <= lsn) {
        page_clear(page);
        page->tuples = seed->tuples;
        page->slots = seed->slots;
        seed->tuples = NULL;
        seed->slots = 0;
        page_drop(shadow, seed);
    }
    page->lsn = lsn;
    mark_unsaved(shadow, page);
    return page;
}

struct wc_bytes
page_get(const struct page *page, uint32_t offset)
{
    if (offset >= page->slots)
        return (struct wc_bytes){0};
    return (struct wc_bytes){page->tuples[offset].ptr, page->tuples[offset].len};
}

void
page_set(struct page *page, enum catalog_id id, uint32_t offset, struct wc_bytes tuple)
{
    if (offset >= page->slots) {
        page->tuples = wc_realloc(page->tuples, (offset + 1) * sizeof *page->tuples);
        memset(page->tuples + page->slots, 0, (offset + 1 - page->slots) * sizeof *page->tuples);
        page->slots = offset + 1;
    }
    struct tuple *slot = &page->tuples[offset];
    free(slot->ptr);
    *slot = (struct tuple){0};
    if (tuple.len == 0)
        return;
    *slot = (struct tuple){memcpy(wc_alloc(tuple.len), tuple.ptr, tuple.len), tuple.len};

    /* What follows a role's name includes its password's hash, which must not be stored. */
    struct wf_tuple parsed;
    struct wc_error ignored;
    if (id == PG_AUTHID && wf_tuple_parse(tuple, &parsed, &ignored) == WC_OK &&
        parsed.columns.len > OID_AND_NAME_SIZE) {
        size_t secret = parsed.columns.len - OID_AND_NAME_SIZE;
        memset(slot->ptr + slot->len - secret, 0, secret);
    }
}

static bool
is_role(const struct shadow *shadow, struct wc_bytes tuple)
{
    struct wf_tuple parsed;
    struct wc_error ignored;
    return wf_tuple_parse(tuple, &parsed, &ignored) == WC_OK &&
           parsed.column_count == shadow->layouts[PG_AUTHID].width;
}

enum wc_status
page_take_image(const struct shadow *shadow, struct page *page, const struct file *file,
                const uint8_t *image, struct wc_error *err)
{
    /* Until a relation map says so, a new shared file may be any catalog's or index's. */
    bool unsure = file->database == 0 && file->maker != 0;
    page_clear(page);
    for (uint16_t slot = wf_page_slots(image); slot > 0; slot--) {
        struct wc_bytes tuple = {0};
        enum wc_status status = wf_page_tuple(image, slot, &tuple, err);
        if (status != WC_OK && !unsure)
            return status;
        if (status == WC_OK && tuple.len > 0 && (!unsure || is_role(shadow, tuple)))
            page_set(page, file->catalog, slot, tuple);
    }
    return WC_OK;
}

void
pages_forget_tuple(struct shadow *shadow, struct place place)
{
    struct page *page = place.offset ? page_find(shadow, place.page) : NULL;
    if (page && page_get(page, place.offset).len > 0) {
        page_set(page, PG_CLASS, place.offset, (struct wc_bytes){0});
        mark_unsaved(shadow, page);
    }
}

void
pages_drop(struct shadow *shadow, const struct file *file, uint64_t lsn)
{
    for (struct page *page = shadow->pages; page; page = page->hh.next)
        if (file ? page->key.database == file->database && page->key.file == file->number
                 : page->lsn < lsn)
            page_drop(shadow, page);
}

static void
put_page(struct page *page, struct wc_buf *out)
{
    size_t opened = field_open(out);
    wc_buf_putc(out, ENTRY_PAGE);
    wc_buf_put(out, &page->key, sizeof page->key);
    field_close(out, opened);

    opened = field_open(out);
    if (page->lsn != 0)
        field_put_u64(out, page->lsn);
    for (uint32_t offset = 1; offset < page->slots; offset++) {
        if (page->tuples[offset].len > 0) {
            field_put_u32(out, offset);
            field_put(out, page_get(page, offset));
        }
    }
    field_close(out, opened);
}

void
pages_save(struct shadow *shadow, struct wc_buf *out)
{
    while (shadow->unsaved_pages) {
        struct page *page = shadow->unsaved_pages;
        shadow->unsaved_pages = page->next_unsaved;
        if (page->lsn != 0 || page->stored)
            put_page(page, out);
        page->unsaved = false;
        page->stored = true;
        if (page->lsn == 0 && shadow->pages) {
            HASH_DEL(shadow->pages, page);
            free(page);
        }
    }
}

void
pages_load(struct shadow *shadow, struct fields *key, struct fields *value)
{
    struct page_key page_key;
    if (key->rest.len != sizeof page_key) {
        key->broken = true;
        return;
    }
    memcpy(&page_key, key->rest.ptr, sizeof page_key);
    struct page *page = page_add(shadow, page_key);
    page->lsn = field_take_u64(value);
    page->stored = true;
    while (fields_remain(value)) {
        uint32_t offset = field_take_u32(value);
        struct wc_bytes tuple = field_take(value);
        value->broken |= offset > MAX_OFFSET;
        if (!value->broken)
            page_set(page, PG_CLASS, offset, tuple);
    }
}

void
pages_free(struct shadow *shadow)
{
    struct page *page = shadow->pages;
    HASH_CLEAR(hh, shadow->pages);
    for (struct page *next; page; page = next) {
        next = page->hh.next;
        page_clear(page);
        free(page);
    }
}
