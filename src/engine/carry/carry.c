#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "engine/patterns.h"
#include "engine/schema/builds.h"
#include "internal.h"
#include "sql/names.h"

bool
carry_applies(const struct settings *settings, const struct db *target)
{
    return dialect_for_uri(settings->source)->object_reader &&
           db_dialect(target)->keeps_source_types;
}

struct schema_row *
carried_row(const struct schema_record *record, const char *name)
{
    return schema_record_find(record, schema_item_of(name));
}

const struct column_def *
carried_column(const struct carrying *self, const struct carried *table, size_t index)
{
    int at = column_for(self->plan.dialect, table->source, &table->source->columns[index],
                        table->target);
    return at < 0 ? NULL : &table->target->columns[at];
}

const struct column_def *
shown_column(const struct carrying *self, const struct carried *table, size_t index)
{
    return ruling_hiding(table->ruling, index) ? NULL : carried_column(self, table, index);
}

void
carried_leave_out(struct carrying *self, struct carried *table, const char *what)
{
    table->left_out = plan_join(&self->plan, table->left_out, what);
}

static bool
is_unsuited(const char *sqlstate)
{
    /* Bad data, a missing feature, two types, no function, no unique key, a kind of table. */
    static const char *const states[] = {"22", "0A000", "42804", "42883", "42830", "42809"};
    for (size_t i = 0; i < ARRAY_LEN(states); i++)
        if (has_prefix(sqlstate, states[i]))
            return true;
    return false;
}

enum attempt
carrying_attempt(struct carrying *self, const struct carried *table, const char *what,
                 const char *sql, void (*then_run)(struct carrying *self, void *context),
                 void *context)
{
    struct plan *plan = &self->plan;
    if (plan->status != WC_OK)
        return ATTEMPT_FAILED;
    log_debug("on the target: %s", sql);
    plan->status = db_begin(plan->db, plan->err);
    plan_run(plan, sql);
    bool does_not_suit = plan->status != WC_OK && is_unsuited(db_pg(plan->db)->sqlstate);
    if (then_run && plan->status == WC_OK)
        then_run(self, context);
    plan->status = db_conclude(plan->db, plan->status, plan->err);
    if (plan->status == WC_OK || plan->status == WC_RETRY)
        return plan->status == WC_OK ? ATTEMPT_MADE : ATTEMPT_FAILED;
    plan->status = WC_OK;
    if (!does_not_suit)
        sync_add_trouble(&self->sync, "%s of %s: %s", what, plan_log_name(plan, table->source),
                         plan->err->message);
    return does_not_suit ? ATTEMPT_UNSUITED : ATTEMPT_FAILED;
}

/* A table that the source drops or renames meanwhile is passed over. */
static void
read_table(struct carrying *self, const char *schema, const char *name)
{
    struct plan *source = &self->source;
    struct carried table = {.target = target_table_for(&self->plan, schema, name)};
    table.source = table.target ? target_table(source, schema, name) : NULL;
    if (!table.source)
        return;
    source->dialect->object_reader->read_table(source, table.source, &table.objects);
    if (source->status == WC_FAILED) {
        struct wc_error cause = *source->err;
        source->status = WC_OK;
        if (target_table(source, schema, name))
            source->status = (*source->err = cause).status;
        return;
    }
    table.quoted = plan_table(&self->plan, table.target->schema, table.target->name);
    table.left_out = table.objects.others;
    table.ruling = ruling_new(self->carry->settings->rules, table.source, PIN_NOTHING);
    for (size_t i = 0; i < table.source->column_count; i++)
        if (ruling_hiding(table.ruling, i) != NOT_HIDDEN)
            table.objects.columns[i] = (struct source_column){DEFAULT_NONE, .comment = ""};
    self->tables[self->count] = table;
    *lookup_at_name(&self->by_name, schema, name) = &self->tables[self->count++];
}

static void
add_name(void *names, const char *schema, const char *name)
{
    table_names_add(names, schema, name);
}

static void
tick(struct carrying *self)
{
    if (self->carry->tick && self->plan.status == WC_OK)
        self->plan.status = self->carry->tick(self->carry->context, self->plan.err);
}

static void
read_tables(struct carrying *self)
{
    struct table_names names = {0};
    struct plan *source = &self->source;
    source->status = db_list_tables(source->db, add_name, &names, source->err);
    self->tables =
        plan_keep(&self->plan, wc_alloc((names.tables.count + 1) * sizeof *self->tables));
    for (size_t i = 0; i < names.tables.count && source->status == WC_OK; i++) {
        const char *schema = names.schemas.items[i], *name = names.tables.items[i];
        if (selection_takes_name(self->carry->settings, schema, name))
            read_table(self, schema, name);
        tick(self);
    }
    table_names_free(&names);
}

