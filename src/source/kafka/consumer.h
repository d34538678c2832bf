/*
 * The state of walcap kafka. consumer.c polls, group.c follows the group's assignment, and
 * backlog.c routes: walcap's json to intake.c and barriers.c, and CockroachDB's to changefeeds.c.
 */
#ifndef WALCAP_SOURCE_KAFKA_CONSUMER_H
#define WALCAP_SOURCE_KAFKA_CONSUMER_H

#include <uthash.h>

#include "engine/changefeed/changefeed.h"
#include "kafka/client.h"
#include "row_builder.h"

#define START_OVER                                                                                 \
    "copy the tables to new topics, with a new node's run --snapshot --topic-prefix NAME, and "    \
    "apply those to empty tables"

enum { BARRIER_WARNING_MS = 30000 };

/* Orders the changes of one partition. The two halves of a key change share their seq. */
struct identity_mark {
    uint64_t lsn;
    uint64_t rank; /* twice seq, and one more unless it is a delete */
};

/* What the target stores for a partition, with its rows: these numbers, in this order. */
struct cursor {
    int64_t offset;     /* of the next message; 0 before the first */
    int64_t partitions; /* that walcap's topic had; -1 for a changefeed's */
    struct identity_mark last;
    int64_t newest_time; /* of any commit so far */
    int64_t passed;      /* the stamp of the last barrier that it went past */
    int64_t waiting;     /* that of the one that it stands at; else 0 */

    /* A message up to offset, by which the topic is told from a later one of its name. */
    struct sample {
        int64_t offset;
        int64_t timestamp; /* 0 if there is no sample, as in a cursor of the first release */
    } sample;
};

struct partition {
    char *part; /* TOPIC/NUMBER */
    char *topic;
    int32_t number;
    int32_t siblings; /* the partitions of its topic */
    struct cursor cursor;
    int64_t received; /* the offset after the last message from the broker */
    int64_t listed;   /* the same, when the consumer's ends were listed */
    int64_t reported; /* the offset that the group was last told */

    int64_t goal;     /* for --until now; -1 until it is known */
    bool at_end;      /* at some time */
    bool fetched_all; /* at present */

    struct wc_buf held; /* a barrier that it waits at, and the messages since */
    size_t held_from;
    bool paused;
    int64_t warn_at_ms;

    struct changefeed *changefeed; /* its own with --immediate */
    int64_t staged;                /* the offset up to which that has its messages already */
    int64_t taken;                 /* where its cursor goes once that has stored them */
    UT_hash_handle hh;
};

struct delivery {
    int64_t offset;
    struct wc_bytes key;
    struct wc_bytes value;
    struct wc_bytes barrier; /* the header */
    int32_t home;            /* the partition that its key chooses among today's */
};

enum topic_kind { KIND_UNKNOWN, KIND_WALCAP, KIND_CHANGEFEED };

struct consumer {
    struct source source;
    const struct settings *settings;
    struct client client;
    struct db *target;
    int64_t node;
    struct feed *feed; /* only during read */
    bool feed_failed;
    enum topic_kind kind;
    bool done;

    struct partition *partitions;
    struct partition *recent;
    bool assigned;
    struct wc_error failure; /* of a rebalance */
    size_t held_size;
    struct wc_buf text;

    struct event_parser *parser;
    struct row_builder *row_builder;
    struct partition *current; /* its cursor has moved, and the feed does not know yet */
    bool begun;                /* so has a transaction, of this LSN */
    uint64_t begun_lsn;
    uint64_t skipped_lsn;
    rd_kafka_topic_partition_list_t *ends; /* of all the group's partitions that have messages */

    struct staging *staging;
    bool changefeeds_are_open;
    struct changefeed *shared; /* without --immediate */
    struct string_list every_part;
    bool applies; /* this one of the group applies what all have staged */
};

/* The feed's failure is of some earlier change, and not of the message at hand. */
static inline enum wc_status
from_feed(struct consumer *consumer, enum wc_status status)
{
    consumer->feed_failed |= status != WC_OK;
    return status;
}

static inline struct identity_mark
mark_of(const struct event *event)
{
    return (struct identity_mark){event->transaction.lsn,
                                  event->seq * 2 + (event->op != CHANGE_DELETE)};
}

static inline bool
mark_covers(struct identity_mark last, struct identity_mark mark)
{
    return last.lsn > mark.lsn || (last.lsn == mark.lsn && last.rank >= mark.rank);
}

/* cursor.c */

void cursor_put(const struct cursor *cursor, struct wc_buf *out);

