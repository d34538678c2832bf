/* Making connections, and saying why one cannot be made. */
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/signals.h"
#include "pg.h"
#include "pg_session.h"
#include "walfmt/buf.h"

enum { HOST, HOSTADDR, PORT, ADDRESS_PARTS };
static const char *const ADDRESS_KEYWORDS[ADDRESS_PARTS] = {"host", "hostaddr", "port"};

/* Whatever is not NULL overrides the DSN. */
struct target {
    const char *dsn;
    char *address[ADDRESS_PARTS];
    bool replication;
    bool logical; /* of replication */
};

/* libpq would take the rest of a password with a bare @ or / for a host, and then quote it. */
static bool
uri_splits_password(const char *dsn)
{
    const char *rest = strstr(dsn, "://");
    if (!rest || strcspn(dsn, "=") < (size_t)(rest - dsn))
        return false;
    rest += strlen("://");
    rest += strcspn(rest, "@/");
    rest += *rest == '@';
    return rest[strcspn(rest, "@?")] == '@';
}

static bool
dsn_is_sound(const char *dsn)
{
    bool is_database_name = !strchr(dsn, '=') && !(strchr(dsn, ':') && strpbrk(dsn, "@/"));
    if (is_database_name)
        return true;
    PQconninfoOption *options = PQconninfoParse(dsn, NULL);
    bool sound = options && !uri_splits_password(dsn);
    /* A mistake such as "user= password=x" or "host=h;password=x" puts it in another value. */
    for (const PQconninfoOption *option = options; sound && option->keyword; option++)
        if (option->val && option->dispchar[0] != '*' && strcasestr(option->val, "password="))
            sound = false;
    PQconninfoFree(options);
    return sound;
}

static void
log_notice(void *label, const PGresult *notice)
{
    const char *message = PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY);
    log_debug("the %s notes: %s", (const char *)label, message ? message : "");
}

/* Copies libpq's verbose account without its SQLSTATEs and source locations; keeps the last code.
 */
static void
read_account(struct pg *pg, struct wc_buf *account)
{
    char *lines = wc_strdup(PQerrorMessage(pg->conn));
    char *rest = NULL;
    for (char *line = strtok_r(lines, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest)) {
        if (line[0] == '\t' || strstr(line, "LOCATION:  ") == line)
            continue;
        pg->sqlstate[0] = strstr(line, "connection to ") == line ? '\0' : pg->sqlstate[0];
        char *code = strstr(line, ":  ");
        if (code && strspn(code + 3, "0123456789ABCDEFPVXZ") == 5 && code[8] == ':') {
            snprintf(pg->sqlstate, sizeof pg->sqlstate, "%.5s", code + 3);
            memmove(code, code + 8, strlen(code + 8) + 1);
        }
        wc_buf_printf(account, "%s%s", account->len ? "; " : "", line);
    }
    free(lines);
}

/* Quotes a name so that both SQL and pg_hba.conf read it. The caller frees the result. */
static char *
quoted(const char *name)
{
    struct wc_buf out = {0};
    wc_buf_putc(&out, '"');
    for (; *name; name++)
        wc_buf_printf(&out, *name == '"' ? "%c\"" : "%c", *name);
    wc_buf_putc(&out, '"');
    return wc_buf_text(&out);
}

static char *
hba_word(const char *name)
{
    return strpbrk(name, " \t\",#@+") ? quoted(name) : wc_strdup(name);
}

static enum wc_status
advise_on_hba(const struct pg *pg, bool is_physical, struct wc_error *err)
{
    bool local = strspn(PQhost(pg->conn), "/@") > 0;
    char *database = hba_word(is_physical ? "replication" : PQdb(pg->conn));
    char *user = hba_word(PQuser(pg->conn));
    wc_remedy(err, "add \"%s %s %s %sMETHOD\" to pg_hba.conf and reload the server",
              local ? "local" : "host", database, user, local ? "" : "ADDRESS ");
    free(database);
    free(user);
    return err->status;
}

