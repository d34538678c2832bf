/* Makes a node: its slot, its catalog and its row. */
#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/encoding.h"
#include "base/log.h"
#include "base/signals.h"
#include "bootstrap.h"
#include "commands.h"
#include "last_delivery.h"
#include "node.h"
#include "source/wal/segments/restore.h"
#include "source/wal/shadow/shadow.h"

enum { SLOT_PATIENCE_MS = 10000, SLOT_RETRY_MS = 100 };

enum wc_status
node_check_source(struct link *link, struct wc_error *err)
{
    WC_TRY(server_check_wal_level(&link->server, link->settings->whole_rows, err));
    const struct encoding *encoding;
    const char *name = PQparameterStatus(link->source.conn, "server_encoding");
    WC_TRY(encoding_find(name ? name : "unknown", link->settings->encoding, &encoding, err));
    WC_TRY(restore_check(link->settings, err));
    return segments_check_dirs(&link->settings->wal_dirs, link->identity.system_id, err);
}

enum wc_status
node_await_slot(struct link *link, const char *name, struct slot *out, struct wc_error *err)
{
    int64_t deadline = clock_ms() + SLOT_PATIENCE_MS;
    do
        WC_TRY(slot_read(&link->source, &link->server, name, out, err));
    while (out->active_pid != 0 && clock_ms() < deadline && signals_sleep(SLOT_RETRY_MS));
    return WC_OK;
}

/* Sets *made unless it adopts one. */
static enum wc_status
provide_slot(struct link *link, const char *name, bool *made, struct wc_error *err)
{
    struct slot slot;
    enum wc_status status = slot_read(&link->source, &link->server, name, &slot, err);
    if (status == WC_OK && slot.active_pid && slot_is_unclaimed(&slot)) {
        WC_TRY(link_end_stale_sender(link, name, err));
        status = node_await_slot(link, name, &slot, err);
    }
    if (status != WC_OK && status != WC_MISSING)
        return status;

    struct slot_request request = node_slot_request(link, name, NULL);
    if (!link->owns_slot)
        WC_TRY(slot_check_free(&request, status == WC_OK ? &slot : NULL, err));
    else if (status == WC_OK && !slot.physical)
        return node_fail_logical_slot(name, err);
    if (status == WC_OK && !slot.invalidated)
        return WC_OK;
    if (status == WC_OK)
        WC_TRY(slot_drop(&link->source, name, err));
    WC_TRY(slot_create(&link->source, &link->server, name, link->owns_slot, err));
    *made = true;
    return WC_OK;
}

/* A node that started at the same moment may have taken the slot that this one made. */
static void
drop_unused_slot(struct link *link, const char *name)
{
    struct slot slot;
    struct wc_error err;
    enum wc_status status = slot_read(&link->source, &link->server, name, &slot, &err);
    if (status == WC_OK && (link->owns_slot || slot_is_unclaimed(&slot)))
        status = slot_drop(&link->source, name, &err);
    if (status != WC_OK && status != WC_MISSING)
        log_warning("%s; it keeps WAL until the node starts, or until: walcap slot drop --slot %s",
                    err.message, name);
}

static enum wc_status
name_slot(struct link *link, const struct node *previous, struct node *node, struct wc_error *err)
{
    const char *given = link->settings->slot;
    link->owns_slot = previous && previous->system_id == link->identity.system_id;
    if (!link->owns_slot) {
        snprintf(node->slot, sizeof node->slot, "%s",
                 given      ? given
                 : previous ? previous->slot
                            : slot_default_name(node->id).text);
        return WC_OK;
    }
    struct node former = *previous;
    bool left;
    WC_TRY(node_leave_shared_slot(link, &former, &left, err));
    memcpy(node->slot, former.slot, sizeof node->slot);
    return WC_OK;
}

static enum wc_status
store_start(struct link *link, struct saved *saved, struct wc_error *err)
{
    WC_TRY(bootstrap(link, saved->node.slot, saved, err));
    saved->node.witness = segments_witness(link->segments);
    if (link->settings->catalog)
        WC_TRY(catalog_file_write(link->settings->catalog, saved, err));
    WC_TRY(state_create_node(link->state, saved, err));
    saved->node.generation++;
    last_delivery_remove(link);
    keeper_report(link->keeper, saved->node.restart);
    return WC_OK;
}

/*
 * A new node's slot is made without reserving WAL, so that a start that is killed holds back none.
 */
static enum wc_status
make_slot_durable(struct link *link, const struct node *node, struct wc_error *err)
{
    struct slot slot;
    WC_TRY(node_await_slot(link, node->slot, &slot, err));
    WC_TRY(slot_make_durable(&link->source, &link->server, node->slot, node->restart, err));
    WC_TRY(link_start_wal(link, node->slot, err));
    keeper_report(link->keeper, node->restart);
    link_stop_wal(link);
    return WC_OK;
}

enum wc_status
node_create(struct link *link, const struct node *previous, struct saved *out, struct wc_error *err)
{
    const struct settings *settings = link->settings;
    struct node *node = &out->node;
    *node = (struct node){.id = settings->node};
    if (previous) {
        node->generation = previous->generation;
        node->destination = previous->destination;
    }
    node->destination.offset = -1;

    WC_TRY(state_check(link->state, settings->state || previous, err));
    WC_TRY(name_slot(link, previous, node, err));
    if (!link->server.standby && !link->server.full_page_writes)
        WC_TRY(catalog_check_seed_privilege(&link->source, &link->server, err));

    bool made = false;
    WC_TRY(provide_slot(link, node->slot, &made, err));
    enum wc_status status = store_start(link, out, err);
    link_stop_wal(link);
    if (status != WC_OK && made)
        drop_unused_slot(link, node->slot);
    if (status == WC_OK && (made || !previous))
        log_info("%s slot \"%s\"; it keeps WAL on the source until: walcap drop --node %" PRId64,
                 made ? "created" : "adopted", node->slot, node->id);
    return status == WC_OK && !link->owns_slot ? make_slot_durable(link, node, err) : status;
}
