#include "delivery.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/position.h"
#include "engine/copy/copy.h"
#include "engine/destination.h"
#include "engine/schema/sync.h"
#include "model/own_tables.h"
#include "node.h"
#include "postgres/snapshot.h"
#include "state/database.h"
#include "state/node_number.h"
#include "state/resync_marks.h"
#include "witness.h"

enum wc_status
delivery_choose(struct delivery *delivery, struct wc_error *err)
{
    const struct settings *settings = delivery->run->settings;
    delivery->wanted = delivery->run->destination;
    if (settings->peek)
        return WC_OK;
    return destination_resume(settings, delivery->node->id, &delivery->node->destination,
                              &delivery->wanted, err);
}

bool
delivery_has_no_end(const struct delivery *delivery)
{
    const struct settings *settings = delivery->run->settings;
    return settings->destination->is_database && !settings->until && !settings->max_changes;
}

struct rule_home
delivery_rule_home(const struct delivery *delivery)
{
    return rule_home_at(delivery->db, delivery->node->id, &delivery->source_id);
}

/* A copy and rules each leave a row in the table of positions. */
static enum wc_status
load_record(struct delivery *delivery, struct wc_error *err)
{
    const struct settings *settings = delivery->run->settings;
    bool in_state =
        !settings->peek &&
        (settings->copy.snapshot || settings->copy.recopy.count > 0 || settings->rules->count > 0);
    if (settings->destination->is_database) {
        WC_TRY(db_open("target", settings->target, settings, &delivery->db, err));
    } else {
        if (!in_state)
            WC_TRY(state_has_table(delivery->link->state, POSITION_TABLE, &in_state, err));
        if (in_state)
            WC_TRY(state_open(settings, &delivery->db, err));
    }
    WC_TRY(rules_load(settings, delivery_rule_home(delivery), err));
    return copy_record_load(settings->peek ? NULL : delivery->db, delivery->node->id,
                            &delivery->record, err);
}

/* A copy that was read before the node's position lacks the changes in between. */
static bool
leaves_gap(const struct copy_entry *entry, const struct node *node)
{
    struct snapshot snapshot;
    bool gap =
        snapshot_parse(entry->snapshot, &snapshot) ? snapshot.before < node->position : entry->done;
    snapshot_release(&snapshot);
    return gap;
}

static bool
copy_is_stale(const struct delivery *delivery, const struct source_id *source)
{
    const struct copy_record *record = &delivery->record;
    bool stale = !delivery->run->settings->destination->is_database ||
                 strcmp(record->header.schema, source->database) != 0 ||
                 leaves_gap(&record->header, delivery->node);
    for (size_t i = 0; i < record->count; i++)
        stale |= leaves_gap(record->entries[i], delivery->node);
    return stale;
}

static enum wc_status
forget_stale_copy(struct delivery *delivery, const struct source_id *source, struct wc_error *err)
{
    struct copy_record *record = &delivery->record;
    if (!record->exists || !copy_is_stale(delivery, source))
        return WC_OK;
    WC_TRY(copy_record_forget(record, err));
    if (!delivery->run->settings->destination->is_database)
        return WC_OK;
    /* The old copy's rows are still there, and a new copy must not add to them. */
    WC_TRY(copy_record_claim(record, err));
    record->exists = record->header.done = true;
    return copy_record_save(record, NULL, err);
}

static enum wc_status
read_owner(struct delivery *delivery, const struct source_id *source, bool *is_own,
           struct wc_error *err)
{
    const struct node *node = delivery->node;
    enum wc_status status = node_number_check(delivery->db, "target", node->id, source, err);
    *is_own = status == WC_OK;
    if (status != WC_REJECTED)
        return status == WC_MISSING ? WC_OK : status;
    bool was_reset =
        node->destination.offset < 0 && bound_output_equal(&node->destination, &delivery->wanted);
    if (was_reset || delivery->run->settings->change_destination)
        return WC_OK;
    err->status = WC_FAILED;
    return wc_remedy(err,
                     "this node's slot then goes with: walcap drop --node %" PRId64 "; or take the "
                     "number over with --change-destination",
                     node->id);
}

