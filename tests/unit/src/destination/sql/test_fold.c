/* Random histories, folded, must leave a model of a target as they left the source. */
#include "changes.h"
#include "destination/sql/fold.h"

enum { MOST_ROWS = 64, SEEDS = 1500 };

struct rows {
    struct digits at[MOST_ROWS];
    size_t count;
    bool keyed;
};

struct history {
    unsigned seed;
    bool loose;
    struct table *table;
    struct registry registry;
    struct rows source;
};

struct folded {
    struct wc_buf records;
    struct wc_buf items;
    struct fold fold;
};

static unsigned
pick(struct history *history, unsigned below)
{
    return (unsigned)rand_r(&history->seed) / 16 % below;
}

static struct digits *
find(struct rows *rows, const struct digits *key)
{
    for (size_t i = 0; i < rows->count; i++)
        if (memcmp(rows->at[i].at, key->at, rows->keyed ? 1 : WIDTH) == 0)
            return &rows->at[i];
    return NULL;
}

static void
overlay(struct digits *row, const struct digits *given)
{
    for (size_t i = 0; i < WIDTH; i++)
        if (given->at[i] != '-')
            row->at[i] = given->at[i];
}

static void
change_source(struct history *history, struct wc_buf *out)
{
    struct rows *rows = &history->source;
    struct digits row = {{"01234567"[pick(history, rows->keyed ? 8 : 2)], "01n"[pick(history, 3)],
                          "n123456"[pick(history, rows->keyed ? 7 : 2)]}};
    struct digits *old = rows->count ? &rows->at[pick(history, (unsigned)rows->count)] : NULL;
    struct digits *taken = rows->keyed ? find(rows, &row) : NULL;
    unsigned flags = history->loose && pick(history, 2) ? CHANGE_LOOSE : 0;
    unsigned what = old ? pick(history, 5) : 0;
    if (rows->keyed && (what > 1 || taken) && pick(history, 2))
        row.at[1 + pick(history, 2)] = '-';

    if (what <= 1 && !taken && rows->count < 8 && !strchr(row.at, '-')) {
        put_digits(history->table, NULL, row.at, flags, out);
        rows->at[rows->count++] = row;
    } else if (what <= 1 && taken && flags) {
        put_digits(history->table, NULL, row.at, flags, out);
        overlay(taken, &row);
    } else if (what == 2) {
        put_digits(history->table, old->at, NULL, flags, out);
        *old = rows->at[--rows->count];
    } else if (what == 3 && !taken && flags) {
        put_digits(history->table, row.at, NULL, flags, out);
    } else if (old) {
        if (taken || (rows->keyed && pick(history, 2)))
            row.at[0] = old->at[0];
        put_digits(history->table, old->at, row.at, flags, out);
        overlay(old, &row);
    }
}

static void
fold_changes(struct history *history, enum fold_style style, struct folded *out)
{
    struct wc_error err = {0};
    for (unsigned count = 1 + pick(history, pick(history, 2) ? 4 : 30); count > 0; count--)
        change_source(history, &out->records);
    for (size_t at = 0; at < out->records.len;) {
        struct record *record = (void *)(out->records.ptr + at);
        if (registry_adopt(&history->registry, record, &(struct transaction){0}, &err) != WC_OK)
            ck_abort_msg("%s", err.message);
        wc_buf_put(&out->items, &(struct item){.record = record}, sizeof(struct item));
        at += record->size;
    }
    fold_rows(&out->fold, items_in(&out->items), style);
}

static struct digits
digits_of(const struct wf_datum *row)
{
    struct digits digits = {0};
    for (size_t i = 0; i < WIDTH; i++)
        digits.at[i] =
            row[i].form == WF_TEXT ? (char)row[i].bytes.ptr[0] : "n-"[row[i].form == WF_EXTERNAL];
    return digits;
}

/* As a target that checks its key after each row. Returns whether that took it. */
static bool
write_effect(struct rows *target, const struct effect *effect, enum effect_kind kind)
{
    struct wf_datum values[WIDTH] = {{.form = WF_NULL}, {.form = WF_NULL}, {.form = WF_NULL}};
    record_read_key(effect->first, KEY_BEFORE, values);
    struct digits key = digits_of(values);
    struct digits *found = find(target, &key);
    if (kind == EFFECT_DELETE || kind == EFFECT_LOOSE_DELETE) {
        if (found)
            *found = target->at[--target->count];
        return found || kind == EFFECT_LOOSE_DELETE;
    }
    bool whole = effect_read_row(effect, values);
    struct digits row = digits_of(values);
    struct digits *taken = target->keyed ? find(target, &row) : NULL;
    if (kind == EFFECT_INSERT || (kind == EFFECT_UPSERT && !taken)) {
        target->at[target->count++] = row;
        return whole && !taken;
    }
    found = kind == EFFECT_UPSERT ? taken : found;
    if (found)
        overlay(found, &row);
    return found && (!taken || taken == found);
}

/* Within a group, from the last to the first: a statement promises no order. */
static bool
write_backwards(struct rows *target, const struct fold *fold, const struct effect *effect,
                enum effect_kind kind, bool late)
{
    return !effect ||
           (write_backwards(target, fold, effect->next, kind, late) &&
            (fold_must_wait(fold, effect) != late || write_effect(target, effect, kind)));
}

