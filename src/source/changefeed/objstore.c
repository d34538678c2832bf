/* The source that reads a changefeed's files. Its position is the name of the last one staged. */
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/signals.h"
#include "base/text.h"
#include "engine/changefeed/intake.h"
#include "engine/source_type.h"
#include "file.h"

enum { PAGE_NAMES = 1000, LONGEST_REST_MS = 500 };

struct objstore {
    struct source source;
    const struct settings *settings;
    struct store *store;
    struct staging *staging;
    struct changefeed *changefeed;
    struct feed *feed;
    struct wc_buf position;
    size_t unapplied; /* how many rows were read since the last applying */
};

static void
set_text(struct wc_buf *buf, const char *text)
{
    buf->len = 0;
    wc_buf_puts(buf, text);
}

static enum wc_status
fail_at(const struct objstore *objstore, const char *name, struct wc_error *err)
{
    return wc_context(err, "%s/%s", store_name(objstore->store), name);
}

/* Names sort by time only among those of one partition format. */
static enum wc_status
classify(const struct objstore *objstore, const char *name, struct file_name *out,
         struct wc_error *err)
{
    static const char *const formats[] = {"flat", "daily", "hourly"};
    const char *format = objstore->settings->changefeed.partition_format;
    if (file_name_parse(name, out, err) != WC_OK)
        return fail_at(objstore, name, err);
    bool known = out->folders < ARRAY_LEN(formats);
    if (out->kind == FILE_FOREIGN || (known && strcmp(formats[out->folders], format) == 0))
        return WC_OK;
    wc_fail(err, WC_FAILED,
            "it is not where --partition-format %s puts files; give the changefeed's "
            "partition_format, and the --storage-url that it alone writes to",
            format);
    return fail_at(objstore, name, err);
}

/* Replaces names with the next page, and moves after to its end. */
static enum wc_status
list_page(struct objstore *objstore, struct wc_buf *after, struct string_list *names,
          struct wc_error *err)
{
    string_list_free(names);
    *names = (struct string_list){0};
    WC_TRY(store_list(objstore->store, "", wc_buf_text(after), PAGE_NAMES, names, err));
    if (names->count > 0)
        set_text(after, names->items[names->count - 1]);
    return feed_idle(objstore->feed, err);
}

/* The last marker in the first page that has one, or with latest in all; empty if there is none. */
static enum wc_status
find_marker(struct objstore *objstore, bool latest, struct wc_buf *marker, struct wc_error *err)
{
    struct wc_buf after = {0};
    struct string_list names = {0};
    set_text(&after, wc_buf_text(&objstore->position));
    marker->len = 0;
    enum wc_status status;
    do {
        status = list_page(objstore, &after, &names, err);
        for (size_t i = 0; status == WC_OK && i < names.count; i++) {
            struct file_name name;
            status = classify(objstore, names.items[i], &name, err);
            if (name.kind == FILE_MARKER)
                set_text(marker, names.items[i]);
        }
    } while (status == WC_OK && names.count == PAGE_NAMES && (latest || marker->len == 0));
    string_list_free(&names);
    wc_buf_free(&after);
    return status;
}

static enum wc_status
take_envelope(void *changefeed, const struct envelope *envelope, struct wc_error *err)
{
    WC_TRY(changefeed_add(changefeed, "", NULL, envelope, err));
    return changefeed_spill(changefeed, err);
}

static enum wc_status
check_whole(const struct expander *expander, const struct file_reader *reader, struct wc_error *err)
{
    WC_TRY(expander_finish(expander, err));
    if (reader->lines == 0 && reader->partial.len == 0)
        return wc_fail(err, WC_CORRUPT, "it is empty, and a changefeed writes no empty file");
    return WC_OK;
}

/* Gives the target something to do while the next files are read. */
static enum wc_status
apply_some(struct objstore *objstore, struct wc_error *err)
{
    bool more;
    objstore->unapplied = 0;
    objstore->changefeed->expects_input = true;
    enum wc_status status = changefeed_apply(objstore->changefeed, NULL, &more, err);
    objstore->changefeed->expects_input = false;
    return status;
}

static enum wc_status
stage_file(struct objstore *objstore, const char *path, struct wc_error *err)
{
    struct file_name name;
    WC_TRY(classify(objstore, path, &name, err));
    if (name.kind == FILE_FOREIGN) {
        log_debug("%s is no changefeed's file", path);
        return WC_OK;
    }
    struct file_reader reader = {
        .name = &name,
        .longest_line = (size_t)objstore->settings->changefeed.max_message_size,
        .visit = take_envelope,
        .context = objstore->changefeed,
    };
    struct expander *expander = expander_new(name.packing, file_reader_push, &reader);
    enum wc_status status = store_get(objstore->store, path, expander_push, expander, err);
    if (status == WC_OK && check_whole(expander, &reader, err) != WC_OK)
        status = wc_remedy(err, "put the whole file in its place");
    expander_free(expander);
    status = file_reader_finish(&reader, status, err);
    if (status == WC_CORRUPT)
        return fail_at(objstore, path, err);
    WC_TRY(status);
    set_text(&objstore->position, path);
    changefeed_set_position(objstore->changefeed, "", path);
    objstore->unapplied += reader.envelopes;
    if ((name.kind == FILE_MARKER || !objstore->changefeed->immediate) &&
        objstore->unapplied >= (size_t)objstore->settings->changefeed.scan_size / 2)
        WC_TRY(apply_some(objstore, err));
    return feed_idle(objstore->feed, err);
}

