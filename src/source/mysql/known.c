#include "known.h"

#include <stdlib.h>

#include "base/hex.h"
#include "state/layout_table.h"
#include "walfmt/crc.h"

/* The first row has the version and the position. A table's number is its slot's, plus this. */
enum { HEADER_NUMBER = 1, FIRST_NUMBER = 2, FORMAT_VERSION = 1 };

struct slot {
    struct known_table *table; /* NULL once it is dropped, and free for another */
    bool changed;
};

static size_t
slot_count(const struct known_tables *catalog)
{
    return catalog->slots.len / sizeof(struct slot);
}

static struct slot *
slot_at(struct known_tables *catalog, size_t number)
{
    while (slot_count(catalog) <= number)
        wc_buf_put(&catalog->slots, &(struct slot){0}, sizeof(struct slot));
    return (struct slot *)(void *)catalog->slots.ptr + number;
}

static void
note_change(struct known_tables *catalog, const struct known_table *table)
{
    catalog->changed = slot_at(catalog, table->number)->changed = true;
}

static struct known_table *
add(struct known_tables *catalog, const char *name, size_t number)
{
    struct known_table *table = slot_at(catalog, number)->table = wc_alloc(sizeof *table);
    table->name = wc_strdup(name);
    table->number = (uint32_t)number;
    HASH_ADD_KEYPTR(hh, catalog->tables, table->name, strlen(name), table);
    return table;
}

struct known_table *
known_find(const struct known_tables *catalog, const char *name)
{
    struct known_table *table;
    HASH_FIND_STR(catalog->tables, name, table);
    return table;
}

struct known_table *
known_edit(struct known_tables *catalog, const char *name)
{
    struct known_table *table = known_find(catalog, name);
    if (!table) {
        while (slot_at(catalog, catalog->first_free)->table)
            catalog->first_free++;
        table = add(catalog, name, catalog->first_free);
    }
    note_change(catalog, table);
    return table;
}

static void
known_table_free(struct known_table *table)
{
    table_shape_free(&table->now);
    table_shape_free(&table->held);
    table_shape_free(&table->next);
    free(table->name);
    free(table);
}

void
known_remove(struct known_tables *catalog, struct known_table *table)
{
    note_change(catalog, table);
    slot_at(catalog, table->number)->table = NULL;
    catalog->first_free = WC_MIN(catalog->first_free, table->number);
    HASH_DEL(catalog->tables, table);
    known_table_free(table);
}

void
known_rename(struct known_tables *catalog, struct known_table *table, const char *name)
{
    note_change(catalog, table);
    HASH_DEL(catalog->tables, table);
    text_replace(&table->name, name);
    HASH_ADD_KEYPTR(hh, catalog->tables, table->name, strlen(table->name), table);
}

void
known_free(struct known_tables *catalog)
{
    HASH_CLEAR(hh, catalog->tables);
    for (size_t i = 0; i < slot_count(catalog); i++)
        if (slot_at(catalog, i)->table)
            known_table_free(slot_at(catalog, i)->table);
    wc_buf_free(&catalog->slots);
    *catalog = (struct known_tables){0};
}

void
known_table_hold(struct known_table *table)
{
    for (size_t i = 0; i < table->now.count; i++)
        text_replace(&table->now.columns[i].origin, table->now.columns[i].name);
    table_shape_copy(&table->held, &table->now);
}

static void
pack_table(const struct known_table *table, struct wc_buf *out)
{
    shape_put_text(table->name, out);
    field_put_u32(out, (uint32_t)(table->stale | table->is_new << 1 | table->vacant << 2 |
                                  table->misfit << 3 | table->cannot_fit << 4));
    field_put_u32(out, table->work);
    table_shape_pack(&table->now, out);
    table_shape_pack(&table->held, out);
    table_shape_pack(&table->next, out);
}

