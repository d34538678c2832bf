/* Splits a statement that the server has accepted into tokens. To look ahead, copy the lexer. */
#ifndef WALCAP_SOURCE_MYSQL_LEXER_H
#define WALCAP_SOURCE_MYSQL_LEXER_H

#include "walfmt/buf.h"

enum token_kind { TOKEN_END, TOKEN_WORD, TOKEN_QUOTED_NAME, TOKEN_STRING, TOKEN_SYMBOL };

struct lexer {
    enum token_kind kind;
    struct wc_bytes token; /* with its quotes */
    struct wc_bytes rest;
    uint64_t sql_mode;
    bool in_versioned_comment;
};

/* At the first token of text. */
struct lexer lexer_start(struct wc_bytes text, uint64_t sql_mode);
void lexer_next(struct lexer *lexer);

/* Words are keywords or symbols with spaces between them, and "|" between alternatives. */
bool lexer_sees(const struct lexer *lexer, const char *words);
bool lexer_takes(struct lexer *lexer, const char *words);

/* Passes one token, or all that is in one pair of parentheses. */
void lexer_skip(struct lexer *lexer);

/* Whether it is at a comma, a closing parenthesis or the end. */
bool lexer_ends_clause(const struct lexer *lexer);

/* Passes a token, and gives it without quotes and escapes. The caller frees it. */
char *lexer_take_text(struct lexer *lexer);

#endif
