#include "event.h"

#include <stdlib.h>
#include <time.h>
#include <yajl/yajl_parse.h>

#include "base/json_reader.h"
#include "base/position.h"
#include "model/definition_json.h"

enum field { OP, XID, LSN, TIME, SEQ, SCHEMA, TABLE, NEW, KEY, UNCHANGED, FLAG, OTHER };
enum kind { STRING, NUMBER, BOOLEAN, NOTHING, OBJECT, ARRAY };
enum { SECONDS_LEN = 19, UNIX_TO_2000 = 946684800, MICROS = 1000000 };

#define NAMED(text)                                                                                \
    {                                                                                              \
        (const uint8_t *)(text), sizeof(text) - 1                                                  \
    }

static const struct known {
    struct wc_bytes name;
    enum field field;
    enum kind kind;
    unsigned flag;
} known[] = {
    {NAMED("op"), OP, STRING, 0},
    {NAMED("xid"), XID, NUMBER, 0},
    {NAMED("lsn"), LSN, STRING, 0},
    {NAMED("time"), TIME, STRING, 0},
    {NAMED("seq"), SEQ, NUMBER, 0},
    {NAMED("schema"), SCHEMA, STRING, 0},
    {NAMED("table"), TABLE, STRING, 0},
    {NAMED("new"), NEW, OBJECT, 0},
    {NAMED("key"), KEY, OBJECT, 0},
    {NAMED("unchanged"), UNCHANGED, ARRAY, 0},
    {NAMED("snapshot"), FLAG, BOOLEAN, CHANGE_SNAPSHOT},
    {NAMED("reload"), FLAG, BOOLEAN, CHANGE_RELOAD},
    {NAMED("restart_identity"), FLAG, BOOLEAN, CHANGE_RESTART_IDENTITY},
    {NAMED("partial"), FLAG, BOOLEAN, CHANGE_PARTIAL},
    {NAMED("loose"), FLAG, BOOLEAN, CHANGE_LOOSE},
    {NAMED("joins"), FLAG, BOOLEAN, CHANGE_JOINS},
    {NAMED("leaves"), FLAG, BOOLEAN, CHANGE_LEAVES},
    {NAMED(""), OTHER, NOTHING, 0},
};

static const struct {
    struct wc_bytes name;
    enum change_op op;
    bool is_barrier;
    unsigned needs; /* a bit for each field */
} ops[] = {
#define IN_TABLE (1U << XID | 1U << LSN | 1U << TIME | 1U << SEQ | 1U << SCHEMA | 1U << TABLE)
    {NAMED("insert"), CHANGE_INSERT, false, IN_TABLE | 1U << NEW},
    {NAMED("update"), CHANGE_UPDATE, false, IN_TABLE | 1U << NEW},
    {NAMED("delete"), CHANGE_DELETE, false, IN_TABLE},
    {NAMED("rekey"), CHANGE_UPDATE, true, IN_TABLE | 1U << NEW | 1U << KEY},
    {NAMED("truncate"), CHANGE_TRUNCATE, true, IN_TABLE},
    {NAMED("schema"), CHANGE_SCHEMA, true, IN_TABLE},
    {NAMED("cascade"), CHANGE_CASCADED, true, IN_TABLE},
    {NAMED("message"), CHANGE_MESSAGE, false, 0},
#undef IN_TABLE
};

struct event_parser {
    yajl_handle yajl; /* kept from one message to the next, but not after a failure */
    struct event event;
    struct wc_bytes input;
    struct wc_buf unescaped; /* never grows during a message */
    struct wc_error *err;

    unsigned depth;
    size_t end; /* of the outermost object; 0 until it is closed */
    const struct known *field;
    struct wc_bytes column;
    unsigned seen;
    unsigned needs;

    char last_second[SECONDS_LEN + 1];
    int64_t last_micros;
    struct member members[2][EVENT_MOST_COLUMNS];
};

static int
refuse(struct event_parser *parser, const char *problem)
{
    wc_fail(parser->err, WC_CORRUPT, "its \"%s\" %s", parser->field->name.ptr, problem);
    return 0;
}

/* yajl points into the input, except for a string that had escapes. */
static struct wc_bytes
keep(struct event_parser *parser, const uint8_t *text, size_t len)
{
    if ((uintptr_t)text - (uintptr_t)parser->input.ptr <= parser->input.len)
        return (struct wc_bytes){text, len};
    wc_buf_put(&parser->unescaped, text, len);
    return wc_bytes_after(wc_buf_bytes(&parser->unescaped), parser->unescaped.len - len);
}

static bool
parse_digits(struct wc_bytes text, uint64_t most, uint64_t *number)
{
    *number = 0;
    for (size_t i = 0; i < text.len; i++) {
        unsigned digit = text.ptr[i] - (unsigned)'0';
        if (digit > 9 || *number > (most - digit) / 10)
            return false;
        *number = *number * 10 + digit;
    }
    return true;
}

static bool
parse_lsn(struct wc_bytes text, uint64_t *lsn)
{
    char copy[sizeof "FFFFFFFF/FFFFFFFF"] = "";
    if (text.len >= sizeof copy)
        return false;
    memcpy(copy, text.ptr, text.len);
    return lsn_parse(copy, lsn);
}