static enum wc_status
advise_on_privilege(const struct pg *pg, bool replication, struct wc_error *err)
{
    char *database = quoted(PQdb(pg->conn)), *user = quoted(PQuser(pg->conn));
    if (replication)
        wc_remedy(err, "as a superuser, run: ALTER ROLE %s REPLICATION", user);
    else
        wc_remedy(err, "run: GRANT CONNECT ON DATABASE %s TO %s", database, user);
    free(database);
    free(user);
    return err->status;
}

/* The refusals that only their text tells apart, and not their SQLSTATE. */
enum refusal {
    OTHER_REFUSAL,
    BAD_OPTION,
    NOT_IN_HBA,
    POOLER_PARAMETER,
    POOLER_PASSWORD,
    POOLER_DATABASE,
};

static enum refusal
classify_refusal(const struct pg *pg, const char *account)
{
    /* PgBouncer gives one SQLSTATE for every refusal, and always speaks English. */
    static const struct {
        const char *sqlstate;
        const char *words;
        enum refusal refusal;
    } known[] = {
        {"08P01", "unsupported startup parameter", POOLER_PARAMETER},
        {"08P01", "authentication failed", POOLER_PASSWORD},
        {"08P01", "no such database", POOLER_DATABASE},
        {"28000", "pg_hba.conf", NOT_IN_HBA},
    };
    for (size_t i = 0; i < ARRAY_LEN(known); i++)
        if (strcmp(pg->sqlstate, known[i].sqlstate) == 0 && strstr(account, known[i].words))
            return known[i].refusal;
    return strstr(account, "invalid ") == account || !PQuser(pg->conn) ? BAD_OPTION : OTHER_REFUSAL;
}

static enum wc_status
explain_refusal(struct pg *pg, const struct target *target, struct wc_error *err)
{
    bool replication = target->replication;
    struct wc_buf account = {0};
    read_account(pg, &account);
    pg_fail_text(err, WC_FAILED, wc_buf_text(&account));
    enum refusal refusal = classify_refusal(pg, wc_buf_text(&account));
    wc_buf_free(&account);
    wc_context(err, "cannot connect to the %s%s", pg->label, replication ? " for replication" : "");

    if (refusal == POOLER_PARAMETER)
        return wc_remedy(err,
                         "a pooler does not pass that on, so give the server's own address as --%s",
                         pg->label);
    const char *code = refusal == POOLER_PASSWORD   ? "28P01"
                       : refusal == POOLER_DATABASE ? "3D000"
                                                    : pg->sqlstate;
    if (PQconnectionNeedsPassword(pg->conn) || strcmp(code, "28P01") == 0)
        return wc_remedy(err, "give the role's password in PGPASSWORD, ~/.pgpass or --%s",
                         pg->label);
    if (refusal == NOT_IN_HBA)
        return advise_on_hba(pg, replication && !target->logical, err);
    if (strcmp(code, "28000") == 0)
        return wc_remedy(err, "name a role that may log in, with PGUSER or --%s", pg->label);
    if (strcmp(code, "3D000") == 0)
        return wc_remedy(err, "name the database with PGDATABASE or --%s", pg->label);
    if (strcmp(code, "42501") == 0)
        return advise_on_privilege(pg, replication, err);

    err->status = refusal == BAD_OPTION ? WC_FAILED : WC_RETRY;
    if (strcmp(code, "53300") == 0)
        return wc_remedy(err, "end a connection, or raise %s and restart the server",
                         replication ? "max_wal_senders" : "max_connections");
    if (*code)
        return err->status;
    return wc_remedy(err, "check that the server runs, and --%s or PGHOST and PGPORT", pg->label);
}

/* Whether the DSN has that option, and with that value unless it is NULL. */
static bool
has_option(const char *dsn, const char *keyword, const char *value)
{
    PQconninfoOption *options = dsn ? PQconninfoParse(dsn, NULL) : NULL;
    bool has = false;
    for (const PQconninfoOption *option = options; option && option->keyword; option++)
        has |= option->val && strcmp(option->keyword, keyword) == 0 &&
               (!value || strcmp(option->val, value) == 0);
    PQconninfoFree(options);
    return has;
}

