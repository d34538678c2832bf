/* Turns a catalog's tuple into a row, by the positions that the server's own pg_attribute gives. */
#include "internal.h"
#include "walfmt/type_oids.h"

/* int2vector and oidvector: dimensions, data offset, element type, count, lower bound, data. */
enum { VECTOR_TYPE_AT = 8, VECTOR_DATA_AT = 20, NAME_SIZE = 64 };

static int
position_of(struct row_list columns, const char *name, struct attribute_map *map)
{
    for (size_t i = 0; name && i < columns.count; i++) {
        if (strcmp(columns.rows[i]->name, name) == 0) {
            map->count = WC_MAX(map->count, i + 1);
            return (int)i;
        }
    }
    return -1;
}

enum wc_status
attribute_map_learn(const struct catalog *catalog, enum catalog_id id, struct attribute_map *out,
                    struct wc_error *err)
{
    const struct catalog_definition *definition = &catalog_definitions[id];
    struct row_list columns = catalog_parts(catalog, PG_ATTRIBUTE, definition->oid);
    if (columns.count == 0 || columns.count > ARRAY_LEN(out->storage))
        return catalog_fail_damaged(err);

    *out = (struct attribute_map){.width = columns.count};
    for (size_t i = 0; i < columns.count; i++)
        out->storage[i] =
            catalog_storage(columns.rows[i]->n[ATTRIBUTE_LEN], columns.rows[i]->n[ATTRIBUTE_ALIGN]);
    for (size_t i = 0; i < ROW_NUMBERS; i++) {
        const char *name = definition->numbers[i].name;
        out->numbers[i] = position_of(columns, name, out);
        out->oid_in_header[i] = name && out->numbers[i] < 0 && strcmp(name, "oid") == 0;
    }
    out->name = position_of(columns, definition->name, out);
    out->list = position_of(columns, definition->list, out);
    out->value = position_of(columns, definition->value.name, out);
    return WC_OK;
}

static uint32_t
number_of(struct wf_datum datum)
{
    if (datum.form != WF_PLAIN)
        return 0;
    if (datum.bytes.len == 1)
        return datum.bytes.ptr[0];
    if (datum.bytes.len == 2)
        return (uint32_t)(int16_t)wc_load_u16(datum.bytes.ptr);
    return wc_load_u32(datum.bytes.ptr);
}

static void
put_vector(struct wf_datum vector, struct wc_buf *out)
{
    if (vector.form != WF_PLAIN || vector.bytes.len < VECTOR_DATA_AT)
        return;
    size_t size = wc_load_u32(vector.bytes.ptr + VECTOR_TYPE_AT) == INT2_OID ? 2 : 4;
    for (size_t at = VECTOR_DATA_AT; at + size <= vector.bytes.len; at += size)
        field_put_u32(out, number_of((struct wf_datum){{vector.bytes.ptr + at, size}, WF_PLAIN}));
}

static enum wc_status
make_plain(struct wf_datum *datum, struct wc_buf *room, struct wc_error *err)
{
    if (datum->form != WF_COMPRESSED)
        return WC_OK;
    WC_TRY(wf_datum_expand(datum->bytes, room, err));
    *datum = (struct wf_datum){wc_buf_bytes(room), WF_PLAIN};
    return WC_OK;
}

static enum wc_status
take_value(struct wf_datum value, struct row *row, struct wc_buf room[2], struct wc_error *err)
{
    if (row->catalog == PG_PROC) {
        uint32_t language = row->n[PROC_LANGUAGE];
        if (value.form == WF_PLAIN && (language == LANGUAGE_INTERNAL || language == LANGUAGE_C))
            row->value = value.bytes;
        return WC_OK;
    }
    if (row->catalog == PG_ATTRDEF) {
        /* A tree so large that it is stored out of line stays empty. */
        WC_TRY(make_plain(&value, &room[0], err));
        if (value.form == WF_PLAIN)
            row->value = value.bytes;
        return WC_OK;
    }

    bool has_missing = row->n[ATTRIBUTE_MISSING] && !row->n[ATTRIBUTE_DROPPED];
    row->n[ATTRIBUTE_MISSING] = MISSING_NULL;
    WC_TRY(make_plain(&value, &room[0], err));
    if (!has_missing || value.form != WF_PLAIN)
        return WC_OK;
    struct wf_storage storage = catalog_storage(row->n[ATTRIBUTE_LEN], row->n[ATTRIBUTE_ALIGN]);
    WC_TRY(wf_array_first(value.bytes, storage, &value, err));
    WC_TRY(make_plain(&value, &room[1], err));
    if (value.form == WF_PLAIN) {
        row->n[ATTRIBUTE_MISSING] = MISSING_STORED;
        row->value = value.bytes;
    }
    return WC_OK;
}

enum wc_status
row_from_tuple(const struct attribute_map *map, enum catalog_id id, struct wc_bytes wal_tuple,
               struct row **out, struct wc_error *err)
{
    struct wf_tuple tuple;
    struct wf_datum columns[ARRAY_LEN(map->storage)];
    WC_TRY(wf_tuple_parse(wal_tuple, &tuple, err));
    WC_TRY(wf_tuple_split(&tuple, map->storage, map->count, columns, err));

    char name[NAME_SIZE] = "";
    if (map->name >= 0 && columns[map->name].form == WF_PLAIN)
        memcpy(name, columns[map->name].bytes.ptr,
               WC_MIN(columns[map->name].bytes.len, sizeof name - 1));
    struct row row = {.catalog = id, .name = name};
    for (size_t i = 0; i < ROW_NUMBERS; i++) {
        if (map->oid_in_header[i])
            row.n[i] = tuple.oid;
        else if (map->numbers[i] >= 0)
            row.n[i] = catalog_definitions[id].numbers[i].is_null_test
                           ? columns[map->numbers[i]].form == WF_NULL
                           : number_of(columns[map->numbers[i]]) ^
                                 catalog_definitions[id].numbers[i].is_negated;
    }

    struct wc_buf room[3] = {0};
    if (map->list >= 0)
        put_vector(columns[map->list], &room[2]);
    row.list = wc_buf_bytes(&room[2]);
    enum wc_status status =
        map->value >= 0 ? take_value(columns[map->value], &row, room, err) : WC_OK;
    if (status == WC_OK)
        *out = row_copy(&row);
    for (size_t i = 0; i < ARRAY_LEN(room); i++)
        wc_buf_free(&room[i]);
    return status;
}
