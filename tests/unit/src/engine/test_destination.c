#include "unit.h"

#include "command/destinations.h"

static const struct {
    const char *target;
    const char *title;
} choices[] = {
    {NULL, "a file"},
    {"", "a SQL target"},
    {"dbname=shop", "a SQL target"},
    {"sqlite:shop.db", "a SQL target"},
    {"kafka://broker", "Kafka"},
    {"KAFKA://broker", "Kafka"},
};

START_TEST(target_chooses_the_destination)
{
    struct settings settings = {.target = (char *)choices[_i].target};
    destination_choose(&settings, destinations);
    ck_assert_str_eq(settings.destination->title, choices[_i].title);
}
END_TEST

static bool
takes_anything(const struct settings *settings)
{
    (void)settings;
    return true;
}

START_TEST(a_scheme_wins_wherever_its_row_is)
{
    const struct destination any = {.recognises = takes_anything}, own = {.scheme = "own://"};
    const struct destination *const tables[][3] = {{&any, &own, NULL}, {&own, &any, NULL}};
    for (size_t i = 0; i < ARRAY_LEN(tables); i++) {
        struct settings settings = {.target = (char *)"own://x"};
        destination_choose(&settings, tables[i]);
        ck_assert_ptr_eq(settings.destination, &own);
    }
}
END_TEST

static const struct {
    struct bound_output a, b;
    bool equal;
} bindings[] = {
    {{"kafka://b/p", "json", 0, 0}, {"KAFKA://b/p", "json", -1, 7}, true},
    {{"kafka://b/p", "json", 0, 0}, {"kafka://b/P", "json", 0, 0}, false},
    {{"kafka://b/p", "json", 0, 0}, {"kafka://b/p", "debezium", 0, 0}, false},
    {{"kafka://b/p", "json", 0, 0}, {"", "json", 0, 0}, false},
    {{"/out://x", "json", 0, 0}, {"/OUT://x", "json", 0, 0}, false},
};

START_TEST(only_a_scheme_may_differ_in_case)
{
    ck_assert(bound_output_equal(&bindings[_i].a, &bindings[_i].b) == bindings[_i].equal);
}
END_TEST

UNIT_SUITE(destination)
{
    UNIT_ADD_ROWS(target_chooses_the_destination, choices);
    tcase_add_test(tc, a_scheme_wins_wherever_its_row_is);
    UNIT_ADD_ROWS(only_a_scheme_may_differ_in_case, bindings);
}
