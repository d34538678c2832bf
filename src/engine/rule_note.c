/* The note has the source's id on its first line, and then the text of the rules. */
#include "rule_note.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "destination.h"
#include "model/rules/pins.h"
#include "state/database.h"
#include "state/position_table.h"
#include "state/state.h"

struct search {
    struct rule_home home;
    char *text;
    int64_t found_node;
    int64_t rival_node; /* with other rules; else -1 */
};

static void
take_note(void *context, const struct position_row *row)
{
    struct search *self = context;
    size_t id_len = strcspn(row->cursor, "\n");
    const char *text = row->cursor + id_len + (row->cursor[id_len] != 0);
    if (strcmp(row->part, RULES_PART) != 0 ||
        (self->home.node < 0 && (strlen(self->home.source_id) != id_len ||
                                 strncmp(row->cursor, self->home.source_id, id_len) != 0)))
        return;
    if (!self->text) {
        self->text = wc_strdup(text);
        self->found_node = row->node;
    } else if (!rules_texts_agree(text, self->text)) {
        self->rival_node = row->node;
    }
}

enum wc_status
rules_read_note(struct rule_home home, char **out, struct wc_error *err)
{
    struct search search = {home, .rival_node = -1};
    enum wc_status status =
        home.db ? position_table_each(home.db, home.node, take_note, &search, err) : WC_OK;
    *out = search.text;
    if (status != WC_OK || search.rival_node < 0)
        return status;
    return wc_fail(err, WC_FAILED,
                   "nodes %" PRId64 " and %" PRId64 " feed the target under different "
                   "rules; give one of them as --node",
                   search.found_node, search.rival_node);
}

static enum wc_status
open_database(const struct settings *settings, struct db **out, struct wc_error *err)
{
    return settings->destination->is_database
               ? db_open("target", settings->target, settings, out, err)
               : state_open(settings, out, err);
}

enum wc_status
rules_open_home(const struct settings *settings, const struct source_id *source_id,
                struct rule_home *out, struct wc_error *err)
{
    *out = (struct rule_home){NULL, source_id_node(source_id, settings), source_id->database};
    return open_database(settings, &out->db, err);
}

enum wc_status
rules_read_pins(const struct settings *settings, struct rule_home home, struct wc_error *err)
{
    struct search search = {home, .rival_node = -1};
    enum wc_status status = position_table_each(home.db, home.node, take_note, &search, err);
    if (status == WC_OK && search.text)
        status = rules_recall_pins(settings->rules, search.text, err);
    free(search.text);
    return status;
}

/* The processes of a Kafka group share a node, and each has seen only some of its renames. */
static enum wc_status
merge_note(const struct settings *settings, struct rule_home home, struct wc_error *err)
{
    WC_TRY(db_begin(home.db, err));
    if (settings->source_traits.stages_changes) {
        WC_TRY(position_table_lock_note(home.db, home.node, RULES_PART, err));
        WC_TRY(rules_read_pins(settings, home, err));
    }
    char *text = rules_to_text(settings->rules), *note = wc_format("%s\n%s", home.source_id, text);
    enum wc_status status =
        position_table_replace_note(home.db, home.node, RULES_PART, *text ? note : NULL, err);
    free(note);
    free(text);
    return status;
}

static enum wc_status
write_note(const struct settings *settings, struct rule_home home, struct wc_error *err)
{
    size_t pins = pins_added(settings->rules->pins);
    WC_TRY(position_table_create(home.db, err));
    enum wc_status status = db_conclude(home.db, merge_note(settings, home, err), err);
    if (status == WC_REJECTED) /* another process has just made the row */
        status = db_conclude(home.db, merge_note(settings, home, err), err);
    if (status == WC_OK)
        settings->rules->stored_pins = pins;
    return status;
}

enum wc_status
rules_store(const struct settings *settings, struct rule_home home, struct wc_error *err)
{
    struct rules *rules = settings->rules;
    if (home.db && (rules->count > 0 || rules->former)) {
        WC_TRY(write_note(settings, home, err));
        rules->node = home.node;
        text_replace(&rules->source_id, home.source_id);
    }
    rules_forget_former(rules);
    return WC_OK;
}

enum wc_status
rules_store_for(const struct settings *settings, const struct source_id *source_id,
                struct wc_error *err)
{
    struct rule_home home;
    if (settings->rules->count == 0 && !settings->rules->former)
        return WC_OK;
    WC_TRY(rules_open_home(settings, source_id, &home, err));
    bool is_in_source = !settings->destination->is_database && !settings->state && db_pg(home.db);
    enum wc_status status = is_in_source ? state_check(db_pg(home.db), false, err) : WC_OK;
    if (status == WC_OK)
        status = rules_store(settings, home, err);
    db_close(home.db);
    if (status == WC_OK || status == WC_RETRY || settings->destination->is_database)
        return status;
    wc_context(err, "cannot store the node's rules");
    return wc_remedy(err, "name another place for them with --state, such as sqlite:FILE");
}

bool
rules_have_unstored_pins(const struct rules *rules)
{
    return rules->source_id && rules->stored_pins != pins_added(rules->pins);
}

enum wc_status
rules_store_pins(const struct settings *settings, struct wc_error *err)
{
    struct rules *rules = settings->rules;
    if (!rules_have_unstored_pins(rules))
        return WC_OK;
    struct rule_home home = {.node = rules->node, .source_id = rules->source_id};
    WC_TRY(open_database(settings, &home.db, err));
    enum wc_status status = write_note(settings, home, err);
    db_close(home.db);
    return status;
}

enum wc_status
rules_read_renames(struct db *db, int64_t node, struct rules **out, struct wc_error *err)
{
    struct search search = {{db, node, ""}, .rival_node = -1};
    enum wc_status status = position_table_each(db, node, take_note, &search, err);
    *out = NULL;
    if (status == WC_OK && search.text)
        status = rules_recall_renames(search.text, out, err);
    free(search.text);
    return status;
}