static void
name_left_out(struct carrying *self, const char *whose, const char *list)
{
    const char *key = plan_text(&self->plan, "left out of %s", whose);
    struct schema_row *row = carried_row(&self->sync.record, key);
    if (list && (self->carry->names_all || !row || !same(row->fields.note, list)))
        log_whole(LOG_WARNING, plan_text(&self->plan, "%s: %s", key, list));
    if (list)
        schema_record_put(&self->sync.record, schema_item_of(key),
                          (struct schema_fields){key, .note = list});
    else if (row)
        schema_record_remove(row);
}

static void
name_all_left_out(struct carrying *self)
{
    struct plan *source = &self->source;
    for (const struct carried *table = self->tables; table < self->tables + self->count; table++)
        name_left_out(self, plan_log_name(source, table->source), table->left_out);
    struct answer others = ask_target(source, 2, source->dialect->object_reader->others_sql, NULL);
    const char *list = NULL;
    for (size_t i = 0; i < others.count; i++)
        list = plan_join(source, list,
                         plan_text(source, "%s %s", others.rows[i][0], others.rows[i][1]));
    name_left_out(self, plan_text(source, "database %s", db_own_schema(source->db)), list);
}

static void
analyze(struct carrying *self)
{
    const struct carry *carry = self->carry;
    const struct builds_config config = {(size_t)carry->settings->copy.table_concurrency,
                                         .context = carry->context, .tick = carry->tick};
    for (size_t i = 0; i < self->count; i++) {
        char *sql = (char *)plan_text(&self->plan, "ANALYZE %s", self->tables[i].quoted);
        builds_add(&self->sync.builds, &(struct build){.key = sql, .sql = sql, .is_quiet = true});
    }
    if (self->plan.status == WC_OK)
        self->plan.status = builds_run(&self->sync, &config, self->plan.err);
}

static void
level(struct carrying *self)
{
    const struct carry *carry = self->carry;
    if (carry->copies_all)
        level_keys(self, true);
    for (size_t i = 0; i < self->count; i++) {
        if (carry->copies_all)
            level_columns(self, &self->tables[i]);
        level_counter(self, &self->tables[i]);
        tick(self);
    }
    if (!carry->copies_all || self->plan.status != WC_OK)
        return;
    name_all_left_out(self);
    if (carry->analyzes)
        analyze(self);
    /* Builds do not wait for the disk, so this gives the record a commit that does. */
    schema_record_put(&self->sync.record, schema_item_of("levelled"),
                      (struct schema_fields){.name = "levelled"})
        ->is_unsaved = true;
}

static void
drop_stale(struct carrying *self)
{
    level_keys(self, false);
}

static enum wc_status
run_pass(struct carrying *self, void (*work)(struct carrying *self), struct wc_error *err)
{
    struct schema_sync *sync = &self->sync;
    if (self->carry->copies_all)
        WC_TRY(schema_record_load(&sync->record, err));
    if (work == drop_stale && !sync->record.rows)
        return WC_OK;
    WC_TRY(sync_connect_source(sync, err));
    self->source.db = sync->source;
    self->source.dialect = db_dialect(sync->source);
    read_tables(self);
    if (self->source.status == WC_OK)
        work(self);
    if (self->source.status != WC_OK)
        return (*err = *self->source.err).status;
    WC_TRY(self->plan.status);
    WC_TRY(schema_record_save(&sync->record, err));
    for (size_t i = 1; i < sync->troubles.count; i++)
        log_warning("%s", sync->troubles.items[i]);
    return sync_fail_troubles(sync, err);
}

static enum wc_status
carry_out(const struct carry *carry, void (*work)(struct carrying *self), struct wc_error *err)
{
    struct wc_error of_source;
    struct carrying self = {
        carry,
        .plan = {db_dialect(carry->target), carry->target, carry->settings, .err = err},
        .source = {.err = &of_source},
        .sync = {carry->settings, carry->node, carry->target,
                 .record = {carry->target, carry->node, .part = SCHEMA_CARRIED}},
    };
    enum wc_status status = run_pass(&self, work, err);
    for (const struct carried *table = self.tables; table && table->source; table++)
        ruling_free(table->ruling);
    lookup_release(&self.by_name, false);
    plan_release(&self.plan);
    plan_release(&self.source);
    sync_release(&self.sync);
    return status;
}

enum wc_status
carry_level(const struct carry *carry, struct wc_error *err)
{
    if (carry->rechecks && carry->copies_all)
        WC_TRY(drop_foreign_keys(carry, &(size_t){0}, err));
    return carry_out(carry, level, err);
}

enum wc_status
carry_drop_stale(const struct carry *carry, struct wc_error *err)
{
    return carry_out(carry, drop_stale, err);
}
