/*
 * Indexes and foreign keys. One is recorded before it is made, under a name that nothing else in
 * its schema has, with its shape and what else the source says of it.
 */
#include <stdlib.h>

#include "base/caseless.h"
#include "base/log.h"
#include "base/text.h"
#include "engine/schema/builds.h"
#include "internal.h"
#include "sql/names.h"
#include "sql/value.h"

/* Of four bytes each, so that a B-tree takes any value. */
enum { MOST_INDEXED_CHARACTERS = 670 };

const char KEYS_SQL[] =
    "SELECT format('key %I.%I', nspname, name), name, rel, shape, CASE WHEN is_foreign"
    "  THEN format('ALTER TABLE %I.%I DROP CONSTRAINT %I', nspname, relname, name)"
    "  ELSE format('DROP INDEX %I.%I', nspname, name) END, is_foreign, is_valid, computes"
    " FROM (SELECT conname, conrelid, confrelid, format('f %s %s %s %s%s', conkey, confrelid,"
    "   confkey, translate(confdeltype::text, 'r', 'a'), translate(confupdtype::text, 'r', 'a')),"
    "   true, convalidated, false FROM pg_constraint WHERE contype = 'f'"
    "  UNION ALL SELECT relname, indrelid, 0, format('%s %s %s', CASE WHEN indisunique THEN 'u'"
    "   ELSE 'n' END, amname, indkey), false, true, indexprs IS NOT NULL FROM pg_index"
    "   JOIN pg_class i ON i.oid = indexrelid JOIN pg_am m ON m.oid = relam"
    "   WHERE indisvalid AND indpred IS NULL AND indrelid >= 16384"
    " ) AS k(name, rel, other, shape, is_foreign, is_valid, computes)"
    " JOIN pg_class c ON c.oid = rel JOIN pg_namespace n ON n.oid = relnamespace"
    " WHERE relkind <> 't' AND ($1::oid = 0 OR $1::oid IN (rel, other)) ORDER BY is_foreign DESC, "
    "1";

struct wanted {
    struct carried *table;
    const char *what;
    const char *plain_name;
    const char *shape;
    const char *origin; /* the shape, a bar, and all else that tells it from another */
    bool is_foreign;
    bool is_unique;
    bool computes;
    const char *definition; /* what follows its name */
    const char *comment;

    bool is_there;
    const char *name; /* on the target, if it is ours */
    bool is_valid;
};

struct keys {
    struct carrying *carrying;
    struct plan *plan;
    struct wc_buf wanted;
    struct lookup chosen_names;
};

static struct wanted *
wanted_in(const struct keys *self, size_t *count)
{
    *count = self->wanted.len / sizeof(struct wanted);
    return (struct wanted *)(void *)self->wanted.ptr;
}

struct schema_row *
key_row(const struct schema_record *record, const char *const *key)
{
    struct schema_row *row = carried_row(record, key[KEY_RECORDED]);
    size_t len = strlen(key[KEY_SHAPE]);
    return row && strncmp(row->fields.origin, key[KEY_SHAPE], len) == 0 &&
                   row->fields.origin[len] == '|'
               ? row
               : NULL;
}

static bool
is_text(const struct column_def *column)
{
    return column->family >= FAMILY_TEXT && column->family <= FAMILY_CHAR;
}

/* NULL where the index has the column itself. */
static const char *
part_expression(struct plan *plan, const struct source_index *index, const struct index_part *part,
                const struct column_def *source, const struct column_def *column)
{
    const char *name = plan_name(plan, column->name);
    const char *type = source->native_type;
    bool is_long = !strchr(type, '(') && (strstr(type, "text") || strstr(type, "blob"));
    if (!is_text(column) && column->family != FAMILY_BYTEA)
        return NULL;
    /* MariaDB keeps a unique key on a long value as a hash too. */
    if (part->prefix == 0)
        return is_long ? plan_text(plan, "md5(%s)", name) : NULL;
    /* Queries name the column and not its start, so only a whole one is of use to them. */
    if (index->kind != UNIQUE_INDEX && source->precision > 0 &&
        (size_t)source->precision <= MOST_INDEXED_CHARACTERS / index->count)
        return NULL;
    return plan_text(plan, "substr(%s, 1, %ld)", name, part->prefix);
}

