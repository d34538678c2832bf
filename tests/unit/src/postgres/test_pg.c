#include "unit.h"

#include "postgres/pg.h"

/* libpq would quote a part of each in its error. None gets as far as a socket. */
static const char *const mangled_dsns[] = {
    "password=one hunter2",
    "password='hunter2",
    "user= password=hunter2",
    "host=/nowhere;password=hunter2",
    "postgresql://me:hunter2@[::1",
    "postgresql://me:one@hunter2@%2Fnowhere/db",
    "postgresql://me:hunter2/two@%2Fnowhere/db",
    "postgresql://me:hunter2%zz@%2Fnowhere/db",
    "postgress://me:hunter2@%2Fnowhere/db",
    "jdbc:postgresql://%2Fnowhere/db?password=hunter2",
};

START_TEST(mangled_dsn_is_not_shown)
{
    struct pg pg;
    struct wc_error err;
    ck_assert_int_eq(pg_connect(&pg, "source", mangled_dsns[_i], 1000, &err), WC_FAILED);
    ck_assert_ptr_eq(strstr(err.message, "--source is not a valid connection string"), err.message);
    ck_assert_ptr_null(strstr(err.message, "hunter2"));
    pg_close(&pg);
}
END_TEST

UNIT_SUITE(pg)
{
    UNIT_ADD_ROWS(mangled_dsn_is_not_shown, mangled_dsns);
}
