/* Reads a mysql:// URI, connects, and tells what the server's errors mean. */
#include "connect.h"

#include <errmsg.h>
#include <errno.h>
#include <event2/http.h>
#include <mysqld_error.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/text.h"
#include "dialect.h"
#include "sql/internal.h"
#include "tls.h"

enum part { USER, PASSWORD, HOST, PORT, DATABASE, SOCKET, MODE, CA, CERT, KEY, PARTS };

/* As libpq, MySQL's clients and Go's driver spell them. */
static const struct {
    const char *name;
    enum part part;
} options[] = {
    {"sslmode", MODE}, {"ssl-mode", MODE}, {"tls", MODE},   {"sslrootcert", CA}, {"ssl-ca", CA},
    {"sslcert", CERT}, {"ssl-cert", CERT}, {"sslkey", KEY}, {"ssl-key", KEY},    {"socket", SOCKET},
};

static const struct {
    const char *name;
    enum tls_mode tls;
} modes[] = {
    {"prefer", TLS_PREFER},           {"preferred", TLS_PREFER},
    {"disable", TLS_DISABLE},         {"disabled", TLS_DISABLE},
    {"false", TLS_DISABLE},           {"require", TLS_REQUIRE},
    {"required", TLS_REQUIRE},        {"skip-verify", TLS_REQUIRE},
    {"verify-ca", TLS_VERIFY_CA},     {"verify_ca", TLS_VERIFY_CA},
    {"verify-full", TLS_VERIFY_FULL}, {"verify_identity", TLS_VERIFY_FULL},
    {"true", TLS_VERIFY_FULL},
};

/* Only servers of that vendor and version run what is in a comment. */
static const char *const SESSION_SQL[] = {
    /* How statements and values are read. */
    "SET NAMES utf8mb4, time_zone = '+00:00', sql_mode = '" MYSQL_STRICT_MODE "',"
    " sql_auto_is_null = 0, sql_quote_show_create = 1, lc_messages = 'en_US',"
    " default_storage_engine = InnoDB, foreign_key_checks = 0, unique_checks = 1,"
    " autocommit = 1, completion_type = 'NO_CHAIN'"
    " /*!80002 , explicit_defaults_for_timestamp = 1 */"
    " /*M!101000 , explicit_defaults_for_timestamp = 1 */"
    " /*M!100304 , system_versioning_asof = DEFAULT */,"
    /* Limits that would cut a result, or end a statement or the session. */
    " sql_safe_updates = 0, sql_select_limit = 18446744073709551615,"
    " max_join_size = 18446744073709551615, sql_big_selects = 1, wait_timeout = 2147483,"
    " net_read_timeout = 86400, net_write_timeout = 86400"
    " /*!50708 , max_execution_time = 0 */ /*M!100101 , max_statement_time = 0 */"
    " /*M!100300 , idle_transaction_timeout = 0, idle_readonly_transaction_timeout = 0,"
    " idle_write_transaction_timeout = 0 */",
    /* Repeatable read would lock gaps, in which connections that share no row would deadlock. */
    "SET SESSION TRANSACTION ISOLATION LEVEL READ COMMITTED",
};

struct address {
    char *parts[PARTS];
    unsigned port;
    enum tls_mode tls;
};

static void
set_part(struct address *address, enum part part, const char *escaped)
{
    free(address->parts[part]);
    address->parts[part] = escaped && *escaped ? evhttp_uridecode(escaped, false, NULL) : NULL;
}

/* Ends text at the first such character, and gives what followed it. NULL if there is none. */
static char *
cut_at(char *text, char separator)
{
    char *at = strchr(text, separator);
    if (at)
        *at++ = '\0';
    return at;
}

/* NULL if no option has the first len bytes of name as its own. */
static const enum part *
find_option(const char *name, size_t len)
{
    for (size_t i = 0; i < ARRAY_LEN(options); i++)
        if (strlen(options[i].name) == len && strncasecmp(options[i].name, name, len) == 0)
            return &options[i].part;
    return NULL;
}

