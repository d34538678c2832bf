#include "standby_slot.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "base/position.h"
#include "postgres/replication.h"
#include "state/owners.h"

/* Only a standby's feedback gives a physical slot an xmin, and that outlasts its connection. */
static const char HOLDER_SQL[] =
    "SELECT coalesce('\"' || application_name || '\"', 'a standby') FROM pg_replication_slots s"
    " LEFT JOIN pg_stat_replication ON pid = active_pid WHERE slot_name::text = $1"
    " AND (application_name <> 'walcap' OR s.xmin IS NOT NULL OR catalog_xmin IS NOT NULL)";

/*
 * 9.5 does not show its restartpoint, but makes one before max_wal_size (there in segments) has
 * gone by.
 */
static const char REDO_BOUND_SQL[] =
    "SELECT replayed, setting::int8 FROM pg_last_xlog_replay_location() replayed, pg_settings"
    " WHERE name = 'max_wal_size'";

static enum wc_status
check_other_nodes(struct standby *standby, const struct node *node, struct wc_error *err)
{
    struct slot_request request = {
        .source = &standby->pg,
        .server = &standby->server,
        .system_id = node->system_id,
        .node = node->id,
        .slot = node->slot,
        .stored = node,
    };
    struct neighbour owner;
    enum wc_status status = slot_find_owner(&request, &owner, err);
    if (status == WC_OK)
        return wc_fail(err, WC_FAILED,
                       "its slot \"%s\" belongs to node %" PRId64 " of database %s; start one of "
                       "the two nodes anew with another --slot",
                       node->slot, owner.node.id, owner.node.database);
    standby->owner_checked = status == WC_MISSING;
    return standby->owner_checked ? WC_OK : status;
}

/* A program that has used the slot is taken to come back to it, for as long as the slot lasts. */
static enum wc_status
read_own_slot(struct standby *standby, const struct node *node, struct slot *slot,
              struct wc_error *err)
{
    enum wc_status status = slot_read(&standby->pg, &standby->server, node->slot, slot, err);
    if (status == WC_MISSING)
        *standby->holder = '\0';
    WC_TRY(status);
    if (!slot->physical)
        return wc_fail(err, WC_FAILED,
                       "its slot \"%s\" is a logical one; drop that there if nothing needs it",
                       node->slot);
    if (!*standby->holder)
        status = pg_query_value(&standby->pg, HOLDER_SQL, PG_PARAMS(node->slot), standby->holder,
                                sizeof standby->holder, err);
    if (status == WC_OK)
        return wc_fail(err, WC_FAILED,
                       "its slot \"%s\" is used by %s; give that a slot of another name, and drop "
                       "this one there",
                       node->slot, standby->holder);
    if (status != WC_MISSING)
        return status;
    return standby->owner_checked ? WC_OK : check_other_nodes(standby, node, err);
}

/* Once promoted, a standby logs a page's image only if the page has not changed since there. */
static enum wc_status
read_redo(struct standby *standby, uint64_t *redo, struct wc_error *err)
{
    int version = standby->server.version->number;
    if (version >= 90600)
        return server_select_lsn(&standby->pg,
                                 version < 100000 ? "redo_location FROM pg_control_checkpoint()"
                                                  : "redo_lsn FROM pg_control_checkpoint()",
                                 redo, err);
    PGresult *row;
    WC_TRY(pg_query(&standby->pg, REDO_BOUND_SQL, NULL, &row, err));
    uint64_t size = standby->server.segment_size;
    uint64_t replayed = pg_get_lsn(row, 0, 0) / size;
    uint64_t most_behind = (uint64_t)pg_get_int(row, 0, 1);
    PQclear(row);
    /* A cluster's WAL starts at segment 1, and feedback of 0 would move nothing. */
    *redo = (replayed > most_behind ? replayed - most_behind : 1) * size;
    return WC_OK;
}

/* A role that may not read the row goes by how far the standby has replayed. */
static enum wc_status
infer_copied_restart(struct standby *standby, struct progress now, struct wc_error *err)
{
    uint64_t replayed;
    WC_TRY(server_select_lsn(&standby->pg, server_present_sql(&standby->server), &replayed, err));
    if (replayed >= now.flushed)
        standby->awaited = now;
    if (replayed >= standby->awaited.flushed) {
        standby->replayed_restart = standby->awaited.restart;
        standby->awaited = now;
    }
    return WC_OK;
}

/*
 * After a failover the node goes on from the standby's copy of its row, which may be older. Lowers
 * *lsn to the restart position there, or while that is unknown, to where the slot is.
 */
