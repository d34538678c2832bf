#include "row_builder.h"

#include <stdlib.h>
#include <uthash.h>

#include "base/files.h"
#include "config/remedy.h"
#include "engine/rules/unproven.h"
#include "mysql_columns.h"

/* A table with the columns that its last event had, in their order in the target. */
struct known_table {
    struct wc_buf name;          /* schema, NUL, table, NUL */
    struct table_def *described; /* NULL if it is not captured */
    struct table *table;
    const struct shape *shape;
    bool is_proven; /* rules_prove has had a row of it */
    UT_hash_handle hh;
};

struct row_builder {
    struct db *target;
    struct feed *feed;
    const struct rules *rules;
    struct known_table *tables;
    struct wc_buf name;
    struct wf_datum old_row[EVENT_MOST_COLUMNS];
    struct wf_datum new_row[EVENT_MOST_COLUMNS];
};

static void
known_table_free(struct known_table *known)
{
    wc_buf_free(&known->name);
    table_def_free(known->described);
    if (known->table)
        table_release(known->table);
    free(known);
}

static struct known_table *
find(struct row_builder *builder, struct wc_bytes schema, struct wc_bytes table)
{
    struct known_table *known;
    builder->name.len = 0;
    wc_buf_put(&builder->name, schema.ptr, schema.len);
    wc_buf_putc(&builder->name, 0);
    wc_buf_put(&builder->name, table.ptr, table.len);
    wc_buf_putc(&builder->name, 0);
    HASH_FIND(hh, builder->tables, builder->name.ptr, builder->name.len, known);
    return known;
}

/* Of the name that find has just missed. WC_MISSING if the target lacks a selected table. */
static enum wc_status
describe(struct row_builder *builder, struct known_table **out, struct wc_error *err)
{
    struct table_def bare = {.schema = (char *)builder->name.ptr};
    struct table_def *def = NULL;
    bare.name = bare.schema + strlen(bare.schema) + 1;
    enum wc_status status = db_describe_for(builder->target, bare.schema, bare.name, &def, err);
    if (status != WC_OK && status != WC_MISSING)
        return status;
    if (def) {
        text_replace(&def->schema, bare.schema);
        text_replace(&def->name, bare.name);
    }
    struct table *table = feed_table(builder->feed, def ? def : &bare);
    bool captured = table->captured;
    if (captured && !def) {
        struct wc_buf word = {0};
        shell_word_put(&word, table->shape.pattern);
        status = wc_fail(err, WC_MISSING,
                         "the target has no table for %s; create it, or go on without it with "
                         "--exclude-table %s",
                         table->shape.log_name, wc_buf_text(&word));
        wc_buf_free(&word);
        table_release(table);
        return status;
    }
    *out = wc_alloc(sizeof **out);
    **out = (struct known_table){
        .described = captured ? def : NULL, .table = table, .shape = &table->shape};
    if (!captured)
        table_def_free(def);
    wc_buf_put(&(*out)->name, builder->name.ptr, builder->name.len);
    HASH_ADD_KEYPTR(hh, builder->tables, (*out)->name.ptr, (*out)->name.len, *out);
    return WC_OK;
}

static inline bool
is_named(const char *name, struct wc_bytes wanted)
{
    return wc_bytes_equal(wc_bytes_of(name), wanted);
}

static const struct member *
find_member(const struct members *members, const char *name)
{
    for (size_t i = 0; i < members->count; i++)
        if (is_named(name, members->items[i].name))
            return &members->items[i];
    return NULL;
}

static inline bool
is_boolean(const struct column *column)
{
    return column->type->decoder && column->type->decoder->text_class == WF_TEXT_BOOL;
}

/* Fails for a name that the shape lacks or that comes twice. The other columns stay WF_ABSENT. */
static bool
place(const struct shape *shape, const struct members *members, struct wf_datum *row)
{
    size_t count = shape->def.column_count;
    for (size_t i = 0; i < count; i++)
        row[i].form = WF_ABSENT;
    for (size_t i = 0, at = 0; i < members->count; i++) {
        const struct member *member = &members->items[i];
        size_t tried = 0;
        for (; tried < count && !is_named(shape->def.columns[at].name, member->name); tried++)
            at = at + 1 < count ? at + 1 : 0;
        if (tried == count || row[at].form != WF_ABSENT ||
            (member->is_boolean && !is_boolean(&shape->columns[at])))
            return false;
        row[at] = member->value;
        at = at + 1 < count ? at + 1 : 0;
    }
    return true;
}

static bool
fits(struct row_builder *builder, const struct shape *shape, const struct event *event, bool keyed)
{
    if (event->row.present && (event->row.count != shape->def.column_count ||
                               !place(shape, &event->row, builder->new_row)))
        return false;
    if (event->op == CHANGE_INSERT)
        return true;
    if (shape->def.key_is_unique != keyed || shape->def.key_count != event->key.count ||
        !place(shape, &event->key, builder->old_row))
        return false;
    for (size_t i = 0; i < shape->def.key_count; i++)
        if (builder->old_row[shape->def.key[i]].form == WF_ABSENT)
            return false;
    return true;
}