static bool
parse_options(char *query, struct address *address)
{
    for (char *next; query && *query; query = next) {
        next = cut_at(query, '&');
        const char *value = cut_at(query, '=');
        const enum part *part = find_option(query, strlen(query));
        if (!part || !value)
            return false;
        set_part(address, *part, value);
    }
    const char *mode = address->parts[MODE];
    address->tls = address->parts[CA] ? TLS_VERIFY_CA : TLS_PREFER;
    for (size_t i = 0; mode && i < ARRAY_LEN(modes); i++) {
        if (strcasecmp(modes[i].name, mode) == 0) {
            address->tls = modes[i].tls;
            return true;
        }
    }
    return !mode;
}

static bool
parse_host(char *host, struct address *address)
{
    char *after = *host == '[' ? cut_at(++host, ']') : host;
    const char *port = after ? cut_at(after, ':') : NULL;
    set_part(address, HOST, host);
    if (!port)
        return after != NULL;
    char *end;
    unsigned long number = strtoul(port, &end, 10);
    address->port = (unsigned)number;
    return !*end && number > 0 && number <= UINT16_MAX;
}

/*
 * The last @ before any socket's path or option, or NULL. So these and a password may all hold an
 * @. A misspelt option is told from a piece of a password by the @HOST/ before it.
 */
static char *
find_end_of_login(char *text)
{
    char *end = NULL;
    bool after_host = false;
    for (char *at = text; *at; at++) {
        if (at == (end ? end + 1 : text) && has_prefix(at, "unix("))
            break;
        size_t len = *at == '?' ? strcspn(at + 1, "=@") : 0;
        if (len > 0 && at[1 + len] == '=' && (after_host || find_option(at + 1, len)))
            break;
        after_host |= end && *at == '/';
        if (*at == '@')
            end = at;
    }
    return end;
}

static bool
parse(char *uri, struct address *address)
{
    char *rest = strstr(uri, "://");
    if (!rest)
        return false;
    rest += strlen("://");
    char *at = find_end_of_login(rest);
    if (at) {
        *at = '\0';
        /* In u:p@db/app@2, the 2 may be a host or the end of a database's name. */
        const char *earlier = strchr(rest, '@');
        if (earlier && strchr(earlier, '/') && at[1 + strcspn(at + 1, "/?")] != '/')
            return false;
        set_part(address, PASSWORD, cut_at(rest, ':'));
        set_part(address, USER, rest);
        rest = at + 1;
    }
    char *query = cut_at(rest, '?');
    bool is_socket = has_prefix(rest, "unix(");
    char *host = rest;
    if (is_socket || has_prefix(rest, "tcp(")) {
        host = cut_at(rest, '(');
        rest = cut_at(host, ')');
        if (!rest || (*rest && *rest != '/'))
            return false;
    }
    set_part(address, DATABASE, cut_at(rest, '/'));
    if (is_socket)
        set_part(address, SOCKET, host);
    return (is_socket || parse_host(host, address)) && parse_options(query, address);
}

static bool
is_among(unsigned code, const unsigned *codes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (codes[i] == code)
            return true;
    return false;
}

/* Numbers that only one vendor's headers name. */
enum {
    KILLED = 1927,
    READ_ONLY_MODE = 1836,
    GROUP_CONFLICT = 3101,
    IDLE_TOO_LONG = 4031,
    CHECK_VIOLATED = 3819,
    CANNOT_CONVERT = 3854,
    IMPOSSIBLE_CONVERSION = 3988,
};

bool
mysql_is_lost(MYSQL *mysql)
{
    /* A server that has become read-only: its name may lead to the new primary next time. */
    static const unsigned codes[] = {ER_SERVER_SHUTDOWN,
                                     KILLED,
                                     IDLE_TOO_LONG,
                                     READ_ONLY_MODE,
                                     ER_OPTION_PREVENTS_STATEMENT,
                                     ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION};
    unsigned code = mysql_errno(mysql);
    return (code >= CR_MIN_ERROR && code <= CR_MAX_ERROR) ||
           has_prefix(mysql_sqlstate(mysql), "08") || is_among(code, codes, ARRAY_LEN(codes));
}

