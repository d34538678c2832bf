/* What run needs of this machine. No file is created to find out. */
#include <errno.h>
#include <libgen.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/output_path.h"
#include "engine/destination.h"
#include "engine/metrics.h"
#include "preflight.h"
#include "source/wal/segments/restore.h"
#include "source/wal/segments/segments.h"

/* 0, or the errno that making a file there would give. */
static int
write_obstacle(const char *directory)
{
    struct stat found;
    if (stat(directory, &found) != 0)
        return errno;
    if (!S_ISDIR(found.st_mode))
        return ENOTDIR;
    return eaccess(directory, W_OK | X_OK) == 0 ? 0 : errno;
}

static void
check_work_dir(struct checklist *list, const struct settings *settings)
{
    /* run makes what is missing, so the nearest directory that exists decides. */
    char *nearest = wc_strdup(settings->work_dir);
    int obstacle = 0;
    while ((obstacle = write_obstacle(nearest)) == ENOENT && strcmp(nearest, ".") != 0) {
        char *parent = wc_strdup(dirname(nearest));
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
check_writable(struct checklist *list, const char *name, const char *path)
{
    struct wc_error err;
    if (checklist_passes(list, name, output_path_check(path, &err), &err))
        checklist_add(list, name, CHECK_OK, "%s is writable", path);
}

static void
check_binding(struct checklist *list, const struct settings *settings, const struct node *node)
{
    struct format_choice choice;
    struct bound_output wanted;
    struct wc_error err;
    if (!*node->destination.path ||
        !checklist_passes(list, "destination", destination_choose_format(settings, &choice, &err),
                          &err))
        return;
    /* An output or target that cannot be reached fails a check of its own. */
    if (destination_name(settings, &choice, &wanted, &err) == WC_OK)
        checklist_passes(list, "destination",
                         destination_resume(settings, node->id, &node->destination, &wanted, &err),
                         &err);
}

/* The node itself may be what holds the port. */
static void
check_metrics_address(struct checklist *list, const char *address)
{
    struct wc_error err;
    enum wc_status status = metrics_check_address(address, &err);
    if (status == WC_OK)
        checklist_add(list, "metrics_addr", CHECK_OK, "%s is free", address);
    else if (status == WC_FAILED && list->node_runs)
        checklist_add(list, "metrics_addr", CHECK_WARNING, "%s, unless the running node holds it",
                      err.message);
    else
        checklist_passes(list, "metrics_addr", status, &err);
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

static void
check_restore_command(struct checklist *list, const struct settings *settings)
{
    struct wc_error err;
    if (checklist_passes(list, "restore_command", restore_check(settings, &err), &err))
        checklist_add(list, "restore_command", CHECK_OK,
                      "has %%f and %%p, and the work directory suits it; it was not run");
}

void
preflight_files(struct checklist *list, const struct connections *connections)
{
    const struct settings *settings = connections->settings;
    const struct node *node = connections_node(connections, settings->node);
    if (settings->wal_dirs.count > 0)
        check_wal_dirs(list, &settings->wal_dirs, connections->system_id);
    if (settings->restore_command)
        check_restore_command(list, settings);
    check_work_dir(list, settings);
    if (settings->output)
        check_writable(list, "output", settings->output);
    if (node)
        check_binding(list, settings, node);
    if (settings->log_destination && strcmp(settings->log_destination, "stderr") != 0)
        check_writable(list, "log", settings->log_destination);
    if (settings->metrics_addr)
        check_metrics_address(list, settings->metrics_addr);
}
