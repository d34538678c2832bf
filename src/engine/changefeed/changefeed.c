/* Opens and claims a changefeed, and checks that staging and target still belong together. */
#include <inttypes.h>
#include <openssl/sha.h>
#include <stdlib.h>

#include "intake.h"

#define FORMAT_VERSION "1"

static enum wc_status
create_tables(struct staging *staging, struct wc_error *err)
{
    if (staging->has_tables)
        return WC_OK;
    const char *key = staging->dialect->key_text_type;
    const char *text = staging->dialect->long_text_type;
    const char *by_bytes = clause_or_none(staging->dialect->byte_order);
    WC_TRY(
        staging_create(staging, MARKS_TABLE,
                       wc_format("feed bigint NOT NULL, nodeid bigint NOT NULL, name %s NOT NULL, "
                                 "value %s NOT NULL, PRIMARY KEY (feed, name)",
                                 key, text),
                       err));
    WC_TRY(staging_create(staging, STAGED_TABLE,
                          wc_format("feed bigint NOT NULL, place %s%s NOT NULL, table_name %s NOT "
                                    "NULL, row_key %s NOT NULL, row_after %s NOT NULL, "
                                    "PRIMARY KEY (feed, place)",
                                    key, by_bytes, text, text, text),
                          err));
    WC_TRY(staging_create(staging, VERSIONS_TABLE,
                          wc_format("feed bigint NOT NULL, digest %s%s NOT NULL, updated %s%s NOT "
                                    "NULL, PRIMARY KEY (feed, digest)",
                                    key, by_bytes, key, by_bytes),
                          err));
    staging->has_tables = true;
    return WC_OK;
}

enum wc_status
changefeed_list(struct staging *staging, struct string_list *names, struct wc_error *err)
{
    WC_TRY(create_tables(staging, err));
    WC_TRY(staging_connect(staging, err));
    wc_buf_printf(staging_statement(staging, "SELECT value FROM", MARKS_TABLE),
                  "WHERE nodeid = %" PRId64 " AND name = 'name'", staging->node);
    return staging_list(staging, names, err);
}

static enum wc_status
read_limit(const char *flag, const char *text, struct stamp *out, struct wc_error *err)
{
    if (text && !stamp_parse(wc_bytes_of(text), out))
        return wc_fail(err, WC_USAGE,
                       "--%s must be a timestamp such as 1701102296662969433.0000000000", flag);
    return WC_OK;
}

/*
 * With and without --immediate, different stored rows keep a repeat from undoing a later change,
 * and each mode ignores those of the other.
 */
static enum wc_status
check_mode(struct changefeed *changefeed, struct wc_error *err)
{
    struct staging *staging = changefeed->staging;
    struct wc_buf *sql = staging_statement(staging, "SELECT 1 FROM",
                                           changefeed->immediate ? STAGED_TABLE : VERSIONS_TABLE);
    wc_buf_puts(sql, "WHERE feed IN (SELECT feed FROM ");
    dialect_put_table(staging->dialect, staging->schema, MARKS_TABLE, sql);
    wc_buf_printf(sql, " WHERE nodeid = %" PRId64 ") LIMIT 1", staging->node);
    struct string_list found = {0};
    enum wc_status status = staging_list(staging, &found, err);
    if (status == WC_OK && found.count > 0)
        status = wc_fail(err, WC_FAILED,
                         "node %" PRId64 " has unresolved rows from a run %s --immediate; run it "
                         "that way until the source is quiet and they are resolved",
                         staging->node, changefeed->immediate ? "without" : "with");
    string_list_free(&found);
    return status;
}

static enum wc_status
prepare(struct changefeed *changefeed, struct wc_error *err)
{
    const struct changefeed_settings *settings = &changefeed->staging->settings->changefeed;
    changefeed->immediate = settings->immediate;
    WC_TRY(read_limit("min-timestamp", settings->min_timestamp, &changefeed->least, err));
    WC_TRY(read_limit("max-timestamp", settings->max_timestamp, &changefeed->last, err));
    changefeed->has_last = settings->max_timestamp;
    if (changefeed->has_last && changefeed->immediate)
        return wc_fail(err, WC_USAGE,
                       "--max-timestamp keeps later rows in staging, which --immediate does "
                       "without; give one of the two");
    if (changefeed->has_last)
        changefeed->last = stamp_before(changefeed->last);

    WC_TRY(create_tables(changefeed->staging, err));
    WC_TRY(marks_load(changefeed, err));
    const char *format = mark_get(changefeed, "format", "");
    if (*format && strcmp(format, FORMAT_VERSION) != 0)
        return wc_fail(err, WC_FAILED,
                       MARKS_TABLE " is of format '%s', and this walcap reads " FORMAT_VERSION
                                   "; run the version of walcap that wrote it",
                       format);
    WC_TRY(check_mode(changefeed, err));
    mark_set(changefeed, "format", "", FORMAT_VERSION);
    mark_set(changefeed, "name", "", changefeed->name);
    return marks_save(changefeed, err);
}

