#include "hiding.h"

#include <stdlib.h>
#include <strings.h>

#include "engine/destination.h"
#include "engine/feed/reload.h"
#include "engine/feed/rules.h"
#include "model/rules/rename.h"
#include "model/selection.h"

#define SHIFTS "changes what --exclude-column, --mask or --where make of its earlier rows"

static const struct rules *
rules_of(const struct reader *reader)
{
    return reader->upstream.settings->rules;
}

/* Patterns take a column's name in any case only if it has a type of MySQL's. */
static struct column_def *
add_named(struct table_def *def, const char *name)
{
    struct column_def *column = shape_add_column(def, name);
    text_replace(&column->native_type, "unknown");
    return column;
}

/* The shape that the destination has, if that is known; else NULL. */
static const struct table_shape *
delivered_shape(const struct known_table *table)
{
    const struct table_shape *shape = table->stale ? &table->held : &table->now;
    return shape->is_whole && !table->is_new ? shape : NULL;
}

static enum wc_status
change_table(struct reader *reader, const struct known_table *table,
             const struct table_shape *present, bool has_delivered, struct wc_error *err)
{
    const struct rules *rules = rules_of(reader);
    const char *database = reader->upstream.database;
    const struct table_shape *delivered = delivered_shape(table);
    struct table_def *now = table_shape_define(present, database, table->name);
    struct table_def *def =
        table_shape_define(delivered ? delivered : present, database, table->name);
    bool reshapes = has_delivered && !table->is_new && rules_differ_for(rules->former, rules, def);

    /* Rows that are still to be read may have a hidden column under an earlier name. */
    bool is_behind = !delivered || !table_def_equal(def, now);
    if (reshapes || (is_behind && rules_differ_for(rules->former, rules, now)))
        stale_mark(reader, table->name, "its rules have changed");
    enum wc_status status = reshapes ? deliver_cursor(reader, err) : WC_OK;
    if (reshapes && status == WC_OK)
        status = feed_reshape(
            reader->feed, &(struct reshape_step){def, def, .may_empty = true, .ends_former = true},
            gtid_set_size(&reader->delivered), err);
    if (reshapes && status == WC_OK)
        status = deliver_cursor(reader, err);
    table_def_free(now);
    table_def_free(def);
    return status;
}

static bool
is_to_be_renamed(const struct reader *reader, const struct known_table *table)
{
    const struct rules *rules = rules_of(reader);
    const char *database = reader->upstream.database;
    return table->name[0] && !table->is_new &&
           upstream_captures(&reader->upstream, database, table->name) &&
           rules_name_otherwise(rules->former, rules, database, table->name);
}

static enum wc_status
move_tables(struct reader *reader, struct wc_error *err)
{
    struct table_names names = {0};
    for (const struct known_table *table = reader->catalog.tables; table; table = table->hh.next)
        if (is_to_be_renamed(reader, table))
            table_names_add(&names, reader->upstream.database, table->name);
    enum wc_status status = feed_move_tables(reader->feed, &names, err);
    table_names_free(&names);
    return status;
}

/* The table is stale before it is dropped, so it comes again whichever rules hold after a kill. */
static enum wc_status
retire_name(struct reader *reader, const struct known_table *table, struct wc_error *err)
{
    stale_mark(reader, table->name, "--rename gives it another name");
    WC_TRY(deliver_cursor(reader, err));
    struct table_def *def =
        table_shape_define(&table->held, reader->upstream.database, table->name);
    enum wc_status status =
        feed_reshape(reader->feed, &(struct reshape_step){def, .has_former_name = true},
                     gtid_set_size(&reader->delivered), err);
    table_def_free(def);
    WC_TRY(status);
    known_edit(&reader->catalog, table->name)->is_new = true;
    return deliver_cursor(reader, err);
}

/* A SQL target's tables move to their new names, and a stream gets them again. */
static enum wc_status
change_names(struct reader *reader, struct wc_error *err)
{
    if (reader->upstream.settings->destination->is_database)
        return move_tables(reader, err);
    for (const struct known_table *table = reader->catalog.tables; table; table = table->hh.next)
        if (is_to_be_renamed(reader, table))
            WC_TRY(retire_name(reader, table, err));
    return WC_OK;
}

enum wc_status
hiding_change_rules(struct reader *reader, bool has_delivered, struct wc_error *err)
{
    struct known_tables present = {0};
    if (!rules_of(reader)->former)
        return WC_OK;
    if (has_delivered)
        WC_TRY(change_names(reader, err));
    enum wc_status status = known_read(&present, &reader->upstream, err);
    for (const struct known_table *table = reader->catalog.tables; table && status == WC_OK;
         table = table->hh.next) {
        const struct known_table *now = known_find(&present, table->name);
        if (table->name[0] &&
            upstream_captures(&reader->upstream, reader->upstream.database, table->name))
            status = change_table(reader, table, now ? &now->now : &table->now, has_delivered, err);
    }
    known_free(&present);
    WC_TRY(status);
    WC_TRY(stale_spread(reader, err));
    if (reader->catalog.changed)
        WC_TRY(deliver_cursor(reader, err));
    return feed_store_rules(reader->feed, err);
}

/* A generated column may read a hidden one. Those that older has were judged when they came. */
static void
pin_generated(const struct reader *reader, const char *name, const struct table_shape *shape,
              const struct table_shape *older)
{
    struct table_def *def = table_shape_define(shape, reader->upstream.database, name);
    for (size_t i = 0; i < shape->count; i++) {
        const struct column_shape *was = table_shape_find(older, shape->columns[i].name);
        def->columns[i].generated = shape->columns[i].generated && !(was && was->generated);
    }
    rules_pin(rules_of(reader), def);
    table_def_free(def);
}

