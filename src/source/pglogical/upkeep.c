/*
 * A publication makes the source refuse the updates and deletes of a table without a replica
 * identity. So walcap's own lists each table by name, and only while it has one.
 */
#include <stdlib.h>

#include "base/log.h"
#include "watch.h"

static enum wc_status
try_statement(struct watch *watch, const struct sighting *table, const char *sql, bool *has_altered,
              struct wc_error *err)
{
    struct pg *source = &watch->publisher->source;
    enum wc_status status = publisher_alter(watch->publisher, sql, err);
    *has_altered |= status == WC_OK;
    if (status == WC_OK)
        log_info("ran on the source: %s", sql);
    else if (status != WC_RETRY && strcmp(source->sqlstate, "55P03") != 0)
        watch_warn(watch, "%s table %s.%s until this has run on it: %s; walcap cannot: %s",
                   table->is_published ? "the source refuses updates of" : "only resyncs carry",
                   table->def->schema, table->def->name, sql, err->message);
    return status == WC_RETRY ? status : WC_OK;
}

static enum wc_status
keep_table(struct watch *watch, const struct sighting *table, bool *has_altered,
           struct wc_error *err)
{
    const struct publisher *publisher = watch->publisher;
    if (table->identity_remedy && publisher->settings->logical.set_replica_identity)
        return try_statement(watch, table, table->identity_remedy, has_altered, err);
    if (!table->has_identity)
        watch_warn(watch,
                   "table %s.%s has no key, so it is not published, and only resyncs carry it; "
                   "give it a primary key%s%s",
                   table->def->schema, table->def->name, table->identity_remedy ? ", or run: " : "",
                   table->identity_remedy ? table->identity_remedy : "");
    if (table->has_identity == table->is_published || (table->is_published && !table->is_listed))
        return WC_OK;
    struct wc_buf sql = {0};
    wc_buf_puts(&sql, "ALTER PUBLICATION ");
    put_identifier(publisher->publication, &sql);
    wc_buf_printf(&sql, " %s TABLE ONLY ", table->has_identity ? "ADD" : "DROP");
    publisher_put_table(table->def, &sql);
    enum wc_status status = try_statement(watch, table, wc_buf_text(&sql), has_altered, err);
    wc_buf_free(&sql);
    return status;
}

enum wc_status
upkeep_publication(struct watch *watch, bool *has_altered, struct wc_error *err)
{
    const struct sight *sight = &watch->sight;
    *has_altered = false;
    for (const struct sighting *table = sight->tables; table < sight->tables + sight->count;
         table++) {
        if (!table->is_wanted || (table->has_identity && table->is_published))
            continue;
        WC_TRY(watch->keep_alive(watch->context, err));
        WC_TRY(keep_table(watch, table, has_altered, err));
    }
    return WC_OK;
}
