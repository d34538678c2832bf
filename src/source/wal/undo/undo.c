/* walcap undo: reads the WAL twice, first to work the catalog back, and then for the rows. */
#include <errno.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/position.h"
#include "base/signals.h"
#include "engine/patterns.h"
#include "internal.h"
#include "source/wal/commands.h"
#include "walfmt/value.h"

enum { WAIT_MS = 100 };

static const char *
earlier_wal(const struct undo *undo)
{
    return undo->settings.restore_command
               ? "--restore-command gave no earlier WAL"
               : "for earlier WAL give pg_wal or an archive as --wal-dir, or --restore-command";
}

enum wc_status
undo_read(struct undo *undo, uint64_t from, uint64_t until, record_fn visit, void *context,
          struct wc_error *err)
{
    struct segments *segments = undo->link.segments;
    segments_seek(segments, from);
    for (uint64_t at = from; at < until;) {
        struct wf_record record;
        if (signals_stop_requested())
            return wc_fail(err, WC_FAILED, "stopped by a signal");
        enum wc_status status = segments_next(segments, &record, err);
        if ((status == WC_AGAIN && segments_passed(segments, until)) ||
            (status == WC_OK && record.end > until))
            break;
        if (status == WC_AGAIN) {
            signals_wait(WAIT_MS);
            continue;
        }
        WC_TRY(status);
        WC_TRY(visit(context, &record, err));
        at = record.end;
    }
    return WC_OK;
}

bool
choice_has_xid(const struct choice *choice, uint32_t xid)
{
    for (size_t i = 0; i < choice->xid_count; i++)
        if (choice->xids[i] == xid)
            return true;
    return choice->xid_count == 0;
}

/* The server reads a time, and by its own clock, which the commits go by. */
static enum wc_status
read_bound(struct link *link, const char *flag, const char *text, struct bound *out,
           struct wc_error *err)
{
#define MICROSECONDS(time) "SELECT (extract(epoch FROM " time " - '2000-01-01Z') * 1e6)::int8"
    if (!text || strcasecmp(text, "now") == 0 ||
        position_parse(text, link->server.segment_size, &out->lsn))
        return WC_OK;
    size_t digits = strspn(text, "0123456789");
    char value[32];
    if (digits > 0 && text[digits] &&
        pg_query_value(&link->source,
                       text[digits] == '-' ? MICROSECONDS("$1::timestamptz")
                                           : MICROSECONDS("now() - $1::interval"),
                       PG_PARAMS(text), value, sizeof value, err) == WC_OK) {
        out->time = WC_MAX(strtoll(value, NULL, 10), 1);
        return WC_OK;
    }
    return wc_fail(err, WC_USAGE,
                   "%s '%s' is neither a time nor a position; give one such as 1h, "
                   "2026-01-31T09:30:00+01:00 or 0/16B3748",
                   flag, text);
}

static enum wc_status
read_xids(const struct string_list *texts, struct choice *choice, struct wc_error *err)
{
    choice->xids = wc_alloc((texts->count + 1) * sizeof *choice->xids);
    for (size_t i = 0; i < texts->count; i++) {
        const char *text = texts->items[i];
        if (!*text || text[strspn(text, "0123456789")])
            return wc_fail(err, WC_USAGE, "--xid '%s' is not a number; see walcap undo --list",
                           text);
        /* The WAL has the lower half of what txid_current gives. */
        choice->xids[choice->xid_count++] = (uint32_t)strtoull(text, NULL, 10);
    }
    return WC_OK;
}

static enum wc_status
read_present(struct undo *undo, struct wc_error *err)
{
    struct link *link = &undo->link;
    struct wc_buf entries = {0};
    WC_TRY(pg_query(&link->source, "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY", NULL, NULL,
                    err));
    WC_TRY(catalog_snapshot(&link->source, &link->server, CATALOG_WHOLE, &undo->present, err));
    WC_TRY(pg_query(&link->source, "ROLLBACK", NULL, NULL, err));
    WC_TRY(link_now(link, &undo->end, err));
    undo->end = lsn_before_page_header(undo->end, link->server.segment_size);
    catalog_save(undo->present, &entries);
    enum wc_status status = catalog_load(wc_buf_bytes(&entries), &undo->catalog, err);
    wc_buf_free(&entries);
    return status;
}

static bool
check_whole(struct undo *undo, uint32_t xid)
{
    uint32_t first_whole = undo->history.first_whole;
    if (first_whole != 0 && !wf_xid_precedes(xid, first_whole))
        return true;
    if (undo->problems.count < MOST_PROBLEMS)
        note_once(&undo->problems,
                  wc_format("transaction %u may have begun in WAL that is gone; %s", xid,
                            earlier_wal(undo)));
    return false;
}

/* The reading of the rows. */
struct replay {
    struct snapshot_filter filter;
    struct undo *undo;
    struct decoder *decoder;
};

static bool
withholds(struct snapshot_filter *filter, const struct table *table,
          const struct transaction *transaction)
{
    struct undo *undo = ((struct replay *)filter)->undo;
    if (table->shape.is_view || !choice_has_xid(&undo->choice, transaction->xid))
        return true;
    return !check_whole(undo, transaction->xid);
}

