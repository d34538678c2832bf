#include "stages.h"

#include <stdlib.h>

#include "walfmt/crc.h"

/* A table, a parent or a type, as it is to be. */
struct object {
    const char *schema;
    const char *name;
    const struct type_def *type; /* NULL for a table */
};

static void
add_object(struct goals *goals, uint32_t oid, struct object object)
{
    size_t *number = name_map_at_oid(&goals->places, oid);
    if (*number != 0)
        return;
    wc_buf_put(&goals->objects, &object, sizeof object);
    *number = goals->objects.len / sizeof object;
    *name_map_at(&goals->places, object.schema, object.name) = oid;
}

/* The others are an extension's, or go with their table. */
static bool
is_renamed_alone(const struct type_def *type)
{
    return type->kind != TYPE_OPAQUE && type->kind != TYPE_ROW;
}

void
goals_add(struct goals *goals, const struct table_def *def)
{
    add_object(goals, def->oid, (struct object){def->schema, def->name, NULL});
    for (const struct ancestor *up = def->ancestors; up < def->ancestors + def->ancestor_count;
         up++)
        add_object(goals, up->oid, (struct object){up->schema, up->name, NULL});
    for (const struct type_def *type = def->types; type < def->types + def->type_count; type++)
        if (is_renamed_alone(type))
            add_object(goals, type->oid, (struct object){type->schema, type->name, type});
}

void
goals_release(struct goals *goals)
{
    name_map_release(&goals->places);
    wc_buf_free(&goals->objects);
}

/* NULL if no table is to have it. */
static const struct object *
find_object(struct goals *goals, uint32_t oid)
{
    size_t number = *name_map_at_oid(&goals->places, oid);
    return number ? (const struct object *)(const void *)goals->objects.ptr + (number - 1) : NULL;
}

static void
set_aside(char **name, uint32_t number)
{
    free(*name);
    *name = wc_format("walcap_%08x", number);
}

static void
rename_object(enum stage stage, struct goals *goals, uint32_t oid, char **schema, char **name)
{
    const struct object *object = find_object(goals, oid);
    size_t owner = *name_map_at(&goals->places, *schema, *name);
    bool stays = object && strcmp(object->schema, *schema) == 0 && strcmp(object->name, *name) == 0;
    if (stage == STAGE_FREE_NAMES && owner != 0 && owner != oid && !stays) {
        set_aside(name, oid);
    } else if (stage == STAGE_TAKE_NAMES && object) {
        text_replace(schema, object->schema);
        text_replace(name, object->name);
    }
}

static void
rename_member(enum stage stage, struct type_member *member, const struct type_def *goal)
{
    for (size_t i = 0; i < goal->member_count; i++) {
        const struct type_member *other = &goal->members[i];
        bool is_itself = other->number == member->number;
        if (stage == STAGE_FREE_NAMES && !is_itself && strcmp(other->name, member->name) == 0)
            set_aside(&member->name, member->number);
        else if (stage == STAGE_TAKE_NAMES && is_itself)
            text_replace(&member->name, other->name);
    }
}

static void
rename_objects(enum stage stage, struct table_def *def, struct goals *goals)
{
    rename_object(stage, goals, def->oid, &def->schema, &def->name);
    for (struct ancestor *up = def->ancestors; up < def->ancestors + def->ancestor_count; up++)
        rename_object(stage, goals, up->oid, &up->schema, &up->name);
    if (def->parent_name && def->ancestor_count > 0) {
        text_replace(&def->parent_schema, def->ancestors->schema);
        text_replace(&def->parent_name, def->ancestors->name);
    }
    for (struct type_def *type = def->types; type < def->types + def->type_count; type++) {
        if (!is_renamed_alone(type))
            continue;
        rename_object(stage, goals, type->oid, &type->schema, &type->name);
        const struct object *object = find_object(goals, type->oid);
        for (size_t i = 0; object && object->type && i < type->member_count; i++)
            rename_member(stage, &type->members[i], object->type);
    }
}

/* A column's number may differ from one partition to the next, and its name does not. */
static void
free_columns(struct table_def *def, const struct table_def *goal)
{
    for (struct column_def *column = def->columns; column < def->columns + def->column_count;
         column++) {
        int heir = table_def_find(goal, column->name);
        if (heir >= 0 && goal->columns[heir].number != column->number)
            set_aside(&column->name, wf_crc(0, wc_bytes_of(column->name)));
    }
}

/* A copy of def with only those of its parents that other has too. */
static struct table_def *
with_common_parents(const struct table_def *def, const struct table_def *other)
{
    struct table_def cut = *def;
    cut.ancestor_count = 0;
    while (cut.ancestor_count < WC_MIN(def->ancestor_count, other->ancestor_count) &&
           def->ancestors[cut.ancestor_count].oid == other->ancestors[cut.ancestor_count].oid)
        cut.ancestor_count++;
    if (cut.ancestor_count == 0)
        cut.parent_schema = cut.parent_name = NULL;
    return table_def_copy(&cut);
}

struct table_def *
stage_result(enum stage stage, const struct table_def *def, const struct table_def *goal,
             struct goals *goals)
{
    if (stage == STAGE_DETACH)
        return with_common_parents(def, goal);
    if (stage == STAGE_ALTER)
        return with_common_parents(goal, def);
    struct table_def *result = table_def_copy(stage == STAGE_ATTACH ? goal : def);
    if (stage == STAGE_FREE_COLUMNS)
        free_columns(result, goal);
    else if (stage != STAGE_ATTACH)
        rename_objects(stage, result, goals);
    return result;
}
