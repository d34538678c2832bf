#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "owners.h"

struct slot_name
slot_default_name(int64_t node)
{
    struct slot_name name;
    snprintf(name.text, sizeof name.text, "walcap_%" PRId64, node);
    return name;
}

struct slot_name
slot_spare_name(int64_t node, uint32_t database_oid)
{
    struct slot_name name;
    snprintf(name.text, sizeof name.text, "walcap_%" PRId64 "_%" PRIu32, node, database_oid);
    return name;
}

/* Of an option that is given twice, libpq takes the later. */
char *
neighbour_dsn(const struct pg *source, const char *database)
{
    struct wc_buf dsn = {0};
    PQconninfoOption *options = PQconninfo(source->conn);
    for (const PQconninfoOption *option = options; option && option->keyword; option++)
        if (option->val && *option->val)
            pg_put_option(&dsn, option->keyword, option->val);
    PQconninfoFree(options);
    pg_put_option(&dsn, "host", PQhost(source->conn));
    pg_put_option(&dsn, "hostaddr", PQhostaddr(source->conn));
    pg_put_option(&dsn, "port", PQport(source->conn));
    pg_put_option(&dsn, "dbname", database);
    return wc_buf_text(&dsn);
}

static enum wc_status
add_nodes(struct pg *state, struct neighbours *out, struct wc_error *err)
{
    struct node *nodes;
    size_t count;
    WC_TRY(state_list_nodes(state, &nodes, &count, err));
    for (size_t i = 0; i < count; i++) {
        out->items = wc_realloc(out->items, (out->count + 1) * sizeof *out->items);
        struct neighbour *added = &out->items[out->count++];
        added->node = nodes[i];
        snprintf(added->state_database, sizeof added->state_database, "%s", PQdb(state->conn));
    }
    free(nodes);
    return WC_OK;
}

/* Anyone can make a table of that name, but only these roles can have a slot. */
static const char trusted_sql[] =
    "SELECT true FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
    " JOIN pg_roles r ON r.oid = c.relowner WHERE n.nspname = 'public'"
    " AND c.relname = 'bus_push_capture' AND (r.rolsuper OR r.rolreplication)";

/* A database that cannot be read is skipped, so an owner there goes unnamed. */
static void
visit(const struct pg *source, const char *database, struct neighbours *out)
{
    struct pg other = {0};
    struct wc_error err;
    char trusted[2];
    char *dsn = neighbour_dsn(source, database);
    enum wc_status status = pg_connect(&other, "source", dsn, source->timeout_ms, &err);
    if (status == WC_OK)
        status = pg_query_value(&other, trusted_sql, NULL, trusted, sizeof trusted, &err);
    if (status == WC_OK)
        status = add_nodes(&other, out, &err);
    if (status != WC_OK && status != WC_MISSING)
        log_debug("cannot look for nodes in database %s: %s", database, err.message);
    pg_close(&other);
    free(dsn);
}

/* A session in a template would hold up CREATE DATABASE. */
static const char databases_sql[] =
    "SELECT datname FROM pg_database WHERE datallowconn AND NOT datistemplate"
    " AND has_database_privilege(oid, 'CONNECT') AND ($1 OR datname = current_database())"
    " ORDER BY oid";

static enum wc_status
visit_databases(struct pg *source, bool all, struct neighbours *out, struct wc_error *err)
{
    PGresult *names = NULL;
    WC_TRY(pg_query(source, databases_sql, PG_PARAMS(all ? "t" : "f"), &names, err));
    for (int row = 0; row < PQntuples(names); row++)
        visit(source, PQgetvalue(names, row, 0), out);
    PQclear(names);
    return WC_OK;
}

enum wc_status
neighbours_read(struct pg *source, struct neighbours *out, struct wc_error *err)
{
    *out = (struct neighbours){0};
    return visit_databases(source, true, out, err);
}

