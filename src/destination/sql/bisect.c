/*
 * A part that fails folded is halved, between transactions while there are several. A row that
 * fails alone is put aside, with the later changes of its key, and tried again at its transaction's
 * end: the source may have checked a constraint only then. What still fails is refused.
 */
#include "bisect.h"

#include <stdlib.h>

#include "dlq.h"
#include "postgres/pg.h"

/* These bound the time until a run stops at rows that will never be taken. */
enum { MOST_ROUNDS = 32, MOST_ASIDE_WITHOUT_QUEUE = 1000 };

enum { ALL_ROUNDS = 0 };

/* The changes of a key that come after one that was not applied. */
struct hold {
    struct row_name name;
    const struct record *after; /* NULL for all */
    unsigned round;
    UT_hash_handle hh;
};

struct aside {
    struct item item;
    char *cause; /* NULL for one that is held */
};

static struct row_name
name_of(const struct record *record, enum key_side side)
{
    return (struct row_name){record->of.table->name_digest, digest_of(record_key(record, side))};
}

static struct hold *
find_hold(const struct replay *replay, struct row_name name)
{
    struct hold *hold;
    HASH_FIND(hh, replay->holds, &name, sizeof name, hold);
    return hold;
}

static void
add_hold(struct replay *replay, struct row_name name, const struct record *after, unsigned round)
{
    struct hold *hold = find_hold(replay, name);
    if (!hold) {
        hold = wc_alloc(sizeof *hold);
        hold->name = name;
        HASH_ADD(hh, replay->holds, name, sizeof name, hold);
    } else if (hold->round == ALL_ROUNDS) {
        return;
    } else if (hold->round == round && (uintptr_t)hold->after < (uintptr_t)after) {
        after = hold->after;
    }
    hold->after = after;
    hold->round = round;
}

static void
hold_keys(struct replay *replay, const struct record *record, unsigned round)
{
    if (record->of.table->def->key_count == 0)
        return;
    add_hold(replay, name_of(record, KEY_BEFORE), record, round);
    if (record->traits & RECORD_MOVES)
        add_hold(replay, name_of(record, KEY_AFTER), record, round);
}

/* A chunk's records lie in their order. */
static bool
is_held(const struct replay *replay, const struct record *record)
{
    for (enum key_side side = KEY_BEFORE; replay->holds && side <= record_last_side(record);
         side++) {
        const struct hold *hold = find_hold(replay, name_of(record, side));
        if (hold && (hold->round == ALL_ROUNDS || hold->round == replay->round) &&
            (uintptr_t)hold->after < (uintptr_t)record)
            return true;
    }
    return false;
}

static void
hold_queued(void *replay, struct row_name name)
{
    add_hold(replay, name, NULL, ALL_ROUNDS);
}

static struct aside *
asides(const struct replay *replay, size_t *count)
{
    *count = replay->aside.len / sizeof(struct aside);
    return (struct aside *)(void *)replay->aside.ptr;
}

static void
put_aside(struct replay *replay, struct item item, const char *cause)
{
    struct aside aside = {item, cause ? wc_strdup(cause) : NULL};
    wc_buf_put(&replay->aside, &aside, sizeof aside);
    hold_keys(replay, item.record, replay->round);
}

static void
keep_aside(struct replay *replay, size_t kept)
{
    size_t count;
    struct aside *aside = asides(replay, &count);
    for (size_t i = kept; i < count; i++)
        free(aside[i].cause);
    replay->aside.len = kept * sizeof *aside;
}

static bool
queues_refused(const struct replay *replay)
{
    return replay->connection->config->queues_refused;
}

static bool
is_duplicate(struct db *db, const struct wc_error *err)
{
    const struct pg *pg = db_pg(db);
    if (pg)
        return strcmp(pg->sqlstate, "23505") == 0 || strcmp(pg->sqlstate, "23P01") == 0;
    return strstr(err->message, "Duplicate entry") || strstr(err->message, "UNIQUE constraint");
}

