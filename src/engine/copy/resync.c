#include "resync.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "engine/carry/carry.h"
#include "engine/destination.h"
#include "mend.h"
#include "model/own_tables.h"
#include "order.h"
#include "sql/ddl/schema.h"
#include "state/dlq_table.h"
#include "state/own_table.h"
#include "state/schema_record.h"

/* Each is tried once the one before has failed on a row. */
enum manner {
    DIRECT,    /* inserts new keys while it compares, and updates rows in place */
    REWRITING, /* deletes before it inserts, as rows may hold each other's unique values */
    QUEUEING,  /* finds each row that the target rejects */
};

struct member {
    struct rank rank;
    struct resynced *table;
    struct binding *binding;
    struct mend mend;
};

/* The tables of one transaction, referenced ones first. */
struct group {
    const struct resync *resync;
    struct member *members;
    size_t count;
    bool keys_fire;
    enum manner manner;
    bool inserts_early;
    struct string_list suspended; /* foreign keys */
};

char *
resynced_describe(const struct resynced *table)
{
    const struct table_def *def = table->table->def;
    struct wc_buf text = {0};
    wc_buf_printf(&text, "%s.%s: %" PRIu64 " inserted, %" PRIu64 " updated, %" PRIu64 " deleted",
                  def->schema, def->name, table->inserted, table->updated, table->deleted);
    if (table->queued > 0)
        wc_buf_printf(&text, "; %" PRIu64 " of these wait in the dead-letter queue", table->queued);
    return wc_buf_text(&text);
}

static enum wc_status
blame(const struct member *member, enum wc_status status, struct wc_error *err)
{
    const struct table_def *def = member->table->table->def;
    if (status == WC_OK || status == WC_NEW_SNAPSHOT || status == WC_RUN_ALONE)
        return status;
    return wc_context(err, "table %s.%s", def->schema, def->name);
}

/* Deleting a row in order to insert it again must not reach other rows. */
static enum wc_status
may_rewrite(const struct group *group, const struct member *member, bool *may, struct wc_error *err)
{
    uint64_t keys = 0;
    char *sql = wc_format("SELECT 1 FROM pg_constraint WHERE contype = 'f' AND confrelid = %u",
                          member->rank.oid);
    enum wc_status status =
        group->keys_fire ? db_run(group->resync->target, sql, NULL, &keys, err) : WC_OK;
    free(sql);
    /* It would also lose the values of a column that only the target has. */
    *may = keys == 0 && binding_target(member->binding)->column_count <=
                            binding_source(member->binding)->column_count;
    return status;
}

/*
 * Under foreign keys a row must come before those that refer to it, and go only after them. So the
 * deletes of a table that is referred to wait for the end.
 */
static enum wc_status
mend_table(struct group *group, struct member *member, struct wc_error *err)
{
    const struct resync *resync = group->resync;
    struct mend *mend = &member->mend;
    bool rewrites = false;
    if (group->manner != DIRECT)
        WC_TRY(may_rewrite(group, member, &rewrites, err));
    *mend = (struct mend){resync,          member->table,
                          member->binding, group->inserts_early,
                          rewrites,        .queues = group->manner == QUEUEING};
    WC_TRY(resync->settings->destination->forget_table(
        resync->target, resync->settings, resync->node, member->table->table->def, err));
    WC_TRY(mend_plan(mend, err));
    if (!group->keys_fire || rewrites)
        WC_TRY(mend_write(mend, WRITE_DELETE, err));
    WC_TRY(mend_write(mend, group->keys_fire ? WRITE_INSERT : WRITE_UPDATE, err));
    return mend_write(mend, group->keys_fire ? WRITE_UPDATE : WRITE_INSERT, err);
}

static enum wc_status
write_group(struct group *group, struct wc_error *err)
{
    const struct resync *resync = group->resync;
    struct db *db = resync->target;
    struct member *first = group->members, *end = first + group->count;
    bool defers = db_dialect(db)->defers_constraints;
    WC_TRY(db_begin(db, err));
    if (defers)
        WC_TRY(db_run(db,
                      group->manner == QUEUEING ? "SET CONSTRAINTS ALL IMMEDIATE"
                                                : "SET CONSTRAINTS ALL DEFERRED",
                      NULL, NULL, err));
    for (struct member *at = first; at < end && group->keys_fire && group->manner == REWRITING;
         at++)
        WC_TRY(schema_suspend_foreign_keys(db, at->table->table->def, &group->suspended, err));
    for (struct member *at = first; at < end; at++)
        WC_TRY(blame(at, mend_table(group, at, err), err));
    for (struct member *at = end; at-- > first;)
        WC_TRY(blame(at, mend_write(&at->mend, WRITE_DELETE, err), err));
    if (group->suspended.count > 0) {
        WC_TRY(db_run(db, "SET CONSTRAINTS ALL IMMEDIATE", NULL, NULL, err));
        WC_TRY(schema_restore_foreign_keys(db, &group->suspended, err));
    }
    for (struct member *at = first; at < end && resync->before_commit; at++)
        WC_TRY(resync->before_commit(resync, at->table, err));
    return db_commit(db, err);
}

