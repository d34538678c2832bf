#include "level.h"

#include <stdlib.h>

#include "base/digest.h"
#include "base/log.h"
#include "base/position.h"
#include "model/copy_text.h"
#include "model/selection.h"
#include "sql/binding.h"
#include "sql/ddl/internal.h"
#include "sql/ruled_scan.h"

struct sequence_memory {
    const struct levelling *levelling;
    struct schema_record record; /* the value that walcap last gave each */
    const struct lookup *states; /* the source's now, or NULL */
};

static bool
is_as_set(void *context, const char *name, int64_t value)
{
    const struct sequence_memory *memory = context;
    struct schema_row *row = schema_record_find(&memory->record, schema_item_of(name));
    if (row)
        row->is_seen = true;
    return row && strcmp(row->fields.note, number_text(value).text) == 0;
}

static bool
is_level(void *context, const char *oid)
{
    const struct sequence_memory *memory = context;
    const char *before = lookup_get(memory->levelling->levelled_states, oid);
    const char *now = lookup_get(memory->states, oid);
    return before && now && strcmp(before, now) == 0;
}

static void
note_set(void *context, const char *name, int64_t value)
{
    struct sequence_memory *memory = context;
    const struct difference_sink *differences = memory->levelling->differences;
    char *text = wc_format("%s has not reached %s", name, number_text(value).text);
    if (differences)
        differences->report(differences->context, text);
    else
        schema_record_put(&memory->record, schema_item_of(name),
                          (struct schema_fields){name, .note = number_text(value).text})
            ->is_seen = true;
    free(text);
}

static void
note_trouble(void *context, const char *trouble)
{
    sync_add_trouble(((struct sequence_memory *)context)->levelling->sync, "%s", trouble);
}

/* Where the record says that the application has not used a sequence, it may also move back. */
static enum wc_status
set_sequences(const struct levelling *levelling, const struct lookup *only,
              const struct lookup *states, struct wc_error *err)
{
    struct schema_sync *sync = levelling->sync;
    struct sequence_memory memory = {
        levelling, {sync->target, sync->node, .part = SCHEMA_SEQUENCE}, states};
    bool remembers = levelling->copies_all && !levelling->differences && !sync->is_in_loop;
    struct sequence_options options = {.only_looks = levelling->differences,
                                       .mirrors = remembers,
                                       .context = &memory,
                                       .is_as_set = remembers && !only ? is_as_set : NULL,
                                       .is_level = states ? is_level : NULL,
                                       .note_set = note_set,
                                       .note_trouble = note_trouble};
    struct string_list oids = {0};
    lookup_keys(only, &oids);
    options.only = only ? &oids : NULL;
    enum wc_status status = sync_connect_source(sync, err);
    if (status == WC_OK && options.is_as_set)
        status = schema_record_load(&memory.record, err);
    struct schema_source source = sync_schema_source(sync);
    if (status == WC_OK)
        status = schema_set_sequences(sync->target, sync->settings, &source, &options, err);
    /* The record must not keep the count of a column that has come under a rule. */
    bool has_seen_all = options.is_as_set && !(states && levelling->levelled_states->entries);
    for (struct schema_row *row = memory.record.rows; row && has_seen_all; row = row->hh.next)
        if (!row->is_seen && rules_hide(sync->settings->rules))
            schema_record_remove(row);
    if (status == WC_OK && remembers)
        status = schema_record_save(&memory.record, err);
    string_list_free(&oids);
    schema_record_release(&memory.record);
    return status;
}

static enum wc_status
take_state(void *states, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    text_replace((char **)lookup_at(states, field_text(&row[0])), field_text(&row[1]));
    return WC_OK;
}

static enum wc_status
take_statement(void *statements, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    string_list_add(statements, field_text(row));
    return WC_OK;
}

/* Reads the exact state of each sequence, 200 at a time. One that is left out counts as changed. */
static void
read_states(struct db *source, struct lookup *states)
{
    static const char sql[] =
        "SELECT string_agg(format('SELECT %s, concat(last_value, is_called) FROM %s', oid, "
        "oid::regclass), ' UNION ALL ')"
        " FROM (SELECT oid, row_number() OVER () / 200 AS part FROM pg_class WHERE CASE WHEN "
        "relkind = 'S' AND relpersistence <> 't'"
        " THEN has_sequence_privilege(oid, 'SELECT') END) AS numbered GROUP BY part";
    struct string_list statements = {0};
    struct wc_error err;
    enum wc_status status = db_query(source, sql, NULL, take_statement, &statements, &err);
    for (size_t i = 0; i < statements.count && status == WC_OK; i++)
        status = db_query(source, statements.items[i], NULL, take_state, states, &err);
    if (status != WC_OK)
        log_debug("%s", err.message);
    string_list_free(&statements);
}

