/* The definition and the shape that a table has under its rules. */
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "model/rules/rename.h"
#include "model/rules/ruler.h"
#include "model/rules/ruling.h"
#include "model/table.h"

/* Leaves it as a dropped column is. */
static void
clear_column(struct column_def *column)
{
    struct table_def holder = {.column_count = 1, .columns = wc_alloc(sizeof *column)};
    *holder.columns = *column;
    *column = (struct column_def){.number = column->number};
    table_def_release(&holder);
}

/* A domain may have a check, so only plain text will do. */
static bool
holds_text(const struct column_def *column, size_t len)
{
    static const char varchar[] = "character varying";
    return strcmp(column->type, "text") == 0 ||
           (column->family == FAMILY_VARCHAR && has_prefix(column->type, varchar) &&
            (column->precision < 0 || (size_t)column->precision >= len));
}

static void
retype_column(struct column_def *column, bool is_hashed)
{
    struct column_def text = {wc_strdup(column->name), column->number,
                              .not_null = column->not_null};
    column_def_set_type(&text, is_hashed ? "character varying(64)" : "text");
    text.native_type = column->native_type ? wc_strdup(is_hashed ? "varchar(64)" : "text") : NULL;
    clear_column(column);
    *column = text;
}

/* The text that older rows have in it, which the caller frees; NULL for none. */
static char *
mask_missing(const struct ruling *ruling, size_t place, const struct column_def *column,
             struct converter *converter)
{
    const struct ruled_column *ruled = &ruling->columns[place];
    if (ruled->hiding == MASKED_BY_TEXT && (column->missing || column->missing_unknown))
        return wc_strdup(ruled->text);
    if (ruled->hiding != MASKED_BY_HASH || !column->missing || ruling->rules->key.len == 0)
        return NULL;
    struct ruler ruler = {.converter = converter};
    struct wc_error err;
    char *hash = wc_alloc(HASH_TEXT_SIZE + 1);
    if (ruler_hash(&ruler, ruling, place, wc_bytes_of(column->missing), (uint8_t *)hash, &err) !=
        WC_OK)
        text_replace(&hash, NULL);
    ruler_release(&ruler);
    return hash;
}

static void
mask_column(const struct ruling *ruling, size_t place, struct column_def *column,
            struct converter *converter)
{
    const struct ruled_column *ruled = &ruling->columns[place];
    bool is_hashed = ruled->hiding == MASKED_BY_HASH;
    bool had_missing = column->missing || column->missing_unknown;
    char *missing = mask_missing(ruling, place, column, converter);
    if (ruled->hiding == MASKED_BY_NULL)
        column->not_null = false;
    else if (!holds_text(column, is_hashed ? HASH_TEXT_SIZE : strlen(ruled->text)))
        retype_column(column, is_hashed);
    free(column->missing);
    column->missing = missing;
    column->missing_unknown = is_hashed && had_missing && !missing;
    column->generated = false;
}

static bool
uses_type(const struct table_def *def, size_t first_type, const struct type_def *type)
{
    const char *const names[] = {type->spelled, type->multirange};
    bool uses = false;
    for (size_t n = 0; n < ARRAY_LEN(names) && names[n]; n++) {
        for (size_t i = 0; i < def->column_count; i++)
            uses |= def->columns[i].type && strstr(def->columns[i].type, names[n]);
        for (const struct type_def *user = def->types + first_type;
             user < def->types + def->type_count; user++) {
            uses |= user->base && strstr(user->base, names[n]);
            for (size_t i = 0; i < user->member_count; i++)
                uses |= user->members[i].type && strstr(user->members[i].type, names[n]);
        }
    }
    return uses;
}

/* An enum's labels would tell of the values of a hidden column. Types come before their users. */
static void
drop_unused_types(struct table_def *def)
{
    for (size_t i = def->type_count; i-- > 0;) {
        if (uses_type(def, i + 1, &def->types[i]))
            continue;
        struct table_def holder = {.type_count = 1, .types = wc_alloc(sizeof *def->types)};
        *holder.types = def->types[i];
        table_def_release(&holder);
        memmove(def->types + i, def->types + i + 1, (--def->type_count - i) * sizeof *def->types);
    }
}

