#include "log.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "json_writer.h"
#include "printable.h"
#include "signals.h"

#define ERASE_LINE "\r\033[K"

static const struct {
    const char *name;
    const char *severity;
} levels[] = {
    [LOG_ERROR] = {"error", "ERROR"}, [LOG_WARNING] = {"warning", "WARNING"},
    [LOG_INFO] = {"info", "INFO"},    [LOG_DEBUG] = {"debug", "DEBUG"},
    [LOG_TRACE] = {"trace", "DEBUG"},
};

static struct log_config config = {.level = LOG_INFO, .node = -1};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static int destination = STDERR_FILENO;
static unsigned hangups_seen;
static char pinned[256];

static void
put_time(struct wc_buf *line, struct timespec now)
{
    struct tm utc;
    char seconds[32];
    strftime(seconds, sizeof seconds, "%FT%T", gmtime_r(&now.tv_sec, &utc));
    wc_buf_printf(line, "%s.%03ldZ", seconds, now.tv_nsec / 1000000);
}

static void
put_line(struct wc_buf *line, enum log_level level, const char *message)
{
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);

    if (config.format == LOG_TEXT) {
        if (config.timestamps)
            put_time(line, now);
        wc_buf_printf(line, "%s %s: ", config.timestamps ? "" : "walcap:", levels[level].name);
        printable_put_line(line, message);
        wc_buf_putc(line, '\n');
        return;
    }

    wc_buf_putc(line, '{');
    if (config.format == LOG_JSON) {
        json_key(line, "time");
        wc_buf_putc(line, '"');
        put_time(line, now);
        wc_buf_putc(line, '"');
        json_string(line, "level", levels[level].name);
    } else {
        json_open(line, "timestamp", '{');
        json_integer(line, "seconds", now.tv_sec);
        json_integer(line, "nanos", now.tv_nsec);
        json_close(line, '}');
        json_string(line, "severity", levels[level].severity);
    }
    if (config.node >= 0)
        json_integer(line, "node", config.node);
    json_string(line, "message", message);
    wc_buf_puts(line, "}\n");
}

static bool
write_all(int file, struct wc_bytes bytes)
{
    while (bytes.len > 0) {
        ssize_t written = write(file, bytes.ptr, bytes.len);
        if (written < 0 && errno != EINTR)
            return false;
        bytes = wc_bytes_after(bytes, (size_t)WC_MAX(written, 0));
    }
    return true;
}

/* One write a line, so that processes which share a file do not mix their lines. */
static void
emit(int file, enum log_level level, const char *message)
{
    struct wc_buf line = {0};
    if (*pinned)
        wc_buf_puts(&line, ERASE_LINE);
    put_line(&line, level, message);
    wc_buf_puts(&line, pinned);
    if (!write_all(file, wc_buf_bytes(&line)) && file != STDERR_FILENO)
        write_all(STDERR_FILENO, wc_buf_bytes(&line));
    wc_buf_free(&line);
}

static enum wc_status
open_destination(const char *path, struct wc_error *err)
{
    hangups_seen = signals_hangups();
    int file = open(path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0)
        return wc_fail(err, WC_FAILED, "cannot open the log %s: %s; see --log-destination", path,
                       strerror(errno));
    if (destination != STDERR_FILENO)
        close(destination);
    destination = file;
    return WC_OK;
}

enum wc_status
log_configure(const struct log_config *wanted, struct wc_error *err)
{
    config = *wanted;
    return config.path ? open_destination(config.path, err) : WC_OK;
}

void
log_close(void)
{
    if (destination != STDERR_FILENO)
        close(destination);
    destination = STDERR_FILENO;
    config.path = NULL;
}

void
log_write(enum log_level level, const char *format, ...)
{
    if (level > config.level)
        return;
    int saved_errno = errno;
    char message[4096];
    va_list args;
    va_start(args, format);
    vsnprintf(message, sizeof message, format, args);
    va_end(args);
    log_whole(level, message);
    errno = saved_errno;
}

void
log_whole(enum log_level level, const char *message)
{
    if (level > config.level)
        return;
    struct wc_error err;
    pthread_mutex_lock(&lock);
    if (config.path && hangups_seen != signals_hangups() &&
        open_destination(config.path, &err) != WC_OK)
        emit(destination, LOG_WARNING, err.message);
    emit(destination, level, message);
    pthread_mutex_unlock(&lock);
}

void
log_fatal(const char *message)
{
    log_error("%s", message);
    pthread_mutex_lock(&lock);
    if (destination != STDERR_FILENO)
        emit(STDERR_FILENO, LOG_ERROR, message);
    pthread_mutex_unlock(&lock);
}

void
log_pin(const char *text)
{
    char redraw[sizeof ERASE_LINE + sizeof pinned];
    pthread_mutex_lock(&lock);
    if (text || *pinned) {
        snprintf(pinned, sizeof pinned, "%s", text ? text : "");
        snprintf(redraw, sizeof redraw, ERASE_LINE "%s", pinned);
        write_all(STDERR_FILENO, wc_bytes_of(redraw));
    }
    pthread_mutex_unlock(&lock);
}
