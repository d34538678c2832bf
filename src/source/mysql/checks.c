/* What the binlog must be like to hold every change. */
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>

#include "base/log.h"
#include "cascade_plan.h"
#include "dump.h"
#include "known.h"
#include "postgres/pg.h"

struct checker {
    struct upstream *upstream;
    struct checklist *list;
};

static bool
is_set_to(const struct checker *checker, const char *name, const char *value)
{
    return strcasecmp(upstream_variable(checker->upstream, name), value) == 0;
}

static void
check_variables(const struct checker *checker)
{
    static const struct {
        const char *name;
        const char *value;
        const char *fix; /* unless it is SET GLOBAL */
    } needs[] = {
        {"log_bin", "ON", "restart the server with --log-bin and a server_id"},
        {"binlog_format", "ROW", NULL},
        {"binlog_row_image", "FULL", NULL},
        {"gtid_mode", "ON", "restart the server with gtid_mode=ON and enforce_gtid_consistency=ON"},
    };
    for (size_t i = 0; i < ARRAY_LEN(needs); i++) {
        const char *name = needs[i].name;
        const char *value = upstream_variable(checker->upstream, name);
        if (checker->upstream->vendor == VENDOR_MARIADB && strcmp(name, "gtid_mode") == 0)
            continue;
        if (is_set_to(checker, name, needs[i].value))
            checklist_add(checker->list, name, CHECK_OK, "%s", value);
        else if (!value[0])
            checklist_add(checker->list, name, CHECK_FAILED,
                          "the source has no %s; upgrade it to MySQL 8.0 or MariaDB 10.5", name);
        else if (needs[i].fix)
            checklist_add(checker->list, name, CHECK_FAILED, "%s is %s; %s", name, value,
                          needs[i].fix);
        else
            checklist_add(
                checker->list, name, CHECK_FAILED,
                "%s is %s; run SET GLOBAL %s = '%s', put that in the server's option file too, "
                "and reconnect the sessions that write",
                name, value, name, needs[i].value);
    }
}

/* mylogical itself may have such labels from the statement that gave them. */
static enum wc_status
check_metadata(const struct checker *checker, struct wc_error *err)
{
    static const char name[] = "binlog_row_metadata";
    struct upstream *upstream = checker->upstream;
    const char *value = upstream_variable(upstream, name);
    struct string_list columns = {0};
    enum wc_status status = WC_OK;
    if (!is_set_to(checker, name, "FULL") && !upstream->settings->source_traits.follows_fetch)
        status = upstream_list(upstream->db,
                               "SELECT table_name, column_name FROM information_schema.columns"
                               " WHERE table_schema = $1 AND " DOUBTFUL_LABELS_SQL,
                               PG_PARAMS(upstream->database), 2, &columns, err);
    size_t at = 0;
    while (at < columns.count &&
           !upstream_captures(upstream, upstream->database, columns.items[at]))
        at += 2;
    if (!value[0])
        checklist_add(checker->list, name, CHECK_FAILED,
                      "the source has no %s; upgrade it to MySQL 8.0 or MariaDB 10.5", name);
    else if (at < columns.count)
        checklist_add(
            checker->list, name, CHECK_FAILED,
            "%s is %s, and information_schema does not tell the labels of %s.%s for sure, "
            "as it shows some characters as a question mark; " METADATA_REMEDY,
            name, value, columns.items[at], columns.items[at + 1]);
    else
        checklist_add(checker->list, name, CHECK_OK, "%s", value);
    string_list_free(&columns);
    return status;
}

static bool
is_listed(const char *list, const char *name)
{
    char *haystack = wc_format(",%s,", list);
    char *needle = wc_format(",%s,", name);
    bool found = strstr(haystack, needle) != NULL;
    free(haystack);
    free(needle);
    return found;
}

static enum wc_status
check_filters(const struct checker *checker, struct wc_error *err)
{
    enum { DO_DB = 2, IGNORE_DB, WIDTH };
    struct upstream *upstream = checker->upstream;
    const char *version = upstream_variable(upstream, "version");
    bool renamed = upstream->vendor == VENDOR_MYSQL && strverscmp(version, "8.2") >= 0;
    struct string_list row = {0};
    enum wc_status status =
        upstream_list(upstream->db, renamed ? "SHOW BINARY LOG STATUS" : "SHOW MASTER STATUS", NULL,
                      WIDTH, &row, err);
    if (status == WC_FAILED) {
        checklist_add(checker->list, "privileges", CHECK_FAILED, "%s; " GRANT_REMEDY, err->message);
        return WC_OK;
    }
    if (row.count >= WIDTH &&
        (row.items[DO_DB][0] ? !is_listed(row.items[DO_DB], upstream->database)
                             : is_listed(row.items[IGNORE_DB], upstream->database)))
        checklist_add(
            checker->list, "binlog filters", CHECK_FAILED,
            "binlog_do_db or binlog_ignore_db keeps database %s out of the binlog; restart the "
            "server without it",
            upstream->database);
    string_list_free(&row);
    return status;
}

