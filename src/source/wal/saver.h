/* A thread that makes progress durable in the promised order: the sink, the state, the slot. */
#ifndef WALCAP_SOURCE_WAL_SAVER_H
#define WALCAP_SOURCE_WAL_SAVER_H

#include "link.h"
#include "walcap/sink.h"

/* What the reader knew at one position. */
struct milestone {
    uint64_t position;
    uint64_t restart;
    uint64_t effect;
    char recent_commits[sizeof((struct node *)0)->recent_commits];
    struct witness witness;
    struct wc_buf entries; /* the catalog's changes since the last milestone */
    struct wc_buf endings;
};

struct saver;

/* Until saver_stop, only the saver uses link's source and state connections. */
WC_MUST_CHECK enum wc_status saver_start(struct link *link, const struct node *node,
                                         struct sink *sink, struct saver **out,
                                         struct wc_error *err);
void saver_stop(struct saver *saver);

/* The milestone to fill before a pipeline_mark; NULL while the last one is not saved. */
struct milestone *saver_begin(struct saver *saver);

/* For the pipeline's reached_mark. */
void saver_reached(struct saver *saver);

/* Gives its failure, which is final. With wait, first waits until the milestone reached is saved.
 */
WC_MUST_CHECK enum wc_status saver_check(struct saver *saver, bool wait, struct wc_error *err);

#endif
