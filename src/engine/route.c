/*
 * A mark's text is ROUTE_PREFIX, " rows" or " ddl", a word DATABASE:SCHEMA:SLOT for each hop, and
 * ";". The first two are digests in hex. A schema of 0 says that each table is still in the schema
 * that it had there.
 */
#include "route.h"

#include <inttypes.h>
#include <stdlib.h>
#include <uthash.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/text.h"
#include "model/rules/rename.h"
#include "postgres/pg.h"
#include "postgres/server.h"

enum { SLOT_SIZE = 64 };

struct hop {
    uint64_t database;
    uint64_t schema;
    char slot[SLOT_SIZE];
};

struct route {
    const struct router *router;
    char *text;
    bool alters;
    struct wc_buf hops;
    UT_hash_handle hh;
};

struct mark {
    char *text;
    UT_hash_handle hh;
};

struct router {
    const struct settings *settings;
    struct hop source;

    uint64_t target;     /* 0 where nothing is an echo */
    char *target_schema; /* NULL where each table keeps its own */
    struct route *routes;
    struct string_list slots_found;

    struct string_list schemas;
    struct mark *marks;
    const struct route *last_route; /* the last answer of router_mark, and its question */
    bool last_alters;
    const char *last_mark;
};

static uint64_t
digest_of_text(const char *text)
{
    return digest_of(wc_bytes_of(text));
}

static const struct hop *
hops_of(const struct route *route, size_t *count)
{
    *count = route ? route->hops.len / sizeof(struct hop) : 0;
    return route ? (const void *)route->hops.ptr : NULL;
}

struct router *
router_new(const struct settings *settings, const struct source_id *source)
{
    struct router *router = wc_alloc(sizeof *router);
    router->settings = settings;
    router->source.database = digest_of_text(source->database);
    snprintf(router->source.slot, SLOT_SIZE, "%.*s", SLOT_SIZE - 1, source->reader);
    return router;
}

static void
route_free(struct route *route)
{
    free(route->text);
    wc_buf_free(&route->hops);
    free(route);
}

void
router_free(struct router *router)
{
    if (!router)
        return;
    struct route *route = router->routes;
    HASH_CLEAR(hh, router->routes);
    for (struct route *next; route; route = next) {
        next = route->hh.next;
        route_free(route);
    }
    struct mark *mark = router->marks;
    HASH_CLEAR(hh, router->marks);
    for (struct mark *next; mark; mark = next) {
        next = mark->hh.next;
        free(mark->text);
        free(mark);
    }
    string_list_free(&router->slots_found);
    string_list_free(&router->schemas);
    free(router->target_schema);
    free(router);
}

/* 9.5 tells it only over a replication connection, which the target's role may not have. */
static uint64_t
system_id_of_old(struct pg *pg, const char *dsn)
{
    struct pg replication = {0};
    struct server_identity identity = {0};
    struct wc_error err;
    if (pg_connect_replication(&replication, pg, dsn, &err) != WC_OK ||
        server_identify(&replication, &identity, &err) != WC_OK)
        log_debug("cannot tell which changes came from the target: %s", err.message);
    pg_close(&replication);
    return identity.system_id;
}

enum wc_status
router_identify_target(struct router *router, struct db *target, struct wc_error *err)
{
    if (!db_dialect(target)->has_wal || router->settings->apply.target_is_clone)
        return WC_OK;
    struct pg *pg = db_pg(target);
    char oid[16];
    char system_id[24];
    WC_TRY(pg_query_value(pg, "SELECT oid FROM pg_database WHERE datname = current_database()",
                          NULL, oid, sizeof oid, err));
    bool is_old = PQserverVersion(pg->conn) < 90600;
    if (!is_old)
        WC_TRY(pg_query_value(pg, "SELECT system_identifier FROM pg_control_system()", NULL,
                              system_id, sizeof system_id, err));
    struct source_id source_id;
    source_id_of_postgresql(is_old ? system_id_of_old(pg, router->settings->target)
                                   : strtoull(system_id, NULL, 10),
                            (uint32_t)strtoul(oid, NULL, 10), &source_id);
    router->target = digest_of_text(source_id.database);
    text_replace(&router->target_schema, db_only_schema(target));
    return WC_OK;
}

static enum wc_status
await_slot(struct db *target, const char *slot, int64_t patience_ms, bool *found,
           struct wc_error *err)
{
    enum { PAUSE_MS = 200 };
    int64_t deadline = clock_ms() + patience_ms;
    do {
        char *one;
        WC_TRY(db_query_value(target,
                              "SELECT 1 FROM pg_replication_slots WHERE slot_name::text = $1",
                              PG_PARAMS(slot), &one, err));
        *found = one != NULL;
        free(one);
    } while (!*found && clock_ms() < deadline && signals_sleep(PAUSE_MS));
    return WC_OK;
}

/*
 * A physical copy of a database has its identity, but not its slots. After a failover the slot may
 * take a moment to be made again.
 */
