/* Finds the tables that DDL has named between two positions, and so which shapes held at the first.
 */
#include <stdlib.h>

#include "alter.h"
#include "base/signals.h"
#include "model/own_tables.h"
#include "reader.h"

struct search {
    struct reader *reader;
    bool wants_rows;
    struct known_tables *named;
    struct gtid_set read;
    bool may_be_ddl; /* the group that is open */
};

static void
note(const struct search *search, const struct table_def *table)
{
    if (table && strcmp(table->schema, search->reader->upstream.database) == 0 &&
        !is_own_table(table->name))
        known_edit(search->named, table->name);
}

static bool
matters(const struct search *search, const struct effect *effect)
{
    if (effect->kind == EFFECT_ALTER)
        return alter_changes_shape(&effect->alter) ||
               (search->wants_rows && effect->alter.hides_rows);
    if (effect->kind == EFFECT_TRUNCATE || effect->kind == EFFECT_UNSEEN_ROWS)
        return search->wants_rows;
    return effect->kind != EFFECT_WRITE;
}

static enum wc_status
take_query(struct search *search, const struct event *event, struct wc_error *err)
{
    struct statement statement;
    WC_TRY(statements_open(search->reader, event, &statement, err));
    search->may_be_ddl = lexer_sees(&statement.lexer, "BEGIN");
    statement_read(&statement);
    for (size_t i = 0; i < statement.effect_count; i++) {
        const struct effect *effect = &statement.effects[i];
        if (matters(search, effect))
            note(search, effect->table);
        if (effect->kind == EFFECT_RENAME)
            note(search, effect->other);
    }
    statement_free(&statement);
    return WC_OK;
}

static enum wc_status
take_event(void *context, const struct event *event, struct wc_error *err)
{
    struct search *search = context;
    struct group_start start;
    switch (event->kind) {
    case EVENT_GTID:
        WC_TRY(binlog_read_gtid(event, &start, err));
        gtid_set_add(&search->read, &start.gtid);
        search->may_be_ddl = true;
        return WC_OK;
    case EVENT_QUERY:
        return take_query(search, event, err);
    case EVENT_PAYLOAD:
        return binlog_each_in_payload(event, take_event, search, err);
    default:
        search->may_be_ddl &= event->kind == EVENT_NOTE;
        return WC_OK;
    }
}

enum wc_status
lookback_search(struct reader *reader, const struct gtid_set *from, const struct gtid_set *to,
                bool wants_rows, struct known_tables *named, struct wc_error *err)
{
    if (gtid_set_covers(from, to))
        return WC_OK;
    struct search search = {reader, wants_rows, .named = named};
    struct dump dump = {0};
    struct event event;
    gtid_set_copy(&search.read, from);
    enum wc_status status = dump_open(&reader->upstream, from, &dump, err);
    while (status == WC_OK && (search.may_be_ddl || !gtid_set_covers(&search.read, to))) {
        status = signals_stop_requested()
                     ? wc_fail(err, WC_RETRY, "stopped while searching the binlog for DDL")
                     : dump_next(&dump, &event, err);
        if (status == WC_OK)
            status = take_event(&search, &event, err);
    }
    dump_close(&dump);
    gtid_set_free(&search.read);
    return status;
}

/* On MySQL, a commit is visible a moment before it counts as executed. */
static enum wc_status
await_commits(struct upstream *upstream, struct wc_error *err)
{
    enum { MOMENT_MS = 500 };
    char *owned = NULL;
    if (upstream->vendor == VENDOR_MYSQL)
        WC_TRY(db_query_value(upstream->db, "SELECT @@GLOBAL.gtid_owned", NULL, &owned, err));
    if (owned && owned[0])
        signals_sleep(MOMENT_MS);
    free(owned);
    return WC_OK;
}

enum wc_status
lookback_recall(struct reader *reader, struct wc_error *err)
{
    struct known_tables *catalog = &reader->catalog, named = {0};
    struct gtid_set present = {0};
    WC_TRY(known_read(catalog, &reader->upstream, err));
    WC_TRY(await_commits(&reader->upstream, err));
    enum wc_status status = upstream_executed(&reader->upstream, &present, err);
    if (status == WC_OK)
        status = lookback_search(reader, &reader->delivered, &present, false, &named, err);
    /* The reader meets the same fault, and tells of it once it has delivered what came before. */
    bool is_blind = status != WC_OK && status != WC_RETRY;
    for (struct known_table *table = catalog->tables; table && is_blind; table = table->hh.next)
        table_shape_free(&table->now);
    for (const struct known_table *table = named.tables; table; table = table->hh.next)
        table_shape_free(&known_edit(catalog, table->name)->now);
    known_free(&named);
    gtid_set_free(&present);
    return is_blind ? WC_OK : status;
}
