/* A connection to PostgreSQL or CockroachDB: statements, transactions and COPY. */
#include "connection.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "dialect.h"
#include "session.h"

/*
 * A prepared plan outlives the sizes that it was made for, so one that scans a small table would
 * go on scanning it once it is large.
 */
#define PLANNER_SQL(allow)                                                                         \
    "SET LOCAL enable_seqscan = " allow "; SET LOCAL enable_hashjoin = " allow ";"                 \
    "SET LOCAL enable_mergejoin = " allow

/* A pipeline takes one statement at a time. */
static const char *const BEGIN_STATEMENTS[] = {"BEGIN", "SET LOCAL enable_seqscan = off",
                                               "SET LOCAL enable_hashjoin = off",
                                               "SET LOCAL enable_mergejoin = off"};

/* A pipeline prepares those too, and in a smaller cache they would push the writes out. */
enum { LEAST_STATEMENTS_TO_PIPELINE = 32 };

static void
advise_on_read_only(const struct postgresql *self, struct wc_error *err)
{
    struct wc_buf who = {0};
    put_identifier(PQuser(self->pg.conn), &who);
    wc_buf_puts(&who, " IN DATABASE ");
    put_identifier(PQdb(self->pg.conn), &who);
    wc_remedy(err,
              "if it is no standby and walcap is to write there, run: BEGIN READ WRITE; ALTER "
              "ROLE %s SET default_transaction_read_only = off; COMMIT",
              wc_buf_text(&who));
    wc_buf_free(&who);
}

/* Classifies a failure: WC_REJECTED if a row caused it. Notes when the connection is lost. */
static enum wc_status
judge(struct postgresql *self, enum wc_status status, struct wc_error *err)
{
    /* Bad data, a constraint, a view's check, a generated column, a size limit, a trigger. */
    static const char *const of_a_row[] = {"22", "23", "44", "428C9", "54000", "P0"};
    if (status == WC_OK)
        return WC_OK;
    const char *sqlstate = self->pg.sqlstate;
    for (size_t i = 0; i < ARRAY_LEN(of_a_row); i++)
        if (has_prefix(sqlstate, of_a_row[i]))
            status = WC_REJECTED;
    /* A server that has become a standby: its name may lead to the new primary next time. */
    bool is_read_only = has_prefix(sqlstate, "25006");
    if (is_read_only || has_prefix(sqlstate, "55P03"))
        status = WC_RETRY;
    if (is_read_only)
        advise_on_read_only(self, err);
    self->db.lost |= is_read_only || (status == WC_RETRY && !*sqlstate) ||
                     PQstatus(self->pg.conn) == CONNECTION_BAD;
    return err->status = status;
}

static enum wc_status
fail_lost(struct postgresql *self, struct wc_error *err)
{
    self->db.lost = true;
    return pg_fail_lost(&self->pg, err);
}

static enum wc_status
finish(struct postgresql *self, size_t *matched, struct wc_error *err)
{
    PGresult *result;
    WC_TRY(judge(self, pg_finish(&self->pg, &result, err), err));
    if (matched)
        *matched += strtoull(PQcmdTuples(result), NULL, 10);
    PQclear(result);
    return WC_OK;
}

/* Whatever is not queued comes after this. */
enum wc_status
postgresql_settle(struct db *db, struct wc_error *err)
{
    struct postgresql *self = self_of(db);
    return judge(self, statement_pipeline_settle(&self->pipeline, db, err), err);
}

static enum wc_status
take_result(const PGresult *result, struct wc_buf *fields, db_row_fn take, void *context,
            struct wc_error *err)
{
    int count = PQnfields(result);
    struct wf_datum *row = (void *)wc_buf_reserve(fields, (size_t)count * sizeof *row);
    for (int i = 0; i < count; i++)
        row[i] = (struct wf_datum){
            {(const uint8_t *)PQgetvalue(result, 0, i), (size_t)PQgetlength(result, 0, i)},
            PQgetisnull(result, 0, i) ? WF_NULL : WF_TEXT};
    return take(context, row, err);
}

