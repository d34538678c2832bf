/* Describes types to the printer. Nothing here borrows from the catalog, which moves on. */
#include <stdlib.h>
#include <uthash.h>

#include "internal.h"

struct pooled_type {
    struct wf_type type;
    UT_hash_handle hh;
};

struct wf_printer
shapes_printer(const struct catalog *catalog, const struct settings *settings)
{
    return (struct wf_printer){
        .version = catalog_facts(catalog)->version,
        .money = &catalog_facts(catalog)->money,
        .unknown_as_hex = settings->unknown_types && strcmp(settings->unknown_types, "hex") == 0,
        .object_name = catalog_put_object,
        .catalog = catalog,
    };
}

static void
add_labels(struct type_pool *pool, struct row_list rows, struct wf_type *type)
{
    struct wf_label *labels = arena_keep(pool->memory, wc_alloc(rows.count * sizeof *labels));
    for (size_t i = 0; i < rows.count; i++)
        labels[i] = (struct wf_label){
            rows.rows[i]->n[ROW_PART],
            arena_keep(pool->memory, wc_strdup(rows.rows[i]->name)),
        };
    type->labels = labels;
    type->label_count = rows.count;
}

static enum wc_status
print_missing(struct type_pool *pool, const struct catalog *catalog, const struct row *column,
              struct wc_buf *out, struct wc_error *err)
{
    uint32_t type = column->n[ATTRIBUTE_TYPE];
    if (column->n[ATTRIBUTE_MISSING] == MISSING_STORED) {
        struct wf_printer printer = shapes_printer(catalog, pool->settings);
        printer.err = err;
        enum wc_status status =
            wf_value_print(&printer, type_pool_get(pool, catalog, type), column->value, out);
        wf_printer_release(&printer);
        return status;
    }
    if (catalog_fingerprint(catalog, type, (const char *)column->value.ptr) !=
        column->n[ATTRIBUTE_FINGERPRINT])
        return wc_fail(
            err, WC_UNSUPPORTED,
            "its value for older rows was read as text at the node's start, and its "
            "type has changed since; VACUUM FULL of the table spares later transactions");
    wc_buf_put(out, column->value.ptr, column->value.len);
    return WC_OK;
}

struct wf_missing
type_pool_missing(struct type_pool *pool, const struct catalog *catalog, const struct row *column)
{
    if (column->n[ATTRIBUTE_MISSING] == MISSING_NULL)
        return (struct wf_missing){0};
    struct wc_error err;
    struct wc_buf text = {0};
    if (print_missing(pool, catalog, column, &text, &err) == WC_OK)
        return (struct wf_missing){.text = arena_keep(pool->memory, wc_buf_text(&text))};
    wc_buf_free(&text);
    struct wc_error *kept = arena_keep(pool->memory, wc_alloc(sizeof err));
    *kept = err;
    return (struct wf_missing){.error = kept};
}

static void
add_fields(struct type_pool *pool, const struct catalog *catalog, struct row_list rows,
           struct wf_type *type)
{
    struct wf_storage *storage = arena_keep(pool->memory, wc_alloc(rows.count * sizeof *storage));
    const struct wf_type **types = arena_keep(pool->memory, wc_alloc(rows.count * sizeof *types));
    struct wf_missing *missing = arena_keep(pool->memory, wc_alloc(rows.count * sizeof *missing));
    for (size_t i = 0; i < rows.count; i++) {
        const uint32_t *field = rows.rows[i]->n;
        storage[i] = catalog_storage(field[ATTRIBUTE_LEN], field[ATTRIBUTE_ALIGN]);
        if (!field[ATTRIBUTE_DROPPED])
            types[i] = type_pool_get(pool, catalog, field[ATTRIBUTE_TYPE]);
        missing[i] = type_pool_missing(pool, catalog, rows.rows[i]);
    }
    type->field_storage = storage;
    type->field_types = types;
    type->field_missing = missing;
    type->field_count = rows.count;
}

/* A container whose insides the catalog lacks gets no decoder, so that nothing is guessed. */
static void
describe(struct type_pool *pool, const struct catalog *catalog, const struct row *row,
         struct wf_type *type)
{
    type->storage = catalog_storage(row->n[TYPE_LEN], row->n[TYPE_ALIGN]);
    type->delimiter = (char)row->n[TYPE_DELIMITER];
    type->packable = row->n[TYPE_STORAGE] != 'p';
    const struct row *output = catalog_find(catalog, PG_PROC, row->n[TYPE_OUTPUT]);
    const char *symbol = output && row->n[TYPE_KIND] != 'p' ? (const char *)output->value.ptr : "";
    type->decoder = wf_decoder_find(symbol, type->storage.len);