static size_t
keep_present(const struct table_def *def, uint16_t *places, size_t count)
{
    size_t kept = 0;
    for (size_t i = 0; i < count; i++)
        if (def->columns[places[i]].name)
            places[kept++] = places[i];
    return kept;
}

/* Its columns keep their places. */
static struct table_def *
define_in_place(const struct ruling *ruling, const struct table_def *table,
                struct converter *converter)
{
    struct table_def *def = table_def_copy(table);
    for (size_t i = 0; i < def->ancestor_count; i++)
        def->ancestors[i].link_xid = table->ancestors[i].link_xid;
    if (!ruling)
        return def;
    for (size_t i = 0; i < def->column_count; i++) {
        enum hiding hiding = ruling->columns[i].hiding;
        if (hiding == EXCLUDED)
            clear_column(&def->columns[i]);
        else if (hiding != NOT_HIDDEN)
            mask_column(ruling, i, &def->columns[i], converter);
    }
    def->key_count = keep_present(def, def->key, def->key_count);
    def->primary_count = keep_present(def, def->primary, def->primary_count);
    if (ruling->loses_key)
        def->primary_count = 0;
    drop_unused_types(def);
    return def;
}

struct table_def *
ruling_define(const struct ruling *ruling, const struct table_def *table)
{
    struct table_def *def = define_in_place(ruling, table, NULL);
    for (size_t i = def->column_count; i-- > 0;) {
        if (def->columns[i].name)
            continue;
        memmove(def->columns + i, def->columns + i + 1,
                (--def->column_count - i) * sizeof *def->columns);
        for (size_t k = 0; k < def->key_count; k++)
            def->key[k] -= def->key[k] > i;
        for (size_t k = 0; k < def->primary_count; k++)
            def->primary[k] -= def->primary[k] > i;
    }
    return def;
}

struct table_def *
rules_define(const struct rules *rules, const struct table_def *table)
{
    struct ruling *ruling = ruling_new(rules, table, PIN_NOTHING);
    struct table_def *def = ruling_define(ruling, table);
    ruling_free(ruling);
    return def;
}

void
table_take_ruling(struct table *table, struct ruling *ruling)
{
    ruling_free(table->shape.ruling);
    table->shape.ruling = ruling;
    table->free_ruling = ruling_free;
}

void
table_rule(struct table *table, const struct rules *rules, struct converter *converter,
           enum pinning pinning)
{
    struct table_def *converted = NULL;
    if (rules_hide(rules) && converter && converter->needed)
        table_def_convert(converted = table_def_copy(&table->shape.def), converter);
    table_take_ruling(table, ruling_new(rules, converted ? converted : &table->shape.def, pinning));
    table->converter = converted ? converter : NULL;
    table_def_free(converted);
}

/* Patterns are in UTF-8, and a definition in the source's encoding. converter may be NULL. */
static bool
rename_in(const struct rules *rules, struct converter *converter, char **schema, char **name)
{
    struct renamed given = {0}, renamed;
    if (!*name || !rules_have(rules, RULE_RENAME))
        return false;
    if (converter)
        given =
            (struct renamed){converter_name(converter, *schema), converter_name(converter, *name)};
    bool is_renamed = rules_rename(rules, converter ? given.schema : *schema,
                                   converter ? given.name : *name, &renamed);
    renamed_release(&given);
    if (!is_renamed)
        return false;
    free(*schema);
    free(*name);
    *schema =
        converter ? converter_name_back(converter, renamed.schema) : wc_strdup(renamed.schema);
    *name = converter ? converter_name_back(converter, renamed.name) : wc_strdup(renamed.name);
    renamed_release(&renamed);
    return true;
}