static enum wc_status
refuse_clone(struct router *router, const char *slot, struct wc_error *err)
{
    const struct settings *settings = router->settings;
    if (!*slot || string_list_has(&router->slots_found, slot))
        return WC_OK;
    struct db *target;
    bool found = false;
    WC_TRY(db_open("target", settings->target, settings, &target, err));
    enum wc_status status = await_slot(target, slot, settings->timeout_ms, &found, err);
    db_close(target);
    WC_TRY(status);
    if (!found)
        return wc_fail(err, WC_FAILED,
                       "the source has changes from a database with the target's identity, but "
                       "the target lacks slot %s, through which they were read; if the target is "
                       "a physical copy of that database, and needs them, add --target-is-clone; "
                       "if it is that database, run on the target: SELECT "
                       "pg_create_physical_replication_slot('%s');",
                       slot, slot);
    string_list_add(&router->slots_found, slot);
    log_info("changes that came from the target, through its slot %s, are not sent back", slot);
    return WC_OK;
}

static struct route *
parse(const struct router *router, struct wc_bytes text)
{
    struct route *route = wc_alloc(sizeof *route);
    route->router = router;
    route->text = wc_format("%.*s", (int)text.len, (const char *)text.ptr);
    char *at = route->text + strlen(ROUTE_PREFIX " ");
    route->alters = has_prefix(at, "ddl");
    while ((at = strchr(at, ' '))) {
        struct hop hop = {.database = strtoull(at + 1, &at, 16)};
        hop.schema = strtoull(at + (*at == ':'), &at, 16);
        at += *at == ':';
        size_t len = strspn(at, "abcdefghijklmnopqrstuvwxyz0123456789_");
        memcpy(hop.slot, at, WC_MIN(len, (size_t)SLOT_SIZE - 1));
        wc_buf_put(&route->hops, &hop, sizeof hop);
    }
    return route;
}

enum wc_status
router_read(struct router *router, struct wc_bytes bytes, const struct route **out,
            struct wc_error *err)
{
    static const char opening[] = ROUTE_PREFIX " ";
    const uint8_t *start = memmem(bytes.ptr, bytes.len, opening, sizeof opening - 1);
    const uint8_t *end = start ? memchr(start, ';', (size_t)(bytes.ptr + bytes.len - start)) : NULL;
    if (!end || memchr(start, 0, (size_t)(end - start)))
        return WC_OK;
    struct wc_bytes text = {start, (size_t)(end - start)};
    struct route *route;
    HASH_FIND(hh, router->routes, text.ptr, text.len, route);
    if (!route) {
        size_t count;
        route = parse(router, text);
        const struct hop *hops = hops_of(route, &count);
        for (size_t i = 0; i < count && router->target; i++) {
            if (hops[i].database == router->target &&
                refuse_clone(router, hops[i].slot, err) != WC_OK) {
                route_free(route);
                return err->status;
            }
        }
        HASH_ADD_KEYPTR(hh, router->routes, route->text, text.len, route);
    }
    *out = route;
    return WC_OK;
}

bool
route_is_echo(const struct route *route, const char *schema, const char *name)
{
    size_t count;
    const struct router *router = route->router;
    const struct hop *hops = hops_of(route, &count);
    struct renamed renamed = {0};
    const char *goal = router->target_schema ? router->target_schema
                       : rules_rename(router->settings->rules, schema, name, &renamed)
                           ? renamed.schema
                           : schema;
    bool is_echo = false;
    for (size_t i = 0; i < count && router->target && !is_echo; i++)
        is_echo =
            hops[i].database == router->target &&
            (hops[i].schema ? hops[i].schema == digest_of_text(goal) : strcmp(goal, schema) == 0);
    renamed_release(&renamed);
    return is_echo;
}

bool
route_alters(const struct route *route)
{
    return route->alters;
}

bool
router_names_schemas(const struct router *router)
{
    return router->settings->target_schema || rules_have(router->settings->rules, RULE_RENAME);
}

void
router_note_schema(struct router *router, const char *schema)
{
    if (!router_names_schemas(router) || string_list_has(&router->schemas, schema))
        return;
    string_list_add(&router->schemas, schema);
    router->last_mark = NULL;
}

static void
put_hop(const struct router *router, const struct hop *hop, struct wc_buf *out)
{
    bool names_schemas = hop->schema == 0 && router->schemas.count > 0;
    for (size_t i = 0; i < (names_schemas ? router->schemas.count : 1); i++)
        wc_buf_printf(out, " %" PRIx64 ":%" PRIx64 ":%s", hop->database,
                      names_schemas ? digest_of_text(router->schemas.items[i]) : hop->schema,
                      hop->slot);
}

const char *
router_mark(struct router *router, const struct route *route, bool alters)
{
    if (router->last_mark && route == router->last_route && alters == router->last_alters)
        return router->last_mark;
    size_t count;
    const struct hop *hops = hops_of(route, &count);
    struct wc_buf text = {0};
    wc_buf_puts(&text, alters ? ROUTE_PREFIX " ddl" : ROUTE_PREFIX " rows");
    for (size_t i = 0; i < count; i++)
        put_hop(router, &hops[i], &text);
    put_hop(router, &router->source, &text);
    wc_buf_putc(&text, ';');

    struct mark *mark;
    HASH_FIND(hh, router->marks, text.ptr, text.len, mark);
    if (!mark) {
        mark = wc_alloc(sizeof *mark);
        mark->text = wc_strdup(wc_buf_text(&text));
        HASH_ADD_KEYPTR(hh, router->marks, mark->text, text.len, mark);
    }
    wc_buf_free(&text);
    router->last_route = route;
    router->last_alters = alters;
    return router->last_mark = mark->text;
}
