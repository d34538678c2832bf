#include "translator.h"

#include <stdlib.h>

#include "base/position.h"
#include "engine/route.h"
#include "model/float_text.h"

enum { KEEP_ALIVE_EVERY = 256 };

enum { MESSAGES_IN_MEMORY = 8 << 20 };

/* A run that ends at the present goes on until the destination is of one moment. */
static void
move_end(struct translator *translator)
{
    const struct watch *watch = &translator->watch;
    const char *until = translator->publisher->settings->until;
    if (until && strcasecmp(until, "now") == 0)
        translator->until =
            WC_MAX(translator->until, WC_MAX(watch->news_lsn, watch->relations.withheld_until));
    translator->finished = translator->position >= translator->until;
}

enum wc_status
translator_start(struct translator *translator, struct wc_error *err)
{
    struct publisher *publisher = translator->publisher;
    WC_TRY(publisher_open_converter(publisher, &translator->converter, err));
    translator->changes = translator->descriptions =
        spill_queue_make(publisher->settings->work_dir, MESSAGES_IN_MEMORY, spill_fail_transaction);
    translator->study.watch = &translator->watch;
    WC_TRY(watch_start(&translator->watch, &translator->converter, translator->position, err));
    return translator_reach(translator, translator->position, err);
}

enum wc_status
translator_reach(struct translator *translator, uint64_t lsn, struct wc_error *err)
{
    WC_TRY(watch_take_turn(&translator->watch, lsn, err));
    move_end(translator);
    return WC_OK;
}

void
translator_release(struct translator *translator)
{
    study_release(&translator->study);
    watch_release(&translator->watch);
    if (translator->converter.encoding)
        converter_close(&translator->converter);
    spill_queue_free(&translator->changes);
    spill_queue_free(&translator->descriptions);
    wc_buf_free(&translator->scratch);
    wc_buf_free(&translator->mark);
}

bool
translator_should_pass(const struct translator *translator, uint64_t lsn)
{
    enum { MOST_UNPASSED = 1 << 20 };
    return !translator->sees_marks || lsn >= translator->until ||
           lsn >= translator->passed + MOST_UNPASSED;
}

enum wc_status
translator_pass(struct translator *translator, uint64_t lsn, struct wc_error *err)
{
    struct wc_buf *cursor = &translator->scratch;
    cursor->len = 0;
    wc_buf_put_lsn(cursor, lsn);
    translator->position = translator->passed = lsn;
    WC_TRY(feed_commit(translator->feed, "", wc_buf_text(cursor), err));
    return translator->study.watch ? translator_reach(translator, lsn, err) : WC_OK;
}

static bool
has_long_floats(const struct translator *translator)
{
    return translator->publisher->server.version->number < PRINTS_SHORTEST_FLOATS;
}

/* Values point into scratch, so it must not move while a row's are added to it. */
static void
make_room_for_floats(struct translator *translator, const struct change *change)
{
    enum { ROOM_TO_PRINT = 256 };
    const struct pgoutput_message *message = &translator->message;
    size_t len = 0;
    for (size_t i = 0; i < message->count; i++)
        len += (change->old_row ? message->old_row[i].bytes.len : 0) +
               (change->new_row ? message->new_row[i].bytes.len : 0);
    translator->scratch.len = 0;
    wc_buf_reserve(&translator->scratch, len * FLOAT_TEXT_GROWTH + ROOM_TO_PRINT);
}

static void
shorten_floats(struct wc_buf *scratch, const struct column_def *column, struct wf_datum *value)
{
    size_t start = scratch->len;
    float_text_shorten(column, value->bytes, scratch);
    value->bytes = wc_bytes_after(wc_buf_bytes(scratch), start);
}

/* Gives sent's values the places of the shape's columns. */
static enum wc_status
place_row(struct translator *translator, const struct shape *shape, uint64_t lsn,
          const struct wf_datum *sent, struct wf_datum *row, struct wc_error *err)
{
    const struct pgoutput_message *message = &translator->message;
    bool long_floats = has_long_floats(translator);
    size_t count = 0;
    for (size_t i = 0; i < shape->def.column_count; i++) {
        const struct column *column = &shape->columns[i];
        bool has_value = column->has_values && count++ < message->count;
        row[i] = has_value ? sent[count - 1] : (struct wf_datum){.form = WF_NULL};
        if (row[i].form != WF_TEXT)
            continue;
        const struct wf_decoder *decoder = column->type->decoder;
        if (row[i].bytes.len == 0 && decoder &&
            (decoder->text_class == WF_TEXT_NUMBER || decoder->text_class == WF_TEXT_BOOL))
            return pgoutput_refuse(err, (int)message->kind, lsn, "column %s is empty",
                                   column->quoted_name);
        if (long_floats && column_has_floats(&shape->def.columns[i]))
            shorten_floats(&translator->scratch, &shape->def.columns[i], &row[i]);
    }
    if (count != message->count)
        return pgoutput_refuse(err, (int)message->kind, lsn, "it has %zu values for %zu columns",
                               message->count, count);
    return WC_OK;
}

