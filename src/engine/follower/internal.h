/* What the follower's own files share. All of these functions are for its thread. */
#ifndef WALCAP_ENGINE_FOLLOWER_INTERNAL_H
#define WALCAP_ENGINE_FOLLOWER_INTERNAL_H

#include <pthread.h>

#include "engine/copy/copy.h"
#include "engine/schema/level.h"
#include "follower.h"
#include "state/requests.h"

enum { REMEMBERED_TOKENS = 32 };

struct schema_follower {
    struct follower_config config;
    struct schema_sync sync;
    struct levelling levelling;
    bool follows_ddl;
    bool is_aimed; /* so it has no thread, and sync keeps the schema that was read */
    bool is_started;
    pthread_t thread;
    int event;
    _Atomic bool stopping;

    /* Shared with the stream's thread. */
    _Atomic bool is_prepared; /* for writes, so no trigger of ours would fire */
    _Atomic bool may_be_suspended;
    _Atomic int64_t wrote_ms;
    _Atomic unsigned refreshes;
    _Atomic bool has_failed;
    struct wc_error failure; /* that ends the run */
    bool has_adopted;

    /* The thread's own. */
    struct pg state;        /* unless that is the source */
    int listener;           /* the source's backend, when the two were told to listen */
    struct server server;   /* as of then */
    struct wc_buf requests; /* that wait for their turn */
    uint64_t answered[REMEMBERED_TOKENS];
    size_t answer_count;
    struct snapshot cut;         /* sees the commits before a cut-over */
    bool is_marked;              /* tables may be due for a resync */
    struct string_list resynced; /* what that has changed, for verify --repair */
    uint64_t asked_lsn;          /* by position --wait; 0 for none */
    uint64_t answered_lsn;
    uint64_t looked_lsn;
    uint64_t fingerprint; /* of the source at the last pass */
    unsigned refreshes_seen;
    int64_t writes; /* see level_count_writes */
    struct lookup sequences;
    struct lookup levelled_states; /* see struct levelling */
    bool is_sequence_news;         /* the source has written since they were last followed */
    int64_t sequences_due_ms;
    int64_t schema_due_ms;
    int64_t data_due_ms;
    int64_t retry_due_ms; /* of troubles; 0 without any */
    int64_t retry_ms;
    int64_t used_ms;
};

/* follower.c */

/* Fails once the follower is to stop. */
WC_MUST_CHECK enum wc_status follower_check_stop(const struct schema_follower *self,
                                                 struct wc_error *err);

/* The same, and keeps the sequences moving. For the time of a wait. */
WC_MUST_CHECK enum wc_status follower_tick(void *self, struct wc_error *err);

/* Waits for the DDL up to lsn that a source finds only in its catalog. The stream must flow. */
WC_MUST_CHECK enum wc_status follower_await_watch(struct schema_follower *self,
                                                  enum watch_request request, uint64_t lsn,
                                                  struct wc_error *err);

/* Stops the stream at lsn. Whatever the outcome, follower_go_on must follow, which returns status.
 */
WC_MUST_CHECK enum wc_status follower_hold(struct schema_follower *self, uint64_t lsn,
                                           struct wc_error *err);
enum wc_status follower_go_on(struct schema_follower *self, enum wc_status status);

/* A position after every commit so far, which the stream will soon reach. */
WC_MUST_CHECK enum wc_status follower_read_present(struct schema_follower *self, uint64_t *lsn,
                                                   struct wc_error *err);

/* Ends the run. */
void follower_fail(struct schema_follower *self, const struct wc_error *err);

/* Does at once what it would do in its next turns. */
WC_MUST_CHECK enum wc_status follower_look(struct schema_follower *self, struct wc_error *err);

/* All that position --wait and --until now promise. in_haste trusts that nothing but the node has
 * moved the target's sequences since the last call. */
WC_MUST_CHECK enum wc_status follower_level(struct schema_follower *self, bool in_haste,
                                            struct wc_error *err);

/* moment.c */

/* An exported snapshot of the source. Zero it. */
struct moment_taken {
    struct pg pg;
    struct snapshot snapshot;
    char exported[SNAPSHOT_NAME_SIZE];
};

/* Lets the stream catch up, holds it, and takes a snapshot that sees every change that has come. */
WC_MUST_CHECK enum wc_status moment_take(struct schema_follower *self, struct moment_taken *moment,
                                         struct wc_error *err);
void moment_release(struct moment_taken *moment);

/* resyncing.c: resyncs the marked tables, if any, and adds to self->resynced. */
WC_MUST_CHECK enum wc_status follower_resync(struct schema_follower *self, struct wc_error *err);

/* serving.c */

/* Waits up to patience_ms for a request of position --wait, verify or cutover. */
WC_MUST_CHECK enum wc_status serving_await(struct schema_follower *self, int patience_ms,
                                           struct wc_error *err);

/* Answers those that have come. */
WC_MUST_CHECK enum wc_status serving_answer(struct schema_follower *self, struct wc_error *err);

/* Levels the target, and tells position --wait. */
WC_MUST_CHECK enum wc_status serving_level(struct schema_follower *self, uint64_t lsn,
                                           struct wc_error *err);

#endif
