/*
 * Attaches the target's tables to their parents as on the source, which alone knows the partition
 * keys and bounds.
 */
#include <stdlib.h>

#include "empty_parents.h"
#include "sql/ddl/hidden.h"

static const struct relation NO_RELATION = {.oid = "", .parent = ""};

static struct relation
find_relation(struct plan *plan, const char *schema, const char *name)
{
    static const char sql[] =
        "SELECT c.relkind, c.oid, p.oid, pn.nspname, p.relname, (SELECT count(*) FROM (SELECT"
        " FROM pg_inherits WHERE inhparent = c.oid LIMIT 2) AS few) FROM pg_class c"
        " JOIN pg_namespace n ON n.oid = c.relnamespace LEFT JOIN (pg_inherits JOIN pg_class p"
        " ON p.oid = inhparent AND p.relkind = 'p') ON inhrelid = c.oid LEFT JOIN pg_namespace pn"
        " ON pn.oid = p.relnamespace WHERE n.nspname = $1 AND c.relname = $2";
    struct answer found = ask_target(plan, 6, sql, PG_PARAMS(schema, name));
    if (found.count == 0)
        return NO_RELATION;
    const char *const *row = found.rows[0];
    return (struct relation){*row[0],        row[1],        schema,
                             name,           row[2],        plan_table(plan, row[3], row[4]),
                             *row[5] != '0', *row[5] == '1'};
}

/* By the source's name. */
static struct relation
find_relation_for(struct plan *plan, const char *schema, const char *name)
{
    struct place place = plan_place_for(plan, schema, name);
    return find_relation(plan, place.schema, place.name);
}

static struct relation
find_ancestor(struct plan *plan, const struct ancestor *ancestor)
{
    return find_relation_for(plan, ancestor->schema, ancestor->name);
}

/* table may be NULL. */
static const struct ancestor *
ancestor_by_oid(const struct table_def *table, uint32_t oid)
{
    for (size_t i = 0; table && i < table->ancestor_count; i++)
        if (table->ancestors[i].oid == oid)
            return &table->ancestors[i];
    return NULL;
}

/* The parent of an ancestor, or of the table itself for NULL. */
static const struct ancestor *
above(const struct table_def *table, const struct ancestor *below)
{
    size_t at = below ? (size_t)(below - table->ancestors) + 1 : 0;
    return at < table->ancestor_count ? &table->ancestors[at] : NULL;
}

/* A key of plain columns, by their numbers in one of the partitions. */
static const char PLAIN_KEY_SQL[] =
    "SELECT CASE partstrat WHEN 'h' THEN 'HASH' WHEN 'l' THEN 'LIST' ELSE 'RANGE' END, leaf.attnum"
    " FROM pg_partitioned_table CROSS JOIN generate_series(0, partnatts - 1) AS place"
    " JOIN pg_opclass o ON o.oid = partclass[place]"
    " LEFT JOIN pg_attribute own ON own.attrelid = partrelid AND own.attnum = partattrs[place]"
    "  AND opcdefault AND own.attcollation = partcollation[place]"
    " LEFT JOIN pg_attribute leaf ON leaf.attrelid = $2::oid AND leaf.attname = own.attname"
    " WHERE partrelid = $1::oid ORDER BY place";

/* pg_get_partkeydef is the last resort: it has the columns' newest names, and waits for locks. */
static const char *
partition_key(struct plan *plan, const struct table_def *table, const struct level *level)
{
    const char *oid = plan_text(plan, "%u", level->source->oid);
    struct answer key =
        ask_source(plan, PLAIN_KEY_SQL, PG_PARAMS(oid, plan_text(plan, "%u", table->oid)));
    const char *names = NULL;
    bool is_plain = key.count > 0;
    for (size_t i = 0; i < key.count && is_plain; i++) {
        const struct column_def *column =
            column_by_number(table, (uint16_t)strtol(key.rows[i][1], NULL, 10));
        is_plain = column != NULL;
        names = column ? plan_join(plan, names, plan_name(plan, column->name)) : NULL;
    }
    if (is_plain)
        return plan_text(plan, "%s (%s)", key.rows[0][0], names);
    key = ask_source(plan, "SELECT pg_get_partkeydef($1::oid)", PG_PARAMS(oid));
    return key.count > 0 && *key.rows[0][0] ? key.rows[0][0] : NULL;
}

