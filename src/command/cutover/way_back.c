/* The flags of the fallback node under --rename, by which the target's names become the source's.
 */
#include <stdlib.h>

#include "cutover.h"
#include "engine/copy/copy.h"
#include "engine/rule_note.h"
#include "model/rules/rename.h"
#include "model/selection.h"
#include "state/position_table.h"

struct reversal {
    const struct cutover *cutover;
    struct rules *forward;
    struct rules *backward;
    struct copy_view *view;
    bool shares_target;
    bool is_for_run; /* as init takes no rules */
};

static void
note_other_node(void *context, const struct position_row *row)
{
    struct reversal *self = context;
    self->shares_target |= row->node != self->cutover->node->id && row->node >= 0;
}

static void
add_flag(struct string_list *words, const char *flag, const char *value)
{
    char *word = wc_format("--%s=%s", flag, value);
    if (!string_list_has(words, word))
        string_list_add(words, word);
    free(word);
}

/* A rule whose tables are gone is left out, as the new node would refuse it. */
static enum wc_status
reverse_rules(struct reversal *self, struct string_list *words, struct wc_error *err)
{
    struct settings given = {0};
    enum wc_status status = WC_OK;
    for (size_t i = 0; i < self->view->table_count; i++) {
        const struct table_def *def = self->view->tables[i].def;
        rules_name_otherwise(self->forward, NULL, def->schema, def->name);
        for (size_t up = 0; up < def->ancestor_count; up++)
            rules_name_otherwise(self->forward, NULL, def->ancestors[up].schema,
                                 def->ancestors[up].name);
    }
    for (size_t i = 0; i < self->forward->count && status == WC_OK; i++) {
        const struct rule *rule = &self->forward->items[i];
        if (!rule->has_matched)
            continue;
        char *reversed = rename_reversed(rule);
        if (reversed) {
            string_list_add(&given.rule_flags.renames, reversed);
            if (self->is_for_run)
                add_flag(words, "rename", reversed);
        } else {
            status = wc_fail(err, WC_FAILED, "--rename '%s' drops a part of a name", rule->text);
        }
        free(reversed);
    }
    if (status == WC_OK)
        status = rules_new(&given, &self->backward, err);
    string_list_free(&given.rule_flags.renames);
    return status;
}

/* With selects, words also gets the flag that selects the table on the target. */
static enum wc_status
bring_back(const struct reversal *self, const char *schema, const char *name, bool selects,
           struct string_list *words, struct wc_error *err)
{
    struct renamed there = {0}, back = {0};
    struct place at = {schema, name};
    if (rules_rename(self->forward, schema, name, &there))
        at = (struct place){there.schema, there.name};
    if (selects) {
        char *pattern = pattern_of_table(at.schema, at.name);
        add_flag(words, "table", pattern);
        free(pattern);
    }
    if (rules_rename(self->backward, at.schema, at.name, &back))
        at = (struct place){back.schema, back.name};
    enum wc_status status = WC_OK;
    if (strcmp(at.schema, schema) != 0 || strcmp(at.name, name) != 0)
        status = wc_fail(err, WC_FAILED, "%s.%s would come back as %s.%s", schema, name, at.schema,
                         at.name);
    renamed_release(&there);
    renamed_release(&back);
    return status;
}

/* The node's patterns are of the source's names, and other nodes' tables must stay out. */
static enum wc_status
put_flags(struct reversal *self, struct string_list *words, struct wc_error *err)
{
    bool takes_all = selection_takes_all(self->cutover->settings);
    bool selects = self->shares_target || !takes_all;
    WC_TRY(reverse_rules(self, words, err));
    for (size_t i = 0; i < self->view->table_count; i++) {
        const struct table_def *def = self->view->tables[i].def;
        bool by_parent = takes_all && def->ancestor_count > 0;
        WC_TRY(bring_back(self, def->schema, def->name, selects && !by_parent, words, err));
        for (size_t up = 0; up < def->ancestor_count; up++)
            WC_TRY(bring_back(self, def->ancestors[up].schema, def->ancestors[up].name,
                              selects && by_parent, words, err));
    }
    return WC_OK;
}

enum wc_status
way_back_put_flags(const struct cutover *cutover, bool is_for_run, struct string_list *words,
                   bool *renames, struct wc_error *err)
{
    struct reversal self = {.cutover = cutover, .is_for_run = is_for_run};
    struct pg_view_config config = {.only_looks = true, .only_names = true};
    enum wc_status status =
        rules_read_renames(cutover->target, cutover->node->id, &self.forward, err);
    *renames = rules_have(self.forward, RULE_RENAME);
    if (status == WC_OK && *renames)
        status = position_table_each(cutover->target, -1, note_other_node, &self, err);
    if (status == WC_OK && *renames &&
        (status = pg_view_open_as(cutover->settings, &config, &self.view, err)) == WC_OK) {
        if ((status = put_flags(&self, words, err)) != WC_OK) {
            wc_context(err, "--fallback-node cannot map the target's names back");
            wc_remedy(err, "leave it out, or first run the node with a --rename that has the "
                           "schema and each * on both sides");
        }
        self.view->close(self.view);
    }
    rules_free(self.forward);
    rules_free(self.backward);
    return status;
}
