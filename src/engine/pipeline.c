#include "pipeline.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/signals.h"
#include "worker.h"

/* Enough to keep the workers busy while the source reads a transaction of some thousand rows. */
enum { READ_AHEAD_JOBS = 16 };

/*
 * A ring of jobs: written <= claimed <= submitted, and the one at submitted is being filled.
 * Whoever finishes the job that is next in order writes it, so no thread only waits.
 */
struct pipeline {
    struct pipeline_config config;
    struct job *ring;
    size_t ring_size;
    struct helper *helpers;
    size_t helper_count;
    struct worker own;
    struct batch *filling;
    struct batch void_batch;  /* in its place after a failure, when a worker may still have that */
    bool carried;             /* for the format's join; only the thread that is writing uses it */
    struct wc_buf held_begin; /* likewise; see rules/brackets.h */

    pthread_mutex_t lock;
    pthread_cond_t work_waits;
    pthread_cond_t job_written;
    uint64_t submitted;
    uint64_t claimed;
    uint64_t written;
    bool writing;
    bool stopping;
    struct pipeline_outcome outcome;
    struct wc_error failure;
};

struct helper {
    struct pipeline *pipeline;
    struct worker worker;
    pthread_t thread;
};

static struct job *
job_at(const struct pipeline *pipeline, uint64_t number)
{
    return &pipeline->ring[number % pipeline->ring_size];
}

static enum wc_status
write_output(struct pipeline *pipeline, const struct job *job, struct wc_buf *output,
             struct wc_error *err)
{
    const struct pipeline_config *config = &pipeline->config;
    if (output->len == 0)
        return WC_OK;
    if (config->choice.join)
        config->choice.join(output, &pipeline->carried);
    config->status->undelivered_time = job->batch.time;
    return config->sink->write(config->sink, wc_buf_bytes(output), err);
}

static enum wc_status
write_job(struct pipeline *pipeline, struct job *job, struct wc_error *err)
{
    const struct pipeline_config *config = &pipeline->config;
    if (job->brackets.lead == LEAD_CHANGES)
        WC_TRY(write_output(pipeline, job, &pipeline->held_begin, err));
    brackets_hold(&job->brackets, &job->output, &pipeline->held_begin);
    WC_TRY(write_output(pipeline, job, &job->output, err));
    if (job->output.len > 0 || job->ruled.filtered > 0)
        config->status->active_ms = clock_ms();
    if (job->failed_lsn)
        return WC_OK;
    config->status->changes_filtered += job->ruled.filtered;
    config->status->changes_delivered += job->batch.changes - job->ruled.filtered;
    if (job->marked)
        config->reached_mark(config->context);
    return WC_OK;
}

/* Takes and returns the lock held. */
static void
write_finished_jobs(struct pipeline *pipeline)
{
    while (!pipeline->writing && !pipeline->stopping && pipeline->written < pipeline->claimed &&
           job_at(pipeline, pipeline->written)->formatted) {
        struct job *job = job_at(pipeline, pipeline->written);
        struct wc_error err;
        pipeline->writing = true;
        pthread_mutex_unlock(&pipeline->lock);
        enum wc_status status = write_job(pipeline, job, &err);
        pthread_mutex_lock(&pipeline->lock);
        pipeline->writing = false;
        worker_keep_output(job->worker, &job->output);

        if (status == WC_OK && job->whole_lsn)
            pipeline->outcome.written_lsn = job->whole_lsn;
        if (status == WC_OK && !job->failed_lsn) {
            pipeline->outcome.filtered += job->ruled.filtered;
            pipeline->written++;
        } else {
            pipeline->outcome.failed_lsn = status == WC_OK ? job->failed_lsn : 0;
            pipeline->outcome.reload_oid = status == WC_OK ? job->ruled.reload_oid : 0;
            pipeline->failure = status == WC_OK ? job->failure : err;
            pipeline->stopping = true;
        }
        pthread_cond_signal(&pipeline->job_written);
    }
}

/* Takes and returns the lock held. */
static void
do_next_job(struct pipeline *pipeline, struct worker *worker)
{
    struct job *job = job_at(pipeline, pipeline->claimed++);
    job->worker = worker;
    job->output = worker_take_output(worker);
    pthread_mutex_unlock(&pipeline->lock);
    worker_format(worker, job);
    pthread_mutex_lock(&pipeline->lock);
    job->formatted = true;
    write_finished_jobs(pipeline);
}

static void *
help(void *argument)
{
    struct helper *helper = argument;
    struct pipeline *pipeline = helper->pipeline;
    pthread_mutex_lock(&pipeline->lock);
    while (!pipeline->stopping) {
        if (pipeline->claimed < pipeline->submitted)
            do_next_job(pipeline, &helper->worker);
        else
            pthread_cond_wait(&pipeline->work_waits, &pipeline->lock);
    }
    pthread_mutex_unlock(&pipeline->lock);
    return NULL;
}

static void
empty_job(struct pipeline *pipeline, struct job *job)
{
    for (size_t at = 0; at < job->batch.held.len; at += sizeof(void *)) {
        void *held;
        memcpy(&held, job->batch.held.ptr + at, sizeof held);
        pipeline->config.codec->release(held);
    }
    job->batch.held.len = 0;
    empty_buffer(&job->batch.packed);
    /* A table outlives a pipeline, and remembers the last batch that held it. */
    static _Atomic uint64_t last_id;
    job->batch.id = ++last_id;
    job->batch.changes = 0;
    job->formatted = false;
    pipeline->filling = &job->batch;
}

