/* What run needs of this machine's directories. Nothing is created to find out. */
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "checklist.h"
#include "walcap/segments.h"

/* The caller frees it. */
static char *
parent_of(const char *path)
{
    char *copy = wc_strdup(path);
    char *parent = wc_strdup(dirname(copy));
    free(copy);
    return parent;
}

/* 0, or the errno that writing there would give. */
static int
write_obstacle(const char *path, bool directory)
{
    struct stat found;
    if (stat(path, &found) != 0)
        return errno;
    if (directory != S_ISDIR(found.st_mode))
        return directory ? ENOTDIR : EISDIR;
    return access(path, directory ? W_OK | X_OK : W_OK) == 0 ? 0 : errno;
}

static void
check_work_dir(struct checklist *list, const struct settings *settings)
{
    /* run makes what is missing, so the nearest directory that exists decides. */
    char *nearest = wc_strdup(settings->work_dir);
    int obstacle = 0;
    while ((obstacle = write_obstacle(nearest, true)) == ENOENT && strcmp(nearest, ".") != 0) {
        char *parent = parent_of(nearest);
        free(nearest);
        nearest = parent;
    }

    struct statvfs disk;
    double room =
        statvfs(nearest, &disk) == 0 ? (double)disk.f_bavail * (double)disk.f_frsize : NAN;
    if (obstacle)
        checklist_add(list, "work_dir", CHECK_FAILED,
                      "cannot write in %s: %s; give this user that directory, or choose another "
                      "--work-dir",
                      nearest, strerror(obstacle));
    else if (room < (double)settings->spool_size)
        checklist_add(list, "work_dir", CHECK_WARNING,
                      "%s has %s free, and the spool may take %s; free some, lower --spool-size, "
                      "or choose another --work-dir",
                      settings->work_dir, report_size(room).text,
                      report_size((double)settings->spool_size).text);
    else
        checklist_add(list, "work_dir", CHECK_OK, "%s is writable, with %s free",
                      settings->work_dir, report_size(room).text);
    free(nearest);
}

static void
check_output(struct checklist *list, const char *path)
{
    int obstacle = write_obstacle(path, false);
    if (obstacle == ENOENT) {
        char *parent = parent_of(path);
        obstacle = write_obstacle(parent, true);
        free(parent);
    }
    if (obstacle)
        checklist_add(list, "output", CHECK_FAILED,
                      "cannot write %s: %s; make its directory writable for this user, or choose "
                      "another --output",
                      path, strerror(obstacle));
    else
        checklist_add(list, "output", CHECK_OK, "%s is writable", path);
}

static void
check_wal_dirs(struct checklist *list, const struct string_list *dirs, uint64_t system_id)
{
    struct wc_error err;
    if (system_id == 0)
        checklist_add(list, "wal_dir", CHECK_WARNING,
                      "not checked, as the source's cluster is not known; fix the above first");
    else if (checklist_passes(list, "wal_dir", segments_check_dirs(dirs, system_id, &err), &err))
        checklist_add(list, "wal_dir", CHECK_OK, "readable, and with no other cluster's WAL");
}

void
preflight_files(struct checklist *list, const struct settings *settings, uint64_t system_id)
{
    if (settings->wal_dirs.count > 0)
        check_wal_dirs(list, &settings->wal_dirs, system_id);
    check_work_dir(list, settings);
    if (settings->output && strcmp(settings->output, "-") != 0)
        check_output(list, settings->output);
}
