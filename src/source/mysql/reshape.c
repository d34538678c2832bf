/*
 * Alters the destination's table, from the shape that is held to the one of its resync. Each step
 * is stored before it is taken, so that the run after a kill knows what the destination may have.
 */
#include <stdlib.h>

#include "base/caseless.h"
#include "engine/destination.h"
#include "engine/feed/reload.h"
#include "hiding.h"
#include "reader.h"

/*
 * The held column that one of shape is; or NULL. Its rows are about to be replaced, so where a name
 * has passed from one column to another, the names can simply stay.
 */
static const struct column_shape *
held_for(const struct table_shape *held, const struct table_shape *shape,
         const struct column_shape *column)
{
    const struct column_shape *namesake = table_shape_find(held, column->name);
    if (namesake || table_shape_find(shape, column->origin))
        return namesake;
    return table_shape_find(held, column->origin);
}

static bool
keeps_key(const struct table_shape *held, const struct table_shape *shape)
{
    bool keeps = held->key.count == shape->key.count;
    for (size_t i = 0; keeps && i < shape->key.count; i++) {
        const struct column_shape *column = table_shape_find(shape, shape->key.items[i]);
        keeps =
            column && held_for(held, shape, column) == table_shape_find(held, held->key.items[i]);
    }
    return keeps;
}

/* Numbers after's columns as before's. Returns whether the rows may not fit after. */
static bool
match_columns(const struct known_table *table, struct table_def *after)
{
    const struct table_shape *held = &table->held, *next = &table->next;
    bool may_not_fit = !keeps_key(held, next);
    size_t kept = 0;
    for (size_t i = 0; i < next->count; i++) {
        const struct column_shape *column = &next->columns[i], *was = held_for(held, next, column);
        after->columns[i].number =
            (uint16_t)(1 + (was ? (size_t)(was - held->columns) : held->count + i));
        may_not_fit |= was ? !was->type || strcmp(was->type, column->type) != 0 : column->not_null;
        kept += was != NULL;
    }
    return may_not_fit || kept == 0;
}

static bool
stops_at_ddl(const struct reader *reader)
{
    const struct settings *settings = reader->upstream.settings;
    return settings->destination->is_database && strcmp(settings->apply.on_ddl, "stop") == 0;
}

static enum wc_status
commit(struct reader *reader, struct wc_error *err)
{
    WC_TRY(deliver_cursor(reader, err));
    return feed_flush(reader->feed, err);
}

static enum wc_status
finish_step(struct reader *reader, struct known_table *table, struct wc_error *err)
{
    const char *database = reader->upstream.database;
    struct table_def *before = table_shape_define(&table->held, database, table->name);
    struct table_def *after = table_shape_define(&table->next, database, table->name);
    struct reshape_step step = {.after = after};
    if (!table->is_new) {
        step.before = before;
        step.may_exist = !table->held.is_whole;
        step.may_empty = match_columns(table, after);
    }
    enum wc_status status =
        feed_reshape(reader->feed, &step, gtid_set_size(&reader->delivered), err);
    table_def_free(before);
    table_def_free(after);
    WC_TRY(status);

    known_edit(&reader->catalog, table->name);
    known_table_hold(table);
    table_shape_copy(&table->held, &table->next);
    table_shape_free(&table->next);
    table->is_new = false;
    return commit(reader, err);
}

static bool
has_shape(const struct known_table *table, const struct table_shape *shape)
{
    const struct table_shape *held = &table->held;
    bool has = !table->is_new && held->is_whole && held->count == shape->count;
    for (size_t i = 0; has && i < shape->count; i++) {
        const struct column_shape *a = &held->columns[i], *b = &shape->columns[i];
        has = strcmp(a->name, b->name) == 0 && a->not_null == b->not_null &&
              strcmp(a->type, b->type) == 0;
    }
    return has && keeps_key(held, shape);
}

static enum wc_status
take_step(struct reader *reader, struct known_table *table, const struct table_shape *shape,
          struct wc_error *err)
{
    if (has_shape(table, shape))
        return WC_OK;
    table_shape_copy(&known_edit(&reader->catalog, table->name)->next, shape);
    WC_TRY(commit(reader, err));
    return finish_step(reader, table, err);
}

/* NULL if the target lacks it. A statement may spell a name in any case. */
static const char *
name_on(const struct table_def *target, const char *name)
{
    for (size_t i = 0; target && i < target->column_count; i++)
        if (caseless_equal(target->columns[i].name, name))
            return target->columns[i].name;
    return NULL;
}

