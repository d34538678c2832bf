/*
 * The tables whose CREATE TABLE did not tell their columns. Each is announced with its first row,
 * and until then is a part of the cursor: a letter for its kind, and its name in hex.
 */
#ifndef WALCAP_SOURCE_MYSQL_PENDING_CREATE_H
#define WALCAP_SOURCE_MYSQL_PENDING_CREATE_H

#include "base/string_list.h"
#include "walfmt/buf.h"

enum creation { CREATION_NONE, CREATION_CERTAIN = 'c', CREATION_POSSIBLE = 'p' };

/* Adds nothing for CREATION_NONE. */
void pending_create_add(struct string_list *pending_create, const char *name,
                        enum creation pending);

/* Removes it, if it is there. */
enum creation pending_create_take(struct string_list *pending_create, const char *name);

/* With commas between them. */
void pending_create_put(const struct string_list *pending_create, struct wc_buf *out);
void pending_create_parse(struct string_list *pending_create, const char *text);

#endif