    uint32_t element = catalog_element(catalog, row);
    if (element)
        type->element = type_pool_get(pool, catalog, element);
    else if (strcmp(symbol, "array_out") == 0 || strstr(symbol, "range_out"))
        type->decoder = NULL;

    if (row->n[TYPE_KIND] == 'e')
        add_labels(pool, catalog_parts(catalog, PG_ENUM, type->oid), type);
    if (row->n[TYPE_KIND] == 'c') {
        const struct row *relation = catalog_find(catalog, PG_CLASS, row->n[TYPE_RELATION]);
        if (!relation || !strchr(KINDS_WITH_COLUMNS, (char)relation->n[CLASS_KIND]))
            type->decoder = NULL;
        add_fields(pool, catalog, catalog_parts(catalog, PG_ATTRIBUTE, row->n[TYPE_RELATION]),
                   type);
    }
}

const struct wf_type *
type_pool_get(struct type_pool *pool, const struct catalog *catalog, uint32_t oid)
{
    const struct row *row = catalog_base_type(catalog, oid);
    oid = row ? row->n[ROW_OID] : oid;
    struct pooled_type *pooled;
    HASH_FIND(hh, pool->types, &oid, sizeof oid, pooled);
    if (pooled)
        return &pooled->type;

    pooled = arena_keep(pool->memory, wc_alloc(sizeof *pooled));
    pooled->type.oid = oid;
    HASH_ADD(hh, pool->types, type.oid, sizeof oid, pooled);
    struct wc_buf name = {0};
    catalog_put_type(catalog, oid, NULL, &name);
    pooled->type.name = arena_keep(pool->memory, wc_buf_text(&name));
    if (row)
        describe(pool, catalog, row, &pooled->type);
    return &pooled->type;
}

void
type_pool_release(struct type_pool *pool)
{
    HASH_CLEAR(hh, pool->types);
    arena_release(pool->memory);
    pool->memory = NULL;
}

static const struct wf_type *
find_within(const struct wf_type *type, bool (*wanted)(const struct wf_type *))
{
    if (!type || wanted(type))
        return type;
    const struct wf_type *found = find_within(type->element, wanted);
    for (size_t i = 0; !found && i < type->field_count; i++)
        found = find_within(type->field_types[i], wanted);
    return found;
}

static bool
lacks_decoder(const struct wf_type *type)
{
    return !type->decoder;
}

static bool
prints_names(const struct wf_type *type)
{
    return type->decoder && type->decoder->needs_names;
}

const struct wf_type *
type_without_decoder(const struct wf_type *type)
{
    return find_within(type, lacks_decoder);
}

bool
type_needs_names(const struct wf_type *type)
{
    return find_within(type, prints_names) != NULL;
}

/* PostGIS packs 21 bits of SRID, 6 of kind, and a bit each for Z and M. */
static void
put_spatial_modifier(int32_t typmod, struct wc_buf *out)
{
    static const char *const kinds[] = {"Geometry",       "Point",
                                        "LineString",     "Polygon",
                                        "MultiPoint",     "MultiLineString",
                                        "MultiPolygon",   "GeometryCollection",
                                        "CircularString", "CompoundCurve",
                                        "CurvePolygon",   "MultiCurve",
                                        "MultiSurface",   "PolyhedralSurface",
                                        "Triangle",       "Tin"};
    int32_t srid = ((typmod & 0x0FFFFF00) - (typmod & 0x10000000)) / 256;
    if (typmod == 0)
        return;
    wc_buf_printf(out, "(%s%s%s", kinds[(typmod >> 2) % ARRAY_LEN(kinds)], typmod & 2 ? "Z" : "",
                  typmod & 1 ? "M" : "");
    if (srid != 0)
        wc_buf_printf(out, ",%d", srid);
    wc_buf_putc(out, ')');
}

void
put_full_type(const struct catalog *catalog, uint32_t oid, int32_t typmod, struct wc_buf *out)
{
    if (catalog_put_type(catalog, oid, &typmod, out) || typmod < 0)
        return;
    bool is_array = out->ptr[out->len - 1] == ']';
    const struct row *type = catalog_find(catalog, PG_TYPE, oid);
    if (is_array) {
        out->len -= strlen("[]");
        type = catalog_find(catalog, PG_TYPE, type->n[TYPE_ELEMENT]);
    }
    if (type && (strcmp(type->name, "geometry") == 0 || strcmp(type->name, "geography") == 0))
        put_spatial_modifier(typmod, out);
    else
        wc_buf_printf(out, "(%d)", typmod);
    if (is_array)
        wc_buf_puts(out, "[]");
}
