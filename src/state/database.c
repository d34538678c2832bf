#include "database.h"

const char *
state_dsn(const struct settings *settings)
{
    return settings->state ? settings->state : settings->source;
}

enum wc_status
state_open(const struct settings *settings, struct db **out, struct wc_error *err)
{
    return db_open("state", state_dsn(settings), settings, out, err);
}

enum wc_status
state_connect(struct pg *state, const struct settings *settings, struct wc_error *err)
{
    return pg_connect(state, "state", state_dsn(settings), settings->timeout_ms, err);
}

enum wc_status
state_connect_beside(struct pg *source, struct pg *separate, const struct settings *settings,
                     struct pg **out, struct wc_error *err)
{
    *out = STATE_BESIDE(settings, source, separate);
    return *out == source || separate->conn ? WC_OK : state_connect(separate, settings, err);
}

enum wc_status
state_open_staging(const struct settings *settings, struct db **out, struct wc_error *err)
{
    if (settings->state)
        return state_open(settings, out, err);
    /* The label chooses the schema: --staging-schema, or the target's own. */
    const char *label = settings->changefeed.staging_schema ? "state" : "target";
    return db_open(label, settings->target, settings, out, err);
}
