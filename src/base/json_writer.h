/*
 * Writes JSON on one line, for everything but the formats of changes, which have their own
 * prepared text. A key is NULL in an array and at the top. Commas are added as needed, so a
 * document starts in an empty buffer or on a new line.
 */
#ifndef WALCAP_BASE_JSON_WRITER_H
#define WALCAP_BASE_JSON_WRITER_H

#include "walfmt/buf.h"

/* bracket is '{' or '[', and then '}' or ']'. */
void json_open(struct wc_buf *out, const char *key, char bracket);
void json_close(struct wc_buf *out, char bracket);

/* Starts a member whose value the caller appends, as JSON. */
void json_key(struct wc_buf *out, const char *key);

/* A string that reads back byte for byte, for what walcap stores. */
void json_bytes(struct wc_buf *out, const char *key, struct wc_bytes bytes);

/* A string for others to read, with "?" for each byte that is not UTF-8. */
void json_string(struct wc_buf *out, const char *key, const char *text);

void json_null(struct wc_buf *out, const char *key);
void json_bool(struct wc_buf *out, const char *key, bool value);
void json_integer(struct wc_buf *out, const char *key, int64_t number);

/* Each of these writes null for a value that is not known. */
void json_text(struct wc_buf *out, const char *key, const char *text); /* NULL or empty */
void json_lsn(struct wc_buf *out, const char *key, uint64_t lsn);      /* 0 */
void json_count(struct wc_buf *out, const char *key, int64_t number);  /* negative */
void json_number(struct wc_buf *out, const char *key, double number);  /* NAN */

/* Appends a document that was written here, with a line for each member. */
void json_put_indented(struct wc_buf *out, struct wc_bytes document);

#endif