enum wc_status
level_sequences(const struct levelling *levelling, struct wc_error *err)
{
    struct lookup states = {0};
    if (!levelling->levelled_states)
        return set_sequences(levelling, NULL, NULL, err);
    WC_TRY(sync_connect_source(levelling->sync, err));
    read_states(levelling->sync->source, &states);
    enum wc_status status = set_sequences(levelling, NULL, &states, err);
    lookup_release(levelling->levelled_states, true);
    if (status == WC_OK && levelling->sync->troubles.count == 0)
        *levelling->levelled_states = states;
    else
        lookup_release(&states, true);
    return status;
}

/* Reading a sequence locks it, so a few at a time, and without waiting for the application's DDL.
 */
static const char VALUES_SQL[] = "SET LOCAL lock_timeout = 200; SELECT oid, %s FROM (SELECT oid "
                                 "FROM pg_class WHERE relkind = 'S' AND oid > %s"
                                 " AND relpersistence = 'p' ORDER BY oid LIMIT 500) AS next";

static enum wc_status
find_used(struct pg *source, struct lookup *seen, struct lookup *used, struct wc_error *err)
{
    const char *value_sql = PQserverVersion(source->conn) < 100000
                                ? "random()"
                                : "CASE WHEN has_sequence_privilege(oid, 'SELECT') THEN "
                                  "pg_sequence_last_value(oid) END";
    for (int64_t after = 0;;) {
        PGresult *rows = NULL;
        char *sql = wc_format(VALUES_SQL, value_sql, number_text(after).text);
        enum wc_status status = pg_query(source, sql, NULL, &rows, err);
        free(sql);
        WC_TRY(status);
        int count = PQntuples(rows);
        for (int row = 0; row < count; row++) {
            char **last = (char **)lookup_at(seen, PQgetvalue(rows, row, 0));
            if (strcmp(*last ? *last : "", PQgetvalue(rows, row, 1)) != 0)
                *lookup_at(used, PQgetvalue(rows, row, 0)) = used;
            text_replace(last, PQgetvalue(rows, row, 1));
            after = pg_get_int(rows, row, 0);
        }
        PQclear(rows);
        if (count == 0)
            return WC_OK;
    }
}

enum wc_status
level_used_sequences(const struct levelling *levelling, struct lookup *seen, struct wc_error *err)
{
    struct schema_sync *sync = levelling->sync;
    struct lookup used = {0};
    WC_TRY(sync_connect_source(sync, err));
    enum wc_status status = find_used(db_pg(sync->source), seen, &used, err);
    if (status == WC_OK && used.entries && (status = sync_connect_target(sync, err)) == WC_OK &&
        !sync->is_in_loop)
        status = set_sequences(levelling, &used, NULL, err);
    if (status != WC_OK)
        lookup_release(seen, true);
    lookup_release(&used, false);
    return status;
}

enum wc_status
level_enter_source(const struct levelling *levelling, struct wc_error *err)
{
    const char *snapshot = levelling->snapshot;
    WC_TRY(sync_connect_source(levelling->sync, err));
    char *sql = wc_format(
        "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY%s%s%s; SET LOCAL row_security = off",
        snapshot ? "; SET TRANSACTION SNAPSHOT '" : "", snapshot ? snapshot : "",
        snapshot ? "'" : "");
    enum wc_status status = db_run(levelling->sync->source, sql, NULL, NULL, err);
    free(sql);
    return status == WC_OK ? WC_OK : level_leave_source(levelling, status);
}

enum wc_status
level_leave_source(const struct levelling *levelling, enum wc_status status)
{
    db_rollback(levelling->sync->source);
    return status;
}

#define CONFIGURATION_SQL                                                                          \
    " FROM pg_extension, unnest(extconfig, extcondition) WITH ORDINALITY AS kept(id, condition, "  \
    "place)"                                                                                       \
    " JOIN pg_class c ON c.oid = id AND relkind = 'r' JOIN pg_namespace n ON n.oid = relnamespace"

