/*
 * Parses a condition:
 *
 *   or   = and {OR and}          and = not {AND not}          not = NOT not | ( or ) | test
 *   test = column [OPERATOR literal | [NOT] IN (literal, ...) | IS [NOT] NULL]
 *        | literal OPERATOR column
 */
#include "model/rules/condition.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/printable.h"

struct parser {
    const char *at;
    struct condition *out;
    struct wc_buf terms;
    struct wc_buf literals;
    struct wc_error *err;
};

static const char *const KEYWORDS[] = {"and", "or", "not", "in", "is", "null", "true", "false"};

/* PostgreSQL calls these, even where a table has a column of that name. */
static const char *const FUNCTIONS[] = {
    "user",         "current_user",      "current_role",   "session_user",
    "system_user",  "current_catalog",   "current_schema", "current_date",
    "current_time", "current_timestamp", "localtime",      "localtimestamp"};

static enum wc_status
expected(const struct parser *self, const char *what)
{
    enum { SHOWN = 24 };
    int len = (int)strnlen(self->at, SHOWN);
    while (len > 0 && (self->at[len] & 0xC0) == 0x80)
        len--;
    if (*self->at)
        wc_fail(self->err, WC_USAGE, "expected %s at \"%.*s\"", what, len, self->at);
    else
        wc_fail(self->err, WC_USAGE, "expected %s at its end", what);
    return wc_remedy(self->err, "a condition compares columns with literals, and has IN, IS NULL, "
                                "AND, OR and NOT");
}

static bool
is_in_word(char c)
{
    return isalnum((unsigned char)c) || c == '_' || c == '$' || (unsigned char)c >= 0x80;
}

static void
advance(struct parser *self, size_t len)
{
    for (self->at += len; isspace((unsigned char)*self->at);)
        self->at++;
}

static bool
starts_with(const char *at, const char *token)
{
    size_t len = strlen(token);
    return strncasecmp(at, token, len) == 0 && !(is_in_word(*token) && is_in_word(at[len]));
}

static bool
take(struct parser *self, const char *token)
{
    bool found = starts_with(self->at, token);
    if (found)
        advance(self, strlen(token));
    return found;
}

/* A doubled quote stands for one. */
static enum wc_status
take_quoted(struct parser *self, struct wc_buf *out)
{
    const char *at = self->at + 1;
    for (; *at && (*at != *self->at || at[1] == *self->at); at++) {
        wc_buf_putc(out, *at);
        at += *at == *self->at;
    }
    if (!*at)
        return expected(self, "a closing quote for the text");
    advance(self, (size_t)(at + 1 - self->at));
    return WC_OK;
}

static size_t
number_length(const char *text)
{
    static const char digits[] = "0123456789";
    const char *at = text + (*text == '-' || *text == '+');
    size_t count = strspn(at, digits);
    at += count;
    if (*at == '.') {
        count += strspn(++at, digits);
        at += strspn(at, digits);
    }
    return count > 0 && !is_in_word(*at) ? (size_t)(at - text) : 0;
}

static bool
is_at_literal(const struct parser *self)
{
    return *self->at == '\'' || number_length(self->at) > 0 || starts_with(self->at, "true") ||
           starts_with(self->at, "false");
}

static void
add_literal(struct parser *self, struct term *term, struct literal literal)
{
    if (term->literal_count++ == 0)
        term->first_literal = self->literals.len / sizeof literal;
    wc_buf_put(&self->literals, &literal, sizeof literal);
}

