#include "dlq_table.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>

#include "own_table.h"
#include "postgres/pg.h"

/* The format's "@" stands for the queue's table. The caller frees the statement. */
WC_PRINTF(2, 3)
static char *
statement(struct dlq_table dlq, const char *format, ...)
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
    own_table_put(dlq.db, dlq.name, &sql);
    wc_buf_puts(&sql, text + before + 1);
    free(text);
    return wc_buf_text(&sql);
}

/* As db_run, but it frees sql. */
static enum wc_status
run(struct dlq_table dlq, char *sql, const char *const *params, uint64_t *matched,
    struct wc_error *err)
{
    enum wc_status status = db_run(dlq.db, sql, params, matched, err);
    free(sql);
    return status;
}

/* As db_query, but it frees sql. */
static enum wc_status
query(struct dlq_table dlq, char *sql, const char *const *params, db_row_fn take, void *context,
      struct wc_error *err)
{
    enum wc_status status = db_query(dlq.db, sql, params, take, context, err);
    free(sql);
    return status;
}

struct condition {
    char text[80];
};

static struct condition
condition_of(struct dlq_filter filter)
{
    struct condition condition = {"1 = 1"};
    char *end = condition.text + strlen(condition.text);
    const char *limit = condition.text + sizeof condition.text;
    if (filter.node >= 0)
        end += snprintf(end, (size_t)(limit - end), " AND nodeid = %" PRId64, filter.node);
    if (filter.id > 0)
        snprintf(end, (size_t)(limit - end), " AND id = %" PRId64, filter.id);
    return condition;
}

static enum wc_status
take_number(void *number, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    *(uint64_t *)number = strtoull((const char *)row[0].bytes.ptr, NULL, 10);
    return WC_OK;
}

static enum wc_status
take_name(void *names, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    string_list_add(names, (const char *)row[0].bytes.ptr);
    return WC_OK;
}

/* A queue is known by its columns, so it is found under any name. */
enum wc_status
dlq_tables_list(struct db *db, struct string_list *names, struct wc_error *err)
{
    return db_query(db, db_dialect(db)->dlq_tables_sql, PG_PARAMS(db_own_schema(db)), take_name,
                    names, err);
}

enum wc_status
dlq_table_check(struct dlq_table dlq, struct wc_error *err)
{
    struct table_def *table;
    WC_TRY(db_describe(dlq.db, db_own_schema(dlq.db), dlq.name, &table, err));
    bool is_ours =
        table_def_find(table, "key_digest") >= 0 && table_def_find(table, "column_types") >= 0;
    table_def_free(table);
    return is_ours ? WC_OK
                   : wc_fail(err, WC_FAILED,
                             "the target's table %s is not a queue that walcap made; give "
                             "--dlq-table-name a name that is free, and walcap makes the table",
                             dlq.name);
}

enum wc_status
dlq_table_create(struct dlq_table dlq, struct wc_error *err)
{
    const struct dialect *dialect = db_dialect(dlq.db);
    const char *text = dialect->long_text_type;
    /* The two unique constraints are the one way to ask every engine for an index. */
    char *columns = wc_format(
        "id %s, nodeid bigint NOT NULL, queued_at varchar(32) NOT NULL, lsn varchar(17) NOT NULL, "
        "table_schema %s NOT NULL, table_name %s NOT NULL, op varchar(16) NOT NULL, "
        "row_key %s NOT NULL, row_values %s NOT NULL, error %s NOT NULL, "
        "column_types %s NOT NULL, key_is_unique integer NOT NULL, key_digest bigint NOT NULL, "
        "new_key_digest bigint NOT NULL, UNIQUE (key_digest, id), UNIQUE (new_key_digest, id)",
        dialect->serial_key_type, text, text, text, text, text, text);
    enum wc_status status = own_table_create(dlq.db, dlq.name, columns, err);
    free(columns);
    return status == WC_OK ? dlq_table_check(dlq, err) : status;
}

enum wc_status
dlq_table_count(struct dlq_table dlq, int64_t node, uint64_t *count, struct wc_error *err)
{
    return query(dlq, statement(dlq, "SELECT count(*) FROM @ WHERE nodeid = %" PRId64, node), NULL,
                 take_number, count, err);
}

enum wc_status
dlq_table_has_node(struct dlq_table dlq, int64_t node, bool *found, struct wc_error *err)
{
    uint64_t one = 0;
    *found = false;
    enum wc_status status = dlq_table_check(dlq, err);
    if (status != WC_OK)
        return status == WC_RETRY ? status : WC_OK;
    WC_TRY(query(dlq, statement(dlq, "SELECT 1 FROM @ WHERE nodeid = %" PRId64 " LIMIT 1", node),
                 NULL, take_number, &one, err));
    *found = one > 0;
    return WC_OK;
}

enum wc_status
dlq_table_add(struct dlq_table dlq, int64_t node, const struct dlq_row *row, struct wc_error *err)
{
    return run(dlq,
               statement(dlq,
                         "INSERT INTO @ (nodeid, queued_at, row_key, row_values, error, "
                         "column_types, key_is_unique, key_digest, new_key_digest, lsn, "
                         "table_schema, table_name, op) "
                         "VALUES (%" PRId64 ", $1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)",
                         node),
               PG_PARAMS(row->queued_at, row->key, row->values, row->error, row->types,
                         row->key_is_unique, row->key_digest, row->new_key_digest, row->lsn,
                         row->schema, row->table, row->op),
               NULL, err);
}

