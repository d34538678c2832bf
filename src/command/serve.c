/* What the commands that deliver share: the metrics and the progress display. */
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/signals.h"
#include "commands.h"
#include "engine/metrics.h"
#include "engine/progress.h"
#include "engine/source_type.h"

/* A service whose section names no output would otherwise pass its changes off as delivered. */
static enum wc_status
refuse_journal(const struct settings *settings, struct wc_error *err)
{
    const char *journal = getenv("JOURNAL_STREAM");
    struct stat output;
    if (!journal || settings->output || settings->target || settings->peek ||
        fstat(STDOUT_FILENO, &output) != 0)
        return WC_OK;

    char identity[48];
    snprintf(identity, sizeof identity, "%ju:%ju", (uintmax_t)output.st_dev,
             (uintmax_t)output.st_ino);
    if (strcmp(identity, journal) != 0)
        return WC_OK;
    return wc_fail(err, WC_USAGE,
                   "stdout is systemd's journal, which drops lines under load; set output = FILE "
                   "in the config file, or pass --output - if that is meant");
}

/* Whoever gave the command an end takes exit 0 to mean that all up to there is delivered. */
static enum wc_status
fail_if_cut_short(const struct settings *settings, struct wc_error *err)
{
    bool has_an_end = settings->until || settings->changefeed.max_timestamp || settings->catalog;
    if (!has_an_end || !signals_stop_requested())
        return WC_OK;
    return wc_fail(err, WC_FAILED,
                   "stopped by a signal before the end that was asked for; run the command again "
                   "for the rest");
}

enum wc_status
command_serve(const struct settings *settings, struct wc_error *err)
{
    const struct command *command = settings->command;
    struct status status = {.node = settings->node};
    struct metrics *metrics = NULL;
    struct progress *progress = NULL;

    enum wc_status result = command->source ? refuse_journal(settings, err) : WC_OK;
    if (result == WC_OK)
        result = metrics_start(settings, &status, &metrics, err);
    if (result == WC_OK)
        result = progress_start(settings, &status, &progress, err);
    if (result == WC_OK)
        result = command->serve ? command->serve(settings, &status, err)
                                : source_follow(settings, &status, command->source, err);
    if (result == WC_OK)
        result = fail_if_cut_short(settings, err);

    progress_stop(progress);
    metrics_stop(metrics);
    status_release(&status);
    return result;
}
