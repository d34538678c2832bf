/* Gathers events into groups, and ends those. */
#include <stdlib.h>
#include <strings.h>

#include "base/log.h"
#include "model/own_tables.h"
#include "model/selection.h"
#include "reader.h"
#include "wire.h"

enum { EVENTS_IN_MEMORY = 16 << 20 };

static void
cut_savepoints(struct group *group, size_t count)
{
    struct savepoint *savepoints = (void *)group->savepoints.ptr;
    for (size_t i = count; i < group->savepoints.len / sizeof *savepoints; i++)
        free(savepoints[i].name);
    group->savepoints.len = count * sizeof *savepoints;
}

/* Keeps its buffers. */
static void
group_reset(struct group *group)
{
    spill_queue_cut(&group->events, 0);
    cut_savepoints(group, 0);
    string_list_free(&group->unseen);
    free(group->failure);
    free(group->xid);
    free(group->file);
    gtid_set_free(&group->before);
    *group = (struct group){.events = group->events, .savepoints = group->savepoints};
}

static void
group_release(struct group *group)
{
    group_reset(group);
    spill_queue_free(&group->events);
    wc_buf_free(&group->savepoints);
}

void
groups_clear(struct reader *reader)
{
    group_release(&reader->group);
    reader->in_group = false;
    for (struct group *group; (group = reader->prepared); free(group)) {
        reader->prepared = group->next;
        group_release(group);
    }
}

/* Keeps a failure for the group's end, which decides whether it matters. */
static enum wc_status
defer(struct reader *reader, enum wc_status status, struct wc_error *err)
{
    if (status == WC_OK || status == WC_RETRY)
        return status;
    if (!reader->group.failure) {
        dump_locate(&reader->dump, err);
        reader->group.failure = wc_alloc(sizeof *err);
        *reader->group.failure = *err;
    }
    return WC_OK;
}

static enum wc_status
refuse(struct reader *reader, struct wc_error *err)
{
    dump_locate(&reader->dump, err);
    return wc_remedy(err, GAP_REMEDY);
}

static enum wc_status
start_group(struct reader *reader, const struct event *event, struct wc_error *err)
{
    struct group *group = &reader->group;
    if (reader->in_group) {
        wc_fail(err, WC_CORRUPT, "a transaction starts, and the one before it has not ended");
        return refuse(reader, err);
    }
    group_reset(group);
    if (!group->events.file.dir)
        group->events = spill_queue_make(reader->upstream.settings->work_dir, EVENTS_IN_MEMORY,
                                         spill_fail_transaction);
    reader->uses.len = 0;
    if (!reader->prepared)
        mapped_tables_sweep(&reader->tables);
    if (binlog_read_gtid(event, &group->start, err) != WC_OK)
        return refuse(reader, err);
    reader->in_group = true;
    reader->group_is_passed =
        reader->rereading && gtid_is_passed(&reader->delivered, &reader->read, &group->start.gtid);
    return WC_OK;
}

static bool
is_wanted(const struct reader *reader)
{
    const struct group_start *start = &reader->group.start;
    return (!reader->group_is_passed || start->is_xa) && !start->is_void;
}

void
groups_note_unseen(struct reader *reader, const char *name, const char *why)
{
    struct string_list *unseen = &reader->group.unseen;
    for (size_t i = 0; i < unseen->count; i += 2)
        if (strcmp(unseen->items[i], name) == 0)
            return;
    string_list_add(unseen, name);
    string_list_add(unseen, why);
}

enum wc_status
groups_hold(struct reader *reader, const struct event *event, const struct mapped_table *table,
            struct wc_error *err)
{
    struct held held;
    memset(&held, 0, sizeof held); /* its padding may be written to a file */
    held.event.kind = event->kind;
    held.event.type = event->type;
    held.event.time = event->time;
    held.offset = reader->dump.offset;
    held.table = table;
    return spill_queue_add(&reader->group.events,
                           (struct wc_bytes){(const uint8_t *)&held, sizeof held}, event->body,
                           err);
}

