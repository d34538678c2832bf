#include "restore.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"
#include "base/log.h"
#include "base/position.h"
#include "base/signals.h"
#include "restore_command.h"
#include "wal_file.h"

/* Until it is whole and checked, a file has a name that the reader does not look for. */
static const char INCOMING[] = "RECOVERYXLOG";

struct held_file {
    uint64_t lsn; /* 0 for a history file */
    char *path;   /* NULL for none */
};

struct missing_segment {
    uint64_t lsn;
    struct wc_error why;
};

struct restore {
    const char *text;
    const char *work_dir;
    char *dir;
    char *incoming;

    struct restore_command *command; /* NULL unless one runs */
    uint64_t wanted;                 /* the segment that is being fetched */
    size_t names_tried;
    struct wc_error first_refusal;

    /* The newest first. The end of an archive is told from a gap by asking for two segments. */
    struct held_file held[2];
    struct missing_segment missing[2];
    bool announced;
};

/* pgBackRest takes a relative %p to lie in a data directory. The caller frees the result. */
static char *
absolute_path(const char *path)
{
    char *current = *path == '/' ? NULL : getcwd(NULL, 0);
    char *absolute = current ? wc_format("%s/%s", current, path) : wc_strdup(path);
    free(current);
    return absolute;
}

/* Quoting would not do, as commands have %p both bare and within quotes of their own. */
static enum wc_status
check_plain(const char *path, struct wc_error *err)
{
    for (const unsigned char *at = (const unsigned char *)path; *at; at++)
        if (*at < 0x80 && !isalnum(*at) && !strchr("/._-+,:=@%", *at))
            return wc_fail(err, WC_FAILED,
                           "the work directory %s cannot be the %%p of --restore-command, as a "
                           "shell may misread its '%c'; choose a --work-dir without that",
                           path, *at);
    return WC_OK;
}

enum wc_status
restore_check(const struct settings *settings, struct wc_error *err)
{
    if (!settings->restore_command)
        return WC_OK;
    char *path = absolute_path(settings->work_dir);
    enum wc_status status = check_plain(path, err);
    free(path);
    return status;
}

struct restore *
restore_new(const char *command, const char *work_dir)
{
    struct restore *restore = wc_alloc(sizeof *restore);
    restore->text = command;
    restore->work_dir = work_dir;
    return restore;
}

void
restore_free(struct restore *restore)
{
    if (!restore)
        return;
    restore_command_free(restore->command);
    if (restore->dir) {
        file_empty_dir(restore->dir);
        rmdir(restore->dir);
    }
    for (size_t i = 0; i < ARRAY_LEN(restore->held); i++)
        free(restore->held[i].path);
    free(restore->incoming);
    free(restore->dir);
    free(restore);
}

char *
restore_dir(const struct restore *restore)
{
    return restore->dir;
}

static enum wc_status
make_dir(struct restore *restore, struct wc_error *err)
{
    char *parent = absolute_path(restore->work_dir);
    char *dir = wc_format("%s/restored-XXXXXX", parent);
    enum wc_status status = check_plain(parent, err);
    if (status == WC_OK && !(file_make_dirs(parent) && mkdtemp(dir)))
        status = wc_fail(err, WC_FAILED, "cannot write in %s: %s; choose another --work-dir",
                         parent, strerror(errno));
    if (status == WC_OK) {
        restore->dir = wc_strdup(dir);
        restore->incoming = wc_format("%s/%s", dir, INCOMING);
    }
    free(parent);
    free(dir);
    return status;
}

static void
end_command(struct restore *restore)
{
    restore_command_free(restore->command);
    restore->command = NULL;
}

/* Starts the command unless it runs, and gives the file's size once that has come. */
static enum wc_status
ask(struct restore *restore, const char *name, int64_t *size, struct wc_error *err)
{
    if (!restore->dir)
        WC_TRY(make_dir(restore, err));
    if (!restore->command) {
        if (restore->held[1].path)
            unlink(restore->held[1].path);
        free(restore->held[1].path);
        restore->held[1] = (struct held_file){0};
        unlink(restore->incoming);
        log_debug("asking --restore-command for %s", name);
        WC_TRY(
            restore_command_start(restore->text, name, restore->incoming, &restore->command, err));
    }
    enum wc_status status = restore_command_wait(restore->command, err);
    if (status != WC_AGAIN)
        end_command(restore);
    WC_TRY(status);

    struct stat file;
    if (stat(restore->incoming, &file) != 0 || !S_ISREG(file.st_mode))
        return wc_fail(err, WC_FAILED,
                       "--restore-command exited 0 for %s, but made no file; it must write to %%p, "
                       "and exit 1 for a file that the archive lacks",
                       name);
    *size = file.st_size;
    return WC_OK;
}

