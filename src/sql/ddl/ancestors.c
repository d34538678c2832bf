/*
 * Each partition's rows go to a table of its own name. An engine with a partition_planner attaches
 * those tables to their parents; elsewhere they stand alone.
 */
#include "internal.h"

/* NULL also where the target cannot be asked what it has. */
static const struct partition_planner *
planner_of(const struct plan *plan)
{
    return plan->db ? plan->dialect->ddl->partitions : NULL;
}

const char *
quoted_ancestor(struct plan *plan, const struct ancestor *ancestor)
{
    struct place place = plan_place_for(plan, ancestor->schema, ancestor->name);
    return plan_table(plan, place.schema, place.name);
}

bool
has_same_ancestors(const struct table_def *before, const struct table_def *after)
{
    bool is_same = before && before->ancestor_count == after->ancestor_count;
    for (size_t i = 0; is_same && i < after->ancestor_count; i++)
        is_same = before->ancestors[i].oid == after->ancestors[i].oid;
    return is_same;
}

/* That table may be a partition under its old name, so one with rows must not be dropped. */
void
refuse_plain_parent(struct plan *plan, const struct table_def *table, const struct ancestor *parent)
{
    const char *quoted = quoted_ancestor(plan, parent);
    const char *remedy =
        target_has_row(plan, quoted, "1 = 1")
            ? "that table has rows, so rename it: to its new name if the source has renamed it"
            : plan_text(plan, "%srename that table, or run on the target: DROP TABLE %s;",
                        planner_of(plan) ? "partition it as on the source, " : "", quoted);
    plan_refuse(plan,
                "%s is a partition, so its rows go to a table of its own name, and the target's %s "
                "would lack them; %s",
                plan_log_name(plan, table), quoted, remedy);
}

/* A table that is turned into a partition often leaves its name to its new parent. */
bool
takes_name_of(struct plan *plan, const struct ancestor *ancestor, const struct table_def *target)
{
    return target &&
           same(quoted_ancestor(plan, ancestor), plan_table(plan, target->schema, target->name));
}

static bool
has_no_namesake_of_parent(struct plan *plan, const struct table_def *table,
                          const struct table_def *target)
{
    for (size_t i = 0; !planner_of(plan) && i < table->ancestor_count; i++)
        if (!takes_name_of(plan, &table->ancestors[i], target) &&
            target_table_for(plan, table->ancestors[i].schema, table->ancestors[i].name))
            refuse_plain_parent(plan, table, &table->ancestors[i]);
    return plan->status == WC_OK;
}

bool
plan_partition(struct plan *plan, const struct table_def *table)
{
    return has_no_namesake_of_parent(plan, table, NULL) && planner_of(plan) &&
           planner_of(plan)->create(plan, table);
}

bool
is_parent_of(struct plan *plan, const struct table_def *target, const struct table_def *table)
{
    return planner_of(plan) && planner_of(plan)->is_parent_of(plan, target, table);
}

bool
plan_detachment(struct plan *plan, const struct schema_change *change,
                const struct table_def *target)
{
    return planner_of(plan) && planner_of(plan)->detach(plan, change, target);
}

void
plan_lineage(struct plan *plan, const struct table_def *before, const struct table_def *after,
             const struct table_def *target)
{
    if ((has_same_ancestors(before, after) || has_no_namesake_of_parent(plan, after, target)) &&
        planner_of(plan) && after->ancestor_count > 0)
        planner_of(plan)->attach(plan, before, after, target);
}

void
plan_unused_ancestors(struct plan *plan, const struct table_def *table)
{
    if (planner_of(plan))
        planner_of(plan)->drop_unused_ancestors(plan, table);
}

bool
plan_drop_of_empty_parent(struct plan *plan, const struct table_def *table)
{
    return planner_of(plan) && planner_of(plan)->drop_empty_parent(plan, table);
}
