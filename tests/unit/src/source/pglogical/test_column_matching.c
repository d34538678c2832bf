#include "unit.h"

#include <stdlib.h>

#include "source/pglogical/layout.h"

enum { INT4 = 23, MOST = 64 };

/* A letter names the column of its place, and a dot is a dropped one. NULL gives NULL. */
static struct layout *
layout_of(const char *letters)
{
    if (!letters)
        return NULL;
    struct layout *layout = wc_alloc(sizeof *layout);
    *layout = (struct layout){.oid = 16384,
                              .schema = wc_strdup("public"),
                              .name = wc_strdup("t"),
                              .columns = wc_alloc(MOST * sizeof *layout->columns),
                              .filenode = 16384,
                              .last_number = (uint32_t)strlen(letters)};
    for (uint32_t i = 0; letters[i]; i++)
        if (letters[i] != '.')
            layout->columns[layout->count++] = (struct layout_column){
                .number = i + 1, .name = wc_format("%c", letters[i]), .type = INT4, .typmod = -1};
    return layout;
}

/* Fills in found as layout_of reads it. */
static enum doubt
succeed(const char *before_letters, const char *sent, const char *present_letters, char *found)
{
    static struct pgoutput_message relation = {.oid = 16384, .schema = "public", .name = "t"};
    char names[MOST][2] = {0};
    relation.count = 0;
    for (; *sent; sent++) {
        names[relation.count][0] = *sent;
        relation.columns[relation.count] =
            (struct pgoutput_column){names[relation.count], INT4, -1, false};
        relation.count += *sent != '.';
    }
    struct layout *before = layout_of(before_letters);
    struct layout *present = layout_of(present_letters);
    struct column_matching column_matching = layout_match_columns(before, &relation, present);
    memset(found, 0, MOST);
    for (size_t i = 0; i < column_matching.layout->count; i++) {
        const struct layout_column *column = &column_matching.layout->columns[i];
        while (strlen(found) + 1 < column->number)
            found[strlen(found)] = '.';
        found[column->number - 1] = *column->name;
    }
    layout_free(column_matching.layout);
    layout_free(present);
    layout_free(before);
    return column_matching.doubt;
}

static const struct {
    const char *before;
    const char *sent;
    const char *present;
    const char *found; /* NULL if it is in doubt */
} histories[] = {
    {"ia", "ia", "ia", "ia"},     {"ia", "iab", "iab", "iab"}, {"iab", "ib", "i.b", "i.b"},
    {"ia", "ib", "ib", "ib"},     /* a rename */
    {"ia", "ib", "i.b", "i.b"},   /* a drop and an add */
    {"ia", "ib", "izc", "ib"},    /* renamed twice, and only the first is due */
    {"iab", "iba", "iba", "iba"}, /* names swapped */
    {"ia", "ib", "i.", "ib"},     /* renamed and dropped, and nothing was ever added */
    {"ia", "ia", "i..", "ia"},    /* all that is still to come */
    {"ia", "ib", "i..", NULL},    /* either */
    {"ia", "ib", "i.z", NULL},    /* either, and a rename later */
    {"ia", "ia", "i.a", NULL},    /* before or after a column of the same name replaced it */
    {"ia", "iab", NULL, "iab"},   /* the table is gone */
    {"iab", "ib", NULL, "i.b"},   {"ia", "ib", NULL, NULL},    {NULL, "ib", "i.bc", "i.b"},
};

START_TEST(columns_are_told_apart_or_left_in_doubt)
{
    char found[MOST];
    enum doubt doubt =
        succeed(histories[_i].before, histories[_i].sent, histories[_i].present, found);
    ck_assert_int_eq(doubt, histories[_i].found ? DOUBT_NONE : DOUBT_COLUMNS);
    if (histories[_i].found)
        ck_assert_str_eq(found, histories[_i].found);
}
END_TEST

/* No name is ever used twice. */
static void
alter(char *letters, char *next_name)
{
    size_t len = strlen(letters);
    size_t at = 1 + (size_t)random() % len;
    if (at == len || letters[at] != '.')
        letters[at] = at == len || random() % 2 ? (*next_name)++ : '.';
}

START_TEST(rename_never_becomes_a_drop_and_an_add_silently)
{
    enum { ROUNDS = 20000 };
    size_t certain = 0;
    srandom(1);
    for (int round = 0; round < ROUNDS; round++) {
        char states[3][MOST] = {"ABC"};
        char found[MOST];
        char next_name = 'a';
        for (int state = 1; state < 3; state++) {
            memcpy(states[state], states[state - 1], MOST);
            for (long steps = random() % 4; steps > 0; steps--)
                alter(states[state], &next_name);
        }
        if (succeed(states[0], states[1], states[2], found) != DOUBT_NONE)
            continue;
        certain++;
        for (size_t i = 0; states[0][i]; i++)
            ck_assert_msg((found[i] ? found[i] : '.') == states[1][i], "%s, %s, %s gave %s",
                          states[0], states[1], states[2], found);
    }
    ck_assert_uint_gt(certain, ROUNDS * 8 / 10);
}
END_TEST

START_TEST(stored_layout_comes_back_whole_or_not_at_all)
{
    struct layout *layout = layout_of("i.b");
    struct wc_buf packed = {0};
    layout->columns[1].missing = wc_strdup("");
    layout_pack(layout, &packed);
    struct layout *back = layout_unpack(&(struct fields){.rest = wc_buf_bytes(&packed)});
    ck_assert(layout_same_shape(layout, back));
    ck_assert_ptr_null(back->columns[0].missing);
    ck_assert_str_eq(back->columns[1].missing, "");
    for (size_t len = 0; len < packed.len; len++)
        ck_assert_ptr_null(layout_unpack(&(struct fields){.rest = {packed.ptr, len}}));
    layout_free(back);
    layout_free(layout);
    wc_buf_free(&packed);
}
END_TEST

UNIT_SUITE(column_matching)
{
    UNIT_ADD_ROWS(columns_are_told_apart_or_left_in_doubt, histories);
    tcase_add_test(tc, rename_never_becomes_a_drop_and_an_add_silently);
    tcase_add_test(tc, stored_layout_comes_back_whole_or_not_at_all);
}
