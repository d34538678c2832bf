/*
 * --rename FROM=TO. Each side is TABLE or SCHEMA.TABLE, and each * of TO stands for what the * in
 * the same place of FROM has matched.
 */
#include <stdlib.h>
#include <string.h>

#include "model/rules/rename.h"

enum { MOST_WILDCARDS = 4 };

struct captures {
    struct wc_bytes items[MOST_WILDCARDS];
    size_t count;
};

/* The table's part of a side, after the first dot that no backslash quotes. */
static const char *
table_part(const char *side)
{
    for (const char *at = side; *at; at += 1 + (*at == '\\' && at[1]))
        if (*at == '.')
            return at + 1;
    return side;
}

static size_t
count_wildcards(const char *side)
{
    size_t count = 0;
    for (const char *at = side; *at; at += 1 + (*at == '\\' && at[1]))
        count += *at == '*';
    return count;
}

enum wc_status
rename_check(const struct rule *rule, struct wc_error *err)
{
    const char *table = table_part(rule->value);
    if (!*table || table == rule->value + 1 || !*table_part(rule->pattern))
        return wc_fail(err, WC_USAGE, "write each side as TABLE or SCHEMA.TABLE");
    if (strchr(rule->value, '='))
        return wc_fail(err, WC_USAGE,
                       "it has more than one =; give the flag once for each FROM=TO");
    if (count_wildcards(rule->pattern) > MOST_WILDCARDS)
        return wc_fail(err, WC_USAGE, "it has more than %d wildcards; use fewer", MOST_WILDCARDS);
    if (count_wildcards(rule->value) > count_wildcards(rule->pattern))
        return wc_fail(err, WC_USAGE, "each * after the = needs one before it");
    return WC_OK;
}

/* Each * takes as little as it can. */
static bool
capture(const char *pattern, const char *end, const char *name, struct captures *out)
{
    for (; pattern < end && *pattern != '*'; pattern++, name++) {
        pattern += *pattern == '\\' && pattern + 1 < end;
        if (*pattern != *name)
            return false;
    }
    if (pattern == end)
        return !*name;
    size_t own = out->count;
    for (size_t len = 0; len <= strlen(name); len++) {
        out->items[own] = (struct wc_bytes){(const uint8_t *)name, len};
        out->count = own + 1;
        if (capture(pattern + 1, end, name + len, out))
            return true;
    }
    return false;
}

static char *
fill(const char *form, const char *end, const struct captures *captures, size_t *used)
{
    struct wc_buf out = {0};
    for (; form < end; form++) {
        if (*form == '*') {
            struct wc_bytes part = captures->items[(*used)++];
            wc_buf_put(&out, part.ptr, part.len);
        } else {
            form += *form == '\\' && form + 1 < end;
            wc_buf_putc(&out, *form);
        }
    }
    return wc_buf_text(&out);
}

bool
rules_rename(const struct rules *rules, const char *schema, const char *name, struct renamed *out)
{
    for (size_t i = 0; rules && i < rules->count; i++) {
        struct rule *rule = &rules->items[i];
        if (rule->kind != RULE_RENAME)
            continue;
        const char *from = table_part(rule->pattern), *to = table_part(rule->value);
        struct captures captures = {0};
        if ((from != rule->pattern && !capture(rule->pattern, from - 1, schema, &captures)) ||
            !capture(from, strchr(from, '\0'), name, &captures))
            continue;
        rule->has_matched = true;

        /* Where TO has fewer, they stand for the last ones. */
        size_t used = captures.count - count_wildcards(rule->value);
        out->schema =
            to == rule->value ? wc_strdup(schema) : fill(rule->value, to - 1, &captures, &used);
        out->name = fill(to, strchr(to, '\0'), &captures, &used);
        if (strcmp(out->schema, schema) != 0 || strcmp(out->name, name) != 0)
            return true;
        renamed_release(out);
        break;
    }
    return false;
}

void
renamed_release(struct renamed *renamed)
{
    free(renamed->schema);
    free(renamed->name);
    *renamed = (struct renamed){0};
}

bool
rules_name_otherwise(const struct rules *a, const struct rules *b, const char *schema,
                     const char *name)
{
    struct renamed first = {0}, second = {0};
    bool renames = rules_rename(a, schema, name, &first);
    bool differs = renames != rules_rename(b, schema, name, &second) ||
                   (renames && (strcmp(first.schema, second.schema) != 0 ||
                                strcmp(first.name, second.name) != 0));
    renamed_release(&first);
    renamed_release(&second);
    return differs;
}

bool
rename_gives_schema(const struct rule *rule)
{
    return table_part(rule->value) != rule->value;
}

char *
rename_from_schema(const struct rule *rule)
{
    int len = (int)(table_part(rule->pattern) - rule->pattern);
    return len > 0 ? wc_format("%.*s", len - 1, rule->pattern) : NULL;
}

bool
rename_guess_origin(const struct rule *rule, const char *home, const char *schema, const char *name,
                    struct renamed *out)
{
    const char *from = table_part(rule->pattern), *to = table_part(rule->value);
    bool has_schema = schema && to != rule->value;
    struct captures captures = {.count = count_wildcards(rule->pattern) -
                                         count_wildcards(has_schema ? rule->value : to)};
    for (size_t i = 0; i < captures.count; i++)
        captures.items[i] = wc_bytes_of(home);
    if ((has_schema && !capture(rule->value, to - 1, schema, &captures)) ||
        !capture(to, strchr(to, '\0'), name, &captures))
        return false;
    size_t used = 0;
    out->schema = from != rule->pattern ? fill(rule->pattern, from - 1, &captures, &used)
                                        : wc_strdup(schema && !has_schema ? schema : home);
    out->name = fill(from, strchr(from, '\0'), &captures, &used);
    return true;
}

char *
rename_reversed(const struct rule *rule)
{
    const char *from = rule->pattern, *to = rule->value;
    int schema_len = (int)(table_part(from) - from);
    int kept_len = rename_gives_schema(rule) ? 0 : schema_len;
    char *whole = wc_format("%.*s%s", kept_len, from, to);
    bool is_lossless = count_wildcards(whole) == count_wildcards(from) &&
                       (schema_len > 0 || !rename_gives_schema(rule));
    char *reversed = is_lossless ? wc_format("%s=%s", whole, from) : NULL;
    free(whole);
    return reversed;
}
