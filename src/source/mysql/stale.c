/*
 * Stale tables, whose changes are dropped until their resync. Once the reader has caught up it
 * takes a snapshot, reads on until it has delivered just what that sees, and resyncs them there. So
 * no table is ever ahead of the position, and after a kill a table is simply still stale.
 */
#include <mysql.h>
#include <mysqld_error.h>
#include <stdlib.h>
#include <strings.h>

#include "base/clock.h"
#include "base/log.h"
#include "engine/feed/reload.h"
#include "reader.h"
#include "sql/mysql/connect.h"

enum { WORK_RESTS_MS = 60000, LOOK_EVERY_MS = 200 };

void
stale_postpone(struct known_table *table)
{
    table->waits_until_ms = clock_ms() + WORK_RESTS_MS;
}

void
stale_mark(struct reader *reader, const char *name, const char *why)
{
    const struct known_table *found = known_find(&reader->catalog, name);
    if (found && found->stale)
        return;
    /* Even a table that is not captured may pass its changes on by a foreign key. */
    if (!string_list_has(&reader->resync.untied, name))
        string_list_add(&reader->resync.untied, name);
    if (!upstream_captures(&reader->upstream, reader->upstream.database, name))
        return;
    struct known_table *table = known_edit(&reader->catalog, name);
    table->stale = true;
    known_table_hold(table);
    cascades_forget_plans(&reader->cascades);
    log_info("%s.%s will be resynced, as %s", reader->upstream.database, name, why);
}

void
stale_mark_all(struct reader *reader, const char *why)
{
    for (struct known_table *table = reader->catalog.tables; table; table = table->hh.next)
        if (table->name[0])
            stale_mark(reader, table->name, why);
}

bool
stale_drops_rows(struct reader *reader, const char *name)
{
    if (!reader->catalog.has_stale && !reader->catalog.changed)
        return false;
    struct known_table *table = known_find(&reader->catalog, name);
    if (table && table->stale && table->work == WORK_OF_TOOL)
        stale_postpone(table);
    return table && table->stale;
}

static void
mark_tied(struct reader *reader, const char *name, const char *tied, const char *how)
{
    char *why = wc_format("a foreign key %s %s", how, name);
    for (struct known_table *table = reader->catalog.tables; table; table = table->hh.next)
        if (strcasecmp(table->name, tied) == 0)
            stale_mark(reader, table->name, why);
    free(why);
}

static bool
is_stale(const struct reader *reader, const char *name)
{
    const struct known_table *table = known_find(&reader->catalog, name);
    return table && table->stale;
}

/* Of the parent with that name, or with NULL of all that are stale, since a key may be new. */
static void
mark_children(struct reader *reader, const char *name)
{
    const struct foreign_keys *keys = &reader->cascades.history.keys;
    for (size_t i = 0; i < keys->count; i++) {
        const struct foreign_key *key = &keys->at[i];
        if ((key->on_delete || key->on_update) && !is_stale(reader, key->table) &&
            (name ? strcmp(key->parent, name) == 0 : is_stale(reader, key->parent)))
            mark_tied(reader, key->parent, key->table, "cascades to it from");
    }
}

static enum wc_status
read_ties(const struct reader *reader, struct string_list *ties, struct wc_error *err)
{
    struct string_list names = {0};
    for (const struct known_table *table = reader->catalog.tables; table; table = table->hh.next)
        string_list_add(&names, table->name);
    enum wc_status status =
        feed_read_ties(reader->feed, reader->upstream.database, &names, ties, err);
    string_list_free(&names);
    return status;
}