static void
unpack_table(struct known_tables *catalog, size_t number, struct fields *in)
{
    char *name = shape_take_text(in);
    in->broken |= !name || known_find(catalog, name);
    if (name && !in->broken) {
        struct known_table *table = add(catalog, name, number);
        uint32_t bits = field_take_u32(in);
        catalog->has_stale |= table->stale = bits & 1;
        table->is_new = bits & 2;
        table->vacant = bits & 4;
        table->misfit = bits & 8;
        table->cannot_fit = bits & 16;
        table->work = (enum work)field_take_u32(in);
        table_shape_unpack(in, &table->now);
        table_shape_unpack(in, &table->held);
        table_shape_unpack(in, &table->next);
    }
    free(name);
}

static uint32_t
epoch_of(const char *position)
{
    return wf_crc(0, wc_bytes_of(position)) | 1;
}

struct loading {
    struct known_tables *catalog;
    char *position;
    bool broken;
};

static enum wc_status
load_row(void *context, uint32_t number, const char *hex, struct wc_error *err)
{
    enum { MOST_TABLES = 1 << 24 };
    struct loading *loading = context;
    struct wc_buf packed = {0};
    (void)err;
    struct fields in = {.broken = !hex_decode(hex, &packed) || number > MOST_TABLES};
    in.rest = wc_buf_bytes(&packed);
    if (number == HEADER_NUMBER) {
        loading->broken |= field_take_u32(&in) != FORMAT_VERSION;
        loading->position = shape_take_text(&in);
    } else if (fields_remain(&in)) {
        unpack_table(loading->catalog, number - FIRST_NUMBER, &in);
    }
    loading->broken |= in.broken;
    wc_buf_free(&packed);
    return WC_OK;
}

enum wc_status
known_load(struct known_tables *catalog, struct db *db, int64_t node, const char *position,
           struct wc_error *err)
{
    struct loading loading = {.catalog = catalog};
    bool begun;
    enum wc_status status =
        layout_table_load(db, node, catalog->generation, load_row, &loading, &begun, err);
    bool found = loading.position && !loading.broken &&
                 (catalog->epoch ? catalog->epoch == epoch_of(loading.position)
                                 : strcmp(loading.position, position) == 0);
    if (found)
        catalog->epoch = epoch_of(loading.position);
    else
        known_free(catalog);
    free(loading.position);
    return status == WC_OK && !found ? wc_fail(err, WC_MISSING, "no shapes are stored") : status;
}

struct storing {
    const struct slot *slots;
    const char *position;
    uint32_t *numbers;
};

static uint32_t
pack_row(const void *context, size_t index, struct wc_buf *out)
{
    const struct storing *storing = context;
    uint32_t number = storing->numbers[index];
    if (number == HEADER_NUMBER) {
        field_put_u32(out, FORMAT_VERSION);
        shape_put_text(storing->position, out);
    } else if (storing->slots[number - FIRST_NUMBER].table) {
        pack_table(storing->slots[number - FIRST_NUMBER].table, out);
    }
    return number;
}

/* position is NULL but for the first generation. */
static enum wc_status
store(struct known_tables *catalog, struct db *db, int64_t node, const char *position,
      struct wc_error *err)
{
    struct slot *slots = (void *)catalog->slots.ptr;
    struct storing storing = {slots, position,
                              wc_alloc((slot_count(catalog) + 1) * sizeof *storing.numbers)};
    struct packed_layouts rows = {.pack = pack_row, .context = &storing};
    if (position)
        storing.numbers[rows.count++] = HEADER_NUMBER;
    catalog->changed = catalog->has_stale = false;
    for (size_t i = 0; i < slot_count(catalog); i++) {
        if (slots[i].changed || position)
            storing.numbers[rows.count++] = (uint32_t)(i + FIRST_NUMBER);
        slots[i].changed = false;
        catalog->has_stale |= slots[i].table && slots[i].table->stale;
    }
    enum wc_status status = layout_table_store(db, node, catalog->generation, rows, err);
    free(storing.numbers);
    return status;
}

enum wc_status
known_store_first(struct known_tables *catalog, struct db *db, int64_t node, const char *position,
                  struct wc_error *err)
{
    catalog->epoch = epoch_of(position);
    catalog->generation = 0;
    return store(catalog, db, node, position, err);
}

enum wc_status
known_store(struct known_tables *catalog, struct db *db, int64_t node, struct wc_error *err)
{
    catalog->generation++;
    return store(catalog, db, node, NULL, err);
}
