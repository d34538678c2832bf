#include <stdlib.h>

#include "model/rules/condition.h"
#include "unit.h"

#define GRAMMAR "; a condition compares columns with literals, and has IN, IS NULL, AND, OR and NOT"
#define A_LITERAL "expected a number, TRUE, FALSE or a text in single quotes at "

static const struct {
    const char *text;
    const char *message;
} bad_conditions[] = {
    {"", "expected a column at its end" GRAMMAR},
    {"a = 1 AND", "expected a column at its end" GRAMMAR},
    {"true", "expected a comparison at its end" GRAMMAR},
    {"1 = 1", "expected a column at \"1\"" GRAMMAR},
    {"a = b", A_LITERAL "\"b\"" GRAMMAR},
    {"a = 1e5", A_LITERAL "\"1e5\"" GRAMMAR},
    {"a = E'\\n'", A_LITERAL "\"E'\\n'\"" GRAMMAR},
    {"a = 'x", "expected a closing quote for the text at \"'x\"" GRAMMAR},
    {"a = '1'::int", "expected a comparison, AND or OR at \"::int\"" GRAMMAR},
    {"a = 1 # note", "expected a comparison, AND or OR at \"# note\"" GRAMMAR},
    {"a = 1; b = 2", "expected a comparison, AND or OR at \"; b = 2\"" GRAMMAR},
    {"a LIKE 'x%'", "expected a comparison, AND or OR at \"LIKE 'x%'\"" GRAMMAR},
    {"lower(a) = 'x'", "expected a comparison, AND or OR at \"(a) = 'x'\"" GRAMMAR},
    {"a NOT BETWEEN 1 AND 2", "expected IN at \"BETWEEN 1 AND 2\"" GRAMMAR},
    {"a IS TRUE", "expected NULL at \"TRUE\"" GRAMMAR},
    {"a IN 1", "expected a list in parentheses at \"1\"" GRAMMAR},
    {"a IN (1 2)", "expected a comma or a closing parenthesis at \"2)\"" GRAMMAR},
    {"(a = 1", "expected AND, OR or a closing parenthesis at its end" GRAMMAR},
    {"a NOT IN (1, NULL)", "nothing equals NULL; write IS NULL or IS NOT NULL"},
    {"User = 'bob'", "user is a function in SQL; for a column of that name, write \"user\""},
    {"a = '\xE9'", "it is not UTF-8; write it in that, whatever the source's encoding"},
};

START_TEST(a_bad_condition_is_refused)
{
    struct condition *condition;
    struct wc_error err = {0};
    ck_assert_int_eq(condition_parse(bad_conditions[_i].text, &condition, &err), WC_USAGE);
    ck_assert_str_eq(err.message, bad_conditions[_i].message);
}
END_TEST

/* Each is made of pieces, which are numbered where they end in c, and closed after the end. */
static const struct {
    const char *piece;
    const char *closing;
    int most;
    const char *message;
} limits[] = {
    {"(", ")", CONDITION_DEEPEST, "it is nested more than 64 deep; flatten it"},
    {"NOT ", "", CONDITION_DEEPEST, "it is nested more than 64 deep; flatten it"},
    {"c", "", CONDITION_MOST_COLUMNS - 1, "it names more than 64 columns; use fewer"},
    {" ", "", CONDITION_MOST_BYTES - 1, "it is longer than 1048576 bytes; shorten it"},
};

START_TEST(a_limit_is_reached_and_not_passed)
{
    for (int count = limits[_i].most; count <= limits[_i].most + 1; count++) {
        struct wc_buf text = {0};
        struct condition *condition = NULL;
        struct wc_error err = {0};
        for (int i = 0; i < count; i++) {
            wc_buf_puts(&text, limits[_i].piece);
            if (*limits[_i].piece == 'c')
                wc_buf_printf(&text, "%d OR ", i);
        }
        wc_buf_putc(&text, 'a');
        for (int i = 0; i < count; i++)
            wc_buf_puts(&text, limits[_i].closing);
        enum wc_status status = condition_parse(wc_buf_text(&text), &condition, &err);
        ck_assert_int_eq(status, count == limits[_i].most ? WC_OK : WC_USAGE);
        ck_assert_str_eq(err.message, status == WC_OK ? "" : limits[_i].message);
        condition_free(condition);
        wc_buf_free(&text);
    }
}
END_TEST

/* By a table whose one column is a. */
static enum wc_status
judge(const char *type, const char *text, struct wf_datum value, enum row_verdict *out,
      struct wc_error *err)
{
    struct table_def table = {.column_count = 1, .columns = wc_alloc(sizeof *table.columns)};
    struct condition *condition;
    struct bound_condition *bound = NULL;
    table.columns->name = wc_strdup("a");
    column_def_set_type(table.columns, type);
    ck_assert_int_eq(condition_parse(text, &condition, err), WC_OK);
    enum wc_status status = condition_bind(condition, &table, (uint16_t[]){0}, &bound, err);
    if (status == WC_OK)
        *out = condition_judge(bound, &value);
    bound_condition_free(bound);
    condition_free(condition);
    table_def_release(&table);
    return status;
}

