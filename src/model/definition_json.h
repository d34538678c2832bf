/* A table's definition as JSON, for a reader in another process and of another release. */
#ifndef WALCAP_MODEL_DEFINITION_JSON_H
#define WALCAP_MODEL_DEFINITION_JSON_H

#include "base/json_reader.h"
#include "definition.h"

/* NULL is null. */
void table_def_put_json(const struct table_def *def, struct wc_buf *out);

/* WC_CORRUPT unless json is what that wrote. The caller frees *out, also after a failure. */
WC_MUST_CHECK enum wc_status table_def_from_json(yajl_val json, struct table_def **out,
                                                 struct wc_error *err);

#endif