static struct table_use *
find_use(const struct reader *reader, uint64_t id)
{
    struct table_use *uses = (void *)reader->uses.ptr;
    for (size_t i = reader->uses.len / sizeof *uses; i-- > 0;)
        if (uses[i].id == id)
            return &uses[i];
    return NULL;
}

static enum wc_status
take_table_map(struct reader *reader, const struct event *event, struct wc_error *err)
{
    struct table_map map;
    WC_TRY(table_map_parse(event->body, &map, err));
    struct table_use *use = find_use(reader, map.id);
    if (!use) {
        use = (void *)wc_buf_reserve(&reader->uses, sizeof *use);
        reader->uses.len += sizeof *use;
    }
    *use = (struct table_use){.id = map.id};
    reader->group.writes_state |= is_own_table(map.name);
    bool is_needed = upstream_captures(&reader->upstream, map.database, map.name);
    if (!is_needed)
        WC_TRY(cascades_need(reader, map.database, map.name, &is_needed, err));
    if (is_needed && mapped_tables_map(&reader->tables, &map, &use->table, err) != WC_OK)
        return fail_in_table(map.database, map.name, err);
    return WC_OK;
}

static enum wc_status
check_rows(struct reader *reader, const struct event *event, const struct mapped_table **out,
           struct wc_error *err)
{
    struct rows rows;
    WC_TRY(binlog_read_rows(event, &rows, err));
    const struct table_use *use = find_use(reader, rows.table_id);
    /* An event without rows only ends a statement. */
    if (!use && rows.images.len > 0)
        return wc_fail(err, WC_CORRUPT, "malformed rows event: no table map came before it");
    const struct mapped_table *table = use ? use->table : NULL;
    if (!table || table->is_sequence)
        return WC_OK;

    if (rows.column_count != table->metadata.field_count) {
        wc_fail(err, WC_CORRUPT, "malformed rows event: its columns are not its table map's");
        return fail_in_table(reader->upstream.database, table->name, err);
    }
    /* Each is noted, as an XA transaction may commit after the table's resync. */
    if (stale_drops_rows(reader, table->name))
        groups_note_unseen(reader, table->name, "a transaction was prepared before its resync");
    else if (!table->table)
        groups_note_unseen(reader, table->name,
                           "its rows were logged without the names of their columns, and its "
                           "shape at that time is not certain");
    else if (!rows.whole)
        groups_note_unseen(reader, table->name,
                           "a session logged only some columns of its rows; binlog_row_image=FULL "
                           "would spare it that");
    else
        *out = table;
    return WC_OK;
}

static enum wc_status
take_rows(struct reader *reader, const struct event *event, struct wc_error *err)
{
    const struct mapped_table *table = NULL;
    WC_TRY(defer(reader, check_rows(reader, event, &table, err), err));
    return table ? groups_hold(reader, event, table, err) : WC_OK;
}

/* A statement's writes to a table that cannot roll back have stayed. */
static enum wc_status
roll_back(struct reader *reader, struct wc_error *err)
{
    struct group *group = &reader->group;
    spill_queue_cut(&group->events, 0);
    free(group->failure);
    group->failure = NULL;
    return deliver_group(reader, group, err);
}

static enum wc_status
prepare(struct reader *reader, const struct event *event, struct wc_error *err)
{
    bool one_phase = event->body.len > 0 && event->body.ptr[0];
    if (one_phase)
        return deliver_group(reader, &reader->group, err);
    if (!reader->group.xid) {
        wc_fail(err, WC_CORRUPT, "a transaction is prepared without XA END");
        return refuse(reader, err);
    }
    struct group **last = &reader->prepared;
    while (*last)
        last = &(*last)->next;
    struct group *group = *last = wc_alloc(sizeof *group);
    *group = reader->group;
    group->file = wc_strdup(wc_buf_text(&reader->dump.file));
    gtid_set_copy(&group->before, &reader->read);
    reader->group = (struct group){.start = group->start};
    return deliver_group(reader, NULL, err);
}

