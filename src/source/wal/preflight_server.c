/* What run needs of the source and of the database that keeps its state. */
#include <inttypes.h>

#include "changes/decoder.h"
#include "commands.h"
#include "engine/database_check.h"
#include "preflight.h"
#include "source/wal/shadow/shadow.h"
#include "sql/db.h"

struct limits {
    int64_t senders;
    int64_t senders_used;
    int64_t slots;
    int64_t slots_used;
    double wal_cap;
    double idle_timeout;
    double checkpoint_wal;
};

static const char LIMITS_SQL[] =
    "SELECT current_setting('max_wal_senders'), (SELECT count(*) FROM pg_stat_get_wal_senders()),"
    " current_setting('max_replication_slots'), (SELECT count(*) FROM pg_replication_slots),"
    " (SELECT nullif(setting::int8, -1) * 1048576 FROM pg_settings"
    "  WHERE name = 'max_slot_wal_keep_size'),"
    " (SELECT setting FROM pg_settings WHERE name = 'idle_replication_slot_timeout'),"
    " (SELECT setting::int8 * 1048576 FROM pg_settings WHERE name = 'max_wal_size' AND unit = "
    "'MB')";

static enum wc_status
read_limits(struct connections *connections, struct limits *out, struct wc_error *err)
{
    PGresult *row = NULL;
    WC_TRY(pg_query(&connections->source, LIMITS_SQL, NULL, &row, err));
    *out = (struct limits){
        .senders = pg_get_int(row, 0, 0),
        .senders_used = pg_get_int(row, 0, 1),
        .slots = pg_get_int(row, 0, 2),
        .slots_used = pg_get_int(row, 0, 3),
        .wal_cap = connections_get_amount(row, 0, 4),
        .idle_timeout = connections_get_amount(row, 0, 5),
        .checkpoint_wal = connections_get_amount(row, 0, 6),
    };
    PQclear(row);
    return WC_OK;
}

static void
check_wal_level(struct checklist *list, const struct connections *connections)
{
    const struct server *server = &connections->server;
    struct wc_error err;
    if (checklist_passes(list, "wal_level",
                         server_check_wal_level(server, connections->settings->whole_rows, &err),
                         &err))
        checklist_add(list, "wal_level", CHECK_OK, "%s",
                      server->wal_level_logical   ? "logical"
                      : server->wal_level_unknown ? "replica or logical, as the source is a standby"
                                                  : "replica, so rows are read from their pages");
}

static bool
check_free(struct checklist *list, const char *name, const char *setting, int64_t most,
           int64_t used)
{
    if (used < most)
        checklist_add(list, name, CHECK_OK, "%" PRId64 " of %" PRId64 " free", most - used, most);
    else
        checklist_add(list, name, CHECK_FAILED,
                      "none of %" PRId64 " is free; run ALTER SYSTEM SET %s = %" PRId64
                      " and restart the server",
                      most, setting, most + 4);
    return used < most;
}

/* Only a real connection proves that pg_hba.conf allows one. */
static void
check_replication(struct checklist *list, struct connections *connections)
{
    struct pg replication;
    struct server_identity identity = {0};
    struct wc_error err;

    enum wc_status status = pg_connect_replication(&replication, &connections->source,
                                                   connections->settings->source, &err);
    if (status == WC_OK)
        status = server_identify(&replication, &identity, &err);
    pg_close(&replication);
    if (!checklist_passes(list, "replication", status, &err))
        return;
    connections->system_id = identity.system_id;
    checklist_add(list, "replication", CHECK_OK, "the server accepts a replication connection");
}

