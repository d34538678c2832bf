/* walcap init, reset and drop. */
#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "base/output_path.h"
#include "base/position.h"
#include "commands.h"
#include "last_delivery.h"
#include "node.h"
#include "standbys.h"
#include "survey.h"
#include "walcap/sink.h"

typedef enum wc_status (*work_fn)(struct link *link, struct saved *saved, struct wc_error *err);

static enum wc_status
with_link(const struct settings *settings, work_fn work, struct wc_error *err)
{
    struct stale_backends stale = {0};
    struct link link = {.settings = settings, .stale = &stale};
    struct saved saved = {0};
    enum wc_status status = link_connect(&link, err);
    if (status == WC_OK)
        status = work(&link, &saved, err);
    wc_buf_free(&saved.catalog);
    link_close(&link);
    return status;
}

static struct position_text
position_of(const struct node *node)
{
    return position_name(node->timeline, node->position, node->segment_size);
}

static enum wc_status
init(struct link *link, struct saved *saved, struct wc_error *err)
{
    const struct settings *settings = link->settings;
    WC_TRY(node_check_source(link, err));
    if (settings->catalog)
        WC_TRY(output_path_check(settings->catalog, err));
    enum wc_status status = state_load(link->state, settings->node, saved, err);
    if (status == WC_MISSING) {
        WC_TRY(link_lock_node(link, err));
        status = state_load(link->state, settings->node, saved, err);
    }
    if (status == WC_OK) {
        WC_TRY(node_check_identity(link, &saved->node, err));
        log_info("node %" PRId64 " already exists, at %s", settings->node,
                 position_of(&saved->node).text);
        return settings->catalog ? catalog_file_write(settings->catalog, saved, err) : WC_OK;
    }
    if (status != WC_MISSING)
        return status;
    WC_TRY(link_claim_work_dir(link, err));
    WC_TRY(node_create(link, NULL, saved, err));
    log_info("node %" PRId64 " starts at %s", settings->node, position_of(&saved->node).text);
    return survey_saved(saved, settings, err);
}

enum wc_status
node_init(const struct settings *settings, struct wc_error *err)
{
    return with_link(settings, init, err);
}

static enum wc_status
reset(struct link *link, struct saved *saved, struct wc_error *err)
{
    struct node previous;
    WC_TRY(node_check_source(link, err));
    WC_TRY(link_lock_node(link, err));
    WC_TRY(state_read_node(link->state, link->settings->node, &previous, err));

    /* A node may move to a cluster or database that has replaced its own, but to no other. */
    struct node moved = previous;
    if (strcmp(moved.database, link->server.database) == 0) {
        moved.system_id = link->identity.system_id;
        moved.database_oid = link->server.database_oid;
    }
    /* On that cluster, the name of its slot may be taken. */
    if (link->settings->slot && moved.system_id != previous.system_id)
        snprintf(moved.slot, sizeof moved.slot, "%s", link->settings->slot);
    WC_TRY(node_check_identity(link, &moved, err));

    WC_TRY(link_claim_work_dir(link, err));
    WC_TRY(node_create(link, &previous, saved, err));
    log_warning("node %" PRId64 " gave up every change from %s (" LSN_FMT ") to %s (" LSN_FMT
                "), where it now starts; its destination needs a new copy of the data",
                previous.id, position_of(&previous).text, LSN_ARGS(previous.position),
                position_of(&saved->node).text, LSN_ARGS(saved->node.position));
    if (previous.system_id != moved.system_id)
        log_warning("its former cluster, if that still runs, keeps WAL for slot \"%s\" until: "
                    "walcap slot drop --slot %s",
                    previous.slot, previous.slot);
    /* The next run warns of tables, as only it knows the destination and the selection. */
    return WC_OK;
}

enum wc_status
node_reset(const struct settings *settings, struct wc_error *err)
{
    return with_link(settings, reset, err);
}