static char *
rest_of(const struct lexer *lexer)
{
    return wc_format("%.*s", (int)(lexer->token.len + lexer->rest.len), lexer->token.ptr);
}

static struct group *
take_prepared(struct reader *reader, const char *xid)
{
    struct group **link = &reader->prepared;
    while (*link && strcmp((*link)->xid, xid) != 0)
        link = &(*link)->next;
    struct group *group = *link;
    if (group)
        *link = group->next;
    return group;
}

/* It was prepared before the position that the node started from. */
static enum wc_status
search_prepare(struct reader *reader, const char *xid, struct wc_error *err)
{
    if (reader->searched) {
        wc_fail(err, WC_FAILED,
                "XA transaction %s commits, and the file in which it was prepared is "
                "purged; " COPY_REMEDY,
                xid);
        WC_TRY(defer(reader, WC_FAILED, err));
        return deliver_group(reader, &reader->group, err);
    }
    log_info("XA transaction %s was prepared before the start, so the binlog is searched for it",
             xid);
    reader->searched = reader->rereading = reader->must_reopen = true;
    return upstream_purged(&reader->upstream, &reader->read, err);
}

static enum wc_status
resolve(struct reader *reader, const struct lexer *lexer, bool commits, struct wc_error *err)
{
    char *xid = rest_of(lexer);
    struct group *group = take_prepared(reader, xid);
    enum wc_status status = !group && commits && !reader->group_is_passed && !deliver_skips(reader)
                                ? search_prepare(reader, xid, err)
                                : deliver_group(reader, commits ? group : NULL, err);
    if (group)
        group_release(group);
    free(group);
    free(xid);
    return status;
}

/* Gives the count of savepoints up to the last one of that name, or 0. */
static size_t
find_savepoint(const struct group *group, const char *name)
{
    const struct savepoint *savepoints = (const void *)group->savepoints.ptr;
    size_t count = group->savepoints.len / sizeof *savepoints;
    while (count > 0 && strcasecmp(savepoints[count - 1].name, name) != 0)
        count--;
    return count;
}

static void
add_savepoint(struct group *group, struct lexer *lexer)
{
    struct savepoint savepoint = {lexer_take_text(lexer), spill_queue_size(&group->events)};
    wc_buf_put(&group->savepoints, &savepoint, sizeof savepoint);
}

/* The server logs this where it also changed a table that cannot roll back. */
static enum wc_status
roll_back_to(struct group *group, struct lexer *lexer, struct wc_error *err)
{
    char *name = lexer_take_text(lexer);
    size_t count = find_savepoint(group, name);
    free(name);
    if (count == 0)
        return wc_fail(err, WC_UNSUPPORTED, "a transaction rolls back to an unknown savepoint");
    cut_savepoints(group, count);
    spill_queue_cut(&group->events,
                    ((const struct savepoint *)(void *)group->savepoints.ptr)[count - 1].size);
    return WC_OK;
}

static enum wc_status
take_statement(struct reader *reader, struct statement *statement, struct wc_error *err)
{
    struct group *group = &reader->group;
    group->has_statement = true;
    if (!reader->group_is_passed && !group->start.is_void)
        WC_TRY(cascades_take_statement(reader, statement, err));
    if (is_wanted(reader))
        WC_TRY(defer(reader, statements_follow(reader, statement, err), err));
    return group->start.is_transaction ? WC_OK : deliver_group(reader, group, err);
}

