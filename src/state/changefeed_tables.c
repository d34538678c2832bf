#include "changefeed_tables.h"

#include <inttypes.h>

#include "model/array_text.h"
#include "staging_sql.h"

/* How much is gathered for one statement. */
enum { STATEMENT_SIZE = 512 * 1024 };

/* Below what MySQL's planner will still look up by index. */
enum { KEYS_AT_ONCE = 2000 };

enum wc_status
changefeed_tables_create(struct staging *staging, struct wc_error *err)
{
    if (staging->has_tables)
        return WC_OK;
    const char *key = staging->dialect->key_text_type;
    const char *text = staging->dialect->long_text_type;
    const char *by_bytes = clause_or_none(staging->dialect->byte_order);
    WC_TRY(
        staging_create(staging, MARKS_TABLE,
                       wc_format("feed bigint NOT NULL, nodeid bigint NOT NULL, name %s NOT NULL, "
                                 "value %s NOT NULL, PRIMARY KEY (feed, name)",
                                 key, text),
                       err));
    WC_TRY(staging_create(staging, STAGED_TABLE,
                          wc_format("feed bigint NOT NULL, place %s%s NOT NULL, table_name %s NOT "
                                    "NULL, row_key %s NOT NULL, row_after %s NOT NULL, "
                                    "PRIMARY KEY (feed, place)",
                                    key, by_bytes, text, text, text),
                          err));
    WC_TRY(staging_create(staging, VERSIONS_TABLE,
                          wc_format("feed bigint NOT NULL, digest %s%s NOT NULL, updated %s%s NOT "
                                    "NULL, PRIMARY KEY (feed, digest)",
                                    key, by_bytes, key, by_bytes),
                          err));
    staging->has_tables = true;
    return WC_OK;
}

enum wc_status
changefeed_tables_list(struct staging *staging, struct string_list *names, struct wc_error *err)
{
    WC_TRY(changefeed_tables_create(staging, err));
    WC_TRY(staging_connect(staging, err));
    wc_buf_printf(staging_statement(staging, "SELECT value FROM", MARKS_TABLE),
                  "WHERE nodeid = %" PRId64 " AND name = 'name'", staging->node);
    return staging_list(staging, names, err);
}

enum wc_status
changefeed_tables_have_rows(struct staging *staging, const char *table, bool *found,
                            struct wc_error *err)
{
    struct wc_buf *sql = staging_statement(staging, "SELECT 1 FROM", table);
    wc_buf_puts(sql, "WHERE feed IN (SELECT feed FROM ");
    dialect_put_table(staging->dialect, staging->schema, MARKS_TABLE, sql);
    wc_buf_printf(sql, " WHERE nodeid = %" PRId64 ") LIMIT 1", staging->node);
    struct string_list rows = {0};
    enum wc_status status = staging_list(staging, &rows, err);
    *found = rows.count > 0;
    string_list_free(&rows);
    return status;
}

/* Appends the last two values of a row of VALUES, and closes it. */
static void
put_pair(struct staging *staging, struct text_pair pair)
{
    staging_put(staging, wc_bytes_of(pair.key));
    wc_buf_putc(&staging->sql, ',');
    staging_put(staging, wc_bytes_of(pair.value));
    wc_buf_putc(&staging->sql, ')');
}

enum wc_status
marks_table_read(struct staging *staging, int64_t feed, db_row_fn take, void *context,
                 struct wc_error *err)
{
    wc_buf_printf(staging_statement(staging, "SELECT name, value FROM", MARKS_TABLE),
                  "WHERE feed = %" PRId64, feed);
    return staging_query(staging, take, context, err);
}

enum wc_status
marks_table_write(struct staging *staging, int64_t feed, const struct text_pair *marks,
                  size_t count, struct wc_error *err)
{
    struct wc_buf *sql = staging_statement(staging, "INSERT INTO", MARKS_TABLE);
    wc_buf_puts(sql, "(feed, nodeid, name, value) VALUES");
    for (size_t i = 0; i < count; i++) {
        wc_buf_printf(sql, "%s (%" PRId64 ", %" PRId64 ", ", i ? "," : "", feed, staging->node);
        put_pair(staging, marks[i]);
    }
    staging_put_conflict(staging, "feed, name", "value");
    return staging_run(staging, err);
}

#define STAGED_COLUMNS "(feed, place, table_name, row_key, row_after) "

static enum wc_status
insert_values(struct staging *staging, int64_t feed, struct fields *rows, staged_take_fn take,
              struct wc_error *err)
{
    struct wc_buf *sql = staging_statement(staging, "INSERT INTO", STAGED_TABLE);
    const char *before = STAGED_COLUMNS "VALUES (";
    while (fields_remain(rows) && sql->len < STATEMENT_SIZE) {
        struct wc_bytes texts[STAGED_TEXTS];
        take(rows, texts);
        wc_buf_puts(sql, before);
        wc_buf_put_int(sql, feed);
        for (size_t i = 0; i < STAGED_TEXTS; i++) {
            wc_buf_putc(sql, ',');
            staging_put(staging, texts[i]);
        }
        wc_buf_putc(sql, ')');
        before = ",(";
    }
    staging_put_conflict(staging, "feed, place", NULL);
    return staging_run(staging, err);
}