enum wc_status
level_count_writes(struct schema_sync *sync, int64_t *count, struct wc_error *err)
{
    static const char sql[] = "SELECT sum(pg_stat_get_tuples_inserted(id) + "
                              "pg_stat_get_tuples_updated(id) + pg_stat_get_tuples_deleted(id))"
                              " FROM (SELECT unnest(ARRAY['pg_largeobject', "
                              "'pg_largeobject_metadata']::regclass[])::oid AS id"
                              " UNION ALL SELECT id" CONFIGURATION_SQL ") AS watched";
    char text[32];
    WC_TRY(sync_connect_source(sync, err));
    WC_TRY(pg_query_value(db_pg(sync->source), sql, NULL, text, sizeof text, err));
    *count = strtoll(text, NULL, 10);
    return WC_OK;
}

/* Tables of one group may refer to each other, so they are loaded together. */
static const char TABLES_SQL[] =
    "SELECT * FROM (SELECT extname::text AS family, nspname, relname, regexp_replace(condition, "
    "'^\\s*WHERE', '', 'i'), place" CONFIGURATION_SQL
    " UNION ALL SELECT '', nspname, relname, '', c.oid::int8 FROM pg_class c JOIN pg_namespace n "
    "ON n.oid = relnamespace"
    " WHERE relkind = 'r' AND relpersistence = 'u' AND NOT pg_is_in_recovery() AND c.oid NOT IN"
    "  (SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND deptype = 'e')) AS "
    "found ORDER BY 1, 5";
enum { FAMILY, SCHEMA, NAME, CONDITION };

struct reloaded {
    struct binding *binding;
    const char *condition;    /* which of its rows; NULL for all */
    struct table_def *stored; /* the source's own definition, */
    struct ruling *ruling;    /* and what the rules say of it, or NULL */
};

struct reloading {
    const struct levelling *levelling;
    struct plan plan;
    struct ruled_tables ruled;
    struct wc_buf tables;
    const struct binding *binding; /* that is being loaded */
    struct wc_buf lines;
};

/* Versions of an extension bring different rows of their own, which neither side may touch. */
static bool
find_condition(struct reloading *self, const char *const *row, const char **condition)
{
    static const char sql[] =
        "SELECT regexp_replace(condition, '^\\s*WHERE', '', 'i')" CONFIGURATION_SQL
        " WHERE nspname = $1 AND relname = $2";
    const struct settings *settings = self->plan.settings;
    bool is_streamed = !self->levelling->copies_all && settings->tables.count > 0;
    if (!sync_is_native(self->levelling->sync) || is_streamed || settings->target_schema ||
        selection_matches(
            &settings->exclude_tables,
            &(struct table_def){.schema = (char *)row[SCHEMA], .name = (char *)row[NAME]}))
        return false;
    struct answer own = ask_target(&self->plan, 1, sql, PG_PARAMS(row[SCHEMA], row[NAME]));
    if (own.count == 0)
        return false;
    *condition = plan_text(&self->plan, "(%s) AND (%s)", *row[CONDITION] ? row[CONDITION] : "true",
                           *own.rows[0][0] ? own.rows[0][0] : "true");
    return true;
}

static void
release_table(const struct reloaded *table)
{
    binding_free(table->binding);
    table_def_free(table->stored);
    ruling_free(table->ruling);
}

/* A description lacks the ancestors, whose rules hold too. */
static enum wc_status
bind_under_rules(struct reloading *self, struct reloaded *table, struct wc_error *err)
{
    const struct ruled_relation *known = ruled_tables_find(&self->ruled, table->stored->oid);
    struct table_def def = *table->stored;
    def.inherited = known ? known->def->inherited : NULL;
    def.inherited_count = known ? known->def->inherited_count : 0;
    table->ruling = ruling_new(self->plan.settings->rules, &def, PIN_NOTHING);
    struct table_def *ruled = ruling_define(table->ruling, table->stored);
    enum wc_status status = binding_new(self->plan.db, ruled, &table->binding, err);
    table_def_free(ruled);
    return status;
}