/* PgBouncer refuses even replication=false, so that is sent only to override the DSN. */
static const char *
replication_option(const struct target *target)
{
    if (target->replication)
        return target->logical ? "database" : "true";
    return has_option(target->dsn, "replication", NULL) ? "false" : NULL;
}

/* read-write would pass over a database that has the fence of a cut-over. libpq 14 has primary. */
static const char *
session_option(const struct target *target)
{
    static const char keyword[] = "target_session_attrs", read_write[] = "read-write";
    const char *variable = getenv("PGTARGETSESSIONATTRS");
    if (target->replication)
        return "any";
    bool asks = has_option(target->dsn, keyword, NULL)
                    ? has_option(target->dsn, keyword, read_write)
                    : variable && strcmp(variable, read_write) == 0;
    return asks && PQlibVersion() >= 140000 ? "primary" : NULL;
}

/* Sets *silent when a host does not answer, which libpq notices only in its blocking calls. */
static enum wc_status
attempt(struct pg *pg, const struct target *target, bool *silent, struct wc_error *err)
{
    const char *const keywords[] = {
        "application_name",     "dbname", "host", "hostaddr", "port", "replication",
        "target_session_attrs", NULL};
    const char *const values[] = {"walcap",
                                  target->dsn,
                                  target->address[HOST],
                                  target->address[HOSTADDR],
                                  target->address[PORT],
                                  replication_option(target),
                                  session_option(target),
                                  NULL};
    pg->conn = PQconnectStartParams(keywords, values, true);
    PQsetNoticeReceiver(pg->conn, log_notice, (void *)pg->label);
    /* Only verbose errors give a refusal's SQLSTATE, and their text may be in any language. */
    PQsetErrorVerbosity(pg->conn, PQERRORS_VERBOSE);

    bool was_stopping = signals_stop_requested();
    int64_t deadline = clock_ms() + pg->timeout_ms;
    PostgresPollingStatusType step = PGRES_POLLING_WRITING;
    while (step != PGRES_POLLING_OK) {
        if (step == PGRES_POLLING_FAILED || PQstatus(pg->conn) == CONNECTION_BAD)
            return explain_refusal(pg, target, err);
        if (signals_stop_requested() && !was_stopping)
            return wc_fail(err, WC_RETRY, "stopped while connecting to the %s", pg->label);
        int64_t left = deadline - clock_ms();
        *silent = left <= 0;
        if (*silent)
            return WC_RETRY;
        struct pollfd watch = {.fd = PQsocket(pg->conn),
                               .events = step == PGRES_POLLING_READING ? POLLIN : POLLOUT};
        if (poll(&watch, 1, (int)WC_MIN(left, INT_MAX)) > 0)
            step = PQconnectPoll(pg->conn);
    }
    PQsetErrorVerbosity(pg->conn, PQERRORS_TERSE);
    return PQsetnonblocking(pg->conn, 1) == 0 ? WC_OK : pg_fail_lost(pg, err);
}

/* False when there is no other host. */
static bool
drop_first_host(PGconn *conn, struct target *target)
{
    bool dropped = false;
    PQconninfoOption *options = PQconninfo(conn);
    for (const PQconninfoOption *option = options; option && option->keyword; option++) {
        const char *comma = option->val ? strchr(option->val, ',') : NULL;
        for (int part = 0; comma && part < ADDRESS_PARTS; part++) {
            if (strcmp(option->keyword, ADDRESS_KEYWORDS[part]) != 0)
                continue;
            /* libpq ignores an empty value, so name the default port. */
            const char *others = comma[1] || part != PORT ? comma + 1 : "5432";
            free(target->address[part]);
            target->address[part] = wc_strdup(others);
            dropped |= part != PORT && *others;
        }
    }
    PQconninfoFree(options);
    return dropped;
}

static struct target
beside_of(const struct pg *beside, struct target target)
{
    target.address[HOST] = wc_strdup(PQhost(beside->conn));
    target.address[HOSTADDR] = wc_strdup(PQhostaddr(beside->conn));
    target.address[PORT] = wc_strdup(*PQport(beside->conn) ? PQport(beside->conn) : "5432");
    return target;
}