/* Returns whether the child is still attached so on the source. If not, a later event will tell. */
static bool
ask_for_link(struct plan *plan, const struct table_def *table, uint32_t child, struct level *level)
{
    static const char sql[] =
        "SELECT pg_get_expr(relpartbound, 0),"
        " EXISTS (SELECT FROM pg_index WHERE indrelid = inhparent AND indisprimary)"
        " FROM pg_inherits JOIN pg_class c ON c.oid = inhrelid"
        " WHERE inhrelid = $1::oid AND inhparent = $2::oid AND $3 IN ('0', pg_inherits.xmin::text)";
    struct answer link = ask_source(plan, sql,
                                    PG_PARAMS(plan_text(plan, "%u", child),
                                              plan_text(plan, "%u", level->source->oid),
                                              plan_text(plan, "%u", level->source->link_xid)));
    if (link.count == 0 || !*link.rows[0][0])
        return false;
    level->is_parted_by_rules = rules_part_partition(plan, level->source->oid, child);
    if (level->is_parted_by_rules)
        return false;
    level->key = level->target.kind ? NULL : partition_key(plan, table, level);
    if (!level->target.kind && !level->key)
        return false;
    level->bound = link.rows[0][0];
    level->has_primary =
        is_true(link.rows[0][1]) && PQserverVersion(db_pg(plan->db)->conn) >= HAS_PARTITIONED_KEYS;
    return true;
}

static void
note_loose_end(struct plan *plan, const struct table_def *table, const struct level *level,
               const char *child)
{
    if (!has_source(plan) && level->target.kind)
        plan_refuse(plan,
                    "only the source knows the bounds of the partition %s; make it on the target "
                    "if need be, and run there: "
                    "ALTER TABLE %s ATTACH PARTITION %s FOR VALUES ...;",
                    plan_log_name(plan, table), level->quoted, child);
    else
        plan_add_to(plan, &plan->notes, "%s is not attached to %s on the target, since %s", child,
                    level->quoted,
                    level->is_parted_by_rules
                        ? "the rules hide its key, or other columns than its parent's"
                    : has_source(plan) ? "the source no longer has it there"
                                       : "only the source knows its bounds");
}

static bool
is_partitioned_ancestor(struct plan *plan, const struct table_def *target,
                        const struct table_def *table)
{
    for (size_t i = 0; i < table->ancestor_count; i++)
        if (takes_name_of(plan, &table->ancestors[i], target))
            return find_ancestor(plan, &table->ancestors[i]).kind == 'p';
    return false;
}

/* No ALTER TABLE changes a partition key, or the type of a column in it. */
static bool
has_stale_key(struct plan *plan, const struct table_def *table, const struct level *level)
{
    static const char sql[] =
        "SELECT translate(pg_get_partkeydef(partrelid), '\"', '') = translate($2, '\"', ''),"
        " attname, format_type(atttypid, atttypmod) FROM pg_partitioned_table JOIN pg_attribute"
        " ON attrelid = partrelid AND attnum = ANY (partattrs) WHERE partrelid = $1::oid"
        " AND partexprs IS NULL";
    if (level->target.kind != 'p' || level->target.has_children ||
        !has_lost_partitions(plan, level->quoted))
        return false;
    const char *key = partition_key(plan, table, level);
    if (!key)
        return false;
    struct answer ours = ask_target(plan, 3, sql, PG_PARAMS(level->target.oid, key));
    for (size_t i = 0; i < ours.count; i++) {
        int at = table_def_find(table, ours.rows[i][1]);
        if (!is_true(ours.rows[i][0]) || at < 0 ||
            !same(ours.rows[i][2], column_type(plan, table, &table->columns[at])))
            return true;
    }
    return false;
}

/*
 * Finds the ancestors on the target, and renames those that the source has renamed. target is the
 * table there under the name that it has before the plan, or NULL.
 */
static struct level *
find_levels(struct plan *plan, const struct table_def *before, const struct table_def *table,
            const struct table_def *target)
{
    struct level *levels = plan_keep(plan, wc_alloc(table->ancestor_count * sizeof *levels));
    for (size_t i = 0; i < table->ancestor_count; i++) {
        const struct ancestor *now = &table->ancestors[i];
        const struct ancestor *was = ancestor_by_oid(before, now->oid);
        levels[i] =
            (struct level){now, find_ancestor(plan, now), .quoted = quoted_ancestor(plan, now)};
        if (takes_name_of(plan, now, target))
            levels[i].target = NO_RELATION;
        if (!was && has_stale_key(plan, table, &levels[i])) {
            plan_add(plan, "DROP TABLE %s", levels[i].quoted);
            levels[i].target = NO_RELATION;
        }
        if (!was || same(quoted_ancestor(plan, was), levels[i].quoted))
            continue;
        struct relation old = find_ancestor(plan, was);
        if (old.kind != 'p')
            continue;
        /* No event told of the rename or the drop of a parent that had no partitions. */
        if (levels[i].target.kind == 'p' && !levels[i].target.has_children && old.has_children)
            plan_add(plan, "DROP TABLE %s", levels[i].quoted);
        levels[i].target = old;
        plan_table_move(plan, (struct place){old.schema, old.name},
                        plan_place_for(plan, now->schema, now->name));
    }
    const char *model = NULL;
    for (size_t i = table->ancestor_count; i-- > 0;)
        model = levels[i].model = levels[i].target.kind ? levels[i].target.oid : model;
    return levels;
}

