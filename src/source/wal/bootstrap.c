/*
 * From a checkpoint's redo position the WAL has an image of each page before any change of it. So
 * the catalog is read over SQL, and the WAL from that position to the present fills the shadow and
 * adds the commits that the snapshot did not see.
 */
#include "bootstrap.h"

#include <stdio.h>
#include <stdlib.h>

#include "barrier.h"
#include "base/log.h"
#include "base/signals.h"
#include "postgres/snapshot.h"
#include "waiting.h"

enum { ATTEMPTS = 10, WAIT_MS = 1000 };

struct checkpoint {
    uint64_t redo;
    uint32_t next_xid;
    bool full_page_writes;
};

struct attempt {
    struct link *link;
    struct checkpoint checkpoint;
    struct catalog *catalog;
    struct shadow *shadow;
    struct decoder *decoder;
    uint64_t settled; /* every transaction that wrote before this had ended by the snapshot */

    struct visibility visibility;
    /* A standby's snapshot lists no xids, so there it is dated by the replay position around it. */
    uint64_t replayed_before;
    uint64_t replayed_after;
    bool unsure;
};

/* The next record that ends at or before until; WC_AGAIN when there is none. */
static enum wc_status
next_record(struct link *link, uint64_t until, struct wf_record *record, struct wc_error *err)
{
    while (!signals_stop_requested()) {
        enum wc_status status = segments_next(link->segments, record, err);
        if (status == WC_OK && record->end > until)
            return WC_AGAIN;
        if (status != WC_AGAIN || segments_passed(link->segments, until))
            return status;
        signals_wait(WAIT_MS);
    }
    return fail_stopped_early(err);
}

/* 9.5 cannot tell its last checkpoint, so the segments are searched from the newest back. */
static enum wc_status
search_checkpoint(struct link *link, struct checkpoint *out, struct wc_error *err)
{
    uint32_t size = link->server.segment_size;
    uint64_t flushed = keeper_flushed(link->keeper);
    for (uint64_t segment = (flushed - 1) / size * size; out->redo == 0; segment -= size) {
        struct wf_record record = {0};
        struct wf_control control;
        enum wc_status status = WC_OK;
        segments_seek(link->segments, segment);
        while (record.end < segment + size &&
               (status = next_record(link, flushed, &record, err)) == WC_OK) {
            WC_TRY(wf_control_parse(&record, &control, err));
            if (control.op == WF_CHECKPOINT)
                *out = (struct checkpoint){control.checkpoint.redo, control.checkpoint.next_xid,
                                           control.checkpoint.full_page_writes};
        }
        if (status != WC_OK && status != WC_AGAIN)
            return status;
    }
    return WC_OK;
}

static enum wc_status
find_checkpoint(struct link *link, struct checkpoint *out, struct wc_error *err)
{
    int version = link->server.version->number;
    if (version < 90600)
        return search_checkpoint(link, out, err);
    PGresult *row = NULL;
    char *sql = wc_format("SELECT %s, substring(next_xid from '\\d+$'), full_page_writes"
                          " FROM pg_control_checkpoint()",
                          version < 100000 ? "redo_location" : "redo_lsn");
    enum wc_status status = pg_query(&link->source, sql, NULL, &row, err);
    if (status == WC_OK)
        *out = (struct checkpoint){pg_get_lsn(row, 0, 0), (uint32_t)pg_get_int(row, 0, 1),
                                   pg_get_bool(row, 0, 2)};
    PQclear(row);
    free(sql);
    return status;
}

static enum wc_status
read_present(struct link *link, uint64_t *lsn, struct wc_error *err)
{
    return server_select_lsn(&link->source, server_present_sql(&link->server), lsn, err);
}