/* Once take has failed, the remaining rows are dropped. */
static enum wc_status
stream_rows(struct postgresql *self, db_row_fn take, void *context, struct wc_error *err)
{
    struct pg *pg = &self->pg;
    struct wc_buf fields = {0};
    struct wc_error later;
    enum wc_status taken = WC_OK;
    PQsetSingleRowMode(pg->conn);
    pg->sqlstate[0] = '\0';
    enum wc_status status = pg_flush(pg, err);
    PGresult *result = NULL;
    while (status == WC_OK) {
        if (PQisBusy(pg->conn)) {
            status = pg_await_input(pg, taken == WC_OK ? err : &later);
            continue;
        }
        result = PQgetResult(pg->conn);
        if (PQresultStatus(result) != PGRES_SINGLE_TUPLE)
            break;
        if (taken == WC_OK)
            taken = take_result(result, &fields, take, context, err);
        PQclear(result);
    }
    wc_buf_free(&fields);
    err = taken == WC_OK ? err : &later;
    if (status == WC_OK)
        status = pg_finish_from(pg, result, NULL, err);
    status = judge(self, status, err);
    return taken == WC_OK ? status : taken;
}

/* sql is NULL unless the statement can be run again as it is. */
static enum wc_status
consult_dialect(struct db *db, enum wc_status status, const char *sql, struct wc_error *err)
{
    if (status == WC_OK || db->lost || !db->dialect->handle_failure)
        return status;
    return db->dialect->handle_failure(db, db->pg->sqlstate, sql, err);
}

enum wc_status
postgresql_run_once(struct db *db, const char *sql, const char *const *params, db_row_fn take,
                    void *context, uint64_t *matched, struct wc_error *err)
{
    struct postgresql *self = self_of(db);
    log_trace("to the %s: %s", db->label, sql);
    WC_TRY(postgresql_settle(db, err));
    int count = 0;
    size_t size = strlen(sql);
    while (params && params[count])
        size += strlen(params[count++]);
    pg_before_send(&self->pg, size);
    int sent = params ? PQsendQueryParams(self->pg.conn, sql, count, NULL, params, NULL, NULL, 0)
                      : PQsendQuery(self->pg.conn, sql);
    pg_after_send(&self->pg);
    if (!sent)
        return fail_lost(self, err);
    if (take)
        return stream_rows(self, take, context, err);
    size_t rows = 0;
    WC_TRY(finish(self, &rows, err));
    if (matched)
        *matched = rows;
    return WC_OK;
}

enum wc_status
postgresql_run(struct db *db, const char *sql, const char *const *params, db_row_fn take,
               void *context, uint64_t *matched, struct wc_error *err)
{
    enum wc_status status = postgresql_run_once(db, sql, params, take, context, matched, err);
    return consult_dialect(db, status, params || take || matched ? NULL : sql, err);
}

void
postgresql_free_statement(struct db *db, void *name)
{
    wc_buf_printf(&self_of(db)->deallocations, "DEALLOCATE %s;", (char *)name);
    free(name);
}

static enum wc_status
prepare(struct postgresql *self, const char **name, struct wc_error *err)
{
    struct db *db = &self->db;
    *name = statements_find(db, wc_buf_bytes(&db->sql));
    if (*name)
        return WC_OK;
    WC_TRY(postgresql_settle(db, err));
    statements_trim(db, db->statement_limit - 1);
    if (self->deallocations.len > 0) {
        const char *sql = wc_buf_text(&self->deallocations);
        self->deallocations.len = 0;
        WC_TRY(db_run(db, sql, NULL, NULL, err));
    }
    char *made = wc_format("walcap_%llu", (unsigned long long)++self->statements_made);
    enum wc_status status = PQsendPrepare(self->pg.conn, made, wc_buf_text(&db->sql), 0, NULL)
                                ? finish(self, NULL, err)
                                : fail_lost(self, err);
    if (status != WC_OK) {
        free(made);
        return status;
    }
    statements_add(db, wc_buf_bytes(&db->sql), made);
    *name = made;
    return WC_OK;
}

enum wc_status
postgresql_execute(struct db *db, const struct execution *execution, size_t *matched,
                   struct wc_error *err)
{
    const struct wc_buf *params = execution->params;
    size_t count = execution->param_count;
    struct postgresql *self = self_of(db);
    const char *sql = wc_buf_text(&db->sql);
    log_trace("to the %s: %s", db->label, sql);
    const char *name = NULL;
    if (db->statement_limit > 0 && !execution->plans_anew)
        WC_TRY(prepare(self, &name, err));
    size_t queued = execution->queued_rows;
    if (queued == 0)
        WC_TRY(postgresql_settle(db, err));
    else if (!statement_pipeline_expect(&self->pipeline, db,
                                        execution->matches_any ? ANY_ROWS : queued))
        return fail_lost(self, err);

