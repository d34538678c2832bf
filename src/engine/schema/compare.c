#include "compare.h"

#include <stdlib.h>

#include "level.h"
#include "model/rules/rules.h"

struct comparing {
    struct schema_sync *sync;
    schema_finding_fn report;
    void *context;
    bool is_fed;
    struct schema_record suspended; /* empty unless the node is running */
};

static void
report_item(const struct comparing *self, enum schema_finding finding,
            const struct schema_item *item, const char *detail)
{
    char *text = detail ? wc_format("%s (%s)", item->key, detail) : wc_strdup(item->key);
    self->report(self->context, finding, text);
    free(text);
}

/* id is the target's, of a trigger, a rule or a table. */
static bool
is_suspended(const struct comparing *self, const char *kind, uint32_t id)
{
    char *place = wc_format("%s %u", kind, id);
    bool is = schema_record_find(&self->suspended, schema_item_of(place));
    free(place);
    return is;
}

/* Whether the target lacks the source's item only because its node is applying changes. */
static bool
is_off_for_now(const struct comparing *self, const struct schema_item *item)
{
    const struct schema_item *holder = item->of && item->of->item ? item->of->item->twin : NULL;
    if (item->kind == ITEM_FOREIGN_KEY)
        return self->is_fed && sync_drops_cascades(self->sync) && !item->twin && !item->left_out &&
               !item->claim.is_left_out && item_cascades(item);
    if (!holder || (item->kind != ITEM_FORCED_ROW_SECURITY && item->kind != ITEM_FIRING))
        return false;
    return is_suspended(self, kind_name(item->kind == ITEM_FIRING ? holder->kind : item->kind),
                        holder->id);
}

/* What is on a missing object is not worth a line of its own. */
static bool
is_on_single(const struct inventory *inventory, const struct schema_item *item)
{
    const struct schema_item *holder = item_is(item, IS_FACET) && item->of ? item->of->item : NULL;
    if (!holder && item->rel)
        holder = inventory_at(inventory, CLASS_RELATION, item->rel);
    return holder && !holder->twin;
}

static void
judge_wanted(const struct comparing *self, const struct schema_item *item)
{
    const struct schema_row *row =
        schema_record_find(&self->sync->record, schema_item_of(item->key));
    if (!item->is_managed || item->verdict == FOUND_SAME || item_is(item, IS_COSMETIC) ||
        item->renamed || is_on_single(self->sync->wanted, item) ||
        (item->kind == ITEM_TABLE && item->twin))
        return;
    if (is_off_for_now(self, item))
        report_item(self, SCHEMA_SUSPENDED_NOW, item, NULL);
    else if (item->left_out)
        report_item(self, SCHEMA_LEFT_OUT, item, item->left_out);
    else if (item->claim.is_left_out && row && (item->optional || !sync_is_native(self->sync)))
        report_item(self, SCHEMA_LEFT_OUT, item, strchr(row->fields.note, ':') + 2);
    else if (item->optional && item->kind != ITEM_OWNER)
        report_item(self, SCHEMA_LEFT_OUT, item, NULL);
    else if (!item->optional)
        report_item(self, item->twin ? SCHEMA_DIFFERING : SCHEMA_MISSING, item,
                    item->kind == ITEM_CONTENTS && item->twin ? "the source has refreshed it"
                                                              : NULL);
}

/* Some facets take away: a disabled trigger or a revoked privilege is something that is lacking. */
static void
judge_found(const struct comparing *self, const struct schema_item *item)
{
    if (item->twin || item->renamed || !item->is_managed || item_is(item, IS_COSMETIC) ||
        item_holds_rows(item) || item->kind == ITEM_NOT_NULL ||
        is_on_single(self->sync->found, item) ||
        (item->class == CLASS_SCHEMA && item->id < 16384) ||
        sync_is_of_shared_schema(self->sync, item))
        return;
    /* From 15 on, a sequence becomes unlogged with its table. */
    if (item->kind == ITEM_PERSISTENCE && item->of->item->kind != ITEM_TABLE)
        return;
    if (item->kind == ITEM_FIRING &&
        (is_suspended(self, "trigger", item->id) || is_suspended(self, "rule", item->id)))
        report_item(self, SCHEMA_SUSPENDED_NOW, item, NULL);
    else if (item->kind == ITEM_FIRING)
        report_item(self, SCHEMA_DIFFERING, item,
                    "one that a killed node has disabled is enabled by its next run");
    else if (item->kind == ITEM_REVOCATION || item->kind == ITEM_PERSISTENCE)
        report_item(self, item->optional ? SCHEMA_EXTRA : SCHEMA_DIFFERING, item,
                    "only on the target");
    else if (item->claim.is_ours && !sync_find_hindrance(self->sync, item))
        report_item(self, SCHEMA_DIFFERING, item,
                    rules_hide(self->sync->settings->rules)
                        ? "the source has dropped it, or the rules leave it out"
                        : "the source has dropped it");
    else
        report_item(self, SCHEMA_EXTRA, item, NULL);
}

static void
report_data(void *context, const char *what)
{
    const struct comparing *self = context;
    self->report(self->context, SCHEMA_DIFFERING, what);
}

static enum wc_status
compare_objects(struct comparing *self, struct wc_error *err)
{
    struct schema_sync *sync = self->sync;
    WC_TRY(sync_await_source(sync, err));
    WC_TRY(sync_read_target(sync, err));
    if (self->is_fed && sync->node >= 0)
        WC_TRY(schema_record_load(&self->suspended, err));
    if (sync->node >= 0)
        WC_TRY(sync_load_record(sync, err));
    sync_match(sync, NULL);
    WC_TRY(sync_judge(sync, err));
    EACH_ITEM (item, sync->wanted)
        judge_wanted(self, item);
    for (size_t i = 0; i < sync->read->withheld.count; i++)
        self->report(self->context, SCHEMA_LEFT_OUT, sync->read->withheld.items[i]);
    /* With a selection, the target's other objects are not the source's business. */
    bool lists_extras = sync->settings->tables.count == 0 && !sync->settings->target_schema &&
                        !rules_have(sync->settings->rules, RULE_RENAME);
    EACH_ITEM (item, sync->found)
        if (lists_extras || item->rel || item_is(item, IS_FACET) || item->claim.is_ours)
            judge_found(self, item);
    return WC_OK;
}

enum wc_status
sync_compare(struct schema_sync *sync, bool copies_all, bool is_fed, schema_finding_fn report,
             void *context, struct wc_error *err)
{
    struct comparing self = {
        sync, report, context, is_fed, {sync->target, sync->node, .part = SCHEMA_SUSPENDED}};
    const struct difference_sink differences = {report_data, &self};
    const struct levelling levelling = {sync, copies_all, .differences = &differences};
    WC_TRY(sync_look_for_loop(sync, err));
    enum wc_status status = copies_all ? compare_objects(&self, err) : WC_OK;
    schema_record_release(&self.suspended);
    WC_TRY(status);
    if (!sync->settings->copy.rows)
        return WC_OK;
    /* Each side of a loop has numbers of its own. */
    if (!sync->is_in_loop)
        WC_TRY(level_sequences(&levelling, err));
    if (sync->troubles.count > 0)
        return wc_fail(err, WC_FAILED, "%s", sync->troubles.items[0]);
    WC_TRY(level_tables(&levelling, false, err));
    return level_large_objects(&levelling, err);
}
