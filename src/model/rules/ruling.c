/* Finds the rules that hold for a table, by its names and by their pins. */
#include "model/rules/ruling.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/log.h"
#include "model/rules/pins.h"
#include "model/rules/work_table.h"
#include "model/selection.h"

/* One rule, held against a table and all that are above it. */
struct matcher {
    struct pins *pins;
    struct rule *rule;
    const struct table_def *table;
    bool learns;
};

static size_t
lineage_size(const struct table_def *table)
{
    size_t parents = table->ancestor_count > 0 ? table->ancestor_count : table->parent_name != NULL;
    return 1 + parents + table->inherited_count;
}

/* The table itself comes first. */
static struct ancestor
lineage_at(const struct table_def *table, size_t i)
{
    if (i-- == 0)
        return (struct ancestor){table->oid, table->schema, table->name, 0};
    if (i < table->inherited_count)
        return table->inherited[i];
    return table->ancestor_count > 0
               ? table->ancestors[i - table->inherited_count]
               : (struct ancestor){.schema = table->parent_schema, .name = table->parent_name};
}

static bool
takes_table(const struct matcher *self, const char *pattern)
{
    bool found = false;
    for (size_t i = 0; i < lineage_size(self->table); i++) {
        /* Each dot of a column's pattern may end the table's part, so that is told apart too. */
        struct pin pin = {self->rule, strlen(pattern), .table = lineage_at(self->table, i)};
        bool matches = pattern_matches(pattern, pin.table.schema, pin.table.name);
        if (matches && self->learns && pin.table.oid)
            pins_add(self->pins, &pin);
        found |= matches || pins_have(self->pins, &pin);
    }

    /* A partition or a child keeps its parent's rules when it leaves that. */
    if (found && self->learns && self->table->oid)
        pins_add(self->pins,
                 &(struct pin){self->rule, strlen(pattern), .table = lineage_at(self->table, 0)});
    return found;
}

/*
 * A later partition has numbers of its own, and so finds a renamed column by the name that its
 * parent's has.
 */
static bool
is_pinned(const struct matcher *self, size_t slot, const struct column_def *column)
{
    const struct table_def *table = self->table;
    bool found =
        table->oid && pins_have(self->pins, &(struct pin){self->rule, slot, lineage_at(table, 0),
                                                          .number = column->number});
    for (size_t i = table->oid != 0; i < lineage_size(table) && !found; i++)
        found = pins_have(self->pins, &(struct pin){self->rule, slot, lineage_at(table, i),
                                                    .name = column->name});
    return found;
}

static void
pin_column(const struct matcher *self, size_t slot, const struct column_def *column,
           bool is_renamed)
{
    struct pin pin = {self->rule, slot, .table = lineage_at(self->table, 0)};
    if (!pin.table.oid)
        return;
    if (is_renamed)
        pins_add(self->pins, &(struct pin){pin.rule, slot, pin.table, .name = column->name});
    pin.number = column->number;
    if (self->learns)
        pins_add(self->pins, &pin);
}

/* Sets taken for each column that the rule's pattern names. */
static void
match_columns(const struct matcher *self, bool *taken)
{
    const struct table_def *table = self->table;
    char *halves = wc_strdup(self->rule->pattern);
    for (char *dot = strchr(halves, '.'); dot; dot = strchr(dot + 1, '.')) {
        *dot = '\0';
        struct matcher looker = {self->pins, self->rule, .table = table};
        bool has_table = takes_table(&looker, halves), has_column = false;
        for (size_t i = 0; i < table->column_count && has_table; i++) {
            const struct column_def *column = &table->columns[i];
            int flags = column->native_type ? FNM_CASEFOLD : 0;
            if (column->name && fnmatch(dot + 1, column->name, flags) == 0)
                has_column = taken[i] = true;
        }
        if (has_column && self->learns)
            takes_table(self, halves);
        *dot = '.';
    }
    free(halves);
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column_def *column = &table->columns[i];
        bool is_renamed = !taken[i] && column->name && is_pinned(self, 0, column);
        taken[i] |= is_renamed;
        if (taken[i])
            pin_column(self, 0, column, is_renamed);
    }
}

