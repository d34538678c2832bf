/* Stdout, a pipe or a device: what was written cannot be read back, so a crash may repeat it. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "internal.h"
#include "walcap/files.h"
#include "walcap/log.h"
#include "walcap/signals.h"

enum { READER_POLL_MS = 50 };

struct stream_sink {
    struct sink sink;
    char *name;
    int fd;
    mode_t type;
    int sync_errno;
};

/* A stop request does not end a write: half a transaction would have to come again. */
static enum wc_status
stream_write(struct sink *sink, struct wc_bytes bytes, struct wc_error *err)
{
    struct stream_sink *stream = (struct stream_sink *)sink;
    return file_write_all(stream->fd, bytes) ? WC_OK : sink_fail(err, "write", stream->name);
}

static void
stream_mark(struct sink *sink, struct destination *out)
{
    (void)sink;
    out->offset = -1;
    out->check = 0;
}

static bool
reader_left_output_unread(int pipe)
{
    struct pollfd watch = {.fd = pipe};
    int unread = 0;
    return poll(&watch, 1, 0) > 0 && ioctl(pipe, FIONREAD, &unread) == 0 && unread > 0;
}

static enum wc_status
stream_sync(struct sink *sink, struct wc_error *err)
{
    struct stream_sink *stream = (struct stream_sink *)sink;
    if (S_ISREG(stream->type) && !stream->sync_errno && fdatasync(stream->fd) != 0)
        stream->sync_errno = errno;
    if (S_ISFIFO(stream->type) && reader_left_output_unread(stream->fd))
        stream->sync_errno = EPIPE;
    errno = stream->sync_errno;
    return errno ? sink_fail(err, "write", stream->name) : WC_OK;
}

static enum wc_status
nothing_to_do(struct sink *sink, struct wc_error *err)
{
    (void)sink;
    (void)err;
    return WC_OK;
}

static void
stream_close(struct sink *sink)
{
    struct stream_sink *stream = (struct stream_sink *)sink;
    if (stream->fd != STDOUT_FILENO)
        close(stream->fd);
    free(stream->name);
    free(stream);
}

/* A blocking open of a named pipe would sleep through a stop request. */
static int
open_once_read(const char *path)
{
    for (bool told = false;; told = true) {
        int fd = open(path, O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
        struct stat found;
        if (fd >= 0 || errno != ENXIO || stat(path, &found) != 0 || !S_ISFIFO(found.st_mode))
            return fd;
        if (!told)
            log_info("waiting for a reader of %s", path);
        if (!signals_sleep(READER_POLL_MS)) {
            errno = EPIPE;
            return -1;
        }
    }
}

enum wc_status
stream_sink_open(const char *path, struct sink **out, struct wc_error *err)
{
    const char *name = path ? path : "stdout";
    int fd = path ? open_once_read(path) : STDOUT_FILENO;
    struct stat found;
    if (fd < 0 || fstat(fd, &found) != 0)
        return sink_fail(err, "write", name);

    struct stream_sink *stream = wc_alloc(sizeof *stream);
    *stream = (struct stream_sink){
        .sink = {.write = stream_write,
                 .mark = stream_mark,
                 .sync = stream_sync,
                 .settle = nothing_to_do,
                 .reopen = nothing_to_do,
                 .close = stream_close},
        .name = wc_strdup(name),
        .fd = fd,
        .type = found.st_mode,
    };
    *out = &stream->sink;
    return WC_OK;
}