/* Where the held shape is not whole, what no statement has named is as it is now. */
static void
complete_held(struct known_table *table, const struct table_shape *present,
              const struct table_def *target)
{
    struct table_shape *held = &table->held;
    for (size_t i = held->count; target && i-- > 0;) {
        const char *name = name_on(target, held->columns[i].name);
        if (name)
            text_replace(&held->columns[i].name, name);
        else
            table_shape_remove(held, &held->columns[i]);
    }
    for (size_t i = 0; i < present->count; i++) {
        const struct column_shape *column = &present->columns[i];
        bool is_named = table_shape_find(&table->now, column->name);
        if (table_shape_find(held, column->name) ||
            (target ? !name_on(target, column->name) : is_named))
            continue;
        table_shape_insert(held, held->count,
                           is_named ? &(struct column_shape){column->name, .not_null = true}
                                    : column);
    }
    string_list_free(&held->key);
    if (target && table->now.key_in_doubt) {
        for (size_t i = 0; i < target->primary_count; i++)
            string_list_add(&held->key, target->columns[target->primary[i]].name);
        return;
    }
    for (size_t i = 0; i < present->key.count; i++) {
        const struct column_shape *was = table_shape_find(&table->now, present->key.items[i]);
        string_list_add(&held->key, was && was->origin ? was->origin : present->key.items[i]);
    }
}

/* The present names come last, so that a column keeps its name unless the source has changed it. */
static enum wc_status
complete_by_target(struct reader *reader, struct known_table *table,
                   const struct table_shape *present, struct wc_error *err)
{
    struct string_list names = {0};
    struct table_def *target;
    for (size_t i = 0; i < table->held.count; i++)
        string_list_add(&names, table->held.columns[i].name);
    for (size_t i = 0; i < present->count; i++)
        string_list_add(&names, present->columns[i].name);
    enum wc_status status =
        feed_describe(reader->feed, reader->upstream.database, table->name, &names, &target, err);
    if (status == WC_OK)
        complete_held(table, present, target);
    table_def_free(target);
    string_list_free(&names);
    return status;
}

static void
adopt_shape(struct known_table *table, const struct table_shape *present)
{
    struct table_shape shape = {0};
    table_shape_copy(&shape, present);
    for (size_t i = 0; i < shape.count; i++) {
        const struct column_shape *was = table_shape_find(&table->now, shape.columns[i].name);
        text_replace(&shape.columns[i].origin, was ? was->origin : NULL);
    }
    table->cannot_fit = table->misfit && table_shape_equal(&table->now, &shape);
    table->misfit = false;
    table_shape_free(&table->now);
    table->now = shape;
}

/* A target keeps its rows through a step that gives no column a NOT NULL. */
static void
loosen(const struct table_shape *held, struct table_shape *shape)
{
    for (size_t i = 0; i < shape->count; i++) {
        struct column_shape *column = &shape->columns[i];
        const struct column_shape *was = held_for(held, shape, column);
        column->not_null &=
            (was && was->type && was->not_null) || table_shape_has_in_key(shape, column->name);
    }
}

enum wc_status
reshape_before_rows(struct reader *reader, struct known_table *table,
                    const struct table_shape *present, struct wc_error *err)
{
    hiding_take_present(reader, table, present);
    known_edit(&reader->catalog, table->name);
    if (!table->is_new && !table->held.is_whole)
        WC_TRY(complete_by_target(reader, table, present, err));
    adopt_shape(table, present);
    struct table_shape shape = {0};
    table_shape_copy(&shape, &table->now);
    if (reader->upstream.settings->destination->is_database && !table->is_new &&
        !stops_at_ddl(reader))
        loosen(&table->held, &shape);
    enum wc_status status = take_step(reader, table, &shape, err);
    table_shape_free(&shape);
    return status;
}

enum wc_status
reshape_after_rows(struct reader *reader, struct known_table *table, struct wc_error *err)
{
    return take_step(reader, table, &table->now, err);
}

enum wc_status
reshape_remove(struct reader *reader, struct known_table *table, struct wc_error *err)
{
    struct table_def *def = shape_new(reader->upstream.database, table->name);
    enum wc_status status = WC_OK;
    if (table->vacant && !table->is_new)
        status = feed_reshape(reader->feed, &(struct reshape_step){.before = def},
                              gtid_set_size(&reader->delivered), err);
    table_def_free(def);
    WC_TRY(status);
    known_remove(&reader->catalog, table);
    return commit(reader, err);
}

enum wc_status
reshape_resume(struct reader *reader, struct wc_error *err)
{
    for (struct known_table *table = reader->catalog.tables; table; table = table->hh.next)
        if (table->stale && table->next.is_whole)
            WC_TRY(finish_step(reader, table, err));
    return WC_OK;
}