/* NULL for a change that a resync has. */
static enum wc_status
find_shape(struct translator *translator, uint32_t oid, uint64_t lsn, const struct shape **out,
           struct wc_error *err)
{
    struct table *table;
    enum wc_status status = study_use(&translator->study, oid, &table);
    *out = table ? &table->shape : NULL;
    if (status == WC_OK)
        return WC_OK;
    pgoutput_refuse(err, (int)translator->message.kind, lsn, "table %u was not described", oid);
    return WC_CORRUPT;
}

static enum wc_status
hand_row(struct translator *translator, uint64_t lsn, struct wc_error *err)
{
    const struct pgoutput_message *message = &translator->message;
    const struct shape *shape;
    WC_TRY(find_shape(translator, message->oid, lsn, &shape, err));
    if (!shape || message->lacks_value)
        return WC_OK;
    struct change change = {
        .op = message->kind == PGOUTPUT_INSERT   ? CHANGE_INSERT
              : message->kind == PGOUTPUT_UPDATE ? CHANGE_UPDATE
                                                 : CHANGE_DELETE,
        .flags = message->flags,
        .lsn = lsn,
        .shapes = &shape,
        .shape_count = 1,
        .old_row = message->has_old ? translator->rows[0] : NULL,
        .new_row = message->kind != PGOUTPUT_DELETE ? translator->rows[1] : NULL,
    };
    if (has_long_floats(translator))
        make_room_for_floats(translator, &change);
    if (change.old_row)
        WC_TRY(place_row(translator, shape, lsn, message->old_row, translator->rows[0], err));
    if (change.new_row)
        WC_TRY(place_row(translator, shape, lsn, message->new_row, translator->rows[1], err));
    return feed_change(translator->feed, &change, err);
}

static enum wc_status
hand_truncate(struct translator *translator, uint64_t lsn, struct wc_error *err)
{
    const struct pgoutput_message *message = &translator->message;
    const struct shape **shapes = wc_alloc(message->count * sizeof *shapes);
    struct change change = {
        .op = CHANGE_TRUNCATE, .flags = message->flags, .lsn = lsn, .shapes = shapes};
    enum wc_status status = WC_OK;
    for (size_t i = 0; i < message->count && status == WC_OK; i++) {
        uint32_t oid = pgoutput_truncated(message, i);
        status = find_shape(translator, oid, lsn, &shapes[change.shape_count], err);
        change.shape_count += shapes[change.shape_count] != NULL;
        study_note_truncate(&translator->study, oid);
    }
    if (status == WC_OK && change.shape_count > 0)
        status = feed_change(translator->feed, &change, err);
    free(shapes);
    return status;
}

/* The server converts the prefix, but not the content. */
static enum wc_status
hand_message(struct translator *translator, struct wc_error *err)
{
    const struct pgoutput_message *message = &translator->message;
    struct wc_buf *content = &translator->scratch;
    if (wc_bytes_equal(message->prefix, wc_bytes_of(ROUTE_PREFIX)))
        return WC_OK;
    bool is_text = converter_accepts(&translator->converter, message->content);
    content->len = 0;
    wc_buf_put(content, message->content.ptr, message->content.len);
    if (is_text && translator->converter.needed)
        WC_TRY(converter_convert(&translator->converter, content, 0, err));
    struct change change = {.op = CHANGE_MESSAGE,
                            .flags = is_text ? 0 : CHANGE_BINARY,
                            .lsn = message->end_lsn,
                            .prefix = message->prefix,
                            .content = wc_buf_bytes(content)};
    return feed_change(translator->feed, &change, err);
}

static enum wc_status
queue_message(struct spill_queue *queue, uint64_t lsn, struct wc_bytes bytes, struct wc_error *err)
{
    return spill_queue_add(queue, (struct wc_bytes){(const uint8_t *)&lsn, sizeof lsn}, bytes, err);
}

static enum wc_status
parse_queued(struct translator *translator, struct wc_bytes record, struct wc_error *err)
{
    return pgoutput_parse(wc_bytes_after(record, sizeof(uint64_t)), wc_load_u64(record.ptr),
                          &translator->message, err);
}

static enum wc_status
hand_over(void *context, struct wc_bytes record, struct wc_error *err)
{
    struct translator *translator = context;
    if (++translator->handed % KEEP_ALIVE_EVERY == 0)
        WC_TRY(translator->watch.keep_alive(translator->watch.context, err));
    WC_TRY(parse_queued(translator, record, err));
    switch (translator->message.kind) {
    case PGOUTPUT_RELATION:
        return study_advance(&translator->study, err);
    case PGOUTPUT_TYPE:
    case PGOUTPUT_ORIGIN:
        return WC_OK;
    case PGOUTPUT_TRUNCATE:
        return hand_truncate(translator, wc_load_u64(record.ptr), err);
    case PGOUTPUT_MESSAGE:
        return hand_message(translator, err);
    default:
        return hand_row(translator, wc_load_u64(record.ptr), err);
    }
}

