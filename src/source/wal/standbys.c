#include "standbys.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <time.h>
#include <unistd.h>

#include "base/log.h"
#include "base/signals.h"
#include "source/wal/standby/standby_slot.h"

enum { ROUND_EVERY_MS = 1000, STOP_PATIENCE_SECONDS = 3 };

/* What a round goes by. */
struct orders {
    struct node node;
    int64_t source_started;
    uint64_t source_flushed;
    char state_database[256]; /* empty unless the standbys have a copy of it */
    bool is_last;
};

/* A thread that hangs is left behind at the stop, so it borrows nothing that it uses unlocked. */
struct follower {
    pthread_t thread;
    int event; /* wakes the thread */

    pthread_mutex_t lock;
    struct orders orders;
    const struct status *status; /* NULL once the thread is left behind */
    enum wc_status trouble;      /* that was last warned of, or WC_OK */

    struct standby standby; /* the thread's own */
};

struct standbys {
    size_t count;
    struct follower *followers[];
};

static enum wc_status
keep_in_step(struct standby *standby, const struct orders *orders, struct wc_error *err)
{
    if (!standby->pg.conn)
        WC_TRY(standby_connect(standby, orders->node.system_id, orders->state_database, err));
    if (standby->started == orders->source_started)
        return WC_OK;

    /* A primary would take the move of a slot for a standby's acknowledgement of its commits. */
    WC_TRY(pg_refuse_if(&standby->pg,
                        "SELECT 'it is a primary, and not the node''s source; make it a standby "
                        "again, or point --source at it' WHERE NOT pg_is_in_recovery()",
                        err));
    return standby_slot_keep(standby, &orders->node,
                             *orders->state_database ? orders->source_flushed : 0, err);
}

/* One warning for an outage, and one more if the standby answers but is of no use. */
static void
report(struct follower *follower, const struct orders *orders, enum wc_status status,
       const struct wc_error *err)
{
    const struct standby *standby = &follower->standby;
    if (status == WC_OK && follower->trouble != WC_OK)
        log_info("%s is %s", standby->name,
                 standby->started == orders->source_started ? "now the source"
                                                            : "back, and its slot is in step");
    bool is_news =
        follower->trouble == WC_OK || (follower->trouble == WC_RETRY && status != WC_RETRY);
    if (status != WC_OK && is_news)
        log_warning("the node goes on without keeping its slot in step on %s: %s", standby->name,
                    err->message);
    if (status == WC_OK || is_news)
        follower->trouble = status;
}

static void *
run_thread(void *argument)
{
    struct follower *follower = argument;
    pthread_mutex_lock(&follower->lock);
    while (follower->status) {
        struct orders orders = follower->orders;
        orders.node.restart = follower->status->restart_lsn;
        orders.source_flushed = follower->status->source_lsn;
        pthread_mutex_unlock(&follower->lock);

        struct wc_error err;
        enum wc_status status = keep_in_step(&follower->standby, &orders, &err);
        if (status != WC_OK)
            pg_close(&follower->standby.pg);

        pthread_mutex_lock(&follower->lock);
        /* A signal breaks off a connection that is being made, which the last round repeats. */
        if (follower->status && (orders.is_last || !signals_stop_requested()))
            report(follower, &orders, status, &err);
        if (orders.is_last)
            break;
        pthread_mutex_unlock(&follower->lock);

        eventfd_t count;
        if (poll(&(struct pollfd){.fd = follower->event, .events = POLLIN}, 1, ROUND_EVERY_MS) > 0)
            eventfd_read(follower->event, &count);
        pthread_mutex_lock(&follower->lock);
    }
    pthread_mutex_unlock(&follower->lock);
    return NULL;
}

static void
follower_free(struct follower *follower)
{
    standby_release(&follower->standby);
    pthread_mutex_destroy(&follower->lock);
    close(follower->event);
    free(follower);
}

