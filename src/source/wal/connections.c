#include "connections.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/position.h"
#include "state/database.h"

/* 9.5 tells it only to a replication connection, which a monitoring role cannot make. */
static void
read_system_id(struct connections *connections)
{
    char id[32];
    struct wc_error err;
    if (connections->server.version->number < 90600)
        return;
    if (pg_query_value(&connections->source, "SELECT system_identifier FROM pg_control_system()",
                       NULL, id, sizeof id, &err) == WC_OK)
        connections->system_id = strtoull(id, NULL, 10);
    else
        log_debug("cannot tell which cluster the source is: %s", err.message);
}

enum wc_status
connections_open(struct connections *connections, const struct settings *settings,
                 struct wc_error *err)
{
    *connections = (struct connections){.settings = settings};
    WC_TRY(pg_connect(&connections->source, "source", settings->source, settings->timeout_ms, err));
    WC_TRY(server_describe(&connections->source, &connections->server, err));
    read_system_id(connections);
    return WC_OK;
}

void
connections_close(struct connections *connections)
{
    pg_close(&connections->source);
    pg_close(&connections->own_state);
    free(connections->nodes);
    *connections = (struct connections){0};
}

enum wc_status
connections_state(struct connections *connections, struct pg **out, struct wc_error *err)
{
    return state_connect_beside(&connections->source, &connections->own_state,
                                connections->settings, out, err);
}

enum wc_status
connections_read_nodes(struct connections *connections, struct wc_error *err)
{
    struct pg *state = NULL;
    free(connections->nodes);
    connections->nodes = NULL;
    connections->node_count = 0;

    WC_TRY(connections_state(connections, &state, err));
    if (state_list_nodes(state, &connections->nodes, &connections->node_count, err) == WC_OK)
        return WC_OK;
    connections->node_count = 0;
    if (strcmp(state->sqlstate, "42501") != 0)
        return err->status;
    return wc_remedy(err, "as its owner, run: GRANT SELECT ON public.bus_push_capture TO \"%s\"",
                     PQuser(state->conn));
}

void
connections_try_read_nodes(struct connections *connections)
{
    struct wc_error err;
    if (connections_read_nodes(connections, &err) != WC_OK)
        log_warning("cannot tell which node owns a slot: %s", err.message);
}

bool
connections_hosts(const struct connections *connections, const struct node *node)
{
    return connections->system_id == 0 || connections->system_id == node->system_id;
}

const struct node *
connections_node(const struct connections *connections, int64_t id)
{
    for (size_t i = 0; i < connections->node_count; i++)
        if (connections->nodes[i].id == id)
            return &connections->nodes[i];
    return NULL;
}

const struct node *
connections_owner(const struct connections *connections, const char *slot)
{
    for (size_t i = 0; i < connections->node_count; i++)
        if (strcmp(connections->nodes[i].slot, slot) == 0 &&
            connections_hosts(connections, &connections->nodes[i]))
            return &connections->nodes[i];
    return NULL;
}

enum wc_status
connections_fail_no_node(const struct connections *connections, struct wc_error *err)
{
    int64_t id = connections->settings->node;
    const struct pg *state =
        STATE_BESIDE(connections->settings, &connections->source, &connections->own_state);
    char which[32] = "";
    if (id >= 0)
        snprintf(which, sizeof which, " %" PRId64, id);
    return wc_fail(err, WC_MISSING,
                   "database \"%s\" has no node%s; name the database that has its state with "
                   "--source or --state, or make the node with walcap init --node%s",
                   PQdb(state->conn), which, id >= 0 ? which : " N");
}

enum wc_status
connections_slot_name(const struct connections *connections, char name[SLOT_NAME_SIZE],
                      struct wc_error *err)
{
    const struct settings *settings = connections->settings;
    const struct node *node = connections_node(connections, settings->node);

    if (node && !connections_hosts(connections, node))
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
connections_slot_request(struct connections *connections, const char *slot)
{
    const struct settings *settings = connections->settings;
    return (struct slot_request){
        .source = &connections->source,
        .state = connections->node_count == 0
                     ? NULL
                     : STATE_BESIDE(settings, &connections->source, &connections->own_state),
        .server = &connections->server,
        .system_id = connections->system_id,
        .node = settings->node,
        .slot = slot,
        .named = settings->slot != NULL,
    };
}

enum wc_status
connections_wal_end(struct connections *connections, uint64_t *lsn, struct wc_error *err)
{
    /* No node can reach the insert position, part of which is only in the server's memory. */
    const char *written = connections->server.version->number >= 100000
                              ? "pg_current_wal_lsn()"
                              : "pg_current_xlog_location()";
    return server_select_lsn(
        &connections->source,
        connections->server.standby ? server_present_sql(&connections->server) : written, lsn, err);
}

double
connections_get_amount(const PGresult *result, int row, int column)
{
    return PQgetisnull(result, row, column) ? NAN : strtod(PQgetvalue(result, row, column), NULL);
}
