/* One slot's verdict, evidence and remedies, as text and as JSON. */
#include <inttypes.h>

#include "base/position.h"
#include "health.h"

#define FACT(out, label, ...) (wc_buf_printf(out, "  %-20s", label), report_line(out, __VA_ARGS__))

static const char *const verdict_headings[] = {"OK", "WARNING", "CRITICAL"};

static const char *
or_hidden(const char *text)
{
    return *text ? text : "(hidden)";
}

static void
put_verdict(struct wc_buf *out, const struct health *health)
{
    wc_buf_printf(out, "%s: slot %s", verdict_headings[health->verdict], health->name);
    if (health->owned)
        wc_buf_printf(out, " of node %" PRId64, health->lag.node.id);
    if (health->alarm_count > 0)
        report_line(out, ": %s", health->alarms[0].problem);
    else
        report_line(out, " is active and keeps %s of WAL", report_size(health->slot.retained).text);
}

static void
put_retention(struct wc_buf *out, const struct health *health)
{
    const struct slot_view *slot = &health->slot;
    struct amount_text retained = report_size(slot->retained);
    if (isnan(health->growth) || health->growth == 0)
        FACT(out, "retained WAL", "%s%s", retained.text, health->growth == 0 ? ", steady" : "");
    else
        FACT(out, "retained WAL", "%s, %s by %s/s", retained.text,
             health->growth > 0 ? "growing" : "shrinking", report_size(fabs(health->growth)).text);

    if (*slot->wal_status)
        FACT(out, "wal_status", "%s", slot->wal_status);
    if (isnan(slot->cap))
        FACT(out, "room left", "all of the disk: nothing caps the WAL that a slot keeps");
    else if (slot->room > 0 && health->growth > 0)
        FACT(out, "room left", "%s under a cap of %s, or %s at this rate",
             report_size(slot->room).text, report_size(slot->cap).text,
             report_time(slot->room / health->growth).text);
    else
        FACT(out, "room left", "%s under a cap of %s", report_size(slot->room).text,
             report_size(slot->cap).text);
}

static void
put_slot(struct wc_buf *out, const struct health *health)
{
    const struct slot_view *slot = &health->slot;
    const struct holder *holder = &health->holder;

    FACT(out, "type", "%s%s", slot->physical ? "physical" : "logical, ", slot->plugin);
    FACT(out, "active", "%s%s%s", slot->active_pid ? "yes" : "no",
         *slot->inactive_since ? ", since " : "", slot->inactive_since);
    FACT(out, "restart_lsn", "%s", slot->restart_lsn ? lsn_name(slot->restart_lsn).text : "none");
    if (!slot->physical)
        FACT(out, "database", "%s%s%s", slot->database, slot->temporary ? ", temporary" : "",
             slot->two_phase ? ", two-phase" : "");
    if (slot->confirmed_lsn)
        FACT(out, "confirmed", "%s, %s behind", lsn_name(slot->confirmed_lsn).text,
             report_size(slot->unconfirmed).text);
    if (!slot->physical && !isnan(slot->xmin_age))
        FACT(out, "catalog_xmin", "%.0f transactions old", slot->xmin_age);
    put_retention(out, health);
    if (slot->active_pid)
        FACT(out, "connected", "pid %d (%s, role %s) from %s, state %s, since %s", slot->active_pid,
             holder->application, holder->user, or_hidden(holder->address),
             or_hidden(holder->state), or_hidden(holder->since));
}

static void
put_node(struct wc_buf *out, const struct health *health)
{
    const struct lag *lag = &health->lag;
    const struct node *node = &lag->node;

    FACT(out, "database", "%s", node->database);
    FACT(out, "position", "%s (%s), %s behind",
         position_name(node->timeline, node->position, node->segment_size).text,
         lsn_name(node->position).text, report_size(lag->bytes_behind).text);
    FACT(out, "delay", "%s", report_time(node->delay).text);
    FACT(out, "last write", "%s, %s ago%s", node->updated_at,
         report_time(node->seconds_since_write).text, lag->stale ? " (stale)" : "");
    FACT(out, "restart position", "%s, which the slot has %s", lsn_name(node->restart).text,
         health->passed_restart ? "PASSED" : "not passed");
}

static void
put_transaction(struct wc_buf *out, const char *label, const struct open_transaction *each)
{
    if (each->kind == TRANSACTION_NONE) {
        FACT(out, label, "none that writes or is prepared");
        return;
    }

    struct wc_buf text = {0};
    wc_buf_printf(&text, "xid %" PRIu32 ", xid age %" PRId64, each->xid, each->xid_age);
    if (each->kind == TRANSACTION_ON_PRIMARY)
        wc_buf_puts(&text, ", on the primary");
    else if (each->kind == TRANSACTION_PREPARED)
        wc_buf_printf(&text, ", prepared as %s %s ago", each->gid, report_time(each->seconds).text);
    else
        wc_buf_printf(&text, ", pid %d, open for %s, state %s", each->pid,
                      or_hidden(isnan(each->seconds) ? "" : report_time(each->seconds).text),
                      or_hidden(each->state));
    if (*each->database)
        wc_buf_printf(&text, ", role %s in %s", each->user, each->database);

    FACT(out, label, "%s%s", each->pins_slot ? "PINS THE SLOT: " : "", wc_buf_text(&text));
    if (each->kind == TRANSACTION_OPEN)
        FACT(out, "  its last query", "%.300s", or_hidden(each->query));
    wc_buf_free(&text);
}

