#ifndef WALCAP_PIPELINE_WORKER_H
#define WALCAP_PIPELINE_WORKER_H

#include "walcap/pipeline.h"

struct job {
    struct batch batch;
    bool marked;
    bool formatted;
    struct wc_buf output;
    uint64_t whole_lsn;  /* of the last transaction that ends in it, or 0 */
    uint64_t failed_lsn; /* output then ends before that transaction */
    struct wc_error failure;
};

/* One thread's means of turning a batch into output. */
struct worker {
    const struct source_codec *codec;
    void *state;
    struct encoder encoder;
    struct converter converter;
};

void worker_open(struct worker *worker, const struct pipeline_config *config);
void worker_close(struct worker *worker);
void worker_format(struct worker *worker, struct job *job);

#endif
