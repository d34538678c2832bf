/* What no server writes. The scenarios compare what servers do write with their own text. */
#include "../fixture.h"
#include "unit.h"

#include "walfmt/value.h"

#define ONE "\1\0\0\0"
#define TWO "\2\0\0\0"
#define ONE_ELEMENT ONE ZEROS_8 ONE ONE
#define COMPOSITE ZEROS_8 ZEROS_4 "\0\0"
#define TOO_SOON "malformed t value: it ends too soon"
#define NO_TREE "malformed t value: its items do not form a tree"

static const struct {
    const char *output_function;
    int16_t len;
    struct wc_bytes value;
    const char *message;
} bad_values[] = {
    {"int4out", 4, UNIT_BYTES("abc"), "malformed t value: wrong length"},
    {"numeric_out", -1, UNIT_BYTES("\0"), "malformed t value: bad digits"},
    {"numeric_out", -1, UNIT_BYTES("\0\x80\x10\x27"), "malformed t value: bad digits"},
    {"numeric_out", -1, UNIT_BYTES("\1\x80\0\0"), "malformed t value: bad digits"},
    {"time_out", 8, UNIT_BYTES(ZEROS_4 "\0\1\0\0"), "malformed t value: not a time of day"},
    {"inet_out", -1, UNIT_BYTES("\2\41" ZEROS_4),
     "malformed t value: bad address family or prefix length"},
    {"cidr_out", -1, UNIT_BYTES("\3\0" ZEROS_4),
     "malformed t value: bad address family or prefix length"},
    {"varbit_out", -1, UNIT_BYTES("\11\0\0\0a"), TOO_SOON},
    {"pg_snapshot_out", -1, UNIT_BYTES(ONE ZEROS_8 ZEROS_8), TOO_SOON},
    {"path_out", -1, UNIT_BYTES(ONE ZEROS_8 ZEROS_8), TOO_SOON},
    {"enum_out", 4, UNIT_BYTES(ONE), "enum t has no label with OID 1"},
    {"jsonb_out", -1, UNIT_BYTES(ZEROS_4), "malformed t value: unknown kind of container"},
    {"jsonb_out", -1, UNIT_BYTES("\xFF\xFF\xFF\x4F"), TOO_SOON},
    {"jsonb_out", -1, UNIT_BYTES("\1\0\0\x40\2\0\0\0a"), TOO_SOON},
    {"jsonb_out", -1, UNIT_BYTES("\1\0\0\x40\0\0\0\x60"),
     "malformed t value: unknown kind of element"},
    {"jsonb_out", -1, UNIT_BYTES("\1\0\0\x40\0\0\0\x10"), "malformed t value: bad number"},
    {"jsonb_out", -1, UNIT_BYTES("\1\0\0\x20\0\0\0\x40" ZEROS_4),
     "malformed t value: a key is not a string"},
    {"jsonpath_out", -1, UNIT_BYTES("\2\0\0\0"), "malformed t value: unknown version"},
    {"jsonpath_out", -1, UNIT_BYTES(ONE "\xFF\0\0\0" ZEROS_4),
     "malformed t value: unknown kind of item"},
    {"jsonpath_out", -1, UNIT_BYTES(ONE "\23\0\0\0" ZEROS_8),
     "malformed t value: its items overlap"},
    {"tsvectorout", -1, UNIT_BYTES(ONE "\4\0\0\0a"), TOO_SOON},
    {"tsqueryout", -1, UNIT_BYTES(ONE "\2\2\0\0" ZEROS_8), NO_TREE},
    {"array_out", -1, UNIT_BYTES("\7\0\0\0" ZEROS_8), "malformed t value: bad dimensions"},
    {"array_out", -1, UNIT_BYTES(ONE ZEROS_8 "\0\0\0\x10" ONE),
     "malformed t value: bad dimensions"},
    {"array_out", -1, UNIT_BYTES(ONE_ELEMENT), TOO_SOON},
    {"array_out", -1, UNIT_BYTES(ONE_ELEMENT "\1\22" ZEROS_8 ZEROS_8),
     "malformed member value: a TOAST pointer inside another value"},
    {"range_out", -1, UNIT_BYTES(ZEROS_4 "\5a\2"), TOO_SOON},
    {"multirange_out", -1, UNIT_BYTES(ZEROS_4 "\2\0\0\0"), TOO_SOON},
    {"record_out", -1, UNIT_BYTES(COMPOSITE "\1\0\0\0\30\0"), TOO_SOON},
    {"record_out", -1, UNIT_BYTES(COMPOSITE),
     "malformed t value: tuple header: need 5 bytes, have 0"},
    {"hstore_out", -1, UNIT_BYTES("\1\0\0\x80" ONE ONE), TOO_SOON},
    {"ltree_out", -1, UNIT_BYTES(ONE "\7\0abcdef"), TOO_SOON},
    {"vector_out", -1, UNIT_BYTES(ONE "abc"), "malformed t value: wrong length"},
    {"LWGEOM_out", -1, UNIT_BYTES(ZEROS_4 ONE ONE ZEROS_8), TOO_SOON},
    {"LWGEOM_out", -1, UNIT_BYTES(ZEROS_4 ZEROS_8), "malformed t value: unknown kind of shape"},
    {"cube_out", -1, UNIT_BYTES("\0"), TOO_SOON},
    {"cube_out", -1, UNIT_BYTES(ONE ZEROS_8), TOO_SOON},
    {"cube_out", -1, UNIT_BYTES("\xFF\xFF\xFF\xFF" ZEROS_8), TOO_SOON},
    {"seg_out", 12, UNIT_BYTES(ZEROS_8), "malformed t value: wrong length"},
    {"ean13_out", 8, UNIT_BYTES(ZEROS_4 "\0\0\1\0"), "malformed t value: more than 13 digits"},
    {"isn_out", 8, UNIT_BYTES(ZEROS_4 "\0\0\1\0"), "malformed t value: more than 13 digits"},
    {"chkpass_out", 16, UNIT_BYTES("0123456789abcdef"), "malformed t value: its hash has no end"},
    {"bqarr_out", -1, UNIT_BYTES(ONE ZEROS_4), TOO_SOON},
    {"bqarr_out", -1, UNIT_BYTES(ZEROS_4), NO_TREE},
    {"bqarr_out", -1, UNIT_BYTES(ONE ZEROS_8), NO_TREE},
    {"bqarr_out", -1, UNIT_BYTES(TWO TWO ONE TWO ONE), NO_TREE},
    {"bqarr_out", -1, UNIT_BYTES(TWO TWO ONE "\3\0\0\0&\0\0\0"), NO_TREE},
};

