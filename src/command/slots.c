/* walcap slot list, create and drop */
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/position.h"
#include "base/signals.h"
#include "command/nodes/slot_view.h"
#include "commands.h"
#include "source/pglogical/logical.h"

enum { FORCE_PATIENCE_MS = 10000, FORCE_PAUSE_MS = 2 };

static const char *const headings[] = {"SLOT",     "TYPE",       "ACTIVE", "RESTART LSN",
                                       "RETAINED", "WAL STATUS", "NODE",   "PLUGIN",
                                       "DATABASE", "UNCONFIRMED"};
enum { LOGICAL_HEADINGS = 3 };

static void
put_logical_cells(struct report_table *table, const struct slot_view *view)
{
    report_cell(table, "%s", view->physical ? "-" : view->plugin);
    report_cell(table, "%s", view->physical ? "-" : view->database);
    report_cell(table, "%s", view->confirmed_lsn ? report_size(view->unconfirmed).text : "-");
}

static void
put_table(struct wc_buf *out, const struct connections *connections, const struct slot_view *views,
          size_t count)
{
    struct report_table table;
    bool any_logical = false;
    for (size_t i = 0; i < count; i++)
        any_logical |= !views[i].physical;
    report_headings(&table, headings, ARRAY_LEN(headings) - (any_logical ? 0 : LOGICAL_HEADINGS));
    for (const struct slot_view *view = views; view < views + count; view++) {
        const struct node *owner = connections_owner(connections, view->name);
        report_cell(&table, "%s", view->name);
        report_cell(&table, "%s", view->physical ? "physical" : "logical");
        if (view->active_pid)
            report_cell(&table, "pid %d", view->active_pid);
        else
            report_cell(&table, "no");
        report_cell(&table, "%s", view->restart_lsn ? lsn_name(view->restart_lsn).text : "-");
        report_cell(&table, "%s", report_size(view->retained).text);
        report_cell(&table, "%s", *view->wal_status ? view->wal_status : "-");
        if (owner)
            report_cell(&table, "%" PRId64, owner->id);
        else
            report_cell(&table, "-");
        if (any_logical)
            put_logical_cells(&table, view);
    }
    report_put_table(out, &table);
}

static void
put_json(struct wc_buf *out, const struct connections *connections, const struct slot_view *views,
         size_t count)
{
    json_open(out, NULL, '[');
    for (const struct slot_view *view = views; view < views + count; view++) {
        const struct node *owner = connections_owner(connections, view->name);
        json_open(out, NULL, '{');
        json_text(out, "slot", view->name);
        slot_view_put_json(out, view);
        json_count(out, "node", owner ? owner->id : -1);
        json_close(out, '}');
    }
    json_close(out, ']');
}

enum wc_status
command_slot_list(const struct settings *settings, struct wc_error *err)
{
    struct connections connections;
    struct slot_view *views = NULL;
    size_t count = 0;

    enum wc_status status = connections_open(&connections, settings, err);
    if (status == WC_OK)
        status = slot_view_read(&connections, NULL, &views, &count, err);
    if (status == WC_OK) {
        struct wc_buf out = {0};
        connections_try_read_nodes(&connections);
        (settings->json ? put_json : put_table)(&out, &connections, views, count);
        report_print(&out);
    }
    free(views);
    connections_close(&connections);
    return status;
}

typedef enum wc_status (*slot_action)(struct connections *connections, const char *name,
                                      struct wc_error *err);

static enum wc_status
find_and_act(struct connections *connections, slot_action action, struct wc_error *err)
{
    char name[SLOT_NAME_SIZE];
    if (connections->settings->node >= 0)
        WC_TRY(connections_read_nodes(connections, err));
    else
        connections_try_read_nodes(connections);
    WC_TRY(connections_slot_name(connections, name, err));
    return action(connections, name, err);
}

static enum wc_status
act_on_slot(const struct settings *settings, slot_action action, struct wc_error *err)
{
    if (!settings->slot && settings->node < 0)
        return wc_fail(err, WC_USAGE, "name the slot with --slot NAME or --node N");
    struct connections connections;
    enum wc_status status = connections_open(&connections, settings, err);
    if (status == WC_OK)
        status = find_and_act(&connections, action, err);
    connections_close(&connections);
    return status;
}

struct consequence {
    char text[200];
};

static struct consequence
consequence_for(const struct node *owner)
{
    struct consequence out = {"whatever read from it will need a new copy of the data"};
    if (owner)
        snprintf(out.text, sizeof out.text,
                 "node %" PRId64 " will need a new copy of the data, after walcap reset --node "
                 "%" PRId64 ", as soon as a checkpoint removes its WAL",
                 owner->id, owner->id);
    return out;
}

static enum wc_status
create(struct connections *connections, const char *name, struct wc_error *err)
{
    const struct node *owner = connections_owner(connections, name);
    /* A new node adopts only a slot that keeps no WAL. On a standby, keeping WAL is its purpose. */
    bool reserve = owner || connections->settings->node < 0 || connections->server.standby;
    WC_TRY(slot_create(&connections->source, &connections->server, name, reserve, err));
    log_info(
        "created physical slot %s; from %s it keeps WAL until walcap slot drop --slot %s", name,
        reserve && connections->server.version->number >= 90600 ? "now" : "its first use", name);
    if (owner && !connections->server.standby)
        log_warning("a new slot keeps no earlier WAL, so start the node now; otherwise %s",
                    consequence_for(owner).text);
    return WC_OK;
}