/* -1 if the table lacks it. */
static int
find_filter_column(const struct matcher *self, size_t slot)
{
    const struct table_def *table = self->table;
    const char *name = self->rule->condition->columns.items[slot - 1];
    int named = -1, found = -1;
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column_def *column = &table->columns[i];
        if (column->name && (column->native_type ? strcasecmp : strcmp)(column->name, name) == 0)
            named = (int)i;
        if (column->name && found < 0 && is_pinned(self, slot, column))
            found = (int)i;
    }
    found = found < 0 ? named : found;
    if (found >= 0)
        pin_column(self, slot, &table->columns[found], found != named);
    return found;
}

static void
add_failure(struct ruling *ruling, const struct wc_error *err)
{
    if (ruling->failure)
        return;
    ruling->failure = wc_alloc(sizeof *err);
    *ruling->failure = *err;
    ruling->failure->status = WC_FAILED;
}

static bool
is_in(const uint16_t *places, size_t count, size_t place)
{
    for (size_t i = 0; i < count; i++)
        if (places[i] == place)
            return true;
    return false;
}

static enum wc_status
bind_filter(const struct matcher *self, struct ruling *ruling, struct row_filter *filter,
            struct wc_error *err)
{
    const struct table_def *table = self->table;
    const struct condition *condition = self->rule->condition;
    for (size_t i = 0; i < condition->columns.count; i++) {
        int place = find_filter_column(self, i + 1);
        if (place < 0 || table->columns[place].is_virtual)
            return wc_fail(err, WC_FAILED,
                           "it %s column %s; correct the name, narrow the pattern, or leave the "
                           "table out with --exclude-table",
                           place < 0 ? "has no" : "does not store", condition->columns.items[i]);
        filter->places[i] = (uint16_t)place;
        ruling->filters_on_key &= is_in(table->key, table->key_count, (size_t)place);
    }
    return condition_bind(condition, table, filter->places, &filter->bound, err);
}

static void
add_filter(const struct matcher *self, struct ruling *ruling)
{
    struct wc_error err = {0};
    ruling->filters =
        wc_realloc(ruling->filters, (ruling->filter_count + 1) * sizeof *ruling->filters);
    struct row_filter *filter = &ruling->filters[ruling->filter_count++];
    *filter = (struct row_filter){.rule = self->rule};
    if (bind_filter(self, ruling, filter, &err) != WC_OK) {
        wc_context(&err, "--where '%.200s'", self->rule->text);
        add_failure(ruling, &err);
    }
}

void
ruling_refuse_collation(struct ruling *ruling, size_t place)
{
    for (size_t i = 0; ruling && i < ruling->filter_count; i++) {
        const struct row_filter *filter = &ruling->filters[i];
        const struct condition *condition = filter->rule->condition;
        for (size_t at = 0; filter->bound && at < condition->columns.count; at++) {
            struct wc_error err = {0};
            if (filter->places[at] != place || !condition_compares(condition, at))
                continue;
            wc_fail(&err, WC_FAILED,
                    "--where '%.200s': column %s has a nondeterministic collation, under which "
                    "walcap cannot tell what is equal; use another column, or IS NULL",
                    filter->rule->text, condition->columns.items[at]);
            add_failure(ruling, &err);
        }
    }
}

static void
hide_column(struct ruling *ruling, const struct rule *rule, const struct table_def *table, size_t i)
{
    const struct column_def *column = &table->columns[i];
    if (rule->hiding > ruling->columns[i].hiding)
        ruling->columns[i] =
            (struct ruled_column){column->is_virtual ? EXCLUDED : rule->hiding, rule->value,
                                  column->family == FAMILY_CHAR, column->family == FAMILY_NUMERIC};
}