/* Prints a type t. If it is a container, it holds a varlena that member_function prints. */
static enum wc_status
print(struct wf_printer *printer, const struct wf_decoder *decoder, const char *member_function,
      struct wc_bytes value, struct wc_buf *out)
{
    const struct wf_type member = {
        .name = "member",
        .storage = {-1, 4},
        .delimiter = ',',
        .decoder = wf_decoder_find(member_function, -1),
        .element = &member,
    };
    const struct wf_type *const fields[] = {&member};
    const struct wf_type type = {
        .name = "t",
        .decoder = decoder,
        .element = &member,
        .field_count = 1,
        .field_storage = &member.storage,
        .field_types = fields,
    };
    printer->version = wf_version_by_number(150000);
    enum wc_status status = wf_value_print(printer, &type, value, out);
    wf_printer_release(printer);
    return status;
}

START_TEST(malformed_value_names_its_type)
{
    const struct wf_decoder *decoder =
        wf_decoder_find(bad_values[_i].output_function, bad_values[_i].len);
    struct wc_error err = {0};
    struct wf_printer printer = {.err = &err};
    struct wc_buf out = {0};

    ck_assert_int_eq(print(&printer, decoder, "textout", bad_values[_i].value, &out), WC_CORRUPT);
    ck_assert_str_eq(err.message, bad_values[_i].message);
    wc_buf_free(&out);
}
END_TEST

START_TEST(member_without_a_decoder_is_named_or_printed_as_hex)
{
    const struct wf_decoder *array = wf_decoder_find("array_out", -1);
    struct wc_bytes value = UNIT_BYTES(ONE_ELEMENT "\30\0\0\0\1\xFE");
    struct wc_error err = {0};
    struct wf_printer printer = {.err = &err};
    struct wc_buf out = {0};

    ck_assert_int_eq(print(&printer, array, "odd_out", value, &out), WC_UNSUPPORTED);
    ck_assert_str_eq(err.message, "type member has no decoder");

    out.len = 0;
    printer.unknown_as_hex = true;
    ck_assert_int_eq(print(&printer, array, "odd_out", value, &out), WC_OK);
    ck_assert_str_eq(wc_buf_text(&out), "{\"\\\\x01fe\"}");
    wc_buf_free(&out);
}
END_TEST

START_TEST(field_that_a_value_is_too_old_for_has_its_default)
{
    const struct wf_type text = {.storage = {-1, 4}, .decoder = wf_decoder_find("textout", -1)};
    struct wf_missing missing[] = {{.text = "unused"}, {.text = "a b"}, {0}};
    const struct wf_type type = {
        .name = "t",
        .decoder = wf_decoder_find("record_out", -1),
        .field_count = ARRAY_LEN(missing),
        .field_storage = (struct wf_storage[]){text.storage, text.storage, text.storage},
        .field_types = (const struct wf_type *[]){&text, &text, &text},
        .field_missing = missing,
    };
    struct wc_bytes one_null = UNIT_BYTES(COMPOSITE "\1\0\1\0\30\0");
    struct wc_error err = {0};
    struct wf_printer printer = {.err = &err};
    struct wc_buf out = {0};

    ck_assert_int_eq(wf_value_print(&printer, &type, one_null, &out), WC_OK);
    ck_assert_str_eq(wc_buf_text(&out), "(,\"a b\",)");

    missing[2].error = &(struct wc_error){.status = WC_UNSUPPORTED, .message = "not known"};
    ck_assert_int_eq(wf_value_print(&printer, &type, one_null, &out), WC_UNSUPPORTED);
    ck_assert_str_eq(err.message, "a field of t: not known");
    wc_buf_free(&out);
}
END_TEST

START_TEST(function_of_a_known_name_but_another_length_has_no_decoder)
{
    ck_assert_ptr_nonnull(wf_decoder_find("int4out", 4));
    ck_assert_ptr_null(wf_decoder_find("int4out", 8));
}
END_TEST

UNIT_SUITE(value)
{
    UNIT_ADD_ROWS(malformed_value_names_its_type, bad_values);
    tcase_add_test(tc, member_without_a_decoder_is_named_or_printed_as_hex);
    tcase_add_test(tc, field_that_a_value_is_too_old_for_has_its_default);
    tcase_add_test(tc, function_of_a_known_name_but_another_length_has_no_decoder);
}