static enum wc_status
check_columns(const struct known_table *known, const struct members *members, struct wc_error *err)
{
    const struct table_def *def = known->described;
    for (size_t i = 0; i < members->count; i++) {
        struct wc_bytes name = members->items[i].name;
        size_t at = 0;
        while (at < def->column_count && !is_named(def->columns[at].name, name))
            at++;
        if (at == def->column_count)
            return wc_fail(err, WC_FAILED,
                           "the target's table for %s has no column \"%.*s\"; add it there with "
                           "ALTER TABLE, and run walcap again",
                           known->shape->log_name, (int)WC_MIN(name.len, 256), name.ptr);
    }
    return WC_OK;
}

/* An insert does not tell its key, so the target's stands in, or else the whole row. */
static void
choose_key(struct table_def *def, const struct table_def *described, const struct event *event,
           bool keyed)
{
    for (size_t i = 0; i < described->primary_count; i++) {
        int at = table_def_find(def, described->columns[described->primary[i]].name);
        if (at >= 0)
            def->primary[def->primary_count++] = (uint16_t)at;
    }
    if (def->primary_count < described->primary_count)
        def->primary_count = 0;
    def->key_is_unique = keyed && (event->key.present || def->primary_count > 0);
    for (size_t i = 0; i < def->column_count; i++) {
        bool in_key = !def->key_is_unique;
        for (size_t k = 0; k < def->primary_count; k++)
            in_key |= def->primary[k] == i;
        if (event->key.present ? find_member(&event->key, def->columns[i].name) != NULL : in_key)
            def->key[def->key_count++] = (uint16_t)i;
    }
    def->identity = def->key_is_unique ? IDENTITY_DEFAULT : IDENTITY_FULL;
}

static void
lay_out(struct row_builder *builder, struct known_table *known, const struct event *event,
        bool keyed)
{
    /* def borrows the texts of whole's columns. */
    struct table_def *whole = table_def_copy(known->described);
    struct table_def def = *whole;
    def.columns = wc_alloc(whole->column_count * sizeof *def.columns);
    def.key = wc_alloc(whole->column_count * sizeof *def.key);
    def.primary = wc_alloc(whole->column_count * sizeof *def.primary);
    def.column_count = def.key_count = def.primary_count = 0;
    for (size_t i = 0; i < whole->column_count; i++) {
        struct column_def *column = &whole->columns[i];
        const struct member *member =
            find_member(event->row.present ? &event->row : &event->key, column->name);
        const struct member *in_key = find_member(&event->key, column->name);
        if (member && (member->is_boolean || (in_key && in_key->is_boolean)))
            column_def_set_type(column, "boolean");
        /* A filter needs its columns even for a delete, which has only the key. */
        if (member || (!event->row.present && rules_have(builder->rules, RULE_WHERE)))
            def.columns[def.column_count++] = *column;
    }
    choose_key(&def, whole, event, keyed);
    table_release(known->table);
    known->table = feed_table(builder->feed, &def);
    known->shape = &known->table->shape;
    free(def.columns);
    free(def.key);
    free(def.primary);
    table_def_free(whole);
}

/* A table WITH OIDS shows each row's first, and no target keeps it. */
static void
drop_oid(const struct table_def *def, struct members *members)
{
    if (members->count > 1 && is_named("oid", members->items[0].name) &&
        table_def_find(def, "oid") < 0) {
        members->items++;
        members->count--;
    }
}

static enum wc_status
place_rows(struct row_builder *builder, struct known_table *known, struct event event, bool keyed,
           struct wc_error *err)
{
    drop_oid(known->described, &event.row);
    drop_oid(known->described, &event.key);
    if (event.op != CHANGE_INSERT && event.key.count == 0) {
        wc_fail(err, WC_FAILED, "a change of %s does not tell which row it means",
                known->shape->log_name);
        return remedy_pass_and_recopy(err, known->shape->pattern);
    }
    bool is_retyped = mysql_columns_retype(known->described, &event.row);
    is_retyped |= mysql_columns_retype(known->described, &event.key);
    bool is_fit = !is_retyped && fits(builder, known->shape, &event, keyed);
    const struct members *named = event.row.present ? &event.row : &event.key;
    if (!is_fit && mysql_columns_rename(db_dialect(builder->target), known->described, named)) {
        mysql_columns_retype(known->described, &event.row);
        mysql_columns_retype(known->described, &event.key);
    }
    for (size_t i = 0; i < event.row.count && !is_fit; i++)
        rules_add_excluded(builder->rules, known->described, event.row.items[i].name);
    for (size_t i = 0; i < event.key.count && !is_fit; i++)
        rules_add_excluded(builder->rules, known->described, event.key.items[i].name);
    if (!known->is_proven && (event.row.present || !keyed)) {
        WC_TRY(rules_prove(builder->rules, known->described, err));
        known->is_proven = true;
    }
    if (is_fit)
        return WC_OK;
    WC_TRY(check_columns(known, &event.row, err));
    WC_TRY(check_columns(known, &event.key, err));
    lay_out(builder, known, &event, keyed);
    if (!fits(builder, known->shape, &event, keyed))
        return wc_fail(err, WC_CORRUPT, "it has a column twice, or one in its key alone");
    return WC_OK;
}