/* PostgreSQL takes about as long to parse a row of VALUES as to insert it. */
static enum wc_status
insert_arrays(struct staging *staging, int64_t feed, struct fields *rows, staged_take_fn take,
              struct wc_error *err)
{
    struct wc_buf arrays[STAGED_TEXTS] = {0};
    for (size_t all = rows->rest.len;
         fields_remain(rows) && all - rows->rest.len < STATEMENT_SIZE;) {
        struct wc_bytes texts[STAGED_TEXTS];
        take(rows, texts);
        for (size_t i = 0; i < STAGED_TEXTS; i++) {
            wc_buf_putc(&arrays[i], arrays[i].len ? ',' : '{');
            array_put_quoted(texts[i], &arrays[i]);
        }
    }
    const char *params[STAGED_TEXTS + 1] = {0};
    for (size_t i = 0; i < STAGED_TEXTS; i++) {
        wc_buf_putc(&arrays[i], '}');
        params[i] = wc_buf_text(&arrays[i]);
    }
    wc_buf_printf(staging_statement(staging, "INSERT INTO", STAGED_TABLE),
                  STAGED_COLUMNS "SELECT %" PRId64
                                 ", * FROM unnest($1::text[], $2::text[], $3::text[], $4::text[])",
                  feed);
    staging_put_conflict(staging, "feed, place", NULL);
    enum wc_status status = db_run(staging->db, wc_buf_text(&staging->sql), params, NULL, err);
    for (size_t i = 0; i < STAGED_TEXTS; i++)
        wc_buf_free(&arrays[i]);
    return status == WC_OK ? WC_OK : wc_context(err, "staging");
}

enum wc_status
staged_table_insert(struct staging *staging, int64_t feed, struct fields rows, staged_take_fn take,
                    struct wc_error *err)
{
    while (fields_remain(&rows))
        WC_TRY(staging->dialect->loads_in_bulk ? insert_arrays(staging, feed, &rows, take, err)
                                               : insert_values(staging, feed, &rows, take, err));
    return WC_OK;
}

static struct wc_buf *
statement_on(struct staging *staging, const char *verb, struct staged_range range)
{
    struct wc_buf *sql = staging_statement(staging, verb, STAGED_TABLE);
    wc_buf_printf(sql, "WHERE feed = %" PRId64 " AND place > ", range.feed);
    staging_put(staging, wc_bytes_of(range.after));
    wc_buf_puts(sql, " AND place < ");
    staging_put(staging, wc_bytes_of(range.before));
    return sql;
}

enum wc_status
staged_table_read(struct staging *staging, struct staged_range range, size_t most, db_row_fn take,
                  void *context, struct wc_error *err)
{
    wc_buf_printf(statement_on(staging, "SELECT place, table_name, row_key, row_after FROM", range),
                  " ORDER BY place LIMIT %zu", most);
    return staging_query(staging, take, context, err);
}

enum wc_status
staged_table_find_place(struct staging *staging, struct staged_range range, int skipped,
                        struct string_list *places, struct wc_error *err)
{
    wc_buf_printf(statement_on(staging, "SELECT place FROM", range),
                  " ORDER BY place LIMIT 1 OFFSET %d", skipped);
    return staging_list(staging, places, err);
}

enum wc_status
staged_table_remove(struct staging *staging, struct staged_range range, struct wc_error *err)
{
    statement_on(staging, "DELETE FROM", range);
    return staging_run(staging, err);
}

enum wc_status
versions_table_read(struct staging *staging, int64_t feed, const char *const *digests, size_t count,
                    db_row_fn take, void *context, struct wc_error *err)
{
    for (size_t next = 0; next < count;) {
        struct wc_buf *sql =
            staging_statement(staging, "SELECT digest, updated FROM", VERSIONS_TABLE);
        wc_buf_printf(sql, "WHERE feed = %" PRId64 " AND digest IN (", feed);
        for (int keys = 0; next < count && keys < KEYS_AT_ONCE; keys++, next++) {
            wc_buf_put(sql, ",", keys > 0);
            staging_put(staging, wc_bytes_of(digests[next]));
        }
        wc_buf_putc(sql, ')');
        WC_TRY(staging_query(staging, take, context, err));
    }
    return WC_OK;
}

enum wc_status
versions_table_write(struct staging *staging, int64_t feed, const struct text_pair *versions,
                     size_t count, struct wc_error *err)
{
    for (size_t next = 0; next < count;) {
        struct wc_buf *sql = staging_statement(staging, "INSERT INTO", VERSIONS_TABLE);
        const char *before = "(feed, digest, updated) VALUES (";
        for (; next < count && sql->len < STATEMENT_SIZE; next++) {
            wc_buf_puts(sql, before);
            wc_buf_put_int(sql, feed);
            wc_buf_putc(sql, ',');
            put_pair(staging, versions[next]);
            before = ",(";
        }
        staging_put_conflict(staging, "feed, digest", "updated");
        WC_TRY(staging_run(staging, err));
    }
    return WC_OK;
}

enum wc_status
versions_table_remove(struct staging *staging, int64_t feed, const char *last, struct wc_error *err)
{
    wc_buf_printf(staging_statement(staging, "DELETE FROM", VERSIONS_TABLE),
                  "WHERE feed = %" PRId64 " AND updated <= '%s'", feed, last);
    return staging_run(staging, err);
}
