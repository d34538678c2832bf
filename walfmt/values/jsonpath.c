/*
 * A jsonpath is a u32 of version and mode, then items. An item is a byte of kind, padding to a
 * multiple of four, a u32 link to the next step of its path, and fields that depend on its shape.
 * Links count from the item's first byte, and 0 means none.
 */
#include "decoder.h"
#include "walfmt/json.h"

#define LAX UINT32_C(0x80000000)

enum shape {
    WORD,       /* no fields */
    STRING,     /* u32 length, bytes */
    NUMBER,     /* a numeric */
    BOOLEAN,    /* a byte */
    CALL,       /* a link to its argument */
    CALL_OF_2,  /* two links */
    SIGN,       /* a link */
    INFIX,      /* two links */
    SUBSCRIPTS, /* u32 count, and two links for each: from, to */
    LEVELS,     /* u32 first, u32 last */
    REGEX,      /* u32 flags, a link, then as STRING */
    UNUSED,
};

enum priority { OR, AND, COMPARISON, SUM, PRODUCT, UNARY, ATOM };

struct kind {
    enum shape shape;
    enum priority priority;
    const char *text;
    const char *closing;
};

/* In the order of their codes. */
static const struct kind kinds[] = {
    {WORD, ATOM, "null", NULL},
    {STRING, ATOM, "", NULL},
    {NUMBER, ATOM, NULL, NULL},
    {BOOLEAN, ATOM, NULL, NULL},
    {INFIX, AND, " && ", NULL},
    {INFIX, OR, " || ", NULL},
    {CALL, ATOM, "!(", ")"},
    {CALL, ATOM, "(", ") is unknown"},
    {INFIX, COMPARISON, " == ", NULL},
    {INFIX, COMPARISON, " != ", NULL},
    {INFIX, COMPARISON, " < ", NULL},
    {INFIX, COMPARISON, " > ", NULL},
    {INFIX, COMPARISON, " <= ", NULL},
    {INFIX, COMPARISON, " >= ", NULL},
    {INFIX, SUM, " + ", NULL},
    {INFIX, SUM, " - ", NULL},
    {INFIX, PRODUCT, " * ", NULL},
    {INFIX, PRODUCT, " / ", NULL},
    {INFIX, PRODUCT, " % ", NULL},
    {SIGN, UNARY, "+", NULL},
    {SIGN, UNARY, "-", NULL},
    {WORD, ATOM, "[*]", NULL},
    {WORD, ATOM, ".*", NULL},
    {SUBSCRIPTS, ATOM, NULL, NULL},
    {LEVELS, ATOM, ".**", NULL},
    {STRING, ATOM, ".", NULL},
    {WORD, ATOM, "@", NULL},
    {WORD, ATOM, "$", NULL},
    {STRING, ATOM, "$", NULL},
    {CALL, ATOM, "?(", ")"},
    {CALL, ATOM, "exists (", ")"},
    {WORD, ATOM, ".type()", NULL},
    {WORD, ATOM, ".size()", NULL},
    {WORD, ATOM, ".abs()", NULL},
    {WORD, ATOM, ".floor()", NULL},
    {WORD, ATOM, ".ceiling()", NULL},
    {WORD, ATOM, ".double()", NULL},
    {CALL, ATOM, ".datetime(", ")"},
    {WORD, ATOM, ".keyvalue()", NULL},
    {UNUSED, ATOM, NULL, NULL},
    {WORD, ATOM, "last", NULL},
    {INFIX, COMPARISON, " starts with ", NULL},
    {REGEX, ATOM, " like_regex ", NULL},
    {WORD, ATOM, ".bigint()", NULL},
    {WORD, ATOM, ".boolean()", NULL},
    {WORD, ATOM, ".date()", NULL},
    {CALL_OF_2, ATOM, ".decimal(", ")"},
    {WORD, ATOM, ".integer()", NULL},
    {WORD, ATOM, ".number()", NULL},
    {WORD, ATOM, ".string()", NULL},
    {CALL, ATOM, ".time(", ")"},
    {CALL, ATOM, ".time_tz(", ")"},
    {CALL, ATOM, ".timestamp(", ")"},
    {CALL, ATOM, ".timestamp_tz(", ")"},
    {CALL_OF_2, ATOM, ".replace(", ")"},
    {WORD, ATOM, ".lower()", NULL},
    {WORD, ATOM, ".upper()", NULL},
    {CALL, ATOM, ".ltrim(", ")"},
    {CALL, ATOM, ".rtrim(", ")"},
    {CALL, ATOM, ".btrim(", ")"},
    {WORD, ATOM, ".initcap()", NULL},
    {CALL_OF_2, ATOM, ".split_part(", ")"},
};

