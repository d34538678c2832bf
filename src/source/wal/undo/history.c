/*
 * Works the catalog back from the present. The WAL since some position has each catalog row before
 * and after its changes, and these are undone, the latest first.
 */
#include <stdlib.h>

#include "internal.h"
#include "walfmt/control.h"

struct event_end {
    uint64_t commit;
    size_t len;
};

/* One reading of the WAL, from the history's start. */
struct pass {
    struct undo *undo;
    struct history *history;
    struct shadow *shadow;
    struct decoder *decoder;
    struct wc_buf events; /* each followed by a struct event_end */
    uint64_t redo;        /* of the first checkpoint that lies wholly in it; else 0 */
    uint32_t redo_xid;    /* the next xid at that */
    bool has_rows;
};

static bool
is_in_range(const struct choice *choice, const struct wf_xact *xact, uint64_t lsn)
{
    return lsn >= choice->since.lsn && xact->time >= choice->since.time &&
           (!choice->until.lsn || lsn <= choice->until.lsn) &&
           (!choice->until.time || xact->time <= choice->until.time);
}

static void
note_commit(struct pass *pass, const struct wf_xact *xact, uint64_t lsn)
{
    const struct choice *choice = &pass->undo->choice;
    struct history *history = pass->history;
    if (history->first_time == 0)
        history->first_time = xact->time;
    history->covers_range |= xact->time < choice->since.time;
    if (!is_in_range(choice, xact, lsn) || !choice_has_xid(choice, xact->xid))
        return;
    for (size_t i = 0; i < choice->xid_count; i++)
        history->is_found[i] |= choice->xids[i] == xact->xid;
    if (history->first_chosen == 0 || wf_xid_precedes(xact->xid, history->oldest_chosen))
        history->oldest_chosen = xact->xid;
    history->first_chosen = history->first_chosen ? history->first_chosen : lsn;
    history->last_chosen = lsn;
    if (pass->has_rows && history->first_with_rows == 0)
        history->first_with_rows = lsn;
}

/* The decoder leaves its catalog as it is, since that is said to have each commit already. */
static bool
take_commit(void *context, const struct wf_xact *xact, const struct wf_record *record)
{
    struct pass *pass = context;
    const struct catalog_event *events;
    size_t count = shadow_events(pass->shadow, xact, &events);
    note_commit(pass, xact, record->end);
    for (size_t i = 0; i < count; i++) {
        struct row room[2];
        const struct row *before, *after;
        struct wc_error unknown;
        if (catalog_event_read(&events[i], room, &before, &after, &unknown) != WC_OK) {
            pass->history->catalog_known = record->end;
            break;
        }
        wc_buf_put(&pass->events, events[i].packed.ptr, events[i].packed.len);
        struct event_end end = {record->end, events[i].packed.len};
        wc_buf_put(&pass->events, &end, sizeof end);
    }
    return true;
}

static enum wc_status
visit(void *context, const struct wf_record *record, struct wc_error *err)
{
    struct pass *pass = context;
    struct history *history = pass->history;
    struct wf_control control;
    WC_TRY(wf_control_parse(record, &control, err));
    if (control.op == WF_CHECKPOINT && pass->redo == 0 &&
        control.checkpoint.redo >= history->start) {
        history->covers_range |= control.checkpoint.time + 1000000 <= pass->undo->choice.since.time;
        pass->redo = control.checkpoint.redo;
        pass->redo_xid = control.checkpoint.next_xid;
        if (!history->first_whole || wf_xid_precedes(pass->redo_xid, history->first_whole))
            history->first_whole = pass->redo_xid;
    }
    /* The changes of a catalog before it was rewritten are in a file whose number is not known. */
    if (control.op == WF_FILE_CREATE && control.file.database != 0 &&
        shadow_follows(pass->shadow, control.file))
        history->catalog_known = record->end;
    if (control.op == WF_RUNNING_XACTS && history->first_whole == 0)
        history->first_whole = control.running.next_xid;
    pass->has_rows |= record->block_count > 0 && record->blocks[0].file.number >= FIRST_USER_OID &&
                      record->blocks[0].file.database == pass->undo->link.server.database_oid;
    decoder_findings(pass->decoder)->endings.len = 0;
    return decoder_feed(pass->decoder, record, err);
}

