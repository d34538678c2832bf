/* Runs plans, or stops with their statements. */
#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "internal.h"

static void
run_list(struct plan *plan, const struct string_list *list, size_t from, size_t to)
{
    for (size_t i = from; i < to && plan->status == WC_OK; i++) {
        log_debug("on the target: %s", list->items[i]);
        plan_run(plan, list->items[i]);
    }
}

static void
mark(struct plan *plan)
{
    if (plan->dialect->transactional_ddl)
        plan_run(plan, "SAVEPOINT walcap_ddl");
}

/* Takes back all since mark if any of it failed. */
static void
settle(struct plan *plan)
{
    struct wc_error err;
    if (!plan->dialect->transactional_ddl || plan->status == WC_RETRY)
        return;
    enum wc_status status = WC_OK;
    if (plan->status != WC_OK)
        status = db_run(plan->db, "ROLLBACK TO SAVEPOINT walcap_ddl", NULL, NULL, &err);
    if (status == WC_OK)
        status = db_run(plan->db, "RELEASE SAVEPOINT walcap_ddl", NULL, NULL, &err);
    if (status != WC_OK && (plan->status == WC_OK || status == WC_RETRY)) {
        *plan->err = err;
        plan->status = status;
    }
}

static void
attempt(struct plan *plan, bool empties)
{
    mark(plan);
    if (plan->status != WC_OK)
        return;
    run_list(plan, &plan->emptying, 0, empties ? plan->emptying.count : 0);
    run_list(plan, &plan->statements, plan->early_count, plan->statements.count);
    settle(plan);
}

static void
tidy(struct plan *plan)
{
    for (size_t i = 0; i < plan->tidying.count && plan->status == WC_OK; i++) {
        mark(plan);
        run_list(plan, &plan->tidying, i, i + 1);
        settle(plan);
        if (plan->status != WC_OK && plan->status != WC_RETRY) {
            log_debug("that is left undone: %s", plan->err->message);
            plan->status = WC_OK;
        }
    }
}

/* DDL may check foreign keys again, so where it can, the table keeps its rows until the reload. */
static void
execute(struct plan *plan)
{
    bool may_keep_rows = plan->dialect->ddl->empties_on_demand;
    attempt(plan, !may_keep_rows);
    if (may_keep_rows && plan->emptying.count > 0 && plan->status != WC_OK &&
        plan->status != WC_RETRY) {
        plan->status = WC_OK;
        attempt(plan, true);
    }
    tidy(plan);
}

/* Returns what leave is to run. */
static const char *
enter(struct plan *plan)
{
    return plan->dialect->ddl->enter ? plan->dialect->ddl->enter(plan) : NULL;
}

static enum wc_status
leave(struct plan *plan, const char *restore)
{
    struct wc_error err;
    if (restore && !db_is_lost(plan->db) && db_run(plan->db, restore, NULL, NULL, &err) != WC_OK &&
        plan->status == WC_OK) {
        *plan->err = err;
        plan->status = err.status;
    }
    for (size_t i = 0; i < plan->notes.count && plan->status == WC_OK; i++)
        log_write(has_prefix(plan->notes.items[i], "created ") ? LOG_INFO : LOG_WARNING, "%s",
                  plan->notes.items[i]);
    enum wc_status status = plan->status == WC_REJECTED || plan->status == WC_MISSING
                                ? plan->err->status = WC_FAILED
                                : plan->status;
    plan_release(plan);
    return status;
}

static void
begin(struct plan *plan)
{
    if (plan->status == WC_OK)
        plan->status = db_begin(plan->db, plan->err);
}

static void
end(struct plan *plan)
{
    if (plan->status == WC_OK)
        plan->status = db_commit(plan->db, plan->err);
    if (plan->status != WC_OK)
        db_rollback(plan->db);
}

static void
execute_alone(struct plan *plan)
{
    /* An early statement gets a transaction where it can, to carry the route's mark. */
    const struct ddl_dialect *ddl = plan->dialect->ddl;
    bool is_wrapped = ddl->wraps_early_statements && ddl->wraps_early_statements(plan->db);
    for (size_t i = 0; i < plan->early_count && plan->status == WC_OK; i++) {
        if (is_wrapped)
            begin(plan);
        run_list(plan, &plan->statements, i, i + 1);
        if (is_wrapped)
            end(plan);
    }
    if (plan->status != WC_OK)
        return;
    if (plan->dialect->transactional_ddl)
        begin(plan);
    execute(plan);
    if (plan->dialect->transactional_ddl)
        end(plan);
}

