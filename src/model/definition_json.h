/* A table's definition as JSON, for a reader in another process and of another release. */
#ifndef WALCAP_MODEL_DEFINITION_JSON_H
#define WALCAP_MODEL_DEFINITION_JSON_H

#include "base/json_reader.h"
#include "definition.h"

/* Writes null for a NULL definition. */
void table_def_put_json(const struct table_def *def, struct wc_buf *out);

/* WC_CORRUPT unless table_def_put_json wrote json. The caller frees *out, also after a failure. */
WC_MUST_CHECK enum wc_status table_def_from_json(yajl_val json, struct table_def **out,
                                                 struct wc_error *err);

#endif