static bool
apply_rule(const struct matcher *self, struct ruling *ruling)
{
    const struct table_def *table = self->table;
    if (self->rule->kind == RULE_WHERE) {
        bool found = takes_table(self, self->rule->pattern);
        if (found)
            add_filter(self, ruling);
        return found;
    }
    bool *taken = wc_alloc(table->column_count + 1), found = false;
    match_columns(self, taken);
    for (size_t i = 0; i < table->column_count; i++) {
        if (taken[i])
            hide_column(ruling, self->rule, table, i);
        found |= taken[i];
    }
    free(taken);
    return found;
}

/* A column that is computed from a hidden one would give its value away. */
static void
hide_generated(struct ruling *ruling, const struct table_def *table)
{
    struct wc_buf inputs = {0};
    for (size_t i = 0; i < table->column_count; i++) {
        const struct column_def *column = &table->columns[i];
        if (!column->generated || ruling->columns[i].hiding != NOT_HIDDEN)
            continue;
        inputs.len = 0;
        bool is_known = pins_find_inputs(ruling->rules->pins, table->oid, column->number, &inputs);
        for (size_t at = 0; at < table->column_count; at++)
            if (ruling->columns[at].hiding != NOT_HIDDEN && !table->columns[at].generated &&
                (!is_known || is_in((const void *)inputs.ptr, inputs.len / sizeof(uint16_t),
                                    table->columns[at].number)))
                ruling->columns[i].hiding = EXCLUDED;
    }
    wc_buf_free(&inputs);
}

/* Whether a catalog has shown that a generated column is computed from one that is taken. */
static bool
reads_any(const struct matcher *self, const struct column_def *column, const bool *taken)
{
    const struct table_def *table = self->table;
    struct wc_buf inputs = {0};
    bool found = false;
    if (pins_find_inputs(self->pins, table->oid, column->number, &inputs))
        for (size_t at = 0; at < table->column_count; at++)
            found |= taken[at] && is_in((const void *)inputs.ptr, inputs.len / sizeof(uint16_t),
                                        table->columns[at].number);
    wc_buf_free(&inputs);
    return found;
}

/*
 * A generated column is pinned, as it keeps its values after DROP EXPRESSION, and without a catalog
 * only some definitions tell which columns are generated.
 */
static void
hide_pinned_generated(struct ruling *ruling, const struct table_def *table, enum pinning pinning,
                      bool *has_rule)
{
    const struct rules *rules = ruling->rules;
    for (struct rule *rule = rules->items; rule < rules->items + rules->count; rule++) {
        const struct matcher matcher = {rules->pins, rule, .table = table};
        bool learns = false, *taken = wc_alloc(table->column_count + 1);
        if (rule->hiding != NOT_HIDDEN &&
            (pinning == PIN_ALL || (pinning == PIN_NEW_RULES && rule->is_new)))
            match_columns(&matcher, taken);
        for (size_t i = 0; i < table->column_count; i++)
            learns |= taken[i];
        for (size_t i = 0; i < table->column_count && rule->hiding != NOT_HIDDEN; i++) {
            const struct column_def *column = &table->columns[i];
            struct pin pin = {rule, SLOT_GENERATED, lineage_at(table, 0), column->number,
                              table->oid ? NULL : column->name};
            if (learns && column->generated && (!table->oid || reads_any(&matcher, column, taken)))
                pins_add(rules->pins, &pin);
            if (ruling->columns[i].hiding == NOT_HIDDEN && column->name &&
                is_pinned(&matcher, SLOT_GENERATED, column)) {
                ruling->columns[i].hiding = EXCLUDED;
                *has_rule = true;
            }
        }
        free(taken);
    }
}

