/* A byte whose lowest bit says MariaDB, then events. The samples are real servers' binlogs. */
#include "targets.h"

#include "base/printable.h"
#include "source/mysql/alter.h"
#include "source/mysql/images.h"

/* zstd can make gigabytes of events out of one input. */
enum { MOST_EVENTS = 200 };

struct walk {
    enum vendor vendor;
    struct charsets charsets;
    struct row_metadata metadata;
    struct table_shape shape; /* of the last CREATE TABLE, and what has altered it */
    struct image_reader images;
    struct gtid_set gtids;
    struct wc_buf scratch;
    size_t events;
};

static enum wc_status
ask_character(void *context, const char *charset, struct wc_bytes character, struct wc_buf *out,
              struct wc_error *err)
{
    (void)context, (void)charset, (void)err;
    fuzz_touch(character);
    wc_buf_puts(out, character.ptr[0] == 0xFF ? "" : "é");
    return WC_OK;
}

static enum wc_status
check_row(void *context, const struct wf_datum *old_row, const struct wf_datum *new_row,
          struct wc_error *err)
{
    const struct walk *walk = context;
    (void)err;
    for (size_t i = 0; i < walk->metadata.field_count; i++) {
        fuzz_require(!old_row || printable_is_utf8(old_row[i].bytes));
        fuzz_require(!new_row || printable_is_utf8(new_row[i].bytes));
    }
    return WC_OK;
}

static enum wc_status
take_table_map(struct walk *walk, const struct event *event, struct wc_error *err)
{
    struct table_map map;
    WC_TRY(table_map_parse(event->body, &map, err));
    row_metadata_free(&walk->metadata);
    WC_TRY(row_metadata_parse(map.columns, walk->vendor, &walk->charsets, &walk->metadata, err));
    if (walk->metadata.described ||
        row_metadata_adopt(&walk->metadata, &walk->shape, walk->vendor, &walk->charsets))
        table_def_free(row_metadata_define(&walk->metadata, map.database, map.name));
    return WC_OK;
}

static enum wc_status
take_rows(struct walk *walk, const struct event *event, struct wc_error *err)
{
    struct rows rows;
    WC_TRY(binlog_read_rows(event, &rows, err));
    if (!walk->metadata.described || !rows.whole || rows.column_count != walk->metadata.field_count)
        return WC_CORRUPT;
    return images_read(&walk->images, &walk->metadata, &rows, check_row, walk, err);
}

static enum wc_status
take_query(struct walk *walk, const struct event *event, struct wc_error *err)
{
    struct query query;
    WC_TRY(binlog_read_query(event, &walk->scratch, &query, err));
    fuzz_touch(query.database);
    struct statement statement = {
        .lexer = lexer_start(query.text, query.sql_mode),
        .database = "db",
        .vendor = walk->vendor,
        .time = query.time,
    };
    statement_read(&statement);
    for (size_t i = 0; i < statement.effect_count; i++) {
        struct effect *effect = &statement.effects[i];
        if (effect->kind == EFFECT_CREATE)
            table_shape_copy(&walk->shape, &effect->shape);
        alter_resolve(&effect->alter, &walk->shape);
        alter_doubt(&effect->alter, &walk->shape);
        alter_apply(&effect->alter, &walk->shape, NULL);
    }
    statement_free(&statement);
    return WC_OK;
}

static enum wc_status
take_gtid(struct walk *walk, const struct event *event, struct wc_error *err)
{
    struct group_start start;
    WC_TRY(binlog_read_gtid(event, &start, err));
    gtid_set_add(&walk->gtids, &start.gtid);
    walk->scratch.len = 0;
    gtid_set_put(&walk->gtids, &walk->scratch);
    struct gtid_set again = {.vendor = walk->vendor};
    bool parsed = gtid_set_parse(&again, wc_buf_bytes(&walk->scratch));
    gtid_set_encode(&again, &walk->scratch);
    gtid_set_free(&again);
    return parsed ? WC_OK : WC_CORRUPT;
}

static enum wc_status
take_event(void *context, const struct event *event, struct wc_error *err)
{
    struct walk *walk = context;
    fuzz_touch(event->body);
    if (++walk->events > MOST_EVENTS)
        return WC_FAILED;
    switch (event->kind) {
    case EVENT_GTID:
        return take_gtid(walk, event, err);
    case EVENT_QUERY:
        return take_query(walk, event, err);
    case EVENT_TABLE_MAP:
        return take_table_map(walk, event, err);
    case EVENT_ROWS:
        return take_rows(walk, event, err);
    case EVENT_PAYLOAD:
        return binlog_each_in_payload(event, take_event, walk, err);
    default:
        return WC_OK;
    }
}

static enum wc_status
take_events(struct walk *walk, struct wc_bytes input, struct wc_error *err)
{
    bool checksummed = false;
    for (struct wc_bytes bytes; input.len > 0; input = wc_bytes_after(input, bytes.len)) {
        struct event event;
        bytes = input;
        if (input.len >= EVENT_HEADER_SIZE)
            bytes.len = WC_MIN(wc_load_u32(input.ptr + EVENT_SIZE_AT), input.len);
        WC_TRY(binlog_parse(bytes, &checksummed, &event, err));
        WC_TRY(take_event(walk, &event, err));
    }
    return WC_OK;
}

FUZZ_TARGET(binlog)
{
    static const struct {
        const char *name;
        uint16_t collation;
        uint32_t max_len;
    } collations[] = {
        {"latin1", 8, 1}, {"ujis", 12, 3},   {"utf8mb4", 45, 4},  {"utf8mb4", 46, 4},
        {"utf16", 54, 4}, {"binary", 63, 1}, {"gb18030", 248, 4}, {"utf8mb4", 255, 4},
    };
    struct walk walk = {.charsets.ask = ask_character};
    walk.vendor = walk.gtids.vendor = fuzz_byte(&input) & 1 ? VENDOR_MARIADB : VENDOR_MYSQL;
    for (size_t i = 0; i < ARRAY_LEN(collations); i++)
        charsets_add(&walk.charsets, collations[i].collation, collations[i].name,
                     collations[i].max_len);
    struct wc_error err;
    enum wc_status status = take_events(&walk, input, &err);
    charsets_free(&walk.charsets);
    row_metadata_free(&walk.metadata);
    table_shape_free(&walk.shape);
    image_reader_free(&walk.images);
    gtid_set_free(&walk.gtids);
    wc_buf_free(&walk.scratch);
    return status == WC_OK;
}
