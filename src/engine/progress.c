#include "progress.h"

#include <inttypes.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/report.h"
#include "base/signals.h"
#include "metrics.h"

enum {
    TICK_MS = 200,
    BAR_WIDTH = 20,
    /* Two thresholds, so that the display does not flicker under steady load. */
    FAR_BEHIND = 4 << 20,
    CAUGHT_UP = 64 << 10,
};

struct progress {
    const struct status *status;
    bool bar;
    bool offline; /* decode: there may be no telling where the WAL ends */
    int64_t interval_ms;
    int stop_event;
    pthread_t thread;

    /* The present stretch of catching up, or of copying. */
    bool catching_up;
    bool copying;
    bool logged;
    int64_t started_ms;
    int64_t logged_ms;
    uint64_t first_lsn;
    uint64_t first_lag;
};

static bool
output_shares_terminal(const struct settings *settings)
{
    struct stat output;
    struct stat log;
    int failed = settings->output ? stat(settings->output, &output) : fstat(STDOUT_FILENO, &output);
    return !settings->target && !failed && fstat(STDERR_FILENO, &log) == 0 &&
           S_ISCHR(output.st_mode) && output.st_rdev == log.st_rdev;
}

static bool
may_draw_bar(const struct settings *settings)
{
    const char *terminal = getenv("TERM");
    return isatty(STDERR_FILENO) && !(terminal && strcmp(terminal, "dumb") == 0) &&
           !settings->log_destination && strcmp(settings->log_format, "text") == 0 &&
           !output_shares_terminal(settings);
}

/* A line that wrapped could not be erased. */
static void
pin_within_terminal(struct wc_buf *line)
{
    struct winsize size = {0};
    if (ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
        line->len = WC_MIN(line->len, size.ws_col - 1U);
    log_pin(wc_buf_text(line));
}

static void
put_share(struct wc_buf *line, const struct progress *progress, double share)
{
    if (progress->bar) {
        wc_buf_putc(line, '[');
        for (int i = 0; i < BAR_WIDTH; i++)
            wc_buf_putc(line, i < (int)(share * BAR_WIDTH) ? '#' : '.');
        wc_buf_puts(line, "] ");
    }
    wc_buf_printf(line, "%d%%, ", (int)(share * 100));
}

/* The rows expected are the planner's estimate, so the share stops short of the whole. */
static void
put_copy_figures(struct wc_buf *line, const struct progress *progress, double seconds)
{
    const struct status *status = progress->status;
    double rows = (double)status->copy_rows;
    double expected = (double)status->copy_rows_expected;
    put_share(line, progress, WC_MIN(rows / WC_MAX(expected, 1), 0.99));
    wc_buf_printf(line, "%" PRIu64 " of %" PRIu64 " tables, %.0f rows, %.0f/s", status->copy_tables,
                  status->copy_tables_expected, rows, rows / seconds);
    if (rows > 0 && expected > rows)
        wc_buf_printf(line, ", %s left", report_time((expected - rows) / rows * seconds).text);
}

static void
put_figures(struct wc_buf *line, const struct progress *progress, uint64_t lag, double seconds)
{
    uint64_t read_lsn = progress->status->read_lsn;
    double read = (double)(read_lsn - WC_MIN(read_lsn, progress->first_lsn));
    if (lag == 0) {
        wc_buf_printf(line, "%s read, %s/s", report_size(read).text,
                      report_size(read / seconds).text);
        return;
    }

    put_share(line, progress, read / (read + (double)lag));
    wc_buf_printf(line, "%s behind, %s/s, ", report_size((double)lag).text,
                  report_size(read / seconds).text);

    /* The source goes on writing, so what counts is how fast the gap closes. */
    double gain = ((double)progress->first_lag - (double)lag) / seconds;
    if (gain > 0)
        wc_buf_printf(line, "%s left", report_time((double)lag / gain).text);
    else
        wc_buf_puts(line, "not gaining");
}

static void
end_stretch(struct progress *progress, int64_t now)
{
    log_pin(NULL);
    if (progress->logged && !progress->copying &&
        (progress->offline || progress->status->connected))
        log_info("caught up after %s",
                 report_time((double)(now - progress->started_ms) / 1000).text);
    progress->catching_up = progress->logged = false;
}

static void
tick(struct progress *progress)
{
    const struct status *status = progress->status;
    int64_t now = clock_ms();
    uint64_t lag = progress->offline || status->connected ? metrics_lag_bytes(status) : 0;
    bool endless = progress->offline && status->read_lsn && !status->source_lsn;

    if (!progress->catching_up) {
        progress->copying = status->copying;
        progress->catching_up = progress->copying || endless || lag >= FAR_BEHIND;
        progress->started_ms = progress->logged_ms = now;
        progress->first_lsn = status->read_lsn;
        progress->first_lag = lag;
        return;
    }
    if (progress->copying != status->copying ||
        (!progress->copying && !endless && lag < CAUGHT_UP)) {
        end_stretch(progress, now);
        return;
    }

    struct wc_buf line = {0};
    double seconds = (double)WC_MAX(now - progress->started_ms, 1) / 1000;
    if (progress->copying)
        put_copy_figures(&line, progress, seconds);
    else
        put_figures(&line, progress, lag, seconds);
    if (progress->bar) {
        pin_within_terminal(&line);
    } else if (now - progress->logged_ms >= progress->interval_ms) {
        log_info("%s: %s",
                 progress->copying   ? "copying"
                 : progress->offline ? "decoding"
                                     : "catching up",
                 wc_buf_text(&line));
        progress->logged = true;
        progress->logged_ms = now;
    }
    wc_buf_free(&line);
}

static void *
follow(void *context)
{
    struct progress *progress = context;
    struct pollfd stop = {.fd = progress->stop_event, .events = POLLIN};
    while (poll(&stop, 1, TICK_MS) <= 0)
        tick(progress);
    log_pin(NULL);
    return NULL;
}

static void
progress_free(struct progress *progress)
{
    close(progress->stop_event);
    free(progress);
}

enum wc_status
progress_start(const struct settings *settings, const struct status *status, struct progress **out,
               struct wc_error *err)
{
    *out = NULL;
    if (settings->progress_interval_ms == 0)
        return WC_OK;

    struct progress *progress = wc_alloc(sizeof *progress);
    *progress = (struct progress){
        .status = status,
        .bar = may_draw_bar(settings),
        .offline = settings->catalog != NULL,
        .interval_ms = settings->progress_interval_ms,
        .stop_event = signals_event_new(),
    };
    if (signals_start_thread(&progress->thread, follow, progress, err) != WC_OK) {
        progress_free(progress);
        return err->status;
    }
    *out = progress;
    return WC_OK;
}

void
progress_stop(struct progress *progress)
{
    if (!progress)
        return;
    eventfd_write(progress->stop_event, 1);
    pthread_join(progress->thread, NULL);
    progress_free(progress);
}
