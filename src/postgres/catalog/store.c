/* Holds the catalog's rows, indexes them, and knows which have yet to be saved. */
#include <stdlib.h>
#include <uthash.h>

#include "internal.h"
#include "walfmt/crc.h"

/* Neighbouring OIDs share a stored entry, as one statement makes several. */
enum { BUCKET_OIDS = 16 };

/* Every row with one OID, sorted by catalog and part. */
struct object {
    uint32_t oid;
    uint32_t count;
    struct row **rows;
    UT_hash_handle hh;
};

struct chain {
    uint64_t key;
    struct row *first;
    UT_hash_handle hh;
};

struct bucket {
    uint32_t first_oid;
    UT_hash_handle hh;
};

static struct object *
find_object(const struct catalog *catalog, uint32_t oid)
{
    struct object *object;
    HASH_FIND(hh, catalog->objects, &oid, sizeof oid, object);
    return object;
}

static uint32_t
lower_bound(const struct object *object, unsigned id, uint32_t part)
{
    uint32_t low = 0;
    uint32_t high = object->count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        const struct row *row = object->rows[middle];
        if (row->catalog < id || (row->catalog == id && row->n[ROW_PART] < part))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static uint64_t
name_key(enum catalog_id id, uint32_t schema, const char *name)
{
    return (uint64_t)schema << 32 | wf_crc(id, wc_bytes_of(name));
}

/* False for a row that is not in that index. */
static bool
chain_key(const struct row *row, int index, uint64_t *key)
{
    if (index == BY_NAME) {
        *key = name_key(row->catalog, row->n[ROW_NAMESPACE], row->name);
        return row->n[ROW_NAMESPACE] != 0 || row->catalog == PG_NAMESPACE;
    }
    if (row->catalog == PG_RANGE) {
        *key = row->n[RANGE_MULTIRANGE];
        return *key != 0;
    }
    /* A temporary table writes no WAL, and may share its filenode with another. */
    *key = (uint64_t)row->n[CLASS_TABLESPACE] << 32 | row->n[CLASS_FILENODE];
    return row->catalog == PG_CLASS && row->n[CLASS_FILENODE] && row->n[CLASS_PERSISTENCE] != 't';
}

static struct chain *
find_chain(const struct catalog *catalog, int index, uint64_t key)
{
    struct chain *chain;
    HASH_FIND(hh, catalog->chains[index], &key, sizeof key, chain);
    return chain;
}

static void
link_row(struct catalog *catalog, struct row *row, int index)
{
    uint64_t key;
    if (!chain_key(row, index, &key))
        return;
    struct chain *chain = find_chain(catalog, index, key);
    if (!chain) {
        chain = wc_alloc(sizeof *chain);
        chain->key = key;
        HASH_ADD(hh, catalog->chains[index], key, sizeof key, chain);
    }
    row->next[index] = chain->first;
    chain->first = row;
}

static void
unlink_row(struct catalog *catalog, const struct row *row, int index)
{
    uint64_t key;
    struct chain *chain = chain_key(row, index, &key) ? find_chain(catalog, index, key) : NULL;
    if (!chain)
        return;
    struct row **link = &chain->first;
    while (*link != row)
        link = &(*link)->next[index];
    *link = row->next[index];
    if (!chain->first) {
        HASH_DEL(catalog->chains[index], chain);
        free(chain);
    }
}

static void
mark_unsaved(struct catalog *catalog, uint32_t oid)
{
    uint32_t first_oid = oid - oid % BUCKET_OIDS;
    struct bucket *bucket;
    HASH_FIND(hh, catalog->unsaved, &first_oid, sizeof first_oid, bucket);
    if (!bucket) {
        bucket = wc_alloc(sizeof *bucket);
        bucket->first_oid = first_oid;
        HASH_ADD(hh, catalog->unsaved, first_oid, sizeof first_oid, bucket);
    }
}

struct row *
catalog_exchange(struct catalog *catalog, const struct row *key, struct row *row)
{
    uint32_t oid = key->n[ROW_OID];
    struct object *object = find_object(catalog, oid);
    if (!object) {
        object = wc_alloc(sizeof *object);
        object->oid = oid;
        HASH_ADD(hh, catalog->objects, oid, sizeof oid, object);
    }

    uint32_t at = lower_bound(object, key->catalog, key->n[ROW_PART]);
    struct row *old = NULL;
    if (at < object->count && row_same_key(object->rows[at], key)) {
        old = object->rows[at];
        unlink_row(catalog, old, BY_NAME);
        unlink_row(catalog, old, BY_NUMBER);
        object->count--;
        memmove(object->rows + at, object->rows + at + 1, (object->count - at) * sizeof row);
    }
    if (row) {
        object->rows = wc_realloc(object->rows, (object->count + 1) * sizeof row);
        memmove(object->rows + at + 1, object->rows + at, (object->count - at) * sizeof row);
        object->rows[at] = row;
        object->count++;
        link_row(catalog, row, BY_NAME);
        link_row(catalog, row, BY_NUMBER);
    } else if (object->count == 0) {
        HASH_DEL(catalog->objects, object);
        free(object->rows);
        free(object);
    }
    mark_unsaved(catalog, oid);
    catalog->generation++;
    return old;
}

struct row_list
catalog_parts(const struct catalog *catalog, enum catalog_id id, uint32_t oid)
{
    const struct object *object = find_object(catalog, oid);
    if (!object)
        return (struct row_list){0};
    uint32_t first = lower_bound(object, id, 0);
    return (struct row_list){object->rows + first, lower_bound(object, id + 1, 0) - first};
}

const struct row *
catalog_find_key(const struct catalog *catalog, const struct row *key)
{
    const struct object *object = find_object(catalog, key->n[ROW_OID]);
    if (!object)
        return NULL;
    uint32_t at = lower_bound(object, key->catalog, key->n[ROW_PART]);
    return at < object->count && row_same_key(object->rows[at], key) ? object->rows[at] : NULL;
}

const struct row *
catalog_find(const struct catalog *catalog, enum catalog_id id, uint32_t oid)
{
    return catalog_find_key(catalog, &(struct row){.catalog = id, .n = {oid}});
}

static const struct row *
find_numbered(const struct catalog *catalog, enum catalog_id id, uint64_t key)
{
    const struct chain *chain = find_chain(catalog, BY_NUMBER, key);
    const struct row *row = chain ? chain->first : NULL;
    while (row && row->catalog != id)
        row = row->next[BY_NUMBER];
    return row;
}

const struct row *
catalog_find_file(const struct catalog *catalog, struct wf_file file)
{
    /* pg_class has 0 for the database's own tablespace, whichever that is at the time. */
    const struct row *row =
        find_numbered(catalog, PG_CLASS, (uint64_t)file.tablespace << 32 | file.number);
    return row ? row : find_numbered(catalog, PG_CLASS, file.number);
}

const struct row *
catalog_find_range(const struct catalog *catalog, uint32_t multirange)
{
    return find_numbered(catalog, PG_RANGE, multirange);
}

const struct row *
catalog_next_named(const struct catalog *catalog, enum catalog_id id, uint32_t schema,
                   const char *name, const struct row *previous)
{
    const struct chain *chain = find_chain(catalog, BY_NAME, name_key(id, schema, name));
    const struct row *row = previous ? previous->next[BY_NAME] : chain ? chain->first : NULL;
    while (row && (row->catalog != id || strcmp(row->name, name) != 0))
        row = row->next[BY_NAME];
    return row;
}

void
catalog_each_relation(const struct catalog *catalog,
                      void (*visit)(void *context, const struct row *relation), void *context)
{
    for (const struct object *object = catalog->objects; object; object = object->hh.next)
        if (object->rows[0]->catalog == PG_CLASS)
            visit(context, object->rows[0]);
}

static void
put_bucket(const struct catalog *catalog, uint32_t first_oid, struct wc_buf *out)
{
    size_t opened = field_open(out);
    wc_buf_putc(out, ENTRY_ROWS);
    field_put_u32(out, first_oid);
    field_close(out, opened);

    opened = field_open(out);
    for (uint32_t i = 0; i < BUCKET_OIDS; i++) {
        const struct object *object = find_object(catalog, first_oid + i);
        for (uint32_t at = 0; object && at < object->count; at++)
            row_put(out, object->rows[at]);
    }
    field_close(out, opened);
}

void
catalog_save_rows(struct catalog *catalog, struct wc_buf *out)
{
    struct bucket *bucket = catalog->unsaved;
    HASH_CLEAR(hh, catalog->unsaved);
    for (struct bucket *next; bucket; bucket = next) {
        next = bucket->hh.next;
        if (out)
            put_bucket(catalog, bucket->first_oid, out);
        free(bucket);
    }
}

void
catalog_free(struct catalog *catalog)
{
    if (!catalog)
        return;
    struct object *object = catalog->objects;
    HASH_CLEAR(hh, catalog->objects);
    for (struct object *next; object; object = next) {
        next = object->hh.next;
        for (uint32_t at = 0; at < object->count; at++)
            free(object->rows[at]);
        free(object->rows);
        free(object);
    }
    for (size_t index = 0; index < ARRAY_LEN(catalog->chains); index++) {
        struct chain *chain = catalog->chains[index];
        HASH_CLEAR(hh, catalog->chains[index]);
        for (struct chain *next; chain; chain = next) {
            next = chain->hh.next;
            free(chain);
        }
    }
    for (size_t i = 0; i < catalog->history_count; i++) {
        free(catalog->history[i].key);
        free(catalog->history[i].other);
    }
    catalog_save_rows(catalog, NULL);
    free(catalog->history);
    free(catalog->keywords);
    free(catalog->money_samples[0]);
    free(catalog->money_samples[1]);
    free(catalog);
}

const struct catalog_facts *
catalog_facts(const struct catalog *catalog)
{
    return &catalog->facts;
}

uint64_t
catalog_generation(const struct catalog *catalog)
{
    return catalog->generation;
}
