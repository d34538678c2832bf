#include "empty_parents.h"

#include <stdlib.h>

/* relhassubclass outlasts the last partition, and so tells such a parent from one made ahead. */
bool
has_lost_partitions(struct plan *plan, const char *root)
{
    static const char sql[] =
        "WITH RECURSIVE down(oid) AS (SELECT $1::regclass::oid"
        " UNION SELECT inhrelid FROM down JOIN pg_inherits ON inhparent = down.oid)"
        " SELECT 1 FROM down JOIN pg_class c ON c.oid = down.oid WHERE relhassubclass"
        " AND NOT EXISTS (SELECT FROM pg_inherits WHERE inhparent = c.oid) LIMIT 1";
    return ask_target(plan, 1, sql, PG_PARAMS(root)).count > 0;
}

/* Columns are matched by number, since the source may have renamed them since the change. */
struct answer
nullable_columns(struct plan *plan, const struct table_def *table, const struct level *level)
{
    static const char sql[] =
        "SELECT up.attname, leaf.attnum FROM pg_attribute up LEFT JOIN pg_attribute leaf"
        " ON leaf.attrelid = $2::oid AND leaf.attname = up.attname"
        " WHERE up.attrelid = $1::oid AND NOT up.attnotnull";
    struct answer nullable = ask_source(
        plan, sql,
        PG_PARAMS(plan_text(plan, "%u", level->source->oid), plan_text(plan, "%u", table->oid)));
    for (size_t i = 0; i < nullable.count; i++) {
        const char **row = nullable.rows[i];
        const struct column_def *column =
            column_by_number(table, (uint16_t)strtol(row[1], NULL, 10));
        if (*row[1])
            row[0] = column ? column->name : "";
    }
    return nullable;
}

static bool
has_no_partitions(struct plan *plan, const char *root)
{
    static const char sql[] =
        "WITH RECURSIVE down(oid) AS (SELECT $1::regclass::oid"
        " UNION SELECT inhrelid FROM down JOIN pg_inherits ON inhparent = down.oid)"
        " SELECT 1 FROM down JOIN pg_class c ON c.oid = down.oid WHERE relkind <> 'p' LIMIT 1";
    return ask_target(plan, 1, sql, PG_PARAMS(root)).count == 0;
}

static void
update_column(struct plan *plan, const struct table_def *table, const char *root,
              const struct column_def *stale)
{
    int at = table_def_find(table, stale->name);
    const char *name = plan_name(plan, stale->name);
    if (at < 0) {
        if (!stale->is_virtual)
            plan_add(plan, "ALTER TABLE %s DROP COLUMN %s", root, name);
        return;
    }
    const char *type = column_type(plan, table, &table->columns[at]);
    if (!same(stale->type, type))
        plan_add(plan,
                 "ALTER TABLE %s ALTER COLUMN %s DROP DEFAULT, ALTER COLUMN %s TYPE %s USING NULL",
                 root, name, name, type);
}

void
add_missing_columns(struct plan *plan, const struct table_def *table,
                    const struct table_def *parent)
{
    const char *root = postgresql_root(plan, parent);
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column_def *column = &table->columns[i];
        struct step step = {.after = column,
                            .fill = column->missing ? plan_string(plan, column->missing) : NULL};
        if (table_def_find(parent, column->name) >= 0)
            continue;
        step.type = column_type(plan, table, column);
        plan_add(plan, "ALTER TABLE %s ADD COLUMN %s", root, added_column(plan, &step));
    }
}

const struct table_def *
describe_level(struct plan *plan, const struct level *level)
{
    return level->key ? NULL : target_table(plan, level->target.schema, level->target.name);
}

/* From the top down, since each statement reaches the levels below. */
static void
update_not_null(struct plan *plan, const struct table_def *table, const struct level *levels,
                size_t count)
{
    bool *is_passed_down = plan_keep(plan, wc_alloc(table->column_count * sizeof *is_passed_down));
    for (size_t i = count; i-- > 0;) {
        const struct table_def *parent = describe_level(plan, &levels[i]);
        struct answer nullable = nullable_columns(plan, table, &levels[i]);
        for (size_t c = 0; parent && c < table->column_count; c++) {
            const struct column_def *column = &table->columns[c];
            int at = table_def_find(parent, column->name);
            bool has = at < 0 ? column->not_null : parent->columns[at].not_null;
            bool wants = column->not_null && !answer_has(&nullable, column->name);
            is_passed_down[c] |= has != wants;
            if (is_passed_down[c])
                plan_add(plan, "ALTER TABLE %s ALTER COLUMN %s %s NOT NULL", levels[i].quoted,
                         plan_name(plan, column->name), wants ? "SET" : "DROP");
        }
    }
}

/* Drops a primary key that the source's parent has no more. Returns the one to add, or NULL. */
static const char *
update_primary(struct plan *plan, const struct table_def *table, struct level *level,
               const struct table_def *parent)
{
    static const char sql[] =
        "SELECT (SELECT conname FROM pg_constraint WHERE conrelid = c.oid AND contype = 'p')"
        " FROM pg_class c WHERE oid = $1::oid";
    struct answer theirs =
        ask_source(plan, sql, PG_PARAMS(plan_text(plan, "%u", level->source->oid)));
    struct answer ours = ask_target(plan, 1, sql, PG_PARAMS(level->target.oid));
    if (theirs.count == 0 || ours.count == 0 ||
        PQserverVersion(db_pg(plan->db)->conn) < HAS_PARTITIONED_KEYS)
        return NULL;
    const char *wanted = *theirs.rows[0][0] ? primary_key_clause(plan, table) : NULL;
    if (parent->primary_count == 0)
        return wanted;
    if (wanted && same(plan_names(plan, parent, parent->primary, parent->primary_count),
                       plan_names(plan, table, table->primary, table->primary_count)))
        return NULL;
    plan_add(plan, "ALTER TABLE %s DROP CONSTRAINT %s CASCADE", level->quoted,
             plan_name(plan, ours.rows[0][0]));
    level->loses_primary = !wanted;
    return wanted;
}

/* The levels hang from each other on the target already. */
static void
update_tree(struct plan *plan, const struct table_def *table, struct level *levels, size_t count)
{
    struct level *top = &levels[count - 1];
    const struct table_def *parent = describe_level(plan, top);
    const char *root = parent ? postgresql_root(plan, parent) : NULL;
    if (!root || !has_no_partitions(plan, root))
        return;
    /* A copy leaves alone a parent that the user has made for it. */
    bool was_used = has_lost_partitions(plan, root);
    if (!was_used && !plan->settings) {
        add_missing_columns(plan, table, parent);
        return;
    }
    const char *primary =
        was_used && !*top->target.parent ? update_primary(plan, table, top, parent) : NULL;
    for (size_t i = 0; i < parent->column_count; i++)
        update_column(plan, table, root, &parent->columns[i]);
    add_missing_columns(plan, table, parent);
    update_not_null(plan, table, levels, count);
    if (primary)
        plan_add(plan, "ALTER TABLE %s ADD %s", top->quoted, primary);
    for (size_t i = 0; i < count; i++) {
        levels[i].is_updated = true;
        levels[i].loses_primary = top->loses_primary;
        levels[i].gains_primary = primary != NULL;
    }
}

void
update_empty_parents(struct plan *plan, const struct table_def *table, struct level *levels,
                     size_t count)
{
    for (size_t from = 0, to; from < count; from = to) {
        for (to = from + 1; to < count && !levels[to].bound;)
            to++;
        if (levels[from].bound && !levels[from].key)
            update_tree(plan, table, &levels[from], to - from);
    }
}
