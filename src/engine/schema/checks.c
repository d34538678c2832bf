#include "checks.h"

#include <stdlib.h>

#include "base/position.h"
#include "model/selection.h"
#include "sql/ddl/internal.h"

static const struct {
    const char *catalog;
    const char *sql;
    const char *what;
} unsupported[] = {
    {"_timescaledb_catalog.hypertable",
     "SELECT schema_name, table_name FROM _timescaledb_catalog.hypertable",
     "a TimescaleDB hypertable, whose chunks compression rewrites"},
    {"pg_catalog.pg_dist_partition",
     "SELECT nspname, relname FROM pg_dist_partition JOIN pg_class c ON c.oid = logicalrelid"
     " JOIN pg_namespace n ON n.oid = relnamespace",
     "a Citus table, whose rows are in shards"},
};

enum wc_status
sync_refuse_unsupported(struct pg *source, const struct settings *settings, struct wc_error *err)
{
    static const char sql[] =
        "SELECT 1 FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace"
        " WHERE relname = split_part($1, '.', 2)::name AND nspname = split_part($1, '.', 1)::name";
    struct plan plan = {
        .settings = settings, .source = &(struct schema_source){true, .pg = source}, .err = err};
    for (size_t i = 0; i < ARRAY_LEN(unsupported); i++) {
        struct answer tables = {0};
        if (ask_source(&plan, sql, PG_PARAMS(unsupported[i].catalog)).count > 0)
            tables = ask_source(&plan, unsupported[i].sql, NULL);
        for (size_t at = 0; at < tables.count; at++) {
            const struct table_def table = {.schema = (char *)tables.rows[at][0],
                                            .name = (char *)tables.rows[at][1]};
            struct wc_buf word = {0};
            pattern_put_word(&word, &table);
            if (is_selected_on_source(&plan, table.schema, table.name))
                plan_refuse(&plan,
                            "%s is %s, so walcap cannot carry it; leave it out with "
                            "--exclude-table %s, and move it "
                            "with that extension's own tools",
                            plan_log_name(&plan, &table), unsupported[i].what, wc_buf_text(&word));
            wc_buf_free(&word);
        }
    }
    enum wc_status status = plan.status;
    plan_release(&plan);
    return status;
}

struct checking {
    struct schema_sync *sync;
    struct plan plan;
    struct schema_source source;
};

/* Objects that are not items, such as large objects, count only where all is carried. */
static bool
is_carried(struct checking *self, const char *class, const char *id)
{
    struct schema_sync *sync = self->sync;
    if (!sync->read && self->plan.status == WC_OK)
        self->plan.status = sync_await_source(sync, self->plan.err);
    if (self->plan.status != WC_OK)
        return false;
    const struct schema_item *item = inventory_at(sync->read, (uint32_t)strtoul(class, NULL, 10),
                                                  (uint32_t)strtoul(id, NULL, 10));
    bool is_shared =
        same(class, "2613") || same(class, "826"); /* large objects, default privileges */
    return item ? item->is_selected && !item->optional
                : is_shared && sync->settings->tables.count == 0;
}

#define THIS_DATABASE_SQL " dbid = (SELECT oid FROM pg_database WHERE datname = current_database())"

static bool
is_role_needed(struct checking *self, const char *oid, bool as_owner)
{
    static const char sql[] =
        "SELECT classid, CASE classid WHEN 2613 THEN 0 ELSE objid END FROM pg_shdepend "
        "WHERE" THIS_DATABASE_SQL " AND refobjid = $1::oid AND (deptype = 'o' OR NOT $2::bool) AND "
        "classid <> 'pg_extension'::regclass GROUP BY 1, 2";
    struct answer uses = ask_source(&self->plan, sql, PG_PARAMS(oid, as_owner ? "t" : "f"));
    for (size_t i = 0; i < uses.count; i++)
        if (is_carried(self, uses.rows[i][0], uses.rows[i][1]))
            return true;
    return false;
}

static void
check_roles(struct checking *self)
{
    static const char source_sql[] =
        "SELECT oid::regrole, oid, rolcanlogin, oid IN (SELECT refobjid FROM pg_shdepend "
        "WHERE" THIS_DATABASE_SQL " AND deptype = 'o')"
        " FROM pg_roles WHERE NOT rolsuper AND oid >= 16384 AND oid IN (SELECT refobjid FROM "
        "pg_shdepend WHERE" THIS_DATABASE_SQL ") ORDER BY rolname";
    static const char target_sql[] =
        "SELECT pg_has_role(oid, 'USAGE') FROM pg_roles WHERE oid::regrole::text = $1";
    struct plan *plan = &self->plan;
    struct answer roles = ask_source(plan, source_sql, NULL);
    struct answer own = ask_target(
        plan, 2,
        "SELECT quote_ident(current_user), rolsuper FROM pg_roles WHERE rolname = current_user",
        NULL);
    struct wc_buf statements = {0};
    for (size_t i = 0; i < roles.count && plan->status == WC_OK; i++) {
        const char *const *role = roles.rows[i];
        struct answer found = ask_target(plan, 1, target_sql, PG_PARAMS(role[0]));
        bool may_act = found.count > 0 ? is_true(found.rows[0][0]) : is_true(own.rows[0][1]);
        if (found.count == 0 && is_role_needed(self, role[1], false))
            wc_buf_printf(&statements, " CREATE ROLE %s%s;", role[0],
                          is_true(role[2]) ? " LOGIN" : "");
        if (!may_act && is_true(role[3]) && is_role_needed(self, role[1], true))
            wc_buf_printf(&statements, " GRANT %s TO %s;", role[0], own.rows[0][0]);
    }
    if (statements.len > 0)
        plan_refuse(plan,
                    "the source's owners and grants need roles that the target lacks, or that "
                    "walcap's is no member of; "
                    "pg_dumpall --roles-only also has their passwords and members, and "
                    "--copy-schema tables does "
                    "without them; run on the target:%s",
                    wc_buf_text(&statements));
    wc_buf_free(&statements);
}

