#include "pg.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/position.h"
#include "base/text.h"

enum { LEAVING_MS = 1000, LARGE_SEND = 8 << 20 };

void
pg_close(struct pg *pg)
{
    /* A pooler may pass an idle backend on with our settings and locks. It closes any other. */
    if (pg->is_pooled && PQtransactionStatus(pg->conn) == PQTRANS_IDLE) {
        struct pg leaving = {pg->conn, pg->label, .timeout_ms = LEAVING_MS};
        struct wc_error err;
        if (pg_query(&leaving, "DISCARD ALL", NULL, NULL, &err) != WC_OK)
            log_debug("%s", err.message);
    }
    PQfinish(pg->conn);
    pg->conn = NULL;
}

enum wc_status
pg_fail_text(struct wc_error *err, enum wc_status status, const char *text)
{
    char line[sizeof err->message];
    size_t len = 0;
    for (; *text && len < sizeof line - 1; text++) {
        if (!isspace((unsigned char)*text))
            line[len++] = *text;
        else if (len > 0 && line[len - 1] != ' ')
            line[len++] = ' ';
    }
    while (len > 0 && (line[len - 1] == ' ' || line[len - 1] == '.'))
        len--;
    return wc_fail(err, status, "%.*s", (int)len, line);
}

static enum wc_cause
cause_of(const char *sqlstate, const char *text)
{
    if (strcmp(sqlstate, "23505") == 0 || strcmp(sqlstate, "23P01") == 0)
        return WC_CAUSE_DUPLICATE_KEY;
    if (strcmp(sqlstate, "23503") == 0 || strcmp(sqlstate, "23001") == 0)
        return WC_CAUSE_FOREIGN_KEY;
    if (strcmp(sqlstate, "40001") == 0)
        return WC_CAUSE_SERIALIZATION;
    if (strcmp(sqlstate, "42501") == 0)
        return WC_CAUSE_DENIED;
    /* Neither max_replication_slots = 0 nor PgBouncer's refusal has a SQLSTATE of its own. */
    if (strcmp(sqlstate, "53400") == 0 || strstr(text, "max_replication_slots"))
        return WC_CAUSE_NO_FREE_SLOT;
    return strstr(text, "statement pooling") ? WC_CAUSE_STATEMENT_POOLING : WC_CAUSE_OTHER;
}

enum wc_status
pg_fail_lost(const struct pg *pg, struct wc_error *err)
{
    /* The lines after the first only guess at the cause. */
    const char *account = PQerrorMessage(pg->conn);
    char *first_line = wc_format("%.*s", (int)strcspn(account, "\n"), account);
    pg_fail_text(err, WC_RETRY, *first_line ? first_line : "the server closed it");
    err->cause = cause_of("", first_line);
    free(first_line);
    return wc_context(err, "lost the connection to the %s", pg->label);
}

enum wc_status
pg_fail_silent(const struct pg *pg, struct wc_error *err)
{
    /* A late answer must not be taken for that of the next statement. */
    shutdown(PQsocket(pg->conn), SHUT_RDWR);
    return wc_fail(err, WC_RETRY,
                   "the %s did not answer within %g s; check the network, or raise --timeout",
                   pg->label, (double)pg->timeout_ms / 1000);
}

/* Waits for the socket, and takes in what the server sent. */
static enum wc_status
await_socket(struct pg *pg, short events, struct wc_error *err)
{
    struct pollfd watch = {.fd = PQsocket(pg->conn), .events = events};
    if (watch.fd < 0)
        return pg_fail_lost(pg, err);

    int64_t deadline = clock_ms() + pg->timeout_ms;
    int ready;
    do {
        int64_t left = deadline - clock_ms();
        ready = poll(&watch, 1, (int)WC_MIN(WC_MAX(left, 0), INT_MAX));
        if (ready == 0 && pg->is_at_work && pg->is_at_work(pg))
            deadline = clock_ms() + pg->timeout_ms;
    } while (ready < 0 ? errno == EINTR : ready == 0 && clock_ms() < deadline);
    if (ready <= 0)
        return pg_fail_silent(pg, err);
    return PQconsumeInput(pg->conn) ? WC_OK : pg_fail_lost(pg, err);
}

enum wc_status
pg_await_input(struct pg *pg, struct wc_error *err)
{
    return await_socket(pg, POLLIN, err);
}

enum wc_status
pg_flush(struct pg *pg, struct wc_error *err)
{
    int unsent;
    while ((unsent = PQflush(pg->conn)) > 0)
        WC_TRY(await_socket(pg, POLLIN | POLLOUT, err));
    return unsent == 0 ? WC_OK : pg_fail_lost(pg, err);
}

/* Does nothing to a Unix socket. */
static void
swap_user_timeout(struct pg *pg)
{
    unsigned wanted = pg->other_user_timeout;
    getsockopt(PQsocket(pg->conn), IPPROTO_TCP, TCP_USER_TIMEOUT, &pg->other_user_timeout,
               &(socklen_t){sizeof wanted});
    setsockopt(PQsocket(pg->conn), IPPROTO_TCP, TCP_USER_TIMEOUT, &wanted, sizeof wanted);
}

void
pg_before_send(struct pg *pg, size_t size)
{
    if (size < LARGE_SEND || PQsetnonblocking(pg->conn, 0) != 0)
        return;
    pg->other_user_timeout = (unsigned)WC_MIN(pg->timeout_ms, INT_MAX);
    swap_user_timeout(pg);
}

void
pg_after_send(struct pg *pg)
{
    if (!PQisnonblocking(pg->conn) && PQsetnonblocking(pg->conn, 1) == 0)
        swap_user_timeout(pg);
}

