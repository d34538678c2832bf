/* The tuples on the catalogs' pages. Pruning and vacuum need no replay: offsets never move. */
#include <stdlib.h>

#include "internal.h"
#include "walfmt/page.h"

enum { OID_AND_NAME_SIZE = 68, MAX_OFFSET = WF_PAGE_SIZE / 4 };

/*
 * After a checkpoint a primary logs a page's image with its next change. But a promoted standby
 * goes by its own last restartpoint, which may be many checkpoints older. So this many pages
 * outlive a checkpoint, 16 MB at most; any other is looked for in earlier WAL.
 */
enum { PAGES_KEPT = 2048 };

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

static void
make_slots(struct page *page, size_t slots)
{
    if (slots <= page->slots)
        return;
    page->tuples = wc_realloc(page->tuples, slots * sizeof *page->tuples);
    memset(page->tuples + page->slots, 0, (slots - page->slots) * sizeof *page->tuples);
    page->slots = slots;
}

/* Moves to page the tuples of from that it lacks. Returns whether there were any. */
static bool
page_fill(struct page *page, struct page *from)
{
    bool filled = false;
    for (size_t i = from->slots; i-- > 0;) {
        if (from->tuples[i].len == 0 || page_get(page, (uint32_t)i).len > 0)
            continue;
        make_slots(page, i + 1);
        page->tuples[i] = from->tuples[i];
        from->tuples[i] = (struct tuple){0};
        filled = true;
    }
    return filled;
}

static bool
page_is_empty(const struct page *page)
{
    for (size_t i = 0; i < page->slots; i++)
        if (page->tuples[i].len > 0)
            return false;
    return true;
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
        page_fill(page, seed);
        page_drop(shadow, seed);
    }
    page->lsn = lsn;
    mark_unsaved(shadow, page);
    return page;
}

struct wc_bytes
page_get(const struct page *page, uint32_t offset)
{
    if (!page || offset >= page->slots)
        return (struct wc_bytes){0};
    return (struct wc_bytes){page->tuples[offset].ptr, page->tuples[offset].len};
}

void
page_set(struct page *page, enum catalog_id id, uint32_t offset, struct wc_bytes tuple)
{
    make_slots(page, (size_t)offset + 1);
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
may_be_followed(const struct shadow *shadow, struct wc_bytes tuple)
{
    struct wf_tuple parsed;
    struct wc_error ignored;
    return wf_tuple_parse(tuple, &parsed, &ignored) == WC_OK &&
           (parsed.column_count == shadow->attribute_maps[PG_AUTHID].width ||
            (PG_DATABASE < shadow->followed &&
             parsed.column_count == shadow->attribute_maps[PG_DATABASE].width));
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
        if (status == WC_OK && tuple.len > 0 && (!unsure || may_be_followed(shadow, tuple)))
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
pages_drop_file(struct shadow *shadow, const struct file *file)
{
    for (struct page *page = shadow->pages; page; page = page->hh.next)
        if (page->key.database == file->database && page->key.file == file->number)
            page_drop(shadow, page);
}

static int
newest_first(const struct page *a, const struct page *b)
{
    return (a->lsn < b->lsn) - (a->lsn > b->lsn);
}

void
pages_trim(struct shadow *shadow, uint64_t redo)
{
    if (HASH_COUNT(shadow->pages) <= PAGES_KEPT)
        return;
    HASH_SORT(shadow->pages, newest_first);
    size_t older = 0;
    for (struct page *page = shadow->pages; page && page->lsn != 0; page = page->hh.next) {
        if (page->lsn < redo && ++older > PAGES_KEPT) {
            page_drop(shadow, page);
            shadow->search_failed = false;
        }
    }
}

void
pages_merge(struct shadow *shadow, struct shadow *from)
{
    for (struct page *found = from->pages; found; found = found->hh.next) {
        struct page *page = page_find(shadow, found->key);
        /* Two seeds are of different moments. The older one is kept, since it is valid sooner. */
        if (page_is_empty(found) || (found->key.seeded && page && page->lsn != 0))
            continue;
        if (!page)
            page = page_add(shadow, found->key);
        if (page_fill(page, found)) {
            page->lsn = WC_MAX(page->lsn, found->lsn);
            mark_unsaved(shadow, page);
        }
    }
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
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): no page is in that list twice. */
        shadow->unsaved_pages = page->next_unsaved;
        if (page_is_empty(page))
            page_drop(shadow, page);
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
