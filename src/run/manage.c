/* walcap init, reset and drop. */
#include <inttypes.h>
#include <stdio.h>

#include "node.h"
#include "survey.h"
#include "walcap/clock.h"
#include "walcap/commands.h"
#include "walcap/log.h"
#include "walcap/position.h"
#include "walcap/signals.h"
#include "walcap/sink.h"

enum { SLOT_PATIENCE_MS = 10000, SLOT_RETRY_MS = 100 };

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
        WC_TRY(sink_check(settings->catalog, err));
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

    /* It may move to a cluster or database that has replaced its own, but to no other. */
    struct node moved = previous;
    moved.system_id = link->identity.system_id;
    if (strcmp(moved.database, link->server.database) == 0)
        moved.database_oid = link->server.database_oid;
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
    return survey_saved(saved, link->settings, err);
}

enum wc_status
node_reset(const struct settings *settings, struct wc_error *err)
{
    return with_link(settings, reset, err);
}

/* The backend of a walcap that has just died may hold it for a moment. */
static enum wc_status
drop_slot_patiently(struct link *link, const char *name, struct wc_error *err)
{
    struct slot slot;
    int64_t deadline = clock_ms() + SLOT_PATIENCE_MS;
    do
        WC_TRY(slot_read(&link->source, &link->server, name, &slot, err));
    while (slot.active_pid != 0 && clock_ms() < deadline && signals_sleep(SLOT_RETRY_MS));
    return slot.physical ? slot_drop(&link->source, name, err) : WC_MISSING;
}

/* A start that was killed leaves a slot without a node. */
static enum wc_status
drop_orphan(struct link *link, struct wc_error *err)
{
    struct node orphan = {.id = link->settings->node};
    struct wc_error failure;
    snprintf(orphan.slot, sizeof orphan.slot, "walcap_%" PRId64, orphan.id);
    enum wc_status status = node_check_slot_is_free(link, &orphan, &failure);
    if (status == WC_OK)
        status = drop_slot_patiently(link, orphan.slot, &failure);
    if (status == WC_OK)
        log_info("dropped slot \"%s\", which no node in this database's state owned", orphan.slot);
    else if (status != WC_MISSING)
        wc_remedy(err, "%s", failure.message);
    return status == WC_OK ? WC_OK : err->status;
}

static enum wc_status
drop(struct link *link, struct saved *saved, struct wc_error *err)
{
    struct node *node = &saved->node;
    WC_TRY(link_lock_node(link, err));
    enum wc_status status = state_read_node(link->state, link->settings->node, node, err);
    if (status != WC_OK)
        return status == WC_MISSING ? drop_orphan(link, err) : status;
    if (link->settings->slot && strcmp(link->settings->slot, node->slot) != 0)
        return node_check_identity(link, node, err);

    link->server.database_oid = node->database_oid;
    WC_TRY(link_claim_work_dir(link, err));
    if (node->system_id != link->identity.system_id)
        log_warning(
            "the node's slot \"%s\" is on another cluster; if that still runs, it keeps WAL "
            "until: walcap slot drop --slot %s",
            node->slot, node->slot);
    else if ((status = drop_slot_patiently(link, node->slot, err)) != WC_OK && status != WC_MISSING)
        return status;
    WC_TRY(state_drop_node(link->state, node->id, err));
    log_info("dropped node %" PRId64 ", which was at %s", node->id, position_of(node).text);
    return WC_OK;
}

enum wc_status
node_drop(const struct settings *settings, struct wc_error *err)
{
    return with_link(settings, drop, err);
}
