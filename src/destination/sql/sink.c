/* Takes the workers' records, and hands each whole transaction to the schedule. */
#include <stdlib.h>

#include "base/clock.h"
#include "base/entries.h"
#include "base/log.h"
#include "base/position.h"
#include "base/signals.h"
#include "companion.h"
#include "dlq.h"
#include "engine/carry/aliases.h"
#include "engine/carry/carry.h"
#include "engine/route.h"
#include "engine/schema/sync.h"
#include "model/rules/rules.h"
#include "propagate.h"
#include "schedule.h"
#include "state/node_number.h"
#include "state/resync_marks.h"
#include "state/target_nodes.h"
#include "unfinished.h"

struct apply_sink {
    struct sink sink;
    struct apply_config config;
    struct settings settings; /* a shallow copy, which names the queue that the node has */
    char *dlq;
    char *spill_dir;
    struct schedule *schedule;
    struct companion *companion; /* NULL unless the source is PostgreSQL */
    struct converter converter;
    struct registry registry;
    struct part *parts;
    bool one_writer;
    bool notes_schemas; /* for the router */

    struct wc_buf indexed; /* the digests of the cascades whose indexes are there */
    uint64_t noted_table;  /* the last whose schema the router was told */
    struct transaction begun;
    struct apply_batch transaction;
    uint64_t added_lsn;
    _Atomic uint64_t marked; /* how many transactions the schedule had at the last mark */
};

static enum wc_status
take_commit(struct apply_sink *self, const struct record *record, struct wc_error *err)
{
    struct apply_batch *batch = &self->transaction;
    struct commit commit = {.end = batch->record_count};
    memcpy(&commit.transaction, record_body(record).ptr, sizeof commit.transaction);
    struct fields fields = {.rest = wc_bytes_after(record_body(record), sizeof commit.transaction)};
    struct wc_bytes part = field_take(&fields);
    struct wc_bytes cursor = field_take(&fields);
    HASH_FIND(hh, self->parts, part.ptr, part.len, commit.part);
    if (!commit.part)
        return wc_fail(err, WC_FAILED, "a commit came of part '%.*s', which was not claimed",
                       (int)part.len, part.ptr);

    uint64_t resumed = commit.part->resumed;
    if (resumed && resumed == unfinished_identity(&commit.transaction, cursor))
        batch->stepwise = batch->exclusive = true;
    if (self->sink.router)
        batch->mark = router_mark(self->sink.router, commit.transaction.route, batch->stepwise);
    if (self->companion)
        WC_TRY(companion_before_commit(self->companion, batch, &commit, cursor, err));
    if (batch->stepwise)
        self->indexed.len = 0;
    commit.cursor_len = cursor.len;
    wc_buf_put(&batch->cursors, cursor.ptr, cursor.len);
    wc_buf_put(&batch->commits, &commit, sizeof commit);
    WC_TRY(schedule_add(self->schedule, batch, err));
    self->added_lsn = commit.transaction.lsn;
    return self->companion ? companion_after_commit(self->companion, err) : WC_OK;
}

/* A table has been replaced, and the keys of its two shapes cannot be compared. */
static void
put_boundary(struct apply_batch *batch, size_t at)
{
    const struct record boundary = {.size = sizeof boundary, .op = RECORD_BOUNDARY};
    wc_buf_put(&batch->records, &boundary, sizeof boundary);
    uint8_t *place = batch->records.ptr + at;
    memmove(place + sizeof boundary, place, batch->records.len - at - sizeof boundary);
    memcpy(place, &boundary, sizeof boundary);
    batch->record_count++;
}

static void
note_schemas(struct apply_sink *self, struct record *record)
{
    size_t count = 1;
    const union table_ref *refs =
        record_is_row(record) ? &record->of : record_tables(record, &count);
    for (size_t i = 0; i < count; i++) {
        if (!refs[i].table || refs[i].table->name_digest == self->noted_table)
            continue;
        self->noted_table = refs[i].table->name_digest;
        router_note_schema(self->sink.router, refs[i].table->def->schema);
    }
}

static enum wc_status
mark_for_resync(struct connection *connection, void *oids, struct wc_error *err)
{
    return resync_marks_add(connection->db, connection->config->node, oids, err);
}