    const char **values = wc_alloc(count * sizeof *values);
    int *lengths = wc_alloc(2 * count * sizeof *lengths);
    int *formats = lengths + count;
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        values[i] = (const char *)params[i].ptr;
        lengths[i] = (int)params[i].len;
        formats[i] = 1;
        size += params[i].len;
    }
    PGconn *conn = self->pg.conn;
    pg_before_send(&self->pg, size);
    int sent = name ? PQsendQueryPrepared(conn, name, (int)count, values, lengths, formats, 0)
                    : PQsendQueryParams(conn, sql, (int)count, NULL, values, lengths, formats, 0);
    pg_after_send(&self->pg);
    free(values);
    free(lengths);
    if (!sent)
        return fail_lost(self, err);
    if (queued > 0) {
        *matched += queued;
        return WC_OK;
    }
    enum wc_status status = execution->take
                                ? stream_rows(self, execution->take, execution->context, err)
                                : finish(self, matched, err);
    return consult_dialect(db, status, NULL, err);
}

enum wc_status
postgresql_describe_query(struct db *db, PGresult **out, struct wc_error *err)
{
    struct postgresql *self = self_of(db);
    log_trace("to the %s, to be described: %s", db->label, wc_buf_text(&db->sql));
    WC_TRY(postgresql_settle(db, err));
    if (!PQsendPrepare(self->pg.conn, "", wc_buf_text(&db->sql), 0, NULL))
        return fail_lost(self, err);
    WC_TRY(finish(self, NULL, err));
    if (!PQsendDescribePrepared(self->pg.conn, ""))
        return fail_lost(self, err);
    return judge(self, pg_finish(&self->pg, out, err), err);
}

enum wc_status
postgresql_choose_plans(struct db *db, enum plans plans, struct wc_error *err)
{
    static const char *const statements[] = {
        [PLANS_LOOK_UP] = PLANNER_SQL("off") "; SET LOCAL enable_nestloop = on",
        [PLANS_ANY] = PLANNER_SQL("on"),
        [PLANS_SCAN] = PLANNER_SQL("on") "; SET LOCAL enable_nestloop = off",
    };
    return db->dialect->has_planner_settings ? db_run(db, statements[plans], NULL, NULL, err)
                                             : WC_OK;
}

struct addresses **
postgresql_addresses(struct db *db)
{
    return &self_of(db)->addresses;
}

#define OWN_PATH_SQL "SET LOCAL search_path TO DEFAULT"

enum wc_status
postgresql_admit_triggers(const struct binding *binding, struct db *db, bool admit,
                          struct wc_error *err)
{
    if (!binding->fires)
        return WC_OK;
    self_of(db)->has_fired = true;
    return db_run(db, admit ? OWN_PATH_SQL : "SET LOCAL search_path = pg_catalog", NULL, NULL, err);
}

enum wc_status
postgresql_copy_begin(const struct binding *binding, struct db *db, enum copy_format format,
                      struct wc_error *err)
{
    db->sql.len = 0;
    wc_buf_printf(&db->sql, "COPY %s", binding->quoted);
    binding_put_columns(binding, NULL, &db->sql);
    wc_buf_puts(&db->sql, format == COPY_BINARY ? " FROM STDIN (FORMAT binary)" : " FROM STDIN");
    WC_TRY(db_run(db, wc_buf_text(&db->sql), NULL, NULL, err));
    self_of(db)->in_copy = true;
    return WC_OK;
}

enum wc_status
postgresql_copy_put(struct db *db, struct wc_bytes lines, struct wc_error *err)
{
    struct postgresql *self = self_of(db);
    while (lines.len > 0) {
        size_t len = WC_MIN(lines.len, STATEMENT_BYTES);
        /* This fails once libpq has seen the server's error, which ending the COPY gives. */
        if (PQputCopyData(self->pg.conn, (const char *)lines.ptr, (int)len) <= 0) {
            WC_TRY(postgresql_copy_end(db, NULL, err));
            return fail_lost(self, err);
        }
        WC_TRY(judge(self, pg_flush(&self->pg, err), err));
        lines = wc_bytes_after(lines, len);
    }
    return WC_OK;
}

static enum wc_status
end_copy(struct postgresql *self, const char *failure, size_t *matched, struct wc_error *err)
{
    self->in_copy = false;
    bool sent = PQputCopyEnd(self->pg.conn, failure) > 0;
    WC_TRY(finish(self, matched, err));
    return sent ? WC_OK : fail_lost(self, err);
}

enum wc_status
postgresql_copy_end(struct db *db, size_t *matched, struct wc_error *err)
{
    return end_copy(self_of(db), NULL, matched, err);
}

/* Overwrites db->sql. */
static enum wc_status
prepare_text(struct postgresql *self, const char *sql, const char **name, struct wc_error *err)
{
    log_trace("to the %s: %s", self->db.label, sql);
    self->db.sql.len = 0;
    wc_buf_puts(&self->db.sql, sql);
    return prepare(self, name, err);
}

