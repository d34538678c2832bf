/* Edits the text of a CREATE TABLE, and leaves all else in it as it is. */
#include <ctype.h>
#include <stdlib.h>
#include <strings.h>

#include "base/text.h"
#include "dialect.h"

/* A word, a quoted text, a whole group in brackets, or one other character. */
struct token {
    const char *start;
    const char *end;
};

static bool
is_in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '.' || c == '$' || c < 0;
}

static const char *
past_blanks(const char *at)
{
    for (;;) {
        const char *close = has_prefix(at, "/*") ? strstr(at + 2, "*/") : NULL;
        if (isspace((unsigned char)*at))
            at++;
        else if (has_prefix(at, "--"))
            at += strcspn(at, "\n");
        else if (close)
            at = close + 2;
        else
            return at;
    }
}

static struct token
token_at(const char *at)
{
    struct token token = {past_blanks(at), NULL};
    at = token.start;
    at += (*at == 'x' || *at == 'X') && at[1] == '\'';
    if (*at == '(') {
        for (at++; *(at = past_blanks(at)) && *at != ')';)
            at = token_at(at).end;
        at += *at != 0;
    } else if (*at && strchr("'\"`[", *at)) {
        char close = *at == '[' ? ']' : *at;
        do
            at = strchrnul(at + 1, close);
        while (*at && *++at == close && close != ']');
    } else if (is_in_word(*at)) {
        while (is_in_word(*at) || (isdigit((unsigned char)*token.start) && strchr("+-", *at) &&
                                   *at && tolower(at[-1]) == 'e'))
            at++;
    } else {
        at += *at != 0;
    }
    token.end = at;
    return token;
}

static bool
is_word(struct token token, const char *word)
{
    return (size_t)(token.end - token.start) == strlen(word) &&
           strncasecmp(token.start, word, strlen(word)) == 0;
}

/* Appends text without its blanks and quotes, in lower case. */
static void
put_bare(const char *at, const char *end, struct wc_buf *out)
{
    for (; at < end; at++)
        if (!strchr(" \t\r\n'\"`[]", *at))
            wc_buf_putc(out, (char)tolower((unsigned char)*at));
}

static bool
starts_as(const char *start, const char *end, const char *wanted)
{
    struct wc_buf a = {0}, b = {0};
    put_bare(start, end, &a);
    put_bare(wanted, wanted + strlen(wanted), &b);
    a.len = WC_MIN(a.len, b.len);
    bool equal = wc_bytes_equal(wc_buf_bytes(&a), wc_buf_bytes(&b));
    wc_buf_free(&a);
    wc_buf_free(&b);
    return equal;
}

/* Whether a token is that name, in any quotes. */
static bool
names(struct token token, const char *name)
{
    bool is_quoted = strchr("'\"`[", *token.start);
    const char *at = token.start + is_quoted, *end = token.end - is_quoted;
    for (; at < end && *name && tolower((unsigned char)*at) == tolower((unsigned char)*name);
         name++)
        at += 1 + (is_quoted && *at == *end);
    return at >= end && !*name;
}

/* One column or constraint of the list, up to the end of its last token. */
static struct token
part_at(const char *at)
{
    struct token part = {past_blanks(at), at};
    for (struct token token; *(token = token_at(part.end)).start && !strchr(",)", *token.start);)
        part.end = token.end;
    return part;
}

/* Its start is NULL if the part has no such word outside brackets. The first token is a name. */
static struct token
find_word(struct token part, const char *word, const char *not_after)
{
    struct token last = token_at(part.start);
    for (struct token token; last.end < part.end; last = token)
        if (is_word(token = token_at(last.end), word) && !is_word(last, not_after))
            return token;
    return (struct token){0};
}

static char *
splice(const char *sql, const char *from, const char *to, const char *before, const char *text,
       const char *after)
{
    return wc_format("%.*s%s%s%s%s", (int)(from - sql), sql, *text ? before : "", text,
                     *text ? after : "", to);
}

static char *
set_default(const char *sql, struct token part, const char *value)
{
    struct token word = find_word(part, "DEFAULT", "SET");
    if (!word.start)
        return splice(sql, part.end, part.end, " DEFAULT (", value, ")");
    struct token old = token_at(word.end);
    if (strchr("+-", *old.start))
        old = token_at(old.end);
    return splice(sql, word.start, old.end, "DEFAULT (", value, ")");
}

/* The word follows PRIMARY KEY of a column, and ends the brackets of a table's PRIMARY KEY. */
static char *
set_counting(const char *sql, struct token part, const char *word)
{
    struct token key = find_word(part, "KEY", "FOREIGN");
    if (!key.start)
        return NULL;
    struct token next = token_at(key.end);
    bool is_listed = *next.start == '(';
    struct token old = find_word(is_listed ? part_at(next.start + 1) : part, "AUTOINCREMENT", "");
    const char *place = is_listed ? next.end - 1 : is_word(next, "ASC") ? next.end : key.end;
    return old.start ? splice(sql, old.start, old.end, "", word, "")
                     : splice(sql, place, place, " ", word, "");
}

char *
sqlite_edit_table(const char *sql, const char *verb, const char *subject, const char *text)
{
    struct token list = token_at(sql);
    while (*list.start && *list.start != '(')
        list = token_at(list.end);
    char *edited = NULL;
    for (const char *comma = list.start; !edited && *comma && *comma != ')';) {
        struct token part = part_at(comma + 1);
        const char *next = past_blanks(part.end);
        if (strcmp(verb, "default") == 0 && names(token_at(part.start), subject))
            edited = set_default(sql, part, text);
        else if (strcmp(verb, "count") == 0)
            edited = set_counting(sql, part, text);
        else if (strcmp(verb, "drop") == 0 && *comma == ',' &&
                 starts_as(part.start, part.end, subject))
            edited = splice(sql, comma, part.end, "", "", "");
        else if (strcmp(verb, "add") == 0 && *next == ')')
            edited = splice(sql, part.end, part.end, ", ", text, "");
        comma = next;
    }
    return edited ? edited : wc_strdup(sql);
}