/* Hands the batch over, and works or waits until no more than allowed jobs are under way. */
static enum wc_status
submit(struct pipeline *pipeline, bool marked, size_t allowed, struct wc_error *err)
{
    pthread_mutex_lock(&pipeline->lock);
    const struct batch *batch = pipeline->filling;
    if (!pipeline->stopping && (batch->packed.len > 0 || marked)) {
        pipeline->config.status->changes_read += batch->changes;
        job_at(pipeline, pipeline->submitted++)->marked = marked;
        if (allowed > 0)
            pthread_cond_signal(&pipeline->work_waits);
    }
    while (!pipeline->stopping && pipeline->submitted - pipeline->written > allowed) {
        if (pipeline->claimed < pipeline->submitted)
            do_next_job(pipeline, &pipeline->own);
        else
            pthread_cond_wait(&pipeline->job_written, &pipeline->lock);
    }
    bool failed = pipeline->stopping;
    if (failed)
        *err = pipeline->failure;
    pthread_mutex_unlock(&pipeline->lock);
    if (failed) {
        pipeline->filling = &pipeline->void_batch;
        return err->status;
    }
    empty_job(pipeline, job_at(pipeline, pipeline->submitted));
    return WC_OK;
}

enum wc_status
pipeline_submit(struct pipeline *pipeline, struct wc_error *err)
{
    /* A batch with a huge row goes alone, so that memory holds few of them. */
    bool huge = pipeline_batch(pipeline)->packed.len > KEPT_BUFFER_SIZE;
    return submit(pipeline, false, huge ? 0 : pipeline->ring_size - 1, err);
}

enum wc_status
pipeline_mark(struct pipeline *pipeline, struct wc_error *err)
{
    return submit(pipeline, true, pipeline->ring_size - 1, err);
}

enum wc_status
pipeline_drain(struct pipeline *pipeline, struct wc_error *err)
{
    return submit(pipeline, false, 0, err);
}

enum wc_status
pipeline_flush(struct pipeline *pipeline, struct wc_error *err)
{
    struct sink *sink = pipeline->config.sink;
    WC_TRY(pipeline_drain(pipeline, err));
    return sink->flush ? sink->flush(sink, err) : WC_OK;
}

struct batch *
pipeline_batch(struct pipeline *pipeline)
{
    return pipeline->filling;
}

bool
pipeline_failed(const struct pipeline *pipeline)
{
    return pipeline->filling == &pipeline->void_batch;
}

bool
pipeline_idle(struct pipeline *pipeline)
{
    pthread_mutex_lock(&pipeline->lock);
    bool idle = pipeline->written == pipeline->submitted;
    pthread_mutex_unlock(&pipeline->lock);
    return idle && pipeline_batch(pipeline)->packed.len == 0;
}

struct pipeline_outcome
pipeline_outcome(struct pipeline *pipeline)
{
    pthread_mutex_lock(&pipeline->lock);
    struct pipeline_outcome outcome = pipeline->outcome;
    pthread_mutex_unlock(&pipeline->lock);
    return outcome;
}

enum wc_status
pipeline_start(const struct pipeline_config *config, struct pipeline **out, struct wc_error *err)
{
    struct pipeline *pipeline = wc_alloc(sizeof *pipeline);
    pipeline->config = *config;
    pipeline->ring_size = config->jobs > 1 ? config->jobs * 2 + READ_AHEAD_JOBS : 1;
    pipeline->ring = wc_alloc(pipeline->ring_size * sizeof *pipeline->ring);
    pipeline->helpers = wc_alloc(config->jobs * sizeof *pipeline->helpers);
    pthread_mutex_init(&pipeline->lock, NULL);
    pthread_cond_init(&pipeline->work_waits, NULL);
    pthread_cond_init(&pipeline->job_written, NULL);
    worker_open(&pipeline->own, &pipeline->config);
    empty_job(pipeline, pipeline->ring);

    for (; pipeline->helper_count + 1 < config->jobs; pipeline->helper_count++) {
        struct helper *helper = &pipeline->helpers[pipeline->helper_count];
        helper->pipeline = pipeline;
        worker_open(&helper->worker, &pipeline->config);
        if (signals_start_thread(&helper->thread, help, helper, err) != WC_OK) {
            worker_close(&helper->worker);
            pipeline_stop(pipeline);
            return wc_remedy(err, "lower --jobs");
        }
    }
    *out = pipeline;
    return WC_OK;
}

void
pipeline_stop(struct pipeline *pipeline)
{
    if (!pipeline)
        return;
    pthread_mutex_lock(&pipeline->lock);
    pipeline->stopping = true;
    pthread_cond_broadcast(&pipeline->work_waits);
    pthread_mutex_unlock(&pipeline->lock);
    for (size_t i = 0; i < pipeline->helper_count; i++)
        pthread_join(pipeline->helpers[i].thread, NULL);
    for (size_t i = 0; i < pipeline->helper_count; i++) {
        worker_close(&pipeline->helpers[i].worker);
    }
    for (size_t i = 0; i < pipeline->ring_size; i++) {
        struct job *job = &pipeline->ring[i];
        empty_job(pipeline, job);
        wc_buf_free(&job->batch.packed);
        wc_buf_free(&job->batch.held);
        wc_buf_free(&job->output);
    }
    worker_close(&pipeline->own);
    wc_buf_free(&pipeline->held_begin);
    pthread_cond_destroy(&pipeline->job_written);
    pthread_cond_destroy(&pipeline->work_waits);
    pthread_mutex_destroy(&pipeline->lock);
    free(pipeline->helpers);
    free(pipeline->ring);
    free(pipeline);
}
