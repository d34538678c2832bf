/*
 * A truncate, a schema change, a cascade or a rekey is in every partition, and takes effect once,
 * when all of them stand at it. They tell each other by their cursors, so the target is the only
 * meeting place. Partition 0 of the first topic leads: it applies the change and passes in one
 * transaction, and the others follow when they see that.
 *
 * A producer that was killed may have left a barrier in some partitions only. Its successor sends
 * it again with a later stamp, and whoever sees another wait at a later stamp gives its own up.
 */
#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/entries.h"
#include "base/log.h"
#include "consumer.h"
#include "model/cascade.h"
#include "state/position_table.h"

struct barrier {
    int64_t stamp;
    size_t topic_count;
    char **topics;
    int32_t *counts;
    char *text;
    struct wc_buf unread; /* of a cascade: the tables whose topics the group does not read */
};

enum verdict { WAIT, PASS, GIVE_UP };

static bool
parse_header(struct wc_bytes header, struct barrier *out)
{
    *out = (struct barrier){0};
    out->text = wc_format("%.*s", (int)header.len, header.len > 0 ? (const char *)header.ptr : "");
    size_t most = header.len / strlen(" :1") + 1;
    out->topics = (char **)wc_alloc(most * sizeof *out->topics);
    out->counts = wc_alloc(most * sizeof *out->counts);
    char *at;
    out->stamp = strtoll(out->text, &at, 10);
    for (; *at == ' '; out->topic_count++) {
        char *colon = strchr(at, ':');
        if (!colon)
            return false;
        *colon = 0;
        out->topics[out->topic_count] = at + 1;
        long count = strtol(colon + 1, &at, 10);
        if (count < 1 || count > INT32_MAX)
            return false;
        out->counts[out->topic_count] = (int32_t)count;
    }
    return !*at && out->stamp > 0 && out->topic_count > 0;
}

/* A cascade's topics are in the order of its tables. It waits only for those that are read. */
static enum wc_status
leave_out_unread(struct consumer *consumer, const struct event *event, struct barrier *barrier,
                 struct wc_error *err)
{
    struct cascade cascade = {0};
    struct string_list tables = {0};
    enum wc_status status = WC_OK;
    size_t kept = 0;
    for (size_t i = 0; i < barrier->topic_count && status == WC_OK; i++) {
        if (topics_include(consumer, barrier->topics[i])) {
            barrier->topics[kept] = barrier->topics[i];
            barrier->counts[kept++] = barrier->counts[i];
            continue;
        }
        if (!cascade.parent) {
            status = cascade_read(event->whole, &cascade, err);
            foreign_keys_list_tables(&cascade.keys, &tables);
        }
        if (i < tables.count)
            field_put(&barrier->unread, wc_bytes_of(tables.items[i]));
    }
    /* With none left, the partition is not of these topics, which is found next. */
    barrier->topic_count = WC_MAX(kept, 1);
    cascade_release(&cascade);
    string_list_free(&tables);
    return status;
}

static enum wc_status
check_topics(struct consumer *consumer, const struct partition *partition,
             const struct barrier *barrier, struct wc_error *err)
{
    bool belongs = false;
    for (size_t i = 0; i < barrier->topic_count; i++) {
        bool own = strcmp(barrier->topics[i], partition->topic) == 0;
        belongs |= own;
        if (own && barrier->counts[i] != partition->siblings)
            return fail_on_new_partitions(partition, err);
    }
    if (!belongs)
        return wc_fail(err, WC_FAILED,
                       "it was written to topic %s, and a mirror must keep that name; read the "
                       "topic that walcap wrote",
                       barrier->topics[0]);
    for (size_t i = 0; i < barrier->topic_count; i++)
        if (!topics_include(consumer, barrier->topics[i]))
            return wc_fail(err, WC_FAILED,
                           "it renames a table, which takes both of its topics; add --topic %s",
                           barrier->topics[i]);
    return WC_OK;
}

static enum wc_status
look_at(struct consumer *consumer, const char *topic, int32_t number, struct cursor *out,
        struct wc_error *err)
{
    const struct partition *own = topics_find_partition(consumer, topic, number);
    if (own) {
        *out = own->cursor;
        return WC_OK;
    }
    /* The process that has that partition may be waiting for this process's cursors. */
    WC_TRY(cursor_flush(consumer, err));
    struct sink_position stored = {0};
    char *part = wc_format("%s/%d", topic, number);
    enum wc_status status =
        position_table_read(consumer->target, consumer->node, part, &stored, err);
    if (status == WC_OK || status == WC_MISSING)
        status = cursor_parse(wc_buf_text(&stored.cursor), out, err);
    wc_buf_free(&stored.cursor);
    free(part);
    return status;
}