static void
check_key(struct ruling *ruling, const struct table_def *table)
{
    struct wc_error err = {0};
    bool has_column = false, excludes = false;
    for (size_t i = 0; i < table->column_count; i++) {
        enum hiding hiding = ruling->columns[i].hiding;
        has_column |= table->columns[i].name && hiding != EXCLUDED;
        excludes |= hiding == EXCLUDED;
        if (hiding <= MASKED_BY_HASH ||
            !(is_in(table->primary, table->primary_count, i) ||
              (table->key_is_unique && is_in(table->key, table->key_count, i))))
            continue;
        ruling->loses_key = true;
        wc_fail(&err, WC_FAILED,
                "column %s %s its key, so hiding it that way leaves none to find a row by; mask "
                "it with =hash, or leave the table out with --exclude-table",
                table->columns[i].name,
                table->columns[i].generated ? "comes from a hidden one, and is in" : "is in");
        add_failure(ruling, &err);
    }
    if (has_column || !excludes)
        return;
    wc_fail(&err, WC_FAILED,
            "--exclude-column leaves none of its columns; leave it out with --exclude-table");
    add_failure(ruling, &err);
}

static struct ruling *
empty_ruling(const struct rules *rules, const struct table_def *table)
{
    struct ruling *ruling = wc_alloc(sizeof *ruling);
    *ruling = (struct ruling){rules, table->column_count,
                              wc_alloc((table->column_count + 1) * sizeof *ruling->columns),
                              .filters_on_key = table->key_is_unique};
    return ruling;
}

struct ruling *
ruling_bar(struct ruling *ruling, const struct rules *rules, const struct table_def *table,
           const struct wc_error *why)
{
    ruling = ruling ? ruling : empty_ruling(rules, table);
    ruling->takes_no_rows = !why;
    if (why && !ruling->failure)
        *(ruling->failure = wc_alloc(sizeof *why)) = *why;
    return ruling;
}

struct ruling *
ruling_new(const struct rules *rules, const struct table_def *table, enum pinning pinning)
{
    if (!rules_hide(rules))
        return NULL;
    struct work_table work;
    table = with_rebuilt_table(table, &work);
    struct ruling *ruling = empty_ruling(rules, table);
    bool has_rule = false;
    for (struct rule *rule = rules->items; rule < rules->items + rules->count; rule++) {
        const struct matcher matcher = {rules->pins, rule, table,
                                        pinning == PIN_ALL ||
                                            (pinning == PIN_NEW_RULES && rule->is_new)};
        if (rule->kind != RULE_RENAME && apply_rule(&matcher, ruling))
            rule->has_matched = has_rule = true;
    }
    hide_pinned_generated(ruling, table, pinning, &has_rule);
    if (!has_rule) {
        ruling_free(ruling);
        return NULL;
    }
    hide_generated(ruling, table);
    check_key(ruling, table);
    return ruling;
}

void
ruling_free(struct ruling *ruling)
{
    if (!ruling)
        return;
    for (size_t i = 0; i < ruling->filter_count; i++)
        bound_condition_free(ruling->filters[i].bound);
    free(ruling->filters);
    free(ruling->columns);
    free(ruling->failure);
    free(ruling);
}

static void
follow_column(const struct matcher *self, size_t slot, size_t place, const struct table_def *after)
{
    const struct column_def *column = &self->table->columns[place];
    int at = table_def_find_number(after, column->number);
    if (at >= 0)
        pins_add(self->pins, &(struct pin){self->rule, slot, lineage_at(after, 0),
                                           .name = after->columns[at].name});
}

static void
follow_table(const struct matcher *self, const char *pattern, const struct table_def *after)
{
    if (takes_table(self, pattern))
        pins_add(self->pins,
                 &(struct pin){self->rule, strlen(pattern), .table = lineage_at(after, 0)});
}