static enum wc_status
create_logical(struct connections *connections, const char *name, struct wc_error *err)
{
    WC_TRY(logical_slot_create(&connections->source, &connections->server, connections->settings,
                               name, err));
    log_info("created logical slot %s in database %s; it keeps WAL until that is read, or until "
             "walcap slot drop --slot %s",
             name, connections->server.database, name);
    return WC_OK;
}

enum wc_status
command_slot_create(const struct settings *settings, struct wc_error *err)
{
    const struct logical_settings *logical = &settings->logical;
    if (logical->logical && (!logical->plugin || !settings->slot))
        return wc_fail(err, WC_USAGE,
                       "--logical needs --slot NAME and --plugin NAME, such as pgoutput or "
                       "test_decoding");
    if (logical->logical)
        return act_on_slot(settings, create_logical, err);
    if (settings_origin(settings, "plugin") == FROM_FLAG ||
        settings_origin(settings, "two-phase") == FROM_FLAG)
        return wc_fail(err, WC_USAGE, "--plugin and --two-phase need --logical");
    return act_on_slot(settings, create, err);
}

static enum wc_status
end_connection(struct connections *connections, const char *name, struct wc_error *err)
{
    static const char sql[] = "SELECT pg_terminate_backend(active_pid) FROM pg_replication_slots"
                              " WHERE slot_name::text = $1 AND active";
    if (pg_query(&connections->source, sql, PG_PARAMS(name), NULL, err) == WC_OK)
        return WC_OK;
    wc_context(err, "cannot end the connection that holds slot %s", name);
    if (strcmp(connections->source.sqlstate, "42501") != 0)
        return err->status;
    return wc_remedy(err, "connect as that connection's role or as a superuser");
}

/* A client that reconnects at once may take the slot again before it is dropped. */
static enum wc_status
drop_by_force(struct connections *connections, const char *name, struct wc_error *err)
{
    int64_t deadline = clock_ms() + FORCE_PATIENCE_MS;
    for (;;) {
        enum wc_status status = slot_drop(&connections->source, name, err);
        bool in_use = status != WC_OK && strcmp(connections->source.sqlstate, "55006") == 0;
        if (!in_use || clock_ms() > deadline)
            return status;
        WC_TRY(end_connection(connections, name, err));
        signals_sleep(FORCE_PAUSE_MS);
    }
}

/* Node numbers mean something only within one state, and slots belong to the whole cluster. */
static enum wc_status
refuse_slot_of_stranger(struct connections *connections, const char *name, const struct slot *slot,
                        struct wc_error *err)
{
    const struct settings *settings = connections->settings;
    if (!settings->slot && !connections_node(connections, settings->node) &&
        !slot_is_unclaimed(slot)) {
        connections_fail_no_node(connections, err);
        return wc_remedy(err, "to drop the slot whoever's it is, run: walcap slot drop --slot %s",
                         name);
    }
    if (!slot->physical || settings->force)
        return WC_OK;

    struct slot_request request = connections_slot_request(connections, name);
    struct neighbour owner;
    request.stored = connections_owner(connections, name);
    enum wc_status status = slot_find_owner(&request, &owner, err);
    if (status != WC_OK)
        return status == WC_MISSING ? WC_OK : status;
    return wc_fail(err, WC_FAILED,
                   "slot %s belongs to node %" PRId64 " of database %s, whose state is in database "
                   "%s; pass --force to drop it all the same, after which %s",
                   name, owner.node.id, owner.node.database, owner.state_database,
                   consequence_for(&owner.node).text);
}

static enum wc_status
drop(struct connections *connections, const char *name, struct wc_error *err)
{
    const struct node *owner = connections_owner(connections, name);
    struct consequence consequence = consequence_for(owner);
    struct slot slot;
    enum wc_status status = slot_read(&connections->source, &connections->server, name, &slot, err);
    if (status == WC_MISSING)
        return wc_remedy(err, "walcap slot list shows those that it has");
    WC_TRY(status);

    WC_TRY(refuse_slot_of_stranger(connections, name, &slot, err));
    if (slot.active_pid && !connections->settings->force)
        return wc_fail(err, WC_FAILED,
                       "slot %s is active (pid %d); stop what uses it, or pass --force to end that "
                       "connection; once it is dropped, %s",
                       name, slot.active_pid, consequence.text);
    /* Checked first, so that --force ends no connection for a drop that will fail. */
    WC_TRY(server_check_role(&connections->server, err));
    WC_TRY(connections->settings->force ? drop_by_force(connections, name, err)
                                        : slot_drop(&connections->source, name, err));
    if (slot.active_pid)
        log_info("ended the connection of pid %d", slot.active_pid);
    log_warning("dropped slot %s; %s", name, consequence.text);
    if (owner && slot.active_pid)
        log_warning("if node %" PRId64 " still runs, it makes the slot again; stop it to free the "
                    "WAL",
                    owner->id);
    return WC_OK;
}

enum wc_status
command_slot_drop(const struct settings *settings, struct wc_error *err)
{
    return act_on_slot(settings, drop, err);
}
