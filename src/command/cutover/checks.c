/* What must hold before a cut-over. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/signals.h"
#include "command/verify/verification.h"
#include "cutover.h"
#include "engine/rules/memory.h"
#include "state/dlq_table.h"

enum wc_status
check_rules(struct cutover *self, struct wc_error *err)
{
    const struct settings *settings = self->settings;
    const struct rules *rules = settings->rules;
    struct source_id source = {0};
    WC_TRY(remote_identify(settings, &source, err));
    WC_TRY(
        rules_load_as_stored(settings, rule_home_at(self->target, self->node->id, &source), err));
    if (settings->cutover.fallback_node < 0 || !rules_hide(rules))
        return WC_OK;
    return wc_fail(
        err, WC_FAILED, "node %" PRId64 " has %s, so --fallback-node would %s; cut over without it",
        self->node->id, rules_have(rules, RULE_WHERE) ? "--where" : "--exclude-column or --mask",
        rules_have(rules, RULE_WHERE)
            ? "send back keys and TRUNCATEs that hit rows which only the source has"
            : "write masks and NULLs over the source's real values");
}

enum wc_status
check_queue(struct cutover *self, struct wc_error *err)
{
    struct string_list queues = {0};
    enum wc_status status = dlq_tables_list(self->target, &queues, err);
    for (size_t i = 0; i < queues.count && status == WC_OK; i++) {
        bool found = false;
        status = dlq_table_has_node((struct dlq_table){self->target, queues.items[i]},
                                    self->node->id, &found, err);
        if (!found)
            continue;
        struct wc_buf word = {0};
        shell_word_put(&word, queues.items[i]);
        status = wc_fail(err, WC_FAILED,
                         "the target has rejected changes of node %" PRId64 "; put their cause "
                         "right, and run walcap dlq retry --dlq-table-name %s with this --target",
                         self->node->id, wc_buf_text(&word));
        wc_buf_free(&word);
    }
    string_list_free(&queues);
    return status;
}

enum wc_status
check_sides(struct cutover *self, struct wc_error *err)
{
    struct verification verification = {self->settings, .is_quiet = true};
    bool differ = false;
    enum wc_status status = verification_run(&verification, &differ, err);
    verification_release(&verification);
    if (status != WC_OK || !differ)
        return status;
    if (verification.broken_keys > 0)
        return wc_fail(err, WC_FAILED,
                       "the target has broken foreign keys, as listed; " ORPHANS_REMEDY);
    if (verification.definitions_differ)
        return wc_fail(err, WC_FAILED,
                       "the target differs from the source, as listed; " DEFINITIONS_REMEDY
                       ", and put rows right with walcap verify --repair");
    struct wc_buf node = {0};
    if (self->node->id < DERIVED_NODES)
        wc_buf_printf(&node, " --node %" PRId64, self->node->id);
    wc_fail(err, WC_FAILED,
            "the target differs from the source, as listed; walcap verify --repair%s puts rows "
            "right",
            wc_buf_text(&node));
    wc_buf_free(&node);
    return WC_FAILED;
}

/* Only those that are there at the start count, since a busy source always has some. */
enum wc_status
check_transactions(struct cutover *self, bool only_prepared, int64_t patience_ms,
                   struct wc_error *err)
{
#define OPEN_SQL                                                                                   \
    " FROM (SELECT transaction::text AS xid, format('transaction %L is prepared; commit it or"     \
    " roll it back', gid) AS problem FROM pg_prepared_xacts WHERE database = current_database()"   \
    " UNION ALL SELECT backend_xid::text, format('backend %s of user %I has a transaction open"    \
    " that has written, and the fence would end it; let it finish, or raise --wait-timeout',"      \
    " pid, usename) FROM pg_stat_activity WHERE datname = current_database() AND NOT $1"           \
    " AND backend_xid IS NOT NULL AND usesysid IS NOT NULL) AS open"
    struct pg *source = &self->remote.source;
    const char *which = only_prepared ? "t" : "f";
    PGresult *xids = NULL;
    WC_TRY(pg_query(source, "SELECT coalesce(array_agg(xid), '{}')" OPEN_SQL, PG_PARAMS(which),
                    &xids, err));
    char problem[512];
    enum wc_status status;
    int64_t deadline = clock_ms() + patience_ms;
    while ((status = pg_query_value(
                source, "SELECT problem" OPEN_SQL " WHERE xid = ANY ($2::text[])",
                PG_PARAMS(which, PQgetvalue(xids, 0, 0)), problem, sizeof problem, err)) == WC_OK &&
           clock_ms() < deadline && signals_sleep(10))
        continue;
    PQclear(xids);
    if (status == WC_OK)
        return wc_fail(err, WC_FAILED, "on the source, %s", problem);
    return status == WC_MISSING ? WC_OK : status;
}