static int64_t
id_of(int64_t node, const char *name)
{
    char *both = wc_format("%" PRId64 " %s", node, name);
    uint8_t digest[SHA256_DIGEST_LENGTH];
    SHA256((const uint8_t *)both, strlen(both), digest);
    free(both);
    return (int64_t)(wc_load_u64(digest) >> 1);
}

enum wc_status
changefeed_open(struct staging *staging, struct feed *feed, const char *name, const char *schema,
                struct changefeed **out, struct wc_error *err)
{
    struct changefeed *changefeed = wc_alloc(sizeof *changefeed);
    *changefeed = (struct changefeed){
        .staging = staging,
        .feed = feed,
        .tables = tables_new(staging->settings, staging->target, feed, schema ? schema : "public"),
        .name = wc_strdup(name),
        .id = id_of(staging->node, name),
    };
    if (prepare(changefeed, err) != WC_OK) {
        changefeed_close(changefeed);
        return err->status;
    }
    *out = changefeed;
    return WC_OK;
}

void
changefeed_close(struct changefeed *changefeed)
{
    if (!changefeed)
        return;
    tables_free(changefeed->tables);
    marks_free(changefeed);
    wc_buf_free(&changefeed->pending);
    wc_buf_free(&changefeed->scratch);
    free(changefeed->name);
    free(changefeed);
}

static enum wc_status
check_pairing(struct changefeed *changefeed, const char *target, struct wc_error *err)
{
    int64_t node = changefeed->staging->node;
    const char *paired = mark_get(changefeed, "target", "");
    bool has_position = changefeed->applied.text[0];
    if (has_position && !*paired)
        return wc_fail(err, WC_FAILED,
                       "the target has node %" PRId64 " at %s, but the staging schema does not "
                       "know it, so acknowledged rows may be elsewhere; give the --staging-conn "
                       "and --staging-schema that it ran with",
                       node, changefeed->applied.text);
    /* A target that has the position is the same one, under whatever name. */
    if (!has_position && *paired && strcmp(paired, target) != 0)
        return wc_fail(err, WC_FAILED,
                       "the staged rows of node %" PRId64 " are for %s; give each target a --node "
                       "or a --staging-schema of its own",
                       node, paired);
    if (stamp_compare(changefeed->applied, changefeed->removed) < 0)
        return wc_fail(err, WC_FAILED,
                       "the target has lost changes: node %" PRId64 " had applied all up to %s; "
                       "restore it, or send the changefeed again to another --node",
                       node, changefeed->removed.text);
    return WC_OK;
}

enum wc_status
changefeed_claim(struct changefeed *changefeed, struct wc_error *err)
{
    const char *cursor;
    WC_TRY(feed_claim(changefeed->feed, changefeed->name, &cursor, err));
    if (*cursor && !stamp_parse(wc_bytes_of(cursor), &changefeed->applied))
        return wc_fail(err, WC_FAILED,
                       "the position of node %" PRId64 " is '%.100s', which is no changefeed's; "
                       "give this source a --node of its own",
                       changefeed->staging->node, cursor);
    WC_TRY(marks_load(changefeed, err));
    changefeed->removed = stamp_from(mark_get(changefeed, "removed", ""));
    changefeed->swept = false;
    char *target = db_name(changefeed->staging->target);
    enum wc_status status = check_pairing(changefeed, target, err);
    if (status == WC_OK)
        mark_set(changefeed, "target", "", target);
    free(target);
    return status == WC_OK ? changefeed_store(changefeed, err) : status;
}

void
changefeed_set_position(struct changefeed *changefeed, const char *partition, const char *position)
{
    mark_set(changefeed, "position", partition, position);
}

enum wc_status
changefeed_position(struct changefeed *changefeed, const char *partition, const char **position,
                    struct wc_error *err)
{
    WC_TRY(marks_load(changefeed, err));
    *position = mark_get(changefeed, "position", partition);
    return WC_OK;
}

bool
changefeed_is_complete(const struct changefeed *changefeed)
{
    return changefeed->has_last && stamp_compare(changefeed->applied, changefeed->last) >= 0;
}
