#include "unit.h"

#include "walfmt/buf.h"
#include "walfmt/crc.h"
#include "walfmt/reader.h"

/* Segments of four pages. The WAL starts with the second, at 0/8000. */
enum { SEGMENT = 4 * WF_PAGE_SIZE, START = SEGMENT, SYSTEM_ID = 7, SWITCH = 0x40 };
enum { CONTINUES = 1, LONG_HEADER = 2, OVERWRITES = 8 };

static uint8_t wal[4 * SEGMENT]; /* indexed by LSN */
static uint64_t written;
static uint64_t previous;
static uint64_t flushed;
static struct wf_reader *reader;
static struct wf_record record;
static struct wc_error err;

static void
store(uint8_t *at, uint64_t value, size_t size)
{
    memcpy(at, &value, size);
}

static void
write_page_header(uint16_t info, size_t owed)
{
    uint8_t *page = wal + written;
    bool first = written % SEGMENT == 0;
    store(page, 0xD110, 2);
    store(page + 2, info | (first ? LONG_HEADER : 0), 2);
    store(page + 8, written, 8);
    store(page + 16, owed, 4);
    if (first) {
        store(page + 24, SYSTEM_ID, 8);
        store(page + 32, SEGMENT | (uint64_t)WF_PAGE_SIZE << 32, 8);
    }
    written += first ? WF_LONG_HEADER_SIZE : WF_PAGE_HEADER_SIZE;
}

/* Writes a record of 24 bytes, or of 29 and more, and returns its LSN. */
static uint64_t
write_record(size_t size, uint8_t info)
{
    if (written % WF_PAGE_SIZE == 0)
        write_page_header(0, 0);
    uint8_t bytes[2 * SEGMENT] = {[16] = info, [24] = 254};
    store(bytes, size, 4);
    store(bytes + 8, previous, 8);
    store(bytes + 25, size - 29, 4);
    for (size_t i = 29; i < size; i++)
        bytes[i] = (uint8_t)i;
    uint32_t crc = wf_crc(0, (struct wc_bytes){bytes + 24, size - 24});
    store(bytes + 20, wf_crc(crc, (struct wc_bytes){bytes, 20}), 4);

    previous = written;
    for (size_t i = 0; i < size; i++) {
        if (written % WF_PAGE_SIZE == 0)
            write_page_header(CONTINUES, size - i);
        wal[written++] = bytes[i];
    }
    flushed = written = wc_align(written, info == SWITCH ? SEGMENT : 8);
    return previous;
}

static enum wc_status
lend_page(void *context, uint64_t page, uint64_t need, struct wf_window *out,
          struct wc_error *fault)
{
    (void)context;
    (void)fault;
    *out = (struct wf_window){wal + page, page, WC_MIN(flushed, page + WF_PAGE_SIZE)};
    return need <= flushed ? WC_OK : WC_AGAIN;
}

static void
set_up(void)
{
    struct wf_cluster cluster = {wf_version_by_number(150000), SYSTEM_ID, SEGMENT};
    memset(wal, 0, sizeof wal);
    written = START;
    previous = 0;
    reader = wf_reader_new(&cluster, lend_page, NULL);
    wf_reader_seek(reader, START);
}

static void
tear_down(void)
{
    wf_reader_free(reader);
}

static void
expect_record(uint64_t lsn)
{
    ck_assert_int_eq(wf_reader_next(reader, &record, &err), WC_OK);
    ck_assert_uint_eq(record.lsn, lsn);
}

/* To a page's end; leaving 8 bytes of a page; a split header; longer than a segment. */
static const size_t sizes[] = {WF_PAGE_SIZE - 40, WF_PAGE_SIZE - 32, 101, SEGMENT + 999, 24};

START_TEST(record_comes_out_with_its_last_byte)
{
    uint64_t starts[ARRAY_LEN(sizes)];
    for (size_t i = 0; i < ARRAY_LEN(sizes); i++)
        starts[i] = write_record(sizes[i], 0);

    size_t count = 0;
    for (flushed = START; flushed <= written; flushed++) {
        enum wc_status status = wf_reader_next(reader, &record, &err);
        if (status == WC_AGAIN)
            continue;
        ck_assert_int_eq(status, WC_OK);
        ck_assert_uint_eq(record.lsn, starts[count]);
        ck_assert_uint_eq(record.end, wc_align(flushed, 8));
        ck_assert_uint_eq(record.main.len, WC_MAX(sizes[count], 29) - 29);
        count++;
    }
    ck_assert_uint_eq(count, ARRAY_LEN(sizes));
}
END_TEST