enum wc_status
mysql_fail(MYSQL *mysql, const char *label, struct wc_error *err)
{
    static const unsigned passing[] = {ER_LOCK_WAIT_TIMEOUT,         ER_LOCK_DEADLOCK,
                                       ER_QUERY_INTERRUPTED,         ER_ERROR_DURING_COMMIT,
                                       ER_TABLE_DEF_CHANGED,         GROUP_CONFLICT,
                                       ER_TOO_MANY_USER_CONNECTIONS, ER_USER_LIMIT_REACHED};
    static const unsigned of_a_row[] = {WARN_DATA_TRUNCATED,
                                        ER_TRUNCATED_WRONG_VALUE_FOR_FIELD,
                                        ER_NO_DEFAULT_FOR_FIELD,
                                        ER_CANT_AGGREGATE_2COLLATIONS,
                                        ER_SIGNAL_EXCEPTION,
                                        ER_NO_PARTITION_FOR_GIVEN_VALUE,
                                        ER_INVALID_CHARACTER_STRING,
                                        CHECK_VIOLATED,
                                        CANNOT_CONVERT,
                                        IMPOSSIBLE_CONVERSION};
    unsigned code = mysql_errno(mysql);
    const char *sqlstate = mysql_sqlstate(mysql);
    if (code == ER_CANT_EXECUTE_IN_READ_ONLY_TRANSACTION)
        return wc_fail(err, WC_RETRY,
                       "the %s is read-only; if walcap is to write there, run: SET GLOBAL "
                       "TRANSACTION READ WRITE",
                       label);
    if (mysql_is_lost(mysql))
        return wc_fail(err, WC_RETRY, "lost the connection to the %s: %s", label,
                       mysql_error(mysql));
    enum wc_status status = is_among(code, passing, ARRAY_LEN(passing)) ? WC_RETRY : WC_FAILED;
    if (has_prefix(sqlstate, "22") || has_prefix(sqlstate, "23") ||
        is_among(code, of_a_row, ARRAY_LEN(of_a_row)))
        status = WC_REJECTED;
    wc_fail(err, status, "the %s says: %s", label, mysql_error(mysql));
    bool is_denied = code == ER_TABLEACCESS_DENIED_ERROR || code == ER_DBACCESS_DENIED_ERROR;
    return wc_caused_by(err, is_denied ? WC_CAUSE_DENIED : WC_CAUSE_OTHER);
}

static enum wc_status
explain_refusal(MYSQL *mysql, const char *label, struct wc_error *err)
{
    unsigned code = mysql_errno(mysql);
    /* Under TLS, the library gives that code to a silent server too. */
    bool is_tls =
        code == CR_SSL_CONNECTION_ERROR && !strstr(mysql_error(mysql), strerror(ETIMEDOUT));
    enum wc_status status = mysql_fail(mysql, label, err);
    wc_fail(err, is_tls ? WC_FAILED : status, "cannot connect to the %s: %s", label,
            mysql_error(mysql));
    if (is_tls)
        return wc_remedy(err, "check sslmode and sslrootcert in --%s", label);
    if (code == ER_BAD_DB_ERROR)
        return wc_remedy(err, "run CREATE DATABASE there, or name another in --%s", label);
    if (status == WC_RETRY)
        return wc_remedy(err, "check that the server runs, and --%s", label);
    return wc_remedy(err, "check the user in --%s, and its password there or in MYSQL_PWD", label);
}