static void
check_extensions(struct checking *self)
{
    struct plan *plan = &self->plan;
    struct answer wanted = ask_source(
        plan, "SELECT extname, tableoid::oid, oid FROM pg_extension WHERE oid >= 16384", NULL);
    const char *lacking = NULL;
    for (size_t i = 0; i < wanted.count; i++)
        if (ask_target(plan, 1, "SELECT 1 FROM pg_available_extensions WHERE name = $1",
                       PG_PARAMS(wanted.rows[i][0]))
                    .count == 0 &&
            is_carried(self, wanted.rows[i][1], wanted.rows[i][2]))
            lacking = plan_join(plan, lacking, wanted.rows[i][0]);
    if (lacking)
        plan_refuse(plan,
                    "the target's server lacks the extension %s; install its package there, or "
                    "choose tables that do "
                    "without it with --table, or give --copy-schema tables",
                    lacking);
}

static enum wc_status
run_check(struct schema_sync *sync, void (*check)(struct checking *self), struct wc_error *err)
{
    WC_TRY(sync_connect_source(sync, err));
    struct checking self = {sync, .source = sync_schema_source(sync)};
    self.plan = (struct plan){db_dialect(sync->target), sync->target, sync->settings, &self.source,
                              .err = err};
    check(&self);
    enum wc_status status = self.plan.status;
    plan_release(&self.plan);
    return status;
}

enum wc_status
sync_refuse_unready(struct schema_sync *sync, struct wc_error *err)
{
    if (!sync_is_native(sync))
        return WC_OK;
    WC_TRY(run_check(sync, check_roles, err));
    return run_check(sync, check_extensions, err);
}

static void
check_large_objects(struct checking *self)
{
    static const char sql[] = "SELECT m.oid, quote_ident(current_user) FROM "
                              "pg_largeobject_metadata m WHERE NOT pg_has_role(lomowner, 'USAGE')"
                              " AND NOT current_setting('lo_compat_privileges')::bool AND NOT "
                              "EXISTS (SELECT FROM aclexplode(nullif(lomacl, '{}'))"
                              "  WHERE privilege_type = 'SELECT' AND (grantee = 0 OR "
                              "pg_has_role(grantee, 'USAGE'))) LIMIT 1";
    struct answer hidden = ask_source(&self->plan, sql, NULL);
    if (hidden.count > 0 && is_carried(self, "2613", "0"))
        plan_refuse(&self->plan,
                    "role %2$s may not read large object %1$s; have a superuser run on the source: "
                    "ALTER ROLE %2$s SET lo_compat_privileges = on",
                    hidden.rows[0][0], hidden.rows[0][1]);
}

/* WC_MISSING where it cannot be rehearsed: existing tables would be locked, and many run out of
 * locks. */
static enum wc_status
rehearse(struct schema_sync *sync, size_t *count, struct wc_error *err)
{
    enum { MOST_RELATIONS = 1500 };
    struct lookup tables = {0};
    size_t relations = 0;
    bool is_empty = true;
    if (!sync->read)
        WC_TRY(sync_await_source(sync, err));
    WC_TRY(sync_read_target(sync, err));
    EACH_ITEM (item, sync->wanted) {
        if (!item->is_selected)
            continue;
        *count += !item_is(item, IS_FACET);
        relations += item_is(item, IS_RELATION | IS_BUILT);
        is_empty &=
            !item_is(item, IS_RELATION) || !inventory_find(sync->found, item->kind, item->name);
        *lookup_at(&tables, number_text(item->id).text) = item;
    }
    enum wc_status status =
        is_empty && relations <= MOST_RELATIONS ? sync_begin(sync, err) : WC_MISSING;
    sync->is_nested = true;
    if (status == WC_OK)
        status = schema_record_create(sync->target, err);
    if (status == WC_OK)
        status = sync_reconcile(sync, SYNC_REHEARSAL, &tables, err);
    sync->is_nested = false;
    db_rollback(sync->target);
    lookup_release(&tables, false);
    return status;
}

void
sync_check(struct schema_sync *sync, struct checklist *list)
{
    enum { MOST_LISTED = 10 };
    struct wc_error err;
    size_t count = 0;
    if (!sync_is_native(sync))
        return;
    bool is_ready = checklist_passes(list, "roles", run_check(sync, check_roles, &err), &err);
    is_ready &= checklist_passes(list, "extensions", run_check(sync, check_extensions, &err), &err);
    checklist_passes(list, "large_objects", run_check(sync, check_large_objects, &err), &err);
    enum wc_status status = is_ready ? rehearse(sync, &count, &err) : WC_MISSING;
    if (status == WC_MISSING || !checklist_passes(list, "schema", status, &err))
        return;
    for (size_t i = 0; i < WC_MIN(sync->troubles.count, (size_t)MOST_LISTED); i++)
        checklist_add(list, "schema", CHECK_FAILED, "in a trial run, %s", sync->troubles.items[i]);
    if (sync->troubles.count == 0)
        checklist_add(
            list, "schema", CHECK_OK,
            "the target took the source's %zu objects, in a transaction that was rolled back",
            count);
}