static bool
is_in_catalog(void *context, const struct wf_xact *xact, const struct wf_record *record)
{
    (void)xact;
    return record->end <= ((struct replay *)context)->undo->history.catalog_known;
}

/* There is no earlier WAL to look for a page in. */
static enum wc_status
decode(void *context, const struct wf_record *record, struct wc_error *err)
{
    struct decoder *decoder = ((struct replay *)context)->decoder;
    struct decoder_findings *findings = decoder_findings(decoder);
    findings->pages_are_gone = true;
    findings->endings.len = 0;
    return decoder_feed(decoder, record, err);
}

static enum wc_status
decode_chosen(struct undo *undo, struct decoder_config config, struct wc_error *err)
{
    struct replay replay = {{UINT64_MAX, withholds}, .undo = undo};
    config.filter = &replay.filter;
    config.in_snapshot = is_in_catalog;
    config.context = &replay;
    WC_TRY(shadow_start(undo->catalog, &undo->link.source, &config.shadow, err));
    replay.decoder = decoder_new(&config);
    enum wc_status status =
        undo_read(undo, undo->history.start, undo->history.last_chosen, decode, &replay, err);
    if (status == WC_OK)
        status = pipeline_drain(config.pipeline, err);
    pipeline_stop(config.pipeline);
    decoder_free(replay.decoder);
    shadow_free(config.shadow);
    return status;
}

static void
note_pattern(void *undo, const char *problem, bool is_mistake)
{
    (void)is_mistake;
    string_list_add(&((struct undo *)undo)->problems, problem);
}

static void
check_patterns(struct undo *undo, const struct encoding *encoding)
{
    struct table_names names = {0};
    table_names_add_catalog(&names, undo->catalog, encoding);
    table_names_add_catalog(&names, undo->present, encoding);
    selection_find_unmatched(&undo->settings, &names, NULL, note_pattern, undo);
    table_names_free(&names);
}

static enum wc_status
read_rows(struct undo *undo, struct undo_output *output, struct wc_error *err)
{
    const struct settings *settings = &undo->settings;
    const struct encoding *encoding;
    WC_TRY(encoding_find(catalog_facts(undo->present)->encoding, NULL, &encoding, err));
    check_patterns(undo, encoding);
    struct undo_format format = {
        undo_statements, undo->present,
        shapes_new(
            &(struct shapes_config){undo->present, settings, encoding, .stand_in = STAND_IN_INDEX}),
        settings->undo.list};
    struct pipeline_config pipeline = {
        .codec = &wal_codec,
        .choice = {.format = &format.format},
        .printer = shapes_printer(undo->present, settings),
        .encoding = encoding,
        .sink = &output->sink,
        .status = undo->link.status,
        .jobs = (size_t)settings->jobs,
    };
    struct decoder_config config = {
        .catalog = undo->catalog,
        .settings = settings,
        .spill_dir = undo->link.work_dir,
        .choice = &pipeline.choice,
        .encoding = encoding,
        .history = &undo->link.history,
        .status = undo->link.status,
        .delivered = undo->history.first_chosen - 1,
    };
    enum wc_status status = pipeline_start(&pipeline, &config.pipeline, err);
    if (status == WC_OK)
        status = decode_chosen(undo, config, err);
    shapes_free(format.shapes);
    return status;
}

static void
note_gaps(struct undo *undo)
{
    const struct history *history = &undo->history;
    const struct choice *choice = &undo->choice;
    struct wc_buf time = {0};
    if (history->first_time != 0)
        wf_rfc3339_print(history->first_time, &time);
    char *start = wc_format(LSN_FMT "%s%s", LSN_ARGS(history->start),
                            time.len ? ", whose first commit is at " : "", wc_buf_text(&time));
    if (!history->covers_range && choice->xid_count == 0 &&
        (choice->since.lsn || choice->since.time))
        note_once(&undo->problems,
                  wc_format("the WAL is gone before %s; %s", start, earlier_wal(undo)));
    for (size_t i = 0; i < choice->xid_count; i++)
        if (!history->is_found[i])
            note_once(&undo->problems,
                      wc_format("transaction %u has no commit in the range, in the WAL from %s; %s",
                                choice->xids[i], start, earlier_wal(undo)));
    if (history->first_with_rows != 0 && history->first_with_rows <= history->catalog_known)
        note_once(&undo->problems,
                  wc_format("the commits up to " LSN_FMT " cannot be read, as a catalog was "
                            "rewritten there, or its rows are known only from WAL that is gone",
                            LSN_ARGS(history->catalog_known)));
    /* If all its rows are in WAL that is gone, nothing else names it. */
    if (history->first_chosen != 0 && history->start > undo->link.server.segment_size)
        check_whole(undo, history->oldest_chosen);
    free(start);
    wc_buf_free(&time);
}