/* WC_MISSING when run will have to make the slot. */
static enum wc_status
check_own_slot(struct checklist *list, struct connections *connections, struct wc_error *err)
{
    const struct node *node = connections_node(connections, connections->settings->node);
    char name[SLOT_NAME_SIZE];
    struct slot slot = {0};

    WC_TRY(connections_slot_name(connections, name, err));
    if (node && node->database_oid != connections->server.database_oid)
        return wc_fail(err, WC_FAILED,
                       "node %" PRId64 " captures another database, \"%s\"; name that one with "
                       "--source, or choose another --node",
                       node->id, node->database);

    enum wc_status status = slot_read(&connections->source, &connections->server, name, &slot, err);
    if (!node && *name && (status == WC_OK || status == WC_MISSING)) {
        /* Without --node, the slot may belong to a node that exists. */
        struct slot_request request = connections_slot_request(connections, name);
        if (connections->settings->node >= 0 || !connections_owner(connections, name))
            WC_TRY(slot_check_free(&request, status == WC_OK ? &slot : NULL, err));
    }
    if (node && (status == WC_MISSING || (status == WC_OK && slot.invalidated))) {
        /* Only reading the WAL would show whether it is still there. */
        bool hopeless = slot.invalidated && connections->settings->wal_dirs.count == 0 &&
                        !connections->settings->restore_command;
        checklist_add(
            list, "slots", hopeless ? CHECK_FAILED : CHECK_WARNING,
            "the node's slot %s is %s; run makes it again, and needs the WAL since " LSN_FMT
            " from the source, a --wal-dir or --restore-command; without that, run walcap reset "
            "--node "
            "%" PRId64 " and make a new copy of the data",
            name, slot.invalidated ? "invalidated" : "gone", LSN_ARGS(node->restart), node->id);
        return status;
    }
    WC_TRY(status);
    if (!slot.physical)
        return wc_fail(err, WC_FAILED,
                       "the node's slot %s is now a logical slot; run walcap slot drop --slot %s",
                       name, name);

    list->node_runs = slot.active_pid != 0;
    if (list->node_runs)
        checklist_add(list, "slots", CHECK_WARNING,
                      "pid %d holds slot %s, so the node already runs; stop it before another run",
                      slot.active_pid, name);
    else
        checklist_add(list, "slots", CHECK_OK, "slot %s exists, and will be used", name);
    return WC_OK;
}

static void
check_retention(struct checklist *list, const struct connections *connections,
                const struct limits *limits)
{
    const struct server *server = &connections->server;
    bool may_follow_pages =
        !server->wal_level_logical || decoder_stand_in_key(connections->settings) != STAND_IN_NONE;
    if (may_follow_pages && limits->wal_cap < 2 * limits->checkpoint_wal)
        checklist_add(list, "wal_cap", CHECK_WARNING,
                      "a node that reads rows from pages keeps its slot at the last checkpoint, "
                      "which can be further back than the cap of %s; run: ALTER SYSTEM SET "
                      "max_slot_wal_keep_size = '%.0fMB'; SELECT pg_reload_conf()",
                      report_size(limits->wal_cap).text, 2 * limits->checkpoint_wal / 0x1p20);
    else if (!isnan(limits->wal_cap))
        checklist_add(list, "wal_cap", CHECK_OK, "a slot may keep %s of WAL",
                      report_size(limits->wal_cap).text);
    else
        checklist_add(list, "wal_cap", CHECK_WARNING,
                      "nothing caps the WAL that a slot may keep, so a stopped node can fill the "
                      "source's disk; %s",
                      server->version->number >= 130000
                          ? "with a size that the disk can spare, run: ALTER SYSTEM SET "
                            "max_slot_wal_keep_size = '50GB'; SELECT pg_reload_conf()"
                          : "before PostgreSQL 13 nothing can, so monitor walcap slot health");

    if (limits->idle_timeout > 0)
        checklist_add(list, "idle_timeout", CHECK_WARNING,
                      "a node that stops for %s loses its slot; to prevent that, run: ALTER SYSTEM "
                      "SET idle_replication_slot_timeout = 0; SELECT pg_reload_conf()",
                      report_time(limits->idle_timeout).text);
}