/* The next session finds the mark, and applies none of the table's changes until its resync. */
static enum wc_status
start_resync(struct apply_sink *self, const struct record *record, struct wc_error *err)
{
    const struct shape *shape = record->of.shape;
    struct string_list oids = {0};
    string_list_add(&oids, number_text(shape->def.oid).text);
    enum wc_status status =
        schedule_run_between_batches(self->schedule, mark_for_resync, &oids, err);
    string_list_free(&oids);
    WC_TRY(status);
    if (rules_hide(self->settings.rules))
        log_warning("the WAL does not say what a change of %s at " LSN_FMT " makes of its rows "
                    "under the rules, so the table is resynced",
                    shape->log_name, LSN_ARGS(self->begun.lsn));
    else
        log_warning("the WAL does not say which row of %s %s at " LSN_FMT
                    ", so the table is resynced%s",
                    shape->log_name, record->op == CHANGE_UPDATE ? "was updated" : "was deleted",
                    LSN_ARGS(self->begun.lsn),
                    shape->def.key_is_unique ? "" : "; a primary key would spare it that");
    return wc_fail(err, WC_NEW_SESSION, "%s must be resynced", shape->log_name);
}

/* It reads the target, so no other batch may be open beside its own. */
static enum wc_status
take_cascade(struct apply_sink *self, struct record *record, struct wc_error *err)
{
    self->transaction.changes++;
    self->transaction.record_count++;
    self->transaction.exclusive = true;
    uint64_t digest = propagate_digest(record);
    for (size_t at = 0; at < self->indexed.len; at += sizeof digest)
        if (wc_load_u64(self->indexed.ptr + at) == digest)
            return WC_OK;
    wc_buf_put(&self->indexed, &digest, sizeof digest);
    return schedule_run_between_batches(self->schedule, propagate_prepare, record, err);
}

static enum wc_status
take_change(struct apply_sink *self, const struct record *given, struct wc_error *err)
{
    struct apply_batch *batch = &self->transaction;
    if (WC_UNLIKELY(batch->records.len >= CHUNK_SIZE)) {
        batch->exclusive = true;
        WC_TRY(batch_spill(batch, self->spill_dir, err));
    }
    size_t at = batch->records.len;
    wc_buf_put(&batch->records, given, given->size);
    struct record *record = (void *)(batch->records.ptr + at);
    if (record->op == CHANGE_CASCADED)
        return take_cascade(self, record, err);
    WC_TRY(registry_adopt(&self->registry, record, &self->begun, err));

    if (self->companion)
        WC_TRY(
            companion_filter(self->companion, record, &self->begun, self->registry.retired, err));
    batch->records.len = at + record->size;
    if (record->size == 0)
        return WC_OK;
    if (WC_UNLIKELY(given->traits & RECORD_UNIDENTIFIED)) {
        WC_TRY(schedule_drain(self->schedule, err));
        return self->settings.source_traits.can_recopy ? start_resync(self, given, err)
                                                       : record_refuse_unidentified(given, err);
    }
    if (self->notes_schemas)
        note_schemas(self, record);

    size_t changes = 1;
    if (record->op == CHANGE_TRUNCATE)
        record_tables(record, &changes);
    batch->changes += changes;
    batch->record_count++;
    batch->stepwise |= record->op == CHANGE_SCHEMA;
    batch->exclusive |= !record_is_row(record) || self->registry.retired;
    if (self->registry.retired && record_is_row(record))
        put_boundary(batch, at);
    batch_retire(batch, self->registry.retired);
    self->registry.retired = NULL;
    return WC_OK;
}

static enum wc_status
write_records(struct sink *sink, struct wc_bytes bytes, struct wc_error *err)
{
    struct apply_sink *self = (struct apply_sink *)sink;
    while (bytes.len > 0) {
        const struct record *record = (const void *)bytes.ptr;
        bytes = wc_bytes_after(bytes, record->size);
        if (record->op == CHANGE_BEGIN)
            memcpy(&self->begun, record_body(record).ptr, sizeof self->begun);
        else
            WC_TRY((record->op == CHANGE_COMMIT ? take_commit : take_change)(self, record, err));
    }
    return WC_OK;
}

static void
mark(struct sink *sink, struct bound_output *out)
{
    struct apply_sink *self = (struct apply_sink *)sink;
    self->marked = schedule_count(self->schedule);
    out->offset = (int64_t)self->added_lsn;
    out->check = 0;
}

static enum wc_status
await_mark(struct sink *sink, struct wc_error *err)
{
    struct apply_sink *self = (struct apply_sink *)sink;
    return schedule_await(self->schedule, self->marked, err);
}

static enum wc_status
hurry(struct sink *sink, struct wc_error *err)
{
    return schedule_hurry(((struct apply_sink *)sink)->schedule, err);
}