#define NO_QUOTES "; compare it with a number without quotes"
#define A_NUMBER "; compare it with a number such as 7 or -1.5"
#define A_DATE "column a is date; compare it with a date such as '2024-01-31'"
#define A_TIME "; compare it with a time such as '13:00:00'"
#define NO_ZONE "; compare it with a time without a zone, such as '2024-01-31 13:00:00'"
#define A_ZONE "; compare it with a time with its offset from UTC, such as '2024-01-31 13:00:00+00'"
#define INEXACT ", which walcap cannot compare exactly; use another column, or IS NULL"

static const struct {
    const char *type;
    const char *text;
    const char *ending;
} misfits[] = {
    {"integer", "a = '1.5'", "column a is integer" NO_QUOTES},
    {"integer", "a = 'NaN'", NO_QUOTES},
    {"smallint", "a < '32768'", NO_QUOTES},
    {"bigint", "a > '-9223372036854775809'", NO_QUOTES},
    {"integer", "a = ''", A_NUMBER},
    {"integer", "a", A_NUMBER},
    {"numeric", "a = '1e5'", A_NUMBER},
    {"double precision", "a = '1e-400'", A_NUMBER},
    {"double precision", "a = '1e400'", A_NUMBER},
    {"real", "a = 0.1", "column a is real" INEXACT},
    {"citext", "a = 'x'", "column a is citext" INEXACT},
    {"jsonb", "a = '{}'", INEXACT},
    {"boolean", "a = 1", "; compare it with TRUE or FALSE"},
    {"text", "a = 1", "; compare it with a text in single quotes"},
    {"text", "a < 'x'",
     "the order of column a depends on a collation, which walcap cannot judge exactly; use =, <> "
     "or IN"},
    {"uuid", "a = 'A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11'",
     "a UUID in lower case, with its hyphens"},
    {"date", "a = 'today'", A_DATE},
    {"date", "a = '01/02/2024'", A_DATE},
    {"date", "a = '2023-02-29'", A_DATE},
    {"date", "a < '2024-01-31 12:00'", A_DATE},
    {"date", "a = '4714-11-23 BC'", A_DATE},
    {"date", "a = '5874898-01-01'", A_DATE},
    {"time", "a = '12:30.5'", A_TIME},
    {"time", "a = '24:00:00.1'", A_TIME},
    {"time", "a = '12:00:00.1234567'", A_TIME},
    {"time", "a = 'infinity'", A_TIME},
    {"timestamp", "a = '2024-01-31 12:00+01'", NO_ZONE},
    {"timestamp", "a = '294277-01-01'", NO_ZONE},
    {"timestamptz", "a = '2024-01-31 12:00'", A_ZONE},
    {"timestamptz", "a = '2024-01-31 12:00+16'", A_ZONE},
};

START_TEST(what_postgresql_might_read_otherwise_is_refused)
{
    enum row_verdict verdict;
    struct wc_error err = {0};
    ck_assert_int_eq(judge(misfits[_i].type, misfits[_i].text, (struct wf_datum){.form = WF_NULL},
                           &verdict, &err),
                     WC_USAGE);
    size_t len = strlen(err.message);
    ck_assert_str_eq(err.message + len - WC_MIN(len, strlen(misfits[_i].ending)),
                     misfits[_i].ending);
}
END_TEST

static const struct {
    const char *type;
    const char *text;
    size_t size;
    enum row_verdict verdict;
} toasted[] = {
    {"text", "a = 'abc'", 3000, ROW_OUT},
    {"text", "a <> 'abc'", 3000, ROW_IN},
    {"text", "a NOT IN ('', 'abc')", 4, ROW_IN},
    {"text", "a IN ('', 'abc')", 3, ROW_UNKNOWN},
    {"text", "a = 'abc'", 0, ROW_UNKNOWN},
    {"text", "a = 'éé'", 2, ROW_UNKNOWN},
    {"text", "a = 'abc' OR a IS NOT NULL", 3, ROW_IN},
    {"character(3000)", "a = 'abc'", 3000, ROW_UNKNOWN},
    {"numeric", "a = 1", 3000, ROW_UNKNOWN},
};

START_TEST(a_toasted_value_is_judged_by_its_size_where_that_is_exact)
{
    enum row_verdict verdict;
    struct wc_error err = {0};
    struct wf_datum value = {{NULL, toasted[_i].size}, WF_EXTERNAL};
    ck_assert_int_eq(judge(toasted[_i].type, toasted[_i].text, value, &verdict, &err), WC_OK);
    ck_assert_int_eq(verdict, toasted[_i].verdict);
}
END_TEST

UNIT_SUITE(condition)
{
    UNIT_ADD_ROWS(a_bad_condition_is_refused, bad_conditions);
    UNIT_ADD_ROWS(a_limit_is_reached_and_not_passed, limits);
    UNIT_ADD_ROWS(what_postgresql_might_read_otherwise_is_refused, misfits);
    UNIT_ADD_ROWS(a_toasted_value_is_judged_by_its_size_where_that_is_exact, toasted);
}
