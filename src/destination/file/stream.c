/*
 * Stdout, a pipe, a socket or a device: what was written cannot be read back, so a crash may repeat
 * it. What still lies in a pipe or socket is lost with it, and so does not count as delivered.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/files.h"
#include "base/log.h"
#include "base/signals.h"
#include "internal.h"

enum { READER_POLL_MS = 50, QUIET_MS = 10000 };

struct stream_sink {
    struct sink sink;
    char *name;
    int fd;
    mode_t type;
    int sync_errno;
    bool within_line;

    /* Bytes so far. offered is ahead of written during a write, and after one that failed. */
    _Atomic int64_t offered;
    _Atomic int64_t written;
    _Atomic int64_t marked;
    int64_t taken;      /* the last mark that the reader is known to have passed; -1 at first, since
                           what was written before a reconnect may be unread too */
    int64_t awaited_ms; /* since when it has been waited for; else 0 */
    bool told;
};

/* A stop request does not end a write: half a transaction would have to come again. */
static enum wc_status
stream_write(struct sink *sink, struct wc_bytes bytes, struct wc_error *err)
{
    struct stream_sink *stream = (struct stream_sink *)sink;
    stream->offered += (int64_t)bytes.len;
    if (!file_write_all(stream->fd, bytes))
        return output_path_fail(err, "write", stream->name);
    stream->written += (int64_t)bytes.len;
    if (bytes.len > 0)
        stream->within_line = bytes.ptr[bytes.len - 1] != '\n';
    return WC_OK;
}

static void
stream_mark(struct sink *sink, struct bound_output *out)
{
    struct stream_sink *stream = (struct stream_sink *)sink;
    stream->marked = stream->written;
    out->offset = -1;
    out->check = 0;
}

/* Whether it is settled: the reader has taken all up to the mark, or sync_errno says why not. */
static bool
look_at_reader(struct stream_sink *stream)
{
    int64_t marked = stream->marked;
    bool is_socket = S_ISSOCK(stream->type);
    if (stream->sync_errno || marked == stream->taken || (!is_socket && !S_ISFIFO(stream->type)))
        return true;

    /* Read in this order, a write in between can only make the reader seem further behind. */
    struct pollfd before = {.fd = stream->fd};
    struct pollfd after = before;
    poll(&before, 1, 0);
    int64_t written = stream->written;
    int unread = 0;
    if (ioctl(stream->fd, is_socket ? SIOCOUTQ : FIONREAD, &unread) != 0)
        unread = 0; /* a kind of socket that cannot tell */
    poll(&after, 1, 0);

    /*
     * A socket that is closed with bytes unread drops them and reports an error, once: a write may
     * have got that report instead.
     */
    bool dropped = is_socket && ((after.revents & POLLERR) ||
                                 ((after.revents & POLLHUP) && stream->offered != written));
    if (!dropped && written - unread >= marked) {
        stream->taken = marked;
        return true;
    }
    if (dropped || before.revents)
        stream->sync_errno = EPIPE;
    return stream->sync_errno != 0;
}

static bool
stream_awaits_reader(struct sink *sink, int64_t patience_ms)
{
    struct stream_sink *stream = (struct stream_sink *)sink;
    int64_t started = clock_ms();
    for (int pause_ms = 1; !look_at_reader(stream);
         pause_ms = WC_MIN(2 * pause_ms, READER_POLL_MS)) {
        int64_t now = clock_ms();
        if (stream->awaited_ms == 0)
            stream->awaited_ms = now;
        if (!stream->told && now - stream->awaited_ms >= QUIET_MS) {
            log_info("waiting for the reader of %s to take what was written", stream->name);
            stream->told = true;
        }
        if (now - started >= patience_ms)
            return true;
        poll(NULL, 0, pause_ms);
    }
    stream->awaited_ms = 0;
    return false;
}

static enum wc_status
stream_sync(struct sink *sink, struct wc_error *err)
{
    struct stream_sink *stream = (struct stream_sink *)sink;
    if (S_ISREG(stream->type) && !stream->sync_errno && fdatasync(stream->fd) != 0)
        stream->sync_errno = errno;
    stream_awaits_reader(sink, INT64_MAX);
    errno = stream->sync_errno;
    return errno ? output_path_fail(err, "write", stream->name) : WC_OK;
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
    /* The transaction will come again, and must then start a line. */
    if (stream->within_line && stream->offered == stream->written &&
        !file_write_all(stream->fd, wc_bytes_of("\n")))
        log_debug("cannot end the last line of %s: %s", stream->name, strerror(errno));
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
        return output_path_fail(err, "write", name);

    struct stream_sink *stream = wc_alloc(sizeof *stream);
    *stream = (struct stream_sink){
        .sink = {.write = stream_write,
                 .mark = stream_mark,
                 .sync = stream_sync,
                 .awaits_reader = stream_awaits_reader,
                 .settle = nothing_to_do,
                 .reopen = nothing_to_do,
                 .close = stream_close},
        .taken = -1,
        .name = wc_strdup(name),
        .fd = fd,
        .type = found.st_mode,
    };
    *out = &stream->sink;
    return WC_OK;
}