/* These may pass: connection faults, rollbacks, an operator's intervention, lack of resources. */
static bool
may_heal(const char *sqlstate)
{
    static const char *const prefixes[] = {"08", "40", "57", "531", "532", "533"};
    for (size_t i = 0; i < ARRAY_LEN(prefixes); i++)
        if (has_prefix(sqlstate, prefixes[i]))
            return true;
    return false;
}

static enum wc_status
fail_result(struct pg *pg, const PGresult *result, struct wc_error *err)
{
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    const char *message = PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    if (!sqlstate || !message)
        return pg_fail_lost(pg, err);

    snprintf(pg->sqlstate, sizeof pg->sqlstate, "%s", sqlstate);
    bool retry = may_heal(sqlstate) || PQstatus(pg->conn) == CONNECTION_BAD;
    pg_fail_text(err, retry ? WC_RETRY : WC_FAILED, message);
    err->cause = cause_of(sqlstate, message);
    return wc_context(err, "the %s says", pg->label);
}

static bool
is_copy(const PGresult *result)
{
    ExecStatusType kind = PQresultStatus(result);
    return kind == PGRES_COPY_IN || kind == PGRES_COPY_OUT || kind == PGRES_COPY_BOTH;
}

static bool
is_error(const PGresult *result)
{
    return result && PQresultStatus(result) == PGRES_FATAL_ERROR;
}

/* Leaves the first error in *kept, or else the last result. */
static enum wc_status
collect_results(struct pg *pg, PGresult **kept, struct wc_error *err)
{
    WC_TRY(pg_flush(pg, err));
    while (!is_copy(*kept)) {
        while (PQisBusy(pg->conn))
            WC_TRY(pg_await_input(pg, err));
        PGresult *next = PQgetResult(pg->conn);
        if (!next)
            break;
        if (is_error(*kept)) {
            PQclear(next);
        } else {
            PQclear(*kept);
            *kept = next;
        }
    }
    return WC_OK;
}

enum wc_status
pg_finish(struct pg *pg, PGresult **result, struct wc_error *err)
{
    return pg_finish_from(pg, NULL, result, err);
}

enum wc_status
pg_finish_from(struct pg *pg, PGresult *kept, PGresult **result, struct wc_error *err)
{
    pg->sqlstate[0] = '\0';
    enum wc_status status = collect_results(pg, &kept, err);
    if (is_error(kept))
        status = fail_result(pg, kept, err);
    if (status != WC_OK || !result) {
        PQclear(kept);
        kept = NULL;
    }
    if (result)
        *result = kept;
    return status;
}

static enum wc_status
finish_if_sent(struct pg *pg, int sent, PGresult **result, struct wc_error *err)
{
    if (sent)
        return pg_finish(pg, result, err);
    pg->sqlstate[0] = '\0';
    if (result)
        *result = NULL;
    return pg_fail_lost(pg, err);
}

enum wc_status
pg_query(struct pg *pg, const char *sql, const char *const *params, PGresult **result,
         struct wc_error *err)
{
    log_trace("to the %s: %s", pg->label, sql);
    if (!params)
        return finish_if_sent(pg, PQsendQuery(pg->conn, sql), result, err);
    int count = 0;
    while (params[count])
        count++;
    int sent = PQsendQueryParams(pg->conn, sql, count, NULL, params, NULL, NULL, 0);
    return finish_if_sent(pg, sent, result, err);
}

enum wc_status
pg_query_value(struct pg *pg, const char *sql, const char *const *params, char *value, size_t size,
               struct wc_error *err)
{
    PGresult *result;
    WC_TRY(pg_query(pg, sql, params, &result, err));
    bool found = PQntuples(result) > 0 && !PQgetisnull(result, 0, 0);
    if (found)
        snprintf(value, size, "%s", PQgetvalue(result, 0, 0));
    PQclear(result);
    return found ? WC_OK : wc_fail(err, WC_MISSING, "the %s has no value for: %s", pg->label, sql);
}

enum wc_status
pg_query_binary(struct pg *pg, const char *sql, const struct wc_bytes *params, size_t param_count,
                PGresult **result, struct wc_error *err)
{
    log_trace("to the %s: %s", pg->label, sql);
    const char **values = wc_alloc(param_count * sizeof *values);
    int *lengths = wc_alloc(param_count * sizeof *lengths);
    int *formats = wc_alloc(param_count * sizeof *formats);
    for (size_t i = 0; i < param_count; i++) {
        values[i] = params[i].ptr ? (const char *)params[i].ptr : "";
        lengths[i] = (int)params[i].len;
        formats[i] = 1;
    }
    int sent =
        PQsendQueryParams(pg->conn, sql, (int)param_count, NULL, values, lengths, formats, 1);
    free(values);
    free(lengths);
    free(formats);
    return finish_if_sent(pg, sent, result, err);
}

int64_t
pg_get_int(const PGresult *result, int row, int column)
{
    return strtoll(PQgetvalue(result, row, column), NULL, 10);
}

uint64_t
pg_get_lsn(const PGresult *result, int row, int column)
{
    uint64_t lsn;
    return lsn_parse(PQgetvalue(result, row, column), &lsn) ? lsn : 0;
}

bool
pg_get_bool(const PGresult *result, int row, int column)
{
    return PQgetvalue(result, row, column)[0] == 't';
}

bool
pg_is_cockroachdb(const struct pg *pg)
{
    return PQparameterStatus(pg->conn, "crdb_version") != NULL;
}

enum wc_status
pg_refuse_if(struct pg *pg, const char *sql, struct wc_error *err)
{
    char message[sizeof err->message];
    enum wc_status status = pg_query_value(pg, sql, NULL, message, sizeof message, err);
    if (status == WC_OK)
        return wc_fail(err, WC_FAILED, "%s", message);
    return status == WC_MISSING ? WC_OK : status;
}