static const char *
script(struct plan *plan, bool empties)
{
    struct wc_buf text = {0};
    for (size_t i = 0; empties && i < plan->emptying.count; i++)
        wc_buf_printf(&text, " %s;", plan->emptying.items[i]);
    for (size_t i = 0; i < plan->statements.count; i++)
        wc_buf_printf(&text, " %s;", plan->statements.items[i]);
    return plan_keep(plan, wc_buf_text(&text));
}

/* The statements end the message, so that they can be cut from it. */
static void
stop(struct plan *plan, const char *why)
{
    enum { ROOM_FOR_CONTEXT = 400 };
    const char *statements = script(plan, true);
    why = plan_text(plan, "%s", why);
    plan->status = WC_OK;
    if (strlen(why) + strlen(statements) + ROOM_FOR_CONTEXT < sizeof plan->err->message) {
        plan_refuse(plan, "%s; start again once you have run on the target:%s", why, statements);
        return;
    }
    log_whole(LOG_ERROR, plan_text(plan, "to run on the target:%s", statements));
    plan_refuse(plan, "%s; start again once you have run the statements that are logged above",
                why);
}

static void
stop_if_refused(struct plan *plan)
{
    if (plan->status != WC_OK && plan->status != WC_RETRY)
        stop(plan, plan_text(plan, "the target cannot follow as it is: %s", plan->err->message));
}

/* Plans and runs in one transaction: the caller's if it has one. */
static enum wc_status
carry_out(struct db *db, const struct table_def *table, const struct schema_source *source,
          void (*make_plan)(struct plan *plan, const struct table_def *table), struct wc_error *err)
{
    struct plan plan = {
        .dialect = db_dialect(db), .db = db, .source = source, .err = err, .runs = true};
    const char *restore = enter(&plan);
    const struct ddl_dialect *ddl = plan.dialect->ddl;
    bool is_own = ddl->lock_sql && !ddl->is_in_transaction(db);
    if (is_own)
        begin(&plan);
    if (ddl->lock_sql)
        plan_run(&plan, ddl->lock_sql);
    make_plan(&plan, table);
    plan.early_count = 0;
    if (plan.status == WC_OK && plan.manual_reason)
        stop(&plan, plan.manual_reason);
    if (plan.status == WC_OK && plan.statements.count > 0) {
        execute(&plan);
        stop_if_refused(&plan);
    }
    if (is_own)
        end(&plan);
    if (plan.status != WC_OK && plan.status != WC_RETRY)
        err->cause = WC_CAUSE_IN_THE_WAY;
    return leave(&plan, restore);
}

/* Another connection may have made it meanwhile. */
static void
plan_missing_table(struct plan *plan, const struct table_def *table)
{
    if (!target_table_for(plan, table->schema, table->name))
        plan_creation(plan, table, false);
}

enum wc_status
schema_create_table(struct db *db, const struct table_def *table,
                    const struct schema_source *source, struct wc_error *err)
{
    return carry_out(db, table, source, plan_missing_table, err);
}

static void
plan_adoption(struct plan *plan, const struct table_def *table)
{
    const struct table_def *target = target_table_for(plan, table->schema, table->name);
    if (target)
        plan_lineage(plan, NULL, table, target);
}

enum wc_status
schema_adopt_table(struct db *db, const struct table_def *table, const struct schema_source *source,
                   struct wc_error *err)
{
    return table->ancestor_count > 0 ? carry_out(db, table, source, plan_adoption, err) : WC_OK;
}

enum wc_status
schema_drop_table(struct db *db, const struct table_def *table, struct wc_error *err)
{
    return carry_out(db, table, NULL, plan_drop, err);
}

static void
plan_new_table(struct plan *plan, const struct table_def *table, unsigned flags)
{
    const struct table_def *target = target_table_for(plan, table->schema, table->name);
    if (!target || plan_drop_of_empty_parent(plan, table)) {
        plan_creation(plan, table, !plan->db && flags & CHANGE_LOOSE);
        return;
    }
    refuse_namesake(plan, table, true);
    const char *quoted = plan_table_for(plan, table);
    if (!(flags & CHANGE_LOOSE) && target_has_row(plan, quoted, "1 = 1"))
        plan_refuse(plan,
                    "it is new on the source, but the target has rows in a table of that name; "
                    "rename that table, "
                    "give --on-ddl ignore to add to its rows, or run on the target: DROP TABLE %s;",
                    quoted);
    plan_lineage(plan, NULL, table, target);
}