enum wc_status
dlq_table_rewrite(struct dlq_table dlq, int64_t id, const struct dlq_row *row, struct wc_error *err)
{
    return run(
        dlq,
        statement(dlq,
                  "UPDATE @ SET row_key = $1, row_values = $2, column_types = $3, "
                  "key_is_unique = $4, key_digest = $5, new_key_digest = $6 WHERE id = %" PRId64,
                  id),
        PG_PARAMS(row->key, row->values, row->types, row->key_is_unique, row->key_digest,
                  row->new_key_digest),
        NULL, err);
}

enum wc_status
dlq_table_set_error(struct dlq_table dlq, int64_t id, const char *error, struct wc_error *err)
{
    return run(dlq, statement(dlq, "UPDATE @ SET error = $1 WHERE id = %" PRId64, id),
               PG_PARAMS(error), NULL, err);
}

enum wc_status
dlq_table_rename(struct dlq_table dlq, int64_t node, const struct table_def *before,
                 const struct table_def *after, struct wc_error *err)
{
    return run(dlq,
               statement(dlq,
                         "UPDATE @ SET table_schema = $1, table_name = $2 WHERE "
                         "nodeid = %" PRId64 " AND table_schema = $3 AND table_name = $4",
                         node),
               PG_PARAMS(after->schema, after->name, before->schema, before->name), NULL, err);
}

enum wc_status
dlq_table_find_keys(struct dlq_table dlq, int64_t node, const char *digests, db_row_fn take,
                    void *context, struct wc_error *err)
{
    static const char *const columns[] = {"key_digest", "new_key_digest"};
    for (size_t i = 0; i < ARRAY_LEN(columns); i++)
        WC_TRY(query(dlq,
                     statement(dlq,
                               "SELECT table_schema, table_name, %s FROM @ "
                               "WHERE nodeid = %" PRId64 " AND %s IN (%s)",
                               columns[i], node, columns[i], digests),
                     NULL, take, context, err));
    return WC_OK;
}

enum wc_status
dlq_table_read_keys(struct dlq_table dlq, int64_t id, db_row_fn take, void *context,
                    struct wc_error *err)
{
    return query(
        dlq,
        statement(dlq,
                  "SELECT id, key_digest, new_key_digest, nodeid, table_schema, table_name "
                  "FROM @ WHERE id = %" PRId64,
                  id),
        NULL, take, context, err);
}

enum wc_status
dlq_table_read_by_key(struct dlq_table dlq, int64_t node, const char *schema, const char *table,
                      uint64_t digest, size_t most, db_row_fn take, void *context,
                      struct wc_error *err)
{
    return query(dlq,
                 statement(dlq,
                           "SELECT id, key_digest, new_key_digest FROM @ WHERE nodeid = %" PRId64
                           " AND table_schema = $1 AND table_name = $2 AND (key_digest = %" PRIu64
                           " OR new_key_digest = %" PRIu64 ") LIMIT %zu",
                           node, digest, digest, most),
                 PG_PARAMS(schema, table), take, context, err);
}

enum wc_status
dlq_table_read_by_table(struct dlq_table dlq, int64_t node, const struct table_def *table,
                        int64_t after, int most, db_row_fn take, void *context,
                        struct wc_error *err)
{
    return query(dlq,
                 statement(dlq,
                           "SELECT row_key, row_values, column_types, id, op, key_is_unique, "
                           "key_digest, new_key_digest FROM @ WHERE nodeid = %" PRId64
                           " AND table_schema = $1 AND table_name = $2 AND id > %" PRId64
                           " ORDER BY id LIMIT %d",
                           node, after, most),
                 PG_PARAMS(table->schema, table->name), take, context, err);
}

enum wc_status
dlq_table_read_by_ids(struct dlq_table dlq, const char *ids, db_row_fn take, void *context,
                      struct wc_error *err)
{
    return query(dlq,
                 statement(dlq,
                           "SELECT op, row_key, row_values, column_types, "
                           "key_is_unique FROM @ WHERE id IN (%s) ORDER BY id",
                           ids),
                 NULL, take, context, err);
}

enum wc_status
dlq_table_read(struct dlq_table dlq, struct dlq_filter filter, db_row_fn take, void *context,
               struct wc_error *err)
{
    return query(dlq,
                 statement(dlq,
                           "SELECT id, nodeid, queued_at, lsn, table_schema, "
                           "table_name, op, row_key, row_values, error FROM @ "
                           "WHERE %s ORDER BY id",
                           condition_of(filter).text),
                 NULL, take, context, err);
}

enum wc_status
dlq_table_read_ids(struct dlq_table dlq, struct dlq_filter filter, int64_t after, int most,
                   db_row_fn take, void *context, struct wc_error *err)
{
    return query(dlq,
                 statement(dlq,
                           "SELECT id, column_types FROM @ WHERE %s AND id > %" PRId64
                           " ORDER BY id LIMIT %d",
                           condition_of(filter).text, after, most),
                 NULL, take, context, err);
}

enum wc_status
dlq_table_remove(struct dlq_table dlq, struct dlq_filter filter, uint64_t *removed,
                 struct wc_error *err)
{
    return run(dlq, statement(dlq, "DELETE FROM @ WHERE %s", condition_of(filter).text), NULL,
               removed, err);
}

enum wc_status
dlq_table_remove_by_ids(struct dlq_table dlq, const char *ids, uint64_t *removed,
                        struct wc_error *err)
{
    return run(dlq, statement(dlq, "DELETE FROM @ WHERE id IN (%s)", ids), NULL, removed, err);
}

enum wc_status
dlq_table_remove_by_table(struct dlq_table dlq, int64_t node, const struct table_def *table,
                          uint64_t *removed, struct wc_error *err)
{
    return run(dlq,
               statement(dlq,
                         "DELETE FROM @ WHERE nodeid = %" PRId64
                         " AND table_schema = $1 AND table_name = $2",
                         node),
               PG_PARAMS(table->schema, table->name), removed, err);
}
