/* Takes the source's keys out of the way of the stream, which may be of another time than they. */
#include <ctype.h>

#include "base/log.h"
#include "internal.h"

struct search {
    struct plan plan;
    struct schema_record record;
    struct answer keys;
};

/* table is an OID, or 0 for all. */
static struct search
search_begin(const struct carry *carry, uint32_t table, struct wc_error *err)
{
    struct search self = {
        {db_dialect(carry->target), carry->target, carry->settings, .err = err},
        .record = {carry->target, carry->node, .part = SCHEMA_CARRIED},
    };
    self.plan.status = schema_record_load(&self.record, err);
    if (self.record.rows)
        self.keys = ask_target(&self.plan, KEY_WIDTH, KEYS_SQL,
                               PG_PARAMS(plan_text(&self.plan, "%u", table)));
    return self;
}

static enum wc_status
search_end(struct search *self)
{
    enum wc_status status = self->plan.status;
    plan_release(&self->plan);
    schema_record_release(&self->record);
    return status;
}

enum wc_status
drop_foreign_keys(const struct carry *carry, size_t *count, struct wc_error *err)
{
    struct search self = search_begin(carry, 0, err);
    for (size_t i = 0; i < self.keys.count; i++) {
        const char *const *key = self.keys.rows[i];
        if (is_true(key[KEY_IS_FOREIGN]) && key_row(&self.record, key)) {
            plan_run(&self.plan, key[KEY_DROP]);
            ++*count;
        }
    }
    return search_end(&self);
}

enum wc_status
carry_suspend_foreign_keys(const struct carry *carry, struct wc_error *err)
{
    bool is_replica = true;
    size_t count = 0;
    if (carry->copies_all)
        WC_TRY(db_act_as_replica(carry->target, &is_replica, err));
    if (!is_replica)
        WC_TRY(drop_foreign_keys(carry, &count, err));
    if (count > 0)
        log_info("the target's role may not set session_replication_role, so the source's foreign "
                 "keys (%zu) are dropped there until fetch, --until now or cutover ends",
                 count);
    return WC_OK;
}

static bool
is_in_name(char letter)
{
    return isalnum((unsigned char)letter) || letter == '_';
}

/* The server's language decides how a name is quoted. */
static bool
mentions(const char *text, const char *name)
{
    for (const char *at = text; (at = strstr(at, name)); at++)
        if ((at == text || !is_in_name(at[-1])) && !is_in_name(at[strlen(name)]))
            return true;
    return false;
}

static void
drop_for_now(struct search *self, const char *const *key)
{
    plan_run(&self->plan, key[KEY_DROP]);
    if (self->plan.status == WC_OK)
        log_info("%s was in the way of a change, and is dropped; if the source still has it, "
                 "--until now or cutover makes it again",
                 key[KEY_RECORDED]);
}

enum wc_status
carry_find_obstacle(const struct carry *carry, const char *cause, bool drops, bool *found,
                    struct wc_error *err)
{
    struct search self = search_begin(carry, 0, err);
    const char *const *named = NULL;
    for (size_t i = 0; i < self.keys.count; i++) {
        const char *const *key = self.keys.rows[i];
        if (key_row(&self.record, key) && mentions(cause, key[KEY_NAME]) &&
            (!named || strlen(key[KEY_NAME]) > strlen(named[KEY_NAME])))
            named = key;
    }
    *found = named != NULL;
    if (!named || !drops)
        return search_end(&self);
    struct answer needing =
        ask_target(&self.plan, 1,
                   "SELECT conname FROM pg_constraint JOIN pg_class i ON i.oid = conindid"
                   " WHERE contype = 'f' AND confrelid = $1::oid AND relname = $2",
                   PG_PARAMS(named[KEY_TABLE_OID], named[KEY_NAME]));
    for (size_t i = 0; i < self.keys.count; i++) {
        const char *const *key = self.keys.rows[i];
        if (key == named || (answer_has(&needing, key[KEY_NAME]) && key_row(&self.record, key)))
            drop_for_now(&self, key);
    }
    return search_end(&self);
}

/* These depend on their columns' types. */
static enum wc_status
drop_typed_keys(const struct carry *carry, uint32_t table, bool *found, struct wc_error *err)
{
    struct search self = search_begin(carry, table, err);
    for (size_t i = 0; i < self.keys.count; i++) {
        const char *const *key = self.keys.rows[i];
        if ((is_true(key[KEY_IS_FOREIGN]) || is_true(key[KEY_HAS_EXPRESSION])) &&
            key_row(&self.record, key)) {
            drop_for_now(&self, key);
            *found = true;
        }
    }
    return search_end(&self);
}

/* A new column gets the value of its older rows as a default, which the source may not have. */
static void
record_new_defaults(struct plan *plan, int64_t node, const struct table_def *before)
{
    static const char sql[] = "SELECT adnum, pg_get_expr(adbin, adrelid) FROM pg_attrdef"
                              " WHERE adrelid = $1::oid AND adnum > $2::int2";
    unsigned last = before->column_count > 0 ? before->columns[before->column_count - 1].number : 0;
    struct answer added = ask_target(
        plan, 2, sql, PG_PARAMS(plan_text(plan, "%u", before->oid), plan_text(plan, "%u", last)));
    struct schema_record record = {plan->db, node, .part = SCHEMA_CARRIED};
    for (size_t i = 0; i < added.count; i++) {
        const char *key = default_key(plan, before->oid, added.rows[i][0]);
        schema_record_put(&record, schema_item_of(key),
                          (struct schema_fields){key, .note = added.rows[i][1]});
    }
    if (plan->status == WC_OK)
        plan->status = schema_record_write(&record, plan->err);
    schema_record_release(&record);
}

enum wc_status
carry_follow(const struct carry *carry, const struct schema_change *change,
             const struct schema_source *source, struct wc_error *err)
{
    struct db *db = carry->target;
    struct plan plan = {db_dialect(db), db, carry->settings, .err = err};
    const struct table_def *before =
        change->before && change->after
            ? target_table_for(&plan, change->before->schema, change->before->name)
            : NULL;
    if (plan.status == WC_OK)
        plan.status = schema_follow(db, change, carry->settings, source, err);
    if (before && change->alone && plan.status == WC_FAILED && err->cause == WC_CAUSE_IN_THE_WAY) {
        struct wc_error later;
        bool found = false;
        if (drop_typed_keys(carry, before->oid, &found, &later) != WC_OK)
            plan.status = (*err = later).status;
        else if (found)
            plan.status = schema_follow(db, change, carry->settings, source, err);
    }
    if (before && plan.status == WC_OK)
        record_new_defaults(&plan, carry->node, before);
    enum wc_status status = plan.status;
    plan_release(&plan);
    return status;
}
