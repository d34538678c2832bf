/*
 * Applies the staged rows that are resolved. The target's position says which it has, so they are
 * removed only afterwards, and a kill between the two leaves rows that are never read again.
 */
#include <stdio.h>

#include "intake.h"

enum { REMOVED_AT_ONCE = 100000, FIRST_PAGE_ROWS = 1000 };

/* Between two places, or two timestamps with PAST_PLACES; neither is included. */
struct range {
    char after[PLACE_LEN + 1];
    char before[PLACE_LEN + 1];
};

struct page {
    struct wc_buf rows;
    size_t count;
    bool cut; /* rows came that there was no room for */
    char last[PLACE_LEN + 1];
};

static struct range
range_of(struct stamp after, struct stamp last)
{
    struct range range = {"", ""};
    if (after.text[0])
        snprintf(range.after, sizeof range.after, "%s" PAST_PLACES, after.text);
    snprintf(range.before, sizeof range.before, "%s" PAST_PLACES, last.text);
    return range;
}

static struct staged_range
rows_in(const struct changefeed *changefeed, const struct range *range)
{
    return (struct staged_range){changefeed->id, range->after, range->before};
}

static enum wc_status
take_staged(void *context, const struct wf_datum *values, struct wc_error *err)
{
    struct page *page = context;
    page->cut = page->rows.len >= BATCH_SIZE;
    if (page->cut)
        return WC_OK;
    struct placed row = {(const char *)values[0].bytes.ptr,
                         {(const char *)values[1].bytes.ptr, values[2].bytes, values[3].bytes}};
    if (values[0].bytes.len != PLACE_LEN)
        return wc_fail(err, WC_FAILED, STAGED_TABLE " has a row at '%.100s' that is not walcap's",
                       row.place);
    placed_put(&page->rows, &row);
    memcpy(page->last, row.place, sizeof page->last);
    page->count++;
    return WC_OK;
}

/* *ends if the range has no further row. Wide rows make the pages shorter. */
static enum wc_status
read_page(struct changefeed *changefeed, const struct range *range, struct page *page, bool *ends,
          struct wc_error *err)
{
    size_t most = (size_t)changefeed->staging->settings->changefeed.scan_size;
    most = WC_MIN(most, changefeed->page_rows ? changefeed->page_rows : FIRST_PAGE_ROWS);
    page->rows.len = page->count = 0;
    page->cut = false;
    WC_TRY(staging_connect(changefeed->staging, err));
    WC_TRY(staged_table_read(changefeed->staging, rows_in(changefeed, range), most, take_staged,
                             page, err));
    *ends = page->count < most && !page->cut;
    if (page->count > 0)
        changefeed->page_rows = WC_MAX(BATCH_SIZE / (page->rows.len / page->count), 1);
    return WC_OK;
}

static enum wc_status
commit(struct changefeed *changefeed, struct stamp stamp, struct wc_error *err)
{
    changefeed->applied = stamp;
    return feed_commit(changefeed->feed, changefeed->name, stamp.text, err);
}

/* Hands over the whole transactions of one page, or the one transaction that outgrows it. */
static enum wc_status
hand_over_some(struct changefeed *changefeed, struct stamp bound, struct page *page,
               struct wc_error *err)
{
    struct range range = range_of(changefeed->applied, bound);
    struct stamp open = {""};
    for (bool ends = false; !ends; memcpy(range.after, page->last, sizeof range.after)) {
        WC_TRY(read_page(changefeed, &range, page, &ends, err));
        for (struct fields rows = {wc_buf_bytes(&page->rows), false}; fields_remain(&rows);) {
            struct placed row = placed_take(&rows);
            struct stamp stamp = stamp_from(row.place);
            if (open.text[0] && stamp_compare(stamp, open) != 0) {
                WC_TRY(commit(changefeed, open, err));
                bool may_go_on = !ends && stamp_compare(stamp, stamp_from(page->last)) == 0;
                if (may_go_on || feed_done(changefeed->feed))
                    return WC_OK;
            }
            if (stamp_compare(stamp, open) != 0)
                changefeed_begin(changefeed, open = stamp);
            WC_TRY(changefeed_hand_over(changefeed, &row, err));
        }
    }
    return commit(changefeed, bound, err);
}

