#include "memory.h"

#include <stdlib.h>

#include "check.h"
#include "engine/copy/moves.h"
#include "engine/destination.h"

/* Its destination may be a new one, or one that the node had left before its rules changed. */
static enum wc_status
refuse_loss(const struct settings *settings, struct rule_home home, struct wc_error *err)
{
    struct rules *rules = settings->rules;
    char *text;
    enum wc_status status = rules_read_latest(settings, home, &text, err);
    rules->has_latest = text && *text;
    if (status == WC_OK && text)
        status = rules_succeed(rules, text, err);
    free(text);
    return status;
}

static enum wc_status
recall(const struct settings *settings, struct rule_home home, struct wc_error *err)
{
    char *text;
    if (home.db && settings->destination->is_database && !settings->command->compares_target &&
        !settings->peek)
        WC_TRY(moves_finish(home, err));
    enum wc_status status = rules_read_note(home, &text, err);
    if (status == WC_OK)
        status = rules_recall(settings->rules, text ? text : "", err);
    settings->rules->has_note = text;
    free(text);
    WC_TRY(status);
    return home.db && !settings->command->compares_target ? refuse_loss(settings, home, err)
                                                          : WC_OK;
}

enum wc_status
rules_load(const struct settings *settings, struct rule_home home, struct wc_error *err)
{
    struct rules *rules = settings->rules;
    if (!rules->is_recalled)
        WC_TRY(recall(settings, home, err));
    if (!rules->is_checked)
        WC_TRY(rules_check(settings, err));
    rules->is_checked = true;
    return WC_OK;
}

enum wc_status
rules_load_as_stored(const struct settings *settings, struct rule_home home, struct wc_error *err)
{
    struct rules *rules = settings->rules;
    bool is_first = !rules->is_recalled;
    if (is_first)
        WC_TRY(recall(settings, home, err));
    if (is_first && rules->has_note && rules->former)
        return wc_fail(err, WC_FAILED,
                       "the target's rows are under other rules or another key than these; leave "
                       "out --exclude-column, --mask, --where and --rename, which it remembers, "
                       "and give the node's key");
    rules_forget_former(rules);
    return rules_load(settings, home, err);
}

enum wc_status
rules_load_for(const struct settings *settings, const struct source_id *source_id,
               struct wc_error *err)
{
    struct rule_home home;
    if (settings->rules->is_recalled && settings->rules->is_checked)
        return WC_OK;
    WC_TRY(rules_open_home(settings, source_id, &home, err));
    enum wc_status status = settings->rules->is_recalled ? WC_OK : recall(settings, home, err);
    db_close(home.db);
    if (status == WC_FAILED && !settings->destination->is_database && !settings->state)
        return wc_remedy(err,
                         "a node's rules are read from there, unless --state names another place");
    WC_TRY(status);
    return rules_load(settings, (struct rule_home){0}, err);
}
