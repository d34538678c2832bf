#include "brackets.h"

#include <string.h>

#include "model/rules/rules.h"

bool
brackets_are_dropped(const struct format_choice *choice)
{
    return rules_have(choice->rules, RULE_WHERE) && !choice->format->finds_by_key &&
           !choice->as_messages;
}

void
brackets_note(struct brackets *brackets, const struct change *change, struct wc_buf *output,
              size_t start)
{
    bool is_bracket = change->op == CHANGE_BEGIN || change->op == CHANGE_COMMIT;
    if (!is_bracket && output->len == start)
        return;
    if (brackets->lead == LEAD_NOTHING) {
        brackets->lead = is_bracket ? LEAD_END : LEAD_CHANGES;
        brackets->end_len = change->op == CHANGE_COMMIT ? output->len : 0;
    }
    if (change->op == CHANGE_COMMIT && brackets->ends_with_begin)
        output->len = brackets->begin_at;

    /* The copy has a transaction for each table, even for one without rows. */
    brackets->ends_with_begin = change->op == CHANGE_BEGIN && !(change->flags & CHANGE_SNAPSHOT);
    brackets->begin_at = start;
}

void
brackets_hold(const struct brackets *brackets, struct wc_buf *output, struct wc_buf *held)
{
    if (brackets->lead == LEAD_NOTHING)
        return;
    size_t dropped = held->len > 0 ? brackets->end_len : 0;
    held->len = 0;
    if (brackets->ends_with_begin && output->len > brackets->begin_at) {
        wc_buf_put(held, output->ptr + brackets->begin_at, output->len - brackets->begin_at);
        output->len = brackets->begin_at;
    }
    if (dropped > 0)
        memmove(output->ptr, output->ptr + dropped, output->len -= dropped);
}