static enum wc_status
report(struct undo *undo, struct undo_output *output, struct wc_error *err)
{
    const struct settings *settings = &undo->settings;
    for (size_t i = 0; i < output->problems.count; i++)
        string_list_add(&undo->problems, output->problems.items[i]);
    if (!settings->undo.list && output->transactions > 0)
        WC_TRY(script_print(undo, output, err));
    for (size_t i = 0; i < undo->problems.count; i++)
        log_warning("%s", undo->problems.items[i]);
    if (fflush(stdout) != 0 || ferror(stdout))
        return wc_fail(err, WC_FAILED, "cannot write to stdout: %s", strerror(errno));

    /* A list of all that there is has nothing to lack. */
    bool is_bounded = undo->choice.xid_count > 0 || settings->undo.since;
    const struct segments *segments = undo->link.segments;
    const char *refusal = segments_refusal(segments);
    /* A command that cannot reach its archive may exit just as it does at the archive's start. */
    if (refusal && !is_bounded && !segments_has_restored(segments))
        return wc_fail(err, WC_FAILED,
                       "no WAL has come from the archive: %s; correct the command, or leave it out "
                       "to list only the WAL that is at hand",
                       refusal);
    if (refusal && (!is_bounded || undo->problems.count > 0))
        log_write(is_bounded ? LOG_WARNING : LOG_INFO, "taking the archive to begin here: %s",
                  refusal);
    if (undo->problems.count > 0 && is_bounded)
        return wc_fail(
            err, WC_FAILED,
            settings->undo.list || output->transactions == 0
                ? "not all can be read, as said above"
                : "not all can be reversed exactly, as said above, so the script ends "
                  "with ROLLBACK; choose other transactions or tables, or make that a COMMIT");
    if (output->transactions > 0)
        return WC_OK;
    if (!settings->undo.list)
        return wc_fail(err, WC_FAILED,
                       "no chosen transaction has changed a chosen table of database %s; see "
                       "walcap undo --list",
                       undo->link.server.database);
    log_info("no chosen transaction has changed a chosen table of database %s",
             undo->link.server.database);
    return WC_OK;
}

static enum wc_status
connect_and_choose(struct undo *undo, struct wc_error *err)
{
    const struct settings *settings = &undo->settings;
    struct link *link = &undo->link;
    if (!settings->undo.list && !settings->undo.since && settings->undo.xids.count == 0)
        return wc_fail(err, WC_USAGE,
                       "say what to reverse, with --xid or --since; --list shows the transactions");
    WC_TRY(read_xids(&settings->undo.xids, &undo->choice, err));
    WC_TRY(link_connect(link, err));
    WC_TRY(read_bound(link, "--since", settings->undo.since, &undo->choice.since, err));
    WC_TRY(read_bound(link, "--until", settings->until, &undo->choice.until, err));
    WC_TRY(segments_check_dirs(&settings->wal_dirs, link->identity.system_id, err));
    return link_claim_work_dir(link, err);
}

static enum wc_status
read_and_report(struct undo *undo, struct wc_error *err)
{
    struct undo_output output;
    WC_TRY(read_present(undo, err));
    WC_TRY(link_start_wal(&undo->link, NULL, err));
    WC_TRY(history_work_back(undo, err));
    note_gaps(undo);
    output_start(&output, undo->settings.undo.list, undo->link.work_dir);
    enum wc_status status = undo->history.first_chosen ? read_rows(undo, &output, err) : WC_OK;
    if (status == WC_OK)
        status = report(undo, &output, err);
    output_release(&output);
    return status;
}

static enum wc_status
with_recycled_segments(struct undo *undo, const struct string_list *given, struct wc_error *err)
{
    struct string_list dirs = {0};
    char *recycled = wc_format("%s/recycled", undo->link.work_dir);
    for (size_t i = 0; i < given->count; i++)
        string_list_add(&dirs, given->items[i]);
    enum wc_status status = WC_OK;
    if (given->count > 0) {
        status = recycled_link(&undo->link, given, recycled, err);
        string_list_add(&dirs, recycled);
    }
    undo->settings.wal_dirs = dirs;
    if (status == WC_OK)
        status = read_and_report(undo, err);
    link_stop_wal(&undo->link);
    string_list_free(&dirs);
    free(recycled);
    return status;
}

enum wc_status
capture_undo(const struct settings *settings, struct wc_error *err)
{
    struct status status = {.node = -1};
    struct undo undo = {.settings = *settings};
    /* As a peek, it needs no slot, and has a work directory of its own. */
    undo.settings.peek = undo.settings.whole_rows = true;
    undo.link = (struct link){&undo.settings, &status, .stale = &(struct stale_backends){0}};

    enum wc_status result = connect_and_choose(&undo, err);
    if (result == WC_OK)
        result = with_recycled_segments(&undo, &settings->wal_dirs, err);
    link_close(&undo.link);
    catalog_free(undo.catalog);
    catalog_free(undo.present);
    string_list_free(&undo.problems);
    free(undo.history.is_found);
    free(undo.choice.xids);
    status_release(&status);
    return result == WC_OK || result == WC_USAGE ? result : WC_FAILED;
}