/* A replica that is stopped counts too, as it can be started while walcap reads. */
static enum wc_status
check_replica(const struct checker *checker, struct wc_error *err)
{
    struct upstream *upstream = checker->upstream;
    bool is_mysql = upstream->vendor == VENDOR_MYSQL;
    const char *name = *upstream_variable(upstream, "log_replica_updates") ? "log_replica_updates"
                                                                           : "log_slave_updates";
    if (!is_set_to(checker, name, "OFF"))
        return WC_OK;
    bool is_recent = strverscmp(upstream_variable(upstream, "version"), "8.0.22") >= 0;
    const char *show = !is_mysql   ? "SHOW ALL SLAVES STATUS"
                       : is_recent ? "SHOW REPLICA STATUS"
                                   : "SHOW SLAVE STATUS";
    struct string_list channels = {0};
    enum wc_status status = upstream_list(upstream->db, show, NULL, 1, &channels, err);
    /* On MariaDB that takes a privilege of its own. Without it, having replicated is the sign. */
    bool is_replica =
        status == WC_OK ? channels.count > 0 : !is_set_to(checker, "gtid_slave_pos", "");
    string_list_free(&channels);
    if (is_replica && status != WC_RETRY)
        checklist_add(
            checker->list, name, CHECK_FAILED,
            "%s is OFF, so what this server replicates from another is not in its binlog; restart "
            "it with %s=ON before walcap fetch, or if it is no longer a replica, run %s%s",
            name, name, is_recent ? "RESET REPLICA ALL" : "RESET SLAVE ALL",
            status == WC_OK ? "" : " and GRANT SLAVE MONITOR ON *.* TO the user of --source");
    return status == WC_RETRY ? WC_RETRY : WC_OK;
}

static enum wc_status
check_binlog(const struct checker *checker, struct wc_error *err)
{
    check_variables(checker);
    WC_TRY(check_metadata(checker, err));
    WC_TRY(check_replica(checker, err));
    WC_TRY(check_filters(checker, err));
    return cascade_plans_check(checker->upstream, checker->list, err);
}

enum wc_status
upstream_require_binlog(struct upstream *upstream, struct wc_error *err)
{
    struct wc_buf failures = {0};
    struct checklist list = {0};
    enum wc_status status = check_binlog(&(struct checker){upstream, &list}, err);
    for (const struct check *check = list.first; check; check = check->next) {
        if (check->outcome == CHECK_WARNING)
            log_warning("%s", check->message);
        if (check->outcome == CHECK_FAILED)
            wc_buf_printf(&failures, "%s%s", failures.len > 0 ? ". Also, " : "", check->message);
    }
    checklist_release(&list);
    if (status == WC_OK && failures.len > 0)
        status = wc_fail(err, WC_FAILED, "the source's binlog cannot be followed: %s",
                         wc_buf_text(&failures));
    wc_buf_free(&failures);
    return status;
}

static enum wc_status
check_reading(const struct checker *checker, struct wc_error *err)
{
    struct gtid_set now = {0};
    struct dump dump = {0};
    struct event event;
    enum wc_status status = upstream_executed(checker->upstream, &now, err);
    if (status == WC_OK)
        status = dump_open(checker->upstream, &now, &dump, err);
    if (status == WC_OK)
        status = dump_next(&dump, &event, err);
    if (status == WC_OK)
        checklist_add(checker->list, "binlog", CHECK_OK, "can be read, and is at %s",
                      wc_buf_text(&dump.start));
    dump_close(&dump);
    gtid_set_free(&now);
    return status;
}

void
mysql_source_check(struct checklist *list, const struct settings *settings)
{
    struct upstream upstream;
    struct checker checker = {&upstream, list};
    struct wc_error err;
    if (upstream_open(settings, &upstream, &err) != WC_OK) {
        checklist_add(list, "source", CHECK_FAILED, "%s", err.message);
    } else {
        checklist_add(list, "source", CHECK_OK, "%s, version %s",
                      upstream_source_id(&upstream).database,
                      upstream_variable(&upstream, "version"));
        bool has_gtids =
            is_set_to(&checker, "log_bin", "ON") &&
            (upstream.vendor == VENDOR_MARIADB || is_set_to(&checker, "gtid_mode", "ON"));
        if (check_binlog(&checker, &err) != WC_OK ||
            (has_gtids && check_reading(&checker, &err) != WC_OK))
            checklist_add(list, "binlog", CHECK_FAILED, "%s", err.message);
    }
    upstream_close(&upstream);
}