static enum wc_status
add_follower(struct standbys *standbys, const struct link *link, const struct orders *orders,
             struct wc_error *err)
{
    struct follower *follower = wc_alloc(sizeof *follower);
    follower->event = signals_event_new();
    follower->orders = *orders;
    follower->status = link->status;
    pthread_mutex_init(&follower->lock, NULL);
    standby_init(&follower->standby, link->settings, standbys->count);
    enum wc_status status = signals_start_thread(&follower->thread, run_thread, follower, err);
    if (status == WC_OK)
        standbys->followers[standbys->count++] = follower;
    else
        follower_free(follower);
    return status;
}

/* NULL repeats the present orders, as the last ones. */
static void
give_orders(struct standbys *standbys, const struct orders *orders)
{
    for (size_t i = 0; i < standbys->count; i++) {
        struct follower *follower = standbys->followers[i];
        pthread_mutex_lock(&follower->lock);
        if (orders)
            follower->orders = *orders;
        follower->orders.is_last = !orders;
        pthread_mutex_unlock(&follower->lock);
        eventfd_write(follower->event, 1);
    }
}

enum wc_status
standbys_follow(struct standbys **standbys, struct link *link, const struct node *node,
                bool has_state, struct wc_error *err)
{
    size_t count = link->settings->standbys.count;
    if (count == 0)
        return WC_OK;
    struct orders orders = {.node = *node};
    WC_TRY(standby_read_start(&link->source, &orders.source_started, err));
    if (has_state)
        snprintf(orders.state_database, sizeof orders.state_database, "%s",
                 PQdb(link->state->conn));
    link->status->restart_lsn = node->restart;

    if (!*standbys)
        *standbys = wc_alloc(sizeof **standbys + count * sizeof(struct follower *));
    give_orders(*standbys, &orders);
    while ((*standbys)->count < count)
        WC_TRY(add_follower(*standbys, link, &orders, err));
    return WC_OK;
}

/* libpq's wait for a silent server cannot be broken off, and the process is about to end. */
static void
leave_behind(struct follower *follower, size_t number)
{
    pthread_mutex_lock(&follower->lock);
    follower->status = NULL;
    if (follower->trouble == WC_OK)
        log_warning("standby %zu did not answer in time, so its slot may be behind until the next "
                    "run",
                    number);
    pthread_mutex_unlock(&follower->lock);
    pthread_detach(follower->thread);
}

void
standbys_stop(struct standbys *standbys)
{
    if (!standbys)
        return;
    give_orders(standbys, NULL);
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += STOP_PATIENCE_SECONDS;
    for (size_t i = 0; i < standbys->count; i++) {
        struct follower *follower = standbys->followers[i];
        if (pthread_timedjoin_np(follower->thread, NULL, &deadline) == 0)
            follower_free(follower);
        else
            leave_behind(follower, i + 1);
    }
    free(standbys);
}

static enum wc_status
drop_on(struct standby *standby, struct link *link, const struct node *node, struct wc_error *err)
{
    int64_t source_started = 0;
    WC_TRY(standby_read_start(&link->source, &source_started, err));
    WC_TRY(standby_connect(standby, node->system_id, "", err));
    return standby->started == source_started ? WC_MISSING : standby_slot_drop(standby, node, err);
}

size_t
standbys_drop(struct link *link, const struct node *node)
{
    size_t left = 0;
    for (size_t i = 0; i < link->settings->standbys.count; i++) {
        struct standby standby;
        struct wc_error err;
        standby_init(&standby, link->settings, i);
        enum wc_status status = drop_on(&standby, link, node, &err);
        if (status == WC_OK) {
            log_info("dropped slot \"%s\" on %s", node->slot, standby.name);
        } else if (status != WC_MISSING) {
            log_warning("no slot was dropped on %s: %s", standby.name, err.message);
            left++;
        }
        standby_release(&standby);
    }
    return left;
}