static enum wc_status
heed_copied_row(struct standby *standby, int64_t id, struct progress now, uint64_t slot_lsn,
                uint64_t *lsn, struct wc_error *err)
{
    if (!standby->state_is_denied) {
        struct node copy;
        enum wc_status status = state_read_node(&standby->pg, id, &copy, err);
        if (status == WC_OK)
            *lsn = WC_MIN(*lsn, copy.restart);
        if (status == WC_OK || status == WC_MISSING)
            return WC_OK;
        if (err->cause != WC_CAUSE_DENIED)
            return status;
        standby->state_is_denied = true;
    }
    WC_TRY(infer_copied_restart(standby, now, err));
    uint64_t bound = standby->replayed_restart ? standby->replayed_restart : slot_lsn;
    if (bound != 0)
        *lsn = WC_MIN(*lsn, bound);
    return WC_OK;
}

/* Feedback, unlike pg_replication_slot_advance, is in every version and also moves a slot back. */
static enum wc_status
send_position(struct standby *standby, struct stream *stream, uint64_t lsn, struct wc_error *err)
{
    struct server_identity now;
    WC_TRY(pg_connect_replication(stream->pg, &standby->pg, standby->dsn, err));
    WC_TRY(server_identify(stream->pg, &now, err));
    standby->sender_pid = PQbackendPID(stream->pg->conn);
    WC_TRY(stream_open(stream, now.timeline, now.flushed, err));
    WC_TRY(stream_report(stream, lsn, false, err));
    return stream_close(stream, err);
}

/* The slot is held only for a moment, so that the node finds it free after a promotion. */
static enum wc_status
move(struct standby *standby, const char *slot, uint64_t lsn, struct wc_error *err)
{
    struct pg replication = {0};
    struct stream stream = {.pg = &replication, .slot = slot};
    log_trace("moving the slot on %s to " LSN_FMT, standby->name, LSN_ARGS(lsn));
    enum wc_status status = send_position(standby, &stream, lsn, err);
    stream_release(&stream);
    pg_close(&replication);
    return status;
}

static enum wc_status
end_stale_sender(struct standby *standby, struct wc_error *err)
{
    return pg_query(&standby->pg, "SELECT pg_terminate_backend($1)",
                    PG_PARAMS(number_text(standby->sender_pid).text), NULL, err);
}

enum wc_status
standby_slot_keep(struct standby *standby, const struct node *node, uint64_t flushed,
                  struct wc_error *err)
{
    struct slot slot = {0};
    enum wc_status status = read_own_slot(standby, node, &slot, err);
    if (status != WC_OK && status != WC_MISSING)
        return status;
    if (slot.active_pid != 0 && slot.active_pid == standby->sender_pid)
        WC_TRY(end_stale_sender(standby, err));
    if (slot.invalidated) {
        log_warning("%s has invalidated slot \"%s\", and may lack WAL that the node would need "
                    "after a failover; making the slot again",
                    standby->name, node->slot);
        WC_TRY(slot_drop(&standby->pg, node->slot, err));
    }
    if (status == WC_MISSING && !standby->owner_checked)
        WC_TRY(check_other_nodes(standby, node, err));
    if (status == WC_MISSING || slot.invalidated) {
        WC_TRY(slot_create(&standby->pg, &standby->server, node->slot, true, err));
        log_info("made slot \"%s\" on %s; it keeps WAL there until walcap drop is given that "
                 "--standby",
                 node->slot, standby->name);
        slot.restart_lsn = 0;
    }

    uint64_t redo = 0;
    WC_TRY(read_redo(standby, &redo, err));
    uint64_t lsn = WC_MIN(redo, node->restart);
    if (flushed != 0)
        WC_TRY(heed_copied_row(standby, node->id, (struct progress){node->restart, flushed},
                               slot.restart_lsn, &lsn, err));
    if (status == WC_MISSING && lsn / node->segment_size < redo / node->segment_size)
        log_warning("%s may already have removed WAL that the node needs; the slot guards a "
                    "failover once the node has passed " LSN_FMT,
                    standby->name, LSN_ARGS(redo));
    return lsn == slot.restart_lsn ? WC_OK : move(standby, node->slot, lsn, err);
}

enum wc_status
standby_slot_drop(struct standby *standby, const struct node *node, struct wc_error *err)
{
    struct slot slot;
    WC_TRY(read_own_slot(standby, node, &slot, err));
    return slot_drop(&standby->pg, node->slot, err);
}
