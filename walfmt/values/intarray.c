/*
 * The intarray extension's query_int: a u32 count and that many items in postfix order. An item is
 * u16 kind (2 number, 3 operator), i16 distance to the left operand, i32 number or symbol.
 *
 * In reverse, the items have the order that query_tree.c prints. The stored distance overflows in a
 * long query, which older servers accept and print, so it is computed again.
 */
#include "query_tree.h"

enum { STORED_SIZE = 8, NUMBER = 2, OPERATOR = 3 };

struct node {
    uint32_t kind;  /* an enum wf_query_kind */
    uint32_t size;  /* nodes in its subtree */
    uint32_t value; /* an operand's number, or the distance to an operator's left operand */
};

static struct node
load_node(const uint8_t *at)
{
    struct node node;
    memcpy(&node, at, sizeof node);
    return node;
}

/* Adds the next subtree to the node's own. after has the nodes that follow it. */
static bool
add_operand(struct node *node, struct wc_bytes after)
{
    size_t at = (node->size - 1) * sizeof *node;
    if (at >= after.len)
        return false;
    node->value = node->size;
    node->size += load_node(after.ptr + at).size;
    return true;
}

static bool
make_node(const uint8_t *item, struct wc_bytes after, struct node *out)
{
    uint32_t value = wc_load_u32(item + 4);
    *out = (struct node){WF_QUERY_OPERAND, 1, value};
    if (wc_load_u16(item) != OPERATOR)
        return wc_load_u16(item) == NUMBER;
    if (!add_operand(out, after))
        return false;
    if (value == '!') {
        out->kind = WF_QUERY_NOT;
        return true;
    }
    out->kind = value == '&' ? WF_QUERY_AND : WF_QUERY_OR;
    return (value == '&' || value == '|') && add_operand(out, after);
}

/* Writes the query as wf_query_print reads it. False unless the items are exactly one tree. */
static bool
reverse_items(const uint8_t *items, uint32_t count, struct wc_buf *query)
{
    struct node node = {0};
    size_t size = count * sizeof node;
    wc_buf_put(query, &count, sizeof count);
    uint8_t *end = wc_buf_reserve(query, size) + size;
    for (size_t i = 0; i < count; i++) {
        uint8_t *after = end - i * sizeof node;
        if (!make_node(items + i * STORED_SIZE, (struct wc_bytes){after, i * sizeof node}, &node))
            return false;
        memcpy(after - sizeof node, &node, sizeof node);
    }
    wc_buf_end_at(query, end);
    wc_buf_putc(query, 0); /* the one string, which is empty and belongs to every operand */
    return count > 0 && node.size == count;
}

static bool
parse_node(const uint8_t *at, struct wf_query_item *out)
{
    struct node node = load_node(at);
    *out = (struct wf_query_item){(enum wf_query_kind)node.kind, .left = node.value};
    return true;
}

static void
put_number(struct wc_buf *out, const uint8_t *at, __attribute__((unused)) struct wc_bytes text)
{
    wc_buf_put_int(out, (int32_t)load_node(at).value);
}

WF_PRINT_FN(print_query_int)
{
    static const struct wf_query_syntax syntax = {parse_node, put_number, true};
    uint32_t count;
    const uint8_t *items =
        wf_take_u32(&value, &count) ? wf_take(&value, (uint64_t)count * STORED_SIZE) : NULL;
    if (!items)
        return wf_truncated(printer, type);

    struct wf_scratch *query = wf_scratch_borrow(printer);
    enum wc_status status =
        reverse_items(items, count, &query->buf)
            ? wf_query_print(printer, type, wc_buf_bytes(&query->buf), &syntax, out)
            : wf_malformed(printer, type, "its items do not form a tree");
    wf_scratch_return(printer, query);
    return status;
}

const struct wf_decoder wf_intarray_decoders[] = {
    {"bqarr_out", print_query_int, -1, WF_TEXT_ANY, false},
    {0},
};
