/* The works of a pass whose tables keep their rows on the target, and are resynced. */
#include <stdlib.h>

#include "base/log.h"
#include "base/position.h"
#include "pass.h"
#include "state/resync_marks.h"

struct kept {
    const struct pass *pass;
    struct work *work;
};

static enum wc_status
add_key(const struct resync *resync, struct resynced *table, struct wc_error *err)
{
    const struct kept *kept = table->own;
    return late_key_add(resync->target, kept->work, err);
}

static enum wc_status
finish_entry(const struct resync *resync, struct resynced *table, struct wc_error *err)
{
    const struct kept *kept = table->own;
    kept->work->entry->rows = table->rows;
    pass_finish_entry(kept->pass, kept->work->entry);
    return copy_record_write(kept->pass->job->record, resync->target, kept->work->entry, err);
}

static void
report(const struct resynced *table, bool had_rows)
{
    const struct kept *kept = table->own;
    kept->pass->job->status->copy_rows += table->rows;
    pass_report(kept->pass, kept->work);
    char *text = resynced_describe(table);
    log_write(had_rows || table->queued > 0 ? LOG_INFO : LOG_DEBUG, "resynced %s", text);
    free(text);
}

enum wc_status
pass_resync(struct pass *pass, struct resync resync, struct work *const *works, size_t count,
            struct wc_error *err)
{
    struct kept *kept = wc_alloc(count * sizeof *kept);
    resync.settings = pass->job->settings;
    resync.node = pass->job->record->claim.node;
    resync.view = pass->view;
    resync.tables = wc_alloc(count * sizeof *resync.tables);
    resync.count = count;
    resync.queues = resync.settings->apply.dlq_table_name;
    resync.before_lookups = add_key;
    resync.before_commit = finish_entry;
    for (size_t i = 0; i < count; i++) {
        kept[i] = (struct kept){pass, works[i]};
        resync.tables[i] = (struct resynced){works[i]->table, .own = &kept[i]};
    }
    enum wc_status status = resync_tables(&resync, err);
    for (size_t i = 0; i < count; i++) {
        if (status == WC_OK)
            report(&resync.tables[i], works[i]->resyncs);
        works[i]->resyncs = true;
        works[i]->outdated = status == WC_NEW_SNAPSHOT;
        works[i]->entry->done = status == WC_OK;
        works[i]->entry->replaces = status != WC_OK;
    }
    free(resync.tables);
    free(kept);
    return status == WC_NEW_SNAPSHOT ? WC_OK : status;
}

/* The entries stand for the tables' shapes as of the view, and the marks for their rows. */
enum wc_status
pass_defer(struct pass *pass, struct wc_error *err)
{
    struct copy_record *record = pass->job->record;
    struct string_list oids = {0};
    for (size_t i = 0; i < pass->count; i++)
        string_list_add(&oids, number_text(pass->works[i].table->def->oid).text);
    enum wc_status status = resync_marks_add(record->db, record->claim.node, &oids, err);
    string_list_free(&oids);
    WC_TRY(status);
    for (size_t i = 0; i < pass->count; i++)
        pass_finish_entry(pass, pass->works[i].entry);
    return copy_record_save(record, NULL, err);
}
