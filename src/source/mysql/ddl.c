/*
 * Follows DDL in the catalog, and holds the changes for the destination where they are certain.
 * Elsewhere the table becomes stale.
 *
 * An online schema change fills a work table, and then gives it the name of the real one. The
 * destination gets no work table. It keeps the real one, which is resynced in the new shape.
 */
#include <fnmatch.h>
#include <stdlib.h>

#include "alter.h"
#include "base/log.h"
#include "engine/destination.h"
#include "hiding.h"
#include "model/own_tables.h"
#include "reader.h"

#define PT_OSC_NAMES "_?*_new"
#define GH_OST_NAMES "_?*_@(gho|ghc|ghk|del)"
#define RETIRED_NAMES "_?*_@(old|del)"

static bool
is_named(const char *name, const char *pattern)
{
    return fnmatch(pattern, name, FNM_EXTMATCH) == 0;
}

static bool
is_here(const struct reader *reader, const struct table_def *table)
{
    return strcmp(table->schema, reader->upstream.database) == 0 && !is_own_table(table->name);
}

static bool
is_captured(const struct reader *reader, const struct table_def *table)
{
    return upstream_captures(&reader->upstream, table->schema, table->name);
}

static struct known_table *
find(const struct reader *reader, const struct table_def *table)
{
    return is_here(reader, table) ? known_find(&reader->catalog, table->name) : NULL;
}

static bool
is_on_destination(const struct reader *reader, const struct table_def *table)
{
    const struct known_table *known = find(reader, table);
    return is_captured(reader, table) && !(known && known->stale && known->is_new);
}

static bool
ignores_ddl(const struct reader *reader)
{
    const struct settings *settings = reader->upstream.settings;
    return settings->destination->is_database && strcmp(settings->apply.on_ddl, "ignore") == 0;
}

/* what follows "the statement". */
static void
doubt(struct reader *reader, const struct table_def *table, const char *what)
{
    char *why = statements_describe(reader, what);
    if (!ignores_ddl(reader) && is_here(reader, table))
        stale_mark(reader, table->name, why);
    else if (is_captured(reader, table))
        log_warning("--on-ddl ignore leaves %s.%s as it is, though %s", table->schema, table->name,
                    why);
    free(why);
}

/* The destination gets it by a resync, if at all. */
static void
add_unsent(struct reader *reader, struct known_table *known, const char *what)
{
    char *why = statements_describe(reader, what);
    known->is_new = true;
    stale_mark(reader, known->name, why);
    free(why);
}

static void
start_work(struct reader *reader, struct known_table *known, enum work work)
{
    known->work = work;
    known->is_new = true;
    known->stale = upstream_captures(&reader->upstream, reader->upstream.database, known->name);
    known_table_hold(known);
    stale_postpone(known);
}

static void
vacate(struct reader *reader, const struct table_def *table)
{
    char *why = statements_describe(reader, "makes way for a rebuilt table");
    stale_mark(reader, table->name, why);
    free(why);
    struct known_table *known = known_edit(&reader->catalog, table->name);
    known->vacant = true;
    table_shape_free(&known->now);
    stale_postpone(known);
}

static void
fill_vacancy(struct known_table *known)
{
    known->vacant = false;
    known->waits_until_ms = 0;
}

static void
read_shape(const struct reader *reader, const struct effect *effect, struct table_shape *out)
{
    if (effect->other) {
        const struct known_table *model = find(reader, effect->other);
        if (model && model->now.is_whole)
            table_shape_copy(out, &model->now);
        return;
    }
    const struct known_table *database = known_find(&reader->catalog, DATABASE_ENTRY);
    table_shape_copy(out, &effect->shape);
    if (!out->charset && database)
        text_replace(&out->charset, database->now.charset);
    for (size_t i = 0; i < out->count; i++) {
        column_shape_settle(&out->columns[i], out->charset);
        out->is_whole &= out->columns[i].type != NULL;
    }
    if (!out->is_whole)
        table_shape_free(out);
}

static enum work
work_of(const struct reader *reader, const char *name)
{
    const struct wc_buf *text = &reader->statement_text;
    if (is_named(name, GH_OST_NAMES) && memmem(text->ptr, text->len, "gh-ost", strlen("gh-ost")))
        return WORK_OF_TOOL;
    return is_named(name, PT_OSC_NAMES) ? WORK_BY_NAME : WORK_NONE;
}

