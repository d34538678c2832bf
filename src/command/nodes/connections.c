#include "connections.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/position.h"

/* 9.5 tells it only to a replication connection, which a monitoring role cannot make. */
static void
read_system_id(struct site *site)
{
    char id[32];
    struct wc_error err;
    if (site->server.version->number < 90600)
        return;
    if (pg_query_value(&site->source, "SELECT system_identifier FROM pg_control_system()", NULL, id,
                       sizeof id, &err) == WC_OK)
        site->system_id = strtoull(id, NULL, 10);
    else
        log_debug("cannot tell which cluster the source is: %s", err.message);
}

enum wc_status
site_open(struct site *site, const struct settings *settings, struct wc_error *err)
{
    *site = (struct site){.settings = settings};
    WC_TRY(pg_connect(&site->source, "source", settings->source, settings->timeout_ms, err));
    WC_TRY(server_describe(&site->source, &site->server, err));
    read_system_id(site);
    return WC_OK;
}

void
site_close(struct site *site)
{
    pg_close(&site->source);
    pg_close(&site->own_state);
    free(site->nodes);
    *site = (struct site){0};
}

enum wc_status
site_state(struct site *site, struct pg **out, struct wc_error *err)
{
    const struct settings *settings = site->settings;
    *out = settings->state ? &site->own_state : &site->source;
    if (!settings->state || site->own_state.conn)
        return WC_OK;
    return pg_connect(&site->own_state, "state", settings->state, settings->timeout_ms, err);
}

enum wc_status
site_read_nodes(struct site *site, struct wc_error *err)
{
    struct pg *state = NULL;
    free(site->nodes);
    site->nodes = NULL;
    site->node_count = 0;

    WC_TRY(site_state(site, &state, err));
    if (state_list_nodes(state, &site->nodes, &site->node_count, err) == WC_OK)
        return WC_OK;
    site->node_count = 0;
    if (strcmp(state->sqlstate, "42501") != 0 || strstr(err->message, "GRANT"))
        return err->status;
    return wc_remedy(err, "as its owner, run: GRANT SELECT ON public.bus_push_capture TO \"%s\"",
                     PQuser(state->conn));
}

void
site_try_read_nodes(struct site *site)
{
    struct wc_error err;
    if (site_read_nodes(site, &err) != WC_OK)
        log_warning("cannot tell which node owns a slot: %s", err.message);
}

bool
site_hosts(const struct site *site, const struct node *node)
{
    return site->system_id == 0 || site->system_id == node->system_id;
}

const struct node *
site_node(const struct site *site, int64_t id)
{
    for (size_t i = 0; i < site->node_count; i++)
        if (site->nodes[i].id == id)
            return &site->nodes[i];
    return NULL;
}

const struct node *
site_owner(const struct site *site, const char *slot)
{
    for (size_t i = 0; i < site->node_count; i++)
        if (strcmp(site->nodes[i].slot, slot) == 0 && site_hosts(site, &site->nodes[i]))
            return &site->nodes[i];
    return NULL;
}

enum wc_status
site_fail_no_node(const struct site *site, struct wc_error *err)
{
    int64_t id = site->settings->node;
    char which[32] = "";
    if (id >= 0)
        snprintf(which, sizeof which, " %" PRId64, id);
    return wc_fail(err, WC_MISSING,
                   "database \"%s\" has no node%s; name the database that has its state with "
                   "--source or --state, or make the node with walcap init --node%s",
                   PQdb(site->settings->state ? site->own_state.conn : site->source.conn), which,
                   id >= 0 ? which : " N");
}

enum wc_status
site_slot_name(const struct site *site, char name[SLOT_NAME_SIZE], struct wc_error *err)
{
    const struct settings *settings = site->settings;
    const struct node *node = site_node(site, settings->node);

    if (node && !site_hosts(site, node))
        return wc_fail(err, WC_FAILED,
                       "node %" PRId64 " captures another cluster (system identifier %" PRIu64
                       "); name that one with --source",
                       node->id, node->system_id);
    if (node && settings->slot && strcmp(node->slot, settings->slot) != 0)
        return wc_fail(err, WC_USAGE,
                       "the slot of node %" PRId64 " is %s, not %s; give --node or --slot alone",
                       node->id, node->slot, settings->slot);

    *name = 0;
    if (node || settings->slot)
        snprintf(name, SLOT_NAME_SIZE, "%s", node ? node->slot : settings->slot);
    else if (settings->node >= 0)
        snprintf(name, SLOT_NAME_SIZE, "%s", slot_default_name(settings->node).text);
    return WC_OK;
}

struct slot_request
site_slot_request(struct site *site, const char *slot)
{
    const struct settings *settings = site->settings;
    return (struct slot_request){
        .source = &site->source,
        .state = site->node_count == 0 ? NULL
                 : settings->state     ? &site->own_state
                                       : &site->source,
        .server = &site->server,
        .system_id = site->system_id,
        .node = settings->node,
        .slot = slot,
        .named = settings->slot != NULL,
    };
}

enum wc_status
site_wal_end(struct site *site, uint64_t *lsn, struct wc_error *err)
{
    /* No node can reach the insert position, part of which is only in the server's memory. */
    const char *written = site->server.version->number >= 100000 ? "pg_current_wal_lsn()"
                                                                 : "pg_current_xlog_location()";
    return server_select_lsn(&site->source,
                             site->server.standby ? server_present_sql(&site->server) : written,
                             lsn, err);
}

double
site_get_amount(const PGresult *result, int row, int column)
{
    return PQgetisnull(result, row, column) ? NAN : strtod(PQgetvalue(result, row, column), NULL);
}