void
rules_follow(const struct rules *rules, const struct table_def *before,
             const struct table_def *after)
{
    struct work_table work;
    if (!rules_hide(rules) || after->oid)
        return;
    before = with_rebuilt_table(before, &work);
    bool is_renamed =
        strcmp(before->name, after->name) != 0 || strcmp(before->schema, after->schema) != 0;
    if (is_renamed)
        pins_follow_table(rules->pins, lineage_at(before, 0), lineage_at(after, 0));
    for (size_t i = 0; i < rules->count; i++) {
        const struct matcher matcher = {rules->pins, &rules->items[i], .table = before};
        const struct rule *rule = matcher.rule;
        if (rule->kind == RULE_WHERE && takes_table(&matcher, rule->pattern)) {
            if (is_renamed)
                follow_table(&matcher, rule->pattern, after);
            for (size_t slot = 1; slot <= rule->condition->columns.count; slot++) {
                int place = find_filter_column(&matcher, slot);
                if (place >= 0)
                    follow_column(&matcher, slot, (size_t)place, after);
            }
        } else if (rule->hiding != NOT_HIDDEN) {
            bool *taken = wc_alloc(before->column_count + 1);
            char *tables = wc_strdup(rule->pattern);
            *strrchr(tables, '.') = '\0';
            if (is_renamed)
                follow_table(&matcher, tables, after);
            match_columns(&matcher, taken);
            for (size_t at = 0; at < before->column_count; at++) {
                if (taken[at])
                    follow_column(&matcher, 0, at, after);
                if (is_pinned(&matcher, SLOT_GENERATED, &before->columns[at]))
                    follow_column(&matcher, SLOT_GENERATED, at, after);
            }
            free(tables);
            free(taken);
        }
    }
}

static bool
has_name(const struct table_def *table, const struct column_def *column)
{
    for (size_t i = 0; i < table->column_count; i++)
        if ((column->native_type ? strcasecmp : strcmp)(table->columns[i].name, column->name) == 0)
            return true;
    return false;
}

/* A name that the rule takes in table, and that other lacks; else NULL. Adds to *count for each. */
static const char *
find_lone_column(const struct matcher *self, const struct table_def *other, size_t *count)
{
    const char *name = NULL;
    bool *taken = wc_alloc(self->table->column_count + 1);
    match_columns(self, taken);
    for (size_t i = 0; i < self->table->column_count; i++) {
        if (taken[i] && !has_name(other, &self->table->columns[i])) {
            name = self->table->columns[i].name;
            ++*count;
        }
    }
    free(taken);
    return name;
}

void
rules_follow_unsure(const struct rules *rules, const struct table_def *before,
                    const struct table_def *after)
{
    struct work_table work[2];
    before = with_rebuilt_table(before, &work[0]);
    after = with_rebuilt_table(after, &work[1]);
    for (size_t i = 0; rules && i < rules->count; i++) {
        struct rule *rule = &rules->items[i];
        size_t gone = 0, found = 0;
        if (rule->hiding == NOT_HIDDEN)
            continue;
        const char *name =
            find_lone_column(&(struct matcher){rules->pins, rule, .table = before}, after, &gone);
        find_lone_column(&(struct matcher){rules->pins, rule, .table = after}, before, &found);
        for (size_t at = 0; at < after->column_count && found < gone; at++) {
            const struct column_def *column = &after->columns[at];
            if (has_name(before, column))
                continue;
            pins_add(rules->pins, &(struct pin){rule, 0, lineage_at(after, 0), column->number,
                                                after->oid ? NULL : column->name});
            log_warning("--%s '%.200s' now holds for column %s of %s.%s, which may be %s under a "
                        "new name; if it is not, give the rule another pattern",
                        rule_flag(rule->kind), rule->text, column->name, after->schema, after->name,
                        name);
        }
    }
}

bool
ruling_filters_by(const struct ruling *ruling, size_t place)
{
    for (size_t i = 0; ruling && i < ruling->filter_count; i++)
        if (ruling->filters[i].bound &&
            is_in(ruling->filters[i].places, ruling->filters[i].rule->condition->columns.count,
                  place))
            return true;
    return false;
}