static bool
is_rival(const struct slot_request *request, const struct node *node)
{
    bool is_itself = request->stored && node->id == request->stored->id &&
                     node->database_oid == request->stored->database_oid;
    return !is_itself && strcmp(node->slot, request->slot) == 0 &&
           (request->system_id == 0 || node->system_id == request->system_id);
}

/* Unless all, it looks only in the state and in the source's own database. */
static enum wc_status
find_owner(const struct slot_request *request, bool all, struct neighbour *out,
           struct wc_error *err)
{
    struct neighbours known = {0};
    enum wc_status status = request->state ? add_nodes(request->state, &known, err) : WC_OK;
    if (status == WC_OK && (all || request->state != request->source))
        status = visit_databases(request->source, all, &known, err);
    size_t at = 0;
    while (at < known.count && !is_rival(request, &known.items[at].node))
        at++;
    if (at < known.count)
        *out = known.items[at];
    free(known.items);
    return status == WC_OK && at == known.count ? WC_MISSING : status;
}

enum wc_status
slot_find_owner(const struct slot_request *request, struct neighbour *out, struct wc_error *err)
{
    return find_owner(request, true, out, err);
}

static enum wc_status
refuse_owned(const struct slot_request *request, const struct neighbour *owner,
             struct wc_error *err)
{
    const struct node *node = &owner->node;
    uint32_t database_oid = request->server->database_oid;
    wc_fail(err, WC_FAILED, "slot \"%s\" belongs to node %" PRId64 " of database %s", node->slot,
            node->id, node->database);
    if (node->id == request->node && node->database_oid == database_oid)
        return wc_remedy(err,
                         "a new node would lack what that one has not delivered; to go on with "
                         "it, name database %s%s, which has its state, with --state",
                         owner->state_database, request->server->standby ? " of the primary" : "");
    return wc_remedy(err, "give this node a slot of its own with --slot %s",
                     slot_spare_name(request->node, database_oid).text);
}

/* A slot that was just made by hand stands at the last checkpoint's start. */
static enum wc_status
is_newly_made(const struct slot_request *request, const struct slot *found, bool *is_new,
              struct wc_error *err)
{
    int version = request->server->version->number;
    uint64_t redo = 0;
    if (version >= 90600)
        WC_TRY(server_select_lsn(request->source,
                                 version < 100000 ? "redo_location FROM pg_control_checkpoint()"
                                                  : "redo_lsn FROM pg_control_checkpoint()",
                                 &redo, err));
    *is_new = found->restart_lsn == redo;
    return WC_OK;
}

enum wc_status
slot_check_free(const struct slot_request *request, const struct slot *found, struct wc_error *err)
{
    struct neighbour owner;
    enum wc_status status = find_owner(request, found != NULL, &owner, err);
    if (status != WC_MISSING)
        return status == WC_OK ? refuse_owned(request, &owner, err) : status;
    if (!found)
        return WC_OK;

    struct slot_name spare = slot_spare_name(request->node, request->server->database_oid);
    if (!found->physical)
        return wc_fail(err, WC_FAILED,
                       "slot \"%s\" is a logical slot, and walcap needs a physical one; give this "
                       "node a slot of its own with --slot %s",
                       request->slot, spare.text);
    if (found->active_pid)
        return wc_fail(err, WC_FAILED,
                       "slot \"%s\" is in use by pid %d; give this node a slot of its own with "
                       "--slot %s",
                       request->slot, found->active_pid, spare.text);
    bool is_free = slot_is_unclaimed(found);
    if (!is_free && request->named)
        WC_TRY(is_newly_made(request, found, &is_free, err));
    if (is_free)
        return WC_OK;
    return wc_fail(err, WC_FAILED,
                   "slot \"%s\" keeps the WAL since " LSN_FMT " for another reader; if that is "
                   "this node, name the database that has its state with --state; if not, give "
                   "this node a slot of its own with --slot %s, or if nothing needs that WAL, "
                   "run: walcap slot drop --slot %s",
                   request->slot, LSN_ARGS(found->restart_lsn), spare.text, request->slot);
}
