/*
 * Decides what an export must write. While a fetch is unfinished, the object "unfinished" has the
 * export's id and the flags that choose its tables. Only a run that finds it so keeps any files.
 */
#include "export.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/text.h"
#include "engine/copy/links.h"
#include "engine/copy/names.h"
#include "engine/copy/ruled_view.h"
#include "engine/rules/copying.h"
#include "parts.h"
#include "postgres/snapshot.h"
#include "workers.h"

#define UNFINISHED "unfinished"

enum { ID_LEN = 16, MOST_VIEWS = 10, PAUSE_MS = 1000 };

struct export
{
    const struct settings *settings;
    const struct source_type *origin;
    struct store *store;
    char id[ID_LEN + 1];
    struct manifest finished; /* of this export, if it is only the load that was cut short */
    struct name_map linked;   /* the tables that have a parent, a child or a foreign key */
};

static bool
recognises(const struct settings *settings)
{
    return settings->logical.local_path || settings->logical.bucket_path;
}

static enum wc_status
check_fetch_flags(const struct settings *settings, struct wc_error *err)
{
    const struct logical_settings *logical = &settings->logical;
    bool wanted = recognises(settings);
    if (logical->direct_copy + !!logical->local_path + !!logical->bucket_path > 1)
        return wc_fail(err, WC_USAGE,
                       "give only one of --direct-copy, --local-path and --bucket-path");
    if (logical->bucket_path && !has_prefix(logical->bucket_path, "s3://"))
        return wc_fail(err, WC_USAGE,
                       "--bucket-path takes s3://BUCKET/PREFIX; for a directory, use --local-path");
    if (!wanted && strcmp(logical->mode, "data-load") != 0)
        return wc_fail(err, WC_USAGE, "--mode %s needs --local-path or --bucket-path",
                       logical->mode);
    if (!wanted && settings_origin(settings, "part-size") == FROM_FLAG)
        return wc_fail(err, WC_USAGE, "--part-size needs --local-path or --bucket-path");
    return WC_OK;
}

static void
put_choices(const struct settings *settings, struct wc_buf *out)
{
    const char *texts[] = {settings->logical.replication_slot_name,
                           settings->logical.fetch_publication_name, settings->copy.schema_filter,
                           settings->copy.table_filter, settings->copy.table_exclusion_filter};
    for (size_t i = 0; i < ARRAY_LEN(texts); i++)
        wc_buf_printf(out, "\n%s", texts[i] ? texts[i] : "");
    for (size_t i = 0; i < settings->tables.count; i++)
        wc_buf_printf(out, "\n+%s", settings->tables.items[i]);
    for (size_t i = 0; i < settings->exclude_tables.count; i++)
        wc_buf_printf(out, "\n-%s", settings->exclude_tables.items[i]);
}

/* Leaves the id empty unless there is an export to go on with. */
static enum wc_status
find_unfinished(struct export *export, struct wc_error *err)
{
    struct wc_buf found = {0};
    struct wc_buf choices = {0};
    put_choices(export->settings, &choices);
    enum wc_status status = export_get(export->store, UNFINISHED, &found, err);
    if (found.len > ID_LEN && !export->settings->logical.drop_and_recreate &&
        wc_bytes_equal(wc_bytes_after(wc_buf_bytes(&found), ID_LEN), wc_buf_bytes(&choices)))
        memcpy(export->id, found.ptr, ID_LEN);
    wc_buf_free(&found);
    wc_buf_free(&choices);
    if (*export->id)
        status = manifest_read(export->store, EXPORT_MANIFEST, &export->finished, err);
    if (status != WC_OK || (*export->id && strcmp(export->finished.id, export->id) != 0))
        manifest_release(&export->finished);
    return status == WC_MISSING || status == WC_CORRUPT ? WC_OK : status;
}

