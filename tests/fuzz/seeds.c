/* Without a catalog, a value's type is found by offering it to every decoder. */
#include "seeds.h"

#include "../../walfmt/datum.h"
#include "targets.h"
#include "walfmt/heap.h"
#include "walfmt/reader.h"
#include "walfmt/value.h"

#include <stdlib.h>

enum { FIRST_USER_OID = 16384, MAX_INPUT = 16384, MAX_VALUE = 600, MAX_VALUES_TRIED = 20000 };

struct seeder {
    fuzz_seed_fn found;
    void *context;
    struct wc_bytes segment;
    uint8_t version;
    size_t values_tried;
    struct wc_buf input;
};

static void
offer(const struct seeder *seeder, char *kind)
{
    if (seeder->input.len <= MAX_INPUT)
        seeder->found(seeder->context, kind, wc_buf_bytes(&seeder->input));
    free(kind);
}

static void
set_input(struct seeder *seeder, uint8_t first, struct wc_bytes header, struct wc_bytes body)
{
    seeder->input.len = 0;
    wc_buf_putc(&seeder->input, (char)first);
    wc_buf_put(&seeder->input, header.ptr, header.len);
    wc_buf_put(&seeder->input, body.ptr, body.len);
}

static uint8_t
decoder_byte(const char *output_function)
{
    uint8_t byte = 0;
    while (strcmp(wf_decoder_at(byte)->output_function, output_function) != 0)
        byte++;
    return byte;
}

/* Offers the value as each type, and as an array, range, multirange and composite of each. */
static void
seed_datum(struct seeder *seeder, struct wc_bytes value)
{
    const uint8_t range = decoder_byte("range_out");
    struct {
        size_t len;
        uint8_t bytes[3];
    } wrappers[] = {
        {0, {0}},
        {1, {decoder_byte("array_out")}},
        {1, {range}},
        {2, {decoder_byte("multirange_out"), range}},
        {2, {decoder_byte("record_out"), 1}},
    };
    for (size_t i = 0; i < ARRAY_LEN(wrappers); i++) {
        for (uint8_t byte = 0; wf_decoder_at(byte); byte++) {
            wrappers[i].bytes[wrappers[i].len] = byte;
            set_input(seeder, seeder->version,
                      (struct wc_bytes){wrappers[i].bytes, wrappers[i].len + 1}, value);
            if (fuzz_datum(wc_buf_bytes(&seeder->input)))
                offer(seeder, wc_format("datum/%zu-%u-%zu", i, byte, value.len % (i ? 3 : 61)));
        }
    }
}

/* Where the columns start is not known, so whatever looks like a varlena is tried. */
static void
seed_tuple(struct seeder *seeder, struct wc_bytes wal_tuple)
{
    static const uint8_t varlenas[] = {2, 2, 2, 2};
    struct wf_tuple tuple;
    struct wc_error err;
    if (wf_tuple_parse(wal_tuple, &tuple, &err) != WC_OK)
        return;
    set_input(seeder, sizeof varlenas, (struct wc_bytes){varlenas, sizeof varlenas}, wal_tuple);
    offer(seeder, wc_format("tuple/%u-%zu", tuple.column_count, wal_tuple.len % 31));

    for (size_t at = 0; at < tuple.columns.len; at++) {
        struct wf_datum datum;
        size_t size = wf_varlena_read(wc_bytes_after(tuple.columns, at), &datum);
        if (size > 0 && size <= MAX_VALUE && datum.form == WF_PLAIN &&
            seeder->values_tried++ < MAX_VALUES_TRIED)
            seed_datum(seeder, datum.bytes);
    }
}

/* The reader lends only the parts of a record, so its bytes are gathered from the pages again. */
static void
seed_record(void *context, const struct wf_record *record)
{
    struct seeder *seeder = context;
    const uint8_t *wal = seeder->segment.ptr;
    size_t at = record->lsn % seeder->segment.len;
    int number = record->version->number;
    seeder->version = (uint8_t)(number < 100000 ? 90 + number / 100 % 10 : number / 10000);
    set_input(seeder, seeder->version, (struct wc_bytes){0}, (struct wc_bytes){0});
    for (size_t left = wc_load_u32(wal + at); left > 0;) {
        size_t part = WC_MIN(left, WF_PAGE_SIZE - at % WF_PAGE_SIZE);
        wc_buf_put(&seeder->input, wal + at, part);
        left -= part;
        at += part + WF_PAGE_HEADER_SIZE;
    }
    int image = record->block_count > 0 && record->blocks[0].image.len > 0
                    ? record->blocks[0].image_info
                    : 0;
    offer(seeder, wc_format("record/%s-%u-%u-%u-%d", record->version->name, record->rmgr,
                            record->info, record->block_count, image));

    struct wf_heap heap;
    struct wc_error err;
    if (record->rmgr == WF_RM_HEAP && wf_heap_parse(record, &heap, &err) == WC_OK &&
        heap.op == WF_HEAP_INSERT && heap.block->file.number >= FIRST_USER_OID)
        seed_tuple(seeder, heap.new_tuple);
}

static enum wc_status
lend_segment(void *context, uint64_t page, uint64_t need, struct wf_window *out,
             struct wc_error *err)
{
    (void)err;
    *out = *(const struct wf_window *)context;
    return page >= out->start && need <= out->end ? WC_OK : WC_AGAIN;
}

bool
fuzz_read_segment(struct wc_bytes segment, fuzz_record_fn found, void *context)
{
    const struct wf_version *version =
        segment.len >= WF_PAGE_SIZE ? wf_version_by_magic(wc_load_u16(segment.ptr)) : NULL;
    if (!version)
        return false;

    const uint8_t *identity = segment.ptr + WF_PAGE_HEADER_SIZE;
    struct wf_cluster cluster = {version, wc_load_u64(identity), wc_load_u32(identity + 8)};
    uint64_t start = wc_load_u64(segment.ptr + WF_PAGE_ADDRESS_AT);
    struct wf_window window = {segment.ptr, start, start + segment.len};
    struct wf_reader *reader = wf_reader_new(&cluster, lend_segment, &window);
    struct wf_record record;
    struct wc_error err;
    enum wc_status status;
    wf_reader_seek(reader, start);
    while ((status = wf_reader_next(reader, &record, &err)) == WC_OK)
        found(context, &record);
    wf_reader_free(reader);
    return status == WC_AGAIN;
}

bool
fuzz_find_seeds(struct wc_bytes segment, fuzz_seed_fn found, void *context)
{
    struct seeder seeder = {found, context, .segment = segment};
    bool sound = fuzz_read_segment(segment, seed_record, &seeder);
    wc_buf_free(&seeder.input);
    return sound;
}
