#include "builds.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/position.h"
#include "base/report.h"
#include "base/signals.h"
#include "engine/route.h"

enum { LOOK_EVERY_MS = 200 };

struct building {
    const struct schema_sync *sync;
    const struct builds_config *config;
    struct build *builds;
    size_t count;
    _Atomic size_t next;
    _Atomic size_t finished;
    _Atomic size_t at_work;
    _Atomic bool is_cancelled;
    int event; /* signalled as each builder ends */
};

struct builder {
    struct building *building;
    pthread_t thread;
    _Atomic int backend; /* its process on a PostgreSQL target; else 0 */
};

static struct build *
builds_in(const struct wc_buf *list, size_t *count)
{
    *count = list->len / sizeof(struct build);
    return (struct build *)(void *)list->ptr;
}

void
builds_add(struct wc_buf *list, const struct build *build)
{
    struct build copy = *build;
    copy.key = wc_strdup(build->key);
    copy.sql = wc_strdup(build->sql);
    copy.origin = build->origin ? wc_strdup(build->origin) : NULL;
    copy.outcome.status = WC_AGAIN;
    wc_buf_put(list, &copy, sizeof copy);
}

/* Indexes are asked for before anything else that is built. */
bool
builds_have_index(const struct wc_buf *list, bool any_build)
{
    size_t count;
    const struct build *builds = builds_in(list, &count);
    return count > 0 && (any_build || builds->is_index);
}

void
builds_discard(struct wc_buf *list)
{
    size_t count;
    struct build *builds = builds_in(list, &count);
    for (size_t i = 0; i < count; i++) {
        free(builds[i].key);
        free(builds[i].sql);
        free(builds[i].origin);
    }
    wc_buf_free(list);
}

static enum wc_status
open_target(struct builder *builder, struct schema_sync *own, struct wc_error *err)
{
    bool is_replica;
    WC_TRY(db_open("target", own->settings->target, own->settings, &own->target, err));
    WC_TRY(db_act_as_replica(own->target, &is_replica, err));
    WC_TRY(route_mark_transactions(own->target, own->mark, err));
    if (!sync_is_native(own))
        return WC_OK;
    builder->backend = db_pg(own->target)->backend_pid;
    /* Else the server would go on with a build whose walcap was killed. */
    if (PQserverVersion(db_pg(own->target)->conn) >= 140000)
        WC_TRY(db_run(own->target, "SET client_connection_check_interval = '1s'", NULL, NULL, err));
    return db_run(own->target, "SET search_path = pg_catalog, public; SET default_tablespace = ''",
                  NULL, NULL, err);
}

static enum wc_status
run_build(struct schema_sync *own, const struct build *build, bool is_beside_writes,
          struct wc_error *err)
{
    if (!build->is_index || !is_beside_writes)
        return sync_execute(own, (const char *const *)&build->sql, 1, err);
    int verb = (int)(strstr(build->sql, "INDEX ") - build->sql + (int)strlen("INDEX "));
    char *sql = wc_format("%.*sCONCURRENTLY %s", verb, build->sql, build->sql + verb);
    log_debug("on the target: %s", sql);
    enum wc_status status = db_run(own->target, sql, NULL, NULL, err);
    free(sql);
    return status;
}

static void *
run_builder(void *argument)
{
    struct builder *builder = argument;
    struct building *building = builder->building;
    struct schema_sync own = {building->sync->settings, building->sync->node,
                              .mark = building->sync->mark};
    struct wc_error err;
    enum wc_status opened = open_target(builder, &own, &err);
    for (size_t at; !building->is_cancelled && (at = building->next++) < building->count;) {
        struct build *build = &building->builds[at];
        int64_t started_ms = clock_ms();
        if (opened != WC_OK)
            build->outcome = err;
        else if (run_build(&own, build, building->config->is_beside_writes, &build->outcome) ==
                 WC_OK)
            build->outcome.status = WC_OK;
        size_t finished = ++building->finished;
        if (build->outcome.status == WC_OK && !build->is_quiet)
            log_info("%zu of %zu: %s took %s on the target", finished, building->count, build->key,
                     report_time((double)(clock_ms() - started_ms) / 1000).text);
    }
    builder->backend = 0;
    db_close(own.target);
    building->at_work--;
    eventfd_write(building->event, 1);
    return NULL;
}

