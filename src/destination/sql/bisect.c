/*
 * A part that fails folded is halved, between transactions while there are several. A row that
 * fails alone is put aside, with the later changes of its key, and tried again at its transaction's
 * end: the source may have checked a constraint only then. What still fails is refused.
 */
#include "bisect.h"

#include <stdio.h>
#include <stdlib.h>

#include "config/remedy.h"
#include "dlq.h"
#include "postgres/pg.h"

/* These limits keep a run from spending long on rows that the target will never take. */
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
find_hold(const struct bisect *bisect, struct row_name name)
{
    struct hold *hold;
    HASH_FIND(hh, bisect->holds, &name, sizeof name, hold);
    return hold;
}

static void
add_hold(struct bisect *bisect, struct row_name name, const struct record *after, unsigned round)
{
    struct hold *hold = find_hold(bisect, name);
    if (!hold) {
        hold = wc_alloc(sizeof *hold);
        hold->name = name;
        HASH_ADD(hh, bisect->holds, name, sizeof name, hold);
    } else if (hold->round == ALL_ROUNDS) {
        return;
    } else if (hold->round == round && (uintptr_t)hold->after < (uintptr_t)after) {
        after = hold->after;
    }
    hold->after = after;
    hold->round = round;
}

static void
hold_keys(struct bisect *bisect, const struct record *record, unsigned round)
{
    if (record->of.table->def->key_count == 0)
        return;
    add_hold(bisect, name_of(record, KEY_BEFORE), record, round);
    if (record->traits & RECORD_MOVES)
        add_hold(bisect, name_of(record, KEY_AFTER), record, round);
}

/* Whether an earlier change of its key was not applied. A later record has a higher address. */
static bool
is_held(const struct bisect *bisect, const struct record *record)
{
    for (enum key_side side = KEY_BEFORE; bisect->holds && side <= record_last_side(record);
         side++) {
        const struct hold *hold = find_hold(bisect, name_of(record, side));
        if (hold && (hold->round == ALL_ROUNDS || hold->round == bisect->round) &&
            (uintptr_t)hold->after < (uintptr_t)record)
            return true;
    }
    return false;
}

static void
hold_queued(void *bisect, struct row_name name)
{
    add_hold(bisect, name, NULL, ALL_ROUNDS);
}

static struct aside *
asides(const struct bisect *bisect, size_t *count)
{
    *count = bisect->aside.len / sizeof(struct aside);
    return (struct aside *)(void *)bisect->aside.ptr;
}

static void
put_aside(struct bisect *bisect, struct item item, const char *cause)
{
    struct aside aside = {item, cause ? wc_strdup(cause) : NULL};
    wc_buf_put(&bisect->aside, &aside, sizeof aside);
    hold_keys(bisect, item.record, bisect->round);
}

static void
keep_aside(struct bisect *bisect, size_t kept)
{
    size_t count;
    struct aside *aside = asides(bisect, &count);
    for (size_t i = kept; i < count; i++)
        free(aside[i].cause);
    bisect->aside.len = kept * sizeof *aside;
}

static bool
queues_refused(const struct bisect *bisect)
{
    return bisect->connection->config->queues_refused;
}

/* Writes all rows that are not held, or none. With WC_OK, *refusal says which, and err why. */
static enum wc_status
try_rows(struct bisect *bisect, struct items rows, enum write_pass pass, enum wc_status *refusal,
         struct wc_error *err)
{
    struct connection *connection = bisect->connection;
    struct wc_buf free_rows = {0};
    size_t were_aside = bisect->aside.len / sizeof(struct aside);
    for (size_t i = 0; i < rows.count; i++) {
        if (is_held(bisect, rows.at[i].record))
            put_aside(bisect, rows.at[i], NULL);
        else
            wc_buf_put(&free_rows, &rows.at[i], sizeof rows.at[i]);
    }
    bool usable = true;
    enum wc_status status = free_rows.len > 0 ? connection_save(connection, err) : WC_OK;
    if (status != WC_OK) {
        usable = false;
    } else if (free_rows.len > 0) {
        status = write_rows(connection, items_in(&free_rows), pass, err);
        if (status == WC_OK && bisect->strict)
            status = connection_check(connection, err);
        bisect->met_duplicate |= status == WC_REJECTED && db_is_duplicate(connection->db, err);
        status = connection_unsave(connection, status, &usable, err);
    }
    wc_buf_free(&free_rows);
    if (status != WC_OK)
        keep_aside(bisect, were_aside);
    *refusal = status;
    return usable ? WC_OK : status;
}