/* Returns how many levels the table can be hung from. */
static size_t
find_links(struct plan *plan, const struct table_def *table, const struct relation *leaf,
           struct level *levels)
{
    for (size_t i = 0; i < table->ancestor_count; i++)
        if (levels[i].target.kind && levels[i].target.kind != 'p')
            refuse_plain_parent(plan, table, levels[i].source);
    for (size_t i = 0; i < table->ancestor_count; i++) {
        const struct relation *below = i > 0 ? &levels[i - 1].target : leaf;
        if (levels[i].target.kind && same(below->parent, levels[i].target.oid))
            continue;
        if (PQserverVersion(db_pg(plan->db)->conn) < HAS_PARTITIONS)
            return i;
        if (!ask_for_link(plan, table, i > 0 ? levels[i - 1].source->oid : table->oid,
                          &levels[i])) {
            note_loose_end(plan, table, &levels[i],
                           i > 0 ? levels[i - 1].quoted : plan_table_for(plan, table));
            return i;
        }
    }
    return table->ancestor_count;
}

/* A table that walcap made has none of the checks that its new parent demands. */
static void
attach(struct plan *plan, const struct level *parent, const struct relation *child,
       const char *quoted)
{
    static const char sql[] =
        "SELECT conname, pg_get_constraintdef(oid) FROM pg_constraint WHERE contype = 'c'"
        " AND conrelid = $1::oid AND conname NOT IN (SELECT conname FROM pg_constraint"
        " WHERE conrelid = $2::oid)";
    struct answer checks = {0};
    if (parent->model)
        checks = ask_target(plan, 2, sql, PG_PARAMS(parent->model, child->oid));
    for (size_t i = 0; i < checks.count; i++)
        plan_add(plan, "ALTER TABLE %s ADD CONSTRAINT %s %s", quoted,
                 plan_name(plan, checks.rows[i][0]), checks.rows[i][1]);
    plan_add(plan, "ALTER TABLE %s ATTACH PARTITION %s %s", parent->quoted, quoted, parent->bound);
}

static void
make_ancestors(struct plan *plan, const struct table_def *table, const struct level *levels,
               size_t count)
{
    for (size_t i = count; i-- > 0;) {
        const struct level *level = &levels[i];
        const struct level *parent = i + 1 < count ? level + 1 : NULL;
        if (!level->key) {
            if (parent && parent->bound)
                attach(plan, parent, &level->target, level->quoted);
            continue;
        }
        plan_schema(plan, plan_place_for(plan, level->source->schema, level->source->name).schema);
        if (parent) {
            plan_add(plan, "CREATE TABLE %s PARTITION OF %s %s PARTITION BY %s", level->quoted,
                     parent->quoted, parent->bound, level->key);
            continue;
        }
        struct answer nullable = nullable_columns(plan, table, level);
        const char *primary = level->has_primary ? primary_key_clause(plan, table) : NULL;
        plan_add(plan, "CREATE TABLE %s (%s%s%s) PARTITION BY %s", level->quoted,
                 column_list(plan, table, &nullable), primary ? ", " : "", primary ? primary : "",
                 level->key);
    }
}

/* The nearest of the levels that is on the target, or else the topmost. */
static const struct level *
model_of(const struct level *levels, size_t count)
{
    const struct level *model = levels;
    while (model->key && model < &levels[count - 1])
        model++;
    return model;
}