/* The stream waits behind a build where it alters or empties that table. */
static enum wc_status
cancel(const struct schema_sync *sync, const struct builder *builder, bool only_if_in_the_way,
       struct wc_error *err)
{
    static const char sql[] =
        "SELECT pg_cancel_backend($1::int) WHERE NOT $2::bool OR EXISTS (SELECT FROM pg_locks held"
        " JOIN pg_locks wanted USING (database, relation) JOIN pg_stat_activity a ON a.pid = "
        "wanted.pid"
        " WHERE held.pid = $1::int AND held.granted AND NOT wanted.granted AND a.pid <> held.pid"
        " AND application_name = current_setting('application_name'))";
    int backend = builder->backend;
    return backend == 0
               ? WC_OK
               : db_run(sync->target, sql,
                        PG_PARAMS(number_text(backend).text, only_if_in_the_way ? "t" : "f"), NULL,
                        err);
}

static enum wc_status
watch(struct building *building, const struct builder *builders, size_t count,
      enum wc_status status, struct wc_error *err)
{
    const struct builds_config *config = building->config;
    while (building->at_work > 0) {
        struct wc_error later;
        eventfd_t ended;
        if (poll(&(struct pollfd){building->event, POLLIN, 0}, 1, LOOK_EVERY_MS) > 0 &&
            eventfd_read(building->event, &ended) == 0)
            continue;
        if (status == WC_OK && config->tick)
            status = config->tick(config->context, err);
        building->is_cancelled = status != WC_OK;
        for (size_t i = 0; i < count && (building->is_cancelled || config->is_beside_writes); i++)
            if (cancel(building->sync, &builders[i], !building->is_cancelled, &later) != WC_OK &&
                status == WC_OK)
                status = (*err = later).status;
    }
    return status;
}

static enum wc_status
take_outcomes(struct schema_sync *sync, const struct building *building, struct wc_error *err)
{
    const struct builds_config *config = building->config;
    struct schema_record made = {sync->target, sync->node, .part = SCHEMA_OBJECT};
    bool is_outdated =
        config->are_refreshes_outdated && config->are_refreshes_outdated(config->context);
    for (const struct build *build = building->builds; build < building->builds + building->count;
         build++) {
        enum wc_status status = build->outcome.status;
        if (status == WC_OK && build->origin && !(build->is_refresh && is_outdated))
            schema_record_put(&made, schema_item_of(build->key),
                              (struct schema_fields){build->key, .origin = build->origin,
                                                     .source_digest = build->digest});
        if (status == WC_RETRY)
            log_info("%s is to be tried again: %s", build->key, build->outcome.message);
        if (status == WC_OK || status == WC_RETRY || status == WC_AGAIN)
            continue;
        void **failure = lookup_at(&sync->failed_builds, build->key);
        free(*failure);
        *(struct wc_error *)(*failure = wc_alloc(sizeof build->outcome)) = build->outcome;
    }
    enum wc_status status = schema_record_save(&made, err);
    schema_record_release(&made);
    return status;
}

enum wc_status
builds_run(struct schema_sync *sync, const struct builds_config *config, struct wc_error *err)
{
    struct building building = {sync, config, .event = signals_event_new()};
    building.builds = builds_in(&sync->builds, &building.count);
    size_t wanted = WC_MIN(config->threads, building.count), started = 0;
    struct builder *builders = wc_alloc((wanted + 1) * sizeof *builders);
    enum wc_status status = WC_OK;
    for (; started < wanted && status == WC_OK; started += status == WC_OK) {
        builders[started].building = &building;
        building.at_work++;
        status =
            signals_start_thread(&builders[started].thread, run_builder, &builders[started], err);
        building.at_work -= status != WC_OK;
    }
    status = watch(&building, builders, started, status, err);
    for (size_t i = 0; i < started; i++)
        pthread_join(builders[i].thread, NULL);
    for (size_t i = 0; i < building.count && status == WC_OK && config->fails_if_cut_off; i++)
        if (building.builds[i].outcome.status == WC_RETRY)
            status = (*err = building.builds[i].outcome).status;
    struct wc_error later;
    if (take_outcomes(sync, &building, &later) != WC_OK && status == WC_OK)
        status = (*err = later).status;
    free(builders);
    close(building.event);
    builds_discard(&sync->builds);
    return status;
}
