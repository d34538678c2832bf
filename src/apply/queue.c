#include "queue.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "walcap/clock.h"
#include "walcap/ledger.h"
#include "walcap/log.h"
#include "walcap/pg.h"
#include "walcap/position.h"
#include "walcap/printable.h"

enum { KEYS_AT_ONCE = 2000 };

char *
queue_statement(const struct db *db, const struct settings *settings, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&text, format, arguments) < 0)
        abort();
    va_end(arguments);

    struct wc_buf sql = {0};
    size_t before = strcspn(text, "@");
    wc_buf_put(&sql, text, before);
    ledger_put_table(db, settings->apply.dlq_table_name, &sql);
    wc_buf_puts(&sql, text + before + 1);
    free(text);
    return wc_buf_text(&sql);
}

enum wc_status
queue_run(struct db *db, char *sql, const char *const *params, uint64_t *matched,
          struct wc_error *err)
{
    enum wc_status status = db_run(db, sql, params, matched, err);
    free(sql);
    return status;
}

enum wc_status
queue_query(struct db *db, char *sql, const char *const *params, db_row_fn take, void *context,
            struct wc_error *err)
{
    enum wc_status status = db_query(db, sql, params, take, context, err);
    free(sql);
    return status;
}

enum wc_status
queue_check(struct db *db, const struct settings *settings, struct wc_error *err)
{
    const char *name = settings->apply.dlq_table_name;
    struct table_def *table;
    WC_TRY(db_describe(db, db_own_schema(db), name, &table, err));
    bool is_ours =
        table_def_find(table, "key_digest") >= 0 && table_def_find(table, "column_types") >= 0;
    table_def_free(table);
    return is_ours ? WC_OK
                   : wc_fail(err, WC_FAILED,
                             "the target's table %s is not a queue that walcap made; give "
                             "--dlq-table-name a name that is free, and walcap makes the table",
                             name);
}

/* The two unique constraints are the one way to ask every engine for an index. */
enum wc_status
queue_create(struct connection *connection, struct wc_error *err)
{
    const struct settings *settings = connection->config->settings;
    const struct dialect *dialect = db_dialect(connection->db);
    const char *text = dialect->long_text_type;
    char *columns = wc_format(
        "id %s, nodeid bigint NOT NULL, queued_at varchar(32) NOT NULL, lsn varchar(17) NOT NULL, "
        "table_schema %s NOT NULL, table_name %s NOT NULL, op varchar(16) NOT NULL, "
        "row_key %s NOT NULL, row_values %s NOT NULL, error %s NOT NULL, "
        "column_types %s NOT NULL, key_is_unique integer NOT NULL, key_digest bigint NOT NULL, "
        "new_key_digest bigint NOT NULL, UNIQUE (key_digest, id), UNIQUE (new_key_digest, id)",
        db_pg(connection->db)              ? "bigserial PRIMARY KEY"
        : dialect->engine == ENGINE_SQLITE ? "integer PRIMARY KEY AUTOINCREMENT"
                                           : "bigint AUTO_INCREMENT PRIMARY KEY",
        text, text, text, text, text, text);
    enum wc_status status =
        ledger_create_table(connection->db, settings->apply.dlq_table_name, columns, err);
    free(columns);
    return status == WC_OK ? queue_check(connection->db, settings, err) : status;
}

static enum wc_status
take_number(void *number, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    *(uint64_t *)number = strtoull((const char *)row[0].bytes.ptr, NULL, 10);
    return WC_OK;
}

enum wc_status
queue_count(struct connection *connection, uint64_t *count, struct wc_error *err)
{
    const struct apply_config *config = connection->config;
    return queue_query(connection->db,
                       queue_statement(connection->db, config->settings,
                                       "SELECT count(*) FROM @ WHERE nodeid = %" PRId64,
                                       config->node),
                       NULL, take_number, count, err);
}

enum wc_status
queue_add(struct connection *connection, struct item item, const char *cause, struct wc_error *err)
{
    enum { TIME, KEY, ROW, ERROR, TYPES, UNIQUE, DIGEST, NEW_DIGEST, TEXTS };
    const struct apply_config *config = connection->config;
    const struct record *record = item.record;
    const struct table_def *def = record->of.table->def;
    struct position_text lsn = lsn_name(item.commit->transaction.lsn);
    struct wc_buf texts[TEXTS] = {0};
    wf_rfc3339_print(clock_pg_micros(), &texts[TIME]);
    entry_put_key(record, &texts[KEY]);
    entry_put_row(record, &texts[ROW]);
    printable_put_line(&texts[ERROR], cause ? cause : "an earlier change of this row is queued");
    entry_put_types(def, &texts[TYPES]);
    wc_buf_put_uint(&texts[UNIQUE], def->key_is_unique);
    wc_buf_put_uint(&texts[DIGEST], digest_of(record_key(record, KEY_BEFORE)));
    wc_buf_put_uint(&texts[NEW_DIGEST], digest_of(record_key(record, record_last_side(record))));

    const char *params[TEXTS + 5] = {
        [TEXTS] = lsn.text, def->schema, def->name, entry_op(record), NULL};
    for (size_t i = 0; i < TEXTS; i++)
        params[i] = wc_buf_text(&texts[i]);
    enum wc_status status = queue_run(
        connection->db,
        queue_statement(connection->db, config->settings,
                        "INSERT INTO @ (nodeid, queued_at, row_key, row_values, error, "
                        "column_types, key_is_unique, key_digest, new_key_digest, lsn, "
                        "table_schema, table_name, op) "
                        "VALUES (%" PRId64 ", $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
                        config->node),
        params, NULL, err);
    if (status == WC_OK) {
        texts[KEY].len = 0;
        record_describe(record, &texts[KEY]);
        log_write(cause ? LOG_WARNING : LOG_DEBUG, "queueing the %s in %s: %s",
                  wc_buf_text(&texts[KEY]), record->of.table->log_name, params[ERROR]);
    }
    for (size_t i = 0; i < TEXTS; i++)
        wc_buf_free(&texts[i]);
    return status == WC_OK ? WC_OK : wc_context(err, "cannot queue it");
}