static void
want_index(struct keys *self, struct carried *table, const struct source_index *index)
{
    struct plan *plan = self->plan;
    struct wanted wanted = {table, plan_text(plan, "index %s", index->name),
                            plan_text(plan, "%s_%s", table->target->name, index->name),
                            .is_unique = index->kind == UNIQUE_INDEX, .comment = index->comment};
    const char *method = index->kind == FULLTEXT_INDEX  ? "gin"
                         : index->kind == SPATIAL_INDEX ? "gist"
                                                        : "btree";
    const char *parts = NULL, *words = "", *numbers = "", *details = "";
    for (const struct index_part *part = index->parts; part < index->parts + index->count; part++) {
        const struct column_def *column = shown_column(self->carrying, table, part->column);
        if (!column)
            return;
        if (index->kind == SPATIAL_INDEX ? !column_is_postgis(column)
                                         : column->family == FAMILY_JSON) {
            carried_leave_out(self->carrying, table, wanted.what);
            return;
        }
        const char *name = plan_name(plan, column->name);
        const char *expression =
            part_expression(plan, index, part, &table->source->columns[part->column], column);
        wanted.computes |= expression != NULL;
        parts = plan_join(
            plan, parts,
            plan_text(plan, "%s%s", expression ? expression : name, part->descends ? " DESC" : ""));
        words = plan_text(plan, "%s%scoalesce(%s, '')", words, *words ? " || ' ' || " : "", name);
        numbers = plan_text(plan, "%s %u", numbers, expression ? 0 : column->number);
        details = plan_text(plan, "%s%u(%ld)%s ", details, column->number, part->prefix,
                            part->descends ? "D" : "");
    }
    if (index->kind == FULLTEXT_INDEX) {
        parts = plan_text(plan, "to_tsvector('simple', %s)", words);
        numbers = " 0";
        wanted.computes = true;
    }
    wanted.shape = plan_text(plan, "%c %s%s", wanted.is_unique ? 'u' : 'n', method, numbers);
    wanted.origin = plan_text(plan, "%s|%s%s %s", wanted.shape, details,
                              plan_name(plan, index->name), index->comment);
    wanted.definition = plan_text(plan, "ON %s USING %s (%s)", table->quoted, method, parts);
    wc_buf_put(&self->wanted, &wanted, sizeof wanted);
}

/* Gives their quoted names, or NULL if the target lacks one. */
static const char *
key_columns(struct keys *self, const struct carried *table, const char *const *names, size_t count,
            const char **numbers)
{
    const char *list = NULL;
    *numbers = NULL;
    for (size_t i = 0; i < count; i++) {
        const struct column_def *column = NULL;
        for (size_t at = 0; at < table->source->column_count; at++)
            if (caseless_equal(table->source->columns[at].name, names[i]))
                column = shown_column(self->carrying, table, at);
        if (!column)
            return NULL;
        list = plan_join(self->plan, list, plan_name(self->plan, column->name));
        *numbers = plan_text(self->plan, "%s%s%u", i > 0 ? *numbers : "", i > 0 ? "," : "",
                             column->number);
    }
    return list;
}

static const char *
action_of(char letter)
{
    return letter == 'c' ? "CASCADE" : letter == 'n' ? "SET NULL" : "NO ACTION";
}

