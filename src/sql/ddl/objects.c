#include "objects.h"

#include "dialect.h"

const char *
object_table(struct plan *plan, const struct table_object *object)
{
    return plan_table(plan, object->schema, object->table);
}

static const struct column_def *
column_named(const struct table_def *table, const char *name)
{
    return &table->columns[table_def_find(table, name)];
}

const struct column_def *
object_column(const struct table_object *object)
{
    return column_named(object->target, object->columns[0]);
}

bool
object_leads_primary_key(const struct table_object *object)
{
    const struct column_def *column = object_column(object);
    return object->target->primary_count > 0 &&
           column == &object->target->columns[object->target->primary[0]] &&
           column->family >= FAMILY_INT2 && column->family <= FAMILY_INT8;
}

void
object_add_index(struct plan *plan, const struct table_object *object)
{
    const struct ddl_dialect *ddl = plan->dialect->ddl;
    const char *parts = NULL;
    for (size_t i = 0; i < object->count; i++) {
        const struct column_def *column = column_named(object->target, object->columns[i]);
        const char *part = plan_name(plan, column->name);
        /* A unique index on a prefix would refuse rows that the source has. */
        if (ddl->index_part && !object->is_unique && column->native_type)
            part = ddl->index_part(plan, part, column->native_type);
        parts = plan_join(plan, parts,
                          plan_text(plan, "%s%s", part, object->descends[i] ? " DESC" : ""));
    }
    plan_add(plan, "CREATE %sINDEX %s ON %s (%s)", object->is_unique ? "UNIQUE " : "",
             plan_name(plan, object->name), object_table(plan, object), parts);
}

static const char *
name_list(struct plan *plan, const char *const *names, size_t count)
{
    const char *list = NULL;
    for (size_t i = 0; i < count; i++)
        list = plan_join(plan, list, plan_name(plan, names[i]));
    return list;
}

static const char *
action(struct plan *plan, const char *event, char code)
{
    const char *words = code == 'c'   ? "CASCADE"
                        : code == 'n' ? "SET NULL"
                        : code == 'd' ? "SET DEFAULT"
                                      : NULL;
    return words ? plan_text(plan, " ON %s %s", event, words) : "";
}

const char *
object_references(struct plan *plan, const struct table_object *object)
{
    return plan_text(plan, "FOREIGN KEY (%s) REFERENCES %s (%s)%s%s",
                     name_list(plan, object->columns, object->count),
                     plan_table(plan, object->other_schema, object->other_table),
                     name_list(plan, object->other_columns, object->count),
                     action(plan, "DELETE", object->on_delete),
                     action(plan, "UPDATE", object->on_update));
}
