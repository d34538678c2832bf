/* The note has the source's id on its first line, and then the text of the rules. */
#include "memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "check.h"
#include "engine/destination.h"
#include "model/rules/pins.h"
#include "moves.h"
#include "state/database.h"
#include "state/position_table.h"

struct search {
    struct rule_home home;
    char *text;
    int64_t found_node;
    int64_t rival_node; /* with other rules; else -1 */
};

/* Pins come last, and differ between nodes. */
static size_t
length_without_pins(const char *text)
{
    const char *pins = strstr(text, "\npin\t");
    return pins ? (size_t)(pins + 1 - text) : strlen(text);
}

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
    } else if (length_without_pins(text) != length_without_pins(self->text) ||
               strncmp(text, self->text, length_without_pins(text)) != 0) {
        self->rival_node = row->node;
    }
}

static enum wc_status
recall(const struct settings *settings, struct rule_home home, bool *has_note, struct wc_error *err)
{
    struct search search = {home, .rival_node = -1};
    if (home.db && settings->destination->is_database && !settings->command->compares_target &&
        !settings->peek)
        WC_TRY(moves_finish(home, err));
    enum wc_status status =
        home.db ? position_table_each(home.db, home.node, take_note, &search, err) : WC_OK;
    if (status == WC_OK && search.rival_node >= 0)
        status = wc_fail(err, WC_FAILED,
                         "nodes %" PRId64 " and %" PRId64 " feed the target under different "
                         "rules; give one of them as --node",
                         search.found_node, search.rival_node);
    if (status == WC_OK)
        status = rules_recall(settings->rules, search.text ? search.text : "", err);
    *has_note = search.text;
    free(search.text);
    return status;
}

enum wc_status
rules_load(const struct settings *settings, struct rule_home home, struct wc_error *err)
{
    struct rules *rules = settings->rules;
    bool has_note;
    if (!rules->is_recalled)
        WC_TRY(recall(settings, home, &has_note, err));
    if (!rules->is_checked)
        WC_TRY(rules_check(settings, err));
    rules->is_checked = true;
    return WC_OK;
}

enum wc_status
rules_load_as_stored(const struct settings *settings, struct rule_home home, struct wc_error *err)
{
    struct rules *rules = settings->rules;
    bool has_note = false;
    if (!rules->is_recalled)
        WC_TRY(recall(settings, home, &has_note, err));
    if (has_note && rules->former)
        return wc_fail(err, WC_FAILED,
                       "the target's rows are under other rules or another key than these; leave "
                       "out --exclude-column, --mask, --where and --rename, which it remembers, "
                       "and give the node's key");
    rules_forget_former(rules);
    return rules_load(settings, home, err);
}

static enum wc_status
write_note(struct rules *rules, struct rule_home home, struct wc_error *err)
{
    size_t pins = pins_added(rules->pins);
    char *text = rules_to_text(rules), *note = wc_format("%s\n%s", home.source_id, text);
    enum wc_status status = position_table_create(home.db, err);
    if (status == WC_OK && (status = db_begin(home.db, err)) == WC_OK)
        status = db_conclude(
            home.db,
            position_table_replace_note(home.db, home.node, RULES_PART, *text ? note : NULL, err),
            err);
    rules->stored_pins = status == WC_OK ? pins : rules->stored_pins;
    free(note);
    free(text);
    return status;
}

enum wc_status
rules_store(const struct settings *settings, struct rule_home home, struct wc_error *err)
{
    struct rules *rules = settings->rules;
    if (home.db && (rules->count > 0 || rules->former)) {
        WC_TRY(write_note(rules, home, err));
        rules->node = home.node;
        text_replace(&rules->source_id, home.source_id);
    }
    rules_forget_former(rules);
    return WC_OK;
}

enum wc_status
rules_store_pins(const struct settings *settings, struct wc_error *err)
{
    struct rules *rules = settings->rules;
    if (!rules->source_id || rules->stored_pins == pins_added(rules->pins))
        return WC_OK;
    struct rule_home home = {.node = rules->node, .source_id = rules->source_id};
    WC_TRY(settings->destination->is_database
               ? db_open("target", settings->target, settings, &home.db, err)
               : state_open(settings, &home.db, err));
    enum wc_status status = write_note(rules, home, err);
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