static void
want_foreign_key(struct keys *self, struct carried *table, const struct source_foreign_key *key)
{
    struct plan *plan = self->plan;
    struct wanted wanted = {table, plan_text(plan, "foreign key %s", key->name), key->name,
                            .is_foreign = true};
    const struct carried *other =
        lookup_get_name(&self->carrying->by_name, key->other_schema, key->other_table);
    const char *numbers, *other_numbers = NULL;
    const char *columns = key_columns(self, table, key->columns, key->count, &numbers);
    const char *other_columns =
        other ? key_columns(self, other, key->other_columns, key->count, &other_numbers) : NULL;
    if (!columns || !other_columns || (other->ruling && other->ruling->filter_count > 0)) {
        carried_leave_out(self->carrying, table,
                          plan_text(plan, "%s (what it refers to is not copied)", wanted.what));
        return;
    }
    wanted.shape = plan_text(plan, "f {%s} %u {%s} %c%c", numbers, other->target->oid,
                             other_numbers, key->on_delete, key->on_update);
    wanted.origin = plan_text(plan, "%s|%s", wanted.shape, key->name);
    wanted.definition = plan_text(
        plan, "FOREIGN KEY (%s) REFERENCES %s (%s) ON DELETE %s ON UPDATE %s", columns,
        other->quoted, other_columns, action_of(key->on_delete), action_of(key->on_update));
    wc_buf_put(&self->wanted, &wanted, sizeof wanted);
}

/* Whether the key stands for one that the source has. row is NULL for one of the user's. */
static bool
claim(struct keys *self, const struct carried *table, const char *const *key,
      const struct schema_row *row)
{
    size_t count;
    struct wanted *wanted = wanted_in(self, &count);
    bool stands = false;
    for (struct wanted *each = wanted; count > 0 && each < wanted + count; each++) {
        if (each->table != table || (row ? each->name || !same(each->origin, row->fields.origin)
                                         : each->computes || !same(each->shape, key[KEY_SHAPE])))
            continue;
        stands = each->is_there = true;
        if (row) {
            each->name = key[KEY_NAME];
            each->is_valid = is_true(key[KEY_IS_VALID]);
        }
    }
    return stands;
}

/* An index that walcap made for cascades gives way to the source's, as users may drop it. */
static bool
is_stand_in(const struct keys *self, const struct carried *table, const char *const *key)
{
    size_t count;
    const struct wanted *wanted = wanted_in(self, &count);
    if (!has_prefix(key[KEY_NAME], CASCADE_INDEX_PREFIX))
        return false;
    for (size_t i = 0; i < count; i++)
        if (wanted[i].table == table && !wanted[i].computes &&
            same(wanted[i].shape, key[KEY_SHAPE]))
            return true;
    return false;
}

/* The foreign keys that need a stale index go with it, and return if another serves them. */
static void
drop_dependents(struct keys *self, const struct answer *found, const struct carried *table,
                const char *const *index)
{
    static const char sql[] =
        "SELECT format('key %s.%I', connamespace::regnamespace, conname) FROM pg_constraint"
        " JOIN pg_class i ON i.oid = conindid WHERE contype = 'f' AND confrelid = $1::oid"
        " AND relname = $2";
    struct answer needing =
        ask_target(self->plan, 1, sql, PG_PARAMS(index[KEY_TABLE_OID], index[KEY_NAME]));
    size_t count;
    struct wanted *wanted = wanted_in(self, &count);
    for (size_t i = 0; i < found->count && needing.count > 0; i++) {
        const char *const *key = found->rows[i];
        if (!is_true(key[KEY_IS_FOREIGN]) || !answer_has(&needing, key[KEY_RECORDED]) ||
            !key_row(&self->carrying->sync.record, key))
            continue;
        carrying_attempt(self->carrying, table, key[KEY_NAME], key[KEY_DROP], NULL, NULL);
        for (size_t at = 0; at < count; at++)
            if (wanted[at].name == key[KEY_NAME]) {
                wanted[at].is_there = false;
                wanted[at].name = NULL;
            }
    }
}