/* Deletes in parts, so that no statement outlasts --timeout. */
static enum wc_status
remove_staged(struct changefeed *changefeed, struct range range, struct wc_error *err)
{
    for (bool more = true; more;) {
        struct range part = range;
        struct string_list end = {0};
        enum wc_status status = staged_table_find_place(
            changefeed->staging, rows_in(changefeed, &range), REMOVED_AT_ONCE, &end, err);
        more = end.count > 0;
        if (more) {
            snprintf(part.before, sizeof part.before, "%s", end.items[0]);
            snprintf(range.after, sizeof range.after, "%.*s", PLACE_LEN - 1, end.items[0]);
        }
        string_list_free(&end);
        WC_TRY(status);
        WC_TRY(staged_table_remove(changefeed->staging, rows_in(changefeed, &part), err));
    }
    return WC_OK;
}

/* A sweep also finds the repeats that another process stored after their time was removed. */
static enum wc_status
remove_applied(struct changefeed *changefeed, bool sweep, struct wc_error *err)
{
    struct staging *staging = changefeed->staging;
    mark_set(changefeed, "removed", "", changefeed->applied.text);
    WC_TRY(staging_connect(staging, err));
    WC_TRY(marks_save(changefeed, err));
    struct range range =
        range_of(sweep ? stamp_from("") : changefeed->removed, changefeed->applied);
    changefeed->removed = changefeed->applied;
    changefeed->swept = sweep;
    if (!changefeed->immediate)
        return remove_staged(changefeed, range, err);
    return versions_table_remove(staging, changefeed->id, range.before, err);
}

/* The timestamp that all partitions have resolved. Also notes when each partition joined. */
static struct stamp
find_bound(struct changefeed *changefeed, const struct string_list *partitions)
{
    struct stamp bound = stamp_from(partitions ? "" : mark_get(changefeed, "resolved", ""));
    for (size_t i = 0; partitions && i < partitions->count; i++) {
        const char *partition = partitions->items[i];
        if (!*mark_get(changefeed, "joined", partition))
            mark_set(changefeed, "joined", partition,
                     changefeed->applied.text[0] ? changefeed->applied.text : "0");
        struct stamp resolved = stamp_from(mark_get(changefeed, "resolved", partition));
        if (i == 0 || stamp_compare(resolved, bound) < 0)
            bound = resolved;
    }
    bool beyond = changefeed->has_last && stamp_compare(bound, changefeed->last) > 0;
    return beyond ? changefeed->last : bound;
}

enum wc_status
changefeed_apply(struct changefeed *changefeed, const struct string_list *partitions, bool *more,
                 struct wc_error *err)
{
    WC_TRY(changefeed_store(changefeed, err));
    if (partitions)
        WC_TRY(marks_load(changefeed, err));
    struct stamp bound = find_bound(changefeed, partitions);
    *more = stamp_compare(bound, changefeed->applied) > 0;
    if (*more) {
        struct page page = {0};
        enum wc_status status = hand_over_some(changefeed, bound, &page, err);
        wc_buf_free(&page.rows);
        WC_TRY(status);
        WC_TRY(feed_flush(changefeed->feed, err));
    } else if (changefeed->swept || !changefeed->applied.text[0]) {
        return WC_OK;
    }
    *more = stamp_compare(bound, changefeed->applied) > 0;
    return remove_applied(changefeed, !*more, err);
}

enum wc_status
changefeed_catch_up(struct changefeed *changefeed, struct wc_error *err)
{
    for (bool more = true; more && !feed_done(changefeed->feed);)
        WC_TRY(changefeed_apply(changefeed, NULL, &more, err));
    return WC_OK;
}
