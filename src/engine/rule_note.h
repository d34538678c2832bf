/*
 * A node remembers its rules and their pins in a note of bus_push_position: on its SQL target, or
 * else in the state. So a start without the flags cannot give away what they hid.
 *
 * A node of run and a slot can go on to another destination, which lacks that note. So the state
 * also has a copy of their latest one.
 */
#ifndef WALCAP_ENGINE_RULE_NOTE_H
#define WALCAP_ENGINE_RULE_NOTE_H

#include "model/rules/rules.h"
#include "model/source_id.h"
#include "sql/db.h"

/* Where a node's note is. db is NULL for a node that stores nothing. */
struct rule_home {
    struct db *db;
    int64_t node;
    const char *source_id;
    bool has_slot; /* a logical one */
};

struct rule_home rule_home_at(struct db *db, int64_t node, const struct source_id *source_id);

/*
 * The text of the rules, or NULL; free it in any case. For node -1, that of all nodes that read the
 * source, which must agree.
 */
WC_MUST_CHECK enum wc_status rules_read_note(struct rule_home home, char **out,
                                             struct wc_error *err);

/* The same of the state's copy. */
WC_MUST_CHECK enum wc_status rules_read_latest(const struct settings *settings,
                                               struct rule_home home, char **out,
                                               struct wc_error *err);

/* Whether there is anything to store, or to end. */
bool rules_need_note(const struct rules *rules);

/* Stores only the state's copy, for rules that no destination has yet. home needs no db. */
WC_MUST_CHECK enum wc_status rules_store_latest(const struct settings *settings,
                                                struct rule_home home, struct wc_error *err);

/* Outside a transaction, once the destination is sure to get all its rows under these rules. */
WC_MUST_CHECK enum wc_status rules_store(const struct settings *settings, struct rule_home home,
                                         struct wc_error *err);

/*
 * Before a position is stored: stores the pins that the stream has added since rules_store, if any,
 * on a connection of its own.
 */
WC_MUST_CHECK enum wc_status rules_store_pins(const struct settings *settings,
                                              struct wc_error *err);

bool rules_have_unstored_pins(const struct rules *rules);

/* Takes the pins that other processes of the node have stored. */
WC_MUST_CHECK enum wc_status rules_read_pins(const struct settings *settings, struct rule_home home,
                                             struct wc_error *err);

/* Connects to the home of the node that reads that source. The caller closes its db. */
WC_MUST_CHECK enum wc_status rules_open_home(const struct settings *settings,
                                             const struct source_id *source_id,
                                             struct rule_home *out, struct wc_error *err);

/* As rules_store, on such a connection. */
WC_MUST_CHECK enum wc_status rules_store_for(const struct settings *settings,
                                             const struct source_id *source_id,
                                             struct wc_error *err);

/* Only the --rename that a node remembers in db. *out may be NULL; free it in any case. */
WC_MUST_CHECK enum wc_status rules_read_renames(struct db *db, int64_t node, struct rules **out,
                                                struct wc_error *err);

#endif