/* 2026-01-01T10:00:00Z, or with up to six digits of a fraction. */
static bool
parse_time(struct event_parser *parser, struct wc_bytes text, int64_t *micros)
{
    if (text.len <= SECONDS_LEN || text.len > SECONDS_LEN + 8 || text.ptr[text.len - 1] != 'Z')
        return false;
    if (memcmp(parser->last_second, text.ptr, SECONDS_LEN) != 0 || !parser->last_second[0]) {
        struct tm parts = {0};
        memcpy(parser->last_second, text.ptr, SECONDS_LEN);
        const char *end = strptime(parser->last_second, "%Y-%m-%dT%H:%M:%S", &parts);
        if (end != parser->last_second + SECONDS_LEN) {
            parser->last_second[0] = 0;
            return false;
        }
        parser->last_micros = (timegm(&parts) - UNIX_TO_2000) * MICROS;
    }
    uint64_t fraction = 0;
    if (text.len > SECONDS_LEN + 1) {
        struct wc_bytes digits = {text.ptr + SECONDS_LEN + 1, text.len - SECONDS_LEN - 2};
        if (text.ptr[SECONDS_LEN] != '.' || !parse_digits(digits, MICROS, &fraction))
            return false;
        for (size_t i = digits.len; i < 6; i++)
            fraction *= 10;
    }
    *micros = parser->last_micros + (int64_t)fraction;
    return true;
}

static bool
parse_op(struct event_parser *parser, struct wc_bytes text)
{
    for (size_t i = 0; i < ARRAY_LEN(ops); i++) {
        if (wc_bytes_equal(ops[i].name, text)) {
            parser->event.op = ops[i].op;
            parser->event.is_barrier = ops[i].is_barrier;
            parser->needs |= ops[i].needs;
            return true;
        }
    }
    return false;
}

static bool
is_name(struct wc_bytes text)
{
    return !memchr(text.ptr, 0, text.len);
}

static bool
set_field(struct event_parser *parser, struct wc_bytes text)
{
    struct event *event = &parser->event;
    uint64_t xid;
    switch (parser->field->field) {
    case OP:
        return parse_op(parser, text);
    case XID:
        event->transaction.xid = parse_digits(text, UINT32_MAX, &xid) ? (uint32_t)xid : 0;
        return event->transaction.xid != 0;
    case LSN:
        return parse_lsn(text, &event->transaction.lsn);
    case TIME:
        return parse_time(parser, text, &event->transaction.time);
    case SEQ:
        return parse_digits(text, INT64_MAX / 2, &event->seq);
    case SCHEMA:
        event->schema = text;
        return is_name(text);
    case TABLE:
        event->table = text;
        return is_name(text);
    case NEW:
        event->row.present = true;
        return true;
    case KEY:
        event->key.present = true;
        return true;
    case FLAG:
        event->flags |= text.ptr[0] == 't' ? parser->field->flag : 0;
        return true;
    default:
        return true;
    }
}

static int
add_member(struct event_parser *parser, enum kind kind, struct wc_bytes text)
{
    enum field field = parser->field->field;
    struct members *members = field == KEY ? &parser->event.key : &parser->event.row;
    if (kind >= OBJECT || (field == UNCHANGED && kind != STRING))
        return refuse(parser, "holds a value of the wrong kind");
    if (members->count == EVENT_MOST_COLUMNS)
        return refuse(parser, "has more than 4096 columns");
    members->items[members->count++] =
        field == UNCHANGED
            ? (struct member){.name = text, .value = {.form = WF_EXTERNAL}}
            : (struct member){.name = parser->column,
                              .value = {.form = kind == NOTHING ? WF_NULL : WF_TEXT, .bytes = text},
                              .is_boolean = kind == BOOLEAN};
    return 1;
}

static int
on_value(struct event_parser *parser, enum kind kind, struct wc_bytes text)
{
    if (parser->depth == 0) {
        if (kind != OBJECT || parser->end > 0)
            wc_fail(parser->err, WC_CORRUPT, "it is not one JSON object");
        return parser->err->status == WC_OK;
    }
    if (parser->field->field == OTHER)
        return 1;
    if (parser->depth > 1)
        return add_member(parser, kind, text);
    if (kind != parser->field->kind || !set_field(parser, text))
        return refuse(parser, "is not one that walcap writes");
    return 1;
}

static int
on_null(void *parser)
{
    return on_value(parser, NOTHING, wc_bytes_of(""));
}

static int
on_boolean(void *parser, int value)
{
    return on_value(parser, BOOLEAN, wc_bytes_of(value ? "t" : "f"));
}

static int
on_number(void *parser, const char *text, size_t len)
{
    return on_value(parser, NUMBER, keep(parser, (const uint8_t *)text, len));
}

static int
on_string(void *parser, const uint8_t *text, size_t len)
{
    return on_value(parser, STRING, keep(parser, text, len));
}