static enum wc_status
read_from(struct pass *pass, uint64_t start, struct wc_error *err)
{
    struct undo *undo = pass->undo;
    struct history *history = pass->history;
    *history = (struct history){
        .start = start,
        .covers_range = start <= undo->link.server.segment_size || start <= undo->choice.since.lsn,
        .is_found = memset(history->is_found, 0, undo->choice.xid_count),
    };
    pass->events.len = pass->redo = 0;
    pass->has_rows = false;
    WC_TRY(shadow_start(undo->catalog, &undo->link.source, &pass->shadow, err));
    pass->decoder = decoder_new(&(struct decoder_config){
        .catalog = undo->catalog,
        .shadow = pass->shadow,
        .settings = &undo->settings,
        .in_snapshot = take_commit,
        .context = pass,
    });
    enum wc_status status = undo_read(undo, start, undo->end, visit, pass, err);
    decoder_free(pass->decoder);
    shadow_free(pass->shadow);
    return status;
}

/* Whether all chosen transactions are in it, with a checkpoint before them for the page images. */
static bool
is_enough(const struct pass *pass)
{
    const struct choice *choice = &pass->undo->choice;
    const struct history *history = pass->history;
    bool has_all = choice->xid_count > 0;
    for (size_t i = 0; i < choice->xid_count; i++)
        has_all &= pass->redo != 0 && !wf_xid_precedes(choice->xids[i], pass->redo_xid);
    if (!has_all && !history->covers_range)
        return false;
    return history->first_chosen == 0 ||
           (pass->redo != 0 && !wf_xid_precedes(history->oldest_chosen, pass->redo_xid));
}

static enum wc_status
stop_at_once(void *context, const struct wf_record *record, struct wc_error *err)
{
    (void)context, (void)record, (void)err;
    return WC_STOPPED;
}

/* WC_MISSING where the segment is gone. */
static enum wc_status
probe(struct undo *undo, uint64_t segment, struct wc_error *err)
{
    enum wc_status status = undo_read(undo, segment, undo->end, stop_at_once, NULL, err);
    return status == WC_STOPPED ? WC_OK : status;
}

/* The stride doubles until it reaches WAL that is gone, and then halves to find the oldest. */
static enum wc_status
read_enough(struct pass *pass, struct wc_error *err)
{
    struct undo *undo = pass->undo;
    const struct choice *choice = &undo->choice;
    const uint64_t size = undo->link.server.segment_size;
    bool is_bounded = choice->xid_count > 0 || choice->since.lsn || choice->since.time;
    uint64_t oldest = wc_align(undo->end, size);
    bool overshot = false, is_read = false;
    for (uint64_t stride = size; stride >= size; stride = overshot ? stride / 2 : stride * 2) {
        enum wc_status status = stride < oldest ? probe(undo, oldest - stride, err) : WC_MISSING;
        if (status == WC_OK && is_bounded) {
            status = read_from(pass, oldest - stride, err);
            is_read = status == WC_OK;
            if (is_read && is_enough(pass))
                return WC_OK;
        }
        if (status != WC_OK && status != WC_MISSING)
            return status;
        oldest -= status == WC_OK ? stride : 0;
        overshot |= status == WC_MISSING;
    }
    return is_read ? WC_OK : read_from(pass, oldest, err);
}

/* Undoing a change that the catalog never had does no harm. */
static enum wc_status
reverse_events(const struct pass *pass, struct wc_error *err)
{
    struct catalog *catalog = pass->undo->catalog;
    for (size_t at = pass->events.len; at > 0;) {
        struct event_end end;
        memcpy(&end, pass->events.ptr + at - sizeof end, sizeof end);
        if (end.commit <= pass->history->catalog_known)
            break;
        at -= end.len + sizeof end;
        struct catalog_event event = {.packed = {pass->events.ptr + at, end.len}};
        struct row room[2];
        const struct row *before, *after;
        WC_TRY(catalog_event_read(&event, room, &before, &after, err));
        catalog_apply(catalog, after, before);
    }
    catalog_seal(catalog, 0);
    catalog_forget(catalog, 0);
    return WC_OK;
}

enum wc_status
history_work_back(struct undo *undo, struct wc_error *err)
{
    struct pass pass = {.undo = undo, .history = &undo->history};
    undo->history.is_found = wc_alloc(undo->choice.xid_count + 1);
    enum wc_status status = read_enough(&pass, err);
    if (status == WC_OK)
        status = reverse_events(&pass, err);
    wc_buf_free(&pass.events);
    return status;
}
