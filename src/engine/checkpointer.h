/*
 * Makes a source's progress durable in the promised order: the destination, then the stored
 * position, and only then the source's log may go. Call it between transactions, from the thread
 * that fills the pipeline. A failure is final.
 */
#ifndef WALCAP_ENGINE_CHECKPOINTER_H
#define WALCAP_ENGINE_CHECKPOINTER_H

#include "pipeline.h"

/* How often a source that has changes to deliver takes a checkpoint. */
enum { CHECKPOINT_EVERY_MS = 1000 };

struct checkpointer_config {
    struct sink *sink;
    void *context; /* for the three calls below */

    /* Notes how far the source has read, for the next store. Called in the source's thread. */
    void (*note)(void *context);

    /* Stores what was noted, together with output, which is durable by then. NULL, like
     * note, for a run that stores nothing. */
    enum wc_status (*store)(void *context, const struct bound_output *output, struct wc_error *err);

    /*
     * May be NULL. With it, the checkpointer has a thread of its own, which calls store, and calls
     * this after each second in which it has stored nothing.
     */
    enum wc_status (*idle)(void *context, unsigned seconds, struct wc_error *err);

    const struct bound_output *output; /* as last stored */
};

struct checkpointer;

WC_MUST_CHECK enum wc_status checkpointer_start(const struct checkpointer_config *config,
                                                struct checkpointer **out, struct wc_error *err);

/* Stop the pipeline first. Safe on NULL. */
void checkpointer_stop(struct checkpointer *self);

/* Returns once all that the pipeline was given is durable and its position stored. */
WC_MUST_CHECK enum wc_status checkpointer_save(struct checkpointer *self, struct pipeline *pipeline,
                                               struct wc_error *err);

/*
 * Begins a checkpoint without waiting for it, or does nothing while one is under way. It needs the
 * checkpointer's thread, and a pipeline whose reached_mark calls checkpointer_reached.
 */
WC_MUST_CHECK enum wc_status checkpointer_request(struct checkpointer *self,
                                                  struct pipeline *pipeline, struct wc_error *err);
void checkpointer_reached(struct checkpointer *self);

/* Gives the failure of its thread, if there was one. */
WC_MUST_CHECK enum wc_status checkpointer_check(struct checkpointer *self, struct wc_error *err);

/* Whether a SIGHUP has asked for checkpointer_reopen. */
bool checkpointer_reopen_is_due(const struct checkpointer *self);

/* Reopens the output, with a checkpoint on each side so that a crash finds the right file. */
WC_MUST_CHECK enum wc_status checkpointer_reopen(struct checkpointer *self,
                                                 struct pipeline *pipeline, struct wc_error *err);

#endif
