#include "tables.h"

#include <stdlib.h>

#include "hiding.h"
#include "postgres/pg.h"
#include "remedies.h"

static void
mapped_table_free(struct mapped_table *mapped)
{
    if (mapped->table)
        table_release(mapped->table);
    row_metadata_free(&mapped->metadata);
    wc_buf_free(&mapped->columns);
    free(mapped->name);
    free(mapped);
}

/* columns has names and types in turn. One that was renamed since is found by its place. */
static const char *
present_type(const struct row_metadata *metadata, size_t index, const struct string_list *columns)
{
    for (size_t i = 0; i < columns->count; i += 2)
        if (strcmp(columns->items[i], metadata->fields[index].name) == 0)
            return columns->items[i + 1];
    return 2 * index < columns->count ? columns->items[2 * index + 1] : "";
}

/* What MariaDB's table maps leave out. Where its shape is not known, the present one must do. */
static enum wc_status
find_plugin_types(struct upstream *upstream, struct mapped_table *mapped,
                  const struct table_shape *shape, struct wc_error *err)
{
    struct row_metadata *metadata = &mapped->metadata;
    struct string_list columns = {0};
    enum wc_status status = WC_OK;
    for (size_t i = 0; shape->is_whole && i < shape->count; i++) {
        string_list_add(&columns, shape->columns[i].name);
        string_list_add(&columns, shape->columns[i].type);
    }
    if (!shape->is_whole)
        status =
            upstream_list(upstream->db,
                          "SELECT column_name, data_type FROM information_schema.columns WHERE "
                          "table_schema = $1 AND table_name = $2 ORDER BY ordinal_position",
                          PG_PARAMS(upstream->database, mapped->name), 2, &columns, err);
    for (size_t i = 0; i < metadata->shown_count; i++)
        field_adopt_plugin_type(&metadata->fields[i], present_type(metadata, i, &columns));
    string_list_free(&columns);
    return status;
}

static enum wc_status
check_kind(struct upstream *upstream, struct mapped_table *mapped, struct wc_error *err)
{
    struct string_list kind = {0};
    enum wc_status status =
        upstream_list(upstream->db,
                      "SELECT table_type FROM information_schema.tables WHERE "
                      "table_schema = $1 AND table_name = $2",
                      PG_PARAMS(upstream->database, mapped->name), 1, &kind, err);
    mapped->is_sequence = string_list_has(&kind, "SEQUENCE");
    if (string_list_has(&kind, "SYSTEM VERSIONED"))
        status = wc_fail(err, WC_UNSUPPORTED,
                         "it is system-versioned, so the binlog has its history in place of its "
                         "changes; drop its SYSTEM VERSIONING, and " COPY_REMEDY);
    string_list_free(&kind);
    return status;
}

/* Whether a YEAR has a bit among the signs is certain only from this version on. */
static enum wc_status
check_signs(const struct upstream *upstream, const struct row_metadata *metadata,
            struct wc_error *err)
{
    static const char certain[] = "8.0.29";
    if (strverscmp(upstream_variable(upstream, "version"), certain) >= 0)
        return WC_OK;
    for (size_t i = 0; i < metadata->field_count; i++)
        if (metadata->fields[i].kind == FIELD_YEAR)
            return wc_fail(err, WC_UNSUPPORTED,
                           "after its YEAR column, this server's binlog does not tell for sure "
                           "which numbers are unsigned; upgrade it to MySQL %s, and " COPY_REMEDY,
                           certain);
    return WC_OK;
}

static enum wc_status
build(struct tables *tables, struct mapped_table *mapped, struct wc_error *err)
{
    struct upstream *upstream = tables->upstream;
    WC_TRY(row_metadata_parse(wc_buf_bytes(&mapped->columns), upstream->vendor, &upstream->charsets,
                              &mapped->metadata, err));
    if (upstream->vendor == VENDOR_MARIADB)
        WC_TRY(check_kind(upstream, mapped, err));
    if (mapped->is_sequence)
        return WC_OK;

    const struct known_table *known = known_find(tables->catalog, mapped->name);
    const struct table_shape *shape = known ? &known->now : &(struct table_shape){0};
    if (mapped->metadata.described) {
        WC_TRY(check_signs(upstream, &mapped->metadata, err));
        if (upstream->vendor == VENDOR_MARIADB)
            WC_TRY(find_plugin_types(upstream, mapped, shape, err));
    } else if (!row_metadata_adopt(&mapped->metadata, shape, upstream->vendor,
                                   &upstream->charsets)) {
        /* Each of its rows would start another resync. */
        if (known && known->cannot_fit)
            return wc_fail(
                err, WC_UNSUPPORTED,
                "its rows were logged without the names and labels of their columns, and "
                "information_schema does not tell those for sure; " METADATA_REMEDY
                ", and " COPY_REMEDY);
        return WC_OK;
    }
    struct table_def *def =
        row_metadata_define(&mapped->metadata, upstream->database, mapped->name);
    hiding_take_mapped(upstream->settings->rules, shape, def);
    mapped->table = feed_table(tables->feed, def);
    table_def_free(def);
    return WC_OK;
}

bool
mapped_tables_lack(const struct tables *tables, const char *name)
{
    struct mapped_table *mapped;
    HASH_FIND_STR(tables->by_name, name, mapped);
    return mapped && !mapped->table && !mapped->is_sequence;
}

enum wc_status
mapped_tables_map(struct tables *tables, const struct table_map *map,
                  const struct mapped_table **out, struct wc_error *err)
{
    struct mapped_table *mapped;
    HASH_FIND_STR(tables->by_name, map->name, mapped);
    if (!mapped || !wc_bytes_equal(wc_buf_bytes(&mapped->columns), map->columns)) {
        mapped_tables_forget(tables, map->name);
        mapped = wc_alloc(sizeof *mapped);
        mapped->name = wc_strdup(map->name);
        wc_buf_put(&mapped->columns, map->columns.ptr, map->columns.len);
        enum wc_status status = build(tables, mapped, err);
        if (status != WC_OK) {
            mapped_table_free(mapped);
            return status;
        }
        HASH_ADD_KEYPTR(hh, tables->by_name, mapped->name, strlen(mapped->name), mapped);
    }
    *out = mapped;
    return WC_OK;
}

void
mapped_tables_forget(struct tables *tables, const char *name)
{
    struct mapped_table *mapped;
    HASH_FIND_STR(tables->by_name, name, mapped);
    if (!mapped)
        return;
    HASH_DEL(tables->by_name, mapped);
    mapped->next_retired = tables->retired;
    tables->retired = mapped;
}

void
mapped_tables_sweep(struct tables *tables)
{
    for (struct mapped_table *mapped; (mapped = tables->retired);) {
        tables->retired = mapped->next_retired;
        mapped_table_free(mapped);
    }
}

void
mapped_tables_free(struct tables *tables)
{
    struct mapped_table *mapped = tables->by_name;
    HASH_CLEAR(hh, tables->by_name);
    for (struct mapped_table *next; mapped; mapped = next) {
        next = mapped->hh.next;
        mapped_table_free(mapped);
    }
    mapped_tables_sweep(tables);
}