struct finding {
    void (*found)(void *context, struct row_name name);
    void *context;
};

static enum wc_status
take_found(void *context, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    const struct finding *finding = context;
    uint64_t table = digest_of_name((const char *)row[0].bytes.ptr, (const char *)row[1].bytes.ptr);
    uint64_t key = strtoull((const char *)row[2].bytes.ptr, NULL, 10);
    finding->found(finding->context, (struct row_name){table, key});
    return WC_OK;
}

static enum wc_status
find_keys(struct connection *connection, const char *keys, struct finding *finding,
          struct wc_error *err)
{
    static const char *const columns[] = {"key_digest", "new_key_digest"};
    const struct apply_config *config = connection->config;
    for (size_t i = 0; i < ARRAY_LEN(columns); i++)
        WC_TRY(queue_query(connection->db,
                           queue_statement(connection->db, config->settings,
                                           "SELECT table_schema, table_name, %s FROM @ "
                                           "WHERE nodeid = %" PRId64 " AND %s IN (%s)",
                                           columns[i], config->node, columns[i], keys),
                           NULL, take_found, finding, err));
    return WC_OK;
}

enum wc_status
queue_find(struct connection *connection, struct items rows,
           void (*found)(void *context, struct row_name name), void *context, struct wc_error *err)
{
    struct wc_buf keys = {0};
    enum wc_status status = WC_OK;
    for (size_t i = 0; i < rows.count && status == WC_OK; i++) {
        const struct record *record = rows.at[i].record;
        for (enum key_side side = KEY_BEFORE;
             record->of.table->def->key_count > 0 && side <= record_last_side(record); side++) {
            wc_buf_putc(&keys, ',');
            wc_buf_put_uint(&keys, digest_of(record_key(record, side)));
        }
        if (keys.len > 0 && (i + 1 == rows.count || (i + 1) % KEYS_AT_ONCE == 0)) {
            status = find_keys(connection, wc_buf_text(&keys) + 1,
                               &(struct finding){found, context}, err);
            keys.len = 0;
        }
    }
    wc_buf_free(&keys);
    return status;
}

static enum wc_status
forget_table(struct db *db, const struct settings *settings, int64_t node,
             const struct table_def *table, struct wc_error *err)
{
    uint64_t dropped = 0;
    WC_TRY(queue_run(db,
                     queue_statement(db, settings,
                                     "DELETE FROM @ WHERE nodeid = %" PRId64
                                     " AND table_schema = $1 AND table_name = $2",
                                     node),
                     PG_PARAMS(table->schema, table->name), &dropped, err));
    if (dropped > 0)
        log_info("%" PRIu64 " queued changes of %s.%s go with its rows", dropped, table->schema,
                 table->name);
    return WC_OK;
}

enum wc_status
dlq_forget_table(struct db *db, const struct settings *settings, int64_t node,
                 const struct table_def *table, struct wc_error *err)
{
    enum wc_status status =
        settings->apply.dlq_table_name ? queue_check(db, settings, err) : WC_MISSING;
    if (status != WC_OK)
        return status == WC_MISSING ? WC_OK : status;
    return forget_table(db, settings, node, table, err);
}

enum wc_status
queue_follow(struct connection *connection, const struct record *event, struct wc_error *err)
{
    const struct apply_config *config = connection->config;
    size_t count;
    const union table_ref *tables = record_tables(event, &count);
    if (event->op == CHANGE_TRUNCATE) {
        for (size_t i = 0; i < count; i++)
            WC_TRY(forget_table(connection->db, config->settings, config->node,
                                tables[i].table->def, err));
        return WC_OK;
    }
    const struct table_def *before = tables[0].table ? tables[0].table->def : NULL;
    const struct table_def *after = tables[1].table ? tables[1].table->def : NULL;
    if (before && !after)
        return forget_table(connection->db, config->settings, config->node, before, err);
    if (!before || tables[0].table->name_digest == tables[1].table->name_digest)
        return WC_OK;
    return queue_run(
        connection->db,
        queue_statement(connection->db, config->settings,
                        "UPDATE @ SET table_schema = $1, table_name = $2 WHERE "
                        "nodeid = %" PRId64 " AND table_schema = $3 AND table_name = $4",
                        config->node),
        PG_PARAMS(after->schema, after->name, before->schema, before->name), NULL, err);
}