static enum wc_status
fail_at(struct bisect *bisect, struct item item, struct wc_error *err)
{
    bisect->failed = item.commit;
    if (!bisect->refusal.transaction)
        bisect->refusal =
            (struct refusal){item.record->of.table, .transaction = &item.commit->transaction};
    return record_fail(item.record, &item.commit->transaction, err);
}

/* Tries each half of rows that have failed together, with the status refusal. */
static enum wc_status
try_halves(struct bisect *bisect, struct items rows, enum wc_status refusal, struct wc_error *err)
{
    if (rows.count == 1 && refusal != WC_REJECTED)
        return fail_at(bisect, rows.at[0], err);
    if (rows.count == 1) {
        put_aside(bisect, rows.at[0], err->message);
        bisect->gave_up = !queues_refused(bisect) &&
                          bisect->aside.len / sizeof(struct aside) >= MOST_ASIDE_WITHOUT_QUEUE;
        return WC_OK;
    }
    const size_t bounds[] = {0, rows.count / 2, rows.count};
    for (size_t i = 0; i < 2; i++) {
        struct items half = items_between(rows, bounds[i], bounds[i + 1]);
        if (bisect->gave_up) {
            for (size_t at = 0; at < half.count; at++)
                put_aside(bisect, half.at[at], NULL);
            continue;
        }
        WC_TRY(try_rows(bisect, half, PASS_ALL, &refusal, err));
        if (refusal != WC_OK)
            WC_TRY(try_halves(bisect, half, refusal, err));
    }
    return WC_OK;
}

static struct refusal
refusal_of(const struct aside *aside)
{
    struct refusal refusal = {aside->item.record->of.table, &aside->item.commit->transaction,
                              .blames_references = strstr(aside->cause, "foreign key")};
    snprintf(refusal.cause, sizeof refusal.cause, "%s", aside->cause);
    return refusal;
}

/* A row that only a stale constraint refuses must not be queued. Fails so that it can be dropped.
 */
static enum wc_status
look_for_obstacles(struct bisect *bisect, const struct aside *aside, struct wc_error *err)
{
    bool found;
    WC_TRY(connection_find_obstacles(bisect->connection, refusal_of(aside), false, &found, err));
    if (!found)
        return WC_OK;
    bisect->refusal = refusal_of(aside);
    wc_fail(err, WC_FAILED, "%s", aside->cause);
    return fail_at(bisect, aside->item, err);
}

static enum wc_status
stop_at(struct bisect *bisect, const struct aside *aside, struct wc_error *err)
{
    /* A cascade may have taken the row, or its parent, and then a queue would not help. */
    bool may_follow = strstr(aside->cause, "no such row") || strstr(aside->cause, "foreign key");
    bisect->refusal = refusal_of(aside);
    if (may_follow && cascades_check(bisect->connection, err) != WC_OK) {
        bisect->refusal.blames_references = true;
        return fail_at(bisect, aside->item, err);
    }
    wc_fail(err, WC_FAILED,
            "%s; put the target right and start again, or have such rows queued with "
            "--dlq-table-name NAME",
            aside->cause);
    const struct source_traits *traits = &bisect->connection->config->settings->source_traits;
    if (traits->can_recopy || traits->is_watched)
        remedy_recopy(err, "to copy the table again", aside->item.record->of.table->pattern);
    return fail_at(bisect, aside->item, err);
}

/* Queues the rows that are aside, or stops. One without a cause only follows a refused change. */
static enum wc_status
refuse(struct bisect *bisect, struct wc_error *err)
{
    size_t count;
    const struct aside *aside = asides(bisect, &count);
    for (size_t i = 0; i < count && !queues_refused(bisect); i++)
        if (aside[i].cause)
            return stop_at(bisect, &aside[i], err);
    for (size_t i = 0; i < count; i++)
        if (aside[i].cause)
            WC_TRY(look_for_obstacles(bisect, &aside[i], err));
    for (size_t i = 0; i < count; i++) {
        bisect->dlq_in_use = true;
        if (dlq_add(bisect->connection, aside[i].item, aside[i].cause, err) != WC_OK)
            return err->status == WC_RETRY ? WC_RETRY : fail_at(bisect, aside[i].item, err);
        hold_keys(bisect, aside[i].item.record, ALL_ROUNDS);
        bisect->queued++;
    }
    keep_aside(bisect, 0);
    return WC_OK;
}

