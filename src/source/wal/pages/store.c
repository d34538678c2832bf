#include "store.h"

#include <stdlib.h>

#include "base/spill.h"

/* A page takes an extent of the file: a whole number of grains, or past 16 a power of two of them.
 */
enum { GRAIN = 1024, EVEN_SIZES = 16, SIZES = 48, FIRST_CAPACITY = 1024 };

struct extent {
    uint64_t offset : 56;
    uint64_t size : 8; /* its number; 0 for no extent */
};

/*
 * A page in memory. They form a queue, in which one that was used gets a second turn. One that was
 * in the file stays there, and has here only the tuples that were needed or set since.
 */
struct resident {
    struct heap_page page;
    uint64_t key;
    size_t memory; /* as last counted */
    bool was_used;
    struct resident *next;
};

struct entry {
    uint64_t key; /* 0 for a free place */
    uint64_t lsn;
    struct resident *resident; /* or NULL */
    struct extent extent;
};

struct page_store {
    struct entry *entries; /* a hash table with linear probing */
    size_t capacity;
    size_t count;

    struct resident *first;
    struct resident *last;
    struct wc_buf opened; /* residents whose memory is to be counted again */
    size_t memory;
    size_t limit;

    struct spill_file file;
    struct wc_buf free_extents[SIZES];
    struct wc_buf packed;
    const struct recent_xids *committed;
};

static enum wc_status
fail_to_spill(enum spill_step step, const char *dir, const char *reason, struct wc_error *err)
{
    return wc_fail(err, WC_FAILED,
                   "cannot %s the tables' pages in %s: %s; make room there, or choose another "
                   "--work-dir",
                   step == SPILL_READ ? "read" : "keep", dir, reason);
}

struct page_store *
page_store_new(size_t memory_limit, const char *spill_dir, const struct recent_xids *committed)
{
    struct page_store *store = wc_alloc(sizeof *store);
    store->capacity = FIRST_CAPACITY;
    store->entries = wc_alloc(store->capacity * sizeof *store->entries);
    store->limit = memory_limit;
    store->file = (struct spill_file){.dir = spill_dir, .fail = fail_to_spill};
    store->committed = committed;
    return store;
}

void
page_store_free(struct page_store *store)
{
    page_store_trim(store, UINT64_MAX);
    wc_buf_free(&store->opened);
    wc_buf_free(&store->packed);
    free(store->entries);
    free(store);
}

/* The entry with that key, or the free place for it. */
static inline struct entry *
place_of(const struct page_store *store, uint64_t key)
{
    size_t at = (key * UINT64_C(0x9E3779B97F4A7C15)) >> 32;
    for (;; at++) {
        struct entry *entry = &store->entries[at & (store->capacity - 1)];
        if (entry->key == key || entry->key == 0)
            return entry;
    }
}

/* Moves the count entries that have a key to a table that is at most half full. */
static void
rehash(struct page_store *store)
{
    struct entry *old = store->entries;
    size_t old_capacity = store->capacity;
    store->capacity = FIRST_CAPACITY;
    while (store->capacity < 2 * store->count)
        store->capacity *= 2;
    store->entries = wc_alloc(store->capacity * sizeof *store->entries);
    for (size_t i = 0; i < old_capacity; i++)
        if (old[i].key != 0)
            *place_of(store, old[i].key) = old[i];
    free(old);
}

static size_t
extent_bytes(unsigned size)
{
    return size <= EVEN_SIZES ? (size_t)size * GRAIN
                              : (size_t)EVEN_SIZES * GRAIN << (size - EVEN_SIZES);
}

static void
enqueue(struct page_store *store, struct resident *resident)
{
    resident->next = NULL;
    *(store->first ? &store->last->next : &store->first) = resident;
    store->last = resident;
}

static void
release_resident(struct page_store *store, struct resident *resident)
{
    store->memory -= resident->memory;
    heap_page_clear(&resident->page);
    free(resident);
}

static void
release_extent(struct page_store *store, struct entry *entry)
{
    uint64_t offset = entry->extent.offset;
    if (entry->extent.size > 0)
        wc_buf_put(&store->free_extents[entry->extent.size], &offset, sizeof offset);
    entry->extent.size = 0;
}