/* Frees the target's address. */
static enum wc_status
log_in(struct pg *pg, struct target *target, struct wc_error *err)
{
    enum wc_status status;
    bool silent;
    for (;; pg_close(pg)) {
        silent = false;
        status = attempt(pg, target, &silent, err);
        if (!silent || !drop_first_host(pg->conn, target))
            break;
    }
    for (int part = 0; part < ADDRESS_PARTS; part++)
        free(target->address[part]);
    return silent ? pg_fail_silent(pg, err) : status;
}

static enum wc_status
check_pooler(struct pg *pg, const char *dsn, struct wc_error *err)
{
    WC_TRY(pg_pooler_detect(pg, err));
    if (pg->backend_pid == PQbackendPID(pg->conn))
        return WC_OK;
    struct pg other = {.label = pg->label, .timeout_ms = pg->timeout_ms};
    struct target target = beside_of(pg, (struct target){.dsn = dsn});
    enum wc_status status = log_in(&other, &target, err);
    if (status == WC_OK)
        status = pg_pooler_require_session(pg, &other, err);
    pg_close(&other);
    pg->is_pooled = status == WC_OK;
    return status;
}

static enum wc_status
open_session(struct pg *pg, struct target *target, struct wc_error *err)
{
    WC_TRY(log_in(pg, target, err));
    pg->backend_pid = PQbackendPID(pg->conn);
    if (!target->replication && !pg_is_cockroachdb(pg))
        WC_TRY(check_pooler(pg, target->dsn, err));
    bool takes_sql =
        !target->replication || (target->logical && PQserverVersion(pg->conn) >= 100000);
    return takes_sql ? pg_session_set_up(pg, target->replication, err) : WC_OK;
}

static enum wc_status
reach(struct pg *pg, struct target target, struct wc_error *err)
{
    enum wc_status status = open_session(pg, &target, err);
    if (status != WC_OK)
        pg_close(pg);
    return status;
}

enum wc_status
pg_connect(struct pg *pg, const char *label, const char *dsn, int64_t timeout_ms,
           struct wc_error *err)
{
    *pg = (struct pg){.label = label, .timeout_ms = timeout_ms};
    if (dsn && !dsn_is_sound(dsn))
        return wc_fail(err, WC_FAILED,
                       "--%s is not a valid connection string (not shown, as it may hold a "
                       "password); write \"host=HOST dbname=NAME\" with odd values in single "
                       "quotes, or postgresql://USER@HOST/NAME with odd characters percent-encoded",
                       label);
    return reach(pg, (struct target){.dsn = dsn}, err);
}

static enum wc_status
reach_beside(struct pg *pg, const struct pg *beside, struct target target, struct wc_error *err)
{
    *pg = (struct pg){.label = beside->label, .timeout_ms = beside->timeout_ms};
    return reach(pg, beside_of(beside, target), err);
}

enum wc_status
pg_connect_beside(struct pg *pg, const struct pg *beside, const char *dsn, struct wc_error *err)
{
    return reach_beside(pg, beside, (struct target){.dsn = dsn}, err);
}

enum wc_status
pg_connect_replication(struct pg *pg, const struct pg *beside, const char *dsn,
                       struct wc_error *err)
{
    return reach_beside(pg, beside, (struct target){.dsn = dsn, .replication = true}, err);
}

enum wc_status
pg_connect_logical(struct pg *pg, const struct pg *beside, const char *dsn, struct wc_error *err)
{
    return reach_beside(pg, beside,
                        (struct target){.dsn = dsn, .replication = true, .logical = true}, err);
}

void
pg_put_option(struct wc_buf *dsn, const char *keyword, const char *value)
{
    const char *quote = *value && !strpbrk(value, " \t\n\r\f\v'\\") ? "" : "'";
    wc_buf_printf(dsn, "%s=%s", keyword, quote);
    for (; *value; value++) {
        if (*value == '\'' || *value == '\\')
            wc_buf_putc(dsn, '\\');
        wc_buf_putc(dsn, *value);
    }
    wc_buf_printf(dsn, "%s ", quote);
}
