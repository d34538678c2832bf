/*
 * Tells a pooler in session mode from one that lends a backend for each transaction. There,
 * settings, advisory locks and prepared statements would go to other clients, and walcap would run
 * without them.
 *
 * Getting the same backend twice proves nothing. So two connections give theirs back, and ask again
 * in both orders. A pool that is a stack then hands out the wrong one in one round, and a queue in
 * the other, unless a third client took a backend in between, which that backend's count of
 * transactions shows.
 */
#include <poll.h>
#include <stdlib.h>

#include "base/clock.h"
#include "pg_session.h"

enum { ATTEMPTS = 5, FULL_POOL_MS = 2000 };

/* The session still has the server's defaults, so override them for one transaction. */
#define FOR_NOW                                                                                    \
    "SET LOCAL transaction_isolation = 'read committed'; SET LOCAL statement_timeout = 0;"

static const char BEGIN_SQL[] =
    "BEGIN;" FOR_NOW "SELECT pid, pg_catalog.split_part(virtualtransaction, '/', 2)"
    " FROM pg_catalog.pg_locks WHERE pid = pg_catalog.pg_backend_pid() LIMIT 1";

enum verdict { KEPT, INTERLEAVED, SHARED };

struct client {
    struct pg *pg;
    int64_t pid; /* 0 before its first transaction */
    uint32_t transaction;
    enum verdict *verdict;
};

enum wc_status
pg_pooler_detect(struct pg *pg, struct wc_error *err)
{
    PGresult *row;
    WC_TRY(pg_query_unhurried(pg, FOR_NOW "SELECT pg_catalog.pg_backend_pid()", &row, err));
    pg->backend_pid = PQntuples(row) == 1 ? (int)pg_get_int(row, 0, 0) : 0;
    PQclear(row);
    return WC_OK;
}

static enum wc_status
send_begin(const struct client *client, struct wc_error *err)
{
    return PQsendQuery(client->pg->conn, BEGIN_SQL) ? pg_flush(client->pg, err)
                                                    : pg_fail_lost(client->pg, err);
}

static enum wc_status
finish_begin(struct client *client, struct wc_error *err)
{
    PGresult *row;
    WC_TRY(pg_finish(client->pg, &row, err));
    int64_t pid = pg_get_int(row, 0, 0);
    uint32_t transaction = (uint32_t)pg_get_int(row, 0, 1);
    PQclear(row);
    if (client->pid && pid != client->pid)
        *client->verdict = SHARED;
    else if (client->pid && transaction != client->transaction + 1)
        *client->verdict = WC_MAX(*client->verdict, INTERLEAVED);
    client->pid = pid;
    client->transaction = transaction;
    return WC_OK;
}

static enum wc_status
begin(struct client *client, struct wc_error *err)
{
    WC_TRY(send_begin(client, err));
    return finish_begin(client, err);
}

static enum wc_status
end(const struct client *client, struct wc_error *err)
{
    if (PQtransactionStatus(client->pg->conn) == PQTRANS_IDLE)
        return WC_OK;
    return pg_query(client->pg, "ROLLBACK", NULL, NULL, err);
}

static bool
answers_soon(const struct pg *pg)
{
    struct pollfd watch = {.fd = PQsocket(pg->conn), .events = POLLIN};
    int64_t deadline = clock_ms() + FULL_POOL_MS;
    for (int64_t left; (left = deadline - clock_ms()) > 0;)
        if (poll(&watch, 1, (int)left) > 0)
            return true;
    return false;
}

static enum wc_status
take_turns(struct client *one, struct client *two, struct wc_error *err)
{
    WC_TRY(begin(one, err));
    WC_TRY(end(one, err));
    if (PQtransactionStatus(two->pg->conn) != PQTRANS_ACTIVE)
        WC_TRY(send_begin(two, err));
    /* A client waits only while no backend is free, so the first client has kept its backend. */
    if (!answers_soon(two->pg)) {
        WC_TRY(begin(one, err));
        return end(one, err);
    }
    WC_TRY(finish_begin(two, err));
    if (two->pid == one->pid)
        *one->verdict = SHARED;
    else
        WC_TRY(begin(one, err));

    struct client *const orders[][2] = {{one, two}, {two, one}};
    for (size_t i = 0; i < ARRAY_LEN(orders) && *one->verdict == KEPT; i++) {
        WC_TRY(end(one, err));
        WC_TRY(end(two, err));
        WC_TRY(begin(orders[i][0], err));
        if (*one->verdict == KEPT)
            WC_TRY(begin(orders[i][1], err));
    }
    WC_TRY(end(one, err));
    return end(two, err);
}

enum wc_status
pg_pooler_require_session(struct pg *pg, struct pg *other, struct wc_error *err)
{
    /* A backend also runs a transaction of its own now and then, to catch up with others' DDL. */
    enum verdict verdict = INTERLEAVED;
    enum wc_status status = WC_OK;
    for (int i = 0; i < ATTEMPTS && verdict == INTERLEAVED && status == WC_OK; i++) {
        struct client one = {pg, .verdict = &verdict}, two = {other, .verdict = &verdict};
        verdict = KEPT;
        status = take_turns(&one, &two, err);
        if (status == WC_OK && one.pid != pg->backend_pid)
            verdict = SHARED;
    }
    bool by_statement = status != WC_OK && err->cause == WC_CAUSE_STATEMENT_POOLING;
    if (!by_statement && (status != WC_OK || verdict == KEPT))
        return status;
    return wc_fail(err, WC_FAILED,
                   "--%s leads to a pooler in %s mode, where walcap's settings and locks would go "
                   "to other clients; give the server's own address, or a PgBouncer database that "
                   "has pool_mode=session",
                   pg->label, by_statement ? "statement" : "transaction");
}
