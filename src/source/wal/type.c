/* The row of raw WAL in the table of sources. walcap run and decode start in commands.h. */
#include "engine/copy/copy.h"
#include "preflight.h"

/* Without --source, libpq's variables name a PostgreSQL server. */
static bool
recognises(const struct settings *settings)
{
    (void)settings;
    return true;
}

static bool
check(struct checklist *list, const struct settings *settings)
{
    struct connections connections = {.settings = settings};
    struct wc_error err;
    bool connected =
        checklist_passes(list, "source", connections_open(&connections, settings, &err), &err);
    if (connected)
        checklist_add(list, "source", CHECK_OK, "PostgreSQL %s%s, database \"%s\", role %s",
                      connections.server.version->name,
                      connections.server.standby ? " (a standby)" : "", connections.server.database,
                      connections.server.role);
    if (connected || settings->state)
        preflight_state(list, &connections);
    if (connected)
        preflight_server(list, &connections);
    if (connected && connections.system_id != 0)
        preflight_standbys(list, &connections);
    preflight_files(list, &connections);
    connections_close(&connections);
    return connected;
}

static enum wc_status
open_view(const struct settings *settings, struct copy_view **out, struct wc_error *err)
{
    return pg_view_open(settings, NULL, out, err);
}

const struct source_type wal_source = {
    .traits = {.can_recopy = true, .uses_walsender = true, .brings_cascades = true},
    .recognises = recognises,
    .check = check,
    .open_view = open_view,
    .open_view_as = pg_view_open_as,
};
