#include <signal.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/spill.h"
#include "unit.h"

static char dir[] = "/tmp/walcap-spill-XXXXXX";
static struct wc_error err;

static void
make_dir(void)
{
    memcpy(dir + sizeof dir - sizeof "XXXXXX", "XXXXXX", sizeof "XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(dir));
}

/* This fails if a file has been left there. */
static void
remove_dir(void)
{
    ck_assert_int_eq(rmdir(dir), 0);
}

START_TEST(file_gives_back_any_range)
{
    struct spill_file file = {.dir = dir, .fail = spill_fail_transaction};
    char text[5] = "";
    for (int use = 0; use < 2; use++) {
        ck_assert_int_eq(spill_file_append(&file, wc_bytes_of("abc"), &err), WC_OK);
        ck_assert_int_eq(spill_file_append(&file, wc_bytes_of("def"), &err), WC_OK);
        spill_file_discard(&file, 0, 1);
        ck_assert_uint_eq(file.size, 6);
        ck_assert_int_eq(spill_file_read(&file, 1, text, 4, &err), WC_OK);
        ck_assert_str_eq(text, "bcde");
        ck_assert_int_eq(spill_file_read(&file, 3, text, 4, &err), WC_FAILED);
        spill_file_close(&file);
    }
}
END_TEST

START_TEST(bad_directory_is_named)
{
    struct spill_file file = {.dir = "/dev/null/work", .fail = spill_fail_transaction};
    ck_assert_int_eq(spill_file_append(&file, wc_bytes_of("abc"), &err), WC_FAILED);
    ck_assert_str_eq(err.message, "cannot make a large transaction's file in /dev/null/work: Not a "
                                  "directory; make room there, or change --work-dir");
    spill_file_close(&file);
}
END_TEST

START_TEST(half_a_write_does_not_count)
{
    static const uint8_t large[2 << 20];
    struct spill_file file = {.dir = dir, .fail = spill_fail_transaction};
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){sizeof large / 2, usual.rlim_max});
    enum wc_status status = spill_file_append(&file, (struct wc_bytes){large, sizeof large}, &err);
    setrlimit(RLIMIT_FSIZE, &usual);
    ck_assert_int_eq(status, WC_FAILED);
    ck_assert_ptr_nonnull(strstr(err.message, "cannot write a large transaction's file"));
    ck_assert_uint_eq(file.size, 0);
    spill_file_close(&file);
}
END_TEST

/* Record n is its number and then n * n bytes, so the last ones are longer than one read. */
static void
add_records(struct spill_queue *queue, uint32_t from, uint32_t to, uint8_t filler)
{
    static uint8_t body[600 * 600];
    memset(body, filler, sizeof body);
    for (uint32_t n = from; n < to; n += 10)
        ck_assert_int_eq(spill_queue_add(queue, (struct wc_bytes){(uint8_t *)&n, sizeof n},
                                         (struct wc_bytes){body, (size_t)n * n}, &err),
                         WC_OK);
}

static enum wc_status
check_record(void *context, struct wc_bytes record, struct wc_error *unused)
{
    (void)unused;
    uint32_t *next = context;
    ck_assert_uint_eq(wc_load_u32(record.ptr), *next);
    ck_assert_uint_eq(record.len, sizeof *next + (size_t)*next * *next);
    ck_assert(*next == 0 || record.ptr[record.len - 1] == 'k');
    *next += 10;
    return WC_OK;
}

static void
check_records(const struct spill_queue *queue, uint32_t end)
{
    uint32_t next = 0;
    ck_assert_int_eq(spill_queue_each(queue, check_record, &next, &err), WC_OK);
    ck_assert_uint_eq(next, end);
}

static const size_t memory_limits[] = {0, 1000, 1 << 20, 1 << 30};

START_TEST(queue_keeps_order_through_cuts)
{
    struct spill_queue queue = spill_queue_make(dir, memory_limits[_i], spill_fail_transaction);
    add_records(&queue, 0, 300, 'k');
    uint64_t size = spill_queue_size(&queue);
    add_records(&queue, 300, 600, 'x');
    spill_queue_cut(&queue, size);
    check_records(&queue, 300);

    add_records(&queue, 300, 600, 'k');
    check_records(&queue, 600);
    ck_assert_int_eq(spill_queue_flush(&queue, &err), WC_OK);
    check_records(&queue, 600);

    spill_queue_cut(&queue, 0);
    ck_assert(!queue.file.is_open);
    add_records(&queue, 0, 100, 'k');
    check_records(&queue, 100);
    spill_queue_free(&queue);
}
END_TEST

UNIT_SUITE(spill)
{
    tcase_add_checked_fixture(tc, make_dir, remove_dir);
    tcase_add_test(tc, file_gives_back_any_range);
    tcase_add_test(tc, bad_directory_is_named);
    tcase_add_test(tc, half_a_write_does_not_count);
    UNIT_ADD_ROWS(queue_keeps_order_through_cuts, memory_limits);
}
