/* A list of n words is a tree n deep, so this keeps a stack of its own and has no limit. */
#include "query_tree.h"

enum { ITEM_SIZE = 12 };

struct task {
    enum { SUBTREE, OPERATOR, CLOSE } action;
    uint32_t first; /* a subtree must fit in the items from first to end */
    uint32_t end;
    bool is_root;
    bool is_right;
    struct wf_query_item parent;
};

struct query {
    const struct wf_query_syntax *syntax;
    const uint8_t *items;
    struct wc_bytes strings;
    struct wc_buf *tasks;
    struct wc_buf *out;
};

static void
push(struct query *query, struct task task)
{
    wc_buf_put(query->tasks, &task, sizeof task);
}

static bool
needs_parentheses(const struct query *query, const struct task *task, enum wf_query_kind kind)
{
    enum wf_query_kind parent = task->parent.kind;
    if (task->is_root)
        return false;
    if (query->syntax->extra_parentheses)
        return kind == WF_QUERY_OR || parent == WF_QUERY_NOT;
    return kind < parent || (kind == WF_QUERY_PHRASE && kind == parent && task->is_right);
}

static void
put_operator(struct wc_buf *out, struct wf_query_item item)
{
    if (item.kind != WF_QUERY_PHRASE) {
        wc_buf_puts(out, item.kind == WF_QUERY_OR ? " | " : " & ");
    } else if (item.distance == 1) {
        wc_buf_puts(out, " <-> ");
    } else {
        wc_buf_puts(out, " <");
        wc_buf_put_int(out, item.distance);
        wc_buf_puts(out, "> ");
    }
}

static bool
put_operand(struct query *query, const uint8_t *item, uint32_t text_at)
{
    struct wc_bytes text = query->strings;
    const uint8_t *end = wf_take(&text, text_at) ? memchr(text.ptr, 0, text.len) : NULL;
    if (!end)
        return false;
    text.len = (size_t)(end - text.ptr);
    query->syntax->put_operand(query->out, item, text);
    return true;
}

/* Prints how the subtree starts, and leaves the rest as tasks. */
static bool
open_subtree(struct query *query, const struct task *task)
{
    const uint8_t *bytes = query->items + (size_t)task->first * ITEM_SIZE;
    struct wf_query_item item;
    if (task->first >= task->end || !query->syntax->parse(bytes, &item))
        return false;
    if (item.kind == WF_QUERY_OPERAND)
        return put_operand(query, bytes, item.text_at);

    if (needs_parentheses(query, task, item.kind)) {
        wc_buf_puts(query->out, "( ");
        push(query, (struct task){.action = CLOSE});
    }
    if (item.kind == WF_QUERY_NOT) {
        wc_buf_putc(query->out, '!');
        push(query, (struct task){.first = task->first + 1, .end = task->end, .parent = item});
        return true;
    }
    if (item.left < 2 || item.left >= task->end - task->first)
        return false;

    uint32_t left = task->first + item.left;
    push(query,
         (struct task){.first = task->first + 1, .end = left, .is_right = true, .parent = item});
    push(query, (struct task){.action = OPERATOR, .parent = item});
    push(query, (struct task){.first = left, .end = task->end, .parent = item});
    return true;
}

static bool
run_tasks(struct query *query)
{
    while (query->tasks->len > 0) {
        struct task task;
        query->tasks->len -= sizeof task;
        memcpy(&task, query->tasks->ptr + query->tasks->len, sizeof task);

        if (task.action == CLOSE)
            wc_buf_puts(query->out, " )");
        else if (task.action == OPERATOR)
            put_operator(query->out, task.parent);
        else if (!open_subtree(query, &task))
            return false;
    }
    return true;
}

enum wc_status
wf_query_print(struct wf_printer *printer, const struct wf_type *type, struct wc_bytes value,
               const struct wf_query_syntax *syntax, struct wc_buf *out)
{
    uint32_t count;
    const uint8_t *items =
        wf_take_u32(&value, &count) ? wf_take(&value, (uint64_t)count * ITEM_SIZE) : NULL;
    if (!items)
        return wf_truncated(printer, type);

    struct wf_scratch *tasks = wf_scratch_borrow(printer);
    struct query query = {syntax, items, value, &tasks->buf, out};
    if (count > 0)
        push(&query, (struct task){.end = count, .is_root = true});
    bool sound = run_tasks(&query);
    wf_scratch_return(printer, tasks);
    return sound ? WC_OK : wf_malformed(printer, type, "its items do not form a tree");
}