static void
add_table(struct reloading *self, const char *const *row)
{
    struct schema_sync *sync = self->levelling->sync;
    struct plan *plan = &self->plan;
    struct reloaded table = {0};
    if (!(*row[FAMILY] ? find_condition(self, row, &table.condition)
                       : is_selected_on_source(plan, row[SCHEMA], row[NAME])) ||
        plan->status != WC_OK)
        return;
    plan->status = db_describe(sync->source, row[SCHEMA], row[NAME], &table.stored, plan->err);
    /* An extension makes its own tables, so --rename has no say in their names. */
    db_rename_by(sync->target, *row[FAMILY] ? NULL : sync->settings->rules);
    if (plan->status == WC_OK)
        plan->status = bind_under_rules(self, &table, plan->err);
    db_rename_by(sync->target, sync->settings->rules);
    if (plan->status == WC_OK)
        wc_buf_put(&self->tables, &table, sizeof table);
    else
        release_table(&table);
    if (plan->status == WC_MISSING)
        plan->status = WC_OK;
}

static const char *
digest_sql(struct plan *plan, const struct reloaded *table, const struct table_def *side)
{
    const struct table_def *def = binding_source(table->binding);
    const char *columns = NULL;
    for (size_t i = 0; i < def->column_count; i++)
        columns = plan_join(plan, columns, plan_name(plan, def->columns[i].name));
    return plan_text(plan,
                     "SELECT concat(count(*), ' ', sum(('x' || left(md5(convert_to(ROW(%s)::text, "
                     "'UTF8')), 15))::bit(60)::int8))"
                     " FROM ONLY %s WHERE %s",
                     columns ? columns : "", plan_table(plan, side->schema, side->name),
                     table->condition ? table->condition : "true");
}

struct row_sum {
    size_t width;
    uint64_t sum;
    struct wc_buf line;
};

static enum wc_status
add_to_sum(void *context, const struct wf_datum *row, struct wc_error *err)
{
    struct row_sum *self = context;
    (void)err;
    self->line.len = 0;
    copy_text_put_row(&self->line, row, self->width);
    self->sum += digest_of(wc_buf_bytes(&self->line));
    return WC_OK;
}

/* Only walcap can put the source's rows under the rules, so it reads both sides. */
static bool
differs_under_rules(struct reloading *self, const struct reloaded *table)
{
    struct plan *plan = &self->plan;
    struct table_def def = *binding_source(table->binding);
    struct row_sum theirs = {.width = def.column_count}, ours = theirs;
    def.schema = binding_target(table->binding)->schema;
    def.name = binding_target(table->binding)->name;
    if (plan->status == WC_OK)
        plan->status = rules_scan(self->levelling->sync->source, table->stored, table->ruling,
                                  table->condition, add_to_sum, &theirs, plan->err);
    if (plan->status == WC_OK)
        plan->status = db_scan(plan->db, &def, table->condition, add_to_sum, &ours, plan->err);
    wc_buf_free(&theirs.line);
    wc_buf_free(&ours.line);
    return plan->status == WC_OK && theirs.sum != ours.sum;
}

static bool
differs(struct reloading *self, const struct reloaded *table)
{
    struct plan *plan = &self->plan;
    if (!sync_is_native(self->levelling->sync))
        return true;
    if (table->ruling)
        return differs_under_rules(self, table);
    struct answer theirs =
        ask_source(plan, digest_sql(plan, table, binding_source(table->binding)), NULL);
    struct answer ours =
        ask_target(plan, 1, digest_sql(plan, table, binding_target(table->binding)), NULL);
    return theirs.count > 0 && ours.count > 0 && !same(theirs.rows[0][0], ours.rows[0][0]);
}

static enum wc_status
flush_lines(struct reloading *self, struct wc_error *err)
{
    struct wc_bytes lines = wc_buf_bytes(&self->lines);
    self->lines.len = 0;
    return lines.len > 0 ? binding_load(self->binding, self->levelling->sync->target, lines, err)
                         : WC_OK;
}

static enum wc_status
take_row(void *context, const struct wf_datum *row, struct wc_error *err)
{
    enum { CHUNK_SIZE = 128 << 10 };
    struct reloading *self = context;
    copy_text_put_row(&self->lines, row, binding_source(self->binding)->column_count);
    return self->lines.len >= CHUNK_SIZE ? flush_lines(self, err) : WC_OK;
}

/* One DELETE for all, so that keys among them hold, and a reader sees the old rows until the
 * commit. */
