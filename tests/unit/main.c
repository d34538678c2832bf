#include "unit.h"

#include <stdlib.h>

enum { TIMEOUT_SECONDS = 60 };

static SRunner *runner;

void
unit_register(const char *name, void (*add_tests)(TCase *tc))
{
    TCase *tc = tcase_create(name);
    tcase_set_timeout(tc, TIMEOUT_SECONDS);
    add_tests(tc);

    Suite *suite = suite_create(name);
    suite_add_tcase(suite, tc);
    if (!runner)
        runner = srunner_create(NULL);
    srunner_add_suite(runner, suite);
}

int
main(void)
{
    srunner_run_all(runner, CK_ENV);
    bool passed = srunner_ntests_run(runner) > 0 && srunner_ntests_failed(runner) == 0;
    srunner_free(runner);
    return passed ? EXIT_SUCCESS : EXIT_FAILURE;
}
