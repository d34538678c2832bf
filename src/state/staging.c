#include "staging.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "database.h"
#include "own_table.h"
#include "staging_sql.h"

static enum wc_status
add_first(void *values, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    string_list_add(values, row->form == WF_NULL ? "" : (const char *)row->bytes.ptr);
    return WC_OK;
}

static void
disconnect(struct staging *staging)
{
    db_close(staging->db);
    staging->db = NULL;
}

enum wc_status
staging_connect(struct staging *staging, struct wc_error *err)
{
    const struct settings *settings = staging->settings;
    staging->used_ms = clock_ms();
    if (staging->used_ms - staging->opened_ms >= settings->changefeed.staging_max_lifetime_ms)
        disconnect(staging);
    if (staging->db)
        return WC_OK;
    staging->opened_ms = staging->used_ms;
    WC_TRY(state_open_staging(settings, &staging->db, err));
    staging->dialect = db_dialect(staging->db);
    log_debug("connected to the staging database");
    if (!staging->dialect->has_planner_settings)
        return WC_OK;
    /*
     * The staging table's statistics are always stale, and any plan but an index scan would read
     * the whole table for each page.
     */
    return db_run(staging->db,
                  "SELECT set_config('enable_seqscan', 'off', false), "
                  "set_config('enable_bitmapscan', 'off', false)",
                  NULL, NULL, err);
}

void
staging_idle(struct staging *staging)
{
    if (clock_ms() - staging->used_ms >= staging->settings->changefeed.staging_idle_time_ms)
        disconnect(staging);
}

enum wc_status
staging_open(const struct settings *settings, const struct source_id *source_id,
             struct staging **out, struct wc_error *err)
{
    struct staging *staging = wc_alloc(sizeof *staging);
    staging->settings = settings;
    staging->node = source_id_node(source_id, settings);
    if (db_open("target", settings->target, settings, &staging->target, err) != WC_OK ||
        staging_connect(staging, err) != WC_OK) {
        staging_close(staging);
        return err->status;
    }
    staging->schema = wc_strdup(db_own_schema(staging->db));
    *out = staging;
    return WC_OK;
}

void
staging_close(struct staging *staging)
{
    if (!staging)
        return;
    db_close(staging->db);
    db_close(staging->target);
    free(staging->schema);
    wc_buf_free(&staging->sql);
    free(staging);
}

enum wc_status
staging_create(struct staging *staging, const char *table, char *columns, struct wc_error *err)
{
    enum wc_status status = staging_connect(staging, err);
    if (status == WC_OK)
        status = own_table_create(staging->db, table, columns, err);
    free(columns);
    return status;
}

struct wc_buf *
staging_statement(struct staging *staging, const char *verb, const char *table)
{
    staging->sql.len = 0;
    wc_buf_puts(&staging->sql, verb);
    wc_buf_putc(&staging->sql, ' ');
    dialect_put_table(staging->dialect, staging->schema, table, &staging->sql);
    wc_buf_putc(&staging->sql, ' ');
    return &staging->sql;
}

void
staging_put(struct staging *staging, struct wc_bytes text)
{
    dialect_put_string(staging->dialect, text.len ? text : wc_bytes_of(""), &staging->sql);
}

void
staging_put_conflict(struct staging *staging, const char *key, const char *column)
{
    staging->dialect->put_on_conflict(key, column, &staging->sql);
}

enum wc_status
staging_run(struct staging *staging, struct wc_error *err)
{
    if (db_run(staging->db, wc_buf_text(&staging->sql), NULL, NULL, err) != WC_OK)
        return wc_context(err, "staging");
    return WC_OK;
}

enum wc_status
staging_query(struct staging *staging, db_row_fn take, void *context, struct wc_error *err)
{
    if (db_query(staging->db, wc_buf_text(&staging->sql), NULL, take, context, err) != WC_OK)
        return wc_context(err, "staging");
    return WC_OK;
}

enum wc_status
staging_list(struct staging *staging, struct string_list *values, struct wc_error *err)
{
    return staging_query(staging, add_first, values, err);
}
