/* Hands the events of walcap's json to the feed as changes. */
#include "base/log.h"
#include "base/position.h"
#include "consumer.h"
#include "engine/rules/unproven.h"
#include "model/selection.h"

enum wc_status
fail_on_new_partitions(const struct partition *partition, struct wc_error *err)
{
    return wc_fail(err, WC_FAILED,
                   "the topic did not always have its %d partitions, so a row's changes may be out "
                   "of order; " START_OVER,
                   partition->siblings);
}

static bool
is_skipped(struct consumer *consumer, const struct transaction *transaction)
{
    const struct string_list *skipped = &consumer->settings->skip_lsns;
    for (size_t i = 0; i < skipped->count; i++) {
        uint64_t lsn;
        if (!lsn_parse(skipped->items[i], &lsn) || lsn != transaction->lsn)
            continue;
        if (consumer->skipped_lsn != lsn)
            log_warning("skipping transaction %u at " LSN_FMT ", as --skip-lsn asks",
                        transaction->xid, LSN_ARGS(lsn));
        consumer->skipped_lsn = lsn;
        return true;
    }
    return false;
}

static enum wc_status
hand_over(struct consumer *consumer, const struct event *event, const struct change *change,
          struct wc_error *err)
{
    if (!consumer->begun)
        feed_begin(consumer->feed, event->transaction);
    consumer->begun = true;
    consumer->begun_lsn = event->transaction.lsn;
    return from_feed(consumer, feed_change(consumer->feed, change, err));
}

void
changes_follow_rules(const struct consumer *consumer, const struct event *event)
{
    const struct rules *rules = consumer->settings->rules;
    if (event->op != CHANGE_SCHEMA || !event->definitions[0] || !event->definitions[1] ||
        !rules_hide(rules))
        return;
    struct table_def *before = table_def_copy(event->definitions[0]);
    struct table_def *after = table_def_copy(event->definitions[1]);

    /* A resync of MySQL's may tell a rename as one column that goes and another that comes. */
    bool is_sure = after->oid || !(event->flags & CHANGE_SNAPSHOT);
    table_def_forget_oids(before);
    table_def_forget_oids(after);
    rules_follow(rules, before, after);
    if (!is_sure)
        rules_follow_unsure(rules, before, after);
    table_def_free(before);
    table_def_free(after);
}

/* A new table's definition has the values of older rows, and can prove a rule before any row. */
static enum wc_status
prove_rules(const struct consumer *consumer, const struct event *event, struct wc_error *err)
{
    const struct table_def *def = event->definitions[event->definitions[0] ? 0 : 1];
    bool is_whole = def && def->column_count > 0 && !(event->flags & CHANGE_PARTIAL);
    return is_whole && event->definitions[1] && selection_takes(consumer->settings, def)
               ? rules_prove(consumer->settings->rules, def, err)
               : WC_OK;
}

static enum wc_status
refuse_void_rows(const struct change *change, struct wc_error *err)
{
    const struct shape *before = change->shapes[0], *after = change->shapes[1];
    if (!before || !after || change->flags & (CHANGE_RELOAD | CHANGE_JOINS | CHANGE_LEAVES) ||
        !ruling_voids_rows(before->ruling, &before->def, after->ruling, &after->def))
        return WC_OK;
    return wc_fail(
        err, WC_FAILED,
        "DDL on %s changes what the rules make of its earlier rows, which this command "
        "cannot read again; drop the tables, and apply the topics in a new --group, with "
        "rules that hold under the earlier names too",
        after->log_name);
}

static enum wc_status
apply_schema(struct consumer *consumer, const struct event *event, struct wc_error *err)
{
    struct table *tables[2];
    const struct shape *shapes[2];
    WC_TRY(prove_rules(consumer, event, err));
    for (size_t i = 0; i < 2; i++) {
        const struct table_def *def = event->definitions[i];
        tables[i] = def ? feed_table(consumer->feed, def) : NULL;
        shapes[i] = def ? &tables[i]->shape : NULL;
    }
    struct change change = {
        .op = CHANGE_SCHEMA,
        .flags = event->flags & ~(unsigned)CHANGE_SNAPSHOT,
        .shapes = shapes,
        .shape_count = 2,
    };
    enum wc_status status = refuse_void_rows(&change, err);
    if (status == WC_OK)
        status = hand_over(consumer, event, &change, err);
    for (size_t i = 0; i < 2; i++)
        if (tables[i])
            table_release(tables[i]);
    return status;
}

/* A truncate does not cascade: each table that it reached has its own, in its own topic. */
enum wc_status
changes_apply(struct consumer *consumer, const struct event *event, bool keyed,
              struct wc_error *err)
{
    struct change change;
    if (event->op == CHANGE_MESSAGE || is_skipped(consumer, &event->transaction))
        return WC_OK;
    if (event->op == CHANGE_SCHEMA)
        return apply_schema(consumer, event, err);
    if (event->op == CHANGE_CASCADED)
        return hand_over(consumer, event,
                         &(struct change){.op = CHANGE_CASCADED,
                                          .flags = CHANGE_LOOSE,
                                          .prefix = event->unread,
                                          .content = event->whole},
                         err);
    WC_TRY(row_builder_make_change(consumer->row_builder, event, keyed, &change, err));
    if (event->op == CHANGE_TRUNCATE)
        change.flags = event->flags & (CHANGE_RELOAD | CHANGE_RESTART_IDENTITY);
    if (event->op == CHANGE_DELETE)
        change.flags |= event->flags & CHANGE_LOOSE;

    /* An event has only the key of the old row, so the target may or may not have that row. */
    const struct ruling *ruling = change.shape_count > 0 ? change.shapes[0]->ruling : NULL;
    if (keyed && ruling_needs_old_rows(ruling) &&
        (event->op == CHANGE_UPDATE || event->op == CHANGE_DELETE))
        change.flags |= CHANGE_LOOSE;
    return change.shape_count > 0 ? hand_over(consumer, event, &change, err) : WC_OK;
}

void
changes_note(struct partition *partition, const struct event *event)
{
    struct cursor *cursor = &partition->cursor;
    cursor->newest_time = WC_MAX(cursor->newest_time, event->transaction.time);
    if (!(event->flags & CHANGE_SNAPSHOT))
        cursor->last = mark_of(event);
    else if (event->transaction.lsn < cursor->last.lsn)
        cursor->last = (struct identity_mark){0}; /* a copy of another history */
}
