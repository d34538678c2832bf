/* From a changefeed's JSON values to PostgreSQL's text. JSON does not tell the type: a column does.
 */
#ifndef WALCAP_ENGINE_CHANGEFEED_VALUES_H
#define WALCAP_ENGINE_CHANGEFEED_VALUES_H

#include "base/json_reader.h"
#include "model/definition.h"

/* Appends the text of a value that is not JSON_NULL. What the type makes of it is not checked. */
WC_MUST_CHECK enum wc_status changefeed_value_put(const struct column_def *column,
                                                  const struct json_member *value,
                                                  struct wc_buf *out, struct wc_error *err);

#endif