static bool
write_pass(struct rows *target, const struct fold *fold, bool late)
{
    size_t count;
    const struct group *groups = fold_groups(fold, &count);
    for (size_t i = 0; i < count; i++)
        if (!write_backwards(target, fold, groups[i].first, groups[i].kind, late))
            return false;
    return true;
}

static int
compare_digits(const void *a, const void *b)
{
    return memcmp(a, b, WIDTH);
}

static bool
are_equal(struct rows a, struct rows b)
{
    qsort(a.at, a.count, sizeof *a.at, compare_digits);
    qsort(b.at, b.count, sizeof *b.at, compare_digits);
    return a.count == b.count && memcmp(a.at, b.at, a.count * sizeof *a.at) == 0;
}

static void
release(struct folded *folded)
{
    fold_release(&folded->fold);
    wc_buf_free(&folded->records);
    wc_buf_free(&folded->items);
}

static const struct {
    enum fold_style style;
    bool keyed;
    bool loose;
} kinds[] = {
    {FOLD_FREELY, true, false},        {FOLD_FREELY, true, true},
    {FOLD_FREELY, false, false},       {FOLD_FOR_REFERENCES, true, false},
    {FOLD_FOR_REFERENCES, true, true}, {FOLD_FOR_REFERENCES, false, false},
    {FOLD_NOTHING, true, true},        {FOLD_NOTHING, false, false},
};

START_TEST(two_batches_side_by_side_give_what_the_source_has)
{
    struct history history = {.loose = kinds[_i].loose, .source.keyed = kinds[_i].keyed};
    history.table = digits_table("t", kinds[_i].keyed);
    struct rows target = history.source;
    for (unsigned seed = 1; seed <= SEEDS; seed++) {
        struct folded first = {0};
        struct folded second = {0};
        history.seed = seed;
        fold_changes(&history, kinds[_i].style, &first);
        fold_changes(&history, kinds[_i].style, &second);
        fold_compare(&second.fold, &first.fold);
        if (!write_pass(&target, &second.fold, false) || !write_pass(&target, &first.fold, false) ||
            !write_pass(&target, &second.fold, true) || !are_equal(target, history.source))
            ck_abort_msg("seed %u", seed);
        release(&first);
        release(&second);
    }
    registry_release(&history.registry);
    table_release(history.table);
}
END_TEST

/* Each change is "BEFORE AFTER", with dots for a row that it lacks. */
static const struct {
    const char *changes[4];
    const char *groups;
} foldings[] = {
    {{"... 100", "100 11-", "110 1-2"}, "insert 112 "},
    {{"... 100", "100 200", "200 ..."}, ""},
    {{"100 2--", "200 31-"}, "update 31- "},
    {{"... 200", "100 ...", "... 155"}, "delete 1 insert 200 155 "},
    {{"100 2--", "000 1--"}, "update 2-- update 1-- "},
    {{"... 100", "... 111"}, "insert 100 insert 111 "},
};

START_TEST(changes_of_a_key_become_one)
{
    static const char *const names[] = {"delete", "", "update", "", "insert"};
    struct table *table = digits_table("t", true);
    struct registry registry = {0};
    struct folded folded = {0};
    struct wc_error err = {0};
    for (const char *const *change = foldings[_i].changes; *change; change++)
        put_digits(table, **change == '.' ? NULL : *change,
                   (*change)[4] == '.' ? NULL : *change + 4, 0, &folded.records);
    for (size_t at = 0; at < folded.records.len;) {
        struct record *record = (void *)(folded.records.ptr + at);
        ck_assert_int_eq(registry_adopt(&registry, record, &(struct transaction){0}, &err), WC_OK);
        wc_buf_put(&folded.items, &(struct item){.record = record}, sizeof(struct item));
        at += record->size;
    }
    fold_rows(&folded.fold, items_in(&folded.items), FOLD_FREELY);

    struct wc_buf told = {0};
    size_t count;
    const struct group *groups = fold_groups(&folded.fold, &count);
    for (size_t i = 0; i < count; i++) {
        wc_buf_printf(&told, "%s ", names[groups[i].kind]);
        for (const struct effect *effect = groups[i].first; effect; effect = effect->next) {
            struct wf_datum values[WIDTH] = {
                {.form = WF_NULL}, {.form = WF_NULL}, {.form = WF_NULL}};
            bool deletes = groups[i].kind == EFFECT_DELETE;
            if (deletes)
                record_read_key(effect->first, KEY_BEFORE, values);
            else
                effect_read_row(effect, values);
            wc_buf_printf(&told, "%.*s ", deletes ? 1 : WIDTH, digits_of(values).at);
        }
    }
    ck_assert_str_eq(wc_buf_text(&told), foldings[_i].groups);
    wc_buf_free(&told);
    release(&folded);
    registry_release(&registry);
    table_release(table);
}
END_TEST

START_TEST(stored_digests_stay_the_same)
{
    ck_assert_uint_eq(digest_of(wc_bytes_of("")), 0);
    /* The check values of CRC-32 and CRC-32C. */
    ck_assert_uint_eq(digest_of(wc_bytes_of("123456789")), 0xCBF43926ULL << 31 ^ 0xE3069283);
}
END_TEST

UNIT_SUITE(fold)
{
    UNIT_ADD_ROWS(two_batches_side_by_side_give_what_the_source_has, kinds);
    UNIT_ADD_ROWS(changes_of_a_key_become_one, foldings);
    tcase_add_test(tc, stored_digests_stay_the_same);
}
