#include "output_path.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MOST_LINKS = 40 };

static const char *
remedy_for(int cause)
{
    switch (cause) {
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
        return "make room and run walcap again, which goes on from the saved progress";
    case EPIPE:
    case ECONNRESET:
        return "its reader has gone, and the next run goes on from the saved progress";
    case EBADF:
        return "redirect it, or give --output FILE";
    case EIO:
        return "check the disk and run walcap again, which goes on from the saved progress";
    default:
        return "check --output";
    }
}

enum wc_status
output_path_fail(struct wc_error *err, const char *verb, const char *name)
{
    int cause = errno;
    return wc_fail(err, WC_FAILED, "cannot %s %s: %s; %s", verb, name, strerror(cause),
                   remedy_for(cause));
}

bool
output_path_is_stdout(const char *path)
{
    return !path || strcmp(path, "-") == 0;
}

bool
output_path_is_stream(const char *path)
{
    struct stat found;
    return output_path_is_stdout(path) ||
           (stat(path, &found) == 0 && !S_ISREG(found.st_mode) && !S_ISDIR(found.st_mode));
}

/* Where a file made by that name would be. Links are followed even if they lead to nothing yet. */
static bool
resolve(const char *path, int links_left, char name[PATH_MAX])
{
    if (realpath(path, name))
        return true;
    const char *slash = strrchr(path, '/');
    const char *base = slash ? slash + 1 : path;
    if (errno != ENOENT || !*base || links_left == 0)
        return false;

    char *dir = wc_format("%.*s.", (int)(base - path), path);
    bool resolved = realpath(dir, name);
    free(dir);
    if (!resolved)
        return false;

    char target[PATH_MAX] = "";
    bool is_link = readlink(path, target, sizeof target - 1) > 0;
    const char *parent = target[0] == '/' || strcmp(name, "/") == 0 ? "" : name;
    char *joined = wc_format("%s/%s", parent, is_link ? target : base);
    errno = ENAMETOOLONG;
    resolved = is_link ? resolve(joined, links_left - 1, name)
                       : snprintf(name, PATH_MAX, "%s", joined) < PATH_MAX;
    free(joined);
    return resolved;
}

enum wc_status
output_path_name(const char *path, char name[PATH_MAX], struct wc_error *err)
{
    name[0] = 0;
    if (output_path_is_stream(path) || resolve(path, MOST_LINKS, name))
        return WC_OK;
    return output_path_fail(err, "write", path);
}

enum wc_status
output_path_check(const char *path, struct wc_error *err)
{
    if (output_path_is_stdout(path)) {
        int flags = fcntl(STDOUT_FILENO, F_GETFL);
        errno = EBADF;
        return flags >= 0 && (flags & O_ACCMODE) != O_RDONLY
                   ? WC_OK
                   : output_path_fail(err, "write", "stdout");
    }
    char name[PATH_MAX];
    WC_TRY(output_path_name(path, name, err));

    struct stat found;
    bool writable = false;
    if (stat(path, &found) != 0)
        writable = eaccess(dirname(name), W_OK | X_OK) == 0;
    else if (S_ISDIR(found.st_mode))
        errno = EISDIR;
    else
        writable = eaccess(path, S_ISREG(found.st_mode) ? R_OK | W_OK : W_OK) == 0;
    return writable ? WC_OK : output_path_fail(err, "write", path);
}
