/*
 * fetch's view in the snapshot of a new slot. That snapshot dies with the process, so a fetch that
 * was cut short must make its slot anew. The publication's comment says which slot fetch made and
 * where it started, so that no other slot, and none that was read from, is dropped unasked.
 */
#include <stdlib.h>

#include "base/log.h"
#include "base/position.h"
#include "base/signals.h"
#include "engine/copy/copy.h"
#include "engine/destination.h"
#include "engine/feed/source_position.h"
#include "engine/rules/memory.h"
#include "logical.h"
#include "model/selection.h"
#include "postgres/slot.h"
#include "readiness.h"
#include "relation.h"
#include "state/copy_record.h"

struct slot_copy {
    struct copy_view view;
    struct copy_view *tables;
    struct publisher publisher;
    struct wc_buf publication; /* quoted */
    struct position_text cursor;
    char snapshot[64];
    struct converter converter;
    struct table_builder *builder;
    struct sight sight;
};

static enum wc_status
run_and_free(struct pg *connection, char *sql, PGresult **result, struct wc_error *err)
{
    enum wc_status status = pg_query(connection, sql, NULL, result, err);
    free(sql);
    return status;
}

/* A comment of the user's stays, and so does a publication that the role does not own. */
static enum wc_status
write_mark(struct pg *source, const char *publication, const char *slot, const char *cursor,
           const char *ending, struct wc_error *err)
{
    static const char sql[] =
        "SELECT format('COMMENT ON PUBLICATION %I IS %L', pubname, concat('" FETCH_MARK "',"
        " $2::text, ' at ', $3::text, $4::text, substring(comment FROM '\n.*')))"
        " FROM pg_publication p, obj_description(p.oid, 'pg_publication') comment"
        " WHERE pubname::text = $1 AND pg_has_role(pubowner, 'USAGE') AND NOT pg_is_in_recovery()"
        " AND coalesce(comment LIKE '" FETCH_MARK "%', true)";
    PGresult *row = NULL;
    WC_TRY(pg_query(source, sql, PG_PARAMS(publication, slot, cursor, ending), &row, err));
    enum wc_status status =
        PQntuples(row) > 0 ? pg_query(source, PQgetvalue(row, 0, 0), NULL, NULL, err) : WC_OK;
    PQclear(row);
    return status;
}

static enum wc_status
leave_mark(struct slot_copy *self, struct wc_error *err)
{
    struct publisher *publisher = &self->publisher;
    return write_mark(&publisher->source, publisher->publication, publisher->slot,
                      *self->cursor.text ? self->cursor.text : "?", UNFINISHED_MARK, err);
}

static enum wc_status
is_marked_and_unread(struct publisher *publisher, uint64_t confirmed, bool *ours,
                     struct wc_error *err)
{
    static const char sql[] =
        "SELECT count(*) FROM pg_publication WHERE pubname::text = $1"
        " AND split_part(split_part(obj_description(oid, 'pg_publication'), '\n', 1),"
        "  '" UNFINISHED_MARK "', 1)"
        "  IN ('" FETCH_MARK "' || $2 || ' at ?', '" FETCH_MARK "' || $2 || ' at ' || $3)";
    struct position_text lsn = lsn_name(confirmed);
    char count[2];
    WC_TRY(pg_query_value(&publisher->source, sql,
                          PG_PARAMS(publisher->publication, publisher->slot, lsn.text), count,
                          sizeof count, err));
    *ours = *count != '0';
    return WC_OK;
}

/* A finished copy would be refused later too, but by then its slot would have been dropped. */
static enum wc_status
refuse_finished_copy(const struct publisher *publisher, struct wc_error *err)
{
    const struct settings *settings = publisher->settings;
    struct db *target;
    struct copy_record record;
    bool replaces = strcmp(settings->copy.table_handling, "none") != 0;
    bool takes;
    if (!settings->destination->is_database)
        return source_takes_copy(settings, &publisher->source_id, NULL, replaces, &takes, err);
    WC_TRY(db_open("target", settings->target, settings, &target, err));
    enum wc_status status =
        copy_record_load(target, source_id_node(&publisher->source_id, settings), &record, err);
    if (status == WC_OK && replaces)
        status = copy_refuse_narrower(settings, &record, err);
    else if (status == WC_OK && record.exists && !copy_record_is_pending(&record))
        status = wc_fail(err, WC_FAILED,
                         "the target has the finished copy for slot %s already; go on with walcap "
                         "pglogical, or to replace it, add --table-handling truncate-if-exists",
                         publisher->slot);
    copy_record_release(&record);
    db_close(target);
    return status;
}