/* Lists anew: only a listing that began after the marker was seen is sure to have all before it. */
static enum wc_status
stage_through(struct objstore *objstore, const char *marker, struct wc_error *err)
{
    struct wc_buf after = {0};
    struct string_list names = {0};
    set_text(&after, wc_buf_text(&objstore->position));
    enum wc_status status;
    do {
        status = list_page(objstore, &after, &names, err);
        for (size_t i = 0; status == WC_OK && i < names.count && !feed_done(objstore->feed) &&
                           strcmp(names.items[i], marker) <= 0;
             i++)
            status = stage_file(objstore, names.items[i], err);
    } while (status == WC_OK && names.count == PAGE_NAMES && !feed_done(objstore->feed) &&
             strcmp(wc_buf_text(&after), marker) < 0);
    string_list_free(&names);
    wc_buf_free(&after);
    return status;
}

static enum wc_status
rest(struct objstore *objstore, struct wc_error *err)
{
    int64_t end = clock_ms() + objstore->settings->changefeed.fetch_delay_ms;
    for (int64_t left; (left = end - clock_ms()) > 0;) {
        WC_TRY(feed_idle(objstore->feed, err));
        staging_idle(objstore->staging);
        if (!signals_sleep(WC_MIN(left, LONGEST_REST_MS)))
            break;
    }
    return WC_OK;
}

static enum wc_status
follow(struct objstore *objstore, struct wc_buf *goal, struct wc_buf *marker, struct wc_error *err)
{
    bool ends = objstore->settings->until;
    if (ends)
        WC_TRY(find_marker(objstore, true, goal, err));
    for (;;) {
        WC_TRY(changefeed_catch_up(objstore->changefeed, err));
        if (feed_done(objstore->feed) || changefeed_is_complete(objstore->changefeed) ||
            (ends && strcmp(wc_buf_text(&objstore->position), wc_buf_text(goal)) >= 0))
            return WC_OK;
        WC_TRY(find_marker(objstore, false, marker, err));
        if (marker->len > 0)
            WC_TRY(stage_through(objstore, wc_buf_text(marker), err));
        else if (ends)
            return wc_fail(
                err, WC_FAILED,
                "%s/%s was removed before it was read; keep files until they are applied",
                store_name(objstore->store), wc_buf_text(goal));
        else
            WC_TRY(rest(objstore, err));
    }
}

static enum wc_status
read_files(struct source *source, struct feed *feed, struct wc_error *err)
{
    struct objstore *objstore = (struct objstore *)source;
    const char *position;
    objstore->feed = feed;
    WC_TRY(changefeed_open(objstore->staging, feed, "files", NULL, &objstore->changefeed, err));
    WC_TRY(changefeed_claim(objstore->changefeed, err));
    WC_TRY(changefeed_position(objstore->changefeed, "", &position, err));
    set_text(&objstore->position, position);

    struct wc_buf goal = {0};
    struct wc_buf marker = {0};
    enum wc_status status = follow(objstore, &goal, &marker, err);
    wc_buf_free(&goal);
    wc_buf_free(&marker);
    return status;
}

static void
close_objstore(struct source *source)
{
    struct objstore *objstore = (struct objstore *)source;
    changefeed_close(objstore->changefeed);
    staging_close(objstore->staging);
    store_close(objstore->store);
    wc_buf_free(&objstore->position);
    free(objstore);
}

static enum wc_status
prepare(struct objstore *objstore, struct wc_error *err)
{
    const struct settings *settings = objstore->settings;
    if (settings->until && strcmp(settings->until, "now") != 0)
        return wc_fail(err, WC_USAGE, "objstore takes only --until now; see --max-timestamp");
    WC_TRY(store_open(settings->changefeed.storage_url, settings, &objstore->store, err));
    const char *name = store_name(objstore->store);
    if (has_prefix(name, "file://") && access(name + 7, F_OK) != 0)
        return wc_fail(err, WC_FAILED, "there is no directory %s; check --storage-url", name + 7);
    /* A long name is cut at its start, since its end is what tells changefeeds apart. */
    struct source_id *source_id = &objstore->source.source_id;
    size_t excess = strlen(name) - WC_MIN(strlen(name), (size_t)SOURCE_ID_SIZE - 1);
    snprintf(source_id->database, SOURCE_ID_SIZE, "%s", name + excess);
    snprintf(source_id->reader, SOURCE_ID_SIZE, "%s",
             settings->target_schema ? settings->target_schema : "public");
    return staging_open(settings, source_id, &objstore->staging, err);
}

static enum wc_status
open_source(const struct settings *settings, struct status *status, struct source **out,
            struct wc_error *err)
{
    (void)status;
    struct objstore *objstore = wc_alloc(sizeof *objstore);
    objstore->settings = settings;
    objstore->source =
        (struct source){.database_name = "", .read = read_files, .close = close_objstore};
    if (prepare(objstore, err) != WC_OK) {
        close_objstore(&objstore->source);
        return err->status;
    }
    *out = &objstore->source;
    return WC_OK;
}

const struct source_type objstore_source = {
    .traits = {.stages_changes = true, .is_anonymous = true},
    .open = open_source,
};
