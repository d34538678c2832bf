/*
 * Applies rows on arrival. Until its time is resolved, the latest version of each key is
 * remembered, so that a late repeat cannot undo it. That is stored first: the rows of a run that
 * dies before applying them come again, and pass because they are no older.
 *
 * A version is the start of a place, so a row wins over a delete of the same time. Both come when
 * the row moves to another region, which the target's key lacks.
 */
#include <assert.h>
#include <stdlib.h>
#include <uthash.h>

#include "intake.h"

struct version {
    const char *digest;
    char stored[VERSION_LEN + 1];
    char latest[VERSION_LEN + 1];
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
        if (strncmp(place, version->latest, VERSION_LEN) > 0)
            memcpy(version->latest, place, VERSION_LEN);
    }
    return versions;
}

static enum wc_status
take_version(void *versions, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    struct version *version = find(versions, (const char *)row[0].bytes.ptr);
    if (version)
        memcpy(version->stored, row[1].bytes.ptr, WC_MIN(row[1].bytes.len, (size_t)VERSION_LEN));
    return WC_OK;
}

static enum wc_status
load(struct changefeed *changefeed, struct version *versions, struct wc_error *err)
{
    const char **digests = (const char **)wc_alloc(HASH_COUNT(versions) * sizeof *digests);
    size_t count = 0;
    for (const struct version *version = versions; version; version = version->hh.next)
        digests[count++] = version->digest;
    enum wc_status status = versions_table_read(changefeed->staging, changefeed->id, digests, count,
                                                take_version, versions, err);
    free((void *)digests);
    return status;
}

static enum wc_status
save(struct changefeed *changefeed, const struct version *versions, struct wc_error *err)
{
    struct text_pair *newer = wc_alloc(HASH_COUNT(versions) * sizeof *newer);
    size_t count = 0;
    for (const struct version *version = versions; version; version = version->hh.next)
        if (strcmp(version->latest, version->stored) > 0)
            newer[count++] = (struct text_pair){version->digest, version->latest};
    enum wc_status status =
        versions_table_write(changefeed->staging, changefeed->id, newer, count, err);
    free(newer);
    return status;
}

static enum wc_status
apply_latest(struct changefeed *changefeed, struct version *versions, struct wc_error *err)
{
    WC_TRY(staging_connect(changefeed->staging, err));
    WC_TRY(load(changefeed, versions, err));
    WC_TRY(save(changefeed, versions, err));
    changefeed_begin(changefeed, stamp_from(versions->latest));
    for (struct fields rows = {wc_buf_bytes(&changefeed->pending), false}; fields_remain(&rows);) {
        struct placed row = placed_take(&rows);
        const struct version *version = find(versions, row.place + DIGEST_AT);
        assert(version);
        if (strncmp(row.place, version->latest, VERSION_LEN) == 0 &&
            strcmp(version->latest, version->stored) >= 0)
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