START_TEST(seek_to_a_page_skips_the_rest_of_an_earlier_record)
{
    write_record(SEGMENT + 999, 0);
    uint64_t second = write_record(50, 0);
    for (uint64_t page = START + WF_PAGE_SIZE; page < second; page += WF_PAGE_SIZE) {
        wf_reader_seek(reader, page);
        expect_record(second);
    }
}
END_TEST

/* How much of the first segment is left for the switch, and where reading goes on. */
static const struct {
    size_t room;
    uint64_t end;
} switches[] = {{800, 2 * SEGMENT}, {24, 2 * SEGMENT}, {8, 3 * SEGMENT}};

START_TEST(switch_ends_with_the_segment_of_its_last_byte)
{
    uint64_t first = write_record(SEGMENT - 40 - 3 * 24 - switches[_i].room, 0);
    uint64_t lsn = write_record(24, SWITCH);
    write_record(50, 0);
    expect_record(first);
    expect_record(lsn);
    ck_assert_uint_eq(record.end, switches[_i].end);
    expect_record(switches[_i].end + WF_LONG_HEADER_SIZE);
}
END_TEST

/* Leaves whole records at 0/8028 and 0/8060, and one that a crash cut off at 0/C000. */
static uint64_t
write_crash(void)
{
    write_record(50, 0);
    uint64_t last_whole = write_record(50, 0);
    write_record(SEGMENT, 0);
    previous = last_whole;
    written = START + 2 * WF_PAGE_SIZE;
    write_page_header(OVERWRITES, 0);
    return write_record(45, 0xD0);
}

START_TEST(record_whose_tail_was_overwritten_is_dropped)
{
    uint64_t after = write_crash();
    expect_record(0x8028);
    expect_record(0x8060);
    expect_record(after);
    wf_reader_seek(reader, 0x8098);
    expect_record(after);
}
END_TEST

START_TEST(whole_record_is_not_dropped_with_an_overwritten_one)
{
    write_crash();
    store(wal + 0x8060, SEGMENT + 0x38, 4);
    wf_reader_seek(reader, 0x8060);
    ck_assert_int_eq(wf_reader_next(reader, &record, &err), WC_CORRUPT);
    ck_assert_str_eq(err.message,
                     "record at 0/C018: it links back to 0/8060, not to the record before it");
}
END_TEST

