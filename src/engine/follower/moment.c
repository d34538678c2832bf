/* Takes a snapshot of the source that the stream can be brought to. */
#include <poll.h>

#include "base/clock.h"
#include "internal.h"

enum { PATIENCE_MS = 10000 };

void
moment_release(struct moment_taken *moment)
{
    pg_close(&moment->pg);
    snapshot_release(&moment->snapshot);
}

enum wc_status
moment_take(struct schema_follower *self, struct moment_taken *moment, struct wc_error *err)
{
    struct server server;
    uint64_t present;
    WC_TRY(follower_read_present(self, &present, err));
    WC_TRY(pg_connect_beside(&moment->pg, db_pg(self->sync.source), self->config.settings->source,
                             err));
    WC_TRY(server_describe(&moment->pg, &server, err));
    if (server.standby && server.version->number < 100000)
        return wc_fail(err, WC_FAILED,
                       "a standby shares no snapshot before PostgreSQL 10; let the node read the "
                       "primary, or stop it first");
    WC_TRY(follower_await_watch(self, WATCH_SHAPES, present, err));
    WC_TRY(follower_hold(self, present, err));
    for (int64_t deadline = clock_ms() + PATIENCE_MS; clock_ms() < deadline; poll(NULL, 0, 1)) {
        struct wc_buf text = {0};
        bool usable;
        enum wc_status status = pg_try_snapshot(&moment->pg, &server, &moment->snapshot,
                                                moment->exported, &text, &usable, err);
        wc_buf_free(&text);
        WC_TRY(status);
        if (usable && !pause_is_past(self->config.pause, &moment->snapshot))
            return follower_read_present(self, &present, err);
        WC_TRY(pg_query(&moment->pg, "ROLLBACK", NULL, NULL, err));
        WC_TRY(follower_tick(self, err));
    }
    return wc_fail(err, WC_NEW_SNAPSHOT,
                   server.standby ? "the standby has no moment without an open transaction"
                                  : "a commit on the source is waiting for a synchronous standby");
}