static bool
send_prepared(struct postgresql *self, const char *name, const char *const *params)
{
    int count = 0;
    while (params && params[count])
        count++;
    return PQsendQueryPrepared(self->pg.conn, name, count, params, NULL, NULL, 0);
}

static enum wc_status
queue(struct postgresql *self, const char *sql, const char *const *params, size_t rows,
      struct wc_error *err)
{
    const char *name;
    WC_TRY(prepare_text(self, sql, &name, err));
    return statement_pipeline_expect(&self->pipeline, &self->db, rows) &&
                   send_prepared(self, name, params)
               ? WC_OK
               : fail_lost(self, err);
}

bool
postgresql_can_pipeline(const struct db *db)
{
    return statement_pipeline_is_available() && db->dialect->has_planner_settings &&
           db->statement_limit >= LEAST_STATEMENTS_TO_PIPELINE;
}

enum wc_status
postgresql_queue_for_one_row(struct db *db, const char *sql, const char *const *params,
                             struct wc_error *err)
{
    return queue(self_of(db), sql, params, 1, err);
}

static enum wc_status
queue_begin(struct db *db, struct wc_error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(BEGIN_STATEMENTS); i++)
        WC_TRY(queue(self_of(db), BEGIN_STATEMENTS[i], NULL, ANY_ROWS, err));
    for (size_t i = 0; i < db->opening.count; i++)
        WC_TRY(queue(self_of(db), db->opening.items[i], NULL, ANY_ROWS, err));
    return WC_OK;
}

enum wc_status
postgresql_begin(struct db *db, struct wc_error *err)
{
    self_of(db)->has_fired = false;
    if (db->is_pipelined)
        return queue_begin(db, err);
    struct wc_buf sql = {0};
    wc_buf_puts(&sql, db->dialect->has_planner_settings ? "BEGIN;" PLANNER_SQL("off") : "BEGIN");
    for (size_t i = 0; i < db->opening.count; i++)
        wc_buf_printf(&sql, ";%s", db->opening.items[i]);
    enum wc_status status = db_run(db, wc_buf_text(&sql), NULL, NULL, err);
    wc_buf_free(&sql);
    return status;
}

enum wc_status
postgresql_commit(struct db *db, struct wc_error *err)
{
    addresses_free(&self_of(db)->addresses);
    /* The server would answer with a rollback, and call that a success. */
    if (PQtransactionStatus(self_of(db)->pg.conn) == PQTRANS_INERROR)
        return wc_fail(err, WC_FAILED, "the %s's transaction has failed", db->label);
    return db_run(db, self_of(db)->has_fired ? OWN_PATH_SQL "; COMMIT" : "COMMIT", NULL, NULL, err);
}

void
postgresql_rollback(struct db *db)
{
    struct postgresql *self = self_of(db);
    struct wc_error ignored;
    addresses_free(&self->addresses);
    statement_pipeline_discard(&self->pipeline, db);
    if (self->in_copy)
        end_copy(self, "rolled back", NULL, &ignored);
    if (!db->lost && PQtransactionStatus(self->pg.conn) != PQTRANS_IDLE)
        db->lost |= db_run(db, "ROLLBACK", NULL, NULL, &ignored) != WC_OK;
}

enum wc_status
postgresql_query_often(struct db *db, const char *sql, const char *const *params, db_row_fn take,
                       void *context, struct wc_error *err)
{
    struct postgresql *self = self_of(db);
    if (db->statement_limit == 0 || !db->dialect->has_planner_settings)
        return db_query(db, sql, params, take, context, err);
    const char *name;
    WC_TRY(postgresql_settle(db, err));
    WC_TRY(prepare_text(self, sql, &name, err));
    if (!send_prepared(self, name, params))
        return fail_lost(self, err);
    return stream_rows(self, take, context, err);
}

enum wc_status
postgresql_act_as_replica(struct db *db, bool *done, struct wc_error *err)
{
    *done = false;
    if (!db->dialect->has_replica_role)
        return WC_OK;
    enum wc_status status = db_run(db, "SET session_replication_role = replica", NULL, NULL, err);
    if (status != WC_OK && !has_prefix(self_of(db)->pg.sqlstate, "42501"))
        return status;
    /* A role that may not set it may have been given it by ALTER ROLE. */
    char *role = NULL;
    WC_TRY(db_query_value(db, "SHOW session_replication_role", NULL, &role, err));
    *done = role && strcmp(role, "replica") == 0;
    free(role);
    return WC_OK;
}