void
hiding_take_new(struct reader *reader, const struct known_table *table)
{
    if (rules_hide(rules_of(reader)))
        pin_generated(reader, table->name, &table->now, &(struct table_shape){0});
}

const char *
hiding_take_alter(struct reader *reader, const struct known_table *table, const struct alter *alter)
{
    const struct rules *rules = rules_of(reader);
    if (!rules_hide(rules))
        return NULL;

    /* All clauses at once, since they name columns as they were. */
    struct table_def *before = shape_new(reader->upstream.database, table->name);
    struct table_def *after = shape_new(reader->upstream.database, table->name);
    for (const struct clause *each = alter->clauses; each < alter->clauses + alter->count; each++) {
        if (each->old_name && each->column.name) {
            add_named(before, each->old_name);
            add_named(after, each->column.name);
        }
    }
    struct ruling *old = ruling_new(rules, before, PIN_NOTHING);
    rules_follow(rules, before, after);
    struct ruling *new = ruling_new(rules, after, PIN_NOTHING);
    bool shifts = false;
    for (size_t i = 0; i < after->column_count; i++) {
        enum hiding hiding = ruling_hiding(new, i);
        shifts |= hiding != EXCLUDED && (hiding != ruling_hiding(old, i) ||
                                         (hiding != NOT_HIDDEN && !table->now.is_whole));
    }
    ruling_free(old);
    ruling_free(new);
    table_def_free(before);
    table_def_free(after);
    return shifts ? SHIFTS : NULL;
}

bool
hiding_take_rename(struct reader *reader, const struct known_table *table,
                   const struct effect *effect)
{
    const struct rules *rules = rules_of(reader);
    const struct table_shape *shape = table ? &table->now : &(struct table_shape){0};
    if (!rules_hide(rules))
        return false;
    struct table_def *before =
        table_shape_define(shape, effect->table->schema, effect->table->name);
    struct table_def *after = table_shape_define(shape, effect->other->schema, effect->other->name);
    rules_follow(rules, before, after);
    bool shifts = !shape->is_whole || rules_shift(rules, before, after);
    table_def_free(before);
    table_def_free(after);
    return shifts;
}

static enum wc_status
hold_rename(struct reader *reader, const struct effect *effect, const struct table_shape *shape,
            struct wc_error *err)
{
    struct table_def *before =
        table_shape_define(shape, effect->table->schema, effect->table->name);
    struct table_def *after = table_shape_define(shape, effect->other->schema, effect->other->name);
    char *why = statements_describe(reader, SHIFTS);
    stale_mark(reader, effect->other->name, why);
    enum wc_status status = changes_hold(reader, CHANGE_SCHEMA, CHANGE_RELOAD, before, after, err);
    free(why);
    table_def_free(before);
    table_def_free(after);
    return status;
}

enum wc_status
hiding_hold_rename(struct reader *reader, const struct effect *effect, struct wc_error *err)
{
    const struct table_shape *shape =
        delivered_shape(known_find(&reader->catalog, effect->other->name));
    if (shape)
        return hold_rename(reader, effect, shape, err);

    /* Its resync too will take what no statement has named to be as it is now. */
    struct known_tables present = {0};
    enum wc_status status = known_read(&present, &reader->upstream, err);
    if (status == WC_OK)
        status = hold_rename(reader, effect, &known_edit(&present, effect->other->name)->now, err);
    known_free(&present);
    return status;
}

static bool
has_origin(const struct table_shape *shape, const char *name)
{
    for (size_t i = 0; i < shape->count; i++)
        if (shape->columns[i].origin && strcasecmp(shape->columns[i].origin, name) == 0)
            return true;
    return false;
}

void
hiding_take_present(struct reader *reader, const struct known_table *table,
                    const struct table_shape *present)
{
    const struct table_shape *held = &table->held, *now = &table->now;
    if (!rules_hide(rules_of(reader)))
        return;

    /* The columns that have gone and come without a statement that says how. */
    struct table_def *gone = shape_new(reader->upstream.database, table->name);
    struct table_def *come = shape_new(reader->upstream.database, table->name);
    for (size_t i = 0; i < held->count; i++)
        if (!table_shape_find(present, held->columns[i].name) &&
            !has_origin(now, held->columns[i].name))
            add_named(gone, held->columns[i].name);
    for (size_t i = 0; i < now->count; i++)
        if (!table_shape_find(present, now->columns[i].name))
            add_named(gone, now->columns[i].name);
    for (size_t i = 0; i < present->count; i++) {
        const char *name = present->columns[i].name;
        const struct column_shape *known = table_shape_find(now, name);
        if (!table_shape_find(held, name) &&
            (!known || (known->origin && !table_shape_find(held, known->origin))))
            add_named(come, name);
    }
    rules_follow_unsure(rules_of(reader), gone, come);
    table_def_free(gone);
    table_def_free(come);
    pin_generated(reader, table->name, present, table->is_new ? &(struct table_shape){0} : held);
}

void
hiding_take_mapped(const struct rules *rules, const struct table_shape *known,
                   const struct table_def *mapped)
{
    if (!rules_hide(rules) || !known->is_whole)
        return;
    struct table_def *before = table_shape_define(known, mapped->schema, mapped->name);
    rules_follow_unsure(rules, before, mapped);
    table_def_free(before);
}
