/*
 * Applies rows on arrival. Until its time is resolved, the latest version of each key is
 * remembered, so that a late repeat cannot undo it. That is stored first: the rows of a run that
 * dies before applying them come again, and pass because they are no older.
 */
#include <inttypes.h>
#include <stdlib.h>
#include <uthash.h>

#include "intake.h"

/* Below what MySQL's planner will still look up by index. */
enum { KEYS_AT_ONCE = 2000 };

struct version {
    const char *digest;
    struct stamp stored;
    struct stamp latest;
    UT_hash_handle hh;
};

static struct version *
find(struct version *versions, const char *digest)
{
    struct version *found;
    HASH_FIND_STR(versions, digest, found);
    return found;
}

static struct version *
gather(const struct changefeed *changefeed)
{
    struct version *versions = NULL;
    for (struct fields rows = {wc_buf_bytes(&changefeed->pending), false}; fields_remain(&rows);) {
        const char *place = placed_take(&rows).place;
        struct version *version = find(versions, place + DIGEST_AT);
        if (!version) {
            version = wc_alloc(sizeof *version);
            version->digest = place + DIGEST_AT;
            HASH_ADD_KEYPTR(hh, versions, version->digest, DIGEST_LEN, version);
        }
        if (stamp_compare(stamp_from(place), version->latest) > 0)
            version->latest = stamp_from(place);
    }
    return versions;
}

static enum wc_status
take_version(void *versions, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    struct version *version = find(versions, (const char *)row[0].bytes.ptr);
    if (version)
        version->stored = stamp_from((const char *)row[1].bytes.ptr);
    return WC_OK;
}

static enum wc_status
load(struct changefeed *changefeed, struct version *versions, struct wc_error *err)
{
    struct staging *staging = changefeed->staging;
    for (const struct version *next = versions; next;) {
        struct wc_buf *sql =
            staging_statement(staging, "SELECT digest, updated FROM", VERSIONS_TABLE);
        wc_buf_printf(sql, "WHERE feed = %" PRId64 " AND digest IN (", changefeed->id);
        for (int count = 0; next && count < KEYS_AT_ONCE; count++, next = next->hh.next) {
            wc_buf_put(sql, ",", count > 0);
            staging_put(staging, wc_bytes_of(next->digest));
        }
        wc_buf_putc(sql, ')');
        WC_TRY(staging_query(staging, take_version, versions, err));
    }
    return WC_OK;
}

static const struct version *
skip_stored(const struct version *version)
{
    while (version && stamp_compare(version->latest, version->stored) <= 0)
        version = version->hh.next;
    return version;
}

static enum wc_status
save(struct changefeed *changefeed, const struct version *versions, struct wc_error *err)
{
    struct staging *staging = changefeed->staging;
    for (const struct version *next = skip_stored(versions); next;) {
        struct wc_buf *sql = staging_statement(staging, "INSERT INTO", VERSIONS_TABLE);
        const char *before = "(feed, digest, updated) VALUES (";
        for (; next && sql->len < STATEMENT_SIZE; next = skip_stored(next->hh.next)) {
            wc_buf_puts(sql, before);
            wc_buf_put_int(sql, changefeed->id);
            wc_buf_putc(sql, ',');
            staging_put(staging, wc_bytes_of(next->digest));
            wc_buf_putc(sql, ',');
            staging_put(staging, wc_bytes_of(next->latest.text));
            wc_buf_putc(sql, ')');
            before = ",(";
        }
        staging_put_conflict(staging, "feed, digest", "updated");
        WC_TRY(staging_run(staging, err));
    }
    return WC_OK;
}

static enum wc_status
apply_latest(struct changefeed *changefeed, struct version *versions, struct wc_error *err)
{
    WC_TRY(staging_connect(changefeed->staging, err));
    WC_TRY(load(changefeed, versions, err));
    WC_TRY(save(changefeed, versions, err));
    changefeed_begin(changefeed, versions->latest);
    for (struct fields rows = {wc_buf_bytes(&changefeed->pending), false}; fields_remain(&rows);) {
        struct placed row = placed_take(&rows);
        const struct version *version = find(versions, row.place + DIGEST_AT);
        if (stamp_compare(stamp_from(row.place), version->latest) == 0 &&
            stamp_compare(version->latest, version->stored) >= 0)
            WC_TRY(changefeed_hand_over(changefeed, &row, err));
    }
    const char *cursor = changefeed->applied.text[0] ? changefeed->applied.text : "0.0";
    WC_TRY(feed_commit(changefeed->feed, changefeed->name, cursor, err));
    return feed_flush(changefeed->feed, err);
}

enum wc_status
immediate_apply(struct changefeed *changefeed, struct wc_error *err)
{
    struct version *versions = gather(changefeed);
    enum wc_status status = versions ? apply_latest(changefeed, versions, err) : WC_OK;
    struct version *version = versions;
    HASH_CLEAR(hh, versions);
    for (struct version *next; version; version = next) {
        next = version->hh.next;
        free(version);
    }
    changefeed->pending.len = 0;
    return status;
}
