/* walcap decode: a catalog file and archived WAL, without a server. */
#include "commands.h"
#include "engine/destination.h"
#include "engine/rules/check.h"
#include "run.h"
#include "source/wal/segments/restore.h"
#include "survey.h"

static enum wc_status
check_catalog(const struct settings *settings, const struct saved *saved,
              const struct wf_version **version, struct wc_error *err)
{
    struct catalog *catalog;
    WC_TRY(catalog_load(wc_buf_bytes(&saved->catalog), &catalog, err));
    *version = catalog_facts(catalog)->version;
    enum wc_status status = rules_check_catalog(settings, catalog, err);
    catalog_free(catalog);
    return status;
}

static enum wc_status
decode(struct run *run, struct saved *saved, struct timelines *history, struct wc_error *err)
{
    const struct settings *settings = run->settings;
    const struct node *node = &saved->node;
    struct segments_config wal = {.history = history,
                                  .dirs = &settings->wal_dirs,
                                  .restore_command = settings->restore_command,
                                  .work_dir = settings->work_dir};
    if (settings->wal_dirs.count == 0 && !settings->restore_command)
        return wc_fail(err, WC_USAGE, "decode needs --wal-dir DIR or --restore-command COMMAND");
    WC_TRY(restore_check(settings, err));
    WC_TRY(catalog_file_read(settings->catalog, saved, err));
    wal.cluster = (struct wf_cluster){NULL, node->system_id, node->segment_size};
    WC_TRY(check_catalog(settings, saved, &wal.cluster.version, err));
    WC_TRY(run_read_positions(run, node->segment_size, err));
    if (settings->from && run->delivered < node->position)
        return wc_fail(err, WC_FAILED,
                       "--from %s is before " LSN_FMT ", where the catalog file starts; use an "
                       "older one, or leave out --from",
                       settings->from, LSN_ARGS(node->position));
    WC_TRY(segments_check_dirs(&settings->wal_dirs, node->system_id, err));
    WC_TRY(timelines_find(&settings->wal_dirs, node->timeline, node->position, history, err));
    WC_TRY(timelines_restore(settings, node->timeline, node->position, history, err));
    WC_TRY(survey_saved(saved, settings, err));
    run->began_at = node->position;
    run->choice.database = node->database;

    struct sink *sink;
    struct bound_output at_end = {.offset = -1};
    struct destination_config config = {
        .settings = settings, .status = run->status, .choice = &run->choice, .resume = &at_end};
    WC_TRY(destination_open(&config, &sink, err));
    struct segments *segments = segments_new(&wal);
    enum wc_status status =
        capture(&(struct capture_config){run, NULL, segments, history, settings->work_dir, saved,
                                         sink, false, NULL},
                err);
    segments_free(segments);
    sink->close(sink);
    return status;
}

enum wc_status
capture_decode(const struct settings *settings, struct status *status, struct wc_error *err)
{
    struct run run;
    struct saved saved = {0};
    struct timelines history = {0};
    enum wc_status result = run_start(&run, settings, status, err);
    if (result == WC_OK)
        result = decode(&run, &saved, &history, err);
    run_finish(&run);
    timelines_release(&history);
    wc_buf_free(&saved.catalog);
    return result == WC_STOPPED ? WC_OK : result;
}
