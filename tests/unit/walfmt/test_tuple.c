#include "unit.h"

#include "walfmt/tuple.h"

/* The header of a tuple of one column, without nulls. */
#define ONE_COLUMN "\1\0\0\0\30\0"

static const struct {
    struct wc_bytes tuple;
    struct wf_storage storage;
    const char *message;
} bad_tuples[] = {
    {UNIT_BYTES("\1\0\0\0"), {4, 4}, "tuple header: need 5 bytes, have 4"},
    {UNIT_BYTES("\xFF\7\0\0\30\0"), {4, 4}, "tuple has 2047 columns, more than 1664"},
    {UNIT_BYTES("\1\0\0\0\20\0"), {4, 4}, "tuple of 24 bytes cannot have its columns at offset 16"},
    {UNIT_BYTES("\1\0\0\0\40\0"), {4, 4}, "tuple of 24 bytes cannot have its columns at offset 32"},
    {UNIT_BYTES("\11\0\1\0\30\0"),
     {4, 4},
     "tuple of 24 bytes cannot have its columns at offset 24"},
    {UNIT_BYTES(ONE_COLUMN "abc"), {4, 4}, "column 1 does not fit in the tuple's 3 bytes"},
    {UNIT_BYTES(ONE_COLUMN "abc"), {-2, 1}, "column 1 does not fit in the tuple's 3 bytes"},
    {UNIT_BYTES(ONE_COLUMN), {-1, 4}, "column 1 does not fit in the tuple's 0 bytes"},
    {UNIT_BYTES(ONE_COLUMN "\7a"), {-1, 4}, "column 1 does not fit in the tuple's 2 bytes"},
    {UNIT_BYTES(ONE_COLUMN "\14\0\0\0"), {-1, 4}, "column 1 does not fit in the tuple's 4 bytes"},
    {UNIT_BYTES(ONE_COLUMN "\1\22ab"), {-1, 4}, "column 1 does not fit in the tuple's 4 bytes"},
};

START_TEST(malformed_tuple_is_refused)
{
    struct wf_tuple tuple;
    struct wf_datum datum;
    struct wc_error err = {0};

    enum wc_status status = wf_tuple_parse(bad_tuples[_i].tuple, &tuple, &err);
    if (status == WC_OK)
        status = wf_tuple_split(&tuple, &bad_tuples[_i].storage, 1, &datum, &err);
    ck_assert_int_eq(status, WC_CORRUPT);
    ck_assert_str_eq(err.message, bad_tuples[_i].message);
}
END_TEST

START_TEST(columns_follow_nulls_and_padding)
{
    struct wc_bytes bytes = UNIT_BYTES("\5\0\1\0\30\x1D"
                                       "t\7hi"
                                       "\5x\0\0"
                                       "\1\22\x08\1\0\0\x40\0\0\x40\7\0\0\0\11\0\0\0");
    const struct wf_storage storage[] = {{1, 1}, {8, 8}, {-1, 4}, {4, 2}, {-1, 4}, {4, 4}};
    struct wf_tuple tuple;
    struct wf_datum columns[ARRAY_LEN(storage)];
    struct wc_error err = {0};

    ck_assert_int_eq(wf_tuple_parse(bytes, &tuple, &err), WC_OK);
    ck_assert_int_eq(wf_tuple_split(&tuple, storage, ARRAY_LEN(storage), columns, &err), WC_OK);
    ck_assert_int_eq(columns[1].form, WF_NULL);
    ck_assert_uint_eq(columns[2].bytes.len, 2);
    ck_assert_mem_eq(columns[2].bytes.ptr, "hi", 2);
    ck_assert_int_eq(columns[4].form, WF_EXTERNAL);
    ck_assert_int_eq(columns[5].form, WF_ABSENT);

    struct wf_external external = wf_external_parse(columns[4].bytes);
    ck_assert_uint_eq(external.stored_size, 64);
    ck_assert_uint_eq(external.value_oid, 7);
    ck_assert_uint_eq(external.toast_table, 9);
    ck_assert(external.compressed);
}
END_TEST

static const struct {
    struct wc_bytes compressed;
    const char *message;
} bad_compressed[] = {
    {UNIT_BYTES("\1\0"), "compressed value of 2 bytes has no size"},
    {UNIT_BYTES("\1\0\0\x80z"), "compressed value has the unknown method 2"},
    {UNIT_BYTES("\3\0\0\0\0hi"), "3 bytes of pglz data do not expand to 3"},
    {UNIT_BYTES("\3\0\0\x40\x20hi"), "3 bytes of lz4 data do not expand to 3"},
    {UNIT_BYTES("\xFF\xFF\xFF\x3F\0"), "1 bytes of pglz data do not expand to 1073741823"},
};

START_TEST(malformed_compressed_value_is_refused)
{
    struct wc_buf out = {0};
    struct wc_error err = {0};

    ck_assert_int_eq(wf_datum_expand(bad_compressed[_i].compressed, &out, &err), WC_CORRUPT);
    ck_assert_str_eq(err.message, bad_compressed[_i].message);
    ck_assert_uint_eq(out.len, 0);
    ck_assert_uint_lt(out.cap, 1024);
    wc_buf_free(&out);
}
END_TEST

UNIT_SUITE(tuple)
{
    UNIT_ADD_ROWS(malformed_tuple_is_refused, bad_tuples);
    tcase_add_test(tc, columns_follow_nulls_and_padding);
    UNIT_ADD_ROWS(malformed_compressed_value_is_refused, bad_compressed);
}