static enum wc_status
clear_the_way(struct slot_copy *self, struct wc_error *err)
{
    struct publisher *publisher = &self->publisher;
    bool asked = publisher->settings->logical.drop_and_recreate;
    bool ours = false;
    struct logical_slot slot;
    enum wc_status status = publisher_await_slot(publisher, &slot, err);
    if (status != WC_OK && status != WC_MISSING)
        return status;
    if (status == WC_OK) {
        WC_TRY(is_marked_and_unread(publisher, slot.confirmed, &ours, err));
        if (!asked && !ours)
            return wc_fail(
                err, WC_FAILED,
                "slot %s exists, and no copy can be made in an existing slot's snapshot; "
                "name another, or if nothing needs its changes, pass "
                "--pglogical-publication-and-slot-drop-and-recreate",
                publisher->slot);
        WC_TRY(slot_drop(&publisher->source, publisher->slot, err));
        log_warning("dropped slot %s%s; every table is copied in the new one's snapshot",
                    publisher->slot,
                    ours ? ", which an earlier fetch made and nothing has read" : "");
    }
    if (!asked)
        return WC_OK;
    return run_and_free(&publisher->source,
                        wc_format("DROP PUBLICATION IF EXISTS %s", wc_buf_text(&self->publication)),
                        NULL, err);
}

static bool
has_oid(const PGresult *oids, uint32_t oid)
{
    int low = 0;
    for (int high = PQntuples(oids); low < high;) {
        int middle = low + (high - low) / 2;
        if (pg_get_int(oids, middle, 0) < oid)
            low = middle + 1;
        else
            high = middle;
    }
    return low < PQntuples(oids) && pg_get_int(oids, low, 0) == oid;
}

static enum wc_status
take_sight(struct slot_copy *self, const char *exported, struct wc_error *err)
{
    bool has_news;
    return sight_take(&self->sight, &self->publisher, self->builder, exported, &has_news, err);
}

/* NULL for a table of the view that no publication can have. */
static const struct sighting *
publishable(const struct slot_copy *self, const struct copy_table *table)
{
    const struct sighting *sighting = sight_find(&self->sight, table->def->oid);
    return sighting && sighting->is_logged ? sighting : NULL;
}

static enum wc_status
give_identity(struct slot_copy *self, const char *sql, struct wc_error *err)
{
    enum { MOST_TRIES = 50, PAUSE_MS = 200 };
    enum wc_status status;
    for (int tries = 1; (status = publisher_alter(&self->publisher, sql, err)) == WC_FAILED &&
                        strcmp(self->publisher.source.sqlstate, "55P03") == 0 &&
                        tries < MOST_TRIES && signals_sleep(PAUSE_MS);
         tries++)
        continue;
    if (status == WC_OK)
        log_info("ran on the source: %s", sql);
    return status == WC_OK ? WC_OK : wc_context(err, "%s", sql);
}

/* The source refuses the updates and deletes of a published table that has no replica identity. */
static enum wc_status
require_identities(struct slot_copy *self, const struct copy_view *look, struct wc_error *err)
{
    bool sets = self->publisher.settings->logical.set_replica_identity;
    size_t count = 0;
    for (size_t i = 0; i < look->table_count; i++) {
        const struct sighting *table = publishable(self, &look->tables[i]);
        if (!table || table->has_identity)
            continue;
        if (table->identity_remedy && sets) {
            WC_TRY(give_identity(self, table->identity_remedy, err));
            continue;
        }
        count++;
        log_error("table %s.%s has no key that the source would publish; give it a primary key%s%s",
                  table->def->schema, table->def->name, table->identity_remedy ? ", or run: " : "",
                  table->identity_remedy ? table->identity_remedy : "");
    }
    if (count == 0)
        return WC_OK;
    return wc_fail(err, WC_FAILED,
                   "once published, the source would refuse updates and deletes of the %zu table%s "
                   "above; do as each line says%s, or add --exclude-table",
                   count, count == 1 ? "" : "s",
                   sets ? "" : ", or have walcap do it with --set-replica-identity");
}

