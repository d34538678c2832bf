/* The checks and repairs before a node goes on. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/position.h"
#include "node.h"

struct slot_request
node_slot_request(struct link *link, const char *slot, const struct node *stored)
{
    return (struct slot_request){
        .source = &link->source,
        .state = link->state,
        .server = &link->server,
        .system_id = link->identity.system_id,
        .node = link->settings->node,
        .slot = slot,
        .stored = stored,
        .named = link->settings->slot != NULL,
    };
}

enum wc_status
node_offer_reset(int64_t id, const char *condition, struct wc_error *err)
{
    err->status = WC_FAILED;
    return wc_remedy(err,
                     "%sstart again from the present, after which the destination needs a new "
                     "copy of the data, with: walcap reset --node %" PRId64,
                     condition, id);
}

enum wc_status
node_check_identity(const struct link *link, const struct node *node, struct wc_error *err)
{
    const struct server *server = &link->server;
    bool same_cluster = node->system_id == link->identity.system_id;
    if ((!same_cluster || node->database_oid != server->database_oid) &&
        strcmp(node->database, server->database) != 0)
        return wc_fail(err, WC_FAILED,
                       "node %" PRId64 " captures database %s%s, not %s; check --source, or choose "
                       "another --node",
                       node->id, node->database, same_cluster ? "" : " of another cluster",
                       server->database);
    if (!same_cluster) {
        wc_fail(err, WC_FAILED,
                "node %" PRId64 " captures the cluster with system identifier %" PRIu64
                ", and the source has %" PRIu64,
                node->id, node->system_id, link->identity.system_id);
        return node_offer_reset(
            node->id, "check --source, or choose another --node, or if the cluster was replaced, ",
            err);
    }
    if (node->database_oid != server->database_oid) {
        wc_fail(err, WC_FAILED,
                "database %s was dropped and made again since node %" PRId64 " began",
                node->database, node->id);
        return node_offer_reset(node->id, "", err);
    }
    return node_check_slot_flag(link, node, err);
}

enum wc_status
node_check_slot_flag(const struct link *link, const struct node *node, struct wc_error *err)
{
    const char *given = link->settings->slot;
    /* A node that uses its spare slot name may have left the slot of --slot to another node. */
    if (!given || strcmp(given, node->slot) == 0 ||
        strcmp(slot_spare_name(node->id, node->database_oid).text, node->slot) == 0)
        return WC_OK;
    return wc_fail(err, WC_FAILED, "node %" PRId64 " has slot \"%s\", not \"%s\"; leave out --slot",
                   node->id, node->slot, given);
}

static void
put_commits_after(struct wc_buf *out, const char *recent_commits, uint64_t lsn)
{
    char *words = wc_strdup(recent_commits);
    char *rest = NULL;
    bool all = true;
    for (char *word = strtok_r(words, " ", &rest); word; word = strtok_r(NULL, " ", &rest)) {
        char *at = strchr(word, '@');
        uint64_t commit_lsn;
        if (!at || !lsn_parse(at + 1, &commit_lsn) || commit_lsn <= lsn) {
            all = false;
            continue;
        }
        wc_buf_printf(out, "%s%.*s at %s", out->len ? ", " : "", (int)(at - word), word, at + 1);
    }
    if (all && out->len > 0)
        wc_buf_printf(out, ", and any earlier one after " LSN_FMT, LSN_ARGS(lsn));
    free(words);
}

enum wc_status
node_check_history(const struct link *link, struct footprint footprint, struct wc_error *err)
{
    uint32_t newest = timeline_newest(&link->history);
    uint64_t end = timeline_end(&link->history, footprint.timeline);
    if (footprint.effect <= end)
        return WC_OK;
    if (end == 0) {
        wc_fail(err, WC_FAILED,
                "the node is on timeline %" PRIu32 ", which is not in the history of the source's "
                "timeline %" PRIu32,
                footprint.timeline, newest);
        return node_offer_reset(link->settings->node, "point --source at the right server, or ",
                                err);
    }

    struct wc_buf lost = {0};
    if (footprint.recent_commits)
        put_commits_after(&lost, footprint.recent_commits, end);
    else
        wc_buf_printf(&lost, "up to " LSN_FMT, LSN_ARGS(footprint.effect));
    wc_fail(err, WC_FAILED,
            "the source's timeline %" PRIu32 " left timeline %" PRIu32 " at " LSN_FMT
            ", and lacks what the node %s after that%s%s",
            newest, footprint.timeline, LSN_ARGS(end),
            lost.len ? "delivered" : "learned of the catalog", lost.len ? ": transactions " : "",
            wc_buf_text(&lost));
    wc_buf_free(&lost);
    return node_offer_reset(link->settings->node, "", err);
}

