/*
 * A file of unit tests ends with a suite, which registers itself:
 *
 *     UNIT_SUITE(tuple)
 *     {
 *         tcase_add_test(tc, short_header_is_refused);
 *         UNIT_ADD_ROWS(bad_header_is_refused, bad_headers);
 *     }
 *
 * CK_RUN_SUITE=tuple runs it alone. SOURCE_ROOT is the path of the repository.
 */
#ifndef TESTS_UNIT_H
#define TESTS_UNIT_H

#include "walfmt/base.h"

#include <check.h>

void unit_register(const char *name, void (*add_tests)(TCase *tc));

#define UNIT_SUITE(name)                                                                           \
    static void add_##name##_tests(TCase *tc);                                                     \
    __attribute__((constructor)) static void register_##name##_tests(void)                         \
    {                                                                                              \
        unit_register(#name, add_##name##_tests);                                                  \
    }                                                                                              \
    static void add_##name##_tests(TCase *tc)

/* Runs test once for each row of a table, with the row's index in _i. */
#define UNIT_ADD_ROWS(test, rows) tcase_add_loop_test(tc, test, 0, (int)ARRAY_LEN(rows))

/* Initializes a struct wc_bytes from a string literal, which may hold zeros. */
/* clang-format off */
#define UNIT_BYTES(literal) {(const uint8_t *)(literal), sizeof(literal) - 1}
/* clang-format on */

#endif
