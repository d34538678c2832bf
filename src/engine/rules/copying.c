#include "copying.h"

#include <string.h>

#include "check.h"
#include "engine/copy/ruled_view.h"
#include "engine/destination.h"
#include "state/database.h"
#include "state/position_table.h"

/* A copy of PostgreSQL needs a slot or a node for that, and a binlog goes on from any copy. */
static bool
can_be_followed(const struct settings *settings, const struct source_id *source_id)
{
    return settings->node >= 0 || source_id->reader[0] || !source_id_is_postgresql(source_id);
}

bool
copy_has_node(const struct settings *settings, const struct source_id *source_id)
{
    return settings->destination->is_database ||
           (can_be_followed(settings, source_id) &&
            (state_dsn(settings) || !only_imports(&settings->logical)));
}

/* An export's rules take the place of no flag that would hide less than the node has so far. */
static enum wc_status
refuse_other_than_exported(const struct rules *rules, struct wc_error *err)
{
    const struct rule *lost = NULL;
    for (size_t i = 0; rules->former && i < rules->former->count; i++) {
        const struct rule *rule = &rules->former->items[i];
        if (rule->kind != RULE_RENAME && rules->is_adopted[rule->kind] &&
            !rules_include(rules, rule))
            lost = rule;
    }
    for (size_t i = 0; i < rules->count; i++)
        if (rules->items[i].kind != RULE_RENAME && !rules->is_given[rules->items[i].kind])
            lost = &rules->items[i];
    if (!lost)
        return WC_OK;
    return wc_fail(
        err, WC_FAILED,
        "the export was made without --%1$s '%2$.200s', which the node remembers; export "
        "again with it, or to end it, give --%1$s as the export had it, or as none",
        rule_flag(lost->kind), lost->text);
}

static enum wc_status
load_for_import(const struct settings *settings, const struct copy_view *view, struct wc_error *err)
{
    struct rules *rules = settings->rules;
    if (view->rules && !rules->is_checked && rules_adopt(rules, view->rules, err) != WC_OK)
        return wc_context(err, "the export");

    /* The export stands in for the source. */
    rules->is_checked = true;
    if (copy_has_node(settings, &view->source_id))
        WC_TRY(rules_load_for(settings, &view->source_id, err));
    return rules->are_applied ? refuse_other_than_exported(rules, err)
                              : rules_check_view(settings, view, err);
}

enum wc_status
copy_apply_rules(const struct settings *settings, struct copy_view **view, struct wc_error *err)
{
    const struct rules *rules = settings->rules;
    if (only_imports(&settings->logical))
        WC_TRY(load_for_import(settings, *view, err));
    else if (copy_has_node(settings, &(*view)->source_id))
        WC_TRY(rules_load_for(settings, &(*view)->source_id, err));
    if (!(only_imports(&settings->logical) ? rules->are_applied : (*view)->rules != NULL))
        return rules_wrap_view(settings, view, err);

    /* What the former rules made of a table cannot be told from what is left of it. */
    for (size_t i = 0; i < (*view)->table_count; i++)
        (*view)->tables[i].has_new_rules = rules->former;
    return WC_OK;
}

static void
note_row(void *has_row, const struct position_row *row)
{
    *(bool *)has_row |= row->cursor[0] && strcmp(row->part, RULES_PART) != 0 &&
                        strcmp(row->part, LATEST_RULES_PART) != 0;
}

enum wc_status
copy_leave_rules(const struct settings *settings, const struct source_id *source_id,
                 bool takes_position, struct wc_error *err)
{
    const struct rules *rules = settings->rules;
    if (!can_be_followed(settings, source_id) || !rules_need_note(rules))
        return WC_OK;
    if (!copy_has_node(settings, source_id))
        return wc_fail(err, WC_FAILED,
                       "the command that goes on from this copy needs its rules; name the place "
                       "for them with --source or --state");

    /* A node of run has its position elsewhere, and a new slot ends what an old one delivered. */
    bool is_taken = settings->node >= 0 && (rules->has_note || rules->has_latest);
    struct rule_home home;
    WC_TRY(rules_open_home(settings, source_id, &home, err));
    enum wc_status status = position_table_each(home.db, home.node, note_row, &is_taken, err);
    db_close(home.db);
    WC_TRY(status);
    return is_taken && !takes_position && !source_id->reader[0]
               ? WC_OK
               : rules_store_for(settings, source_id, err);
}