static void
warn_of_wait(struct partition *partition, const char *topic, int32_t number)
{
    if (clock_ms() < partition->warn_at_ms)
        return;
    partition->warn_at_ms = clock_ms() + BARRIER_WARNING_MS;
    log_warning(
        "%s waits at offset %" PRId64 " for %s/%d to reach the same truncate, schema "
        "change, cascade or rekey; see that the producer and the group's other consumers run",
        partition->part, partition->cursor.offset, topic, number);
}

static bool
is_later(const struct cursor *other, const struct cursor *own)
{
    /* A partition that has not passed the last barrier is behind, whatever its stamp says. */
    return other->waiting > own->waiting && other->waiting != own->passed;
}

static enum wc_status
judge_as_leader(struct consumer *consumer, struct partition *partition,
                const struct barrier *barrier, enum verdict *verdict, bool *had_rows,
                struct wc_error *err)
{
    *verdict = PASS;
    for (size_t i = 0; i < barrier->topic_count; i++) {
        for (int32_t number = 0; number < barrier->counts[i]; number++) {
            struct cursor other;
            WC_TRY(look_at(consumer, barrier->topics[i], number, &other, err));
            *had_rows |= other.newest_time != 0;
            if (other.waiting == barrier->stamp)
                continue;
            *verdict = is_later(&other, &partition->cursor) ? GIVE_UP : WAIT;
            warn_of_wait(partition, barrier->topics[i], number);
            return WC_OK;
        }
    }
    return WC_OK;
}

/*
 * A type, or a partition's parent, changes for all of its tables at once. A table's first copy
 * follows no such change, so it need not wait.
 */
static bool
may_touch_other_tables(const struct event *event)
{
    bool is_first_copy =
        event->flags & CHANGE_SNAPSHOT && !(event->flags & CHANGE_LOOSE) && !event->definitions[0];
    for (size_t i = 0; i < 2 && !is_first_copy; i++) {
        const struct table_def *def = event->definitions[i];
        if (def && (def->type_count > 0 || def->ancestor_count > 0))
            return true;
    }
    return false;
}

/*
 * Waits until no partition of the group has anything earlier left. The brokers had all of that
 * before they got the barrier. What is later is held back by those tables' own barriers.
 */
static enum wc_status
await_other_tables(struct consumer *consumer, struct partition *partition,
                   const struct event *event, enum verdict *verdict, struct wc_error *err)
{
    if (partition->listed <= partition->cursor.offset)
        WC_TRY(topics_list_ends(consumer, err));
    for (int i = 0; i < consumer->ends->cnt && *verdict == PASS; i++) {
        const rd_kafka_topic_partition_t *end = &consumer->ends->elems[i];
        struct cursor other;
        WC_TRY(look_at(consumer, end->topic, end->partition, &other, err));
        if (other.offset < end->offset && other.waiting < partition->cursor.waiting &&
            (event->flags & CHANGE_SNAPSHOT || !mark_covers(other.last, mark_of(event)))) {
            *verdict = WAIT;
            warn_of_wait(partition, end->topic, end->partition);
        }
    }
    return WC_OK;
}

static enum wc_status
judge_as_follower(struct consumer *consumer, struct partition *partition,
                  const struct barrier *barrier, const struct event *event, enum verdict *verdict,
                  struct wc_error *err)
{
    struct cursor leader;
    WC_TRY(look_at(consumer, barrier->topics[0], 0, &leader, err));
    /* After a rename the old topic goes on without the new one. A copy's events have no mark. */
    bool went_on = event->flags & CHANGE_SNAPSHOT
                       ? barrier->topic_count == 2 && leader.passed > barrier->stamp
                       : mark_covers(leader.last, mark_of(event));
    if (leader.passed == barrier->stamp || went_on)
        *verdict = PASS;
    else
        *verdict = is_later(&leader, &partition->cursor) ? GIVE_UP : WAIT;
    if (*verdict == WAIT)
        warn_of_wait(partition, barrier->topics[0], 0);
    return WC_OK;
}

