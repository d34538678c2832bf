/* A quick run of the fuzz targets. They abort on a broken promise, and sanitizers do the rest. */
#include "../../fuzz/targets.h"
#include "fixture.h"
#include "unit.h"

#include <glob.h>
#include <search.h>
#include <stdlib.h>

static const struct {
    const char *name;
    bool (*run)(struct wc_bytes input);
} targets[] = {{"record", fuzz_record}, {"tuple", fuzz_tuple}, {"datum", fuzz_datum}};

struct tally {
    void *kinds_seen;
    size_t accepted[ARRAY_LEN(targets)];
    size_t refused[ARRAY_LEN(targets)];
};

static size_t
target_named(const char *name)
{
    size_t i = 0;
    while (i < ARRAY_LEN(targets) && strncmp(name, targets[i].name, strlen(targets[i].name)) != 0)
        i++;
    ck_assert_msg(i < ARRAY_LEN(targets), "%s names no target", name);
    return i;
}

/* The copy has no room to spare, so that reading one byte too many is seen. */
static bool
run_copy(size_t target, struct wc_bytes input, size_t flip_at, uint8_t flip)
{
    uint8_t *copy = memcpy(wc_alloc(input.len), input.ptr, input.len);
    copy[flip_at] ^= flip;
    bool accepted = targets[target].run((struct wc_bytes){copy, input.len});
    free(copy);
    return accepted;
}

static int
compare_kinds(const void *left, const void *right)
{
    return strcmp(left, right);
}

static void
run_seed(void *context, const char *kind, struct wc_bytes input)
{
    enum { MAX_DAMAGED = 96 };
    struct tally *tally = context;
    if (tfind(kind, &tally->kinds_seen, compare_kinds))
        return;
    tsearch(wc_strdup(kind), &tally->kinds_seen, compare_kinds);

    size_t target = target_named(kind);
    bool accepted = run_copy(target, input, 0, 0);
    ck_assert_msg(accepted || targets[target].run == fuzz_tuple, "%s is refused", kind);
    tally->accepted[target] += accepted;
    for (size_t at = 0; at < WC_MIN(input.len, MAX_DAMAGED); at++) {
        tally->refused[target] += !run_copy(target, input, at, (uint8_t)(1 << random() % 8));
        tally->refused[target] += !run_copy(target, (struct wc_bytes){input.ptr, at + 1}, 0, 0);
    }
}

static const char *const seeded_versions[] = {"9.5", "18"};

START_TEST(seeds_are_accepted_and_damage_does_no_harm)
{
    struct wc_buf segment = fixture_load_segment(seeded_versions[_i]);
    struct tally tally = {0};
    srandom(1);
    ck_assert(fuzz_find_seeds(wc_buf_bytes(&segment), run_seed, &tally));
    for (size_t i = 0; i < ARRAY_LEN(targets); i++) {
        ck_assert_uint_gt(tally.accepted[i], 0);
        ck_assert_uint_gt(tally.refused[i], 0);
    }
    tdestroy(tally.kinds_seen, free);
    wc_buf_free(&segment);
}
END_TEST

START_TEST(findings_do_no_harm)
{
    glob_t found = {0};
    int status = glob(SOURCE_ROOT "/tests/fuzz/findings/*", 0, NULL, &found);
    ck_assert(status == 0 || status == GLOB_NOMATCH);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct wc_buf input = fixture_load_file(found.gl_pathv[i]);
        run_copy(target_named(basename(found.gl_pathv[i])), wc_buf_bytes(&input), 0, 0);
        wc_buf_free(&input);
    }
    globfree(&found);
}
END_TEST

UNIT_SUITE(fuzz)
{
    UNIT_ADD_ROWS(seeds_are_accepted_and_damage_does_no_harm, seeded_versions);
    tcase_add_test(tc, findings_do_no_harm);
}
