/* JSON with sorted keys, no spaces, and one spelling for each string and number. */
#include <math.h>
#include <stdlib.h>
#include <yajl/yajl_parse.h>

#include "reading.h"
#include "walfmt/json.h"

enum { SAFE_DOUBLE_DIGITS = 15, SAFE_DOUBLE_EXPONENT = 22 };

/* Where an open object's member is in the output. One without a key marks the object's start. */
struct member {
    size_t start;
    size_t key_len;
    size_t len;
};

/* Every value is followed by a comma, and the last one of a list is taken back. */
struct writer {
    struct wc_buf *out;
    struct json_traits *traits;
    struct member *members;
    size_t count;
    size_t room;
    struct wc_buf sorted;
};

static void
push(struct writer *writer, size_t start)
{
    if (writer->count == writer->room) {
        writer->room = 2 * writer->room + 16;
        writer->members = wc_realloc(writer->members, writer->room * sizeof *writer->members);
    }
    writer->members[writer->count++] = (struct member){start, writer->out->len - start, 0};
}

static int
put_text(void *context, const char *text)
{
    wc_buf_puts(((struct writer *)context)->out, text);
    return 1;
}

static int
on_null(void *context)
{
    return put_text(context, "null,");
}

static int
on_boolean(void *context, int value)
{
    return put_text(context, value ? "true," : "false,");
}

/* Whether it is spelled as an integer, and fits 64 bits, signed or not. */
static bool
is_integer(struct wc_bytes text, const struct decimal *number)
{
    static const char largest[] = "18446744073709551615";
    int64_t integer;
    if (memchr(text.ptr, '.', text.len) || memchr(text.ptr, 'e', text.len) ||
        memchr(text.ptr, 'E', text.len))
        return false;
    if (number->negative)
        return decimal_to_integer(number, &integer);
    return text.len < strlen(largest) ||
           (text.len == strlen(largest) && memcmp(text.ptr, largest, text.len) <= 0);
}

/* So few digits always come back from a double, as 1e23 does in MySQL and not in PostgreSQL. */
static bool
is_short_double(const struct decimal *number, struct wc_bytes text)
{
    char *digits = wc_format("%.*s", (int)text.len, text.ptr);
    bool in_range = isnormal(strtod(digits, NULL));
    free(digits);
    return number->count <= SAFE_DOUBLE_DIGITS && in_range;
}

static int
on_number(void *context, const char *digits, size_t len)
{
    struct writer *writer = context;
    struct wc_bytes text = {(const uint8_t *)digits, len};
    struct decimal number;
    if (!decimal_parse(text, &number)) {
        writer->traits->has_long_number = writer->traits->has_inexact_number = true;
        wc_buf_put(writer->out, digits, len);
        return put_text(context, ",");
    }
    if ((number.count > SAFE_DOUBLE_DIGITS || labs(number.exponent) > SAFE_DOUBLE_EXPONENT) &&
        !is_integer(text, &number)) {
        writer->traits->has_long_number = true;
        writer->traits->has_inexact_number |=
            !float_keeps(text, false, writer->out) && !is_short_double(&number, text);
    }
    long exponent = number.exponent;
    number.exponent = 0;
    decimal_put(&number, writer->out);
    wc_buf_putc(writer->out, 'e');
    wc_buf_put_int(writer->out, exponent);
    return put_text(context, ",");
}

static int
on_string(void *context, const unsigned char *text, size_t len)
{
    wf_json_put_string(((struct writer *)context)->out, (struct wc_bytes){text, len});
    return put_text(context, ",");
}

static int
on_key(void *context, const unsigned char *text, size_t len)
{
    struct writer *writer = context;
    size_t start = writer->out->len;
    wf_json_put_string(writer->out, (struct wc_bytes){text, len});
    push(writer, start);
    return put_text(context, ":");
}

static int
on_object(void *context)
{
    struct writer *writer = context;
    wc_buf_putc(writer->out, '{');
    push(writer, writer->out->len);
    return 1;
}

/* A key ends with its quote, so none is the start of another. */
static int
compare_keys(const struct member *a, const struct member *b, const uint8_t *text)
{
    return memcmp(text + a->start, text + b->start, WC_MIN(a->key_len, b->key_len));
}

static int
compare_members(const void *left, const void *right, void *text)
{
    const struct member *a = left, *b = right;
    int order = compare_keys(a, b, text);
    return order != 0 ? order : (a->start > b->start) - (a->start < b->start);
}

static int
close_list(struct writer *writer, const char *end)
{
    writer->out->len -= writer->out->ptr[writer->out->len - 1] == ',';
    return put_text(writer, end);
}

static int
on_object_end(void *context)
{
    struct writer *writer = context;
    struct wc_buf *out = writer->out;
    struct member *end = writer->members + writer->count, *first = end;
    for (size_t next = out->len; first[-1].key_len > 0; next = first->start) {
        first--;
        first->len = next - first->start;
    }
    qsort_r(first, (size_t)(end - first), sizeof *first, compare_members, out->ptr);
    writer->sorted.len = 0;
    for (const struct member *member = first; member < end; member++) {
        if (member + 1 < end && compare_keys(member, member + 1, out->ptr) == 0)
            writer->traits->repeats_key = true;
        else
            wc_buf_put(&writer->sorted, out->ptr + member->start, member->len);
    }
    out->len = first[-1].start;
    wc_buf_put(out, writer->sorted.ptr, writer->sorted.len);
    writer->count = (size_t)(first - writer->members) - 1;
    return close_list(writer, "},");
}

static int
on_array(void *context)
{
    return put_text(context, "[");
}

static int
on_array_end(void *context)
{
    return close_list(context, "],");
}

bool
json_put_canonical(struct wc_bytes text, struct json_traits *traits, struct wc_buf *out)
{
    static const yajl_callbacks callbacks = {.yajl_null = on_null,
                                             .yajl_boolean = on_boolean,
                                             .yajl_number = on_number,
                                             .yajl_string = on_string,
                                             .yajl_start_map = on_object,
                                             .yajl_map_key = on_key,
                                             .yajl_end_map = on_object_end,
                                             .yajl_start_array = on_array,
                                             .yajl_end_array = on_array_end};
    struct writer writer = {.out = out, .traits = traits};
    size_t start = out->len;
    *traits = (struct json_traits){0};
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &writer);
    bool is_json = yajl_parse(parser, text.ptr, text.len) == yajl_status_ok &&
                   yajl_complete_parse(parser) == yajl_status_ok;
    yajl_free(parser);
    free(writer.members);
    wc_buf_free(&writer.sorted);
    out->len = is_json ? out->len - 1 : start;
    return is_json;
}