/* A new node's copy cannot know that an earlier node has filled the table through this topic. */
static enum wc_status
lead(struct consumer *consumer, const struct event *event, bool had_rows, struct wc_error *err)
{
    if (event->op != CHANGE_SCHEMA || !(event->flags & CHANGE_SNAPSHOT) || event->definitions[0] ||
        !had_rows)
        return changes_apply(consumer, event, true, err);

    struct event step = *event;
    struct partition *leader = consumer->current;
    step.flags |= CHANGE_LOOSE;
    WC_TRY(changes_apply(consumer, &step, true, err));
    /* The cursor still stands at the barrier, so after a crash both steps come again. */
    WC_TRY(cursor_commit(consumer, err));
    WC_TRY(cursor_flush(consumer, err));
    consumer->current = leader;
    step.op = CHANGE_TRUNCATE;
    step.flags = CHANGE_RELOAD;
    return changes_apply(consumer, &step, true, err);
}

static enum wc_status
arrive(struct consumer *consumer, struct partition *partition, const struct delivery *delivery,
       const struct barrier *barrier, struct wc_error *err)
{
    if (partition->cursor.waiting == barrier->stamp)
        return WC_OK;
    consumer->current = partition;
    partition->cursor.offset = delivery->offset;
    partition->cursor.partitions = partition->siblings;
    partition->cursor.waiting = barrier->stamp;
    partition->warn_at_ms = clock_ms() + BARRIER_WARNING_MS;
    return cursor_commit(consumer, err);
}

/* Whether another process has one of its partitions. */
static bool
is_shared(struct consumer *consumer, const struct barrier *barrier)
{
    for (size_t i = 0; i < barrier->topic_count; i++)
        for (int32_t number = 0; number < barrier->counts[i]; number++)
            if (!topics_find_partition(consumer, barrier->topics[i], number))
                return true;
    return false;
}

static enum wc_status
take(struct consumer *consumer, struct partition *partition, const struct delivery *delivery,
     const struct event *event, const struct barrier *barrier, struct wc_error *err)
{
    if (partition->held.len == 0 || partition->cursor.waiting != barrier->stamp)
        WC_TRY(check_topics(consumer, partition, barrier, err));
    WC_TRY(arrive(consumer, partition, delivery, barrier, err));

    enum verdict verdict = WAIT;
    bool had_rows = false;
    bool leads = partition->number == 0 && strcmp(partition->topic, barrier->topics[0]) == 0;
    WC_TRY(leads ? judge_as_leader(consumer, partition, barrier, &verdict, &had_rows, err)
                 : judge_as_follower(consumer, partition, barrier, event, &verdict, err));
    if (verdict == PASS && leads && may_touch_other_tables(event))
        WC_TRY(await_other_tables(consumer, partition, event, &verdict, err));
    if (verdict == WAIT)
        return WC_DEFERRED;

    consumer->current = partition;
    changes_follow_rules(consumer, event);
    if (verdict == PASS && leads)
        WC_TRY(lead(consumer, event, had_rows, err));
    partition->cursor.offset = delivery->offset + 1;
    partition->cursor.waiting = 0;
    if (verdict == GIVE_UP) {
        log_info("%s: passing over offset %" PRId64 ", which the producer sent again",
                 partition->part, delivery->offset);
        return WC_OK;
    }
    partition->cursor.passed = barrier->stamp;
    changes_note(partition, event);
    WC_TRY(cursor_commit(consumer, err));
    for (size_t i = 0; i < 2; i++)
        if (event->definitions[i])
            row_builder_forget(consumer->row_builder, event->definitions[i]);
    /* The next row's table is looked up in the target, and other processes wait for this. */
    return leads && (event->op != CHANGE_CASCADED || is_shared(consumer, barrier))
               ? cursor_flush(consumer, err)
               : WC_OK;
}

enum wc_status
barrier_take(struct consumer *consumer, struct partition *partition,
             const struct delivery *delivery, const struct event *event, struct wc_error *err)
{
    struct barrier barrier;
    struct event own = *event;
    enum wc_status status = WC_OK;
    if (!parse_header(delivery->barrier, &barrier))
        status = wc_fail(err, WC_CORRUPT, "its header " BARRIER_HEADER " is missing or wrong");
    else if (event->op == CHANGE_CASCADED)
        status = leave_out_unread(consumer, event, &barrier, err);
    own.unread = wc_buf_bytes(&barrier.unread);
    if (status == WC_OK)
        status = take(consumer, partition, delivery, &own, &barrier, err);
    free((void *)barrier.topics);
    free(barrier.counts);
    free(barrier.text);
    wc_buf_free(&barrier.unread);
    return status;
}