static enum wc_status
hold_creation(struct reader *reader, const struct table_def *table, const struct table_shape *shape,
              unsigned flags, struct wc_error *err)
{
    if (!is_captured(reader, table))
        return WC_OK;
    struct table_def *def = table_shape_define(shape, table->schema, table->name);
    enum wc_status status = changes_hold(reader, CHANGE_SCHEMA, flags, NULL, def, err);
    table_def_free(def);
    return status;
}

static enum wc_status
create_as(struct reader *reader, const struct table_def *table, const struct table_shape *shape,
          bool conditional, struct wc_error *err)
{
    struct known_table *known = find(reader, table);
    if (known && known->vacant) {
        table_shape_copy(&known_edit(&reader->catalog, table->name)->now, shape);
        hiding_take_new(reader, known);
        fill_vacancy(known);
        return WC_OK;
    }
    if (known && conditional) {
        if (known->now.is_whole || known->stale)
            return WC_OK;
        if (shape->is_whole)
            return hold_creation(reader, table, shape, CHANGE_LOOSE, err);
        doubt(reader, table, "does not tell the columns");
        return WC_OK;
    }
    if (known)
        known_remove(&reader->catalog, known);
    known = known_edit(&reader->catalog, table->name);
    table_shape_copy(&known->now, shape);
    hiding_take_new(reader, known);
    if (work_of(reader, table->name) != WORK_NONE)
        start_work(reader, known, work_of(reader, table->name));
    else if (!shape->is_whole)
        add_unsent(reader, known, "does not tell the columns");
    else
        return hold_creation(reader, table, shape, conditional ? CHANGE_LOOSE : 0, err);
    return WC_OK;
}

static enum wc_status
create(struct reader *reader, const struct effect *effect, bool conditional, struct wc_error *err)
{
    struct table_shape shape = {0};
    read_shape(reader, effect, &shape);
    enum wc_status status = create_as(reader, effect->table, &shape, conditional, err);
    table_shape_free(&shape);
    return status;
}

static enum wc_status
hold_clause(struct reader *reader, const struct known_table *known, const struct clause *clause,
            struct wc_error *err)
{
    struct table_def *before = shape_new(reader->upstream.database, known->name);
    struct table_def *after = shape_new(reader->upstream.database, known->name);
    const struct column_shape *old = table_shape_find(&known->now, clause->old_name);
    if (old)
        shape_add_declared(before, old);
    else if (clause->old_name)
        shape_add_column(before, clause->old_name);
    if (clause->column.name)
        text_replace(&shape_add_declared(after, &clause->column)->missing, clause->missing);
    enum wc_status status =
        changes_hold(reader, CHANGE_SCHEMA,
                     CHANGE_PARTIAL | (clause->conditional ? CHANGE_LOOSE : 0), before, after, err);
    table_def_free(before);
    table_def_free(after);
    return status;
}

/* Clauses name columns as they were, so drops go first, then changes, and then additions. */
static enum wc_status
hold_clauses(struct reader *reader, const struct known_table *known, const struct alter *alter,
             struct wc_error *err)
{
    enum { DROPS, CHANGES, ADDITIONS };
    for (int phase = DROPS; phase <= ADDITIONS; phase++) {
        for (size_t i = 0; i < alter->count; i++) {
            const struct clause *clause = &alter->clauses[i];
            if (phase == (!clause->column.name ? DROPS : clause->old_name ? CHANGES : ADDITIONS))
                WC_TRY(hold_clause(reader, known, clause, err));
        }
    }
    return WC_OK;
}

static enum wc_status
alter(struct reader *reader, struct effect *effect, bool conditional, struct wc_error *err)
{
    struct alter *alter = &effect->alter;
    struct known_table *known = find(reader, effect->table);
    if ((conditional && (!known || known->vacant)) ||
        !(alter_changes_shape(alter) || alter->hides_rows))
        return WC_OK;
    known = known_edit(&reader->catalog, effect->table->name);
    known->misfit = known->cannot_fit = false;
    alter_resolve(alter, &known->now);
    const char *what = alter_doubt(alter, &known->now);
    const char *of_rules = hiding_take_alter(reader, known, alter);
    what = what ? what : of_rules;
    if (what)
        doubt(reader, effect->table, what);
    else if (!known->stale && is_captured(reader, effect->table))
        WC_TRY(hold_clauses(reader, known, alter, err));
    alter_apply(alter, &known->now, known->stale || known->work ? &known->held : NULL);
    return WC_OK;
}

