#include "workers.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/signals.h"
#include "parts.h"

struct task {
    size_t shards;
    size_t started;
    size_t ended;
    struct wc_buf parts; /* struct exported_part */
};

struct workers {
    const struct settings *settings;
    struct copy_view *view;
    struct manifest *manifest;

    pthread_mutex_t lock;
    struct task *tasks; /* for each table */
    size_t next;
    size_t hired;
    bool postponed;
    struct wc_error err;
};

static bool
take_shard(struct workers *workers, size_t *table, size_t *shard)
{
    pthread_mutex_lock(&workers->lock);
    while (workers->next < workers->view->table_count &&
           workers->tasks[workers->next].started == workers->tasks[workers->next].shards)
        workers->next++;
    bool found = workers->next < workers->view->table_count && workers->err.status == WC_OK;
    if (found) {
        *table = workers->next;
        *shard = workers->tasks[workers->next].started++;
    }
    pthread_mutex_unlock(&workers->lock);
    return found;
}

static int
compare_parts(const void *left, const void *right)
{
    return strcmp(((const struct exported_part *)left)->name,
                  ((const struct exported_part *)right)->name);
}

static void
hand_parts(struct task *task, struct exported_table *table)
{
    table->parts = (void *)task->parts.ptr;
    table->part_count = task->parts.len / sizeof *table->parts;
    task->parts = (struct wc_buf){0};
}

/* An earlier export of the table may have had more files. */
static enum wc_status
remove_strays(struct store *store, const char *folder, const struct exported_table *table,
              struct wc_error *err)
{
    struct string_list names = {0};
    char *prefix = wc_format("%sshard_", folder);
    enum wc_status status = store_list(store, prefix, "", SIZE_MAX, &names, err);
    for (size_t i = 0; i < names.count && status == WC_OK; i++) {
        struct exported_part sought = {.name = names.items[i]};
        if (table->part_count == 0 ||
            !bsearch(&sought, table->parts, table->part_count, sizeof sought, compare_parts))
            status = store_remove(store, names.items[i], err);
    }
    free(prefix);
    string_list_free(&names);
    return status;
}

static enum wc_status
finish_table(struct workers *workers, struct store *store, size_t index, struct wc_error *err)
{
    struct exported_table *table = &workers->manifest->tables[index];
    table->def = table_def_copy(workers->view->tables[index].def);
    hand_parts(&workers->tasks[index], table);
    if (table->part_count > 0)
        qsort(table->parts, table->part_count, sizeof *table->parts, compare_parts);
    uint64_t rows = 0;
    for (size_t i = 0; i < table->part_count; i++)
        rows += table->parts[i].rows;

    struct manifest alone = *workers->manifest;
    alone.tables = table;
    alone.table_count = 1;
    char *folder = parts_folder(table->def);
    char *name = wc_format("%s" TABLE_MANIFEST, folder);
    enum wc_status status = remove_strays(store, folder, table, err);
    if (status == WC_OK)
        status = manifest_write(store, name, &alone, err);
    if (status == WC_OK)
        log_info("exported %s.%s: %" PRIu64 " row%s", table->def->schema, table->def->name, rows,
                 rows == 1 ? "" : "s");
    free(name);
    free(folder);
    return status;
}

static enum wc_status
export_shard(struct workers *workers, struct store *store, size_t worker, size_t index,
             size_t shard, struct wc_error *err)
{
    struct task *task = &workers->tasks[index];
    const struct copy_table *table = &workers->view->tables[index];
    struct wc_buf parts = {0};
    enum wc_status status = parts_write(store, workers->view, worker, table, shard, task->shards,
                                        (size_t)workers->settings->logical.part_size, &parts, err);
    pthread_mutex_lock(&workers->lock);
    wc_buf_put(&task->parts, parts.ptr, parts.len);
    bool is_last = status == WC_OK && ++task->ended == task->shards;
    workers->postponed |= status == WC_NEW_SNAPSHOT;
    pthread_mutex_unlock(&workers->lock);
    wc_buf_free(&parts);
    if (status != WC_OK && status != WC_NEW_SNAPSHOT)
        return wc_context(err, "exporting %s.%s", table->def->schema, table->def->name);
    return is_last ? finish_table(workers, store, index, err) : WC_OK;
}

static void
note_failure(struct workers *workers, const struct wc_error *err)
{
    pthread_mutex_lock(&workers->lock);
    if (workers->err.status == WC_OK)
        workers->err = *err;
    pthread_mutex_unlock(&workers->lock);
}

static void *
work(void *context)
{
    struct workers *workers = context;
    struct store *store = NULL;
    struct wc_error err;
    pthread_mutex_lock(&workers->lock);
    size_t worker = workers->hired++;
    pthread_mutex_unlock(&workers->lock);

    enum wc_status status = export_store_open(workers->settings, &store, &err);
    for (size_t table, shard; status == WC_OK && take_shard(workers, &table, &shard);)
        status = export_shard(workers, store, worker, table, shard, &err);
    if (status != WC_OK)
        note_failure(workers, &err);
    if (store)
        store_close(store);
    return NULL;
}

enum wc_status
workers_export(const struct settings *settings, struct copy_view *view, struct manifest *manifest,
               struct wc_error *err)
{
    struct workers workers = {.settings = settings,
                              .view = view,
                              .manifest = manifest,
                              .lock = PTHREAD_MUTEX_INITIALIZER,
                              .tasks = wc_alloc(view->table_count * sizeof *workers.tasks)};
    size_t shards = 0;
    for (size_t i = 0; i < view->table_count; i++) {
        size_t most = manifest->tables[i].def ? 0 : (size_t)settings->copy.export_concurrency;
        shards += workers.tasks[i].shards = WC_MIN(view->tables[i].shards, most);
    }

    size_t wanted = WC_MIN(shards, view->one_reader ? 1 : copy_workers(settings));
    pthread_t *threads = wc_alloc(wanted * sizeof *threads);
    size_t started = 0;
    while (started < wanted &&
           signals_start_thread(&threads[started], work, &workers, err) == WC_OK)
        started++;
    if (started < wanted)
        note_failure(&workers, err);
    for (size_t i = 0; i < started; i++)
        pthread_join(threads[i], NULL);
    free(threads);

    for (size_t i = 0; i < view->table_count; i++)
        if (!manifest->tables[i].def)
            hand_parts(&workers.tasks[i], &manifest->tables[i]);
    free(workers.tasks);
    *err = workers.err;
    return err->status == WC_OK && workers.postponed ? WC_NEW_SNAPSHOT : err->status;
}
