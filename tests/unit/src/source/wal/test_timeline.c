#include "unit.h"

#include "source/wal/segments/timeline.h"

START_TEST(each_byte_has_one_timeline)
{
    struct timelines history;
    struct wc_error err;
    const char *text = "# a comment\n1\t0/3000100\tno recovery target\n\n3\t0/5000000\tbefore x\n";
    ck_assert_int_eq(timelines_parse(text, 4, &history, &err), WC_OK);

    ck_assert_uint_eq(timeline_at(&history, 0x30000FF), 1);
    ck_assert_uint_eq(timeline_at(&history, 0x3000100), 3);
    ck_assert_uint_eq(timeline_at(&history, 0x5000000), 4);
    ck_assert_uint_eq(timeline_of_segment(&history, 0x2FFFFFF, 1 << 24), 1);
    ck_assert_uint_eq(timeline_of_segment(&history, 0x3000000, 1 << 24), 3);
    ck_assert_uint_eq(timeline_of_segment(&history, 0x4000000, 1 << 24), 3);
    ck_assert_uint_eq(timeline_end(&history, 1), 0x3000100);
    ck_assert_uint_eq(timeline_end(&history, 2), 0);
    ck_assert_uint_eq(timeline_end(&history, 4), UINT64_MAX);
    timelines_release(&history);
}
END_TEST

START_TEST(recovery_to_an_earlier_point_cuts_ancestors_short)
{
    struct timelines history;
    struct wc_error err;
    ck_assert_int_eq(timelines_parse("1\t0/500\tx\n2\t0/300\tx\n", 3, &history, &err), WC_OK);
    ck_assert_uint_eq(timeline_at(&history, 0x400), 3);
    ck_assert_uint_eq(timeline_end(&history, 1), 0x300);
    timelines_release(&history);
}
END_TEST

static const char *const bad_histories[] = {
    "1\t0/1\n2\n", "1\t0/1\n2\t17\n", "1\t0/1\n1\t0/2\n", "1\t0/1\n3\t0/2\n", "\nx\t0/2\n",
};

START_TEST(bad_history_names_its_line)
{
    struct timelines history;
    struct wc_error err;
    ck_assert_int_eq(timelines_parse(bad_histories[_i], 3, &history, &err), WC_CORRUPT);
    ck_assert_str_eq(
        err.message,
        "line 2 of the history of timeline 3 is not an ancestor and its last position");
}
END_TEST

UNIT_SUITE(timeline)
{
    tcase_add_test(tc, each_byte_has_one_timeline);
    tcase_add_test(tc, recovery_to_an_earlier_point_cuts_ancestors_short);
    UNIT_ADD_ROWS(bad_history_names_its_line, bad_histories);
}
