#include "lexer.h"

#include <ctype.h>
#include <strings.h>

enum { MODE_ANSI_QUOTES = 1 << 2, MODE_NO_BACKSLASH_ESCAPES = 1 << 20 };

static bool
starts_with(struct wc_bytes text, const char *start)
{
    return text.len >= strlen(start) && memcmp(text.ptr, start, strlen(start)) == 0;
}

static void
pass(struct lexer *lexer, size_t count)
{
    lexer->rest = wc_bytes_after(lexer->rest, WC_MIN(count, lexer->rest.len));
}

static void
pass_through(struct lexer *lexer, const char *end)
{
    while (lexer->rest.len > 0 && !starts_with(lexer->rest, end))
        pass(lexer, 1);
    pass(lexer, strlen(end));
}

/* The server logs a versioned comment as one only if it ran what is inside. */
static bool
pass_blank(struct lexer *lexer)
{
    struct wc_bytes rest = lexer->rest;
    if (isspace(rest.ptr[0])) {
        pass(lexer, 1);
    } else if (starts_with(rest, "/*!") || starts_with(rest, "/*M!")) {
        pass_through(lexer, "!");
        while (lexer->rest.len > 0 && isdigit(lexer->rest.ptr[0]))
            pass(lexer, 1);
        lexer->in_versioned_comment = true;
    } else if (lexer->in_versioned_comment && starts_with(rest, "*/")) {
        pass(lexer, 2);
        lexer->in_versioned_comment = false;
    } else if (starts_with(rest, "/*")) {
        pass(lexer, 2);
        pass_through(lexer, "*/");
    } else if (rest.ptr[0] == '#' ||
               (starts_with(rest, "--") && (rest.len == 2 || rest.ptr[2] <= ' '))) {
        pass_through(lexer, "\n");
    } else {
        return false;
    }
    return true;
}

static bool
is_word_byte(uint8_t byte)
{
    return isalnum(byte) || byte == '_' || byte == '$' || byte >= 0x80;
}

static bool
has_escapes(const struct lexer *lexer)
{
    return lexer->kind == TOKEN_STRING && !(lexer->sql_mode & MODE_NO_BACKSLASH_ESCAPES);
}

static size_t
quoted_len(const struct lexer *lexer)
{
    struct wc_bytes text = lexer->rest;
    for (size_t i = 1; i < text.len; i++) {
        bool is_quote = text.ptr[i] == text.ptr[0];
        if (is_quote && (i + 1 == text.len || text.ptr[i + 1] != text.ptr[0]))
            return i + 1;
        i += is_quote || (text.ptr[i] == '\\' && has_escapes(lexer));
    }
    return text.len;
}

void
lexer_next(struct lexer *lexer)
{
    while (lexer->rest.len > 0 && pass_blank(lexer))
        continue;
    struct wc_bytes rest = lexer->rest;
    size_t len = 0;
    if (rest.len == 0) {
        lexer->kind = TOKEN_END;
    } else if (rest.ptr[0] == '`' || rest.ptr[0] == '"' || rest.ptr[0] == '\'') {
        bool is_name =
            rest.ptr[0] == '`' || (rest.ptr[0] == '"' && lexer->sql_mode & MODE_ANSI_QUOTES);
        lexer->kind = is_name ? TOKEN_QUOTED_NAME : TOKEN_STRING;
        len = quoted_len(lexer);
    } else {
        while (len < rest.len && is_word_byte(rest.ptr[len]))
            len++;
        lexer->kind = len > 0 ? TOKEN_WORD : TOKEN_SYMBOL;
        len = WC_MAX(len, 1);
    }
    lexer->token = (struct wc_bytes){rest.ptr, len};
    pass(lexer, len);
}

struct lexer
lexer_start(struct wc_bytes text, uint64_t sql_mode)
{
    struct lexer lexer = {.rest = text.len > 0 ? text : wc_bytes_of(""), .sql_mode = sql_mode};
    lexer_next(&lexer);
    return lexer;
}

static bool
takes_sequence(struct lexer *lexer, const char *words)
{
    for (size_t len; (len = strcspn(words, " |")) > 0; words += len + (words[len] == ' ')) {
        if (lexer->token.len != len || strncasecmp((const char *)lexer->token.ptr, words, len) != 0)
            return false;
        lexer_next(lexer);
    }
    return true;
}

bool
lexer_takes(struct lexer *lexer, const char *words)
{
    for (; *words; words += strcspn(words, "|"), words += *words == '|') {
        struct lexer ahead = *lexer;
        if (takes_sequence(&ahead, words)) {
            *lexer = ahead;
            return true;
        }
    }
    return false;
}

bool
lexer_sees(const struct lexer *lexer, const char *words)
{
    struct lexer ahead = *lexer;
    return lexer_takes(&ahead, words);
}

static bool
is_symbol(const struct lexer *lexer, char symbol)
{
    return lexer->kind == TOKEN_SYMBOL && lexer->token.ptr[0] == (uint8_t)symbol;
}

void
lexer_skip(struct lexer *lexer)
{
    ptrdiff_t depth = 0;
    do {
        depth += is_symbol(lexer, '(') - is_symbol(lexer, ')');
        lexer_next(lexer);
    } while (depth > 0 && lexer->kind != TOKEN_END);
}

bool
lexer_ends_clause(const struct lexer *lexer)
{
    return lexer->kind == TOKEN_END || is_symbol(lexer, ',') || is_symbol(lexer, ')') ||
           is_symbol(lexer, ';');
}

static void
put_escaped(char letter, struct wc_buf *out)
{
    static const char letters[] = "0bnrtZ";
    const char *found = strchr(letters, letter);
    if (letter == '%' || letter == '_')
        wc_buf_putc(out, '\\');
    wc_buf_putc(out, (char)(found ? "\0\b\n\r\t\032"[found - letters] : letter));
}

char *
lexer_take_text(struct lexer *lexer)
{
    struct wc_bytes token = lexer->token;
    struct wc_buf text = {0};
    if (lexer->kind != TOKEN_STRING && lexer->kind != TOKEN_QUOTED_NAME) {
        wc_buf_put(&text, token.ptr, token.len);
    } else {
        for (size_t i = 1; i + 1 < token.len; i++) {
            if (token.ptr[i] == '\\' && has_escapes(lexer))
                put_escaped((char)token.ptr[++i], &text);
            else
                wc_buf_putc(&text, (char)token.ptr[i += token.ptr[i] == token.ptr[0]]);
        }
    }
    lexer_next(lexer);
    return wc_buf_text(&text);
}