static enum wc_status
take_literal(struct parser *self, struct term *term)
{
    if (starts_with(self->at, "null"))
        return wc_fail(self->err, WC_USAGE, "nothing equals NULL; write IS NULL or IS NOT NULL");
    if (!is_at_literal(self))
        return expected(self, "a number, TRUE, FALSE or a text in single quotes");
    struct wc_buf text = {0};
    size_t digits = number_length(self->at);
    enum literal_kind kind = *self->at == '\'' ? LITERAL_STRING
                             : digits > 0      ? LITERAL_NUMBER
                                               : LITERAL_TRUTH;
    enum wc_status status = kind == LITERAL_STRING ? take_quoted(self, &text) : WC_OK;
    if (kind == LITERAL_NUMBER) {
        wc_buf_put(&text, self->at, digits);
        advance(self, digits);
    } else if (kind == LITERAL_TRUTH) {
        wc_buf_putc(&text, take(self, "false") || !take(self, "true") ? 'f' : 't');
    }
    add_literal(self, term, (struct literal){kind, wc_buf_text(&text)});
    return status;
}

static enum wc_status
take_name(struct parser *self, struct wc_buf *name)
{
    if (*self->at == '"')
        return take_quoted(self, name);
    for (size_t i = 0; i < ARRAY_LEN(KEYWORDS); i++)
        if (starts_with(self->at, KEYWORDS[i]))
            return expected(self, "a column");
    for (size_t i = 0; i < ARRAY_LEN(FUNCTIONS); i++)
        if (starts_with(self->at, FUNCTIONS[i]))
            return wc_fail(self->err, WC_USAGE,
                           "%1$s is a function in SQL; for a column of that name, write \"%1$s\"",
                           FUNCTIONS[i]);
    for (const char *at = self->at; is_in_word(*at) && !isdigit((unsigned char)*self->at); at++)
        wc_buf_putc(name, (char)tolower((unsigned char)*at));
    if (name->len == 0)
        return expected(self, "a column");
    advance(self, name->len);
    return WC_OK;
}

static enum wc_status
take_column(struct parser *self, struct term *term)
{
    struct string_list *columns = &self->out->columns;
    struct wc_buf name = {0};
    enum wc_status status = take_name(self, &name);
    while (term->column < columns->count &&
           strcmp(columns->items[term->column], wc_buf_text(&name)) != 0)
        term->column++;
    if (term->column == columns->count)
        string_list_add(columns, wc_buf_text(&name));
    wc_buf_free(&name);
    if (status == WC_OK && columns->count > CONDITION_MOST_COLUMNS)
        return wc_fail(self->err, WC_USAGE, "it names more than %d columns; use fewer",
                       CONDITION_MOST_COLUMNS);
    return status;
}

/* 0 where there is no operator. */
static unsigned
take_operator(struct parser *self)
{
    static const struct {
        const char *token;
        unsigned orders;
    } operators[] = {{"<=", ORDER_LESS | ORDER_SAME},
                     {">=", ORDER_GREATER | ORDER_SAME},
                     {"<>", ORDER_LESS | ORDER_GREATER},
                     {"!=", ORDER_LESS | ORDER_GREATER},
                     {"<", ORDER_LESS},
                     {">", ORDER_GREATER},
                     {"=", ORDER_SAME}};
    for (size_t i = 0; i < ARRAY_LEN(operators); i++)
        if (take(self, operators[i].token))
            return operators[i].orders;
    return 0;
}

static size_t
add_term(struct parser *self, struct term term)
{
    wc_buf_put(&self->terms, &term, sizeof term);
    return self->terms.len / sizeof term - 1;
}

static void
end_term(struct parser *self, size_t index)
{
    ((struct term *)(void *)self->terms.ptr)[index].size =
        self->terms.len / sizeof(struct term) - index;
}

static enum wc_status
take_list(struct parser *self, struct term *term)
{
    if (!take(self, "in"))
        return expected(self, "IN");
    if (!take(self, "("))
        return expected(self, "a list in parentheses");
    do
        WC_TRY(take_literal(self, term));
    while (take(self, ","));
    return take(self, ")") ? WC_OK : expected(self, "a comma or a closing parenthesis");
}

