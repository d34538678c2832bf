/* Runs a source: sessions, each from the stored position, until one ends for good. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/position.h"
#include "engine/copy/copy.h"
#include "engine/destination.h"
#include "engine/patterns.h"
#include "engine/sessions.h"
#include "feed.h"

struct follower {
    struct sessions sessions;
    struct following following;
};

/* An address may lead elsewhere after a failover, so each session checks the target. */
static enum wc_status
check_both_ends(const struct sessions *sessions, struct wc_error *err)
{
    const struct settings *settings = sessions->settings;
    if (!settings->source_traits.follows_fetch)
        return sessions->started ? WC_OK : patterns_check_target(settings, err);
    if (!sessions->started)
        WC_TRY(patterns_check_source(settings, NULL, err));
    if (!settings->destination->is_database)
        return WC_OK;
    struct db *target;
    WC_TRY(db_open("target", settings->target, settings, &target, err));
    enum wc_status status = copy_refuse_own_source(settings, target, err);
    db_close(target);
    return status;
}

static enum wc_status
run_session(struct sessions *sessions, struct wc_error *err)
{
    struct follower *follower = (struct follower *)sessions;
    struct source *source;
    WC_TRY(follower->following.type->open(sessions->settings, sessions->status, &source, err));
    struct feed feed = {
        .following = &follower->following,
        .source = source,
        .node = source_id_node(&source->source_id, sessions->settings),
    };
    sessions->status->node = feed.node;
    if (check_both_ends(sessions, err) != WC_OK) {
        source->close(source);
        return err->status;
    }
    enum wc_status status = feed_open(&feed, err);
    if (status == WC_OK) {
        const char *destination = feed.source_position.destination.path;
        log_write(sessions->settings->until ? LOG_DEBUG : LOG_INFO,
                  "node %" PRId64 " delivers %s to %s", feed.node, source->source_id.database,
                  destination[0] ? destination : "stdout");
        sessions->reached = sessions->started = true;
        if (source->is_postgresql)
            sessions->delivered = source->source_id;
        sessions->status->connected = true;
        status = feed_conclude(&feed, source->read(source, &feed, err), err);
        sessions->status->connected = false;
    }
    feed_close(&feed);
    source->close(source);
    return status;
}

static enum wc_status
follow(struct follower *follower, struct wc_error *err)
{
    const struct settings *settings = follower->following.settings;
    WC_TRY(destination_choose_format(settings, &follower->following.choice, err));
    for (size_t i = 0; i < settings->skip_lsns.count; i++)
        if (!lsn_parse(settings->skip_lsns.items[i], &follower->following.skip_lsns[i]))
            return wc_fail(err, WC_USAGE,
                           "--skip-lsn '%s' is not an LSN; give the one that the error shows, such "
                           "as 0/16B3748",
                           settings->skip_lsns.items[i]);
    return sessions_run(&follower->sessions, err);
}

enum wc_status
source_follow(const struct settings *settings, struct status *status,
              const struct source_type *type, struct wc_error *err)
{
    struct follower follower = {
        .sessions = {.settings = settings, .status = status, .run_one = run_session},
        .following = {.settings = settings, .status = status, .type = type},
    };
    follower.following.skip_lsns = wc_alloc((settings->skip_lsns.count + 1) * sizeof(uint64_t));
    enum wc_status result = follow(&follower, err);
    free(follower.following.skip_lsns);
    return result;
}
