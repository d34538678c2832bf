#include "unit.h"

#include <stdlib.h>

#include "source/wal/transactions/transactions.h"

enum { PARTS = 40, FIRST_XID = 1000, ITEMS = 3000, LARGEST_ITEM = 300000 };

static const struct wc_bytes nothing = {0};

static void
add(struct transactions *all, uint32_t xid, uint64_t lsn, struct wc_bytes first)
{
    struct wc_error err;
    ck_assert_int_eq(transactions_add(all, xid, &(struct item){.lsn = lsn}, first, nothing, &err),
                     WC_OK);
}

static const struct item *
next(struct transactions *all)
{
    const struct item *item;
    struct wc_error err;
    ck_assert_int_eq(transactions_next(all, &item, &err), WC_OK);
    return item;
}

static void
end(struct transactions *all, enum wf_xact_op op, uint32_t xid)
{
    transactions_end(all, &(struct wf_xact){.op = op, .xid = xid});
}

static const int64_t limits[] = {1, 20000, 1 << 20, 1 << 30};

/* The even xids commit together. Some items are larger than one read of the spill file. */
START_TEST(subtransactions_come_back_in_wal_order_under_any_limit)
{
    static uint8_t bytes[LARGEST_ITEM + ITEMS];
    static uint32_t xids[ITEMS];
    static size_t lens[ITEMS];
    unsigned seed = 1;
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)rand_r(&seed);
    struct transactions *all = transactions_new(limits[_i], "/tmp");
    for (size_t i = 0; i < ITEMS; i++) {
        xids[i] =
            i > 0 && rand_r(&seed) % 3 ? xids[i - 1] : FIRST_XID + (uint32_t)rand_r(&seed) % PARTS;
        lens[i] = (size_t)rand_r(&seed) % (i % 200 ? 100 : LARGEST_ITEM);
        add(all, xids[i], i + 1, (struct wc_bytes){bytes + i, lens[i]});
    }

    uint32_t subxids[PARTS / 2 - 1];
    for (uint32_t i = 0; i < ARRAY_LEN(subxids); i++)
        subxids[i] = FIRST_XID + 2 * (i + 1);
    struct wf_xact commit = {.op = WF_XACT_COMMIT,
                             .xid = FIRST_XID,
                             .subxids = {(const uint8_t *)subxids, sizeof subxids}};
    ck_assert_uint_gt(transactions_open(all, &commit), 0);
    for (size_t i = 0; i < ITEMS; i++) {
        if (xids[i] % 2)
            continue;
        const struct item *item = next(all);
        ck_assert_uint_eq(item ? item->lsn : 0, i + 1);
        ck_assert(item && wc_bytes_equal(item_first(item), (struct wc_bytes){bytes + i, lens[i]}));
    }
    ck_assert_ptr_null(next(all));
    transactions_end(all, &commit);
    ck_assert_uint_eq(transactions_count(all), PARTS / 2);
    transactions_free(all);
}
END_TEST

START_TEST(the_oldest_first_record_holds_the_restart)
{
    struct transactions *all = transactions_new(1 << 20, "/tmp");
    ck_assert_uint_eq(transactions_oldest(all), 0);
    transactions_touch(all, 9, 100);
    add(all, 8, 200, nothing);
    add(all, 9, 300, nothing);
    ck_assert_uint_eq(transactions_oldest(all), 100);
    end(all, WF_XACT_ABORT, 9);
    ck_assert_uint_eq(transactions_oldest(all), 200);
    end(all, WF_XACT_COMMIT, 8);
    ck_assert_uint_eq(transactions_oldest(all), 0);
    transactions_free(all);
}
END_TEST

START_TEST(a_crash_spares_only_prepared_transactions)
{
    struct transactions *all = transactions_new(1 << 20, "/tmp");
    transactions_touch(all, 7, 100);
    transactions_touch(all, 8, 200);
    end(all, WF_XACT_PREPARE, 8);
    transactions_discard_unprepared(all);
    ck_assert_uint_eq(transactions_oldest(all), 200);
    transactions_free(all);
}
END_TEST

START_TEST(the_horizon_holds_across_wraparound)
{
    struct transactions *all = transactions_new(1 << 20, "/tmp");
    transactions_touch(all, UINT32_MAX, 100);
    transactions_touch(all, 4, 200);
    transactions_discard_before(all, UINT32_MAX - 1);
    ck_assert_uint_eq(transactions_count(all), 2);
    transactions_discard_before(all, 4);
    ck_assert_uint_eq(transactions_oldest(all), 200);
    transactions_free(all);
}
END_TEST

START_TEST(a_spill_that_fails_names_the_flags)
{
    struct transactions *all = transactions_new(1, "/dev/null/work");
    struct wc_error err;
    ck_assert_int_eq(transactions_add(all, 5, &(struct item){.lsn = 1}, nothing, nothing, &err),
                     WC_FAILED);
    ck_assert_str_eq(err.message,
                     "cannot make a large transaction's file in /dev/null/work: Not a directory; "
                     "make room there, or change --work-dir or --memory-limit");
    transactions_free(all);
}
END_TEST

UNIT_SUITE(transactions)
{
    UNIT_ADD_ROWS(subtransactions_come_back_in_wal_order_under_any_limit, limits);
    tcase_add_test(tc, the_oldest_first_record_holds_the_restart);
    tcase_add_test(tc, a_crash_spares_only_prepared_transactions);
    tcase_add_test(tc, the_horizon_holds_across_wraparound);
    tcase_add_test(tc, a_spill_that_fails_names_the_flags);
}