static enum wc_status
take_reversed(struct parser *self, struct term *term)
{
    WC_TRY(take_literal(self, term));
    unsigned orders = take_operator(self);
    term->orders = (orders & ORDER_SAME) | (orders & ORDER_LESS ? ORDER_GREATER : 0) |
                   (orders & ORDER_GREATER ? ORDER_LESS : 0);
    return orders ? take_column(self, term) : expected(self, "a comparison");
}

static enum wc_status
take_comparison(struct parser *self, struct term *term, bool *negated)
{
    WC_TRY(take_column(self, term));
    if ((term->orders = take_operator(self)))
        return take_literal(self, term);
    term->orders = ORDER_SAME;
    term->kind = take(self, "is") ? TERM_IS_NULL : TERM_COMPARES;
    *negated = take(self, "not");
    if (term->kind == TERM_IS_NULL)
        return take(self, "null") ? WC_OK : expected(self, "NULL");
    if (*negated || starts_with(self->at, "in"))
        return take_list(self, term);
    add_literal(self, term, (struct literal){LITERAL_TRUTH, wc_strdup("t")});
    return WC_OK;
}

static enum wc_status
take_test(struct parser *self)
{
    struct term term = {TERM_COMPARES, .size = 1};
    bool negated = false;
    WC_TRY(is_at_literal(self) ? take_reversed(self, &term)
                               : take_comparison(self, &term, &negated));
    self->out->compared |= (uint64_t)(term.kind == TERM_COMPARES) << term.column;
    if (negated)
        add_term(self, (struct term){TERM_NOT, .size = 2});
    add_term(self, term);
    return WC_OK;
}

static enum wc_status take_chain(struct parser *self, enum term_kind kind, int depth);

static enum wc_status
take_operand(struct parser *self, int depth)
{
    if (depth > CONDITION_DEEPEST)
        return wc_fail(self->err, WC_USAGE, "it is nested more than %d deep; flatten it",
                       CONDITION_DEEPEST);
    if (take(self, "(")) {
        WC_TRY(take_chain(self, TERM_OR, depth + 1));
        return take(self, ")") ? WC_OK : expected(self, "AND, OR or a closing parenthesis");
    }
    if (!take(self, "not"))
        return take_test(self);
    size_t index = add_term(self, (struct term){.kind = TERM_NOT});
    WC_TRY(take_operand(self, depth + 1));
    end_term(self, index);
    return WC_OK;
}

static enum wc_status
take_chain(struct parser *self, enum term_kind kind, int depth)
{
    size_t index = add_term(self, (struct term){.kind = kind});
    do
        WC_TRY(kind == TERM_OR ? take_chain(self, TERM_AND, depth) : take_operand(self, depth));
    while (take(self, kind == TERM_OR ? "or" : "and"));
    end_term(self, index);
    return WC_OK;
}

enum wc_status
condition_parse(const char *text, struct condition **out, struct wc_error *err)
{
    if (strlen(text) > CONDITION_MOST_BYTES)
        return wc_fail(err, WC_USAGE, "it is longer than %d bytes; shorten it",
                       CONDITION_MOST_BYTES);
    if (!printable_is_utf8(wc_bytes_of(text)))
        return wc_fail(err, WC_USAGE,
                       "it is not UTF-8; write it in that, whatever the source's encoding");
    struct parser self = {text, wc_alloc(sizeof *self.out), .err = err};
    advance(&self, 0);
    enum wc_status status = take_chain(&self, TERM_OR, 0);
    if (status == WC_OK && *self.at)
        status = expected(&self, "a comparison, AND or OR");
    self.out->terms = (void *)self.terms.ptr;
    self.out->literals = (void *)self.literals.ptr;
    self.out->literal_count = self.literals.len / sizeof *self.out->literals;
    if (status == WC_OK)
        *out = self.out;
    else
        condition_free(self.out);
    return status;
}

void
condition_free(struct condition *condition)
{
    if (!condition)
        return;
    for (size_t i = 0; i < condition->literal_count; i++)
        free(condition->literals[i].text);
    string_list_free(&condition->columns);
    free(condition->literals);
    free(condition->terms);
    free(condition);
}