static enum wc_status
begin(struct export *export, struct wc_error *err)
{
    struct wc_buf text = {0};
    if (!*export->id)
        snprintf(export->id, sizeof export->id, "%016" PRIx64, (uint64_t)clock_pg_micros());
    WC_TRY(store_remove(export->store, EXPORT_MANIFEST, err));
    wc_buf_puts(&text, export->id);
    put_choices(export->settings, &text);
    enum wc_status status = store_put(export->store, UNFINISHED, wc_buf_bytes(&text), err);
    wc_buf_free(&text);
    return status;
}

static void
note_link(void *linked, const struct table_link *link)
{
    for (size_t i = 0; i < ARRAY_LEN(link->names); i++)
        *name_map_at(linked, link->schemas[i], link->names[i]) = 1;
}

/*
 * Where a log is read from the cursor on, every table must be as of that. So must those whose rows
 * have to agree with another's: a row may have moved to another partition, or have a new parent.
 */
static enum wc_status
keep_table(struct export *export, const struct copy_view *view, struct manifest *whole,
           const struct table_def *def, struct exported_table *out, struct wc_error *err)
{
    struct manifest earlier;
    char *folder = parts_folder(def);
    char *name = wc_format("%s" TABLE_MANIFEST, folder);
    enum wc_status status = manifest_read(export->store, name, &earlier, err);
    if (status == WC_OK && earlier.table_count == 1 && strcmp(earlier.id, whole->id) == 0 &&
        strcmp(earlier.source_id.database, whole->source_id.database) == 0 &&
        rules_texts_agree(earlier.rules, whole->rules) &&
        strcmp(earlier.cursor, whole->cursor) == 0 && table_def_equal(earlier.tables->def, def) &&
        (!*name_map_at(&export->linked, def->schema, def->name) ||
         snapshots_see_alike(earlier.snapshot, view->snapshot))) {
        *out = earlier.tables[--earlier.table_count];
        if (strcmp(earlier.snapshot, whole->snapshot) != 0)
            *whole->snapshot = '\0';
        log_info("%s.%s is already exported", def->schema, def->name);
    } else if (status == WC_OK || status == WC_CORRUPT) {
        /*
         * The table's manifest is removed first, since the files that it lists are about to be
         * replaced.
         */
        status = store_remove(export->store, name, err);
    }
    manifest_release(&earlier);
    free(name);
    free(folder);
    return status == WC_MISSING ? WC_OK : status;
}

static enum wc_status
write_view(struct export *export, struct copy_view *view, struct wc_error *err)
{
    if (*export->id && view->is_postgresql && !view->cursor[0])
        WC_TRY(links_read_source(export->settings, note_link, &export->linked, err));
    WC_TRY(begin(export, err));
    struct manifest manifest = {
        .id = wc_strdup(export->id),
        .source_id = view->source_id,
        .database_name = wc_strdup(view->database_name),
        .is_postgresql = view->is_postgresql,
        .snapshot = wc_strdup(view->snapshot),
        .cursor = wc_strdup(view->cursor),
        .rules = rules_to_text(export->settings->rules),
        .tables = wc_alloc(view->table_count * sizeof *manifest.tables),
        .table_count = view->table_count,
    };
    enum wc_status status = WC_OK;
    for (size_t i = 0; i < view->table_count && status == WC_OK; i++)
        status = keep_table(export, view, &manifest, view->tables[i].def, &manifest.tables[i], err);
    if (status == WC_OK)
        status = workers_export(export->settings, view, &manifest, err);
    if (status == WC_OK)
        status = manifest_write(export->store, EXPORT_MANIFEST, &manifest, err);
    manifest_release(&manifest);
    return status;
}

/* Only a source tells which node this is, and so which rules it remembers. */
static enum wc_status
load_rules(const struct export *export, const struct source_id *source_id, struct wc_error *err)
{
    const struct settings *settings = export->settings;
    return copy_has_node(settings, source_id) ? rules_load_for(settings, source_id, err) : WC_OK;
}

