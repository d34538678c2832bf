/* Starts, loads and saves the shadow. */
#include <stdio.h>
#include <stdlib.h>

#include "internal.h"

void
shadow_free(struct shadow *shadow)
{
    if (!shadow)
        return;
    events_discard(shadow, 0);
    pages_free(shadow);
    wc_buf_free(&shadow->removals);
    wc_buf_free(&shadow->sorted);
    free(shadow->files);
    free(shadow);
}

static struct shadow *
shadow_new(struct catalog *catalog)
{
    struct shadow *shadow = wc_alloc(sizeof *shadow);
    shadow->catalog = catalog;
    shadow->database = catalog_facts(catalog)->database;
    shadow->followed = catalogs_followed(catalog_facts(catalog)->version);
    return shadow;
}

static enum wc_status
finish(struct shadow *shadow, enum wc_status status, struct shadow **out, struct wc_error *err)
{
    for (enum catalog_id id = 0; id < shadow->followed && status == WC_OK; id++)
        status = attribute_map_learn(shadow->catalog, id, &shadow->attribute_maps[id], err);
    if (status == WC_OK)
        *out = shadow;
    else
        shadow_free(shadow);
    return status;
}

enum wc_status
shadow_start(struct catalog *catalog, struct pg *source, struct shadow **out, struct wc_error *err)
{
    struct shadow *shadow = shadow_new(catalog);
    shadow->starting = true;
    shadow->full_page_writes = true;

    struct wc_buf sql = {0};
    for (enum catalog_id id = 0; id < shadow->followed; id++)
        wc_buf_printf(&sql, "%s pg_relation_filenode(%u)", id ? "," : "SELECT",
                      catalog_definitions[id].oid);
    PGresult *result = NULL;
    enum wc_status status = pg_query(source, wc_buf_text(&sql), NULL, &result, err);
    for (enum catalog_id id = 0; id < shadow->followed && status == WC_OK; id++)
        files_add(shadow, (struct file){catalog_is_shared(id) ? 0 : shadow->database,
                                        (uint32_t)pg_get_int(result, 0, (int)id), id, 0});
    PQclear(result);
    wc_buf_free(&sql);
    return finish(shadow, status, out, err);
}

struct shadow *
shadow_new_scratch(const struct shadow *shadow)
{
    struct shadow *scratch = shadow_new(shadow->catalog);
    scratch->original = shadow;
    memcpy(scratch->attribute_maps, shadow->attribute_maps, sizeof scratch->attribute_maps);
    for (size_t i = 0; i < shadow->file_count; i++)
        files_add(scratch, shadow->files[i]);
    scratch->full_page_writes = shadow->full_page_writes;
    return scratch;
}

void
shadow_merge(struct shadow *shadow, struct shadow *scratch)
{
    pages_merge(shadow, scratch);
    events_merge(shadow, scratch);
    shadow->files_unsaved |= shadow->full_page_writes != scratch->full_page_writes;
    shadow->full_page_writes = scratch->full_page_writes;
}

void
shadow_adopt(struct shadow *shadow, struct catalog *catalog)
{
    shadow->catalog = catalog;
}

uint64_t
shadow_settle(struct shadow *shadow)
{
    shadow->starting = false;
    return shadow->rewritten_at;
}

void
shadow_save(struct shadow *shadow, struct wc_buf *out)
{
    if (shadow->files_unsaved) {
        field_put(out, (struct wc_bytes){&(uint8_t){ENTRY_FILES}, 1});
        size_t opened = field_open(out);
        field_put_u32(out, shadow->full_page_writes);
        wc_buf_put(out, shadow->files, shadow->file_count * sizeof *shadow->files);
        field_close(out, opened);
        shadow->files_unsaved = false;
    }
    pages_save(shadow, out);
    events_save(shadow, out);
}

static void
load_files(struct shadow *shadow, struct fields *value)
{
    shadow->full_page_writes = field_take_u32(value);
    while (fields_remain(value)) {
        struct file file;
        file.database = field_take_u32(value);
        file.number = field_take_u32(value);
        file.catalog = field_take_u32(value);
        file.maker = field_take_u32(value);
        value->broken |= file.catalog >= shadow->followed;
        if (!value->broken)
            files_add(shadow, file);
    }
    shadow->files_unsaved = false;
}

enum wc_status
shadow_load(struct catalog *catalog, struct wc_bytes entries, struct shadow **out,
            struct wc_error *err)
{
    struct shadow *shadow = shadow_new(catalog);
    struct fields fields = {.rest = entries};
    while (fields_remain(&fields)) {
        struct wc_bytes whole_key = field_take(&fields);
        struct fields value = {.rest = field_take(&fields)};
        if (whole_key.len == 0)
            continue;
        struct fields key = {.rest = wc_bytes_after(whole_key, 1)};
        if (whole_key.ptr[0] == ENTRY_FILES)
            load_files(shadow, &value);
        else if (whole_key.ptr[0] == ENTRY_PAGE)
            pages_load(shadow, &key, &value);
        else if (whole_key.ptr[0] == ENTRY_EVENTS)
            events_load(shadow, &key, &value);
        fields.broken |= key.broken || value.broken;
    }
    events_find_broken(shadow);
    bool whole = !fields.broken && shadow->file_count >= shadow->followed;
    return finish(shadow, whole ? WC_OK : catalog_fail_damaged(err), out, err);
}