static enum wc_status
take_query(struct reader *reader, const struct event *event, struct wc_error *err)
{
    struct group *group = &reader->group;
    struct statement statement;
    if (statements_open(reader, event, &statement, err) != WC_OK)
        return err->status == WC_RETRY ? WC_RETRY : refuse(reader, err);

    struct lexer *lexer = &statement.lexer;
    if (lexer_takes(lexer, "BEGIN")) {
        group->start.is_transaction = true;
    } else if (lexer_takes(lexer, "COMMIT")) {
        return deliver_group(reader, group, err);
    } else if (lexer_takes(lexer, "SAVEPOINT")) {
        add_savepoint(group, lexer);
    } else if (lexer_takes(lexer, "ROLLBACK TO")) {
        return defer(reader, roll_back_to(group, lexer, err), err);
    } else if (lexer_takes(lexer, "ROLLBACK")) {
        return roll_back(reader, err);
    } else if (lexer_takes(lexer, "XA START")) {
        group->start.is_transaction = group->start.is_xa = true;
    } else if (lexer_takes(lexer, "XA END")) {
        free(group->xid);
        group->xid = rest_of(lexer);
    } else if (lexer_takes(lexer, "XA COMMIT")) {
        return resolve(reader, lexer, true, err);
    } else if (lexer_takes(lexer, "XA ROLLBACK")) {
        return resolve(reader, lexer, false, err);
    } else {
        return take_statement(reader, &statement, err);
    }
    return WC_OK;
}

/* A byte of the incident's number and another of zero, and a message after its length. */
static enum wc_status
fail_at_incident(const struct event *event, struct wc_error *err)
{
    struct wire wire = {.rest = event->body};
    wire_bytes(&wire, 2);
    struct wc_bytes message = wire_bytes(&wire, wire_uint(&wire, 1));
    return wc_fail(err, WC_FAILED,
                   "the source says that changes are missing from its binlog (%.*s)",
                   (int)message.len, message.ptr);
}

static enum wc_status
take_in_group(struct reader *reader, const struct event *event, struct wc_error *err)
{
    switch (event->kind) {
    case EVENT_QUERY:
        return take_query(reader, event, err);
    case EVENT_TABLE_MAP:
        return is_wanted(reader) ? defer(reader, take_table_map(reader, event, err), err) : WC_OK;
    case EVENT_ROWS:
        return is_wanted(reader) ? take_rows(reader, event, err) : WC_OK;
    case EVENT_COMMIT:
        return deliver_group(reader, &reader->group, err);
    case EVENT_PREPARE:
        return prepare(reader, event, err);
    case EVENT_INCIDENT:
        fail_at_incident(event, err);
        WC_TRY(defer(reader, wc_remedy(err, GAP_REMEDY), err));
        return deliver_group(reader, &reader->group, err);
    default:
        return defer(
            reader,
            wc_fail(err, WC_UNSUPPORTED, "walcap does not know events of type %u", event->type),
            err);
    }
}

struct unpacking {
    struct reader *reader;
    bool event_failed;
};

static enum wc_status
take_unpacked(void *context, const struct event *event, struct wc_error *err)
{
    struct unpacking *unpacking = context;
    enum wc_status status = groups_take(unpacking->reader, event, err);
    unpacking->event_failed = status != WC_OK;
    return status;
}

static enum wc_status
take_payload(struct reader *reader, const struct event *event, struct wc_error *err)
{
    struct unpacking unpacking = {.reader = reader};
    enum wc_status status = binlog_each_in_payload(event, take_unpacked, &unpacking, err);
    return status == WC_OK || unpacking.event_failed ? status : refuse(reader, err);
}

enum wc_status
groups_take(struct reader *reader, const struct event *event, struct wc_error *err)
{
    switch (event->kind) {
    case EVENT_NOTE:
    case EVENT_HEARTBEAT:
    case EVENT_ROTATE:
        return WC_OK;
    case EVENT_FORMAT:
        /* A crash can end a file within a transaction, which recovery then rolls back. */
        reader->in_group = false;
        return WC_OK;
    case EVENT_GTID:
        return start_group(reader, event, err);
    case EVENT_PAYLOAD:
        return take_payload(reader, event, err);
    case EVENT_ANONYMOUS:
        wc_fail(err, WC_UNSUPPORTED, "a transaction has no GTID; keep gtid_mode ON");
        return refuse(reader, err);
    default:
        break;
    }
    if (reader->in_group)
        return take_in_group(reader, event, err);
    if (event->kind == EVENT_INCIDENT)
        fail_at_incident(event, err);
    else
        wc_fail(err, WC_CORRUPT, "an event of type %u is outside any transaction", event->type);
    return refuse(reader, err);
}
