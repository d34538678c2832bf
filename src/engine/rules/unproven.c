#include "unproven.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "engine/patterns.h"
#include "model/rules/pins.h"
#include "model/rules/rename.h"
#include "model/selection.h"
#include "state/node_number.h"
#include "state/position_table.h"

struct ruling *
ruling_by_names(const struct rules *rules, const struct table_def *table, enum pinning pinning)
{
    if (!rules_hide(rules))
        return NULL;
    struct table_def *named = table_def_copy(table);
    table_def_forget_oids(named);
    struct ruling *ruling = ruling_new(rules, named, pinning);
    table_def_free(named);
    return ruling;
}

bool
rules_add_excluded(const struct rules *rules, struct table_def *table, struct wc_bytes name)
{
    for (size_t i = 0; i < table->column_count; i++)
        if (wc_bytes_equal(wc_bytes_of(table->columns[i].name), name))
            return false;
    if (!rules_hide(rules) || table->column_count >= WF_MAX_COLUMNS)
        return false;
    size_t place = table->column_count++;
    table->columns = wc_realloc(table->columns, table->column_count * sizeof *table->columns);
    struct column_def *column = &table->columns[place];
    *column = (struct column_def){wc_format("%.*s", (int)name.len, name.ptr),
                                  .number = (uint16_t)(UINT16_MAX - place)};
    column_def_set_type(column, "text");
    struct ruling *ruling = ruling_by_names(rules, table, PIN_NOTHING);
    bool is_excluded = ruling_hiding(ruling, place) == EXCLUDED;
    ruling_free(ruling);
    if (is_excluded)
        return true;
    struct table_def holder = {.column_count = 1, .columns = wc_alloc(sizeof *column)};
    *holder.columns = table->columns[--table->column_count];
    table_def_release(&holder);
    return false;
}

static struct pin
proof_of(const struct rule *rule)
{
    return (struct pin){rule, SLOT_PROVEN, .table = {.schema = "", .name = ""}};
}

static bool
is_unproven(const struct rules *rules, const struct rule *rule)
{
    struct pin proof = proof_of(rule);
    return rule->kind != RULE_RENAME && !pins_have(rules->pins, &proof);
}

static void
note_proofs(const struct rules *rules)
{
    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++) {
        struct pin proof = proof_of(rule);
        if (rule->has_matched)
            pins_add(rules->pins, &proof);
    }
}

/* The part of a pattern for the table's own name, without schema and column. The caller frees it.
 */
static char *
name_part(const struct rule *rule)
{
    char *part = wc_strdup(rule->pattern);
    if (rule->hiding != NOT_HIDDEN)
        *strrchr(part, '.') = '\0';
    const char *dot = strrchr(part, '.');
    if (dot)
        memmove(part, dot + 1, strlen(dot));
    return part;
}

static bool
takes_name(const struct rule *rule, const char *name)
{
    char *part = name_part(rule);
    bool takes = fnmatch(part, name, FNM_CASEFOLD) == 0;
    free(part);
    return takes;
}

/* Whether the table has what the rule names of its columns, and ruling lets that pass. */
static bool
takes_columns(const struct rule *rule, const struct table_def *table, const struct ruling *ruling)
{
    if (rule->kind == RULE_WHERE) {
        bool has_all = !ruling || ruling->filter_count == 0;
        for (size_t i = 0; i < rule->condition->columns.count; i++)
            has_all &= table_def_find(table, rule->condition->columns.items[i]) >= 0;
        return has_all;
    }
    for (size_t i = 0; i < table->column_count; i++)
        if (ruling_hiding(ruling, i) == NOT_HIDDEN &&
            fnmatch(strrchr(rule->pattern, '.') + 1, table->columns[i].name, FNM_CASEFOLD) == 0)
            return true;
    return false;
}

enum wc_status
rules_prove(const struct rules *rules, const struct table_def *table, struct wc_error *err)
{
    struct ruling *ruling = ruling_by_names(rules, table, PIN_NOTHING);
    enum wc_status status = WC_OK;
    note_proofs(rules);
    for (const struct rule *rule = rules->items;
         rule < rules->items + rules->count && status == WC_OK; rule++) {
        if (!is_unproven(rules, rule) ||
            !(takes_name(rule, table->name) || takes_columns(rule, table, ruling)))
            continue;
        status = wc_fail(err, WC_FAILED,
                         "--%s '%.200s' has matched nothing so far, and may be meant for table "
                         "%s.%s; correct its spelling and letter case, or if it is right, write it "
                         "without a schema, and give the target the table and column that it names",
                         rule_flag(rule->kind), rule->text, table->schema, table->name);
    }
    ruling_free(ruling);
    return status;
}

typedef enum wc_status (*table_fn)(const struct rules *rules, struct db *target,
                                   const struct table_def *table, struct wc_error *err);

static void
add_name(void *names, const char *schema, const char *name)
{
    table_names_add(names, schema, name);
}

static enum wc_status
each_table(const struct rules *rules, struct db *target, table_fn visit, struct wc_error *err)
{
    struct table_names names = {0};
    enum wc_status status = db_list_tables(target, add_name, &names, err);
    for (size_t i = 0; i < names.tables.count && status == WC_OK; i++) {
        struct table_def *def = NULL;
        status = db_describe(target, names.schemas.items[i], names.tables.items[i], &def, err);
        if (status == WC_OK) {
            table_def_forget_oids(def);
            status = visit(rules, target, def, err);
        }
        status = status == WC_MISSING ? WC_OK : status;
        table_def_free(def);
    }
    table_names_free(&names);
    return status;
}

