#include "tables.h"

#include <stdlib.h>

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

static bool
is_binary(const struct field *field, uint32_t length)
{
    return field->kind == FIELD_CHAR && field->length == length &&
           field->charset->kind == CHARSET_BINARY;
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

static enum wc_status
find_plugin_types(struct upstream *upstream, struct mapped_table *mapped, struct wc_error *err)
{
    struct row_metadata *metadata = &mapped->metadata;
    struct string_list columns = {0};
    enum wc_status status =
        upstream_list(upstream->db,
                      "SELECT column_name, data_type FROM information_schema.columns WHERE "
                      "table_schema = $1 AND table_name = $2 ORDER BY ordinal_position",
                      PG_PARAMS(upstream->database, mapped->name), 2, &columns, err);
    for (size_t i = 0; i < metadata->shown_count; i++) {
        struct field *field = &metadata->fields[i];
        const char *type = present_type(metadata, i, &columns);
        if (is_binary(field, UUID_SIZE) && strcmp(type, "uuid") == 0)
            field->kind = FIELD_UUID;
        else if (is_binary(field, 16) && strcmp(type, "inet6") == 0)
            field->kind = FIELD_INET6;
        else if (is_binary(field, 4) && strcmp(type, "inet4") == 0)
            field->kind = FIELD_INET4;
    }
    string_list_free(&columns);
    return status;
}

/* What MariaDB's table maps leave out. */
static enum wc_status
consult_catalog(struct upstream *upstream, struct mapped_table *mapped, bool *is_sequence,
                struct wc_error *err)
{
    struct string_list kind = {0};
    enum wc_status status =
        upstream_list(upstream->db,
                      "SELECT table_type FROM information_schema.tables WHERE "
                      "table_schema = $1 AND table_name = $2",
                      PG_PARAMS(upstream->database, mapped->name), 1, &kind, err);
    *is_sequence = string_list_has(&kind, "SEQUENCE");
    if (string_list_has(&kind, "SYSTEM VERSIONED"))
        status = wc_fail(err, WC_UNSUPPORTED,
                         "it is system-versioned, so the binlog has its history in place of its "
                         "changes; drop its SYSTEM VERSIONING, and " COPY_REMEDY);
    string_list_free(&kind);
    return status == WC_OK ? find_plugin_types(upstream, mapped, err) : status;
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
    if (!mapped->metadata.described)
        return wc_fail(err, WC_UNSUPPORTED,
                       "its rows were logged without the names of their columns; keep "
                       "binlog_row_metadata at FULL, and " COPY_REMEDY);
    WC_TRY(check_signs(upstream, &mapped->metadata, err));
    bool is_sequence = false;
    if (upstream->vendor == VENDOR_MARIADB)
        WC_TRY(consult_catalog(upstream, mapped, &is_sequence, err));
    if (!is_sequence) {
        struct table_def *def =
            row_metadata_define(&mapped->metadata, upstream->database, mapped->name);
        mapped->table = feed_table(tables->feed, def);
        table_def_free(def);
    }
    return WC_OK;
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