static enum wc_status
settle(struct sink *sink, struct wc_error *err)
{
    struct apply_sink *self = (struct apply_sink *)sink;
    WC_TRY(hurry(sink, err));
    return self->companion ? companion_idle(self->companion, err) : WC_OK;
}

static enum wc_status
aim(struct sink *sink, bool *has_news, struct wc_error *err)
{
    struct apply_sink *self = (struct apply_sink *)sink;
    *has_news = false;
    return self->companion ? companion_aim(self->companion, has_news, err) : WC_OK;
}

static enum wc_status
reopen(struct sink *sink, struct wc_error *err)
{
    (void)sink, (void)err;
    return WC_OK;
}

struct claiming {
    struct apply_sink *self;
    struct part *part;
};

/* The queue is counted after the claim, since the last claimant may add to it until then. */
static enum wc_status
claim_part(struct connection *connection, void *context, struct wc_error *err)
{
    const struct claiming *claiming = context;
    struct part *part = claiming->part;
    uint64_t queue_length = 0;
    struct router *router = claiming->self->sink.router;
    wc_buf_free(&part->position.cursor);
    /* So that a node which reads the target learns at once that it has another's writes. */
    if (router)
        WC_TRY(connection_mark(connection, router_mark(router, NULL, false), err));
    WC_TRY(position_table_claim(connection->db, &part->claim, &part->position, err));
    WC_TRY(position_table_recall(connection->db, &part->claim, &part->step, err));
    part->resumed = unfinished_identity_in(wc_buf_text(&part->step.unfinished));
    if (connection->config->settings->apply.dlq_table_name)
        WC_TRY(dlq_table_count(dlq_of(connection), connection->config->node, &queue_length, err));
    schedule_note_dlq(claiming->self->schedule, queue_length);
    return WC_OK;
}

static enum wc_status
claim(struct sink *sink, const char *name, struct sink_position *out, struct wc_error *err)
{
    struct apply_sink *self = (struct apply_sink *)sink;
    struct part *part;
    HASH_FIND_STR(self->parts, name, part);
    if (!part) {
        part = wc_alloc(sizeof *part);
        part->claim = (struct claim){.node = self->config.node, .part = wc_strdup(name)};
        HASH_ADD_KEYPTR(hh, self->parts, part->claim.part, strlen(name), part);
    }
    WC_TRY(schedule_run_between_batches(self->schedule, claim_part, &(struct claiming){self, part},
                                        err));
    *out = (struct sink_position){.lsn = part->position.lsn, .timeline = part->position.timeline};
    if (part->position.cursor.len > 0)
        wc_buf_put(&out->cursor, part->position.cursor.ptr, part->position.cursor.len);
    if (schedule_count(self->schedule) == 0)
        self->added_lsn = out->lsn;
    if (self->companion)
        companion_note_claim(self->companion, part);
    return WC_OK;
}

static enum wc_status
keep_building(void *status, struct wc_error *err)
{
    ((struct status *)status)->active_ms = clock_ms();
    return signals_stop_requested() ? wc_fail(err, WC_RETRY, "stopped while building indexes")
                                    : WC_OK;
}

static struct carry
carry_of(const struct connection *connection)
{
    const struct apply_config *config = connection->config;
    return (struct carry){config->settings,   config->node,          connection->db,
                          config->is_carried, .tick = keep_building, .context = config->status};
}

/* Only then are the source's present definitions those of the target's rows. */
static bool
has_reached_present(const struct settings *settings)
{
    return settings->until && strcmp(settings->until, "now") == 0 && settings->max_changes == 0 &&
           !signals_stop_requested();
}

static enum wc_status
set_sequences(struct connection *connection, void *context, struct wc_error *err)
{
    (void)context;
    const struct apply_config *config = connection->config;
    if (carry_applies(config->settings, connection->db) && has_reached_present(config->settings)) {
        const struct carry carry = carry_of(connection);
        WC_TRY(carry_level(&carry, err));
    }
    return schema_set_sequences(connection->db, config->settings, &config->source,
                                &(struct sequence_options){0}, err);
}

static enum wc_status
finish(struct sink *sink, struct wc_error *err)
{
    struct apply_sink *self = (struct apply_sink *)sink;
    return self->companion ? companion_finish(self->companion, err)
                           : schedule_run_between_batches(self->schedule, set_sequences, NULL, err);
}