static bool
create_partition(struct plan *plan, const struct table_def *table)
{
    struct level *levels = find_levels(plan, NULL, table, NULL);
    size_t count = find_links(plan, table, &NO_RELATION, levels);
    if (count == 0)
        return false;

    const struct level *model = model_of(levels, count);
    const struct table_def *parent = describe_level(plan, model);
    update_empty_parents(plan, table, levels, count);
    if (parent)
        add_missing_columns(plan, table, parent);
    make_ancestors(plan, table, levels, count);

    const char *quoted = plan_table_for(plan, table);
    plan_add(plan, "CREATE TABLE %s PARTITION OF %s %s", quoted, levels->quoted, levels->bound);
    /* Not within CREATE TABLE, where version 18 refuses a second name for an inherited NOT NULL. */
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column_def *column = &table->columns[i];
        int at = parent && !model->is_updated ? table_def_find(parent, column->name) : -1;
        if (column->not_null && (at < 0 || !parent->columns[at].not_null))
            plan_add(plan, "ALTER TABLE %s ALTER COLUMN %s SET NOT NULL", quoted,
                     plan_name(plan, column->name));
    }
    const char *primary = primary_key_clause(plan, table);
    bool inherits_primary = parent ? parent->primary_count > 0 : model->has_primary;
    if (model->is_updated)
        inherits_primary = !model->loses_primary && (inherits_primary || model->gains_primary);
    if (primary && !inherits_primary)
        plan_add(plan, "ALTER TABLE %s ADD %s", quoted, primary);
    return true;
}

static void
drop_unused_ancestors(struct plan *plan, const struct table_def *table)
{
    if (!has_source(plan) || table->ancestor_count == 0)
        return;
    struct relation below = find_relation_for(plan, table->schema, table->name);
    for (size_t i = 0; i < table->ancestor_count; i++) {
        struct relation ancestor = find_ancestor(plan, &table->ancestors[i]);
        if (!ancestor.has_one_child || !same(below.parent, ancestor.oid) ||
            ask_source(plan, "SELECT 1 FROM pg_class WHERE oid = $1::oid",
                       PG_PARAMS(plan_text(plan, "%u", table->ancestors[i].oid)))
                    .count > 0)
            return;
        plan_add_to(plan, &plan->tidying, "DROP TABLE %s",
                    quoted_ancestor(plan, &table->ancestors[i]));
        below = ancestor;
    }
}

static bool
detach_if_left(struct plan *plan, const struct relation *child, const struct ancestor *was,
               const struct ancestor *now)
{
    if (!was || (now && now->oid == was->oid) || !*child->parent ||
        !same(child->parent_name, quoted_ancestor(plan, was)))
        return false;
    plan_add(plan, "ALTER TABLE %s DETACH PARTITION %s", child->parent_name,
             plan_table(plan, child->schema, child->name));
    return true;
}

static bool
detach_from_old_parents(struct plan *plan, const struct schema_change *change,
                        const struct table_def *target)
{
    const struct table_def *before = change->before, *after = change->after;
    if (has_same_ancestors(before, after))
        return false;
    for (size_t i = 0; i < before->ancestor_count; i++) {
        const struct ancestor *now = ancestor_by_oid(after, before->ancestors[i].oid);
        struct relation ancestor = find_ancestor(plan, &before->ancestors[i]);
        if (now)
            detach_if_left(plan, &ancestor, above(before, &before->ancestors[i]),
                           above(after, now));
    }
    struct relation leaf = find_relation(plan, target->schema, target->name);
    bool detaches = detach_if_left(plan, &leaf, above(before, NULL), above(after, NULL));
    if (detaches)
        drop_unused_ancestors(plan, before);
    return detaches;
}

static void
attach_to_parents(struct plan *plan, const struct table_def *before, const struct table_def *after,
                  const struct table_def *target)
{
    struct level *levels = find_levels(plan, before, after, target);
    if (has_same_ancestors(before, after))
        return;
    struct relation leaf = find_relation(plan, target->schema, target->name);
    size_t count = find_links(plan, after, &leaf, levels);
    update_empty_parents(plan, after, levels, count);
    make_ancestors(plan, after, levels, count);
    if (count > 0 && levels->bound)
        attach(plan, levels, &leaf, plan_table_for(plan, after));
}

static bool
drop_empty_parent(struct plan *plan, const struct table_def *table)
{
    struct relation found = find_relation_for(plan, table->schema, table->name);
    if (found.kind == 'p' && !found.has_children)
        plan_add(plan, "DROP TABLE %s", plan_table_for(plan, table));
    return found.kind == 'p' && !found.has_children;
}

static bool
detach(struct plan *plan, const struct schema_change *change, const struct table_def *target)
{
    bool is_detached = detach_from_old_parents(plan, change, target);
    return postgresql_disinherit(plan, target, change->after->oid) || is_detached;
}

const struct partition_planner postgresql_partitions = {
    .create = create_partition,
    .is_parent_of = is_partitioned_ancestor,
    .detach = detach,
    .attach = attach_to_parents,
    .drop_unused_ancestors = drop_unused_ancestors,
    .drop_empty_parent = drop_empty_parent,
};