/* Starts the node's position on the target afresh, and says whose it is. */
static enum wc_status
take_target(struct delivery *delivery, const struct source_id *source, struct wc_error *err)
{
    WC_TRY(forget_stale_copy(delivery, source, err));
    WC_TRY(position_table_forget(delivery->db, delivery->node->id, err));
    return position_table_note(delivery->db, delivery->node->id, NODE_NUMBER_PART, source->database,
                               err);
}

static enum wc_status
refuse_target_behind(const struct delivery *delivery, bool is_own, uint64_t lsn,
                     struct wc_error *err)
{
    const struct node *node = delivery->node;
    if (is_own)
        wc_fail(err, WC_FAILED,
                "the target has gone back to " LSN_FMT ", and lacks the changes of node %" PRId64
                " up to " LSN_FMT ", whose WAL is no longer kept",
                LSN_ARGS(lsn), node->id, LSN_ARGS((uint64_t)node->destination.offset));
    else
        wc_fail(err, WC_FAILED, "the position of node %" PRId64 " has vanished from the target",
                node->id);
    return wc_remedy(err, "check --target, or copy all again with --change-destination --snapshot "
                          "--table-handling truncate-if-exists");
}

/*
 * Before a node's first change, refuses a target whose rows are known to be older than its start.
 */
static enum wc_status
refuse_gap(const struct delivery *delivery, const struct source_id *source, uint64_t applied,
           struct wc_error *err)
{
    const struct settings *settings = delivery->run->settings;
    const struct node *node = delivery->node;
    bool has_copy = delivery->record.exists;
    bool was_reset = bound_output_equal(&node->destination, &delivery->wanted);
    bool lacks = has_copy ? copy_is_stale(delivery, source) : applied != 0 || was_reset;
    bool keeps_rows = settings_origin(settings, "table-handling") != FROM_DEFAULT &&
                      strcmp(settings->copy.table_handling, "none") == 0;
    if (!lacks || settings->copy.snapshot || keeps_rows)
        return WC_OK;
    return wc_fail(err, WC_FAILED,
                   "the target's %s older than the position of node %" PRId64 ", so it lacks "
                   "whatever changed in between; copy all again with --snapshot --table-handling "
                   "truncate-if-exists, or if you have brought it up to date, add "
                   "--table-handling none",
                   has_copy ? "copy is" : "last change is", node->id);
}

static enum wc_status
refuse_meeting_tables(const struct delivery *delivery, struct wc_error *err)
{
    const struct settings *settings = delivery->run->settings;
    struct copy_view *view;
    if (db_dialect(delivery->db)->has_schemas && !settings->target_schema)
        return WC_OK;
    struct pg_view_config config = {.only_looks = true, .only_names = true};
    WC_TRY(pg_view_open_as(settings, &config, &view, err));
    enum wc_status status = copy_refuse_meeting_tables(settings, view, delivery->db, err);
    view->close(view);
    return status;
}

static enum wc_status
prepare_target(struct delivery *delivery, const struct source_id *source, struct wc_error *err)
{
    const struct bound_output *bound = &delivery->node->destination;
    struct sink_position position = {0};
    bool is_own;
    WC_TRY(copy_refuse_own_source(delivery->run->settings, delivery->db, err));
    WC_TRY(refuse_meeting_tables(delivery, err));
    WC_TRY(position_table_create(delivery->db, err));
    WC_TRY(read_owner(delivery, source, &is_own, err));
    int64_t node = delivery->node->id;
    WC_TRY(sync_choose_mode(delivery->db, delivery->run->settings, source->database, true, &node,
                            &delivery->copies_all, err));
    enum wc_status status =
        position_table_read(delivery->db, delivery->node->id, "", &position, err);
    wc_buf_free(&position.cursor);
    if (status != WC_OK && status != WC_MISSING)
        return status;

    /*
     * A target that is reached under a new address goes on if it has the node's position. A target
     * that got only the copy has no position to prove that by: it may be one that the node left
     * long ago.
     */
    bool may_be_another = bound->offset == 0 && !bound_output_equal(bound, &delivery->wanted) &&
                          position.lsn <= delivery->node->position;
    bool was_applying = bound->offset >= 0 && strcmp(bound->format, delivery->wanted.format) == 0;
    if (was_applying && is_own && position.lsn >= (uint64_t)bound->offset && !may_be_another)
        return WC_OK;
    if (was_applying && !delivery->run->settings->change_destination)
        return refuse_target_behind(delivery, is_own, position.lsn, err);
    WC_TRY(refuse_gap(delivery, source, position.lsn, err));
    return take_target(delivery, source, err);
}