static enum wc_status
try_group(struct group *group, struct wc_error *err)
{
    enum wc_status status = write_group(group, err);
    if (status != WC_OK)
        db_rollback(group->resync->target);
    for (size_t i = 0; i < group->count; i++) {
        mend_release(&group->members[i].mend);
        group->members[i].mend = (struct mend){0};
    }
    string_list_free(&group->suspended);
    return status;
}

/* A key that came from a source of another engine may be older than the view's rows. */
static enum wc_status
drop_obstacle(const struct resync *resync, const char *cause, bool *found, struct wc_error *err)
{
    struct carry carry = {resync->settings, resync->node, resync->target, .copies_all = true};
    if (!carry_applies(resync->settings, resync->target))
        return WC_OK;
    enum wc_status status =
        carry.node >= 0 ? own_table_find(resync->target, SCHEMA_TABLE, err)
                        : schema_record_find_node(resync->target, resync->view->source_id.database,
                                                  &carry.node, err);
    if (status != WC_OK)
        return status == WC_MISSING ? WC_OK : status;
    return carry_find_obstacle(&carry, cause, true, found, err);
}

static enum wc_status
resync_group(struct group group, struct wc_error *err)
{
    const struct resync *resync = group.resync;
    enum manner last = resync->queues || !resync->view->is_postgresql ? QUEUEING : REWRITING;
    group.manner = resync->has_rejected ? QUEUEING : DIRECT;
    group.inserts_early = true;
    for (;;) {
        if (group.manner == QUEUEING && resync->queues)
            WC_TRY(dlq_table_create(
                (struct dlq_table){resync->target, resync->settings->apply.dlq_table_name}, err));
        enum wc_status status = try_group(&group, err);
        struct wc_error later;
        bool was_stale = false;
        if (status == WC_REJECTED && group.manner == REWRITING &&
            drop_obstacle(resync, err->message, &was_stale, &later) != WC_OK)
            return (*err = later).status;
        if (was_stale)
            continue;
        if (status != WC_RUN_ALONE && (status != WC_REJECTED || group.manner >= last))
            return status;
        if (status == WC_REJECTED) {
            log_debug("trying it in another way: %s", err->message);
            group.manner++;
        }
        group.inserts_early = false;
    }
}

/* Rows are paired by the primary key, whatever the replica identity is. */
static enum wc_status
bind_member(struct db *db, struct member *member, struct wc_error *err)
{
    struct table_def def = *member->table->table->def;
    if (def.primary_count > 0) {
        def.key = def.primary;
        def.key_count = def.primary_count;
        def.key_is_unique = true;
    }
    WC_TRY(binding_new(db, &def, &member->binding, err));
    member->rank.oid = binding_target(member->binding)->oid;
    return schema_refuse_triggers(db, binding_target(member->binding), err);
}

static int
lower_level_first(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    if (a->rank.level != b->rank.level)
        return a->rank.level < b->rank.level ? -1 : 1;
    return (a->table > b->table) - (a->table < b->table);
}

static enum wc_status
resync_members(struct group all, struct rank **ranks, struct wc_error *err)
{
    struct db *db = all.resync->target;
    bool is_replica, are_tied = false;
    WC_TRY(db_act_as_replica(db, &is_replica, err));
    all.keys_fire = !is_replica && db_dialect(db)->checks_foreign_keys;
    for (size_t i = 0; i < all.count; i++) {
        all.members[i].table = &all.resync->tables[i];
        ranks[i] = &all.members[i].rank;
        WC_TRY(blame(&all.members[i], bind_member(db, &all.members[i], err), err));
    }
    if (all.keys_fire)
        WC_TRY(order_tables(db, ranks, all.count, &are_tied, err));
    qsort(all.members, all.count, sizeof *all.members, lower_level_first);
    struct group group = all;
    group.count = are_tied ? all.count : 1;
    for (; group.members < all.members + all.count; group.members += group.count)
        WC_TRY(resync_group(group, err));
    return WC_OK;
}

enum wc_status
resync_tables(const struct resync *resync, struct wc_error *err)
{
    struct member *members = wc_alloc((resync->count + 1) * sizeof *members);
    struct rank **ranks = wc_alloc((resync->count + 1) * sizeof *ranks);
    enum wc_status status =
        resync_members((struct group){resync, members, .count = resync->count}, ranks, err);
    for (size_t i = 0; i < resync->count; i++)
        binding_free(members[i].binding);
    free(ranks);
    free(members);
    return status;
}
