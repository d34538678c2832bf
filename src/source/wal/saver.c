#include "saver.h"

#include <malloc.h>
#include <stdlib.h>
#include <time.h>

#include "base/log.h"
#include "base/signals.h"
#include "last_delivery.h"
#include "waiting.h"

/* The row shows tenths of a second. */
#define NOTICEABLE_DELAY 0.05

enum { BURST_SIZE = 16 << 10, READER_PATIENCE_MS = 1000 };

enum stage { IDLE, BEGUN, REACHED };

struct saver {
    struct link *link;
    struct sink *sink;
    struct node node;
    struct wc_buf waiting_endings;
    struct milestone milestone;
    struct bound_output destination; /* at the milestone */
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    enum stage stage;
    bool stopping;
    bool failed;
    struct wc_error failure;
};

static double
delay_now(const struct saver *saver)
{
    double delay = status_delay(saver->link->status);
    return delay < NOTICEABLE_DELAY ? 0 : delay;
}

/* While the sink or a large transaction holds the position back, the row still shows the delay. */
static enum wc_status
save_delay(struct saver *saver, struct wc_error *err)
{
    double delay = delay_now(saver);
    if (delay == 0 && saver->node.delay == 0)
        return WC_OK;
    saver->node.delay = delay;
    return state_save(saver->link->state, &saver->node, wc_bytes_of(""), err);
}

static enum wc_status
save_milestone(struct saver *saver, struct wc_error *err)
{
    struct link *link = saver->link;
    struct milestone *milestone = &saver->milestone;
    struct node *node = &saver->node;
    while (saver->sink->awaits_reader &&
           saver->sink->awaits_reader(saver->sink, READER_PATIENCE_MS))
        WC_TRY(save_delay(saver, err));
    WC_TRY(saver->sink->sync(saver->sink, err));
    if (!saver->sink->exactly_once && strcmp(milestone->recent_commits, node->recent_commits) != 0)
        last_delivery_write(link, milestone->recent_commits, milestone->witness);

    /* With the source gone, a state elsewhere can still record what was delivered. */
    struct wc_error source_failure;
    wc_buf_put(&saver->waiting_endings, milestone->endings.ptr, milestone->endings.len);
    enum wc_status source_status = waiting_hold_back(&link->source, &saver->waiting_endings,
                                                     &milestone->restart, &source_failure);
    if (source_status == WC_OK || link->state != &link->source) {
        node->position = milestone->position;
        node->timeline = timeline_at(&link->history, milestone->position);
        node->restart = milestone->restart;
        node->restart_timeline = timeline_at(&link->history, milestone->restart);
        node->effect = WC_MAX(node->effect, milestone->effect);
        memcpy(node->recent_commits, milestone->recent_commits, sizeof node->recent_commits);
        if (milestone->witness.lsn != 0)
            node->witness = milestone->witness;
        node->destination = saver->destination;
        node->delay = delay_now(saver);
        WC_TRY(state_save(link->state, node, wc_buf_bytes(&milestone->entries), err));
        log_trace("saved position " LSN_FMT ", restarting at " LSN_FMT, LSN_ARGS(node->position),
                  LSN_ARGS(node->restart));
        keeper_report(link->keeper, node->restart);
        link->status->saved_lsn = node->position;
        link->status->restart_lsn = node->restart;
    }
    /* A burst of DDL has come and gone, and the allocator would keep its memory for good. */
    bool burst = milestone->entries.len > BURST_SIZE;
    wc_buf_free(&milestone->entries);
    if (burst)
        malloc_trim(0);
    if (source_status != WC_OK)
        *err = source_failure;
    return source_status;
}

static void *
run_thread(void *argument)
{
    struct saver *saver = argument;
    pthread_mutex_lock(&saver->lock);
    while (!saver->failed) {
        struct timespec deadline;
        clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_sec += saver->node.delay == 0 ? 2 : 1;
        while (saver->stage != REACHED && !saver->stopping &&
               pthread_cond_timedwait(&saver->changed, &saver->lock, &deadline) == 0)
            continue;
        if (saver->stopping)
            break;

        bool reached = saver->stage == REACHED;
        struct wc_error err;
        pthread_mutex_unlock(&saver->lock);
        enum wc_status status = (reached ? save_milestone : save_delay)(saver, &err);
        pthread_mutex_lock(&saver->lock);
        if (status != WC_OK) {
            saver->failure = err;
            saver->failed = true;
        } else if (reached) {
            saver->stage = IDLE;
        }
        pthread_cond_broadcast(&saver->changed);
        if (reached || saver->failed)
            signals_wake();
    }
    pthread_mutex_unlock(&saver->lock);
    return NULL;
}

static void
saver_free(struct saver *saver)
{
    wc_buf_free(&saver->waiting_endings);
    wc_buf_free(&saver->milestone.entries);
    wc_buf_free(&saver->milestone.endings);
    pthread_cond_destroy(&saver->changed);
    pthread_mutex_destroy(&saver->lock);
    free(saver);
}

enum wc_status
saver_start(struct link *link, const struct node *node, struct sink *sink, struct saver **out,
            struct wc_error *err)
{
    struct saver *saver = wc_alloc(sizeof *saver);
    saver->link = link;
    saver->sink = sink;
    saver->node = *node;
    saver->destination = node->destination;
    pthread_mutex_init(&saver->lock, NULL);
    pthread_cond_init(&saver->changed, NULL);
    enum wc_status status = signals_start_thread(&saver->thread, run_thread, saver, err);
    if (status == WC_OK)
        *out = saver;
    else
        saver_free(saver);
    return status;
}

void
saver_stop(struct saver *saver)
{
    if (!saver)
        return;
    pthread_mutex_lock(&saver->lock);
    saver->stopping = true;
    pthread_cond_broadcast(&saver->changed);
    pthread_mutex_unlock(&saver->lock);
    pthread_join(saver->thread, NULL);
    saver_free(saver);
}

struct milestone *
saver_begin(struct saver *saver)
{
    pthread_mutex_lock(&saver->lock);
    bool idle = saver->stage == IDLE;
    if (idle)
        saver->stage = BEGUN;
    pthread_mutex_unlock(&saver->lock);
    return idle ? &saver->milestone : NULL;
}

void
saver_reached(struct saver *saver)
{
    saver->sink->mark(saver->sink, &saver->destination);
    pthread_mutex_lock(&saver->lock);
    saver->stage = REACHED;
    pthread_cond_broadcast(&saver->changed);
    pthread_mutex_unlock(&saver->lock);
}

enum wc_status
saver_check(struct saver *saver, bool wait, struct wc_error *err)
{
    pthread_mutex_lock(&saver->lock);
    while (wait && saver->stage == REACHED && !saver->failed)
        pthread_cond_wait(&saver->changed, &saver->lock);
    enum wc_status status = saver->failed ? saver->failure.status : WC_OK;
    if (saver->failed)
        *err = saver->failure;
    pthread_mutex_unlock(&saver->lock);
    return status;
}
