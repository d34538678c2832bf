/* The webhook's endpoints: one changefeed for each path, opened at its first request. */
#include "postgres/pg.h"
#include "webhook.h"

static enum wc_status
check_schema(struct db *target, const char *schema, struct wc_error *err)
{
    const char *only = db_only_schema(target);
    if (only && strcmp(only, schema) != 0)
        return wc_fail(err, WC_MISSING, "--target-schema allows only the schema %s", only);
    char *found;
    WC_TRY(db_query_value(target, "SELECT 1 FROM pg_catalog.pg_namespace WHERE nspname = $1",
                          PG_PARAMS(schema), &found, err));
    if (!found)
        return wc_fail(err, WC_MISSING, "the target has no schema %s", schema);
    free(found);
    return WC_OK;
}

static enum wc_status
check_route(struct webhook *webhook, const struct route *route, struct wc_error *err)
{
    struct db *target = webhook->staging->target;
    const char *database = webhook->database;
    if (strcmp(route->database, database) != 0)
        return wc_fail(err, WC_MISSING, "the target's database is %s", database);
    if (route->schema)
        WC_TRY(check_schema(target, route->schema, err));
    const char *schema = route->schema ? route->schema : database;
    struct table_def *def = NULL;
    enum wc_status status =
        route->table ? db_describe_for(target, schema, route->table, &def, err) : WC_OK;
    table_def_free(def);
    return status;
}

enum wc_status
webhook_find(struct webhook *webhook, struct route *route, struct changefeed **out,
             struct wc_error *err)
{
    const char *name = wc_buf_text(&route->name);
    struct endpoint *endpoint;
    HASH_FIND_STR(webhook->endpoints, name, endpoint);
    if (endpoint) {
        *out = endpoint->changefeed;
        return WC_OK;
    }
    WC_TRY(check_route(webhook, route, err));
    WC_TRY(changefeed_open(webhook->staging, webhook->feed, name, route->schema, out, err));
    endpoint = wc_alloc(sizeof *endpoint);
    endpoint->changefeed = *out;
    HASH_ADD_KEYPTR(hh, webhook->endpoints, (*out)->name, strlen(name), endpoint);
    return changefeed_claim(*out, err);
}