/* FOR ALL TABLES would make the source refuse updates of any later table that has no key. */
static void
put_creation(struct slot_copy *self, const struct copy_view *look, struct wc_buf *sql)
{
    const struct publisher *publisher = &self->publisher;
    const char *name = wc_buf_text(&self->publication);
    bool any = false;
    wc_buf_printf(sql, "CREATE PUBLICATION %s", name);
    for (size_t i = 0; i < look->table_count; i++) {
        if (!publishable(self, &look->tables[i]))
            continue;
        wc_buf_puts(sql, any ? ", ONLY " : " FOR TABLE ONLY ");
        publisher_put_table(look->tables[i].def, sql);
        any = true;
    }
    if (publisher->server.version->number >= 180000)
        wc_buf_puts(sql, " WITH (publish_generated_columns = stored)");

    /* On one line, since it may be printed for the user to run. */
    char *flags = selection_to_text(publisher->settings);
    char *comment = wc_format(FETCH_MARK "%s at ?" KEEPS_MARK "%s", publisher->slot, flags);
    wc_buf_printf(sql, "; COMMENT ON PUBLICATION %s IS E'", name);
    for (const char *at = comment; *at; at++) {
        if (*at == '\'' || *at == '\\' || *at == '\n')
            wc_buf_putc(sql, *at == '\'' ? '\'' : '\\');
        wc_buf_putc(sql, *at == '\n' ? 'n' : *at);
    }
    wc_buf_putc(sql, '\'');
    free(comment);
    free(flags);
}

static enum wc_status
create_publication(struct slot_copy *self, const struct copy_view *look, struct wc_error *err)
{
    struct wc_buf sql = {0};
    put_creation(self, look, &sql);
    enum wc_status status = pg_query(&self->publisher.source, wc_buf_text(&sql), NULL, NULL, err);
    if (status == WC_OK) {
        log_info("created publication %s, to which pglogical adds later tables",
                 wc_buf_text(&self->publication));
    } else {
        wc_context(err, "cannot create the publication");
        wc_remedy(err, "have a role that may do so run: %s", wc_buf_text(&sql));
    }
    wc_buf_free(&sql);
    return status;
}

/* The partitions of a published table count, also where their changes go under its name. */
static const char PUBLISHED_SQL[] =
    "WITH RECURSIVE published(oid) AS (SELECT relid FROM pg_get_publication_tables($1)"
    " UNION SELECT inhrelid FROM published JOIN pg_class c ON c.oid = published.oid"
    " JOIN pg_inherits ON inhparent = c.oid WHERE relkind = 'p')"
    " SELECT oid FROM published ORDER BY 1";

static enum wc_status
refuse_unpublished(struct slot_copy *self, const struct copy_view *look, struct wc_error *err)
{
    struct wc_buf missing = {0};
    for (size_t i = 0; i < look->table_count; i++) {
        const struct sighting *table = publishable(self, &look->tables[i]);
        if (table && !table->is_published) {
            wc_buf_puts(&missing, missing.len ? ", ONLY " : "ONLY ");
            publisher_put_table(table->def, &missing);
        }
    }
    enum wc_status status = WC_OK;
    if (missing.len)
        status = wc_fail(err, WC_FAILED,
                         "publication %1$s lacks tables that would be copied, so their changes "
                         "would not follow; leave them out with --exclude-table, or run on the "
                         "source: ALTER PUBLICATION %1$s ADD TABLE %2$s;",
                         wc_buf_text(&self->publication), wc_buf_text(&missing));
    wc_buf_free(&missing);
    return status;
}

/* The stream would name a table that is only a view there, and not tell which partition it means.
 */
static enum wc_status
refuse_root_names(struct slot_copy *self, const struct copy_view *look, struct wc_error *err)
{
    const struct settings *settings = self->publisher.settings;
    const struct table_def *partition = NULL;
    struct db *target;
    for (size_t i = 0; i < look->table_count && self->sight.publication.via_root; i++)
        if (look->tables[i].def->ancestor_count > 0)
            partition = look->tables[i].def;
    if (!partition || !settings->destination->is_database)
        return WC_OK;
    WC_TRY(db_open("target", settings->target, settings, &target, err));
    bool has_partitions = db_dialect(target)->has_inheritance;
    db_close(target);
    if (has_partitions)
        return WC_OK;
    return wc_fail(err, WC_FAILED,
                   "partition %1$s.%2$s is a table of its own on the target, and publication %3$s "
                   "would send its changes under its root's name; name a new publication, or run "
                   "on the source: ALTER PUBLICATION %3$s SET (publish_via_partition_root = false)",
                   partition->schema, partition->name, wc_buf_text(&self->publication));
}

