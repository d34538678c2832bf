/* Once the stream has passed a table's snapshot, the node's catalog says how the destination has
 * it. */
#include <inttypes.h>

#include "model/selection.h"
#include "pass.h"
#include "postgres/shapes/shapes.h"
#include "postgres/snapshot.h"
#include "state/database.h"
#include "state/state.h"

struct recall {
    struct copy_record *record;
    const struct settings *before;
    const struct rules *rules; /* that the stream has had */
    uint64_t position;
    struct pin_time time; /* of that position */
    struct shapes *shapes;
    struct converter converter;
};

/* Whether the stream has yet to reach it. entry may be NULL. */
static bool
is_ahead(const struct recall *recall, const struct copy_entry *entry)
{
    struct snapshot snapshot;
    if (!entry)
        return false;
    bool ahead = snapshot_parse(entry->snapshot, &snapshot) && snapshot.after > recall->position;
    snapshot_release(&snapshot);
    return ahead || (entry->number != 0 && !entry->done);
}

static void
recall_table(void *context, const struct row *relation)
{
    struct recall *recall = context;
    struct copy_record *record = recall->record;
    struct table *table =
        relation_holds_rows(relation) ? shapes_get(recall->shapes, relation) : NULL;
    if (!table || !table->captured)
        return;
    struct table_def *def = table_def_from_shape(&table->shape, &recall->converter);
    struct copy_entry *entry = copy_record_by_oid(record, def->oid);
    bool is_new = !entry || !*entry->name;
    /* Whether a later copy, which did not see this table, has given its name to another table. */
    bool is_replaced =
        is_new ? is_ahead(recall, &record->header) ||
                     is_ahead(recall, copy_record_by_name(record, def->schema, def->name))
               : is_ahead(recall, entry);
    if (!is_replaced && (!recall->before || selection_takes(recall->before, def))) {
        bool done = !entry || entry->done;
        entry = copy_record_enter(record, entry, def);
        entry->done = done;
        entry->begun = true;
        entry->was_empty |= is_new;
        entry->replaces |= !done;
        pins_look_from(&recall->time);
        struct table_def *delivered = rules_define(recall->rules, def);
        pins_look_from(NULL);
        copy_entry_define(entry, delivered);
        table_def_free(delivered);
    }
    table_def_free(def);
}

static enum wc_status
recall_from(struct pass *pass, const struct settings *before, const struct saved *saved,
            struct wc_error *err)
{
    const struct settings *settings = pass->job->settings;
    struct copy_record *record = pass->job->record;
    struct recall recall = {.record = record,
                            .before = before,
                            .rules =
                                settings->rules->former ? settings->rules->former : settings->rules,
                            .position = saved->node.position,
                            .time = {saved->node.position, UINT64_MAX}};
    for (size_t i = 0; i < record->count; i++)
        if (!is_ahead(&recall, record->entries[i]))
            copy_entry_define(record->entries[i], NULL);

    struct catalog *catalog;
    const struct encoding *encoding;
    WC_TRY(catalog_load(wc_buf_bytes(&saved->catalog), &catalog, err));
    enum wc_status status =
        encoding_find(catalog_facts(catalog)->encoding, settings->encoding, &encoding, err);
    if (status == WC_OK) {
        recall.shapes = shapes_new(&(struct shapes_config){
            .catalog = catalog, .settings = settings, .encoding = encoding, .time = &recall.time});
        converter_open(&recall.converter, encoding);
        catalog_each_relation(catalog, recall_table, &recall);
        converter_close(&recall.converter);
        shapes_free(recall.shapes);
    }
    catalog_free(catalog);
    return status;
}

/* WC_MISSING if no stream has written to the destination. */
static enum wc_status
load_node(const struct copy_job *job, struct saved *saved, struct wc_error *err)
{
    const struct settings *settings = job->settings;
    struct sink_position applied = {0};
    enum wc_status status = WC_OK;
    if (settings->command->only_copies) {
        status = position_table_read(job->record->db, settings->node, "", &applied, err);
        wc_buf_free(&applied.cursor);
        if (status != WC_OK || applied.lsn == 0)
            return status == WC_OK ? WC_MISSING : status;
    }
    struct pg state = {0};
    status = state_connect(&state, settings, err);
    if (status == WC_OK)
        status = state_load(&state, settings->node, saved, err);
    pg_close(&state);
    if (status != WC_OK || applied.lsn <= saved->node.position)
        return status;
    return wc_fail(err, WC_FAILED,
                   "the target is further on than the stored state of node %" PRId64
                   ", as after a kill; give these flags to walcap run instead",
                   settings->node);
}

enum wc_status
pass_recall(struct pass *pass, const struct settings *before, struct wc_error *err)
{
    const struct copy_job *job = pass->job;
    bool has_stream = job->settings->node >= 0 && job->record->db && pass->view->snapshot[0];
    bool is_first = job->wants_all && !job->record->header.begun;
    if (job->follows_log || !has_stream || !pass->view->describe ||
        (is_first && (!job->has_delivered || job->settings->change_destination)))
        return WC_OK;

    struct saved saved = {0};
    enum wc_status status = load_node(job, &saved, err);
    if (status == WC_OK)
        status = recall_from(pass, before, &saved, err);
    wc_buf_free(&saved.catalog);
    return status == WC_MISSING ? WC_OK : status;
}