static void
drop_unwanted(struct keys *self)
{
    struct carrying *carrying = self->carrying;
    struct schema_record *record = &carrying->sync.record;
    struct lookup tables = {0};
    for (size_t i = 0; i < carrying->count; i++)
        *lookup_at(&tables, plan_text(self->plan, "%u", carrying->tables[i].target->oid)) =
            &carrying->tables[i];
    struct answer found = ask_target(self->plan, KEY_WIDTH, KEYS_SQL, PG_PARAMS("0"));
    for (size_t i = 0; i < found.count; i++) {
        const char *const *key = found.rows[i];
        const struct carried *table = lookup_get(&tables, key[KEY_TABLE_OID]);
        struct schema_row *row = key_row(record, key);
        if (row)
            row->is_seen = true;
        if (is_stand_in(self, table, key)) {
            carrying_attempt(carrying, table, key[KEY_NAME], key[KEY_DROP], NULL, NULL);
            continue;
        }
        if (!table || claim(self, table, key, row) || !row)
            continue;
        if (!is_true(key[KEY_IS_FOREIGN]))
            drop_dependents(self, &found, table, key);
        if (carrying_attempt(carrying, table, key[KEY_NAME], key[KEY_DROP], NULL, NULL) ==
            ATTEMPT_MADE) {
            log_info("followed the source: %s", key[KEY_DROP]);
            schema_record_remove(row);
        }
    }
    for (struct schema_row *row = record->rows; row && self->plan->status == WC_OK;
         row = row->hh.next)
        if (!row->is_seen && has_prefix(row->fields.name, "key "))
            schema_record_remove(row);
    lookup_release(&tables, false);
}

/* The source's names are of one table each, and the target's of a schema. */
static void
choose_name(struct keys *self, struct wanted *wanted)
{
    static const char sql[] =
        "SELECT format('key %I.%I', nspname, $2::text), EXISTS (SELECT 1 FROM pg_class WHERE"
        " relnamespace = n.oid AND relname = $2::text::name) OR EXISTS (SELECT 1 FROM pg_constraint"
        " WHERE connamespace = n.oid AND conname = $2::text::name) FROM pg_namespace n"
        " WHERE nspname = $1";
    struct plan *plan = self->plan;
    const char *name = plan_keep(plan, name_shortened(plan->dialect, wanted->plain_name));
    for (unsigned tries = 0;; tries++) {
        struct answer use =
            ask_target(plan, 2, sql, PG_PARAMS(wanted->table->target->schema, name));
        if (use.count == 0)
            return;
        const char *key = use.rows[0][0];
        if (!is_true(use.rows[0][1]) && !lookup_get(&self->chosen_names, key)) {
            *lookup_at(&self->chosen_names, key) = wanted;
            wanted->name = name;
            schema_record_put(&self->carrying->sync.record, schema_item_of(key),
                              (struct schema_fields){key, .origin = wanted->origin});
            return;
        }
        name = plan_keep(plan, name_with_digest(plan->dialect, wanted->plain_name,
                                                plan_text(plan, "%s %u", wanted->origin, tries)));
    }
}

static const char *
build_key(struct plan *plan, const struct wanted *wanted)
{
    return plan_text(plan, "%s of %s", wanted->what, plan_log_name(plan, wanted->table->source));
}

static const char *
index_statement(struct plan *plan, const struct wanted *wanted)
{
    const char *sql = plan_text(plan, "CREATE %sINDEX %s %s", wanted->is_unique ? "UNIQUE " : "",
                                plan_name(plan, wanted->name), wanted->definition);
    return *wanted->comment
               ? plan_text(plan, "%s; COMMENT ON INDEX %s IS %s", sql,
                           plan_table(plan, wanted->table->target->schema, wanted->name),
                           plan_string(plan, wanted->comment))
               : sql;
}

