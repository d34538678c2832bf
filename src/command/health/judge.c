/* From evidence to alarms. docs/guide/operations.md explains each by its name. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/position.h"
#include "health.h"

const char *const verdict_names[] = {"ok", "warning", "critical", "unknown"};

/* Takes over problem and remedy. */
static void
raise_alarm(struct health *health, const char *name, enum verdict level, char *problem,
            char *remedy)
{
    size_t at = health->alarm_count++;
    health->alarms = wc_realloc(health->alarms, health->alarm_count * sizeof *health->alarms);
    for (; at > 0 && health->alarms[at - 1].level < level; at--)
        health->alarms[at] = health->alarms[at - 1];
    health->alarms[at].name = name;
    health->alarms[at].level = level;
    health->alarms[at].problem = problem;
    health->alarms[at].remedy = remedy;
    health->verdict = WC_MAX(health->verdict, level);
}

static bool
reaches(double amount, int64_t threshold)
{
    return threshold > 0 && amount >= (double)threshold;
}

static enum verdict
level_of(double amount, int64_t warning, int64_t critical)
{
    if (reaches(amount, critical))
        return VERDICT_CRITICAL;
    return reaches(amount, warning) ? VERDICT_WARNING : VERDICT_OK;
}

static char *
remedy_for_loss(const struct health *health)
{
    int64_t id = health->lag.node.id;
    if (health->owned)
        return wc_format("%sstart walcap run --node %" PRId64 " now, which repairs the slot; if "
                         "WAL is gone, add --wal-dir ARCHIVE or --restore-command, or else run "
                         "walcap reset --node "
                         "%" PRId64 " and make a new copy of the data",
                         health->exists && !health->slot.physical ? "drop it, and " : "", id, id);
    if (!health->exists)
        return wc_strdup("see walcap slot list; what read from it needs a new copy of the data");
    return wc_format("run walcap slot drop --slot %s; what read from it needs a new copy of the "
                     "data",
                     health->name);
}

static char *
remedy_for_inactive(const struct health *health)
{
    int64_t id = health->lag.node.id;
    if (health->owned)
        return wc_format("start walcap run --node %" PRId64 ", or if the node is no longer needed, "
                         "free its WAL with walcap drop --node %" PRId64,
                         id, id);
    return wc_format("start what reads from it, or if nothing will, free its WAL with walcap slot "
                     "drop --slot %s",
                     health->name);
}

static char *
remedy_for_transaction(const struct open_transaction *transaction)
{
    if (transaction->kind == TRANSACTION_PREPARED)
        return wc_format("in database %s, have its coordinator run COMMIT PREPARED %s or ROLLBACK "
                         "PREPARED %s",
                         transaction->database, transaction->gid, transaction->gid);
    if (transaction->kind == TRANSACTION_ON_PRIMARY)
        return wc_format("on the primary, find xid %" PRIu32 " in pg_stat_activity or "
                         "pg_prepared_xacts, and have it end",
                         transaction->xid);
    return wc_format("have pid %d commit, or roll it back with SELECT pg_terminate_backend(%d)",
                     transaction->pid, transaction->pid);
}

static char *
remedy_for_slowness(const struct health *health)
{
    if (!health->slot.active_pid)
        return remedy_for_inactive(health);
    if (!health->owned)
        return wc_strdup("see why the connected client does not confirm what it receives");
    return wc_strdup("see walcap's log, and whether its output is being read and has disk space");
}

/* A pinning transaction explains only the WAL before the node's position. */
static char *
remedy_for_backlog(const struct health *health)
{
    double unread = health->owned ? health->lag.bytes_behind : health->slot.unconfirmed;
    bool mostly_unread = unread > health->slot.retained / 2;
    if (health->slot.active_pid && health->pinning.pins_slot && !mostly_unread)
        return remedy_for_transaction(&health->pinning);
    return remedy_for_slowness(health);
}

/* Returns false if the slot is missing or can no longer be used. */
static bool
judge_existence(struct health *health)
{
    const struct slot_view *slot = &health->slot;
    if (!health->exists)
        raise_alarm(health, "missing", VERDICT_CRITICAL,
                    wc_strdup("the slot does not exist, so nothing keeps its WAL"),
                    remedy_for_loss(health));
    else if (slot->invalidated)
        raise_alarm(health, "lost", VERDICT_CRITICAL,
                    wc_format("the server has invalidated the slot (%s)",
                              *slot->invalidation_reason ? slot->invalidation_reason
                                                         : "it passed max_slot_wal_keep_size"),
                    remedy_for_loss(health));
    else if (health->owned && !slot->physical)
        raise_alarm(health, "wrong_type", VERDICT_CRITICAL,
                    wc_strdup("a logical slot has taken the name of the node's physical one"),
                    remedy_for_loss(health));
    return health->verdict == VERDICT_OK;
}

static void
judge_slot(struct health *health)
{
    const struct slot_view *slot = &health->slot;
    const struct node *node = &health->lag.node;

    if (health->passed_restart)
        raise_alarm(health, "passed_restart", VERDICT_CRITICAL,
                    wc_format("the slot (%s) has passed the node's restart position (%s), so WAL "
                              "that the node needs can be removed",
                              lsn_name(slot->restart_lsn).text, lsn_name(node->restart).text),
                    remedy_for_loss(health));
    if (!slot->active_pid)
        raise_alarm(health, "inactive", VERDICT_CRITICAL,
                    wc_strdup(slot->restart_lsn ? "the slot is inactive, and WAL piles up behind it"
                                                : "the slot is inactive, and keeps no WAL yet"),
                    remedy_for_inactive(health));
}