static void
rename_relatives(const struct rules *rules, struct converter *converter, struct table_def *def)
{
    rename_in(rules, converter, &def->parent_schema, &def->parent_name);
    for (size_t i = 0; i < def->ancestor_count; i++)
        rename_in(rules, converter, &def->ancestors[i].schema, &def->ancestors[i].name);
    for (size_t i = 0; i < def->inherited_count; i++)
        rename_in(rules, converter, &def->inherited[i].schema, &def->inherited[i].name);
}

/* Logs and remedies go on naming the source's table. */
static void
plan_names(struct table *ruled, const struct shape *source, const struct rules *renames,
           struct converter *converter)
{
    struct shape *shape = &ruled->shape;
    struct renamed renamed;
    shape->quoted_name = source->quoted_name;
    shape->log_name = source->log_name;
    shape->pattern = source->pattern;
    rename_relatives(renames, converter, &shape->def);
    bool is_renamed = rename_in(renames, converter, &shape->def.schema, &shape->def.name);
    bool is_utf8 = source->utf8_name == source->def.name;
    shape->utf8_schema = is_utf8 ? shape->def.schema : source->utf8_schema;
    shape->utf8_name = is_utf8 ? shape->def.name : source->utf8_name;
    if (!is_renamed)
        return;

    struct wc_buf quoted = {0};
    put_identifier(shape->def.schema, &quoted);
    wc_buf_putc(&quoted, '.');
    put_identifier(shape->def.name, &quoted);
    shape->quoted_name = table_keep_buf(ruled, &quoted);
    if (!is_utf8 && rules_rename(renames, source->utf8_schema, source->utf8_name, &renamed)) {
        shape->utf8_schema = table_keep(ruled, renamed.schema);
        shape->utf8_name = table_keep(ruled, renamed.name);
    }
}

static void
plan_masked(struct table *ruled, size_t place, const struct column *source)
{
    struct column *column = &ruled->shape.columns[place];
    bool is_retyped = strcmp(column->def->type, source->def->type) != 0;
    table_plan_text_column(ruled, place);
    column->quoted_name = source->quoted_name;
    if (!is_retyped)
        column->type = source->type;
    if (!source->details)
        return;
    struct column_details *details = table_keep(ruled, wc_alloc(sizeof *details));
    const struct column_details *own = source->details;
    *details =
        is_retyped
            ? (struct column_details){column->def->type, .root_type = column->def->type,
                                      .typname =
                                          column->def->family == FAMILY_TEXT ? "text" : "varchar",
                                      .in_deferrable_primary = own->in_deferrable_primary,
                                      .unique_place = own->unique_place}
            : *own;
    details->default_text = details->gap = NULL;
    details->domain_not_null &= column->def->not_null;
    column->details = details;
}

void
table_plan_ruled(struct table *table, const struct rules *renames)
{
    const struct shape *source = &table->shape;
    if (!source->ruling && !rules_have(renames, RULE_RENAME))
        return;
    struct table *ruled =
        table_around(define_in_place(source->ruling, &source->def, table->converter));
    struct shape *shape = &ruled->shape;
    ruled->captured = table->captured;
    ruled->lacks_identity = table->lacks_identity;
    shape->is_view = source->is_view;
    shape->is_unlogged = source->is_unlogged;
    plan_names(ruled, source, renames, table->converter);
    for (size_t i = 0; i < shape->def.column_count; i++) {
        const struct column *own = &source->columns[i];
        struct column *column = &shape->columns[i];
        if (!column->def->name)
            continue;
        if (source->ruling && source->ruling->columns[i].hiding != NOT_HIDDEN)
            plan_masked(ruled, i, own);
        else
            *column = (struct column){column->def,
                                      own->type,
                                      .has_values = own->has_values,
                                      .quoted_name = own->quoted_name,
                                      .missing_error = own->missing_error,
                                      .details = own->details};
        column->utf8_name = own->utf8_name == own->def->name ? column->def->name : own->utf8_name;
    }
    table->shape.ruled = shape;
}
