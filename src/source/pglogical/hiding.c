#include "hiding.h"

#include "engine/destination.h"

struct table_def *
hiding_delivered(const struct watch *watch, const struct relation *relation,
                 const struct table_def *def)
{
    const struct rules *rules = watch->publisher->settings->rules;
    return relation && relation->ruled ? table_def_copy(relation->ruled)
                                       : rules_define(rules->former ? rules->former : rules, def);
}

/* A pin holds for all of a table's shapes, so the delivered one is noted before it is added. */
static void
follow(struct watch *watch, struct relation *relation, const struct table_def *before,
       const struct table_def *after)
{
    const struct rules *rules = watch->publisher->settings->rules;
    if (before)
        rules_pin(rules, before);
    if (before && table_builder_captures(watch->builder, after) &&
        rules_shift(rules, before, after)) {
        if (!relation->ruled && relation->def)
            relation->ruled = hiding_delivered(watch, NULL, relation->def);
        relation_doubt(relation, "its DDL has changed what --exclude-column, --mask or --where "
                                 "make of its earlier rows");
    }
    rules_pin(rules, after);
}

/* What hiding_blank has left out is no change of the table. */
static void
restore_missing(const struct rules *rules, struct table_def *def, const struct table_def *present)
{
    struct ruling *ruling = ruling_new(rules, def, PIN_NOTHING);
    for (size_t i = 0; i < def->column_count; i++)
        for (size_t at = 0; ruling_hiding(ruling, i) && at < present->column_count; at++)
            if (present->columns[at].number == def->columns[i].number && !def->columns[i].missing)
                text_replace(&def->columns[i].missing, present->columns[at].missing);
    ruling_free(ruling);
}

void
hiding_take_sight(struct watch *watch, struct relation *relation)
{
    const struct rules *rules = watch->publisher->settings->rules;
    if (!rules_hide(rules))
        return;
    follow(watch, relation, relation->def, relation->present->def);
    if (relation->def)
        restore_missing(rules, relation->def, relation->present->def);
}

void
hiding_take_description(struct watch *watch, struct relation *relation,
                        const struct table_def *before, const struct column_matching *matching)
{
    const struct settings *settings = watch->publisher->settings;
    if (!rules_hide(settings->rules))
        return;
    struct table_def *after = table_builder_define(watch->builder, matching->layout);
    follow(watch, relation, before, after);

    /* Elsewhere a resync takes the place of the rows whose columns are in doubt. */
    bool rows_flow = settings->destination->is_local || !watch_may_mend(watch, relation);
    if (before && matching->doubt == DOUBT_COLUMNS && rows_flow)
        rules_follow_unsure(settings->rules, before, after);
    table_def_free(after);
}

void
hiding_blank(const struct rules *rules, struct relation *relation)
{
    struct layout *layout = relation->layout = layout_copy(relation->layout);
    struct table_def *def = relation->def = relation->def ? table_def_copy(relation->def) : NULL;
    struct ruling *ruling = def ? ruling_new(rules, def, PIN_NOTHING) : NULL;
    for (size_t i = 0; ruling && i < def->column_count; i++) {
        if (ruling->columns[i].hiding == NOT_HIDDEN)
            continue;
        text_replace(&def->columns[i].missing, NULL);
        for (size_t at = 0; at < layout->count; at++)
            if (layout->columns[at].number == def->columns[i].number)
                text_replace(&layout->columns[at].missing, NULL);
    }
    ruling_free(ruling);
}