static void
set_options(MYSQL *mysql, const struct address *address, int64_t timeout_ms)
{
    unsigned seconds = (unsigned)((timeout_ms + 999) / 1000), never = 0;
    unsigned protocol = address->parts[HOST] && !address->parts[SOCKET] ? MYSQL_PROTOCOL_TCP
                                                                        : MYSQL_PROTOCOL_SOCKET;
    mysql_options(mysql, MYSQL_OPT_CONNECT_TIMEOUT, &seconds);
    mysql_options(mysql, MYSQL_OPT_READ_TIMEOUT, &seconds);
    mysql_options(mysql, MYSQL_OPT_WRITE_TIMEOUT, &seconds);
    mysql_options(mysql, MYSQL_OPT_LOCAL_INFILE, &never);
    mysql_options(mysql, MYSQL_OPT_PROTOCOL, &protocol);
    mysql_options(mysql, MYSQL_SET_CHARSET_NAME, "utf8mb4");
    mysql_optionsv(mysql, MYSQL_OPT_CONNECT_ATTR_ADD, "program_name", "walcap");
}

static enum wc_status
log_in(MYSQL *mysql, const char *label, const struct address *address, struct wc_error *err)
{
    char *const *parts = address->parts;
    const char *host = parts[SOCKET] ? NULL : parts[HOST];
    struct mysql_tls tls = {.mode =
                                !host && address->tls == TLS_PREFER ? TLS_DISABLE : address->tls,
                            .ca = parts[CA],
                            .cert = parts[CERT],
                            .key = parts[KEY],
                            .host = host ? host : "localhost"};
    mysql_tls_begin(&tls, mysql);
    bool is_in = mysql_real_connect(mysql, host, parts[USER], parts[PASSWORD], parts[DATABASE],
                                    address->port, parts[SOCKET],
                                    CLIENT_FOUND_ROWS | CLIENT_MULTI_STATEMENTS);
    mysql_tls_end();
    if (tls.distrust)
        return wc_fail(err, WC_FAILED,
                       "cannot connect to the %s: TLS: %s; check sslmode and sslrootcert in --%s",
                       label, tls.distrust, label);
    bool lacks_tls = is_in ? !mysql_get_ssl_cipher(mysql)
                           : mysql_errno(mysql) == CR_SSL_CONNECTION_ERROR &&
                                 strstr(mysql_error(mysql), "server does not support");
    if (tls.mode >= TLS_REQUIRE && lacks_tls)
        return wc_fail(err, WC_FAILED,
                       "the %s does not offer TLS; turn it on there, or change sslmode in --%s",
                       label, label);
    return is_in ? WC_OK : explain_refusal(mysql, label, err);
}

static enum wc_status
reach(MYSQL *mysql, const char *label, const struct address *address, struct wc_error *err)
{
    WC_TRY(log_in(mysql, label, address, err));
    socket_keep_alive(mysql_get_socket(mysql));
    for (size_t i = 0; i < ARRAY_LEN(SESSION_SQL); i++)
        if (mysql_query(mysql, SESSION_SQL[i]) != 0)
            return mysql_fail(mysql, label, err);
    return WC_OK;
}

static void
start_library(void)
{
    mysql_library_init(0, NULL, NULL);
    mysql_tls_init();
}

enum wc_status
mysql_connect_uri(const char *label, const char *uri, int64_t timeout_ms, bool enters_database,
                  MYSQL **out, struct wc_error *err)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_library);
    struct address address = {0};
    char *copy = wc_strdup(uri);
    MYSQL *mysql = mysql_init(NULL);
    enum wc_status status;
    if (parse(copy, &address)) {
        if (!enters_database)
            set_part(&address, DATABASE, NULL);
        set_options(mysql, &address, timeout_ms);
        status = reach(mysql, label, &address, err);
    } else {
        status = wc_fail(err, WC_USAGE,
                         "--%s is not a valid URI (not shown, as it may hold a password); write "
                         "mysql://USER:PASSWORD@HOST:PORT/DATABASE with odd characters "
                         "percent-encoded, and the options sslmode, "
                         "sslrootcert, sslcert, sslkey or socket",
                         label);
    }
    for (size_t i = 0; i < PARTS; i++)
        free(address.parts[i]);
    free(copy);
    if (status != WC_OK)
        mysql_close(mysql);
    *out = status == WC_OK ? mysql : NULL;
    return status;
}
