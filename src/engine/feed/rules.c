#include "rules.h"

#include "engine/copy/moves.h"
#include "engine/destination.h"
#include "engine/rules/unproven.h"
#include "feed.h"
#include "state/database.h"
#include "state/position_table.h"

static void
note_row(void *has_row, const struct position_row *row)
{
    (void)row;
    *(bool *)has_row = true;
}

/* A slot's changes may go to a SQL target, though its copy went to a file and left the rules in the
 * state. */
enum wc_status
feed_load_rules(struct feed *feed, struct wc_error *err)
{
    const struct settings *settings = feed->following->settings;
    const struct source_id *source_id = &feed->source->source_id;
    if (!feed->source->starts_at_copy || !settings->destination->is_database ||
        settings->rules->is_recalled)
        return rules_load_for(settings, source_id, err);
    struct rule_home home;
    bool knows_node = false;
    WC_TRY(rules_open_home(settings, source_id, &home, err));
    enum wc_status status = position_table_each(home.db, home.node, note_row, &knows_node, err);
    if (status == WC_OK && !knows_node) {
        db_close(home.db);
        WC_TRY(state_open(settings, &home.db, err));
    }
    if (status == WC_OK)
        status = rules_load(settings, home, err);
    db_close(home.db);
    return status;
}

enum wc_status
feed_start_rules(struct feed *feed, struct wc_error *err)
{
    const struct settings *settings = feed->following->settings;
    const struct source_id *source_id = &feed->source->source_id;
    struct rule_home home;
    if (settings->rules->former && settings->source_traits.follows_fetch)
        return WC_OK;
    if (settings->rules->former) {
        WC_TRY(rules_open_home(settings, source_id, &home, err));
        enum wc_status status = rules_refuse_change(settings, home, err);
        db_close(home.db);
        WC_TRY(status);
    }
    return rules_store_for(settings, source_id, err);
}

/* Each of these flushes first, since a target with one writer must have ended its transaction. */

enum wc_status
feed_move_tables(struct feed *feed, const struct table_names *tables, struct wc_error *err)
{
    const struct settings *settings = feed->following->settings;
    struct rule_home home;
    WC_TRY(feed_flush(feed, err));
    WC_TRY(rules_open_home(settings, &feed->source->source_id, &home, err));
    enum wc_status status = moves_make(settings, home, tables, err);
    db_close(home.db);
    return status;
}

enum wc_status
feed_store_rules(struct feed *feed, struct wc_error *err)
{
    WC_TRY(feed_flush(feed, err));
    return rules_store_for(feed->following->settings, &feed->source->source_id, err);
}

enum wc_status
feed_store_pins(struct feed *feed, struct wc_error *err)
{
    const struct settings *settings = feed->following->settings;
    if (!rules_have_unstored_pins(settings->rules))
        return WC_OK;
    WC_TRY(feed_flush(feed, err));
    enum wc_status status = rules_store_pins(settings, err);
    feed->failed |= status != WC_OK;
    return status;
}

enum wc_status
feed_share_pins(struct feed *feed, struct wc_error *err)
{
    const struct settings *settings = feed->following->settings;
    struct rule_home home;
    if (!settings->source_traits.stages_changes || !rules_hide(settings->rules))
        return WC_OK;
    WC_TRY(rules_open_home(settings, &feed->source->source_id, &home, err));
    enum wc_status status = rules_read_pins(settings, home, err);
    db_close(home.db);
    return status;
}

bool
alters_only_excluded(const struct change *change)
{
    bool has_excluded = false;
    for (size_t i = 0; i < change->shape_count && change->flags & CHANGE_PARTIAL; i++) {
        const struct shape *shape = change->shapes[i];
        for (size_t at = 0; shape && at < shape->def.column_count; at++) {
            if (ruling_hiding(shape->ruling, at) != EXCLUDED)
                return false;
            has_excluded = true;
        }
    }
    return has_excluded;
}