static enum wc_status
describe(void *context, struct wc_bytes record, struct wc_error *err)
{
    struct translator *translator = context;
    WC_TRY(translator->watch.keep_alive(translator->watch.context, err));
    WC_TRY(parse_queued(translator, record, err));
    study_describe(&translator->study, &translator->message);
    return WC_OK;
}

static enum wc_status
describe_all(void *context, struct wc_error *err)
{
    struct translator *translator = context;
    /* A route is its router's, and a resync brings another router. */
    translator->transaction.route = NULL;
    if (translator->mark.len > 0)
        WC_TRY(router_read(feed_router(translator->feed), wc_buf_bytes(&translator->mark),
                           &translator->transaction.route, err));
    return spill_queue_each(&translator->descriptions, describe, translator, err);
}

/* A commit, or a message that stands alone. */
static enum wc_status
conclude(struct translator *translator, uint64_t lsn, struct wc_error *err)
{
    struct transaction *transaction = &translator->transaction;
    transaction->lsn = translator->message.end_lsn;
    transaction->timeline = translator->publisher->identity.timeline;
    translator->in_transaction = false;
    if (transaction->lsn <= translator->position)
        return pgoutput_refuse(err, (int)translator->message.kind, lsn, "it is not after " LSN_FMT,
                               LSN_ARGS(translator->position));
    if (transaction->lsn > translator->until)
        WC_TRY(translator_reach(translator, translator->until, err));
    translator->finished = transaction->lsn > translator->until;
    if (translator->finished)
        return WC_OK;

    bool describes;
    WC_TRY(study_transaction(&translator->study, transaction, describe_all, translator, &describes,
                             err));
    spill_queue_cut(&translator->descriptions, 0);
    feed_begin(translator->feed, *transaction);
    WC_TRY(study_enter(&translator->study, err));
    WC_TRY(spill_queue_each(&translator->changes, hand_over, translator, err));
    spill_queue_cut(&translator->changes, 0);
    WC_TRY(study_leave(&translator->study, err));
    if (describes || translator_should_pass(translator, transaction->lsn) ||
        !feed_drop_empty(translator->feed))
        return translator_pass(translator, transaction->lsn, err);
    translator->position = transaction->lsn;
    return translator_reach(translator, transaction->lsn, err);
}

static enum wc_status
look_for_mark(struct translator *translator, struct wc_bytes bytes, struct wc_error *err)
{
    const struct pgoutput_message *message = &translator->message;
    struct router *router = feed_router(translator->feed);
    if (message->kind == PGOUTPUT_RELATION && strcmp(message->name, ROUTE_TABLE) == 0)
        translator->route_table = message->oid;
    bool may_be_one = message->kind == PGOUTPUT_INSERT
                          ? message->oid == translator->route_table
                          : message->kind == PGOUTPUT_MESSAGE && message->transactional &&
                                wc_bytes_equal(message->prefix, wc_bytes_of(ROUTE_PREFIX));
    if (!may_be_one || !router)
        return WC_OK;
    const struct route *route = NULL;
    WC_TRY(router_read(router, bytes, &route, err));
    if (route) {
        translator->sees_marks = true;
        translator->mark.len = 0;
        wc_buf_put(&translator->mark, bytes.ptr, bytes.len);
    }
    return WC_OK;
}

enum wc_status
translator_take(struct translator *translator, uint64_t lsn, struct wc_bytes bytes,
                struct wc_error *err)
{
    const struct pgoutput_message *message = &translator->message;
    WC_TRY(pgoutput_parse(bytes, lsn, &translator->message, err));
    int kind = (int)message->kind;
    bool stands_alone = kind == PGOUTPUT_MESSAGE && !message->transactional;
    if (translator->in_transaction == (kind == PGOUTPUT_BEGIN || stands_alone))
        return pgoutput_refuse(err, kind, lsn, "it is %s a transaction",
                               translator->in_transaction ? "inside" : "outside");

    study_note(&translator->study, message);
    if (!translator->in_transaction)
        translator->mark.len = 0;
    if (kind == PGOUTPUT_BEGIN) {
        translator->in_transaction = true;
        translator->transaction = (struct transaction){
            .xid = message->xid, .time = message->time, .commit_start = message->commit_lsn};
        return WC_OK;
    }
    if (kind == PGOUTPUT_COMMIT && message->commit_lsn != translator->transaction.commit_start)
        return pgoutput_refuse(err, kind, lsn, "it is not the commit that its begin announced");
    if (kind == PGOUTPUT_COMMIT)
        return conclude(translator, lsn, err);
    if (kind == PGOUTPUT_RELATION || kind == PGOUTPUT_TYPE)
        WC_TRY(queue_message(&translator->descriptions, lsn, bytes, err));
    WC_TRY(look_for_mark(translator, bytes, err));
    WC_TRY(queue_message(&translator->changes, lsn, bytes, err));
    if (!stands_alone)
        return WC_OK;
    translator->transaction = (struct transaction){.time = translator->transaction.time};
    return conclude(translator, lsn, err);
}
