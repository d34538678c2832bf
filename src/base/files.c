#include "files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <libgen.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool
file_sync_name(const char *path)
{
    char *real = realpath(path, NULL);
    int dir = real ? open(dirname(real), O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    /* Nothing more can be done where a directory may not be read, or cannot be synced at all. */
    bool synced = (dir >= 0 && fsync(dir) == 0) || errno == EACCES || errno == EINVAL;
    int cause = errno;
    if (dir >= 0)
        close(dir);
    free(real);
    errno = cause;
    return synced;
}

bool
file_make_dirs(const char *path)
{
    char *copy = wc_format("%s/", path);
    bool made = true;
    for (char *slash = copy; made && (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        made = mkdir(copy, 0700) == 0 || errno == EEXIST;
        *slash = '/';
    }
    free(copy);
    return made;
}

static int
remove_entry(const char *path, const struct stat *file, int kind, struct FTW *place)
{
    (void)file;
    (void)kind;
    if (place->level > 0)
        remove(path);
    return 0;
}

void
file_empty_dir(const char *path)
{
    enum { MOST_OPEN_DIRS = 8 };
    /* The dot is for a path that is itself a link. */
    char *inside = wc_format("%s/.", path);
    nftw(inside, remove_entry, MOST_OPEN_DIRS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
    free(inside);
}

bool
file_write_all(int fd, struct wc_bytes bytes)
{
    while (bytes.len > 0) {
        ssize_t written = write(fd, bytes.ptr, bytes.len);
        if (written >= 0)
            bytes = wc_bytes_after(bytes, (size_t)written);
        else if (errno == EAGAIN)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            return false;
    }
    return true;
}

void
shell_word_put(struct wc_buf *out, const char *text)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./";
    if (*text && !text[strspn(text, plain)]) {
        wc_buf_puts(out, text);
        return;
    }
    wc_buf_putc(out, '\'');
    for (; *text; text++) {
        if (*text == '\'')
            wc_buf_puts(out, "'\\'");
        wc_buf_putc(out, *text);
    }
    wc_buf_putc(out, '\'');
}