static void
judge_retention(struct health *health, const struct settings *settings)
{
    const struct slot_view *slot = &health->slot;
    enum verdict level =
        level_of(slot->retained, settings->warn_retained, settings->critical_retained);
    if (level != VERDICT_OK && !health->is_at_checkpoint)
        raise_alarm(health, "retained", level,
                    wc_format("the slot keeps %s of WAL", report_size(slot->retained).text),
                    remedy_for_backlog(health));

    bool unreserved = strcmp(slot->wal_status, "unreserved") == 0;
    bool cramped = settings->warn_room_percent > 0 &&
                   slot->room < slot->cap * (double)settings->warn_room_percent / 100;
    if (!unreserved && !cramped)
        return;
    char *cause = remedy_for_backlog(health);
    char *remedy = wc_format("gain time with ALTER SYSTEM SET max_slot_wal_keep_size = '%.0fMB'; "
                             "SELECT pg_reload_conf(); then %s",
                             ceil(2 * fmax(slot->cap, slot->retained) / 0x1p20), cause);
    free(cause);
    if (unreserved)
        raise_alarm(health, "unreserved", VERDICT_CRITICAL,
                    wc_strdup("the slot is past max_slot_wal_keep_size, and the next checkpoint "
                              "will invalidate it"),
                    remedy);
    else
        raise_alarm(health, "room", VERDICT_WARNING,
                    wc_format("only %s of WAL can be written before the slot is invalidated",
                              report_size(slot->room).text),
                    remedy);
}

static void
judge_catalog_xmin(struct health *health)
{
    const struct slot_view *slot = &health->slot;
    if (slot->physical || !(slot->xmin_age >= slot->freeze_age))
        return;
    raise_alarm(health, "catalog_xmin", VERDICT_WARNING,
                wc_format("the slot keeps vacuum from the catalog rows of %.0f transactions, which "
                          "is past autovacuum_freeze_max_age",
                          slot->xmin_age),
                remedy_for_backlog(health));
}

static void
judge_node(struct health *health, const struct server *server, const struct settings *settings)
{
    const struct lag *lag = &health->lag;
    if (!server->wal_level_logical && !server->standby && !server->full_page_writes)
        raise_alarm(
            health, "wal_level", VERDICT_CRITICAL,
            wc_strdup(
                "wal_level is not logical and full_page_writes is off, so the WAL lacks rows"),
            wc_strdup(
                "run ALTER SYSTEM SET full_page_writes = on; SELECT pg_reload_conf(); CHECKPOINT"));

    /* For a node that is not running, the alarms below would only repeat that. */
    if (!health->slot.active_pid)
        return;
    enum verdict level =
        level_of(lag->seconds_behind * 1000, settings->warn_delay_ms, settings->critical_delay_ms);
    if (lag->stale)
        raise_alarm(health, "stale", WC_MAX(level, VERDICT_WARNING),
                    wc_format("the slot is held, but the position was last written %s ago",
                              report_time(lag->node.seconds_since_write).text),
                    remedy_for_slowness(health));
    else if (level != VERDICT_OK)
        raise_alarm(health, "delay", level,
                    wc_format("the node is %s behind", report_time(lag->seconds_behind).text),
                    remedy_for_slowness(health));
}

static void
judge_transaction(struct health *health, const struct settings *settings)
{
    const struct open_transaction *pinning = &health->pinning;
    if (pinning->pins_slot && reaches(pinning->seconds * 1000, settings->warn_transaction_ms))
        raise_alarm(health, "pinned", VERDICT_WARNING,
                    wc_format("transaction %" PRIu32 " has been open for %s, and pins the slot",
                              pinning->xid, report_time(pinning->seconds).text),
                    remedy_for_transaction(pinning));
}

static void
judge_probe(struct health *health)
{
    const struct probe *probe = &health->probe;
    bool position_stuck = health->owned && !probe->position_moved;
    if (!probe->switched_at || !health->slot.active_pid || (probe->slot_moved && !position_stuck))
        return;

    if (!position_stuck && health->pinning.pins_slot)
        raise_alarm(health, "probe", VERDICT_WARNING,
                    wc_format("the slot did not follow a WAL switch, as transaction %" PRIu32
                              " pins it",
                              health->pinning.xid),
                    remedy_for_transaction(&health->pinning));
    else
        raise_alarm(health, "probe", VERDICT_CRITICAL,
                    wc_format("the %s did not follow a WAL switch within %s",
                              position_stuck ? "position" : "slot",
                              report_time(probe->seconds).text),
                    remedy_for_slowness(health));
}

void
health_judge(struct health *health, const struct server *server, const struct settings *settings)
{
    if (!judge_existence(health))
        return;
    judge_slot(health);
    if (health->owned)
        judge_node(health, server, settings);
    judge_retention(health, settings);
    judge_catalog_xmin(health);
    judge_transaction(health, settings);
    judge_probe(health);
}

void
health_release(struct health *health)
{
    for (size_t i = 0; i < health->alarm_count; i++) {
        free(health->alarms[i].problem);
        free(health->alarms[i].remedy);
    }
    free(health->alarms);
}