/* An empty text is all zeros. */
WC_MUST_CHECK enum wc_status cursor_parse(const char *text, struct cursor *out,
                                          struct wc_error *err);

/* Ends any transaction, and hands the current partition's cursor to the feed. */
WC_MUST_CHECK enum wc_status cursor_commit(struct consumer *consumer, struct wc_error *err);

/* After that: returns once the target has all that was committed. */
WC_MUST_CHECK enum wc_status cursor_flush(struct consumer *consumer, struct wc_error *err);

/* Comes before any change to partition's cursor. */
WC_MUST_CHECK enum wc_status cursor_take_up(struct consumer *consumer, struct partition *partition,
                                            struct wc_error *err);

/* topics.c */

/* NULL if it is another's. */
struct partition *topics_find_partition(struct consumer *consumer, const char *topic,
                                        int32_t number);

/* Whether --topic names or matches it. */
bool topics_include(const struct consumer *consumer, const char *topic);

/* Fills out with every partition of those topics, in order of name and number. */
WC_MUST_CHECK enum wc_status
topics_list(struct consumer *consumer, rd_kafka_topic_partition_list_t *out, struct wc_error *err);

/* Sets the consumer's ends anew. */
WC_MUST_CHECK enum wc_status topics_list_ends(struct consumer *consumer, struct wc_error *err);

/* Sets each offset of list to the first or the next one, as which says. */
WC_MUST_CHECK enum wc_status topics_ask_offsets(struct consumer *consumer,
                                                rd_kafka_topic_partition_list_t *list,
                                                int64_t which, struct wc_error *err);

/* group.c */

WC_MUST_CHECK enum wc_status group_join(struct consumer *consumer, struct wc_error *err);
void group_on_rebalance(rd_kafka_t *handle, rd_kafka_resp_err_t code,
                        rd_kafka_topic_partition_list_t *list, void *opaque);

/* Makes all durable, and tells the group the offsets, which only its monitoring uses. */
WC_MUST_CHECK enum wc_status group_save(struct consumer *consumer, struct wc_error *err);

void group_forget_all(struct consumer *consumer);

/* backlog.c */

/* Applies the message, or keeps it while its partition waits at a barrier. */
WC_MUST_CHECK enum wc_status backlog_take(struct consumer *consumer, struct partition *partition,
                                          const struct delivery *delivery, struct wc_error *err);

/* Goes on with the partitions that need wait no longer. */
WC_MUST_CHECK enum wc_status backlog_advance(struct consumer *consumer, bool *moved,
                                             struct wc_error *err);

void backlog_drop(struct consumer *consumer, struct partition *partition);

/* Fails if the group's messages are of the other kind, or its flags are for that. */
WC_MUST_CHECK enum wc_status backlog_set_kind(struct consumer *consumer, enum topic_kind kind,
                                              struct wc_error *err);

/* changes.c */

/* Hands a row, truncate or schema change to the feed, as part of the current partition. */
WC_MUST_CHECK enum wc_status changes_apply(struct consumer *consumer, const struct event *event,
                                           bool keyed, struct wc_error *err);

/* Passes the rules on to the new names of a schema change, whichever process applies that. */
void changes_follow_rules(const struct consumer *consumer, const struct event *event);

/* Moves the cursor past an event that is now in effect. */
void changes_note(struct partition *partition, const struct event *event);

enum wc_status fail_on_new_partitions(const struct partition *partition, struct wc_error *err);

/* intake.c and barriers.c. Each gives WC_DEFERRED at a barrier that must be offered again later. */

WC_MUST_CHECK enum wc_status intake_take(struct consumer *consumer, struct partition *partition,
                                         const struct delivery *delivery, struct wc_error *err);

WC_MUST_CHECK enum wc_status barrier_take(struct consumer *consumer, struct partition *partition,
                                          const struct delivery *delivery,
                                          const struct event *event, struct wc_error *err);

/* changefeeds.c */

WC_MUST_CHECK enum wc_status changefeeds_take(struct consumer *consumer,
                                              struct partition *partition,
                                              const struct delivery *delivery,
                                              struct wc_error *err);

/* Stages what was taken, and moves the cursors past it. */
WC_MUST_CHECK enum wc_status changefeeds_store(struct consumer *consumer, struct wc_error *err);

/* Applies some of what is resolved. *more if some is left. */
WC_MUST_CHECK enum wc_status changefeeds_apply(struct consumer *consumer, bool *more,
                                               struct wc_error *err);

/* Before the assignment changes, and at the end. */
void changefeeds_close(struct consumer *consumer);

#endif
