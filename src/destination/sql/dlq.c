#include "dlq.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <strings.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/log.h"
#include "base/position.h"
#include "base/printable.h"
#include "postgres/pg.h"
#include "state/position_table.h"

enum { KEYS_AT_ONCE = 2000 };

char *
dlq_statement(const struct db *db, const struct settings *settings, const char *format, ...)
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
    own_table_put(db, settings->apply.dlq_table_name, &sql);
    wc_buf_puts(&sql, text + before + 1);
    free(text);
    return wc_buf_text(&sql);
}

enum wc_status
dlq_run(struct db *db, char *sql, const char *const *params, uint64_t *matched,
        struct wc_error *err)
{
    enum wc_status status = db_run(db, sql, params, matched, err);
    free(sql);
    return status;
}

enum wc_status
dlq_query(struct db *db, char *sql, const char *const *params, db_row_fn take, void *context,
          struct wc_error *err)
{
    enum wc_status status = db_query(db, sql, params, take, context, err);
    free(sql);
    return status;
}

enum wc_status
dlq_check(struct db *db, const struct settings *settings, struct wc_error *err)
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
dlq_create(struct connection *connection, struct wc_error *err)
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
        dialect->serial_key_type, text, text, text, text, text, text);
    enum wc_status status =
        own_table_create(connection->db, settings->apply.dlq_table_name, columns, err);
    free(columns);
    return status == WC_OK ? dlq_check(connection->db, settings, err) : status;
}

static enum wc_status
take_number(void *number, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    *(uint64_t *)number = strtoull((const char *)row[0].bytes.ptr, NULL, 10);
    return WC_OK;
}

enum wc_status
dlq_count(struct connection *connection, uint64_t *count, struct wc_error *err)
{
    const struct apply_config *config = connection->config;
    return dlq_query(connection->db,
                     dlq_statement(connection->db, config->settings,
                                   "SELECT count(*) FROM @ WHERE nodeid = %" PRId64, config->node),
                     NULL, take_number, count, err);
}

static enum wc_status
take_name(void *names, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    string_list_add(names, field_text(&row[0]));
    return WC_OK;
}

/* A queue is known by its columns, so it is found under any name. */
static enum wc_status
list_queues(struct db *db, struct string_list *names, struct wc_error *err)
{
    return db_query(db, db_dialect(db)->dlq_tables_sql, PG_PARAMS(db_own_schema(db)), take_name,
                    names, err);
}

/* candidate's settings name the queue. */
static enum wc_status
has_changes(struct db *db, const struct settings *candidate, int64_t node, uint64_t *found,
            struct wc_error *err)
{
    enum wc_status status = dlq_check(db, candidate, err);
    if (status != WC_OK)
        return status == WC_RETRY ? status : WC_OK;
    return dlq_query(
        db,
        dlq_statement(db, candidate, "SELECT 1 FROM @ WHERE nodeid = %" PRId64 " LIMIT 1", node),
        NULL, take_number, found, err);
}

static enum wc_status
refuse_second_dlq(const char *name, int64_t node, struct wc_error *err)
{
    struct wc_buf word = {0};
    shell_word_put(&word, name);
    wc_fail(err, WC_FAILED,
            "node %" PRId64 " has changes in the queue %s, which later ones must not overtake; "
            "empty it with walcap dlq retry or purge, or give --dlq-table-name %s",
            node, name, wc_buf_text(&word));
    wc_buf_free(&word);
    return WC_FAILED;
}

enum wc_status
dlq_of_node(struct db *db, const struct settings *settings, int64_t node, char **name,
            struct wc_error *err)
{
    struct string_list queues = {0};
    struct settings candidate = *settings;
    const char *chosen = settings->apply.dlq_table_name;
    enum wc_status status = list_queues(db, &queues, err);
    for (size_t i = 0; i < queues.count && status == WC_OK; i++) {
        uint64_t found = 0;
        candidate.apply.dlq_table_name = queues.items[i];
        /* Some engines fold the case of a table's name. */
        bool is_chosen = chosen && (db_dialect(db)->ignores_case ? strcasecmp : strcmp)(
                                       chosen, queues.items[i]) == 0;
        if (!is_chosen)
            status = has_changes(db, &candidate, node, &found, err);
        if (found && chosen)
            status = refuse_second_dlq(queues.items[i], node, err);
        else if (found)
            chosen = queues.items[i];
    }
    *name = status == WC_OK && chosen ? wc_strdup(chosen) : NULL;
    string_list_free(&queues);
    return status;
}

enum wc_status
dlq_add(struct connection *connection, struct item item, const char *cause, struct wc_error *err)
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
    entry_put_types(def, connection->mark, &texts[TYPES]);
    wc_buf_put_uint(&texts[UNIQUE], def->key_is_unique);
    wc_buf_put_uint(&texts[DIGEST], digest_of(record_key(record, KEY_BEFORE)));
    wc_buf_put_uint(&texts[NEW_DIGEST], digest_of(record_key(record, record_last_side(record))));

    const char *params[TEXTS + 5] = {
        [TEXTS] = lsn.text, def->schema, def->name, entry_op(record), NULL};
    for (size_t i = 0; i < TEXTS; i++)
        params[i] = wc_buf_text(&texts[i]);
    enum wc_status status = dlq_run(
        connection->db,
        dlq_statement(connection->db, config->settings,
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
        WC_TRY(dlq_query(connection->db,
                         dlq_statement(connection->db, config->settings,
                                       "SELECT table_schema, table_name, %s FROM @ "
                                       "WHERE nodeid = %" PRId64 " AND %s IN (%s)",
                                       columns[i], config->node, columns[i], keys),
                         NULL, take_found, finding, err));
    return WC_OK;
}

enum wc_status
dlq_find(struct connection *connection, struct items rows,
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
