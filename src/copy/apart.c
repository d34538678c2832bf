/* A source that is its own target would be emptied, fed its own changes, or found to be the same.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "walcap/clock.h"
#include "walcap/copy.h"
#include "walcap/db.h"

/* Not the system identifier, which a clone shares. */
static const char instance_sql[] =
    "SELECT extract(epoch FROM pg_postmaster_start_time())::text || ' ' || current_database()";

static enum wc_status
answers_agree(struct db *source, const char *source_sql, struct db *target, const char *target_sql,
              bool *agree, struct wc_error *err)
{
    char *ours = NULL;
    char *theirs = NULL;
    enum wc_status status = db_query_value(source, source_sql, NULL, &ours, err);
    if (status == WC_OK)
        status = db_query_value(target, target_sql, NULL, &theirs, err);
    *agree = ours && theirs && strcmp(ours, theirs) == 0;
    free(ours);
    free(theirs);
    return status;
}

/* Only the same server sees a named lock. */
static enum wc_status
share_a_lock(struct db *source, struct db *target, bool *shared, struct wc_error *err)
{
    char *name = wc_format("CONCAT('walcap %d %" PRId64 " ', CRC32(DATABASE()))", (int)getpid(),
                           clock_pg_micros());
    char *take = wc_format("SELECT GET_LOCK(%s, 0) = 1", name);
    char *look = wc_format("SELECT (IS_USED_LOCK(%s) IS NOT NULL) OR NULL", name);
    enum wc_status status = answers_agree(source, take, target, look, shared, err);
    free(name);
    free(take);
    free(look);
    return status;
}

static enum wc_status
has_table_in_place(const struct settings *settings, const struct db *target, bool *found,
                   struct wc_error *err)
{
    struct copy_view *view;
    struct pg_view_config config = {.only_looks = true, .only_names = true};
    WC_TRY(pg_view_open_as(settings, &config, &view, err));
    *found = false;
    for (size_t i = 0; i < view->table_count; i++) {
        const char *schema = view->tables[i].def->schema;
        *found |= strcmp(schema, db_schema_for(target, schema)) == 0;
    }
    view->close(view);
    return WC_OK;
}

enum wc_status
copy_refuse_own_source(const struct settings *settings, struct db *target, struct wc_error *err)
{
    bool from_mysql = settings->source && db_engine_of(settings->source) == ENGINE_MYSQL;
    bool to_postgresql = db_dialect(target)->engine == ENGINE_POSTGRESQL;
    if (from_mysql ? !dialect_is_mysql(db_dialect(target)) : !to_postgresql)
        return WC_OK;
    struct db *source;
    bool same = false;
    WC_TRY(db_open("source", settings->source, settings, &source, err));
    enum wc_status status = WC_OK;
    if (from_mysql)
        status = share_a_lock(source, target, &same, err);
    else if (db_dialect(source)->engine == ENGINE_POSTGRESQL)
        status = answers_agree(source, instance_sql, target, instance_sql, &same, err);
    db_close(source);
    WC_TRY(status);
    if (same && to_postgresql && settings->target_schema)
        WC_TRY(has_table_in_place(settings, target, &same, err));
    if (!same)
        return WC_OK;
    return wc_fail(err, WC_FAILED,
                   "--target leads to the source's own tables; name another database there, and "
                   "mind that PGHOST and PGDATABASE fill in what a PostgreSQL URI leaves out");
}
