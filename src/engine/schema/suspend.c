/*
 * The source's changes already include what its triggers and rules did. Where walcap's sessions
 * would fire the target's copies of them, those are disabled while changes flow. The record has
 * each with its state, so that any later run can give it back.
 */
#include <stdlib.h>

#include "base/log.h"
#include "sync.h"

/* Every trigger and rule, and row security that applies to its table's owner. */
#define ACTORS_SQL                                                                                 \
    "), actor(what, id, rel, name, state, twin) AS ("                                              \
    " SELECT 'trigger', oid, tgrelid, tgname, tgenabled::text, concat(tgname, ' ', tgfoid)"        \
    "  FROM pg_trigger WHERE NOT tgisinternal OR tgconstraint = 0"                                 \
    " UNION ALL SELECT 'rule', oid, ev_class, rulename, ev_enabled::text, NULL FROM pg_rewrite"    \
    " UNION ALL SELECT 'forced row security', oid, oid, NULL, CASE WHEN relforcerowsecurity"       \
    "  THEN 'F' END, NULL FROM pg_class WHERE oid >= 16384)"

/* A partition's copy of a trigger is ours if the parent's is. */
static const char FIRING_SQL[] = ACTORS_SQL
    ", ours AS (SELECT actor.* FROM actor JOIN recorded ON place = concat(what, ' ', CASE what"
    "  WHEN 'trigger' THEN 2620 WHEN 'rule' THEN 2618 ELSE 1259 END, ' ', id, ' 0 '))"
    " SELECT concat(what, ' ', id), concat_ws(' ', what, name, 'of', rel::regclass), state,"
    "  format('ALTER TABLE ONLY %s %s', rel::regclass, CASE state WHEN 'F' THEN"
    "   'NO FORCE ROW LEVEL SECURITY' ELSE format('DISABLE %s %I', what, coalesce(name, '')) END)"
    " FROM actor JOIN pg_class c ON c.oid = rel WHERE relkind IN ('r', 'p')"
    " AND pg_has_role(relowner, 'USAGE') AND CASE state WHEN 'F' THEN row_security_active(rel)"
    "  ELSE state IN ('A', CASE current_setting('session_replication_role') WHEN 'replica'"
    "   THEN 'R' ELSE 'O' END) END"
    " AND ((what, id) IN (SELECT what, id FROM ours) OR twin IN (SELECT twin FROM ours)"
    "  AND to_jsonb(c) ->> 'relispartition' = 'true') ORDER BY rel";

static const char RESUMING_SQL[] = ACTORS_SQL
    " SELECT item, (SELECT format('ALTER TABLE ONLY %s %s', rel::regclass, CASE note WHEN 'F' THEN"
    "  'FORCE ROW LEVEL SECURITY' ELSE format('ENABLE %s %s %I', CASE note WHEN 'A' THEN 'ALWAYS'"
    "  WHEN 'R' THEN 'REPLICA' END, what, coalesce(actor.name, '')) END) WHERE id IS NOT NULL)"
    " FROM recorded LEFT JOIN actor ON place = concat(what, ' ', id)";

struct switching {
    struct schema_record record;
    struct string_list statements;
};

static enum wc_status
take_firing(void *context, const struct wf_datum *row, struct wc_error *err)
{
    struct switching *self = context;
    (void)err;
    schema_record_put(&self->record, schema_item_of(field_text(&row[0])),
                      (struct schema_fields){field_text(&row[1]), field_text(&row[0]),
                                             .note = field_text(&row[2])});
    string_list_add(&self->statements, field_text(&row[3]));
    return WC_OK;
}

static enum wc_status
take_suspended(void *context, const struct wf_datum *row, struct wc_error *err)
{
    struct switching *self = context;
    (void)err;
    schema_record_remove(schema_record_put(&self->record, strtoll(field_text(&row[0]), NULL, 10),
                                           (struct schema_fields){0}));
    if (row[1].form != WF_NULL)
        string_list_add(&self->statements, field_text(&row[1]));
    return WC_OK;
}

/* Unlike other DDL of a pass, this must be durable before any write that relies on it. */
static enum wc_status
run_all(struct switching *self, struct wc_error *err)
{
    struct db *db = self->record.db;
    WC_TRY(db_begin(db, err));
    for (size_t i = 0; i < self->statements.count; i++) {
        log_debug("on the target: %s", self->statements.items[i]);
        WC_TRY(db_run(db, self->statements.items[i], NULL, NULL, err));
    }
    WC_TRY(schema_record_write(&self->record, err));
    return db_commit(db, err);
}

static enum wc_status
switch_all(struct schema_sync *sync, const char *part, const char *query, db_row_fn take,
           size_t *count, struct wc_error *err)
{
    struct switching self = {{sync->target, sync->node, .part = SCHEMA_SUSPENDED}, {0}};
    struct wc_buf sql = {0};
    wc_buf_puts(&sql, "WITH recorded AS (");
    schema_record_put_select(sync->target, sync->node, part, &sql);
    wc_buf_puts(&sql, query);
    enum wc_status status = db_query(sync->target, wc_buf_text(&sql), NULL, take, &self, err);
    if (status == WC_OK && self.record.rows && (status = run_all(&self, err)) != WC_OK)
        db_rollback(sync->target);
    *count = self.statements.count;
    wc_buf_free(&sql);
    string_list_free(&self.statements);
    schema_record_release(&self.record);
    return status;
}

enum wc_status
sync_suspend(struct schema_sync *sync, size_t *count, struct wc_error *err)
{
    *count = 0;
    if (!sync_is_native(sync))
        return WC_OK;
    enum wc_status status = switch_all(sync, SCHEMA_OBJECT, FIRING_SQL, take_firing, count, err);
    return status == WC_OK ? WC_OK : wc_context(err, "turning off the target's triggers");
}

enum wc_status
sync_resume(struct schema_sync *sync, struct wc_error *err)
{
    size_t count;
    if (!sync_is_native(sync))
        return WC_OK;
    enum wc_status status =
        switch_all(sync, SCHEMA_SUSPENDED, RESUMING_SQL, take_suspended, &count, err);
    return status == WC_OK ? WC_OK : wc_context(err, "turning the target's triggers on again");
}

enum wc_status
sync_warn_of_triggers(struct schema_sync *sync, bool copies_all, struct wc_error *err)
{
    const struct schema_source source = sync_schema_source(sync);
    return schema_warn_of_triggers(sync->target,
                                   copies_all && sync_is_native(sync) ? &source : NULL, err);
}