static enum wc_status
publish(struct slot_copy *self, const struct copy_view *look, struct wc_error *err)
{
    WC_TRY(take_sight(self, NULL, err));
    bool is_kept =
        self->sight.publication.exists && !self->publisher.settings->logical.drop_and_recreate;
    if (is_kept) {
        WC_TRY(refuse_root_names(self, look, err));
        WC_TRY(refuse_unpublished(self, look, err));
    }
    WC_TRY(require_identities(self, look, err));
    WC_TRY(clear_the_way(self, err));
    bool follows_views = !is_kept || self->sight.publication.keeps;
    for (size_t i = 0; i < look->table_count; i++)
        if (!publishable(self, &look->tables[i]) && !(look->tables[i].is_view && follows_views))
            log_warning("%s.%s is copied, but no publication can have an unlogged table or a "
                        "materialized view, so the slot has none of its changes",
                        look->tables[i].def->schema, look->tables[i].def->name);
    return is_kept ? WC_OK : create_publication(self, look, err);
}

static enum wc_status
create_slot(struct slot_copy *self, struct wc_error *err)
{
    enum { CONSISTENT_POINT = 1, SNAPSHOT_NAME };
    struct publisher *publisher = &self->publisher;
    PGresult *row;
    WC_TRY(leave_mark(self, err));
    log_info("creating slot %s, which waits for the transactions that are open", publisher->slot);
    publisher->replication.timeout_ms = INT32_MAX;
    char *sql = wc_format("CREATE_REPLICATION_SLOT \"%s\" LOGICAL pgoutput EXPORT_SNAPSHOT",
                          publisher->slot);
    if (run_and_free(&publisher->replication, sql, &row, err) != WC_OK)
        return logical_explain_creation(&publisher->replication, &publisher->server,
                                        publisher->slot, err);
    self->cursor = lsn_name(pg_get_lsn(row, 0, CONSISTENT_POINT));
    snprintf(self->snapshot, sizeof self->snapshot, "%s", PQgetvalue(row, 0, SNAPSHOT_NAME));
    PQclear(row);
    return WC_OK;
}

/* So that pglogical sees what was altered between the copy and its first start. */
static enum wc_status
store_layouts(struct slot_copy *self, struct wc_error *err)
{
    struct publisher *publisher = &self->publisher;
    uint64_t lsn;
    if (only_exports(&publisher->settings->logical) || !lsn_parse(self->cursor.text, &lsn))
        return WC_OK;
    struct relations relations = {.publisher = publisher};
    WC_TRY(publisher_look_at_target(publisher, err));
    self->sight.fingerprint[0] = 0;
    WC_TRY(take_sight(self, self->snapshot, err));
    enum wc_status status = relations_begin(&relations, &self->sight, lsn, err);
    relations_release(&relations);
    return status;
}

static enum wc_status
enter_snapshot(struct slot_copy *self, struct wc_error *err)
{
    struct publisher *publisher = &self->publisher;
    WC_TRY(leave_mark(self, err));
    log_info(
        "slot %s starts at %s; it keeps WAL until walcap pglogical reads that, or until walcap "
        "slot drop --slot %s",
        publisher->slot, self->cursor.text, publisher->slot);
    struct pg_view_config config = {self->snapshot, .publication = publisher->publication};
    WC_TRY(pg_view_open_as(publisher->settings, &config, &self->tables, err));
    WC_TRY(readiness_check_columns(publisher, err));
    return store_layouts(self, err);
}

static enum wc_status
open_view(struct slot_copy *self, const struct settings *settings, struct wc_error *err)
{
    const struct logical_settings *logical = &settings->logical;
    struct copy_view *look;
    put_identifier(logical->fetch_publication_name, &self->publication);
    WC_TRY(publisher_open(&self->publisher, settings, logical->replication_slot_name,
                          logical->fetch_publication_name, err));
    WC_TRY(rules_load_for(settings, &self->publisher.source_id, err));
    WC_TRY(publisher_open_converter(&self->publisher, &self->converter, err));
    self->builder = table_builder_new(&self->publisher, NULL, &self->converter);
    WC_TRY(refuse_finished_copy(&self->publisher, err));
    /* A first look finds what would fail, before anything is changed. */
    WC_TRY(pg_view_open_as(settings, &(struct pg_view_config){.only_looks = true}, &look, err));
    enum wc_status status = only_exports(logical)
                                ? WC_OK
                                : copy_refuse_unready(settings, &self->publisher.source_id, err);
    if (status == WC_OK)
        status = publish(self, look, err);
    look->close(look);
    WC_TRY(status);
    WC_TRY(create_slot(self, err));
    return enter_snapshot(self, err);
}