/* As heap_page_unpack. */
static enum wc_status
read_in(struct page_store *store, const struct entry *entry, uint16_t offset, struct wc_error *err)
{
    size_t len = extent_bytes(entry->extent.size);
    store->packed.len = 0;
    uint8_t *packed = wc_buf_reserve(&store->packed, len);
    WC_TRY(spill_file_read(&store->file, entry->extent.offset, packed, len, err));
    heap_page_unpack(&entry->resident->page, (struct wc_bytes){packed, len}, offset,
                     store->committed);
    return WC_OK;
}

enum wc_status
page_store_open(struct page_store *store, uint64_t key, uint64_t lsn, bool afresh,
                uint16_t needed_offset, struct heap_page **out, struct wc_error *err)
{
    if (WC_UNLIKELY(store->count >= store->capacity / 4 * 3))
        rehash(store);
    struct entry *entry = place_of(store, key);
    store->count += entry->key == 0;
    entry->key = key;
    entry->lsn = lsn;
    if (entry->resident) {
        entry->resident->was_used = true;
    } else {
        entry->resident = wc_alloc(sizeof *entry->resident);
        entry->resident->key = key;
        enqueue(store, entry->resident);
    }
    wc_buf_put(&store->opened, &entry->resident, sizeof entry->resident);
    *out = &entry->resident->page;
    if (afresh) {
        heap_page_clear(*out);
        release_extent(store, entry);
    }
    if (entry->extent.size > 0 && needed_offset > 0 && heap_page_lacks(*out, needed_offset))
        return read_in(store, entry, needed_offset, err);
    return WC_OK;
}

static enum wc_status
write_out(struct page_store *store, const struct resident *resident, struct wc_error *err)
{
    struct entry *entry = place_of(store, resident->key);
    struct wc_buf *packed = &store->packed;
    if (entry->extent.size > 0)
        WC_TRY(read_in(store, entry, 0, err));
    release_extent(store, entry);
    packed->len = 0;
    heap_page_pack(&resident->page, store->committed, packed);
    uint8_t size = 1;
    while (extent_bytes(size) < packed->len)
        size++;
    size_t padding = extent_bytes(size) - packed->len;
    memset(wc_buf_reserve(packed, padding), 0, padding);
    packed->len += padding;

    struct wc_buf *spares = &store->free_extents[size];
    uint64_t offset = store->file.size;
    if (spares->len > 0)
        offset = wc_load_u64(spares->ptr + (spares->len -= sizeof offset));
    WC_TRY(spill_file_write(&store->file, offset, wc_buf_bytes(packed), err));
    entry->extent = (struct extent){offset & (UINT64_MAX >> 8), size};
    entry->resident = NULL;
    return WC_OK;
}

enum wc_status
page_store_settle(struct page_store *store, struct wc_error *err)
{
    struct resident **opened = (void *)store->opened.ptr;
    for (size_t i = 0; i < store->opened.len / sizeof *opened; i++) {
        size_t memory = sizeof *opened[i] + heap_page_memory(&opened[i]->page);
        store->memory += memory - opened[i]->memory;
        opened[i]->memory = memory;
    }
    store->opened.len = 0;

    while (WC_UNLIKELY(store->memory > store->limit) && store->first) {
        struct resident *resident = store->first;
        if (!resident->was_used)
            WC_TRY(write_out(store, resident, err));
        store->first = resident->next;
        if (resident->was_used) {
            resident->was_used = false;
            enqueue(store, resident);
        } else {
            release_resident(store, resident);
        }
    }
    return WC_OK;
}

void
page_store_trim(struct page_store *store, uint64_t lsn)
{
    bool needs_file = false;
    store->first = NULL;
    store->opened.len = 0;
    for (struct entry *entry = store->entries; entry < store->entries + store->capacity; entry++) {
        if (entry->key != 0 && entry->lsn >= lsn) {
            needs_file |= entry->extent.size > 0;
            if (entry->resident)
                enqueue(store, entry->resident);
        } else if (entry->key != 0) {
            release_extent(store, entry);
            if (entry->resident)
                release_resident(store, entry->resident);
            entry->key = 0;
            store->count--;
        }
    }
    rehash(store);
    if (needs_file)
        return;
    spill_file_close(&store->file);
    for (size_t size = 0; size < SIZES; size++)
        wc_buf_free(&store->free_extents[size]);
}