static enum wc_status
read_snapshot(struct attempt *attempt, struct wc_error *err)
{
    struct link *link = attempt->link;
    PGresult *row = NULL;
    WC_TRY(pg_query(&link->source, "SELECT txid_current_snapshot()", NULL, &row, err));
    visibility_parse(PQgetvalue(row, 0, 0), &attempt->visibility);
    PQclear(row);
    WC_TRY(read_present(link, &attempt->replayed_after, err));

    struct catalog *catalog;
    WC_TRY(catalog_snapshot(&link->source, &link->server, CATALOG_WHOLE, &catalog, err));
    catalog_free(attempt->catalog);
    attempt->catalog = catalog;
    if (!attempt->shadow)
        return shadow_start(catalog, &link->source, &attempt->shadow, err);
    shadow_adopt(attempt->shadow, catalog);
    return WC_OK;
}

static enum wc_status
take_snapshot(struct attempt *attempt, struct wc_error *err)
{
    struct pg *source = &attempt->link->source;
    WC_TRY(read_present(attempt->link, &attempt->replayed_before, err));
    WC_TRY(pg_query(source, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", NULL, NULL, err));
    enum wc_status status = read_snapshot(attempt, err);
    struct wc_error later;
    if (status != WC_RETRY)
        WC_TRY(pg_query(source, "ROLLBACK", NULL, NULL, status == WC_OK ? err : &later));
    return status;
}

static bool
in_snapshot(void *context, const struct wf_xact *xact, const struct wf_record *record)
{
    struct attempt *attempt = context;
    if (attempt->link->server.standby) {
        const struct catalog_event *events;
        attempt->unsure |= record->end > attempt->replayed_before &&
                           record->lsn <= attempt->replayed_after + WF_LONG_HEADER_SIZE &&
                           shadow_events(attempt->shadow, xact, &events) > 0;
        return record->lsn <= attempt->replayed_after + WF_LONG_HEADER_SIZE;
    }
    return visibility_sees(&attempt->visibility, xact->xid);
}

/* Sets *position to the end of the last record before the present. */
static enum wc_status
catch_up(struct attempt *attempt, uint64_t *position, struct wc_error *err)
{
    struct link *link = attempt->link;
    uint64_t present;
    WC_TRY(link_now(link, &present, err));
    catalog_set_logical_since(attempt->catalog, link->server.wal_level_logical ? 0 : UINT64_MAX);
    attempt->decoder = decoder_new(&(struct decoder_config){
        .catalog = attempt->catalog,
        .shadow = attempt->shadow,
        .settings = link->settings,
        .restart = attempt->checkpoint.redo,
        .in_snapshot = in_snapshot,
        .context = attempt,
    });
    struct decoder_findings *findings = decoder_findings(attempt->decoder);
    *position = attempt->checkpoint.redo;
    segments_seek(link->segments, *position);
    for (struct wf_record record = {0}; *position < present; *position = record.end) {
        enum wc_status status = next_record(link, present, &record, err);
        if (status != WC_OK)
            return status == WC_AGAIN ? WC_OK : status;
        WC_TRY(decoder_feed(attempt->decoder, &record, err));
        if (findings->needs_seed) {
            attempt->unsure = true;
            return WC_OK;
        }
    }
    return WC_OK;
}

static enum wc_status
describe_start(struct attempt *attempt, uint64_t position, struct saved *out, struct wc_error *err)
{
    struct link *link = attempt->link;
    struct node *node = &out->node;
    node->restart = decoder_restart(attempt->decoder, position);
    WC_TRY(waiting_hold_back(&link->source, &decoder_findings(attempt->decoder)->endings,
                             &node->restart, err));
    node->system_id = link->identity.system_id;
    snprintf(node->database, sizeof node->database, "%s", link->server.database);
    node->database_oid = link->server.database_oid;
    node->segment_size = link->server.segment_size;
    node->position = node->effect = position;
    node->timeline = timeline_at(&link->history, position);
    node->restart_timeline = timeline_at(&link->history, node->restart);
    decoder_save(attempt->decoder, position, &out->catalog);
    return WC_OK;
}

static enum wc_status
guard_from_checkpoint(struct link *link, const char *slot, uint64_t redo, struct wc_error *err)
{
    if (!link->owns_slot) {
        keeper_report(link->keeper, slot_provisional_lsn(redo));
        return WC_OK;
    }
    struct slot state;
    WC_TRY(slot_read(&link->source, &link->server, slot, &state, err));
    if (state.restart_lsn == 0 || state.restart_lsn > redo)
        keeper_report(link->keeper, redo);
    return WC_OK;
}

/* Later attempts wait for every transaction that is open now, and may seed the shadow. */
static enum wc_status
try_start(struct attempt *attempt, const char *slot, bool wary, bool *seed, struct saved *out,
          struct wc_error *err)
{
    struct link *link = attempt->link;
    struct waiting waiting;
    WC_TRY(find_checkpoint(link, &attempt->checkpoint, err));
    WC_TRY(waiting_fetch(&link->source, &waiting, err));
    wc_buf_free(&waiting.xids);
    /*
     * A commit from before the checkpoint may still wait for a standby, so the barrier waits for
     * it.
     */
    if (slot && !waiting.possible)
        WC_TRY(guard_from_checkpoint(link, slot, attempt->checkpoint.redo, err));

    uint32_t barrier = attempt->checkpoint.next_xid;
    attempt->settled = attempt->checkpoint.redo;
    *seed |= !attempt->checkpoint.full_page_writes ||
             (!link->server.standby && !link->server.full_page_writes);
    if (*seed && !link->server.wal_level_unknown)
        WC_TRY(server_refuse_without_images(&link->server, link->settings->whole_rows, err));
    if (wary || *seed)
        WC_TRY(read_present(link, &attempt->settled, err));
    if (*seed) {
        WC_TRY(take_snapshot(attempt, err));
        uint64_t redo = 0;
        WC_TRY(shadow_seed(attempt->shadow, &link->source, &link->server, &redo, err));
        attempt->checkpoint.redo = WC_MIN(attempt->checkpoint.redo, redo);
    }
    if (wary || *seed)
        WC_TRY(barrier_next_xid(link, &barrier, err));
    WC_TRY(barrier_wait(link, barrier, slot && waiting.possible, err));
    if (slot && waiting.possible)
        WC_TRY(guard_from_checkpoint(link, slot, attempt->checkpoint.redo, err));
    WC_TRY(take_snapshot(attempt, err));

    uint64_t position;
    WC_TRY(catch_up(attempt, &position, err));
    attempt->unsure |= shadow_settle(attempt->shadow) >= attempt->settled;
    const struct decoder_findings *findings = decoder_findings(attempt->decoder);
    *seed |= findings->needs_seed;
    return attempt->unsure ? WC_NEW_SNAPSHOT : describe_start(attempt, position, out, err);
}

enum wc_status
bootstrap(struct link *link, const char *slot, struct saved *out, struct wc_error *err)
{
    enum wc_status status = link_start_wal(link, slot, err);
    bool seed = false;
    for (int tries = 1; status == WC_OK; tries++) {
        struct attempt attempt = {.link = link};
        status = try_start(&attempt, slot, tries > 1, &seed, out, err);
        decoder_free(attempt.decoder);
        shadow_free(attempt.shadow);
        catalog_free(attempt.catalog);
        wc_buf_free(&attempt.visibility.running);
        /* A later checkpoint can remove the WAL before the slot has been moved back to it. */
        if (status != WC_NEW_SNAPSHOT && (status != WC_MISSING || tries == ATTEMPTS))
            break;
        log_debug("the catalog changed while it was read; reading it again");
        status = tries < ATTEMPTS
                     ? WC_OK
                     : wc_fail(err, WC_FAILED,
                               "the catalog kept changing while it was read; try again "
                               "at a time without VACUUM FULL or constant DDL");
    }
    return status;
}