static void
check_capacity(struct checklist *list, struct connections *connections)
{
    struct limits limits = {0};
    struct wc_error err;
    if (!checklist_passes(list, "senders", read_limits(connections, &limits, &err), &err))
        return;

    if (check_free(list, "senders", "max_wal_senders", limits.senders, limits.senders_used) &&
        connections->server.may_replicate)
        check_replication(list, connections);

    enum wc_status status = check_own_slot(list, connections, &err);
    if (status == WC_MISSING)
        check_free(list, "slots", "max_replication_slots", limits.slots, limits.slots_used);
    else
        checklist_passes(list, "slots", status, &err);
    check_retention(list, connections, &limits);
}

static void
check_page_writes(struct checklist *list, struct connections *connections)
{
    struct wc_error err;
    if (connections->server.full_page_writes)
        checklist_add(list, "full_page_writes", CHECK_OK, "on");
    else if (checklist_passes(
                 list, "full_page_writes",
                 catalog_check_seed_privilege(&connections->source, &connections->server, &err),
                 &err))
        checklist_add(list, "full_page_writes", CHECK_OK,
                      "off, and the role may read the catalogs' files");
}

struct survey {
    struct checklist *list;
    bool hex;
    int findings;
};

static void
add_finding(void *context, enum finding_kind kind, const char *problem, const char *remedy)
{
    static const char *const names[FINDING_KINDS] = {
        [FINDING_NO_MATCH] = "patterns",
        [FINDING_UNLOGGED] = "unlogged",
        [FINDING_NO_KEY] = "keys",
        [FINDING_NO_DECODER] = "types",
    };
    struct survey *survey = context;
    bool stops_run = kind == FINDING_NO_DECODER && !survey->hex;
    survey->findings++;
    checklist_add(survey->list, names[kind] ? names[kind] : "tables",
                  stops_run ? CHECK_FAILED : CHECK_WARNING, "%s; %s", problem, remedy);
}

static void
check_tables(struct checklist *list, struct connections *connections)
{
    struct survey survey = {list, .hex = strcmp(connections->settings->unknown_types, "hex") == 0};
    struct wc_error err;
    enum wc_status status = survey_source(&connections->source, &connections->server,
                                          connections->settings, add_finding, &survey, &err);
    if (checklist_passes(list, "tables", status, &err) && survey.findings == 0)
        checklist_add(list, "tables", CHECK_OK, "each has a key, and each type a decoder");
}

void
preflight_server(struct checklist *list, struct connections *connections)
{
    struct wc_error err;
    check_wal_level(list, connections);
    if (checklist_passes(list, "role", server_check_role(&connections->server, &err), &err))
        checklist_add(list, "role", CHECK_OK, "%s may replicate", connections->server.role);
    check_capacity(list, connections);
    check_page_writes(list, connections);
    check_tables(list, connections);
}

void
preflight_state(struct checklist *list, struct connections *connections)
{
    struct pg *state = NULL;
    struct wc_error err;
    const struct settings *settings = connections->settings;
    bool is_postgresql = dialect_for_uri(settings->state)->uses_libpq;
    enum wc_status status = is_postgresql ? connections_state(connections, &state, &err) : WC_OK;
    if (!is_postgresql || (settings->state && status == WC_OK && pg_is_cockroachdb(state))) {
        database_check(list, "state", settings->state, settings);
        if (connections->source.conn)
            checklist_add(list, "state_engine", CHECK_WARNING,
                          "walcap run keeps its state only in PostgreSQL; for it, give another "
                          "--state or none");
        return;
    }
    if (status == WC_OK)
        status = state_check(state, settings->state != NULL, &err);
    if (status == WC_OK)
        status = connections_read_nodes(connections, &err);
    if (checklist_passes(list, "state", status, &err))
        checklist_add(list, "state", CHECK_OK, "database \"%s\" can hold the bus_push_* tables",
                      PQdb(state->conn));
}