/* 13 put .datetime() in the middle, and moved the later codes up. */
enum { DATETIME_CODE = 37, UNUSED_CODE = 39 };

struct path {
    struct wf_printer *printer;
    const struct wf_type *type;
    struct wc_bytes items;
    size_t unread; /* items are stored in the order they print, so none can print twice */
    unsigned depth;
    struct wc_buf *out;
    size_t start; /* of its text in out */
};

struct item {
    const struct kind *kind;
    size_t at;
    uint32_t next;
    struct wc_bytes fields;
};

/* For print_steps: no operator gets parentheses, or every one does. */
enum { BARE = -1, ENCLOSED = ATOM };

static enum wc_status print_steps(struct path *path, size_t at, int enclose_up_to);

static enum wc_status
truncated(const struct path *path)
{
    return wf_truncated(path->printer, path->type);
}

static enum wc_status
read_item(struct path *path, size_t at, struct item *out)
{
    *out = (struct item){.kind = kinds, .at = at, .fields = path->items};
    if (at < path->unread)
        return wf_malformed(path->printer, path->type, "its items overlap");
    if (!wf_take(&out->fields, wc_align(at + 1, 4)) || !wf_take_u32(&out->fields, &out->next))
        return truncated(path);
    path->unread = path->items.len - out->fields.len;

    size_t code = path->items.ptr[at];
    if (path->printer->version->number < 130000 && code >= DATETIME_CODE)
        code++;
    if (code >= ARRAY_LEN(kinds))
        code = UNUSED_CODE;
    out->kind = &kinds[code];
    return WC_OK;
}

/* Takes a link from the fields, and unless it is 0 prints before and what it leads to. */
static enum wc_status
print_optional(struct path *path, struct item *item, const char *before)
{
    uint32_t link;
    if (!wf_take_u32(&item->fields, &link))
        return truncated(path);
    if (link == 0)
        return WC_OK;
    wc_buf_puts(path->out, before);
    return print_steps(path, item->at + link, BARE);
}

static enum wc_status
print_operand(struct path *path, struct item *item, int enclose_up_to)
{
    uint32_t link;
    if (!wf_take_u32(&item->fields, &link))
        return truncated(path);
    return print_steps(path, item->at + link, enclose_up_to);
}

static enum wc_status
print_string(struct path *path, struct item *item)
{
    uint32_t len;
    if (!wf_take_u32(&item->fields, &len) || len > item->fields.len)
        return truncated(path);
    wc_buf_puts(path->out, item->kind->text);
    wf_json_put_string(path->out, (struct wc_bytes){item->fields.ptr, len});
    return WC_OK;
}

static enum wc_status
print_number(struct path *path, const struct item *item)
{
    bool enclosed = item->next != 0 && path->printer->version->number >= 150000;
    wc_buf_puts(path->out, enclosed ? "(" : "");
    if (!wf_put_embedded_numeric(path->out, item->fields))
        return wf_malformed(path->printer, path->type, "bad number");
    wc_buf_puts(path->out, enclosed ? ")" : "");
    return wf_check_length(path->printer, path->type, path->out->len - path->start);
}

static enum wc_status
print_subscripts(struct path *path, struct item *item)
{
    uint32_t count;
    if (!wf_take_u32(&item->fields, &count))
        return truncated(path);
    wc_buf_putc(path->out, '[');
    for (size_t i = 0; i < count; i++) {
        if (i > 0)
            wc_buf_putc(path->out, ',');
        WC_TRY(print_operand(path, item, BARE));
        WC_TRY(print_optional(path, item, " to "));
    }
    wc_buf_putc(path->out, ']');
    return WC_OK;
}

static void
put_level(struct wc_buf *out, uint32_t level)
{
    if (level == UINT32_MAX)
        wc_buf_puts(out, "last");
    else
        wc_buf_put_uint(out, level);
}

