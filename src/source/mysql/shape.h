/* Builds table definitions, from a table map or a statement. */
#ifndef WALCAP_SOURCE_MYSQL_SHAPE_H
#define WALCAP_SOURCE_MYSQL_SHAPE_H

#include "model/definition.h"

/* Without columns or key. */
struct table_def *shape_new(const char *database, const char *name);

/* Its type is "unknown" until it is set. Lent until the next column is added. */
struct column_def *shape_add_column(struct table_def *def, const char *name);

/* With a count of 0 the key is the whole row. */
void shape_set_key(struct table_def *def, const uint16_t *primary, size_t count);

/* Appends ('a','b') as information_schema does. */
void shape_put_labels(const struct string_list *labels, struct wc_buf *out);

#endif