/* Gives the statement that checks the rows, if that is still to be done. */
static const char *
add_foreign_key(struct keys *self, const struct wanted *wanted)
{
    struct plan *plan = self->plan;
    const char *alter = plan_text(plan, "ALTER TABLE %s", wanted->table->quoted);
    const char *name = plan_name(plan, wanted->name);
    const char *add = plan_text(plan, "%s ADD CONSTRAINT %s %s", alter, name, wanted->definition);
    enum attempt outcome = wanted->is_there
                               ? ATTEMPT_MADE
                               : carrying_attempt(self->carrying, wanted->table, wanted->what,
                                                  plan_text(plan, "%s NOT VALID", add), NULL, NULL);
    if (outcome == ATTEMPT_MADE)
        return plan_text(plan, "%s VALIDATE CONSTRAINT %s", alter, name);
    /* Before version 18, that of a partitioned table is checked at once. */
    if (outcome == ATTEMPT_UNSUITED && carrying_attempt(self->carrying, wanted->table, wanted->what,
                                                        add, NULL, NULL) == ATTEMPT_UNSUITED)
        carried_leave_out(self->carrying, wanted->table,
                          plan_text(plan, "%s (%s)", wanted->what, plan->err->message));
    return NULL;
}

static void
judge_build(struct keys *self, const struct wanted *wanted)
{
    struct schema_sync *sync = &self->carrying->sync;
    const char *key = build_key(self->plan, wanted);
    const struct wc_error *failure = lookup_get(&sync->failed_builds, key);
    if (!failure)
        return;
    if (failure->status != WC_REJECTED || wanted->is_unique)
        sync_add_trouble(sync, "%s: %s", key, failure->message);
    else if (!wanted->is_foreign)
        carried_leave_out(self->carrying, wanted->table,
                          plan_text(self->plan, "%s (%s)", wanted->what, failure->message));
    else
        log_warning(
            "%s is NOT VALID on the target, so it checks only new rows: the source has rows "
            "without a parent, or whose parent is spelled in another case; once they are "
            "put right, run: ALTER TABLE %s VALIDATE CONSTRAINT %s",
            key, wanted->table->quoted, plan_name(self->plan, wanted->name));
}

static void
build(struct keys *self, bool foreign_keys)
{
    const struct carry *carry = self->carrying->carry;
    const struct builds_config config = {(size_t)WC_MAX(carry->settings->copy.table_concurrency, 1),
                                         .context = carry->context, .tick = carry->tick,
                                         .fails_if_cut_off = true};
    struct schema_sync *sync = &self->carrying->sync;
    struct plan *plan = self->plan;
    size_t count;
    struct wanted *wanted = wanted_in(self, &count);
    for (size_t i = 0; i < count; i++) {
        const struct wanted *each = &wanted[i];
        if (each->is_foreign != foreign_keys || !each->name || each->is_valid)
            continue;
        const char *sql = foreign_keys ? add_foreign_key(self, each) : index_statement(plan, each);
        if (sql)
            builds_add(&sync->builds,
                       &(struct build){(char *)build_key(plan, each), .sql = (char *)sql});
    }
    if (plan->status == WC_OK)
        plan->status = builds_run(sync, &config, plan->err);
    for (size_t i = 0; i < count && plan->status == WC_OK; i++)
        if (wanted[i].is_foreign == foreign_keys)
            judge_build(self, &wanted[i]);
}

void
level_keys(struct carrying *carrying, bool makes)
{
    struct plan *plan = &carrying->plan;
    struct keys self = {carrying, .plan = plan};
    for (size_t at = 0; at < carrying->count; at++) {
        struct carried *table = &carrying->tables[at];
        for (size_t i = 0; i < table->objects.index_count; i++)
            want_index(&self, table, &table->objects.indexes[i]);
        for (size_t i = 0; i < table->objects.foreign_key_count; i++)
            want_foreign_key(&self, table, &table->objects.foreign_keys[i]);
    }
    drop_unwanted(&self);
    size_t count;
    struct wanted *wanted = wanted_in(&self, &count);
    for (size_t i = 0; i < count && makes; i++)
        if (!wanted[i].is_there)
            choose_name(&self, &wanted[i]);
    if (plan->status == WC_OK)
        plan->status = schema_record_save(&carrying->sync.record, plan->err);
    if (makes) {
        build(&self, false);
        build(&self, true);
    }
    lookup_release(&self.chosen_names, false);
    wc_buf_free(&self.wanted);
}