static enum wc_status
reload(struct reloading *self, const struct reloaded *tables, size_t count, struct wc_error *err)
{
    struct schema_sync *sync = self->levelling->sync;
    struct plan *plan = &self->plan;
    const char *deletes = NULL;
    WC_TRY(db_begin(sync->target, err));
    for (size_t i = 0; i < count; i++) {
        const struct table_def *target = binding_target(tables[i].binding);
        const char *quoted = plan_table(plan, target->schema, target->name);
        if (!sync_is_native(sync))
            WC_TRY(db_run(sync->target, plan_text(plan, "DELETE FROM %s WHERE 1 = 1", quoted), NULL,
                          NULL, err));
        deletes = plan_join(plan, deletes,
                            plan_text(plan, "d%zu AS (DELETE FROM ONLY %s WHERE %s)", i, quoted,
                                      tables[i].condition ? tables[i].condition : "true"));
    }
    if (sync_is_native(sync))
        WC_TRY(db_run(sync->target,
                      plan_text(plan, "SET CONSTRAINTS ALL DEFERRED; WITH %s SELECT", deletes),
                      NULL, NULL, err));
    for (size_t i = 0; i < count; i++) {
        self->binding = tables[i].binding;
        WC_TRY(binding_load_begin(self->binding, sync->target, err));
        WC_TRY(rules_scan(sync->source, tables[i].stored, tables[i].ruling, tables[i].condition,
                          take_row, self, err));
        WC_TRY(flush_lines(self, err));
        WC_TRY(binding_load_end(self->binding, sync->target, err));
    }
    return db_commit(sync->target, err);
}

static void
level_family(struct reloading *self)
{
    const struct difference_sink *differences = self->levelling->differences;
    struct schema_sync *sync = self->levelling->sync;
    struct plan *plan = &self->plan;
    const struct reloaded *tables = (const void *)self->tables.ptr;
    size_t count = self->tables.len / sizeof *tables, suspended;
    const struct table_def *differing = NULL;
    for (size_t i = 0; i < count && (!differing || differences); i++) {
        if (!differs(self, &tables[i]))
            continue;
        differing = binding_source(tables[i].binding);
        if (differences)
            differences->report(
                differences->context,
                plan_text(plan, "the configuration rows of %s", plan_log_name(plan, differing)));
    }
    if (differing && !differences && plan->status == WC_OK &&
        (!self->levelling->copies_all ||
         (plan->status = sync_suspend(sync, &suspended, plan->err)) == WC_OK)) {
        log_debug("loading %s again, as the WAL lacks its rows", plan_log_name(plan, differing));
        if ((plan->status = reload(self, tables, count, plan->err)) != WC_OK) {
            db_rollback(sync->target);
            wc_context(plan->err, "loading %s again", plan_log_name(plan, differing));
        }
    }
    for (size_t i = 0; i < count; i++)
        release_table(&tables[i]);
    self->tables.len = self->lines.len = 0;
}

enum wc_status
level_tables(const struct levelling *levelling, bool with_unlogged, struct wc_error *err)
{
    struct schema_sync *sync = levelling->sync;
    /* Neither side of a loop is the one that is right. */
    if (sync->is_in_loop)
        return WC_OK;
    WC_TRY(level_enter_source(levelling, err));
    struct schema_source source = sync_schema_source(sync);
    struct reloading self = {levelling, .plan = {db_dialect(sync->target), sync->target,
                                                 sync->settings, &source, .err = err}};
    struct answer tables = ask_source(&self.plan, TABLES_SQL, NULL);
    if (tables.count > 0)
        self.plan.status =
            ruled_tables_read(db_pg(sync->source), sync->settings->rules, &self.ruled, err);
    for (size_t i = 0; i < tables.count && self.plan.status == WC_OK; i++) {
        const char *family = tables.rows[i][FAMILY];
        if (*family || with_unlogged)
            add_table(&self, tables.rows[i]);
        if (i + 1 == tables.count || !same(family, tables.rows[i + 1][FAMILY]) ||
            self.plan.status != WC_OK)
            level_family(&self);
    }
    enum wc_status status = self.plan.status;
    plan_release(&self.plan);
    ruled_tables_release(&self.ruled);
    wc_buf_free(&self.tables);
    wc_buf_free(&self.lines);
    if (status != WC_OK && status != WC_RETRY && !levelling->differences) {
        sync_add_trouble(sync, "the target lacks rows that are not in the WAL: %s", err->message);
        status = WC_OK;
    }
    return level_leave_source(levelling, status);
}
