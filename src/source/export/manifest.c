#include "manifest.h"

#include <stdlib.h>

#include "base/hex.h"
#include "base/json_reader.h"
#include "base/json_writer.h"

/* The format of the manifest and the files. Release 0.1.0 wrote format 1 without saying so. */
enum { FORMAT = 1 };

/* Of an export under rules, which an earlier release would not keep to afterwards. */
enum { RULED_FORMAT = 2 };
#define FIRST_RELEASE "0.1.0"

enum wc_status
export_store_open(const struct settings *settings, struct store **out, struct wc_error *err)
{
    const struct logical_settings *logical = &settings->logical;
    return store_open(logical->local_path ? logical->local_path : logical->bucket_path, settings,
                      out, err);
}

static enum wc_status
append(void *buf, struct wc_bytes bytes, struct wc_error *err)
{
    (void)err;
    wc_buf_put(buf, bytes.ptr, bytes.len);
    return WC_OK;
}

enum wc_status
export_get(struct store *store, const char *name, struct wc_buf *out, struct wc_error *err)
{
    return store_get(store, name, append, out, err);
}

void
exported_table_release(struct exported_table *table)
{
    for (size_t i = 0; i < table->part_count; i++)
        free(table->parts[i].name);
    free(table->parts);
    table_def_free(table->def);
    *table = (struct exported_table){0};
}

void
manifest_release(struct manifest *manifest)
{
    for (size_t i = 0; i < manifest->table_count; i++)
        exported_table_release(&manifest->tables[i]);
    free(manifest->tables);
    free(manifest->id);
    free(manifest->database_name);
    free(manifest->snapshot);
    free(manifest->cursor);
    free(manifest->rules);
    *manifest = (struct manifest){0};
}

static void
put_text(struct wc_buf *json, const char *key, const char *text)
{
    json_bytes(json, key, wc_bytes_of(text ? text : ""));
}

/* The names are for other readers. walcap goes by the definition. */
static void
put_table(struct wc_buf *json, const struct exported_table *table)
{
    struct wc_buf packed = {0};
    struct wc_buf hex = {0};
    table_def_pack(table->def, &packed);
    wc_buf_put_hex(&hex, wc_buf_bytes(&packed));

    json_open(json, NULL, '{');
    put_text(json, "schema", table->def->schema);
    put_text(json, "table", table->def->name);
    json_open(json, "columns", '[');
    for (size_t i = 0; i < table->def->column_count; i++)
        put_text(json, NULL, table->def->columns[i].name);
    json_close(json, ']');
    put_text(json, "definition", wc_buf_text(&hex));
    json_open(json, "parts", '[');
    for (size_t i = 0; i < table->part_count; i++) {
        json_open(json, NULL, '{');
        put_text(json, "file", table->parts[i].name);
        json_integer(json, "rows", (int64_t)table->parts[i].rows);
        json_integer(json, "bytes", (int64_t)table->parts[i].bytes);
        json_integer(json, "crc32", (int64_t)table->parts[i].crc32);
        json_close(json, '}');
    }
    json_close(json, ']');
    json_close(json, '}');
    wc_buf_free(&packed);
    wc_buf_free(&hex);
}

static void
put_manifest(struct wc_buf *json, const struct manifest *manifest)
{
    json_open(json, NULL, '{');
    put_text(json, "walcap", WALCAP_VERSION);
    json_integer(json, "format", *manifest->rules ? RULED_FORMAT : FORMAT);
    put_text(json, "id", manifest->id);
    put_text(json, "source", manifest->source_id.database);
    put_text(json, "slot", manifest->source_id.reader);
    put_text(json, "database", manifest->database_name);
    put_text(json, "engine", manifest->is_postgresql ? "postgresql" : "mysql");
    put_text(json, "snapshot", manifest->snapshot);
    put_text(json, "cdc_cursor", manifest->cursor);
    if (*manifest->rules)
        put_text(json, "rules", manifest->rules);
    json_open(json, "tables", '[');
    for (size_t i = 0; i < manifest->table_count; i++)
        put_table(json, &manifest->tables[i]);
    json_close(json, ']');
    json_close(json, '}');
}

