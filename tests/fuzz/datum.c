#include "targets.h"

#include "walfmt/value.h"

enum { MAX_TYPES = 12, MAX_FIELDS = 4 };

struct types {
    size_t count;
    struct wf_type types[MAX_TYPES];
    struct wf_storage field_storage[MAX_TYPES][MAX_FIELDS];
    const struct wf_type *field_types[MAX_TYPES][MAX_FIELDS];
};

static bool
is_printed_by(const struct wf_type *type, const char *output_function)
{
    return type->decoder && strcmp(type->decoder->output_function, output_function) == 0;
}

/* NULL when the input describes too many types, or one that cannot exist. */
static const struct wf_type *
read_type(struct wc_bytes *input, struct types *pool)
{
    static const struct wf_label labels[] = {{1, ""}, {2, "a \"b\""}, {16400, "null"}};
    static const struct wf_missing missing[MAX_FIELDS] = {{0}, {.text = "a \"b\""}, {.text = ""}};
    if (pool->count == MAX_TYPES)
        return NULL;

    size_t index = pool->count++;
    struct wf_type *type = &pool->types[index];
    uint8_t byte = fuzz_byte(input);
    *type = (struct wf_type){.name = "fuzzed", .delimiter = ',', .storage.len = -1};
    type->decoder = wf_decoder_at(byte % 128);
    type->storage.align = byte >= 128 ? 8 : 4;
    if (type->decoder)
        type->storage.len = (int16_t)type->decoder->len;
    type->label_count = ARRAY_LEN(labels);
    type->labels = labels;

    bool is_multirange = is_printed_by(type, "multirange_out");
    if (is_multirange || is_printed_by(type, "array_out") || is_printed_by(type, "range_out")) {
        type->element = read_type(input, pool);
        if (!type->element || (is_multirange && !is_printed_by(type->element, "range_out")))
            return NULL;
    } else if (is_printed_by(type, "record_out")) {
        type->field_count = fuzz_byte(input) % (MAX_FIELDS + 1);
        type->field_storage = pool->field_storage[index];
        type->field_types = pool->field_types[index];
        type->field_missing = missing;
        for (size_t i = 0; i < type->field_count; i++) {
            const struct wf_type *field = read_type(input, pool);
            if (!field)
                return NULL;
            pool->field_storage[index][i] = field->storage;
            pool->field_types[index][i] = field->decoder || i % 2 ? field : NULL; /* dropped */
        }
    }
    return type;
}

static bool
name_odd_objects(const void *catalog, enum wf_object_kind kind, uint32_t oid, struct wc_buf *out)
{
    if (oid % 2 == 1)
        wc_buf_puts(out, kind == WF_OBJECT_ROLE_UNQUOTED && oid > 9 ? "a \"role\"" : catalog);
    return oid % 2 == 1;
}

static bool
has_only(struct wc_buf *text, const char *characters)
{
    return strspn(wc_buf_text(text), characters) == text->len;
}

/* The output formats write text of these classes without looking at it. */
static bool
is_of_class(struct wc_buf *text, enum wf_text_class class, struct wc_bytes value)
{
    switch (class) {
    case WF_TEXT_VERBATIM:
        return text->len == value.len && memcmp(wc_buf_text(text), value.ptr, value.len) == 0;
    case WF_TEXT_SIMPLE:
        return has_only(text, "0123456789 +-.,:/()[]{}<>ABCDEFINabcdefghijklmnopqrstuvwxyz");
    case WF_TEXT_NUMBER:
        return text->len > 0 && has_only(text, "0123456789+-.eNaInfity");
    case WF_TEXT_BOOL:
        return text->len == 1 && has_only(text, "tf");
    case WF_TEXT_BITS:
        return has_only(text, "01");
    case WF_TEXT_ANY:
        break;
    }
    return true;
}

/*
 * A version byte, a type, then a value. A type is a byte for wf_decoder_at; a container's is
 * followed by its element's type, or by a count of fields and their types.
 */
FUZZ_TARGET(datum)
{
    static const struct wf_money_format money = {{"$", "-$"}, {"", ""}, ".", ",", 2, 3};
    struct wc_error err;
    struct wf_printer printer = {
        .version = fuzz_version(fuzz_byte(&input)),
        .money = &money,
        .unknown_as_hex = input.len % 2,
        .object_name = name_odd_objects,
        .catalog = "name",
        .err = &err,
    };
    struct types pool;
    pool.count = 0;
    const struct wf_type *type = read_type(&input, &pool);
    if (!type)
        return false;

    struct wf_datum first;
    if (type->element && wf_array_first(input, type->element->storage, &first, &err) == WC_OK)
        fuzz_touch(first.bytes);

    struct wc_buf text = {0};
    bool printed = wf_value_print(&printer, type, input, &text) == WC_OK;
    fuzz_require(printer.depth == 0 && text.len <= text.cap);
    if (printed && type->decoder)
        fuzz_require(is_of_class(&text, type->decoder->text_class, input));
    wc_buf_free(&text);
    wf_printer_release(&printer);
    return printed;
}