enum wc_status
node_follow_history(struct link *link, struct node *node, struct wc_error *err)
{
    WC_TRY(node_check_history(
        link, (struct footprint){node->timeline, node->effect, node->recent_commits}, err));
    uint64_t end = timeline_end(&link->history, node->timeline);
    node->position = WC_MIN(node->position, end);
    node->restart = WC_MIN(node->restart, end);
    if (link->server.standby || node->position <= link->identity.flushed)
        return WC_OK;

    /* The server's position was read when connecting, and it may have moved on since. */
    uint64_t present;
    WC_TRY(server_select_lsn(&link->source, server_present_sql(&link->server), &present, err));
    if (node->position <= present)
        return WC_OK;
    wc_fail(err, WC_FAILED,
            "the source's WAL ends at " LSN_FMT ", before the node's position " LSN_FMT
            ", as after a restore from a backup",
            LSN_ARGS(present), LSN_ARGS(node->position));
    return node_offer_reset(node->id, "point --source at the right server, or ", err);
}

enum wc_status
node_fail_logical_slot(const char *name, struct wc_error *err)
{
    return wc_fail(err, WC_FAILED,
                   "the node's slot \"%s\" is now a logical slot; walcap makes its own again "
                   "after: walcap slot drop --slot %s",
                   name, name);
}

enum wc_status
node_leave_shared_slot(struct link *link, struct node *node, bool *left, struct wc_error *err)
{
    struct slot slot;
    struct neighbour rival;
    struct slot_request request = node_slot_request(link, node->slot, node);
    *left = false;
    enum wc_status status = slot_read(&link->source, &link->server, node->slot, &slot, err);
    if (status == WC_OK && slot.restart_lsn == node->restart && !slot.active_pid)
        return WC_OK;
    if (status == WC_OK)
        status = slot_find_owner(&request, &rival, err);
    if (status != WC_OK)
        return status == WC_MISSING ? WC_OK : status;

    struct slot_name spare = slot_spare_name(node->id, link->server.database_oid);
    *left = strcmp(spare.text, node->slot) != 0;
    if (!*left)
        return WC_OK;
    log_warning("slot \"%s\" is also that of node %" PRId64 " of database %s, which keeps it; "
                "this node's slot is \"%s\" from now on",
                node->slot, rival.node.id, rival.node.database, spare.text);
    snprintf(node->slot, sizeof node->slot, "%s", spare.text);
    return WC_OK;
}

enum wc_status
node_repair_slot(struct link *link, struct node *node, struct wc_error *err)
{
    bool renamed;
    WC_TRY(node_leave_shared_slot(link, node, &renamed, err));
    if (renamed)
        WC_TRY(state_save(link->state, node, wc_bytes_of(""), err));

    struct slot slot;
    enum wc_status status = slot_read(&link->source, &link->server, node->slot, &slot, err);
    if (status != WC_OK && status != WC_MISSING)
        return status;
    if (status == WC_OK && !slot.physical)
        return node_fail_logical_slot(node->slot, err);

    const char *fault = status == WC_MISSING               ? "does not exist"
                        : slot.invalidated                 ? "was invalidated by the server"
                        : slot.restart_lsn == 0            ? "keeps no WAL"
                        : slot.restart_lsn > node->restart ? "was moved past the node"
                                                           : NULL;
    if (!fault)
        return WC_OK;
    log_warning("slot \"%s\" %s; repairing it, and going on if the WAL from %s is still to be had",
                node->slot, fault,
                position_name(node->restart_timeline, node->restart, node->segment_size).text);
    if (status == WC_OK && slot.invalidated)
        WC_TRY(slot_drop(&link->source, node->slot, err));
    if (status == WC_MISSING || slot.invalidated)
        WC_TRY(slot_create(&link->source, &link->server, node->slot, true, err));
    return WC_OK;
}