/* Writes all that are not held, or none. With WC_OK, *refusal says which, and err why. */
static enum wc_status
try_rows(struct replay *replay, struct items rows, enum write_pass pass, enum wc_status *refusal,
         struct wc_error *err)
{
    struct connection *connection = replay->connection;
    struct wc_buf free_rows = {0};
    size_t were_aside = replay->aside.len / sizeof(struct aside);
    for (size_t i = 0; i < rows.count; i++) {
        if (is_held(replay, rows.at[i].record))
            put_aside(replay, rows.at[i], NULL);
        else
            wc_buf_put(&free_rows, &rows.at[i], sizeof rows.at[i]);
    }
    bool usable = true;
    enum wc_status status = free_rows.len > 0 ? connection_save(connection, err) : WC_OK;
    if (status != WC_OK) {
        usable = false;
    } else if (free_rows.len > 0) {
        status = write_rows(connection, items_in(&free_rows), pass, err);
        if (status == WC_OK && replay->strict)
            status = connection_check(connection, err);
        replay->met_duplicate |= status == WC_REJECTED && is_duplicate(connection->db, err);
        status = connection_unsave(connection, status, &usable, err);
    }
    wc_buf_free(&free_rows);
    if (status != WC_OK)
        keep_aside(replay, were_aside);
    *refusal = status;
    return usable ? WC_OK : status;
}

static enum wc_status
fail_at(struct replay *replay, struct item item, struct wc_error *err)
{
    replay->failed = item.commit;
    return record_fail(item.record, &item.commit->transaction, err);
}

/* They have failed together, with refusal. */
static enum wc_status
try_halves(struct replay *replay, struct items rows, enum wc_status refusal, struct wc_error *err)
{
    if (rows.count == 1 && refusal != WC_REJECTED)
        return fail_at(replay, rows.at[0], err);
    if (rows.count == 1) {
        put_aside(replay, rows.at[0], err->message);
        replay->gave_up = !queues_refused(replay) &&
                          replay->aside.len / sizeof(struct aside) >= MOST_ASIDE_WITHOUT_QUEUE;
        return WC_OK;
    }
    const size_t bounds[] = {0, rows.count / 2, rows.count};
    for (size_t i = 0; i < 2; i++) {
        struct items half = items_between(rows, bounds[i], bounds[i + 1]);
        if (replay->gave_up) {
            for (size_t at = 0; at < half.count; at++)
                put_aside(replay, half.at[at], NULL);
            continue;
        }
        WC_TRY(try_rows(replay, half, PASS_ALL, &refusal, err));
        if (refusal != WC_OK)
            WC_TRY(try_halves(replay, half, refusal, err));
    }
    return WC_OK;
}

static enum wc_status
stop_at(struct replay *replay, const struct aside *aside, struct wc_error *err)
{
    /* A cascade may have taken the row, or its parent, and then a queue would not help. */
    bool may_follow = strstr(aside->cause, "no such row") || strstr(aside->cause, "foreign key");
    if (may_follow && cascades_check(replay->connection, err) != WC_OK)
        return fail_at(replay, aside->item, err);
    wc_fail(err, WC_FAILED,
            "%s; put the target right and start again, or have such rows queued with "
            "--dlq-table-name NAME",
            aside->cause);
    if (replay->connection->config->settings->command == COMMAND_RUN)
        remedy_recopy(err, "to copy the table again", aside->item.record->of.table->pattern);
    return fail_at(replay, aside->item, err);
}

/* Of all that are aside. One without a cause follows a row that was refused, now or earlier. */
static enum wc_status
refuse(struct replay *replay, struct wc_error *err)
{
    size_t count;
    const struct aside *aside = asides(replay, &count);
    for (size_t i = 0; i < count && !queues_refused(replay); i++)
        if (aside[i].cause)
            return stop_at(replay, &aside[i], err);
    for (size_t i = 0; i < count; i++) {
        replay->queue_in_use = true;
        if (queue_add(replay->connection, aside[i].item, aside[i].cause, err) != WC_OK)
            return err->status == WC_RETRY ? WC_RETRY : fail_at(replay, aside[i].item, err);
        hold_keys(replay, aside[i].item.record, ALL_ROUNDS);
        replay->queued++;
    }
    keep_aside(replay, 0);
    return WC_OK;
}

static void
take_back(struct replay *replay, struct wc_buf *rows)
{
    size_t count;
    const struct aside *aside = asides(replay, &count);
    rows->len = 0;
    for (size_t i = 0; i < count; i++)
        wc_buf_put(rows, &aside[i].item, sizeof aside[i].item);
}