static enum wc_status
print_levels(struct path *path, struct item *item)
{
    uint32_t first;
    uint32_t last;
    if (!wf_take_u32(&item->fields, &first) || !wf_take_u32(&item->fields, &last))
        return truncated(path);
    wc_buf_puts(path->out, item->kind->text);
    if (first == 0 && last == UINT32_MAX)
        return WC_OK;

    wc_buf_putc(path->out, '{');
    put_level(path->out, first);
    if (last != first) {
        wc_buf_puts(path->out, " to ");
        put_level(path->out, last);
    }
    wc_buf_putc(path->out, '}');
    return WC_OK;
}

static enum wc_status
print_regex(struct path *path, struct item *item)
{
    static const char flag_letters[] = "ismxq";
    uint32_t flags;
    if (!wf_take_u32(&item->fields, &flags))
        return truncated(path);
    WC_TRY(print_operand(path, item, ENCLOSED));
    WC_TRY(print_string(path, item));
    if (flags == 0)
        return WC_OK;

    wc_buf_puts(path->out, " flag \"");
    for (size_t i = 0; flag_letters[i]; i++)
        if (flags >> i & 1)
            wc_buf_putc(path->out, flag_letters[i]);
    wc_buf_putc(path->out, '"');
    return WC_OK;
}

static enum wc_status
print_call(struct path *path, struct item *item)
{
    wc_buf_puts(path->out, item->kind->text);
    WC_TRY(print_optional(path, item, ""));
    if (item->kind->shape == CALL_OF_2)
        WC_TRY(print_optional(path, item, ","));
    wc_buf_puts(path->out, item->kind->closing);
    return WC_OK;
}

static enum wc_status
print_operation(struct path *path, struct item *item)
{
    if (item->kind->shape == INFIX)
        WC_TRY(print_operand(path, item, (int)item->kind->priority));
    wc_buf_puts(path->out, item->kind->text);
    return print_operand(path, item, (int)item->kind->priority);
}

static enum wc_status
print_item(struct path *path, struct item *item)
{
    switch (item->kind->shape) {
    case WORD:
        wc_buf_puts(path->out, item->kind->text);
        return WC_OK;
    case STRING:
        return print_string(path, item);
    case NUMBER:
        return print_number(path, item);
    case BOOLEAN:
        if (item->fields.len == 0)
            return truncated(path);
        wc_buf_puts(path->out, item->fields.ptr[0] ? "true" : "false");
        return WC_OK;
    case CALL:
    case CALL_OF_2:
        return print_call(path, item);
    case SIGN:
    case INFIX:
        return print_operation(path, item);
    case SUBSCRIPTS:
        return print_subscripts(path, item);
    case LEVELS:
        return print_levels(path, item);
    case REGEX:
        return print_regex(path, item);
    case UNUSED:
        break;
    }
    return wf_malformed(path->printer, path->type, "unknown kind of item");
}

/* Prints an item and the steps after it. An operator of priority up to enclose_up_to is enclosed.
 */
static enum wc_status
print_steps(struct path *path, size_t at, int enclose_up_to)
{
    if (path->depth++ >= WF_MAX_NESTING)
        return wf_too_deep(path->printer, path->type);

    struct item item;
    do {
        WC_TRY(read_item(path, at, &item));
        enum shape shape = item.kind->shape;
        bool enclosed = (shape == SIGN || shape == INFIX || shape == REGEX) &&
                        (int)item.kind->priority <= enclose_up_to;
        wc_buf_puts(path->out, enclosed ? "(" : "");
        WC_TRY(print_item(path, &item));
        wc_buf_puts(path->out, enclosed ? ")" : "");
        at += item.next;
        enclose_up_to = ENCLOSED;
    } while (item.next != 0);
    path->depth--;
    return WC_OK;
}

WF_PRINT_FN(print_jsonpath)
{
    uint32_t header;
    if (!wf_take_u32(&value, &header))
        return wf_truncated(printer, type);
    if ((header & ~LAX) != 1)
        return wf_malformed(printer, type, "unknown version");
    if (!(header & LAX))
        wc_buf_puts(out, "strict ");

    struct path path = {printer, type, value, 0, printer->depth, out, out->len};
    return print_steps(&path, 0, ENCLOSED);
}

const struct wf_decoder wf_jsonpath_decoders[] = {
    {"jsonpath_out", print_jsonpath, -1, WF_TEXT_ANY, false},
    {0},
};
