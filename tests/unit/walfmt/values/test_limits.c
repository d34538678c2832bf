#include "unit.h"

#include "walfmt/value.h"

static void
put_words(struct wc_buf *out, uint32_t first, uint32_t second)
{
    wc_buf_put(out, (uint32_t[]){first, second}, 8);
}

static void
nest_jsonb(struct wc_buf *out, uint32_t depth)
{
    enum { ARRAY = 0x40000000, CONTAINER = 0x50000000 };
    while (--depth > 0)
        put_words(out, ARRAY | 1, CONTAINER | (depth * 8 - 4));
    wc_buf_put(out, &(uint32_t){ARRAY}, 4);
}

static void
nest_jsonpath(struct wc_buf *out, uint32_t depth)
{
    enum { NOT = 6, ROOT = 27 };
    wc_buf_put(out, &(uint32_t){0x80000001}, 4);
    while (--depth > 0)
        wc_buf_put(out, (uint32_t[]){NOT, 0, 12}, 12);
    put_words(out, ROOT, 0);
}

static void
nest_geometry(struct wc_buf *out, uint32_t depth)
{
    enum { COLLECTION = 7 };
    wc_buf_put(out, &(uint32_t){0}, 4);
    while (depth-- > 0)
        put_words(out, COLLECTION, depth > 0);
}

static const struct {
    const char *output_function;
    void (*nest)(struct wc_buf *out, uint32_t depth);
} nesting_types[] = {
    {"jsonb_out", nest_jsonb},
    {"jsonpath_out", nest_jsonpath},
    {"LWGEOM_out", nest_geometry},
};

/* Printing stops at the limit, so a million levels cost no more than two thousand. */
START_TEST(nesting_is_refused_at_the_limit)
{
    static const uint32_t depths[] = {WF_MAX_NESTING, WF_MAX_NESTING + 1, 1000000};
    const struct wf_type type = {
        .name = "t",
        .decoder = wf_decoder_find(nesting_types[_i].output_function, -1),
    };
    struct wc_error err = {0};
    struct wf_printer printer = {wf_version_by_number(150000), .err = &err};
    for (size_t i = 0; i < ARRAY_LEN(depths); i++) {
        struct wc_buf value = {0};
        struct wc_buf out = {0};
        nesting_types[_i].nest(&value, depths[i]);
        ck_assert_int_eq(wf_value_print(&printer, &type, wc_buf_bytes(&value), &out),
                         i == 0 ? WC_OK : WC_UNSUPPORTED);
        ck_assert_str_eq(err.message, i == 0 ? "" : "t value is nested more than 2000 levels deep");
        ck_assert_uint_le(out.len, (size_t)WF_MAX_NESTING * 18);
        wc_buf_free(&value);
        wc_buf_free(&out);
    }
}
END_TEST

/* A composite whose one field is a composite, and so on. */
START_TEST(nesting_of_types_is_refused_at_the_limit)
{
    enum { LEVEL_SIZE = 24, DEPTH = 2 * WF_MAX_NESTING };
    struct wc_buf value = {0};
    for (uint32_t left = DEPTH; left > 0; left--) {
        uint32_t level[LEVEL_SIZE / 4] = {left * LEVEL_SIZE << 2, [4] = 1 << 16, 24 << 16};
        wc_buf_put(&value, level, sizeof level);
    }
    struct wf_type type = {.name = "t", .storage = {-1, 8}, .field_count = 1};
    const struct wf_type *fields[] = {&type};
    type.decoder = wf_decoder_find("record_out", -1);
    type.field_storage = &type.storage;
    type.field_types = fields;
    struct wc_error err = {0};
    struct wf_printer printer = {.err = &err};
    struct wc_buf out = {0};

    ck_assert_int_eq(wf_value_print(&printer, &type, wc_bytes_after(wc_buf_bytes(&value), 4), &out),
                     WC_UNSUPPORTED);
    ck_assert_str_eq(err.message, "t value is nested more than 2000 levels deep");
    ck_assert_uint_eq(printer.depth, 0);
    wc_buf_free(&value);
    wc_buf_free(&out);
}
END_TEST

UNIT_SUITE(limits)
{
    UNIT_ADD_ROWS(nesting_is_refused_at_the_limit, nesting_types);
    tcase_add_test(tc, nesting_of_types_is_refused_at_the_limit);
}