static void
take_back(struct bisect *bisect, struct wc_buf *rows)
{
    size_t count;
    const struct aside *aside = asides(bisect, &count);
    rows->len = 0;
    for (size_t i = 0; i < count; i++)
        wc_buf_put(rows, &aside[i].item, sizeof aside[i].item);
}

/* Tries the rows that are aside together. They stay aside, with their causes, if that fails. */
static enum wc_status
try_again(struct bisect *bisect, struct items rows, enum wc_status *refusal, struct wc_error *err)
{
    struct wc_buf earlier = bisect->aside;
    bisect->aside = (struct wc_buf){0};
    bisect->round++;
    bisect->met_duplicate = false;
    enum wc_status status = try_rows(bisect, rows, PASS_ALL, refusal, err);
    if (status == WC_OK && *refusal == WC_REJECTED && bisect->met_duplicate && rows.count > 1) {
        struct wc_error later;
        enum wc_status rewritten;
        status = try_rows(bisect, rows, PASS_REWRITING, &rewritten, &later);
        if (status != WC_OK)
            *err = later;
        *refusal = rewritten == WC_OK ? WC_OK : *refusal;
    }
    struct wc_buf kept = status == WC_OK && *refusal == WC_OK ? bisect->aside : earlier;
    bisect->aside = status == WC_OK && *refusal == WC_OK ? earlier : bisect->aside;
    keep_aside(bisect, 0);
    wc_buf_free(&bisect->aside);
    bisect->aside = kept;
    return status;
}

/* Tries, in rounds, rows of one transaction that have failed together. */
static enum wc_status
try_rounds(struct bisect *bisect, struct items rows, enum wc_status refusal, struct wc_error *err)
{
    struct wc_buf left = {0};
    enum wc_status status = WC_OK;
    for (unsigned round = 1; status == WC_OK && refusal != WC_OK; round++) {
        size_t tried = rows.count;
        keep_aside(bisect, 0);
        status = try_halves(bisect, rows, refusal, err);
        take_back(bisect, &left);
        rows = items_in(&left);
        if (status != WC_OK || rows.count == 0 || tried == 1)
            break;
        status = try_again(bisect, rows, &refusal, err);
        if (rows.count == tried || bisect->gave_up || round == MOST_ROUNDS)
            break;
    }
    bisect->gave_up = false;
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
try_transactions(struct bisect *bisect, struct items rows, struct wc_error *err)
{
    enum wc_status refusal;
    bisect->round++;
    WC_TRY(try_rows(bisect, rows, PASS_ALL, &refusal, err));
    size_t border = refusal == WC_OK ? 0 : find_border(rows);
    if (border > 0) {
        WC_TRY(try_transactions(bisect, items_between(rows, 0, border), err));
        return try_transactions(bisect, items_between(rows, border, rows.count), err);
    }
    if (refusal != WC_OK)
        WC_TRY(try_rounds(bisect, rows, refusal, err));
    return refuse(bisect, err);
}

/* A later change may have put right what the target refused. */
static enum wc_status
retry_held(struct bisect *bisect, struct items rows, struct wc_error *err)
{
    for (size_t i = rows.count; i-- > 0;) {
        const struct record *record = rows.at[i].record;
        struct row_name name = name_of(record, KEY_BEFORE);
        struct hold *hold = find_hold(bisect, name);
        if (!hold || hold->round != ALL_ROUNDS || !is_held(bisect, record))
            continue;
        hold->round = ++bisect->round;
        WC_TRY(dlq_settle(bisect->connection, record->of.table, name.key, err));
    }
    return WC_OK;
}

enum wc_status
bisect_rows(struct bisect *bisect, struct items rows, struct wc_error *err)
{
    enum wc_status status = WC_OK;
    if (bisect->dlq_in_use)
        status = dlq_find(bisect->connection, rows, hold_queued, bisect, err);
    if (status == WC_OK)
        status = try_transactions(bisect, rows, err);
    if (status == WC_OK && bisect->dlq_in_use)
        status = retry_held(bisect, rows, err);

    keep_aside(bisect, 0);
    wc_buf_free(&bisect->aside);
    struct hold *hold = bisect->holds;
    HASH_CLEAR(hh, bisect->holds);
    for (struct hold *next; hold; hold = next) {
        next = hold->hh.next;
        free(hold);
    }
    return status;
}