enum wc_status
manifest_write(struct store *store, const char *name, const struct manifest *manifest,
               struct wc_error *err)
{
    struct wc_buf json = {0};
    struct wc_buf text = {0};
    put_manifest(&json, manifest);
    json_put_indented(&text, wc_buf_bytes(&json));
    enum wc_status status = store_put(store, name, wc_buf_bytes(&text), err);
    wc_buf_free(&json);
    wc_buf_free(&text);
    return status;
}

/* Each of these clears *sound when the object lacks such a member. */
static yajl_val
member(yajl_val object, const char *key, yajl_type type, bool *sound)
{
    yajl_val value = json_get(object, key, type);
    *sound &= value != NULL;
    return value;
}

static const char *
text_member(yajl_val object, const char *key, bool *sound)
{
    yajl_val value = member(object, key, yajl_t_string, sound);
    return value ? value->u.string : "";
}

static uint64_t
number_member(yajl_val object, const char *key, bool *sound)
{
    yajl_val value = member(object, key, yajl_t_number, sound);
    return value ? strtoull(value->u.number.r, NULL, 10) : 0;
}

static void
take_table(yajl_val object, struct exported_table *table, bool *sound)
{
    struct wc_buf packed = {0};
    if (hex_decode(text_member(object, "definition", sound), &packed))
        table->def = table_def_unpack(wc_buf_bytes(&packed));
    wc_buf_free(&packed);
    *sound &= table->def != NULL;

    yajl_val parts = member(object, "parts", yajl_t_array, sound);
    table->part_count = parts ? parts->u.array.len : 0;
    table->parts = wc_alloc(table->part_count * sizeof *table->parts);
    for (size_t i = 0; i < table->part_count; i++) {
        yajl_val part = parts->u.array.values[i];
        table->parts[i].name = wc_strdup(text_member(part, "file", sound));
        table->parts[i].rows = number_member(part, "rows", sound);
        table->parts[i].bytes = number_member(part, "bytes", sound);
        table->parts[i].crc32 = (uint32_t)number_member(part, "crc32", sound);
    }
}

static enum wc_status
take_manifest(yajl_val object, struct manifest *out, struct wc_error *err)
{
    bool sound = true;
    const char *version = text_member(object, "walcap", &sound);
    bool has_format = true;
    uint64_t format = number_member(object, "format", &has_format);
    if (sound && (has_format ? format != FORMAT && format != RULED_FORMAT
                             : strcmp(version, FIRST_RELEASE) != 0))
        return wc_fail(err, WC_CORRUPT,
                       "walcap %.20s wrote it; load it with that version, or export again",
                       version);
    out->id = wc_strdup(text_member(object, "id", &sound));
    snprintf(out->source_id.database, SOURCE_ID_SIZE, "%s", text_member(object, "source", &sound));
    snprintf(out->source_id.reader, SOURCE_ID_SIZE, "%s", text_member(object, "slot", &sound));
    out->database_name = wc_strdup(text_member(object, "database", &sound));
    out->is_postgresql = strcmp(text_member(object, "engine", &sound), "postgresql") == 0;
    out->snapshot = wc_strdup(text_member(object, "snapshot", &sound));
    out->cursor = wc_strdup(text_member(object, "cdc_cursor", &sound));

    out->rules = wc_strdup(format == RULED_FORMAT ? text_member(object, "rules", &sound) : "");
    yajl_val tables = member(object, "tables", yajl_t_array, &sound);
    out->table_count = tables ? tables->u.array.len : 0;
    out->tables = wc_alloc(out->table_count * sizeof *out->tables);
    for (size_t i = 0; i < out->table_count; i++)
        take_table(tables->u.array.values[i], &out->tables[i], &sound);
    return sound ? WC_OK : wc_fail(err, WC_CORRUPT, "it is damaged; export again");
}

enum wc_status
manifest_read(struct store *store, const char *name, struct manifest *out, struct wc_error *err)
{
    struct wc_buf text = {0};
    *out = (struct manifest){0};
    enum wc_status status = export_get(store, name, &text, err);
    if (status == WC_OK) {
        yajl_val object = json_parse(wc_buf_text(&text));
        if (take_manifest(object, out, err) != WC_OK)
            status = wc_context(err, "%s in %s", name, store_name(store));
        yajl_tree_free(object);
    }
    wc_buf_free(&text);
    return status;
}
