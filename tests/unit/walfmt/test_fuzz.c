/* A quick run of the fuzz targets. They abort on a broken promise, and sanitizers do the rest. */
#include "../../fuzz/targets.h"
#include "fixture.h"
#include "unit.h"

#include <glob.h>
#include <search.h>
#include <stdlib.h>
#include <unistd.h>

static const char *const wal_targets[] = {"record", "tuple", "datum"};

struct tally {
    void *kinds_seen;
    size_t accepted[ARRAY_LEN(wal_targets)];
    size_t refused[ARRAY_LEN(wal_targets)];
};

/* text is the name, and then a slash or a dash. NULL for a target of a feature that is off. */
static const struct fuzz_target *
target_named(const char *text)
{
    size_t len = strcspn(text, "/-");
    for (const struct fuzz_target *target = fuzz_targets; target; target = target->next)
        if (strlen(target->name) == len && strncmp(text, target->name, len) == 0)
            return target;
    char *source = wc_format(SOURCE_ROOT "/tests/fuzz/%.*s.c", (int)len, text);
    ck_assert_msg(access(source, F_OK) == 0, "%s names no target", text);
    free(source);
    return NULL;
}

/* The copy has no room to spare, so that reading one byte too many is seen. */
static bool
run_copy(const struct fuzz_target *target, struct wc_bytes input, size_t flip_at, uint8_t flip)
{
    uint8_t *copy = memcpy(wc_alloc(input.len), input.ptr, input.len);
    copy[flip_at] ^= flip;
    bool accepted = target->run((struct wc_bytes){copy, input.len});
    free(copy);
    return accepted;
}

/* Flips a bit at every step bytes before end, and cuts the input there. Counts the refusals. */
static size_t
run_damaged(const struct fuzz_target *target, struct wc_bytes input, size_t end, size_t step)
{
    size_t refused = 0;
    for (size_t at = 0; at < WC_MIN(input.len, end); at += step) {
        refused += !run_copy(target, input, at, (uint8_t)(1 << random() % 8));
        refused += !run_copy(target, (struct wc_bytes){input.ptr, at + 1}, 0, 0);
    }
    return refused;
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

    const struct fuzz_target *target = target_named(kind);
    bool accepted = run_copy(target, input, 0, 0);
    ck_assert_msg(accepted || strcmp(target->name, "tuple") == 0, "%s is refused", kind);
    for (size_t i = 0; i < ARRAY_LEN(wal_targets); i++) {
        if (strcmp(target->name, wal_targets[i]) == 0) {
            tally->accepted[i] += accepted;
            tally->refused[i] += run_damaged(target, input, MAX_DAMAGED, 1);
        }
    }
}

static const char *const seeded_versions[] = {"9.5", "18"};

START_TEST(seeds_are_accepted_and_damage_does_no_harm)
{
    struct wc_buf segment = fixture_load_segment(seeded_versions[_i]);
    struct tally tally = {0};
    srandom(1);
    ck_assert(fuzz_find_seeds(wc_buf_bytes(&segment), run_seed, &tally));
    for (size_t i = 0; i < ARRAY_LEN(wal_targets); i++) {
        ck_assert_uint_gt(tally.accepted[i], 0);
        ck_assert_uint_gt(tally.refused[i], 0);
    }
    tdestroy(tally.kinds_seen, free);
    wc_buf_free(&segment);
}
END_TEST

START_TEST(samples_are_accepted_and_damage_does_no_harm)
{
    enum { DAMAGED_PLACES = 1000 };
    static const char folder[] = SOURCE_ROOT "/tests/fuzz/samples/";
    glob_t found = {0};
    size_t refused = 0;
    ck_assert_int_eq(glob(SOURCE_ROOT "/tests/fuzz/samples/*/*", 0, NULL, &found), 0);
    srandom(1);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *path = found.gl_pathv[i];
        const struct fuzz_target *target = target_named(path + strlen(folder));
        if (!target)
            continue;
        struct wc_buf file = fixture_load_file(path);
        struct wc_bytes input = wc_buf_bytes(&file);
        ck_assert_msg(run_copy(target, input, 0, 0), "%s is refused", path);
        refused += run_damaged(target, input, input.len, input.len / DAMAGED_PLACES + 1);
        wc_buf_free(&file);
    }
    ck_assert_uint_gt(refused, 0);
    globfree(&found);
}
END_TEST

START_TEST(findings_do_no_harm)
{
    glob_t found = {0};
    int status = glob(SOURCE_ROOT "/tests/fuzz/findings/*", 0, NULL, &found);
    ck_assert(status == 0 || status == GLOB_NOMATCH);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        struct wc_buf input = fixture_load_file(found.gl_pathv[i]);
        const struct fuzz_target *target = target_named(basename(found.gl_pathv[i]));
        if (target)
            run_copy(target, wc_buf_bytes(&input), 0, 0);
        wc_buf_free(&input);
    }
    globfree(&found);
}
END_TEST

UNIT_SUITE(fuzz)
{
    enum { SECONDS_UNDER_A_SANITIZER = 240 };
    tcase_set_timeout(tc, SECONDS_UNDER_A_SANITIZER);
    UNIT_ADD_ROWS(seeds_are_accepted_and_damage_does_no_harm, seeded_versions);
    tcase_add_test(tc, samples_are_accepted_and_damage_does_no_harm);
    tcase_add_test(tc, findings_do_no_harm);
}