/* Tries those that are aside together. They stay aside, with their causes, if that fails. */
static enum wc_status
try_again(struct replay *replay, struct items rows, enum wc_status *refusal, struct wc_error *err)
{
    struct wc_buf earlier = replay->aside;
    replay->aside = (struct wc_buf){0};
    replay->round++;
    replay->met_duplicate = false;
    enum wc_status status = try_rows(replay, rows, PASS_ALL, refusal, err);
    if (status == WC_OK && *refusal == WC_REJECTED && replay->met_duplicate && rows.count > 1) {
        struct wc_error later;
        enum wc_status rewritten;
        status = try_rows(replay, rows, PASS_REWRITING, &rewritten, &later);
        if (status != WC_OK)
            *err = later;
        *refusal = rewritten == WC_OK ? WC_OK : *refusal;
    }
    struct wc_buf kept = status == WC_OK && *refusal == WC_OK ? replay->aside : earlier;
    replay->aside = status == WC_OK && *refusal == WC_OK ? earlier : replay->aside;
    keep_aside(replay, 0);
    wc_buf_free(&replay->aside);
    replay->aside = kept;
    return status;
}

/* They are of one transaction, and have failed together. */
static enum wc_status
try_rounds(struct replay *replay, struct items rows, enum wc_status refusal, struct wc_error *err)
{
    struct wc_buf left = {0};
    enum wc_status status = WC_OK;
    for (unsigned round = 1; status == WC_OK && refusal != WC_OK; round++) {
        size_t tried = rows.count;
        keep_aside(replay, 0);
        status = try_halves(replay, rows, refusal, err);
        take_back(replay, &left);
        rows = items_in(&left);
        if (status != WC_OK || rows.count == 0 || tried == 1)
            break;
        status = try_again(replay, rows, &refusal, err);
        if (rows.count == tried || replay->gave_up || round == MOST_ROUNDS)
            break;
    }
    replay->gave_up = false;
    wc_buf_free(&left);
    return status;
}

/* The border between transactions that is nearest to the middle, or 0 if there is none. */
static size_t
find_border(struct items rows)
{
    if (rows.at[0].commit == rows.at[rows.count - 1].commit)
        return 0;
    for (size_t low = rows.count / 2, high = low;; low -= low > 1, high += high + 1 < rows.count) {
        if (rows.at[low].commit != rows.at[low - 1].commit)
            return low;
        if (rows.at[high].commit != rows.at[high - 1].commit)
            return high;
    }
}

static enum wc_status
try_transactions(struct replay *replay, struct items rows, struct wc_error *err)
{
    enum wc_status refusal;
    replay->round++;
    WC_TRY(try_rows(replay, rows, PASS_ALL, &refusal, err));
    size_t border = refusal == WC_OK ? 0 : find_border(rows);
    if (border > 0) {
        WC_TRY(try_transactions(replay, items_between(rows, 0, border), err));
        return try_transactions(replay, items_between(rows, border, rows.count), err);
    }
    if (refusal != WC_OK)
        WC_TRY(try_rounds(replay, rows, refusal, err));
    return refuse(replay, err);
}

/* A later change may have put right what the target refused. */
static enum wc_status
retry_held(struct replay *replay, struct items rows, struct wc_error *err)
{
    for (size_t i = rows.count; i-- > 0;) {
        const struct record *record = rows.at[i].record;
        struct row_name name = name_of(record, KEY_BEFORE);
        struct hold *hold = find_hold(replay, name);
        if (!hold || hold->round != ALL_ROUNDS || !is_held(replay, record))
            continue;
        hold->round = ++replay->round;
        WC_TRY(queue_settle(replay->connection, record->of.table, name.key, err));
    }
    return WC_OK;
}

enum wc_status
replay_rows(struct replay *replay, struct items rows, struct wc_error *err)
{
    enum wc_status status = WC_OK;
    if (replay->queue_in_use)
        status = queue_find(replay->connection, rows, hold_queued, replay, err);
    if (status == WC_OK)
        status = try_transactions(replay, rows, err);
    if (status == WC_OK && replay->queue_in_use)
        status = retry_held(replay, rows, err);

    keep_aside(replay, 0);
    wc_buf_free(&replay->aside);
    struct hold *hold = replay->holds;
    HASH_CLEAR(hh, replay->holds);
    for (struct hold *next; hold; hold = next) {
        next = hold->hh.next;
        free(hold);
    }
    return status;
}