static bool
has_rebuilt_twin(const struct reader *reader, const struct table_def *table)
{
    char *name = wc_format("_%s_new", table->name);
    const struct known_table *twin = known_find(&reader->catalog, name);
    free(name);
    return twin && twin->work == WORK_OF_TOOL;
}

static enum wc_status
drop(struct reader *reader, const struct table_def *table, struct wc_error *err)
{
    struct known_table *known = find(reader, table);
    bool is_sent = is_on_destination(reader, table);
    if (is_sent && has_rebuilt_twin(reader, table)) {
        vacate(reader, table);
        return WC_OK;
    }
    if (known)
        known_remove(&reader->catalog, known);
    return is_sent ? changes_hold(reader, CHANGE_SCHEMA, 0, table, NULL, err) : WC_OK;
}

static bool
has_work_tables(const struct reader *reader)
{
    const struct known_table *table = reader->catalog.tables;
    while (table && table->work != WORK_OF_TOOL)
        table = table->hh.next;
    return table != NULL;
}

/* Whether the destination's table is to stay under its name, for the one that will take that. */
static bool
makes_way(const struct reader *reader, const struct effect *effect, const struct effect *end)
{
    if (!is_on_destination(reader, effect->table))
        return false;
    for (const struct effect *later = effect + 1; later < end; later++)
        if (later->kind == EFFECT_RENAME && is_here(reader, later->other) &&
            strcmp(later->other->name, effect->table->name) == 0)
            return !is_on_destination(reader, later->table) ||
                   is_named(later->table->name, "@(" PT_OSC_NAMES "|" GH_OST_NAMES ")") ||
                   is_named(effect->other->name, RETIRED_NAMES);
    return is_named(effect->other->name, RETIRED_NAMES) && is_here(reader, effect->other) &&
           has_work_tables(reader);
}

/* The table that is moved away is new to the destination. */
static void
move_aside(struct reader *reader, const struct effect *effect)
{
    const struct known_table *known = find(reader, effect->table);
    if (is_here(reader, effect->other)) {
        struct known_table *aside = known_edit(&reader->catalog, effect->other->name);
        if (known && known->now.is_whole)
            table_shape_copy(&aside->now, &known->now);
        else
            table_shape_free(&aside->now);
        if (aside->vacant)
            fill_vacancy(aside);
        else
            start_work(reader, aside, WORK_BY_NAME);
    }
    vacate(reader, effect->table);
}

/* The destination may also have the columns that earlier statements on the real table named. */
static void
learn_held(struct table_shape *held, const struct table_shape *of_work)
{
    if (held->count == 0)
        table_shape_copy(held, of_work);
    for (size_t i = 0; i < of_work->count; i++)
        if (!table_shape_find(held, of_work->columns[i].name))
            table_shape_insert(held, held->count, &of_work->columns[i]);
}

static enum wc_status
move_into_vacancy(struct reader *reader, const struct effect *effect, struct wc_error *err)
{
    struct known_table *from = find(reader, effect->table);
    struct known_table *to = known_edit(&reader->catalog, effect->other->name);
    bool is_sent = is_on_destination(reader, effect->table);
    fill_vacancy(to);
    if (from) {
        if (!from->work)
            known_table_hold(from);
        table_shape_copy(&to->now, &from->now);
        if (!to->held.is_whole && from->work)
            learn_held(&to->held, &from->held);
        known_remove(&reader->catalog, from);
    }
    return is_sent ? changes_hold(reader, CHANGE_SCHEMA, 0, effect->table, NULL, err) : WC_OK;
}