static bool
key_is_kept(const struct row_builder *builder, const struct shape *shape)
{
    for (size_t i = 0; i < shape->def.key_count; i++) {
        const struct wf_datum *old = &builder->old_row[shape->def.key[i]];
        const struct wf_datum *new = &builder->new_row[shape->def.key[i]];
        if (old->form != new->form || !wc_bytes_equal(old->bytes, new->bytes))
            return false;
    }
    return true;
}

/* Of a table without a key: it lacks TOASTed values, and so a key, but sets nothing else either. */
static bool
is_idle_update(const struct event *event)
{
    const struct members *key = &event->key, *row = &event->row;
    bool is_idle = event->op == CHANGE_UPDATE && key->present && key->count < row->count;
    for (size_t i = 0; i < row->count && is_idle; i++) {
        const struct member *now = &row->items[i];
        is_idle = i >= key->count ? now->value.form == WF_EXTERNAL
                                  : wc_bytes_equal(key->items[i].name, now->name) &&
                                        key->items[i].value.form == now->value.form &&
                                        wc_bytes_equal(key->items[i].value.bytes, now->value.bytes);
    }
    return is_idle;
}

enum wc_status
row_builder_make_change(struct row_builder *builder, const struct event *event, bool keyed,
                        struct change *out, struct wc_error *err)
{
    struct known_table *known = find(builder, event->schema, event->table);
    enum wc_status status = known ? WC_OK : describe(builder, &known, err);
    *out = (struct change){.op = event->op};
    if (status == WC_OK && !keyed && is_idle_update(event))
        return WC_OK;
    /* A copy that was killed cannot tell whether the table has gone out, and empties it anyway. */
    if (status == WC_MISSING && event->op == CHANGE_TRUNCATE && event->flags & CHANGE_SNAPSHOT)
        return WC_OK;
    if (status != WC_OK)
        return status == WC_MISSING ? err->status = WC_FAILED : status;
    out->shapes = &known->shape;
    out->shape_count = known->described ? 1 : 0;
    if (!known->described || event->op == CHANGE_TRUNCATE)
        return WC_OK;

    WC_TRY(place_rows(builder, known, *event, keyed, err));
    const struct shape *shape = known->shape;
    out->new_row = event->op == CHANGE_DELETE ? NULL : builder->new_row;
    for (size_t i = 0; i < shape->def.column_count; i++) {
        if (event->op == CHANGE_INSERT && builder->new_row[i].form == WF_EXTERNAL) {
            wc_fail(err, WC_CORRUPT,
                    "it inserts a row of %s without column %s, as the rekey that had the old row "
                    "is gone, or a row filter had left that row out",
                    shape->log_name, shape->columns[i].quoted_name);
            return remedy_pass_and_recopy(err, shape->pattern);
        }
        if (builder->old_row[i].form == WF_ABSENT)
            builder->old_row[i].form = WF_NULL;
    }
    if (event->op == CHANGE_INSERT ||
        (event->op == CHANGE_UPDATE && keyed && key_is_kept(builder, shape)))
        return WC_OK;
    out->old_row = builder->old_row;
    out->flags = keyed ? 0 : CHANGE_OLD_IS_WHOLE;
    return WC_OK;
}

void
row_builder_forget(struct row_builder *builder, const struct table_def *table)
{
    struct known_table *known = find(builder, wc_bytes_of(table->schema), wc_bytes_of(table->name));
    if (known) {
        HASH_DEL(builder->tables, known);
        known_table_free(known);
    }
}

struct row_builder *
row_builder_new(struct db *target, struct feed *feed, const struct rules *rules)
{
    struct row_builder *builder = wc_alloc(sizeof *builder);
    builder->target = target;
    builder->feed = feed;
    builder->rules = rules;
    return builder;
}

void
row_builder_free(struct row_builder *builder)
{
    struct known_table *known = builder->tables;
    HASH_CLEAR(hh, builder->tables);
    for (struct known_table *next; known; known = next) {
        next = known->hh.next;
        known_table_free(known);
    }
    wc_buf_free(&builder->name);
    free(builder);
}
