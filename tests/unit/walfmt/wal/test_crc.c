#include "unit.h"

#include "walfmt/crc.h"

#include <stdlib.h>

START_TEST(check_value_is_that_of_crc32c)
{
    ck_assert_uint_eq(wf_crc(0, wc_bytes_of("123456789")), 0xE3069283);
    ck_assert_uint_eq(wf_crc_portable(0, wc_bytes_of("123456789")), 0xE3069283);
}
END_TEST

START_TEST(hardware_and_portable_agree_wherever_bytes_are_split)
{
    uint8_t bytes[2400];
    srandom(1);
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)random();

    struct wc_bytes all = {bytes, sizeof bytes};
    for (size_t split = 0; split <= sizeof bytes; split++) {
        struct wc_bytes head = {bytes, split};
        ck_assert_uint_eq(wf_crc(0, head), wf_crc_portable(0, head));
        ck_assert_uint_eq(wf_crc(wf_crc(0, head), wc_bytes_after(all, split)),
                          wf_crc_portable(0, all));
    }
}
END_TEST

UNIT_SUITE(crc)
{
    tcase_add_test(tc, check_value_is_that_of_crc32c);
    tcase_add_test(tc, hardware_and_portable_agree_wherever_bytes_are_split);
}
