#include "unit.h"

#include <stdio.h>
#include <stdlib.h>

#include "source/wal/pages/store.h"

enum { PAGES = 1500, OFFSETS = 12, STEPS = 20000, LONGEST = 3000 };

static const size_t limits[] = {1, 100 << 10, 1 << 30};

/* A tuple is len bytes of fill. */
struct expected {
    uint16_t len;
    uint8_t fill;
};

struct model {
    struct expected tuples[PAGES][OFFSETS + 1];
    uint64_t lsns[PAGES];
};

static void
check_tuple(struct wc_bytes tuple, struct expected expected)
{
    uint8_t bytes[LONGEST];
    memset(bytes, expected.fill, expected.len);
    if (!wc_bytes_equal(tuple, (struct wc_bytes){bytes, expected.len}))
        ck_abort_msg("a tuple of %zu bytes, and not the one of %u", tuple.len, expected.len);
}

static void
trim(struct page_store *store, struct model *model, uint64_t lsn)
{
    page_store_trim(store, lsn);
    for (size_t page = 0; page < PAGES; page++)
        if (model->lsns[page] < lsn)
            memset(model->tuples[page], 0, sizeof model->tuples[page]);
}

START_TEST(each_tuple_comes_back_under_any_limit)
{
    struct recent_xids *committed = wc_alloc(sizeof *committed);
    struct model *model = wc_alloc(sizeof *model);
    char dir[] = "/tmp/walcap-pages-XXXXXX";
    struct page_store *store = page_store_new(limits[_i], mkdtemp(dir), committed);
    unsigned seed = 1;
    uint8_t bytes[LONGEST];
    struct wc_error err;

    for (uint64_t lsn = 1; lsn <= STEPS; lsn++) {
        unsigned number = (unsigned)rand_r(&seed) % (lsn % 2 ? PAGES : 20);
        uint16_t read = (uint16_t)(1 + rand_r(&seed) % OFFSETS);
        uint16_t written = (uint16_t)(1 + rand_r(&seed) % OFFSETS);
        bool afresh = rand_r(&seed) % 50 == 0;
        struct heap_page *page;
        if (page_store_open(store, number + 1, lsn, afresh, read, &page, &err) != WC_OK)
            ck_abort_msg("%s", err.message);
        if (afresh)
            memset(model->tuples[number], 0, sizeof model->tuples[number]);
        model->lsns[number] = lsn;
        check_tuple(heap_page_get(page, read), model->tuples[number][read]);

        /* A delete that never commits leaves the tuple, and an empty one hides any earlier. */
        heap_page_delete(page, read, (uint32_t)lsn);
        struct expected tuple = {(uint16_t)(lsn % 9 ? rand_r(&seed) % LONGEST : 0), (uint8_t)lsn};
        memset(bytes, tuple.fill, tuple.len);
        heap_page_set(page, written, (struct wc_bytes){bytes, tuple.len}, committed);
        model->tuples[number][written] = tuple;
        if (page_store_settle(store, &err) != WC_OK)
            ck_abort_msg("%s", err.message);
        if (lsn % 7000 == 0)
            trim(store, model, lsn - 2000);
    }
    page_store_free(store);
    ck_assert_int_eq(remove(dir), 0);
    free(model);
    free(committed);
}
END_TEST

START_TEST(tuples_whose_delete_has_committed_take_no_room)
{
    struct recent_xids *committed = wc_alloc(sizeof *committed);
    struct heap_page page = {0};
    uint8_t bytes[2000] = {0};
    for (uint16_t offset = 1; offset <= 250; offset++) {
        heap_page_set(&page, offset, (struct wc_bytes){bytes, sizeof bytes}, committed);
        heap_page_delete(&page, offset - 1, offset);
        recent_xids_add(committed, offset);
    }
    ck_assert_uint_eq(heap_page_get(&page, 250).len, sizeof bytes);
    ck_assert_uint_lt(page.room, 2 * (size_t)WF_PAGE_SIZE);
    heap_page_clear(&page);
    free(committed);
}
END_TEST

UNIT_SUITE(page_store)
{
    UNIT_ADD_ROWS(each_tuple_comes_back_under_any_limit, limits);
    tcase_add_test(tc, tuples_whose_delete_has_committed_take_no_room);
}