/* A start that was killed leaves a slot without a node. err says that there is no node. */
static enum wc_status
drop_orphan(struct link *link, struct wc_error *err)
{
    struct slot_name fallback = slot_default_name(link->settings->node);
    const char *name = link->settings->slot ? link->settings->slot : fallback.text;
    struct slot_request request = node_slot_request(link, name, NULL);
    struct slot slot;
    struct neighbour owner;
    struct wc_error failure;
    enum wc_status status = slot_read(&link->source, &link->server, name, &slot, &failure);
    if (status == WC_OK && slot_is_unclaimed(&slot))
        status = node_await_slot(link, name, &slot, &failure);
    if (status != WC_OK)
        return status == WC_MISSING ? err->status : wc_remedy(err, "%s", failure.message);

    status = slot_find_owner(&request, &owner, &failure);
    if (status == WC_OK)
        return wc_remedy(err,
                         "slot \"%s\" stays, as it belongs to node %" PRId64 " of database %s, "
                         "whose state is in database %s",
                         name, owner.node.id, owner.node.database, owner.state_database);
    if (status == WC_MISSING && !slot_is_unclaimed(&slot))
        return wc_remedy(err,
                         "slot \"%s\" stays, as it may be that of a node whose state is elsewhere; "
                         "if nothing needs its WAL, run: walcap slot drop --slot %s",
                         name, name);
    if (status != WC_MISSING || slot_drop(&link->source, name, &failure) != WC_OK)
        return wc_remedy(err, "%s", failure.message);
    log_info("dropped slot \"%s\", which no node owned", name);
    return WC_OK;
}

static enum wc_status
drop_own_slot(struct link *link, const struct node *node, struct wc_error *err)
{
    struct slot_request request = node_slot_request(link, node->slot, node);
    struct neighbour rival;
    struct slot slot;
    enum wc_status status = slot_find_owner(&request, &rival, err);
    if (status == WC_OK)
        log_info("slot \"%s\" stays, as it is also that of node %" PRId64 " of database %s",
                 node->slot, rival.node.id, rival.node.database);
    if (status != WC_MISSING)
        return status;
    status = node_await_slot(link, node->slot, &slot, err);
    if (status == WC_OK && slot.physical)
        return slot_drop(&link->source, node->slot, err);
    return status == WC_MISSING ? WC_OK : status;
}

/* A node whose database was dropped may be managed from any other database of that cluster. */
static enum wc_status
captures_another_source(struct link *link, const struct node *node, bool *other,
                        struct wc_error *err)
{
    *other = node->system_id != link->identity.system_id;
    if (*other || node->database_oid == link->server.database_oid)
        return WC_OK;
    char oid[16];
    snprintf(oid, sizeof oid, "%" PRIu32, node->database_oid);
    char found[2];
    enum wc_status status =
        pg_query_value(&link->source, "SELECT true FROM pg_database WHERE oid = $1", PG_PARAMS(oid),
                       found, sizeof found, err);
    *other = status == WC_OK;
    return status == WC_MISSING ? WC_OK : status;
}

/* No record says which standbys a node had, and one that is down must not keep the node alive. */
static enum wc_status
drop_from_standbys(struct link *link, const struct node *node, struct wc_error *err)
{
    if (link->settings->standbys.count == 0)
        log_info("if the node ever ran with --standby, each such server keeps WAL until: "
                 "walcap slot drop --slot %s --source STANDBY",
                 node->slot);
    if (standbys_drop(link, node) == 0)
        return WC_OK;
    return wc_fail(err, WC_FAILED,
                   "node %" PRId64
                   " is dropped, but a standby named above may still have its slot, "
                   "which keeps WAL until: walcap slot drop --slot %s --source STANDBY",
                   node->id, node->slot);
}

static enum wc_status
drop(struct link *link, struct saved *saved, struct wc_error *err)
{
    struct node *node = &saved->node;
    WC_TRY(link_lock_node(link, err));
    enum wc_status status = state_read_node(link->state, link->settings->node, node, err);
    if (status != WC_OK)
        return status == WC_MISSING ? drop_orphan(link, err) : status;
    WC_TRY(node_check_slot_flag(link, node, err));

    bool foreign;
    WC_TRY(captures_another_source(link, node, &foreign, err));
    if (foreign && !link->settings->force)
        return wc_fail(err, WC_FAILED,
                       "node %" PRId64 " captures database %s of %s cluster, and not this source; "
                       "name that database with --source, or to remove the node's rows and leave "
                       "its slot, add --force",
                       node->id, node->database,
                       node->system_id == link->identity.system_id ? "this" : "another");

    link->server.database_oid = node->database_oid;
    WC_TRY(link_claim_work_dir(link, err));
    if (foreign)
        log_warning("the node's slot \"%s\" stays; if its cluster still runs, it keeps WAL until: "
                    "walcap slot drop --slot %s",
                    node->slot, node->slot);
    else
        WC_TRY(drop_own_slot(link, node, err));
    WC_TRY(state_drop_node(link->state, node->id, err));
    last_delivery_remove(link);
    log_info("dropped node %" PRId64 ", which was at %s", node->id, position_of(node).text);
    WC_TRY(state_drop_unused_tables(link->state, err));
    return drop_from_standbys(link, node, err);
}

enum wc_status
node_drop(const struct settings *settings, struct wc_error *err)
{
    return with_link(settings, drop, err);
}
