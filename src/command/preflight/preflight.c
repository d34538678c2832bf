/* walcap preflight: which checks run, and that of the state. */
#include "source/wal/preflight.h"
#include "command/operate.h"
#include "engine/copy/copy.h"
#include "engine/database_check.h"
#include "engine/destination.h"
#include "engine/patterns.h"
#include "source/mysql/source.h"

static void
check_state(struct checklist *list, struct connections *connections)
{
    struct pg *state = NULL;
    struct wc_error err;
    const struct settings *settings = connections->settings;
    bool is_postgresql = db_engine_of(settings->state) == ENGINE_POSTGRESQL;
    enum wc_status status = is_postgresql ? connections_state(connections, &state, &err) : WC_OK;
    if (!is_postgresql || (settings->state && status == WC_OK && pg_is_cockroachdb(state))) {
        database_check(list, "state", settings->state, settings);
        if (connections->source.conn)
            checklist_add(list, "state_engine", CHECK_WARNING,
                          "walcap run keeps its state only in PostgreSQL; for it, give another "
                          "--state or none");
        return;
    }
    if (status == WC_OK)
        status = state_check(state, settings->state != NULL, &err);
    if (status == WC_OK)
        status = connections_read_nodes(connections, &err);
    if (checklist_passes(list, "state", status, &err))
        checklist_add(list, "state", CHECK_OK, "database \"%s\" can hold the bus_push_* tables",
                      PQdb(state->conn));
}

static void
add_unmatched(void *list, const char *problem, bool is_mistake)
{
    (void)is_mistake;
    checklist_add(list, "patterns", CHECK_WARNING, "%s; " UNMATCHED_REMEDY, problem);
}

/* PostgreSQL's are checked with its tables. */
static void
check_mysql_patterns(struct checklist *list, const struct settings *settings)
{
    struct table_names names = {0};
    struct wc_error err;
    if (!selection_takes_all(settings) && table_names_add_source(&names, settings, &err) == WC_OK)
        selection_find_unmatched(settings, &names, NULL, add_unmatched, list);
    table_names_free(&names);
}

/* A side that cannot be reached has failed its own check. */
static void
check_target_is_not_source(struct checklist *list, const struct settings *settings)
{
    struct db *target;
    struct wc_error err;
    if (!settings->destination->is_database ||
        db_open("target", settings->target, settings, &target, &err) != WC_OK)
        return;
    if (copy_refuse_own_source(settings, target, &err) == WC_FAILED)
        checklist_add(list, "target_is_source", CHECK_FAILED, "%s", err.message);
    db_close(target);
}

static void
print_checklist(const struct checklist *list, bool json)
{
    static const char *const outcomes[] = {"ok", "warning", "failed"};
    struct wc_buf out = {0};
    if (json) {
        report_open(&out, NULL, '{');
        report_bool(&out, "ready", list->counts[CHECK_FAILED] == 0);
        report_open(&out, "checks", '[');
        for (const struct check *check = list->first; check; check = check->next) {
            report_open(&out, NULL, '{');
            report_text(&out, "check", check->name);
            report_text(&out, "outcome", outcomes[check->outcome]);
            report_text(&out, "message", check->message);
            report_close(&out, '}');
        }
        report_close(&out, ']');
        report_close(&out, '}');
    } else {
        for (const struct check *check = list->first; check; check = check->next)
            report_line(&out, "%-9s%-18s%s",
                        check->outcome == CHECK_FAILED ? "FAILED" : outcomes[check->outcome],
                        check->name, check->message);
        report_line(&out, "%d ok, %d with a warning, %d failed", list->counts[CHECK_OK],
                    list->counts[CHECK_WARNING], list->counts[CHECK_FAILED]);
    }
    report_print(&out);
}

/* The strongest origin that names a connection decides, so a file's keys do not undo a flag. */
static bool
wants_source(const struct settings *settings)
{
    static const char *const of_source[] = {"source",  "node",  "slot",
                                            "wal-dir", "table", "exclude-table"};
    enum origin others =
        WC_MAX(settings_origin(settings, "target"), settings_origin(settings, "state"));
    for (size_t i = 0; i < ARRAY_LEN(of_source); i++)
        if (settings_origin(settings, of_source[i]) >= others)
            return true;
    return others < FROM_VARIABLE;
}

enum wc_status
operate_preflight(const struct settings *settings, struct wc_error *err)
{
    struct checklist list = {0};
    struct connections connections = {.settings = settings};
    bool whole = wants_source(settings);
    bool from_mysql = whole && db_engine_of(settings->source) == ENGINE_MYSQL;
    if (from_mysql) {
        mysql_source_check(&list, settings);
        check_mysql_patterns(&list, settings);
        whole = false;
    }

    bool connected = whole && checklist_passes(&list, "source",
                                               connections_open(&connections, settings, err), err);
    if (connected)
        checklist_add(&list, "source", CHECK_OK, "PostgreSQL %s%s, database \"%s\", role %s",
                      connections.server.version->name,
                      connections.server.standby ? " (a standby)" : "", connections.server.database,
                      connections.server.role);
    if (connected || settings->state)
        check_state(&list, &connections);
    if (connected)
        preflight_source(&list, &connections);
    if (whole)
        preflight_files(&list, &connections);
    if (settings->destination->check)
        settings->destination->check(&list, settings);
    if (connected || from_mysql)
        check_target_is_not_source(&list, settings);
    connections_close(&connections);

    int failures = list.counts[CHECK_FAILED];
    print_checklist(&list, settings->json);
    checklist_release(&list);
    if (failures == 0)
        return WC_OK;
    return wc_fail(err, WC_FAILED, "not ready: %d %s failed", failures,
                   failures == 1 ? "check" : "checks");
}
