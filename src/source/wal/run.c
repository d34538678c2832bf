#include "run.h"

#include <stdlib.h>
#include <strings.h>

#include "base/log.h"
#include "base/position.h"
#include "engine/destination.h"

enum { LARGEST_SEGMENT = 1 << 30, SMALLEST_SEGMENT = 1 << 20 };

/* With a segment size of 0, takes what would be a position under some size. */
static enum wc_status
read_position(const char *flag, const char *text, uint32_t segment_size, uint64_t *lsn,
              struct wc_error *err)
{
    if (segment_size && position_parse(text, segment_size, lsn))
        return WC_OK;
    uint64_t unused;
    for (uint32_t size = SMALLEST_SEGMENT; !segment_size && size <= LARGEST_SEGMENT; size *= 2)
        if (position_parse(text, size, &unused))
            return WC_OK;
    return wc_fail(err, WC_USAGE,
                   "%s '%s' is not a position; give an LSN such as 0/16B3748, or 'SEGMENT, OFFSET' "
                   "as bus_push_capture shows it",
                   flag, text);
}

enum wc_status
run_read_positions(struct run *run, uint32_t segment_size, struct wc_error *err)
{
    const struct settings *settings = run->settings;
    if (settings->until && !run->until_now)
        WC_TRY(read_position("--until", settings->until, segment_size, &run->until, err));
    if (settings->from)
        WC_TRY(read_position("--from", settings->from, segment_size, &run->delivered, err));
    for (size_t i = 0; i < settings->skip_lsns.count; i++)
        WC_TRY(read_position("--skip-lsn", settings->skip_lsns.items[i], segment_size,
                             &run->skips[i].lsn, err));
    return WC_OK;
}

enum wc_status
run_start(struct run *run, const struct settings *settings, struct status *status,
          struct wc_error *err)
{
    *run = (struct run){
        .settings = settings,
        .status = status,
        .skips = wc_alloc((settings->skip_lsns.count + 1) * sizeof *run->skips),
        .until = UINT64_MAX,
        .until_now = settings->until && strcasecmp(settings->until, "now") == 0,
    };
    if (run->until_now && settings->catalog)
        return wc_fail(err, WC_USAGE,
                       "--until now needs a server; leave it out to decode all the WAL");
    WC_TRY(destination_choose_format(settings, &run->choice, err));
    run->choice.can_reload =
        !settings->catalog && !settings->peek && !run->choice.format->follows_plugin;
    if (settings->peek &&
        (settings->target || settings->copy.snapshot || settings->copy.recopy.count))
        return wc_fail(err, WC_USAGE,
                       "--peek prints changes, and writes and copies nothing; leave out --target, "
                       "--snapshot and --recopy");
    return run_read_positions(run, 0, err);
}

void
run_finish(struct run *run)
{
    for (size_t i = 0; i < run->settings->skip_lsns.count; i++)
        if (!run->skips[i].met && run->skips[i].lsn > run->began_at &&
            run->skips[i].lsn <= run->status->read_lsn)
            log_warning(
                "--skip-lsn %s is not where a commit ends, so nothing was skipped; give the "
                "lsn that the error or the output shows",
                run->settings->skip_lsns.items[i]);
    free(run->skips);
}