enum wc_status
stale_spread(struct reader *reader, struct wc_error *err)
{
    struct string_list *untied = &reader->resync.untied, ties = {0};
    enum wc_status status = WC_OK;
    if (reader->catalog.has_stale && reader->group.has_statement)
        mark_children(reader, NULL);
    if (untied->count > 0 && reader->catalog.changed)
        status = read_ties(reader, &ties, err);
    /* The list grows meanwhile. */
    for (size_t at = 0; at < untied->count; at++) {
        const char *name = untied->items[at];
        mark_children(reader, name);
        for (size_t i = 0; i < ties.count; i++)
            if (strcmp(ties.items[i], name) == 0)
                mark_tied(reader, name, ties.items[i ^ 1], "on the target ties it to");
    }
    string_list_free(untied);
    string_list_free(&ties);
    return status;
}

void
stale_drop_view(struct reader *reader)
{
    struct resync_plan *plan = &reader->resync;
    if (plan->view)
        plan->view->close(plan->view);
    plan->view = NULL;
    plan->is_aimed = false;
    string_list_free(&plan->names);
    known_free(&plan->shapes);
    gtid_set_free(&plan->seen);
    gtid_set_free(&plan->locked);
}

static bool
is_due(const struct known_table *table, bool hurries)
{
    return table->stale && (hurries || clock_ms() >= table->waits_until_ms);
}

/* The tables are locked against DDL before their shapes are read. */
static enum wc_status
open_view(struct reader *reader, bool hurries, struct wc_error *err)
{
    struct resync_plan *plan = &reader->resync;
    for (struct known_table *table = reader->catalog.tables; table; table = table->hh.next)
        if (is_due(table, hurries))
            string_list_add(&plan->names, table->name);
    WC_TRY(mysql_view_open_some(reader->upstream.settings, &plan->names, &plan->view, &plan->seen,
                                err));
    WC_TRY(known_read(&plan->shapes, &reader->upstream, err));
    return upstream_executed(&reader->upstream, &plan->locked, err);
}

/* WC_NEW_SNAPSHOT if DDL came between the snapshot and the locks, or more tables are stale now. */
static enum wc_status
check_view(struct reader *reader, struct wc_error *err)
{
    struct resync_plan *plan = &reader->resync;
    struct known_tables named = {0};
    enum wc_status status = lookback_search(reader, &plan->seen, &plan->locked, true, &named, err);
    for (struct known_table *table = reader->catalog.tables; table && status == WC_OK;
         table = table->hh.next) {
        bool is_listed = table->stale && string_list_has(&plan->names, table->name);
        if (is_listed ? known_find(&named, table->name) != NULL
                      : table->stale && table->waits_until_ms == 0)
            status = WC_NEW_SNAPSHOT;
    }
    for (size_t i = 0; i < plan->names.count && status == WC_OK; i++) {
        const struct known_table *table = known_find(&reader->catalog, plan->names.items[i]);
        if (!table || !table->stale)
            status = WC_NEW_SNAPSHOT;
    }
    /* The shapes that were not known, such as the database's, are known from here on. */
    for (const struct known_table *present = plan->shapes.tables; present && status == WC_OK;
         present = present->hh.next) {
        const struct known_table *table = known_find(&reader->catalog, present->name);
        if (table && !table->stale && !table->work && !table->now.is_whole &&
            !known_find(&named, table->name))
            table_shape_copy(&known_edit(&reader->catalog, table->name)->now, &present->now);
        if (table && !table->stale)
            mapped_tables_forget(&reader->tables, table->name);
    }
    known_free(&named);
    return status;
}

/* A name that is no table was a view's, a sequence's or an alias. Or the user may not see it. */
static enum wc_status
refuse_hidden(struct upstream *upstream, const char *name, struct wc_error *err)
{
    struct wc_buf table = {0};
    dialect_put_table(db_dialect(upstream->db), upstream->database, name, &table);
    char *sql = wc_format("SELECT 1 FROM %s LIMIT 0", wc_buf_text(&table));
    enum wc_status status = db_run(upstream->db, sql, NULL, NULL, err);
    if (status != WC_OK && mysql_errno(db_mysql(upstream->db)) == ER_TABLEACCESS_DENIED_ERROR) {
        wc_remedy(err, "for its resync, run GRANT SELECT ON %s.* TO the user of --source",
                  upstream->database);
        status = fail_in_table(upstream->database, name, err);
    } else if (status != WC_RETRY) {
        status = WC_OK;
    }
    free(sql);
    wc_buf_free(&table);
    return status;
}