static enum wc_status
read_table(struct copy_view *view, size_t worker, const struct copy_table *table, size_t shard,
           size_t shards, copy_lines_fn take, void *context, struct wc_error *err)
{
    struct copy_view *tables = ((struct slot_copy *)view)->tables;
    return tables->read(tables, worker, table, shard, shards, take, context, err);
}

static struct table_def *
describe(struct copy_view *view, const struct table_def *former)
{
    struct copy_view *tables = ((struct slot_copy *)view)->tables;
    return tables->describe(tables, former);
}

static void
close_view(struct copy_view *view)
{
    struct slot_copy *self = (struct slot_copy *)view;
    if (self->tables)
        self->tables->close(self->tables);
    sight_release(&self->sight);
    table_builder_free(self->builder);
    if (self->converter.encoding)
        converter_close(&self->converter);
    publisher_close(&self->publisher);
    wc_buf_free(&self->publication);
    free(self);
}

enum wc_status
slot_view_open(const struct settings *settings, struct copy_view **out, struct wc_error *err)
{
    struct slot_copy *self = wc_alloc(sizeof *self);
    if (open_view(self, settings, err) != WC_OK) {
        close_view(&self->view);
        return err->status;
    }
    self->view = *self->tables;
    self->view.source_id = self->publisher.source_id;
    self->view.snapshot = "";
    self->view.cursor = self->cursor.text;
    self->view.read = read_table;
    self->view.describe = describe;
    self->view.close = close_view;
    *out = &self->view;
    return WC_OK;
}

enum wc_status
slot_view_stands(const struct settings *settings, const struct source_id *source_id,
                 const char *cursor, bool *stands, struct wc_error *err)
{
    struct publisher publisher;
    struct logical_slot slot;
    enum wc_status status =
        publisher_open(&publisher, settings, settings->logical.replication_slot_name,
                       settings->logical.fetch_publication_name, err);
    if (status == WC_OK)
        status = publisher_read_slot(&publisher, &slot, err);
    *stands = status == WC_OK && !slot.invalidated &&
              strcmp(publisher.source_id.database, source_id->database) == 0 &&
              strcmp(lsn_name(slot.confirmed).text, cursor) == 0;
    publisher_close(&publisher);
    return status == WC_MISSING ? WC_OK : status;
}

enum wc_status
slot_view_delivered(const struct settings *settings, const char *cursor, struct wc_error *err)
{
    struct pg source = {0};
    enum wc_status status =
        pg_connect(&source, "source", settings->source, settings->timeout_ms, err);
    if (status == WC_OK)
        status = write_mark(&source, settings->logical.fetch_publication_name,
                            settings->logical.replication_slot_name, cursor, "", err);
    pg_close(&source);
    return status;
}

static enum wc_status
find_uncopied(struct pg *source, const struct settings *settings, const struct settings *copy,
              bool *found, struct wc_error *err)
{
    struct copy_view *look;
    PGresult *published;
    struct pg_view_config config = {.only_looks = true, .only_names = true};
    WC_TRY(pg_query(source, PUBLISHED_SQL, PG_PARAMS(settings->logical.publication_name),
                    &published, err));
    enum wc_status status = pg_view_open_as(settings, &config, &look, err);
    if (status == WC_OK) {
        for (size_t i = 0; i < look->table_count; i++) {
            const struct table_def *def = look->tables[i].def;
            *found |= has_oid(published, def->oid) && !selection_takes(copy, def);
        }
        look->close(look);
    }
    PQclear(published);
    return status;
}

enum wc_status
slot_publishes_beyond(const struct settings *settings, const struct settings *copy, bool *found,
                      struct wc_error *err)
{
    struct pg source = {0};
    *found = false;
    enum wc_status status =
        pg_connect(&source, "source", settings->source, settings->timeout_ms, err);
    if (status == WC_OK)
        status = find_uncopied(&source, settings, copy, found, err);
    pg_close(&source);
    return status;
}