static enum wc_status
rename_table(struct reader *reader, const struct effect *effect, const struct effect *end,
             bool conditional, struct wc_error *err)
{
    struct known_table *from = find(reader, effect->table), *to = find(reader, effect->other);
    if ((from && from == to) || (conditional && is_here(reader, effect->table) &&
                                 (!from || from->vacant || (to && to->now.is_whole))))
        return WC_OK;
    bool shifts = hiding_take_rename(reader, from, effect);
    if (makes_way(reader, effect, end)) {
        move_aside(reader, effect);
        return WC_OK;
    }
    if (to && to->vacant)
        return move_into_vacancy(reader, effect, err);

    bool is_sent = is_on_destination(reader, effect->table);
    if (to)
        known_remove(&reader->catalog, to);
    if (from && !is_here(reader, effect->other))
        known_remove(&reader->catalog, from);
    else if (from)
        known_rename(&reader->catalog, from, effect->other->name);
    if (is_here(reader, effect->other)) {
        to = known_edit(&reader->catalog, effect->other->name);
        to->work = WORK_NONE;
        to->waits_until_ms = 0;
        to->stale &= is_captured(reader, effect->other);
        if (!is_sent)
            add_unsent(reader, to, "brings rows from a table that is not captured");
    }
    if (is_sent && shifts && is_here(reader, effect->other))
        return hiding_hold_rename(reader, effect, err);
    return is_sent ? changes_hold(reader, CHANGE_SCHEMA, 0, effect->table, effect->other, err)
                   : WC_OK;
}

static enum wc_status
drop_database(struct reader *reader, struct wc_error *err)
{
    if (!ignores_ddl(reader)) {
        wc_fail(err, WC_UNSUPPORTED,
                "it drops the captured database; " COPY_REMEDY
                ", or do the same to the destination by hand");
        return statements_quote(reader, err);
    }
    char *why = statements_describe(reader, "drops the captured database");
    log_warning("--on-ddl ignore leaves the target as it is, though %s", why);
    free(why);
    return WC_OK;
}

static enum wc_status
follow_effect(struct reader *reader, struct statement *statement, struct effect *effect,
              struct wc_error *err)
{
    const struct table_def *table = effect->table;
    const struct known_table *known = find(reader, table);
    switch (effect->kind) {
    case EFFECT_CREATE:
        return create(reader, effect, statement->conditional, err);
    case EFFECT_ALTER:
        return alter(reader, effect, statement->conditional, err);
    case EFFECT_RENAME:
        return rename_table(reader, effect, statement->effects + statement->effect_count,
                            statement->conditional, err);
    case EFFECT_DROP:
        return drop(reader, table, err);
    case EFFECT_TRUNCATE:
        return is_captured(reader, table) && !(known && known->stale)
                   ? changes_hold(reader, CHANGE_TRUNCATE, 0, table, NULL, err)
                   : WC_OK;
    case EFFECT_UNSEEN_ROWS:
        doubt(reader, table, "may add or remove rows without logging them");
        return WC_OK;
    case EFFECT_DROP_DATABASE:
        for (struct known_table *each = reader->catalog.tables; each; each = each->hh.next)
            table_shape_free(&known_edit(&reader->catalog, each->name)->now);
        return drop_database(reader, err);
    case EFFECT_DATABASE_CHARSET:
        text_replace(&known_edit(&reader->catalog, DATABASE_ENTRY)->now.charset,
                     effect->shape.charset);
        return WC_OK;
    default:
        return WC_OK;
    }
}

/* pt-online-schema-change names its work table in the triggers that fill it. */
static void
notice_triggers(struct reader *reader, uint64_t sql_mode)
{
    const struct wc_buf *text = &reader->statement_text;
    struct lexer lexer = lexer_start(wc_buf_bytes(text), sql_mode);
    if (!lexer_sees(&lexer, "CREATE") ||
        !memmem(text->ptr, text->len, "pt_osc_", strlen("pt_osc_")))
        return;
    while (lexer.kind != TOKEN_END) {
        char *name = lexer_take_text(&lexer);
        const struct known_table *known = known_find(&reader->catalog, name);
        if (known && known->work == WORK_BY_NAME)
            known_edit(&reader->catalog, name)->work = WORK_OF_TOOL;
        free(name);
    }
}

enum wc_status
ddl_follow(struct reader *reader, struct statement *statement, struct wc_error *err)
{
    if (statement->effect_count == 0)
        notice_triggers(reader, statement->lexer.sql_mode);
    for (size_t i = 0; i < statement->effect_count; i++) {
        struct effect *effect = &statement->effects[i];
        bool arrives = effect->kind == EFFECT_RENAME && is_here(reader, effect->other);
        if (!effect->table || effect->kind == EFFECT_WRITE ||
            !(arrives || is_here(reader, effect->table)))
            continue;
        mapped_tables_forget(&reader->tables, effect->table->name);
        if (arrives)
            mapped_tables_forget(&reader->tables, effect->other->name);
        WC_TRY(follow_effect(reader, statement, effect, err));
    }
    return WC_OK;
}
