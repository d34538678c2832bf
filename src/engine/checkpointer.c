#include "checkpointer.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "base/signals.h"

enum { READER_PATIENCE_MS = 1000 };

/* A checkpoint is noted by the source, reached by the sink's output, and then stored. */
enum stage { IDLE, NOTED, REACHED };

struct checkpointer {
    struct checkpointer_config config;
    struct bound_output output; /* at the checkpoint */
    unsigned hangups;           /* how many SIGHUPs have been handled */
    bool has_thread;
    pthread_t thread;

    pthread_mutex_t lock;
    pthread_cond_t changed;
    enum stage stage;
    bool stopping;
    bool failed;
    struct wc_error failure;
};

static enum wc_status
sync_and_store(struct checkpointer *self, struct wc_error *err)
{
    const struct checkpointer_config *config = &self->config;
    struct sink *sink = config->sink;
    /* A sync would block on a slow reader of a pipe, and the source could not report its delay. */
    for (unsigned seconds = 1;
         config->idle && sink->awaits_reader && sink->awaits_reader(sink, READER_PATIENCE_MS);
         seconds++)
        WC_TRY(config->idle(config->context, seconds, err));
    WC_TRY(sink->sync(sink, err));
    return config->store(config->context, &self->output, err);
}

static void *
run_thread(void *argument)
{
    struct checkpointer *self = argument;
    pthread_mutex_lock(&self->lock);
    for (unsigned idle_seconds = 0; !self->failed;) {
        struct timespec deadline;
        clock_gettime(CLOCK_REALTIME, &deadline);
        deadline.tv_sec++;
        while (self->stage != REACHED && !self->stopping &&
               pthread_cond_timedwait(&self->changed, &self->lock, &deadline) == 0)
            continue;
        if (self->stopping)
            break;

        bool reached = self->stage == REACHED;
        struct wc_error err;
        idle_seconds = reached ? 0 : idle_seconds + 1;
        pthread_mutex_unlock(&self->lock);
        enum wc_status status = reached
                                    ? sync_and_store(self, &err)
                                    : self->config.idle(self->config.context, idle_seconds, &err);
        pthread_mutex_lock(&self->lock);
        if (status != WC_OK) {
            self->failure = err;
            self->failed = true;
        } else if (reached) {
            self->stage = IDLE;
        }
        pthread_cond_broadcast(&self->changed);
        if (reached || self->failed)
            signals_wake();
    }
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

enum wc_status
checkpointer_start(const struct checkpointer_config *config, struct checkpointer **out,
                   struct wc_error *err)
{
    struct checkpointer *self = wc_alloc(sizeof *self);
    self->config = *config;
    self->output = *config->output;
    self->hangups = signals_hangups();
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    if (config->idle && signals_start_thread(&self->thread, run_thread, self, err) != WC_OK) {
        checkpointer_stop(self);
        return err->status;
    }
    self->has_thread = config->idle != NULL;
    *out = self;
    return WC_OK;
}

void
checkpointer_stop(struct checkpointer *self)
{
    if (!self)
        return;
    pthread_mutex_lock(&self->lock);
    self->stopping = true;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
    if (self->has_thread)
        pthread_join(self->thread, NULL);
    pthread_cond_destroy(&self->changed);
    pthread_mutex_destroy(&self->lock);
    free(self);
}

/* With wait, first waits until the checkpoint that was reached is stored. */
static enum wc_status
outcome(struct checkpointer *self, bool wait, struct wc_error *err)
{
    pthread_mutex_lock(&self->lock);
    while (wait && self->stage == REACHED && !self->failed)
        pthread_cond_wait(&self->changed, &self->lock);
    enum wc_status status = self->failed ? self->failure.status : WC_OK;
    if (self->failed)
        *err = self->failure;
    pthread_mutex_unlock(&self->lock);
    return status;
}

enum wc_status
checkpointer_check(struct checkpointer *self, struct wc_error *err)
{
    return outcome(self, false, err);
}

void
checkpointer_reached(struct checkpointer *self)
{
    self->config.sink->mark(self->config.sink, &self->output);
    pthread_mutex_lock(&self->lock);
    self->stage = REACHED;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

enum wc_status
checkpointer_request(struct checkpointer *self, struct pipeline *pipeline, struct wc_error *err)
{
    pthread_mutex_lock(&self->lock);
    bool idle = self->stage == IDLE;
    if (idle)
        self->stage = NOTED;
    pthread_mutex_unlock(&self->lock);
    if (!idle)
        return WC_OK;
    self->config.note(self->config.context);
    return pipeline_mark(pipeline, err);
}

enum wc_status
checkpointer_save(struct checkpointer *self, struct pipeline *pipeline, struct wc_error *err)
{
    WC_TRY(pipeline_flush(pipeline, err));
    if (!self->config.store)
        return WC_OK;
    WC_TRY(outcome(self, true, err));
    self->config.note(self->config.context);
    if (!self->has_thread) {
        self->config.sink->mark(self->config.sink, &self->output);
        return sync_and_store(self, err);
    }
    checkpointer_reached(self);
    return outcome(self, true, err);
}

bool
checkpointer_reopen_is_due(const struct checkpointer *self)
{
    return signals_hangups() != self->hangups;
}

enum wc_status
checkpointer_reopen(struct checkpointer *self, struct pipeline *pipeline, struct wc_error *err)
{
    struct sink *sink = self->config.sink;
    unsigned hangups = signals_hangups();
    WC_TRY(checkpointer_save(self, pipeline, err));
    enum wc_status status = sink->reopen(sink, err);
    if (status != WC_OK)
        return status == WC_DEFERRED ? WC_OK : status;
    self->hangups = hangups;
    return checkpointer_save(self, pipeline, err);
}