static enum wc_status
claim_target(struct delivery *delivery, struct wc_error *err)
{
    struct sink_position position = {0};
    enum wc_status status = delivery->sink->claim(delivery->sink, "", &position, err);
    wc_buf_free(&position.cursor);
    delivery->run->applied = position.lsn;
    WC_TRY(status);
    WC_TRY(
        witness_check_target(delivery->link, delivery->db, delivery->node, position.timeline, err));
    if (position.lsn == 0)
        return WC_OK;
    return node_check_history(delivery->link,
                              (struct footprint){position.timeline, position.lsn, NULL}, err);
}

enum wc_status
delivery_save(struct delivery *delivery, struct wc_error *err)
{
    struct bound_output *bound = &delivery->node->destination;
    struct bound_output *wanted = &delivery->wanted;
    delivery->sink->mark(delivery->sink, wanted);
    if (delivery->sink->claim)
        wanted->offset = (int64_t)delivery->run->applied;
    WC_TRY(delivery->sink->sync(delivery->sink, err));
    if (bound_output_equal(wanted, bound) &&
        (!wanted->path[0] || (wanted->offset == bound->offset && wanted->check == bound->check)))
        return WC_OK;
    *bound = *wanted;
    return state_save(delivery->link->state, delivery->node, wc_bytes_of(""), err);
}

enum wc_status
delivery_open(struct delivery *delivery, struct wc_error *err)
{
    struct run *run = delivery->run;
    const struct settings *settings = run->settings;
    struct link *link = delivery->link;
    struct source_id source;
    source_id_of_postgresql(link->identity.system_id, link->server.database_oid, &source);
    delivery->source_id = source;
    WC_TRY(load_record(delivery, err));
    if (settings->destination->is_database)
        WC_TRY(prepare_target(delivery, &source, err));
    else if (!bound_output_equal(&delivery->wanted, &delivery->node->destination))
        WC_TRY(forget_stale_copy(delivery, &source, err));

    if (settings->destination->is_database && !delivery_has_no_end(delivery))
        WC_TRY(resync_marks_read(delivery->db, delivery->node->id, &delivery->marked, err));
    if (run->reload_oid)
        string_list_add(&delivery->marked, number_text(run->reload_oid).text);
    /* The rest of the file then comes from a killed copy, and the WAL will not give it again. */
    for (size_t i = 0; i < delivery->record.count && settings->destination->is_local; i++)
        if (delivery->record.entries[i]->begun && !delivery->record.entries[i]->done)
            delivery->wanted.offset = -1;

    struct destination_config config = {
        .settings = settings,
        .status = run->status,
        .node = delivery->node->id,
        .choice = &run->choice,
        .resume = &delivery->wanted,
        .spill_dir = link->work_dir,
        .timeline_changed = delivery->node->timeline != timeline_newest(&link->history),
        .source_is_postgresql = true,
        .source_id = &source,
    };
    snprintf(source.reader, sizeof source.reader, "%s", delivery->node->slot);
    const char *encoding = PQparameterStatus(link->source.conn, "server_encoding");
    WC_TRY(encoding_find(encoding, settings->encoding, &config.encoding, err));
    WC_TRY(destination_open(&config, &delivery->sink, err));
    if (delivery->sink->claim)
        WC_TRY(claim_target(delivery, err));
    /* The place in a file is stored before the first write, so that a crash finds it again. */
    return settings->peek ? WC_OK : delivery_save(delivery, err);
}

void
delivery_close(struct delivery *delivery)
{
    if (delivery->sink)
        delivery->sink->close(delivery->sink);
    copy_record_release(&delivery->record);
    string_list_free(&delivery->marked);
    db_close(delivery->db);
}
