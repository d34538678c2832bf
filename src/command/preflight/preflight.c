/* walcap preflight: runs the checks of the source, the state and the destination. */
#include "source/wal/preflight.h"
#include "command/commands.h"
#include "command/remote/remote.h"
#include "command/sources.h"
#include "engine/copy/copy.h"
#include "engine/destination.h"
#include "engine/rules/memory.h"
#include "sql/db.h"
#include "state/database.h"

/* For a source whose own checks do not cover it. */
static void
check_state(struct checklist *list, const struct settings *settings)
{
    struct connections connections = {.settings = settings};
    preflight_state(list, &connections);
    connections_close(&connections);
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

/* Before the other checks, which go by the rules that the node remembers too. */
static enum wc_status
load_rules(const struct settings *settings, struct wc_error *err)
{
    struct source_id source = {0};
    struct wc_error unreachable;
    /* A side that cannot be reached fails its own check. */
    if (remote_identify(settings, &source, &unreachable) != WC_OK)
        return WC_OK;
    struct rule_home home = rule_home_at(NULL, source_id_node(&source, settings), &source);
    if ((settings->destination->is_database
             ? db_open("target", settings->target, settings, &home.db, &unreachable)
             : state_open(settings, &home.db, &unreachable)) != WC_OK)
        home.db = NULL;
    enum wc_status status = rules_load(settings, home, err);
    db_close(home.db);
    return status;
}

static void
check_rules(struct checklist *list, const struct settings *settings)
{
    struct wc_error err;
    const struct rules *rules = settings->rules;
    if (checklist_passes(list, "rules", load_rules(settings, &err), &err) && rules->is_checked &&
        rules->count > 0)
        checklist_add(list, "rules", CHECK_OK, "%zu %s the source's tables", rules->count,
                      rules->count == 1 ? "rule suits" : "rules suit");
}

static void
print_checklist(const struct checklist *list, bool json)
{
    static const char *const outcomes[] = {"ok", "warning", "failed"};
    struct wc_buf out = {0};
    if (json) {
        json_open(&out, NULL, '{');
        json_bool(&out, "ready", list->counts[CHECK_FAILED] == 0);
        json_open(&out, "checks", '[');
        for (const struct check *check = list->first; check; check = check->next) {
            json_open(&out, NULL, '{');
            json_text(&out, "check", check->name);
            json_text(&out, "outcome", outcomes[check->outcome]);
            json_text(&out, "message", check->message);
            json_close(&out, '}');
        }
        json_close(&out, ']');
        json_close(&out, '}');
    } else {
        for (const struct check *check = list->first; check; check = check->next)
            report_line(&out, "%-9s%-17s %s",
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
    static const char *const of_source[] = {
        "source",        "node",           "slot", "wal-dir", "restore-command", "table",
        "exclude-table", "exclude-column", "mask", "where",   "rename"};
    enum origin others =
        WC_MAX(settings_origin(settings, "target"), settings_origin(settings, "state"));
    for (size_t i = 0; i < ARRAY_LEN(of_source); i++)
        if (settings_origin(settings, of_source[i]) >= others)
            return true;
    return others < FROM_VARIABLE;
}

enum wc_status
command_preflight(const struct settings *settings, struct wc_error *err)
{
    struct checklist list = {0};
    if (wants_source(settings))
        check_rules(&list, settings);
    bool has_source =
        wants_source(settings) && sources_find_origin(settings)->check(&list, settings);
    if (settings->state && !checklist_has(&list, "state"))
        check_state(&list, settings);
    if (settings->destination->check)
        settings->destination->check(&list, settings);
    if (has_source)
        check_target_is_not_source(&list, settings);
    if (has_source && dialect_for_uri(settings->source)->has_wal &&
        !checklist_has(&list, "target_is_source"))
        copy_check(&list, settings);

    int failures = list.counts[CHECK_FAILED];
    print_checklist(&list, settings->json);
    checklist_release(&list);
    if (failures == 0)
        return WC_OK;
    return wc_fail(err, WC_FAILED, "not ready: %d %s failed", failures,
                   failures == 1 ? "check" : "checks");
}