static int
on_name(void *context, const uint8_t *text, size_t len)
{
    struct event_parser *parser = context;
    if (parser->depth > 1) {
        parser->column = keep(parser, text, len);
        return 1;
    }
    const struct known *field = known;
    while (field->field != OTHER && (field->name.len != len || field->name.ptr[0] != text[0] ||
                                     memcmp(field->name.ptr, text, len) != 0))
        field++;
    parser->field = field;
    if (field->field < FLAG && parser->seen & 1U << field->field)
        return refuse(parser, "comes twice");
    parser->seen |= 1U << field->field;
    return 1;
}

static int
on_open(struct event_parser *parser, enum kind kind)
{
    if (!on_value(parser, kind, wc_bytes_of("")))
        return 0;
    if (++parser->depth > EVENT_DEEPEST)
        wc_fail(parser->err, WC_CORRUPT, "it is nested deeper than %d", EVENT_DEEPEST);
    return parser->err->status == WC_OK;
}

static int
on_object(void *parser)
{
    return on_open(parser, OBJECT);
}

static int
on_array(void *parser)
{
    return on_open(parser, ARRAY);
}

static int
on_close(void *context)
{
    struct event_parser *parser = context;
    if (--parser->depth == 0)
        parser->end = yajl_get_bytes_consumed(parser->yajl);
    return 1;
}

static const yajl_callbacks callbacks = {
    .yajl_null = on_null,
    .yajl_boolean = on_boolean,
    .yajl_number = on_number,
    .yajl_string = on_string,
    .yajl_start_map = on_object,
    .yajl_map_key = on_name,
    .yajl_end_map = on_close,
    .yajl_start_array = on_array,
    .yajl_end_array = on_close,
};

static enum wc_status
scan(struct event_parser *parser, struct wc_bytes value, struct wc_error *err)
{
    if (!parser->yajl) {
        parser->yajl = yajl_alloc(&callbacks, NULL, parser);
        yajl_config(parser->yajl, yajl_allow_multiple_values, 1);
    }
    yajl_status status = yajl_parse(parser->yajl, value.ptr, value.len);
    if (status == yajl_status_ok && parser->end > 0 && parser->end == value.len)
        return WC_OK;
    if (status != yajl_status_client_canceled)
        wc_fail(err, WC_CORRUPT, "it is not one JSON object, at byte %zu",
                yajl_get_bytes_consumed(parser->yajl));
    yajl_free(parser->yajl);
    parser->yajl = NULL;
    return WC_CORRUPT;
}

static enum wc_status
read_definitions(struct event_parser *parser, struct wc_error *err)
{
    struct table_def **defs = parser->event.definitions;
    if (parser->input.len > EVENT_LARGEST_SCHEMA)
        return wc_fail(err, WC_CORRUPT, "it is a schema change of more than 16 MiB");
    char *text = wc_format("%.*s", (int)parser->input.len, parser->input.ptr);
    yajl_val tree = json_parse(text);
    yajl_val pair = json_get(tree, "definitions", yajl_t_array);
    enum wc_status status = WC_OK;
    for (size_t i = 0; i < 2 && pair && pair->u.array.len == 2 && status == WC_OK; i++)
        status = table_def_from_json(pair->u.array.values[i], &defs[i], err);
    yajl_tree_free(tree);
    free(text);
    if (status == WC_OK && !defs[0] && !defs[1])
        return wc_fail(err, WC_CORRUPT, "it lacks \"definitions\"");
    return status;
}

static void
forget_event(struct event_parser *parser)
{
    for (size_t i = 0; i < 2; i++)
        if (parser->event.definitions[i])
            table_def_free(parser->event.definitions[i]);
    parser->event =
        (struct event){.key.items = parser->members[0], .row.items = parser->members[1]};
}

enum wc_status
event_read(struct event_parser *parser, struct wc_bytes value, const struct event **out,
           struct wc_error *err)
{
    forget_event(parser);
    parser->input = parser->event.whole = value;
    parser->err = err;
    parser->depth = parser->seen = 0;
    parser->end = parser->unescaped.len = 0;
    parser->needs = 1U << OP;
    err->status = WC_OK;
    wc_buf_reserve(&parser->unescaped, value.len);
    WC_TRY(scan(parser, value, err));
    for (size_t i = 0; parser->needs & ~parser->seen; i++)
        if (parser->needs & ~parser->seen & 1U << known[i].field)
            return wc_fail(err, WC_CORRUPT, "it lacks \"%s\"", known[i].name.ptr);
    if (parser->event.op == CHANGE_SCHEMA)
        WC_TRY(read_definitions(parser, err));
    *out = &parser->event;
    return WC_OK;
}

bool
event_is_walcaps(struct wc_bytes value)
{
    static const char start[] = "{\"op\":\"";
    return value.len >= sizeof start && memcmp(value.ptr, start, sizeof start - 1) == 0;
}

struct event_parser *
event_parser_new(void)
{
    return wc_alloc(sizeof(struct event_parser));
}

void
event_parser_free(struct event_parser *parser)
{
    forget_event(parser);
    if (parser->yajl)
        yajl_free(parser->yajl);
    wc_buf_free(&parser->unescaped);
    free(parser);
}
