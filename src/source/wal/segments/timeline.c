/* A history file has a line for each ancestor: its id, the LSN where it was left, and a reason. */
#include "timeline.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/position.h"
#include "restore.h"
#include "wal_file.h"

enum { MAX_HISTORY_SIZE = 1 << 20 };

static void
append(struct timelines *history, uint32_t id, uint64_t end)
{
    history->items = wc_realloc(history->items, (history->count + 1) * sizeof *history->items);
    history->items[history->count++] = (struct timeline){id, end};
}

static bool
append_line(struct timelines *history, char *line, uint32_t newest)
{
    static const char BLANKS[] = " \t\r";
    char *rest = NULL;
    const char *id_text = strtok_r(line, BLANKS, &rest);
    if (!id_text || *id_text == '#')
        return true;

    char *after_id;
    unsigned long id = strtoul(id_text, &after_id, 10);
    uint32_t previous = history->count ? history->items[history->count - 1].id : 0;
    const char *end_text = strtok_r(NULL, BLANKS, &rest);
    uint64_t end;
    if (*after_id || id <= previous || id >= newest || !end_text || !lsn_parse(end_text, &end))
        return false;

    /* Recovery to an earlier point cuts the ancestors short as well. */
    for (size_t i = 0; i < history->count; i++)
        history->items[i].end = WC_MIN(history->items[i].end, end);
    append(history, (uint32_t)id, end);
    return true;
}

enum wc_status
timelines_parse(const char *text, uint32_t timeline, struct timelines *out, struct wc_error *err)
{
    struct timelines history = {0};
    char *lines = wc_strdup(text);
    char *rest = lines;
    bool sound = true;
    int number = 0;
    for (char *line; sound && (line = strsep(&rest, "\n")); number++)
        sound = append_line(&history, line, timeline);
    free(lines);
    if (!sound) {
        timelines_release(&history);
        return wc_fail(err, WC_CORRUPT,
                       "line %d of the history of timeline %" PRIu32
                       " is not an ancestor and its last position",
                       number, timeline);
    }
    append(&history, timeline, UINT64_MAX);
    *out = history;
    return WC_OK;
}

enum wc_status
timelines_fetch(struct pg *replication, uint32_t timeline, struct timelines *out,
                struct wc_error *err)
{
    if (timeline == 1)
        return timelines_parse("", timeline, out, err);

    char command[40];
    snprintf(command, sizeof command, "TIMELINE_HISTORY %" PRIu32, timeline);
    PGresult *row;
    enum wc_status status = pg_query(replication, command, NULL, &row, err);
    /* pg_resetwal and some restores leave none. PostgreSQL then takes it to have no ancestors. */
    if (status != WC_OK && strcmp(replication->sqlstate, "58P01") == 0)
        return timelines_parse("", timeline, out, err);
    WC_TRY(status);
    const char *text = PQgetvalue(row, 0, 1);
    status = timelines_parse(text ? text : "", timeline, out, err);
    PQclear(row);
    return status;
}

static enum wc_status
read_history(const char *dir, const char *name, uint32_t timeline, struct timelines *out,
             struct wc_error *err)
{
    struct wal_file *file;
    WC_TRY(wal_file_open(dir, name, "", &file, err));
    char *text = wc_alloc(MAX_HISTORY_SIZE + 1);
    size_t len;
    enum wc_status status = wal_file_read(file, 0, (uint8_t *)text, MAX_HISTORY_SIZE, &len, err);
    if (status == WC_OK)
        status = timelines_parse(text, timeline, out, err);
    if (status == WC_CORRUPT) {
        wc_context(err, "%s", wal_file_path(file));
        wc_remedy(err, "put a sound copy of the file in its place");
    }
    free(text);
    wal_file_close(file);
    return status;
}

struct search {
    uint32_t timeline;
    uint64_t lsn;
    struct timelines best;
};

static enum wc_status
consider_history(void *context, const char *dir, const char *name, struct wc_error *err)
{
    static const char EXTENSION[] = ".history";
    struct search *search = context;
    if (strspn(name, "0123456789ABCDEF") != 8 || strstr(name, EXTENSION) != name + 8 ||
        !wal_file_is_suffix(name + 8 + strlen(EXTENSION), WAL_FILE_WHOLE_SUFFIXES))
        return WC_CONTINUE;
    uint32_t id = (uint32_t)strtoul(name, NULL, 16);
    if (id < timeline_newest(&search->best))
        return WC_CONTINUE;

    struct timelines history = {0};
    WC_TRY(read_history(dir, name, id, &history, err));
    uint64_t end = timeline_end(&history, search->timeline);
    if (end != 0 && end >= search->lsn) {
        timelines_release(&search->best);
        search->best = history;
    } else {
        timelines_release(&history);
    }
    return WC_CONTINUE;
}

enum wc_status
timelines_find(const struct string_list *dirs, uint32_t timeline, uint64_t lsn,
               struct timelines *out, struct wc_error *err)
{
    struct search search = {.timeline = timeline, .lsn = lsn};
    append(&search.best, timeline, UINT64_MAX);
    enum wc_status status = wal_dirs_walk(dirs, consider_history, &search, err);
    if (status != WC_CONTINUE) {
        timelines_release(&search.best);
        return status;
    }
    *out = search.best;
    return WC_OK;
}

/* As PostgreSQL does, it asks for one later timeline after another until one is missing. */
enum wc_status
timelines_restore(const struct settings *settings, uint32_t timeline, uint64_t lsn,
                  struct timelines *history, struct wc_error *err)
{
    if (!settings->restore_command)
        return WC_OK;
    struct restore *restore = restore_new(settings->restore_command, settings->work_dir);
    struct search search = {timeline, lsn, *history};
    uint32_t known = timeline_newest(history);
    enum wc_status status = WC_CONTINUE;
    for (uint32_t id = WC_MAX(known, 2); status == WC_CONTINUE; id++) {
        char name[32];
        snprintf(name, sizeof name, "%08" PRIX32 ".history", id);
        status = restore_history(restore, name, err);
        if (status == WC_OK)
            status = consider_history(&search, restore_dir(restore), name, err);
        else if (status == WC_MISSING && id == known)
            status = WC_CONTINUE;
    }
    restore_free(restore);
    *history = search.best;
    if (status == WC_MISSING)
        log_info("taking timeline %" PRIu32 " to be the newest: %s", timeline_newest(history),
                 err->message);
    return status == WC_MISSING ? WC_OK : status;
}

void
timelines_release(struct timelines *history)
{
    free(history->items);
    *history = (struct timelines){0};
}

uint32_t
timeline_newest(const struct timelines *history)
{
    return history->items[history->count - 1].id;
}

uint32_t
timeline_at(const struct timelines *history, uint64_t lsn)
{
    for (size_t i = 0; i < history->count; i++)
        if (lsn < history->items[i].end)
            return history->items[i].id;
    return timeline_newest(history);
}

uint32_t
timeline_of_segment(const struct timelines *history, uint64_t lsn, uint32_t segment_size)
{
    return timeline_at(history, lsn | (segment_size - 1));
}

uint64_t
timeline_end(const struct timelines *history, uint32_t timeline)
{
    for (size_t i = 0; i < history->count; i++)
        if (history->items[i].id == timeline)
            return history->items[i].end;
    return 0;
}