static void
put_probe(struct wc_buf *out, const struct health *health)
{
    const struct probe *probe = &health->probe;
    const char *position =
        probe->position_moved ? ", the position moved" : ", the position did not move";
    FACT(out, "probe", "switched WAL at %s; within %s the slot %s%s",
         lsn_name(probe->switched_at).text, report_time(probe->seconds).text,
         probe->slot_moved ? "moved" : "did not move", health->owned ? position : "");
}

static bool
hides_something(const struct health *health)
{
    return (health->slot.active_pid && !*health->holder.state) ||
           (health->oldest.kind == TRANSACTION_OPEN && !*health->oldest.state) ||
           (health->pinning.kind == TRANSACTION_OPEN && !*health->pinning.state);
}

void
health_put_text(struct wc_buf *out, const struct health *health, const struct server *server)
{
    put_verdict(out, health);
    if (health->exists)
        put_slot(out, health);
    if (health->owned)
        put_node(out, health);
    put_transaction(out, "oldest transaction", &health->oldest);
    if (health->pinning.pins_slot && !health->oldest.pins_slot)
        put_transaction(out, "later transaction", &health->pinning);
    if (health->probe.switched_at)
        put_probe(out, health);

    if (hides_something(health) && server->version->number >= 100000)
        FACT(out, "hidden", "to see it, run: GRANT pg_monitor TO %s", server->role);
    else if (hides_something(health))
        FACT(out, "hidden", "before PostgreSQL 10, only a superuser sees it");

    for (size_t i = 0; i < health->alarm_count; i++) {
        const struct alarm *alarm = &health->alarms[i];
        report_line(out, "%s [%s]: %s", verdict_names[alarm->level], alarm->name, alarm->problem);
        report_line(out, "  remedy: %s", alarm->remedy);
    }
}

static void
put_holder_json(struct wc_buf *out, const struct health *health)
{
    const struct holder *holder = &health->holder;
    if (!health->slot.active_pid) {
        json_null(out, "connection");
        return;
    }
    json_open(out, "connection", '{');
    json_count(out, "pid", health->slot.active_pid);
    json_text(out, "application", holder->application);
    json_text(out, "user", holder->user);
    json_text(out, "address", holder->address);
    json_text(out, "state", holder->state);
    json_text(out, "since", holder->since);
    json_close(out, '}');
}

static void
put_transaction_json(struct wc_buf *out, const char *key, const struct open_transaction *each)
{
    static const char *const kinds[] = {NULL, "open", "prepared", "on_primary"};
    if (each->kind == TRANSACTION_NONE) {
        json_null(out, key);
        return;
    }
    json_open(out, key, '{');
    json_text(out, "kind", kinds[each->kind]);
    json_bool(out, "pins_slot", each->pins_slot);
    json_count(out, "xid", each->xid);
    json_count(out, "xid_age", each->xid_age);
    json_count(out, "pid", each->pid ? each->pid : -1);
    json_text(out, "gid_literal", each->gid);
    json_text(out, "database", each->database);
    json_text(out, "user", each->user);
    json_text(out, "state", each->state);
    json_number(out, "seconds", each->seconds);
    json_text(out, "query", each->query);
    json_close(out, '}');
}

static void
put_probe_json(struct wc_buf *out, const struct health *health)
{
    const struct probe *probe = &health->probe;
    if (!probe->switched_at) {
        json_null(out, "probe");
        return;
    }
    json_open(out, "probe", '{');
    json_lsn(out, "switched_at", probe->switched_at);
    json_bool(out, "slot_moved", probe->slot_moved);
    if (health->owned)
        json_bool(out, "position_moved", probe->position_moved);
    else
        json_null(out, "position_moved");
    json_number(out, "seconds", probe->seconds);
    json_close(out, '}');
}

static void
put_alarms_json(struct wc_buf *out, const struct health *health)
{
    json_open(out, "alarms", '[');
    for (size_t i = 0; i < health->alarm_count; i++) {
        const struct alarm *alarm = &health->alarms[i];
        json_open(out, NULL, '{');
        json_text(out, "name", alarm->name);
        json_text(out, "level", verdict_names[alarm->level]);
        json_text(out, "problem", alarm->problem);
        json_text(out, "remedy", alarm->remedy);
        json_close(out, '}');
    }
    json_close(out, ']');
}

void
health_put_json(struct wc_buf *out, const struct health *health)
{
    json_open(out, NULL, '{');
    json_text(out, "slot", health->name);
    json_text(out, "verdict", verdict_names[health->verdict]);
    put_alarms_json(out, health);
    json_bool(out, "exists", health->exists);
    if (health->exists) {
        slot_view_put_json(out, &health->slot);
        json_number(out, "growth_bytes_per_second", health->growth);
    }
    put_holder_json(out, health);
    if (health->owned)
        lag_put_json(out, "node", &health->lag);
    else
        json_null(out, "node");
    json_bool(out, "passed_restart", health->passed_restart);
    put_transaction_json(out, "oldest_transaction", &health->oldest);
    put_transaction_json(out, "pinning_transaction", &health->pinning);
    put_probe_json(out, health);
    json_close(out, '}');
}
