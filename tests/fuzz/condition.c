/*
 * The input's first line as a condition, which is bound to columns of each type in turn. Each later
 * line is a value to judge it by.
 */
#include <stdlib.h>
#include <string.h>

#include "model/rules/condition.h"
#include "targets.h"

static const char *const TYPES[] = {"boolean",
                                    "smallint",
                                    "integer",
                                    "bigint",
                                    "numeric",
                                    "real",
                                    "double precision",
                                    "text",
                                    "character varying",
                                    "character(4)",
                                    "uuid",
                                    "date",
                                    "time",
                                    "timestamp",
                                    "timestamptz",
                                    "jsonb",
                                    "text[]",
                                    "mood"};

static struct wc_bytes
take_line(struct wc_bytes *input)
{
    const uint8_t *end = input->len > 0 ? memchr(input->ptr, '\n', input->len) : NULL;
    struct wc_bytes line = {input->ptr, end ? (size_t)(end - input->ptr) : input->len};
    if (input->len > 0)
        *input = wc_bytes_after(*input, line.len + (end != NULL));
    return line;
}

static enum row_verdict
judge(const struct bound_condition *bound, struct wf_datum value)
{
    struct wf_datum values[CONDITION_MOST_COLUMNS];
    for (size_t i = 0; i < ARRAY_LEN(values); i++)
        values[i] = value;
    return condition_judge(bound, values);
}

/* What is certain of a value that is not known must hold for each value of its size. */
static void
judge_lines(const struct bound_condition *bound, struct wc_bytes lines)
{
    fuzz_require(judge(bound, (struct wf_datum){.form = WF_NULL}) != ROW_UNKNOWN);
    for (int left = 8; lines.len > 0 && left > 0; left--) {
        struct wc_bytes line = take_line(&lines);
        enum row_verdict known = judge(bound, (struct wf_datum){line, WF_TEXT});
        enum row_verdict by_size = judge(bound, (struct wf_datum){{NULL, line.len}, WF_EXTERNAL});
        fuzz_require(by_size == ROW_UNKNOWN || by_size == known);
    }
}

static void
bind_to(const struct condition *condition, const char *type, struct wc_bytes lines)
{
    static const uint16_t places[CONDITION_MOST_COLUMNS];
    struct table_def table = {.column_count = 1, .columns = wc_alloc(sizeof *table.columns)};
    struct bound_condition *bound = NULL;
    struct wc_error err;
    table.columns->name = wc_strdup("c");
    column_def_set_type(table.columns, type);
    if (strcmp(type, "mood") == 0) {
        table.columns->family = FAMILY_ENUM;
        string_list_add(&table.columns->labels, "sad");
    }
    if (condition_bind(condition, &table, places, &bound, &err) == WC_OK)
        judge_lines(bound, lines);
    else
        fuzz_require(err.status == WC_USAGE);
    bound_condition_free(bound);
    table_def_release(&table);
}

FUZZ_TARGET(condition)
{
    struct wc_bytes line = take_line(&input);
    char *text = wc_format("%.*s", (int)line.len, line.len ? (const char *)line.ptr : "");
    struct condition *condition = NULL;
    struct wc_error err;
    bool is_read = condition_parse(text, &condition, &err) == WC_OK;
    free(text);
    fuzz_require(is_read ? condition->columns.count <= CONDITION_MOST_COLUMNS
                         : err.status == WC_USAGE);
    for (size_t i = 0; is_read && i < ARRAY_LEN(TYPES); i++)
        bind_to(condition, TYPES[i], input);
    condition_free(condition);
    return is_read;
}
