#ifndef WALCAP_ENGINE_WORKER_H
#define WALCAP_ENGINE_WORKER_H

#include "brackets.h"
#include "pipeline.h"
#include "rule_stage.h"

enum { KEPT_BUFFER_SIZE = 4 << 20 };

static inline void
empty_buffer(struct wc_buf *buf)
{
    if (buf->cap > KEPT_BUFFER_SIZE)
        wc_buf_free(buf);
    buf->len = 0;
}

struct job {
    struct batch batch;
    bool marked;
    bool formatted;
    struct worker *worker;
    struct wc_buf output; /* lent by that worker until it is written */
    uint64_t whole_lsn;   /* of the last transaction that ends in it, or 0 */
    uint64_t failed_lsn;  /* output then ends before that transaction */
    struct wc_error failure;
    struct stage_outcome ruled;
    struct brackets brackets;
};

/* One thread's means of turning a batch into output. */
struct worker {
    const struct source_codec *codec;
    void *state;
    struct encoder encoder;
    struct converter converter;
    bool has_rules;
    bool drops_brackets;
    struct rule_stage rule_stage;
    struct wc_buf spare_outputs; /* a stack of struct wc_buf */
};

void worker_open(struct worker *worker, const struct pipeline_config *config);
void worker_close(struct worker *worker);

/* Each worker reuses its own buffers, newest first: those are still in its processor's cache. */
struct wc_buf worker_take_output(struct worker *worker);
void worker_keep_output(struct worker *worker, struct wc_buf *output);

void worker_format(struct worker *worker, struct job *job);

#endif