static enum wc_status
forget_if_ruled_otherwise(struct export *export, struct wc_error *err)
{
    if (!export->finished.id)
        return WC_OK;
    WC_TRY(load_rules(export, &export->finished.source_id, err));
    char *rules = rules_to_text(export->settings->rules);
    if (!rules_texts_agree(export->finished.rules, rules))
        manifest_release(&export->finished);
    free(rules);
    return WC_OK;
}

static enum wc_status
write_ruled(struct export *export, struct copy_view **view, struct wc_error *err)
{
    const struct source_id *source_id = &(*view)->source_id;
    struct rule_home home =
        rule_home_at(NULL, source_id_node(source_id, export->settings), source_id);
    WC_TRY(load_rules(export, source_id, err));
    WC_TRY(rules_wrap_view(export->settings, view, err));
    /* The slot may be read before any import, and an import need not reach the source. */
    if (home.has_slot)
        WC_TRY(rules_store_latest(export->settings, home, err));
    return write_view(export, *view, err);
}

/* Opening a slot's view would make the slot anew, so view_stands is asked instead. */
static enum wc_status
write_once(struct export *export, struct wc_error *err)
{
    const struct manifest *finished = &export->finished;
    bool has_slot = export->origin->view_stands != NULL;
    bool stands = false;
    if (finished->id && has_slot)
        WC_TRY(export->origin->view_stands(export->settings, &finished->source_id, finished->cursor,
                                           &stands, err));
    enum wc_status status = WC_OK;
    if (!stands) {
        struct copy_view *view;
        WC_TRY(export->origin->open_view(export->settings, &view, err));
        stands = finished->id && !has_slot &&
                 strcmp(finished->source_id.database, view->source_id.database) == 0;
        status = stands ? WC_OK : write_ruled(export, &view, err);
        view->close(view);
    }
    if (stands)
        log_info("going on with the finished export in %s", store_name(export->store));
    return status;
}

static enum wc_status
write_all(struct export *export, struct wc_error *err)
{
    enum wc_status status;
    WC_TRY(find_unfinished(export, err));
    WC_TRY(forget_if_ruled_otherwise(export, err));
    for (int views = 1; (status = write_once(export, err)) == WC_NEW_SNAPSHOT; views++) {
        if (views == MOST_VIEWS || !signals_sleep(PAUSE_MS))
            return wc_fail(
                err, WC_FAILED,
                "some tables were altered or rewritten whenever they were to be exported; "
                "run the same command when that has ended");
        log_info("a table was altered or rewritten, so the export goes on in a new snapshot");
    }
    if (status != WC_OK || !only_exports(&export->settings->logical))
        return status;
    return store_remove(export->store, UNFINISHED, err);
}

/* Writes the origin's tables to the files, and keeps those that a killed run finished. */
static enum wc_status
fill(const struct settings *settings, const struct source_type *origin, struct wc_error *err)
{
    struct export export = {.settings = settings, .origin = origin};
    if (only_imports(&settings->logical))
        return WC_OK;
    WC_TRY(export_store_open(settings, &export.store, err));
    enum wc_status status = write_all(&export, err);
    manifest_release(&export.finished);
    name_map_release(&export.linked);
    store_close(export.store);
    return status;
}

/* The next fetch is then a new one, and exports again. */
static enum wc_status
finish(const struct settings *settings, struct wc_error *err)
{
    struct store *store;
    if (strcmp(settings->logical.mode, "data-load") != 0)
        return WC_OK;
    WC_TRY(export_store_open(settings, &store, err));
    enum wc_status status = store_remove(store, UNFINISHED, err);
    store_close(store);
    return status;
}

const struct source_type export_source = {
    .recognises = recognises,
    .check_fetch_flags = check_fetch_flags,
    .open_view = export_view_open,
    .fill = fill,
    .finish = finish,
};
