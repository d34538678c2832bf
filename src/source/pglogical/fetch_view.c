/*
 * fetch's view in the snapshot of a new slot. That snapshot dies with the process, so a fetch that
 * was cut short must make its slot anew. The publication's comment says which slot fetch made and
 * where it started, so that no other slot, and none that was read from, is dropped unasked.
 */
#include <stdlib.h>

#include "base/log.h"
#include "base/position.h"
#include "engine/copy/copy.h"
#include "engine/destination.h"
#include "engine/feed/source_position.h"
#include "layout_history.h"
#include "logical.h"
#include "model/selection.h"
#include "postgres/slot.h"
#include "readiness.h"
#include "state/copy_record.h"

struct slot_copy {
    struct copy_view view;
    struct copy_view *tables;
    struct publisher publisher;
    struct wc_buf publication; /* quoted */
    struct position_text cursor;
    char snapshot[64];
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
leave_mark(struct slot_copy *self, struct wc_error *err)
{
    static const char sql[] =
        "SELECT pg_has_role(pubowner, 'USAGE') AND"
        " coalesce(obj_description(oid, 'pg_publication') LIKE '" FETCH_MARK "%', true)"
        " FROM pg_publication WHERE pubname::text = $1";
    struct publisher *publisher = &self->publisher;
    char may[2];
    WC_TRY(pg_query_value(&publisher->source, sql, PG_PARAMS(publisher->publication), may,
                          sizeof may, err));
    if (*may != 't' || publisher->server.standby)
        return WC_OK;
    return run_and_free(&publisher->source,
                        wc_format("COMMENT ON PUBLICATION %s IS '" FETCH_MARK "%s at %s'",
                                  wc_buf_text(&self->publication), publisher->slot,
                                  *self->cursor.text ? self->cursor.text : "?"),
                        NULL, err);
}

static enum wc_status
is_marked_and_unread(struct publisher *publisher, uint64_t confirmed, bool *ours,
                     struct wc_error *err)
{
    static const char sql[] =
        "SELECT count(*) FROM pg_publication WHERE pubname::text = $1"
        " AND obj_description(oid, 'pg_publication')"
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

static void
put_table(const struct table_def *def, struct wc_buf *out)
{
    put_identifier(def->schema, out);
    wc_buf_putc(out, '.');
    put_identifier(def->name, out);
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

static void
warn_of_keyless(const struct table_def *def)
{
    struct wc_buf name = {0};
    put_table(def, &name);
    log_warning("table %s has no key, so while it is published the source refuses its updates and "
                "deletes; give it a primary key, or run: ALTER TABLE %s REPLICA IDENTITY FULL",
                wc_buf_text(&name), wc_buf_text(&name));
    wc_buf_free(&name);
}

static bool
selects_all(const struct settings *settings)
{
    static const char *const flags[] = {"table", "exclude-table", "schema-filter", "table-filter",
                                        "table-exclusion-filter"};
    for (size_t i = 0; i < ARRAY_LEN(flags); i++)
        if (settings_origin(settings, flags[i]) != FROM_DEFAULT)
            return false;
    return true;
}

/* FOR ALL TABLES would also stop updates of keyless tables that are not copied. */
static void
put_creation(struct slot_copy *self, const struct copy_view *look, const PGresult *publishable,
             bool all_tables, struct wc_buf *sql)
{
    bool any = false;
    wc_buf_printf(sql, "CREATE PUBLICATION %s%s", wc_buf_text(&self->publication),
                  all_tables ? " FOR ALL TABLES" : "");
    for (size_t i = 0; !all_tables && i < look->table_count; i++) {
        if (!has_oid(publishable, look->tables[i].def->oid))
            continue;
        wc_buf_puts(sql, any ? ", ONLY " : " FOR TABLE ONLY ");
        put_table(look->tables[i].def, sql);
        any = true;
    }
    if (self->publisher.server.version->number >= 180000)
        wc_buf_puts(sql, " WITH (publish_generated_columns = stored)");
}

static enum wc_status
create_publication(struct slot_copy *self, const struct copy_view *look,
                   const PGresult *publishable, struct wc_error *err)
{
    struct publisher *publisher = &self->publisher;
    const char *superuser = PQparameterStatus(publisher->source.conn, "is_superuser");
    bool all_tables = selects_all(publisher->settings) && superuser && strcmp(superuser, "on") == 0;
    struct wc_buf sql = {0};
    put_creation(self, look, publishable, all_tables, &sql);
    enum wc_status status = pg_query(&publisher->source, wc_buf_text(&sql), NULL, NULL, err);
    if (status == WC_OK) {
        log_info("created publication %s for %s", wc_buf_text(&self->publication),
                 all_tables ? "all tables" : "the tables that are copied, and not for later ones");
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
refuse_unpublished(struct slot_copy *self, const struct copy_view *look,
                   const PGresult *publishable, struct wc_error *err)
{
    struct publisher *publisher = &self->publisher;
    struct wc_buf missing = {0};
    PGresult *published;
    WC_TRY(pg_query(&publisher->source, PUBLISHED_SQL, PG_PARAMS(publisher->publication),
                    &published, err));
    for (size_t i = 0; i < look->table_count; i++) {
        const struct table_def *def = look->tables[i].def;
        if (!has_oid(publishable, def->oid)) {
            log_warning("%s.%s is copied, but no publication can have an unlogged table or a "
                        "materialized view, so its changes will not follow",
                        def->schema, def->name);
        } else if (!has_oid(published, def->oid)) {
            wc_buf_puts(&missing, missing.len ? ", ONLY " : "ONLY ");
            put_table(def, &missing);
        }
    }
    PQclear(published);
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

static enum wc_status
publish(struct slot_copy *self, const struct copy_view *look, struct wc_error *err)
{
    struct publisher *publisher = &self->publisher;
    struct publication publication;
    PGresult *publishable;
    WC_TRY(publisher_read_publication(publisher, &publication, err));
    WC_TRY(pg_query(&publisher->source,
                    "SELECT oid FROM pg_class WHERE relkind = 'r' AND relpersistence = 'p'"
                    " ORDER BY 1",
                    NULL, &publishable, err));
    for (size_t i = 0; i < look->table_count; i++)
        if (look->tables[i].def->key_count == 0 && has_oid(publishable, look->tables[i].def->oid))
            warn_of_keyless(look->tables[i].def);
    enum wc_status status =
        publication.exists ? WC_OK : create_publication(self, look, publishable, err);
    if (status == WC_OK)
        status = refuse_unpublished(self, look, publishable, err);
    PQclear(publishable);
    return status;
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
    if (strcmp(publisher->settings->logical.mode, "export-only") == 0 ||
        !lsn_parse(self->cursor.text, &lsn))
        return WC_OK;
    WC_TRY(run_and_free(&publisher->source,
                        wc_format("BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY;"
                                  " SET TRANSACTION SNAPSHOT '%s'",
                                  self->snapshot),
                        NULL, err));
    WC_TRY(layout_history_begin(publisher, lsn, NULL, NULL, err));
    return pg_query(&publisher->source, "COMMIT", NULL, NULL, err);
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
    WC_TRY(pg_view_open(publisher->settings, self->snapshot, &self->tables, err));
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
    WC_TRY(refuse_finished_copy(&self->publisher, err));
    /* A first look finds what would fail, before anything is changed. */
    WC_TRY(pg_view_open_as(settings, &(struct pg_view_config){.only_looks = true}, &look, err));
    enum wc_status status = clear_the_way(self, err);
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