static enum wc_status
hold(struct restore *restore, const char *name, uint64_t lsn, struct wc_error *err)
{
    restore->held[1] = restore->held[0];
    restore->held[0] = (struct held_file){lsn, wc_format("%s/%s", restore->dir, name)};
    if (rename(restore->incoming, restore->held[0].path) == 0)
        return WC_OK;
    restore->held[0].lsn = 0;
    return wc_fail(err, WC_FAILED, "cannot rename %s: %s; choose another --work-dir",
                   restore->incoming, strerror(errno));
}

static enum wc_status
check_segment(const struct restore *restore, const struct wf_cluster *cluster, int64_t size,
              struct wc_error *err)
{
    if (size != cluster->segment_size)
        return wc_fail(err, WC_FAILED,
                       "it has %" PRId64 " bytes, and a segment has %" PRIu32
                       ", so it is truncated, still compressed, or of another cluster",
                       size, cluster->segment_size);
    struct wal_file *file;
    uint8_t header[WF_LONG_HEADER_SIZE] = {0};
    size_t got;
    WC_TRY(wal_file_open(restore->dir, INCOMING, "", &file, err));
    enum wc_status status = wal_file_read(file, 0, header, sizeof header, &got, err);
    wal_file_close(file);
    return status == WC_OK ? wf_page_check(cluster, header, restore->wanted, err) : status;
}

/*
 * The names that the segment may have, best first; NULL after the last. The newest timeline's file
 * has all of it. Until that is archived, an older one's has its start, and a promotion archives
 * that as .partial. The caller frees the result.
 */
static char *
nth_name(const struct timelines *history, uint64_t lsn, uint32_t segment_size, size_t n)
{
    uint32_t newest = timeline_of_segment(history, lsn, segment_size);
    for (size_t i = history->count; i-- > 0;) {
        const struct timeline *timeline = &history->items[i];
        if (timeline->id > newest || timeline->end <= lsn)
            continue;
        size_t names = timeline->id == newest ? 1 : 2;
        if (n < names)
            return wc_format("%s%s", segment_name(timeline->id, lsn, segment_size).text,
                             n ? ".partial" : "");
        n -= names;
    }
    return NULL;
}

static enum wc_status
fetch_segment(struct restore *restore, const struct wf_cluster *cluster, const char *name,
              struct wc_error *err)
{
    int64_t size = 0;
    WC_TRY(ask(restore, name, &size, err));
    if (check_segment(restore, cluster, size, err) != WC_OK) {
        err->status = WC_FAILED;
        wc_context(err, "the file that --restore-command gave for %s", name);
        return wc_remedy(err, "check that the command reads this cluster's archive and expands "
                              "its files, or put a sound copy in a directory given as --wal-dir");
    }
    if (!restore->announced)
        log_info("reading WAL through --restore-command, beginning with segment %s", name);
    restore->announced = true;
    return hold(restore, name, restore->wanted, err);
}

enum wc_status
restore_segment(struct restore *restore, const struct wf_cluster *cluster,
                const struct timelines *history, uint64_t lsn, struct wc_error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(restore->held); i++) {
        if (restore->held[i].path && restore->held[i].lsn == lsn)
            return WC_OK;
        if (restore->missing[i].why.status == WC_MISSING && restore->missing[i].lsn == lsn)
            return (*err = restore->missing[i].why).status;
    }
    if (!restore->command || restore->wanted != lsn) {
        end_command(restore);
        restore->wanted = lsn;
        restore->names_tried = 0;
    }

    for (char *name; (name = nth_name(history, lsn, cluster->segment_size, restore->names_tried));
         restore->names_tried++) {
        enum wc_status status = fetch_segment(restore, cluster, name, err);
        free(name);
        if (status != WC_MISSING)
            return status;
        if (restore->names_tried == 0)
            restore->first_refusal = *err;
    }
    restore->missing[1] = restore->missing[0];
    restore->missing[0] = (struct missing_segment){lsn, restore->first_refusal};
    return (*err = restore->first_refusal).status;
}

void
restore_forget_missing(struct restore *restore)
{
    memset(restore->missing, 0, sizeof restore->missing);
}

enum wc_status
restore_history(struct restore *restore, const char *name, struct wc_error *err)
{
    int64_t size = 0;
    enum wc_status status;
    while ((status = ask(restore, name, &size, err)) == WC_AGAIN)
        if (signals_stop_requested())
            return WC_STOPPED;
    WC_TRY(status);
    if (size == 0)
        return wc_fail(err, WC_FAILED,
                       "the file that --restore-command gave for %s is empty; the command must "
                       "exit 1 for a file that the archive lacks",
                       name);
    return hold(restore, name, 0, err);
}
