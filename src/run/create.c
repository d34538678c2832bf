/* Makes a node: its slot, its catalog and its row. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "bootstrap.h"
#include "node.h"
#include "walcap/commands.h"
#include "walcap/encoding.h"
#include "walcap/log.h"

enum wc_status
node_check_source(struct link *link, struct wc_error *err)
{
    WC_TRY(server_check_wal_level(&link->server, err));
    const struct encoding *encoding;
    const char *name = PQparameterStatus(link->source.conn, "server_encoding");
    WC_TRY(encoding_find(name ? name : "unknown", link->settings->encoding, &encoding, err));
    return segments_check_dirs(&link->settings->wal_dirs, link->identity.system_id, err);
}

enum wc_status
node_check_slot_is_free(struct link *link, const struct node *node, struct wc_error *err)
{
    struct node *nodes;
    size_t count;
    enum wc_status status = state_list_nodes(link->state, &nodes, &count, err);
    for (size_t i = 0; status == WC_OK && i < count; i++)
        if (nodes[i].id != node->id && nodes[i].system_id == link->identity.system_id &&
            strcmp(nodes[i].slot, node->slot) == 0)
            status = wc_fail(err, WC_FAILED,
                             "slot \"%s\" belongs to node %" PRId64 "; choose another --slot",
                             node->slot, nodes[i].id);
    free(nodes);
    return status;
}

/* Sets *made unless it adopts one. */
static enum wc_status
provide_slot(struct link *link, const char *name, bool *made, struct wc_error *err)
{
    struct slot slot;
    enum wc_status status = slot_read(&link->source, &link->server, name, &slot, err);
    if (status != WC_OK && status != WC_MISSING)
        return status;
    if (status == WC_OK && !slot.physical)
        return wc_fail(err, WC_FAILED,
                       "slot \"%s\" is a logical slot, and walcap needs a physical one; choose "
                       "another --slot",
                       name);
    if (status == WC_OK && !slot.invalidated)
        return WC_OK;
    if (status == WC_OK)
        WC_TRY(slot_drop(&link->source, name, err));
    WC_TRY(slot_create(&link->source, &link->server, name, err));
    *made = true;
    return WC_OK;
}

static enum wc_status
store_start(struct link *link, struct saved *saved, struct wc_error *err)
{
    WC_TRY(bootstrap(link, saved->node.slot, saved, err));
    if (link->settings->catalog)
        WC_TRY(catalog_file_write(link->settings->catalog, saved, err));
    WC_TRY(state_create_node(link->state, saved, err));
    saved->node.generation++;
    keeper_report(link->keeper, saved->node.restart);
    return WC_OK;
}

enum wc_status
node_create(struct link *link, const struct node *previous, struct saved *out, struct wc_error *err)
{
    const struct settings *settings = link->settings;
    struct node *node = &out->node;
    *node = (struct node){.id = settings->node};
    snprintf(node->slot, sizeof node->slot, "walcap_%" PRId64, node->id);
    if (settings->slot || previous)
        snprintf(node->slot, sizeof node->slot, "%s", previous ? previous->slot : settings->slot);
    if (previous) {
        node->generation = previous->generation;
        node->destination = previous->destination;
    }
    node->destination.offset = -1;

    WC_TRY(state_check(link->state, settings->state || previous, err));
    WC_TRY(node_check_slot_is_free(link, node, err));
    if (!link->server.standby && !link->server.full_page_writes)
        WC_TRY(catalog_check_seed_privilege(&link->source, &link->server, err));

    bool made = false;
    WC_TRY(provide_slot(link, node->slot, &made, err));
    enum wc_status status = store_start(link, out, err);
    link_stop_wal(link);
    struct wc_error later;
    if (status != WC_OK && made && slot_drop(&link->source, node->slot, &later) != WC_OK)
        log_warning("%s; it keeps WAL until the node starts, or until: walcap drop --node %" PRId64,
                    later.message, node->id);
    if (status == WC_OK && (made || !previous))
        log_info("%s slot \"%s\"; it keeps WAL on the source until: walcap drop --node %" PRId64,
                 made ? "created" : "adopted", node->slot, node->id);
    return status;
}