/* A table may join the selection of a topic's writer, and be left out by that of its reader. */
static bool
joins(const struct schema_change *change)
{
    return change->flags & CHANGE_JOINS && !(change->flags & CHANGE_LEAVES);
}

static void
plan_change(struct plan *plan, const struct schema_change *change)
{
    if (joins(change)) {
        plan_demand_copy(
            plan, change->after,
            "it joins the selected tables, and the rows that it has already are in no change");
        if (!plan->db)
            plan_creation(plan, change->after, true);
    } else if (!change->before) {
        plan_new_table(plan, change->after, change->flags);
    } else if (change->after && change->flags & CHANGE_PARTIAL) {
        plan_partial_alteration(plan, change);
    } else if (change->after) {
        plan_alteration(plan, change);
    } else {
        plan_unused_ancestors(plan, change->before);
        if (plan->dialect->ddl->drop_unused_types)
            plan->dialect->ddl->drop_unused_types(plan, change->before, NULL);
        plan_drop(plan, change->before);
    }
}

static void
follow(struct plan *plan, const struct schema_change *change)
{
    bool has_work = plan->statements.count > 0;
    bool stops = has_work && (!plan->runs || plan->manual_reason);
    if (!plan->runs)
        string_list_free(&plan->tidying);
    if (plan->status != WC_OK || (!has_work && plan->tidying.count == 0))
        return;
    if (!change->alone && (stops || plan->early_count > 0 || !plan->dialect->transactional_ddl)) {
        plan->status = WC_RUN_ALONE;
    } else if (stops) {
        stop(plan, plan->manual_reason ? plan->manual_reason
                                       : "it changes its shape, and --on-ddl is stop");
    } else if (change->alone) {
        execute_alone(plan);
        stop_if_refused(plan);
    } else {
        execute(plan);
    }
}

enum wc_status
schema_follow(struct db *db, const struct schema_change *change, const struct settings *settings,
              const struct schema_source *source, struct wc_error *err)
{
    const char *mode = settings->apply.on_ddl ? settings->apply.on_ddl : "apply";
    /* A table that joins the selection lacks its older rows, whatever --on-ddl says. */
    if (same(mode, "ignore") && !joins(change))
        return WC_OK;
    struct plan plan = {.dialect = db_dialect(db),
                        .db = db,
                        .settings = settings,
                        .source = source,
                        .err = err,
                        .is_loose = change->flags & CHANGE_LOOSE,
                        .runs = same(mode, "apply")};
    const char *restore = enter(&plan);
    bool is_marked = !change->alone && plan.status == WC_OK;
    if (is_marked)
        mark(&plan);
    plan_change(&plan, change);
    if (is_marked)
        settle(&plan);
    follow(&plan, change);

    const char *name =
        plan_log_name(&plan, change->before && !joins(change) ? change->before : change->after);
    if (plan.status == WC_OK && change->before && plan.statements.count > 0)
        log_info("followed a change of %s:%s", name, script(&plan, false));
    bool has_failed = plan.status != WC_OK && plan.status != WC_RETRY;
    bool is_hindered = has_failed && plan.runs && !joins(change) &&
                       (plan.status != WC_RUN_ALONE || plan.manual_reason);
    if (has_failed && !change->alone)
        plan.status = WC_RUN_ALONE;
    else if (plan.status != WC_OK)
        wc_context(err, "table %s", name);
    if (is_hindered)
        err->cause = WC_CAUSE_IN_THE_WAY;
    return leave(&plan, restore);
}

enum wc_status
schema_put_statements(const struct dialect *dialect, const struct schema_change *change,
                      struct wc_buf *out, struct wc_error *err)
{
    struct plan plan = {.dialect = dialect, .err = err};
    plan_change(&plan, change);
    const struct string_list *lists[] = {&plan.emptying, &plan.statements};
    for (size_t list = 0; list < ARRAY_LEN(lists) && plan.status == WC_OK; list++)
        for (size_t i = 0; i < lists[list]->count; i++)
            wc_buf_printf(out, "%s;\n", lists[list]->items[i]);
    enum wc_status status = plan.status;
    plan_release(&plan);
    return status;
}
