#include "unit.h"

#include "walfmt/version.h"

static const struct {
    int server_version_num;
    const char *name;
} servers[] = {
    {90426, NULL},  {90500, "9.5"}, {90525, "9.5"}, {90603, "9.6"}, {100023, "10"},
    {150120, "15"}, {180006, "18"}, {190000, "19"}, {200000, NULL},
};

START_TEST(minor_release_finds_its_major)
{
    const struct wf_version *version = wf_version_by_number(servers[_i].server_version_num);
    ck_assert_pstr_eq(version ? version->name : NULL, servers[_i].name);
    if (version)
        ck_assert_ptr_eq(wf_version_by_magic(version->magic), version);
}
END_TEST

UNIT_SUITE(version)
{
    UNIT_ADD_ROWS(minor_release_finds_its_major, servers);
}