/* Damage to records at 0/8028 (to the end of the second page), 0/C018 and 0/C050. */
static const struct {
    uint64_t at;
    struct wc_bytes bytes;
    enum wc_status status;
    struct wf_fault fault;
    const char *message;
} damages[] = {
    /* clang-format off */
    {0x8000, UNIT_BYTES("\x7E\xD0"), WC_UNSUPPORTED, {0x8000, false},
     "page at 0/8000: unknown page magic D07E; walcap reads the WAL of PostgreSQL 9.5 to 19"},
    {0x8000, UNIT_BYTES("\x13\xD1"), WC_UNSUPPORTED, {0x8000, false},
     "page at 0/8000: page magic D113 is that of PostgreSQL 16, not of 15"},
    {0x8018, UNIT_BYTES("\10"), WC_UNSUPPORTED, {0x8000, false},
     "page at 0/8000: this is another cluster's WAL: its system identifier is 8, not 7"},
    {0x8025, UNIT_BYTES("\x40"), WC_CORRUPT, {0x8000, false},
     "page at 0/8000: its segment and page sizes are 32768 and 16384, not 32768 and 8192"},
    {0x8002, UNIT_BYTES("\0"), WC_CORRUPT, {0x8000, false},
     "page at 0/8000: it has the info bits 0000"},
    {0xA002, UNIT_BYTES("\x11"), WC_CORRUPT, {0xA000, false},
     "page at 0/A000: it has the info bits 0011"},
    {0xA002, UNIT_BYTES("\11"), WC_CORRUPT, {0xA000, false},
     "page at 0/A000: it has the info bits 0009"},
    {0xA000, UNIT_BYTES("\0\0\0\0\0\0\0\0\0\0"), WC_CORRUPT, {0xA000, true},
     "page at 0/A000: it is blank"},
    {0xA009, UNIT_BYTES("\x20"), WC_CORRUPT, {0xA000, true},
     "page at 0/A000: it has the page address 0/2000"},
    {0xA00A, UNIT_BYTES("\1"), WC_CORRUPT, {0xA000, false},
     "page at 0/A000: it has the page address 0/1A000"},
    {0xA002, UNIT_BYTES("\0"), WC_CORRUPT, {0x8028, false},
     "record at 0/8028: it has 8168 bytes to come, but the page at 0/A000 continues with 0"},
    {0xC002, UNIT_BYTES("\1"), WC_CORRUPT, {0xC018, false},
     "record at 0/C018: its page continues a record that never began"},
    {0xC018, UNIT_BYTES("\0"), WC_CORRUPT, {0xC018, true},
     "record at 0/C018: its length is 0, not between 24 and 1073741824"},
    {0xC018, UNIT_BYTES("\1\0\0\x40"), WC_CORRUPT, {0xC018, false},
     "record at 0/C018: its length is 1073741825, not between 24 and 1073741824"},
    {0x8028, UNIT_BYTES("\0\0\0\x40"), WC_CORRUPT, {0x8028, false},
     "record at 0/8028: it has 1073733672 bytes to come, but the page at 0/A000 continues with 8168"},
    {0xC02C, UNIT_BYTES("\0\0\0\0"), WC_CORRUPT, {0xC018, false},
     "record at 0/C018: CRC mismatch: it says 00000000, but its bytes give F1F626AF"},
    /* clang-format on */
};

START_TEST(damage_is_named_and_read_again_once_repaired)
{
    write_record(2 * WF_PAGE_SIZE - 40 - 24, 0);
    write_record(50, 0);
    uint64_t last = write_record(50, 0);
    uint8_t sound[16];
    memcpy(sound, wal + damages[_i].at, sizeof sound);
    memcpy(wal + damages[_i].at, damages[_i].bytes.ptr, damages[_i].bytes.len);

    size_t count = 0;
    enum wc_status status;
    while ((status = wf_reader_next(reader, &record, &err)) == WC_OK)
        count++;
    ck_assert_int_eq(status, damages[_i].status);
    ck_assert_str_eq(err.message, damages[_i].message);
    ck_assert_uint_eq(wf_reader_fault(reader).lsn, damages[_i].fault.lsn);
    ck_assert_int_eq(wf_reader_fault(reader).unwritten, damages[_i].fault.unwritten);

    memcpy(wal + damages[_i].at, sound, sizeof sound);
    while (wf_reader_next(reader, &record, &err) == WC_OK)
        count++;
    ck_assert_uint_eq(count, 3);
    ck_assert_uint_eq(record.lsn, last);
}
END_TEST

START_TEST(record_that_links_elsewhere_is_refused)
{
    uint64_t first = write_record(50, 0);
    previous -= 8;
    write_record(50, 0);
    expect_record(first);
    ck_assert_int_eq(wf_reader_next(reader, &record, &err), WC_CORRUPT);
    ck_assert_str_eq(err.message,
                     "record at 0/8060: it links back to 0/8020, not to the record before it");
}
END_TEST

UNIT_SUITE(reader)
{
    tcase_add_checked_fixture(tc, set_up, tear_down);
    tcase_add_test(tc, record_comes_out_with_its_last_byte);
    tcase_add_test(tc, seek_to_a_page_skips_the_rest_of_an_earlier_record);
    UNIT_ADD_ROWS(switch_ends_with_the_segment_of_its_last_byte, switches);
    tcase_add_test(tc, record_whose_tail_was_overwritten_is_dropped);
    tcase_add_test(tc, whole_record_is_not_dropped_with_an_overwritten_one);
    UNIT_ADD_ROWS(damage_is_named_and_read_again_once_repaired, damages);
    tcase_add_test(tc, record_that_links_elsewhere_is_refused);
}
