#include "unit.h"

#include "base/clock.h"
#include "base/status.h"

START_TEST(tables_are_told_apart_by_both_names)
{
    struct status status = {0};
    struct table_counts *first = status_table(&status, "a", "bc");
    struct table_counts *second = status_table(&status, "ab", "c");
    ck_assert_ptr_ne(first, second);
    ck_assert_ptr_eq(status_table(&status, "a", "bc"), first);
    ck_assert_str_eq(first->schema, "a");
    ck_assert_str_eq(first->name, "bc");
    ck_assert(status.tables == second && second->next == first && !first->next);
    status_release(&status);
}
END_TEST

START_TEST(delay_is_never_negative)
{
    struct status status = {0};
    ck_assert_double_eq(status_delay(&status), 0);
    status.undelivered_time = clock_pg_micros() + 60000000;
    ck_assert_double_eq(status_delay(&status), 0);
    status.undelivered_time = clock_pg_micros() - 60000000;
    ck_assert_double_eq_tol(status_delay(&status), 60, 10);
}
END_TEST

UNIT_SUITE(status)
{
    tcase_add_test(tc, tables_are_told_apart_by_both_names);
    tcase_add_test(tc, delay_is_never_negative);
}
