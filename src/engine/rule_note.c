/* The note has the source's id on its first line, and then the text of the rules. */
#include "rule_note.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "destination.h"
#include "model/own_tables.h"
#include "model/rules/pins.h"
#include "state/database.h"
#include "state/position_table.h"
#include "state/state.h"

struct rule_home
rule_home_at(struct db *db, int64_t node, const struct source_id *source_id)
{
    return (struct rule_home){db, node, source_id->database,
                              source_id_is_postgresql(source_id) && source_id->reader[0]};
}

struct search {
    struct rule_home home;
    char *text;
    int64_t found_node;
    int64_t rival_node; /* with other rules; else -1 */
    bool is_latest;
};

static void
take_note(void *context, const struct position_row *row)
{
    struct search *self = context;
    size_t id_len = strcspn(row->cursor, "\n");
    const char *text = row->cursor + id_len + (row->cursor[id_len] != 0);
    if (strcmp(row->part, self->is_latest ? LATEST_RULES_PART : RULES_PART) != 0 ||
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

static bool
has_slot(const struct settings *settings, struct rule_home home)
{
    return home.has_slot || settings->logical.replication_slot_name;
}

static bool
reaches_source(const struct settings *settings)
{
    return settings->source || !only_imports(&settings->logical);
}

/* The other commands have their position at the destination, so another one is another node. */
static bool
may_move(const struct settings *settings, struct rule_home home)
{
    if (!settings->state && !reaches_source(settings))
        return false;
    return has_slot(settings, home) || settings->source_traits.can_recopy ||
           (settings->node >= 0 && strcmp(settings->command->name, "fetch") == 0);
}

static enum wc_status
search_latest(const struct settings *settings, const char *dsn, struct search *search,
              struct wc_error *err)
{
    struct db *db = NULL;
    enum wc_status status = db_open("state", dsn, settings, &db, err);
    if (status == WC_OK)
        status = position_table_each(db, search->home.node, take_note, search, err);
    db_close(db);
    /* A source may have that table as another node's target, and not let this role read it. */
    return status == WC_FAILED && dsn == settings->source ? WC_OK : status;
}

enum wc_status
rules_read_latest(const struct settings *settings, struct rule_home home, char **out,
                  struct wc_error *err)
{
    struct search search = {home, .rival_node = -1, .is_latest = true};
    enum wc_status status = may_move(settings, home)
                                ? search_latest(settings, state_dsn(settings), &search, err)
                                : WC_OK;
    /* A slot's earlier destination may have needed no --state. */
    if (status == WC_OK && !search.text && has_slot(settings, home) && settings->state &&
        reaches_source(settings))
        status = search_latest(settings, settings->source, &search, err);
    *out = search.text;
    return status;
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
    *out = rule_home_at(NULL, source_id_node(source_id, settings), source_id);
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
check_state(const struct settings *settings, struct db *state, struct wc_error *err)
{
    return !settings->state && db_pg(state) ? state_check(db_pg(state), false, err) : WC_OK;
}

static enum wc_status
advise_state(enum wc_status status, struct wc_error *err)
{
    if (status == WC_OK || status == WC_RETRY)
        return status;
    wc_context(err, "cannot store the node's rules");
    return wc_remedy(err, "name another place for them with --state, such as sqlite:FILE");
}

/* Rules that have ended leave a note too, which hides one that is left on the source. */
static enum wc_status
write_latest(const struct settings *settings, struct db *state, struct rule_home home,
             struct wc_error *err)
{
    /* A number that is only the target's must not need a source that can be written. */
    bool has_nodes = false;
    if (!has_slot(settings, home) && db_pg(state))
        WC_TRY(state_has_table(db_pg(state), CAPTURE_TABLE, &has_nodes, err));
    if (!has_slot(settings, home) && !has_nodes)
        return WC_OK;
    WC_TRY(check_state(settings, state, err));
    WC_TRY(position_table_create(state, err));
    char *text = rules_to_text(settings->rules), *note = wc_format("%s\n%s", home.source_id, text);
    enum wc_status status = position_table_note(state, home.node, LATEST_RULES_PART, note, err);
    free(note);
    free(text);
    return status;
}

enum wc_status
rules_store_latest(const struct settings *settings, struct rule_home home, struct wc_error *err)
{
    struct db *state = NULL;
    if (!may_move(settings, home) || !rules_need_note(settings->rules))
        return WC_OK;
    enum wc_status status = state_open(settings, &state, err);
    if (status == WC_OK)
        status = write_latest(settings, state, home, err);
    db_close(state);
    return advise_state(status, err);
}

bool
rules_need_note(const struct rules *rules)
{
    return rules->count > 0 || rules->former || rules->has_latest;
}

static enum wc_status
write_note(const struct settings *settings, struct rule_home home, struct wc_error *err)
{
    size_t pins = pins_added(settings->rules->pins);
    WC_TRY(rules_store_latest(settings, home, err));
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
    if (home.db && rules_need_note(rules)) {
        WC_TRY(write_note(settings, home, err));
        rules->node = home.node;
        rules->has_slot = home.has_slot;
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
    if (!rules_need_note(settings->rules))
        return WC_OK;
    WC_TRY(rules_open_home(settings, source_id, &home, err));
    enum wc_status status = settings->destination->is_database
                                ? WC_OK
                                : advise_state(check_state(settings, home.db, err), err);
    if (status == WC_OK)
        status = rules_store(settings, home, err);
    db_close(home.db);
    return status;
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
    struct rule_home home = {NULL, rules->node, rules->source_id, rules->has_slot};
    WC_TRY(open_database(settings, &home.db, err));
    enum wc_status status = write_note(settings, home, err);
    db_close(home.db);
    return status;
}

enum wc_status
rules_read_renames(struct db *db, int64_t node, struct rules **out, struct wc_error *err)
{
    struct search search = {{db, node, .source_id = ""}, .rival_node = -1};
    enum wc_status status = position_table_each(db, node, take_note, &search, err);
    *out = NULL;
    if (status == WC_OK && search.text)
        status = rules_recall_renames(search.text, out, err);
    free(search.text);
    return status;
}
