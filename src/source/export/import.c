/* A view over exported files. */
#include <stdlib.h>

#include "engine/patterns.h"
#include "export.h"
#include "parts.h"

struct file_view {
    struct copy_view view;
    const struct settings *settings;
    struct manifest manifest;
    struct store **stores; /* for each worker, from its first read */
};

static enum wc_status
read_shard(struct copy_view *view, size_t worker, const struct copy_table *table, size_t shard,
           size_t shards, copy_lines_fn take, void *context, struct wc_error *err)
{
    struct file_view *self = (struct file_view *)view;
    const struct exported_table *exported = table->own;
    if (!self->stores[worker])
        WC_TRY(export_store_open(self->settings, &self->stores[worker], err));
    for (size_t i = shard; i < exported->part_count; i += shards)
        WC_TRY(part_read(self->stores[worker], &exported->parts[i], take, context, err));
    return WC_OK;
}

static void
close_view(struct copy_view *view)
{
    struct file_view *self = (struct file_view *)view;
    for (size_t i = 0; i < copy_workers(self->settings); i++)
        if (self->stores[i])
            store_close(self->stores[i]);
    free(self->stores);
    free(view->tables);
    manifest_release(&self->manifest);
    free(self);
}

static void
add_table(struct copy_view *view, struct exported_table *exported)
{
    struct copy_table *table = &view->tables[view->table_count++];
    *table = (struct copy_table){
        .def = exported->def, .shards = WC_MAX(exported->part_count, 1), .own = exported};
    for (size_t i = 0; i < exported->part_count; i++) {
        table->rows += exported->parts[i].rows;
        table->bytes += exported->parts[i].bytes;
    }
}

/* An export does not say why it lacks a table, so the target keeps that one as it is. */
static struct table_def *
describe(struct copy_view *view, const struct table_def *former)
{
    (void)view;
    return table_def_copy(former);
}

static enum wc_status
check_patterns(const struct settings *settings, const struct manifest *manifest,
               struct wc_error *err)
{
    struct table_names names = {0};
    for (size_t i = 0; i < manifest->table_count; i++)
        table_names_add_lineage(&names, manifest->tables[i].def);
    enum wc_status status = patterns_check(settings, &names, NULL, err);
    table_names_free(&names);
    return status;
}

static enum wc_status
open_view(struct file_view *self, struct wc_error *err)
{
    const struct settings *settings = self->settings;
    const char *slot = settings->logical.replication_slot_name;
    struct manifest *manifest = &self->manifest;
    WC_TRY(export_store_open(settings, &self->stores[0], err));
    enum wc_status status = manifest_read(self->stores[0], EXPORT_MANIFEST, manifest, err);
    if (status == WC_MISSING)
        return wc_fail(err, WC_FAILED,
                       "%s has no finished export; run fetch --mode export-only to its end",
                       store_name(self->stores[0]));
    WC_TRY(status);
    if (slot && strcmp(slot, manifest->source_id.reader) != 0)
        return wc_fail(
            err, WC_FAILED,
            "the export in %s was not made with slot %s, so there would be a gap; export "
            "again with --pglogical-replication-slot-name %s",
            store_name(self->stores[0]), slot, slot);

    if (only_imports(&settings->logical))
        WC_TRY(check_patterns(settings, manifest, err));

    struct copy_view *view = &self->view;
    bool has_source = settings->source || !only_imports(&settings->logical);
    view->source_id = manifest->source_id;
    view->database_name = manifest->database_name;
    view->is_postgresql = manifest->is_postgresql && has_source;
    view->snapshot = manifest->snapshot;
    view->describe = manifest->is_postgresql ? describe : NULL;
    view->cursor = manifest->cursor;
    view->rules = *manifest->rules ? manifest->rules : NULL;
    view->tables = wc_alloc(manifest->table_count * sizeof *view->tables);
    for (size_t i = 0; i < manifest->table_count; i++)
        if (!strcmp(settings->logical.mode, "data-load") ||
            selection_takes(settings, manifest->tables[i].def))
            add_table(view, &manifest->tables[i]);
    return WC_OK;
}

enum wc_status
export_view_open(const struct settings *settings, struct copy_view **out, struct wc_error *err)
{
    struct file_view *self = wc_alloc(sizeof *self);
    self->view = (struct copy_view){.read = read_shard, .close = close_view};
    self->settings = settings;
    self->stores = wc_alloc(copy_workers(settings) * sizeof *self->stores);
    enum wc_status status = open_view(self, err);
    if (status == WC_OK)
        *out = &self->view;
    else
        close_view(&self->view);
    return status;
}