static enum wc_status
match_table(const struct rules *rules, struct db *target, const struct table_def *table,
            struct wc_error *err)
{
    (void)target, (void)err;
    ruling_free(ruling_new(rules, table, PIN_NOTHING));
    return WC_OK;
}

/* No message could show that such a pattern has a slip. */
static enum wc_status
refuse_wildcard(const struct rule *rule, struct wc_error *err)
{
    char *part = name_part(rule);
    bool has_wildcard = strpbrk(part, "*?[");
    free(part);
    if (!has_wildcard)
        return WC_OK;
    return wc_fail(err, WC_FAILED,
                   "--%s '%.200s' matches nothing on the target, and this command has no source to "
                   "check it by; correct its spelling and letter case, or give a rule for each "
                   "table by its name",
                   rule_flag(rule->kind), rule->text);
}

enum wc_status
rules_prove_by_target(const struct settings *settings, struct wc_error *err)
{
    const struct rules *rules = settings->rules;
    struct db *target;
    bool has_unproven = false;
    for (size_t i = 0; i < rules->count; i++)
        has_unproven |= is_unproven(rules, &rules->items[i]);
    if (!has_unproven)
        return WC_OK;
    WC_TRY(db_open("target", settings->target, settings, &target, err));
    enum wc_status status = each_table(rules, target, match_table, err);
    db_close(target);
    WC_TRY(status);
    note_proofs(rules);
    for (size_t i = 0; i < rules->count; i++)
        if (is_unproven(rules, &rules->items[i]))
            WC_TRY(refuse_wildcard(&rules->items[i], err));
    return WC_OK;
}

/*
 * By the table's name alone, since the target's schemas need not be the source's. A column that was
 * excluded is not there to be matched.
 */
static bool
has_own_rule_for(const struct rules *rules, const struct rules *other, bool are_former,
                 const struct table_def *table)
{
    bool has_other_key = *other->key_mark && strcmp(rules->key_mark, other->key_mark) != 0;
    for (const struct rule *rule = rules->items; rule < rules->items + rules->count; rule++) {
        bool is_own =
            !rules_include(other, rule) || (rule->hiding == MASKED_BY_HASH && has_other_key);
        if (is_own && rule->kind != RULE_RENAME && takes_name(rule, table->name) &&
            (rule->hiding == NOT_HIDDEN || takes_columns(rule, table, NULL) ||
             (are_former && rule->hiding == EXCLUDED && !is_unproven(rules, rule))))
            return true;
    }
    return false;
}

/* home stands for the source's schema, where the target's name does not tell that. */
static bool
changes_for(const struct rules *rules, const struct db *target, const struct table_def *table,
            const char *home)
{
    struct place place = {table->schema, table->name}, origin = place;
    if (!db_find_origin(target, home, &origin))
        return false;
    struct table_def source = *table;
    source.schema = (char *)origin.schema;
    source.name = (char *)origin.name;
    return !places_equal(db_dialect(target), place,
                         db_place_under(target, rules, origin.schema, origin.name)) ||
           has_own_rule_for(rules, rules->former, false, &source) ||
           has_own_rule_for(rules->former, rules, true, &source) ||
           rules_differ_for(rules->former, rules, &source);
}

/* Tries each schema that a --rename of named has in its FROM. */
static bool
changes_in_schema_of(const struct rules *named, const struct rules *rules, const struct db *target,
                     const struct table_def *table)
{
    bool changes = false;
    for (const struct rule *rule = named->items; rule < named->items + named->count; rule++) {
        char *home = rule->kind == RULE_RENAME ? rename_from_schema(rule) : NULL;
        changes |= home && changes_for(rules, target, table, home);
        free(home);
    }
    return changes;
}

static enum wc_status
refuse_filled(const struct rules *rules, struct db *target, const struct table_def *table,
              struct wc_error *err)
{
    if (!changes_for(rules, target, table, table->schema) &&
        !changes_in_schema_of(rules, rules, target, table) &&
        !changes_in_schema_of(rules->former, rules, target, table))
        return WC_OK;
    struct wc_buf sql = {0};
    char *row = NULL;
    wc_buf_puts(&sql, "SELECT 1 FROM ");
    dialect_put_table(db_dialect(target), table->schema, table->name, &sql);
    wc_buf_puts(&sql, " LIMIT 1");
    enum wc_status status = db_query_value(target, wc_buf_text(&sql), NULL, &row, err);
    if (status == WC_OK && row)
        status = wc_fail(err, WC_FAILED,
                         "table %s.%s has rows under the node's earlier rules or key, and this "
                         "command cannot read them again; leave out the flags to keep those, or "
                         "empty the target's tables, and apply the source from its start with all "
                         "the rules, as a new --node (of kafka, in a new --group)",
                         table->schema, table->name);
    free(row);
    wc_buf_free(&sql);
    return status;
}

static void
note_position(void *has_position, const struct position_row *row)
{
    *(bool *)has_position |= row->cursor[0] && strcmp(row->part, RULES_PART) != 0 &&
                             strcmp(row->part, NODE_NUMBER_PART) != 0;
}

enum wc_status
rules_refuse_change(const struct settings *settings, struct rule_home home, struct wc_error *err)
{
    bool has_position = false;
    if (settings->rules->former)
        WC_TRY(position_table_each(home.db, home.node, note_position, &has_position, err));
    if (!has_position)
        return WC_OK;
    db_rename_by(home.db, settings->rules->former);
    enum wc_status status = each_table(settings->rules, home.db, refuse_filled, err);
    db_rename_by(home.db, settings->rules);
    return status;
}