static enum wc_status
prepare_table(struct reader *reader, struct known_table *table, struct wc_error *err)
{
    const struct known_table *present = known_find(&reader->resync.shapes, table->name);
    if (present && present->now.is_whole)
        return reshape_before_rows(reader, table, &present->now, err);
    WC_TRY(refuse_hidden(&reader->upstream, table->name, err));
    return reshape_remove(reader, table, err);
}

static enum wc_status
resync(struct reader *reader, struct wc_error *err)
{
    struct resync_plan *plan = &reader->resync;
    struct known_tables *catalog = &reader->catalog;
    WC_TRY(check_view(reader, err));
    for (size_t i = 0; i < plan->names.count; i++)
        WC_TRY(prepare_table(reader, known_find(catalog, plan->names.items[i]), err));
    WC_TRY(deliver_cursor(reader, err));
    WC_TRY(feed_reload(reader->feed, &plan->view, gtid_set_size(&reader->delivered), err));
    plan->view->close(plan->view);
    plan->view = NULL;

    for (size_t i = 0; i < plan->names.count; i++)
        if (known_find(catalog, plan->names.items[i]))
            WC_TRY(reshape_after_rows(reader, known_find(catalog, plan->names.items[i]), err));
    /* All at once, since foreign keys may tie them. */
    for (size_t i = 0; i < plan->names.count; i++) {
        if (!known_find(catalog, plan->names.items[i]))
            continue;
        struct known_table *table = known_edit(catalog, plan->names.items[i]);
        table->stale = table->misfit = table->vacant = false;
        table->work = WORK_NONE;
        table->waits_until_ms = 0;
        table_shape_free(&table->held);
        mapped_tables_forget(&reader->tables, table->name);
    }
    WC_TRY(deliver_cursor(reader, err));
    return feed_flush(reader->feed, err);
}

static enum wc_status
advance(struct reader *reader, bool hurries, struct wc_error *err)
{
    struct resync_plan *plan = &reader->resync;
    if (!plan->is_aimed)
        WC_TRY(upstream_executed(&reader->upstream, &plan->seen, err));
    plan->is_aimed = true;
    if (!plan->view && gtid_set_covers(&reader->delivered, &plan->seen))
        WC_TRY(open_view(reader, hurries, err));
    if (!gtid_set_covers(&reader->delivered, &plan->seen))
        return WC_DEFERRED;
    if (!gtid_set_covers(&plan->seen, &reader->delivered))
        return WC_NEW_SNAPSHOT;

    /* The server would give up on a reader that takes nothing for so long. */
    int64_t started_ms = clock_ms();
    dump_close(&reader->dump);
    enum wc_status status = resync(reader, err);
    /* Statements that keep a table stale must not keep the source busy. */
    plan->due_ms = 2 * clock_ms() - started_ms;
    return status;
}

enum wc_status
stale_tend(struct reader *reader, bool hurries, struct wc_error *err)
{
    struct resync_plan *plan = &reader->resync;
    if (!plan->is_aimed) {
        if (!reader->catalog.has_stale || (!hurries && clock_ms() < plan->due_ms))
            return WC_OK;
        plan->due_ms = clock_ms() + LOOK_EVERY_MS;
        const struct known_table *table = reader->catalog.tables;
        while (table && !is_due(table, hurries))
            table = table->hh.next;
        if (!table)
            return WC_OK;
    }
    enum wc_status status = reader->catalog.has_stale ? advance(reader, hurries, err) : WC_OK;
    if (status == WC_DEFERRED)
        return WC_OK;
    stale_drop_view(reader);
    return status == WC_NEW_SNAPSHOT ? WC_OK : status;
}