static void
close_sink(struct sink *sink)
{
    struct apply_sink *self = (struct apply_sink *)sink;
    companion_close(self->companion);
    schedule_free(self->schedule);
    batch_release(&self->transaction);
    registry_release(&self->registry);
    converter_close(&self->converter);
    struct part *part = self->parts;
    HASH_CLEAR(hh, self->parts);
    for (struct part *next; part; part = next) {
        next = part->hh.next;
        free((void *)part->claim.part);
        wc_buf_free(&part->position.cursor);
        wc_buf_free(&part->step.unfinished);
        free(part);
    }
    router_free(self->sink.router);
    wc_buf_free(&self->indexed);
    free(self->dlq);
    free(self->spill_dir);
    free(self);
}

/* For a source of another engine. Once a node has begun, a name in another case is another table.
 */
static enum wc_status
choose_names_and_objects(struct apply_sink *self, struct db *db, struct wc_error *err)
{
    struct apply_config *config = &self->config;
    const char *source = config->origin->database;
    int64_t node = config->node;
    bool has_begun;
    WC_TRY(node_has_history(db, node, source, &has_begun, err));
    WC_TRY(aliases_find(
        &(struct alias_search){config->settings, db, .ignores_case = !has_begun, .stores = true},
        err));
    if (!carry_applies(config->settings, db))
        return WC_OK;
    WC_TRY(sync_choose_mode(db, config->settings, source, true, &node, &config->is_carried, err));
    config->source.brings_the_rest = config->is_carried;
    return WC_OK;
}

static enum wc_status
prepare_target(struct connection *connection, void *context, struct wc_error *err)
{
    struct apply_sink *self = context;
    const struct settings *settings = self->config.settings;
    const struct dialect *dialect = db_dialect(connection->db);
    self->one_writer = dialect->one_writer;
    self->notes_schemas = self->sink.router && router_names_schemas(self->sink.router);
    self->registry.dialect = dialect;
    self->registry.settings = settings;
    WC_TRY(position_table_create(connection->db, err));
    if (settings->source_traits.can_recopy || settings->source_traits.follows_fetch)
        WC_TRY(target_node_enter(connection->db, self->config.node, settings, self->config.origin,
                                 err));
    if (settings->source_traits.follows_fetch && !self->config.source_id) {
        WC_TRY(choose_names_and_objects(self, connection->db, err));
        const struct carry carry = carry_of(connection);
        WC_TRY(carry_suspend_foreign_keys(&carry, err));
        connection_forget(connection);
    }
    self->config.status->has_applied = true;
    if (self->sink.router) {
        WC_TRY(router_identify_target(self->sink.router, connection->db, err));
        WC_TRY(route_check_publications(settings, connection->db, err));
    }
    if (!self->dlq)
        WC_TRY(dlq_of_node(connection->db, settings, self->config.node, &self->dlq, err));
    self->settings.apply.dlq_table_name = self->dlq;
    if (self->config.queues_refused)
        WC_TRY(dlq_table_create(dlq_of(connection), err));
    return self->config.source_id ? WC_OK : schema_warn_of_triggers(connection->db, NULL, err);
}

enum wc_status
apply_sink_open(const struct apply_config *config, struct sink **out, struct wc_error *err)
{
    struct apply_sink *self = wc_alloc(sizeof *self);
    self->sink = (struct sink){
        .write = write_records,
        .mark = mark,
        .sync = await_mark,
        .settle = settle,
        .reopen = reopen,
        .flush = hurry,
        .claim = claim,
        .aim = aim,
        .finish = finish,
        .close = close_sink,
        .exactly_once = true,
    };
    self->config = *config;
    self->settings = *config->settings;
    self->config.settings = &self->settings;
    self->config.queues_refused = config->settings->apply.dlq_table_name != NULL;
    if (config->source_id)
        self->sink.router = router_new(config->settings, config->source_id);
    self->config.spill_dir = self->spill_dir = wc_strdup(config->spill_dir);
    self->schedule = schedule_new(&self->config);
    converter_open(&self->converter, config->encoding);
    self->registry.converter = &self->converter;
    config->status->applying = true;

    enum wc_status status = schedule_run_between_batches(self->schedule, prepare_target, self, err);
    if (status == WC_OK && config->source_id)
        status = companion_open(&self->config, self->schedule,
                                router_mark(self->sink.router, NULL, true), &self->companion, err);
    if (status == WC_OK)
        status = schedule_start(self->schedule, self->one_writer, err);
    if (status == WC_OK)
        *out = &self->sink;
    else
        close_sink(&self->sink);
    return status;
}
