/* What the json format's lines and its messages share. */
#ifndef WALCAP_FORMAT_JSON_JSON_H
#define WALCAP_FORMAT_JSON_JSON_H

#include "format/encoder.h"

void json_prepare(const struct format_choice *choice, struct shape *shape);

/* Appends an object of row's key columns. Unchanged TOASTed values come from older, if given. */
enum wc_status json_put_key(struct encoder *encoder, const struct shape *shape,
                            const struct wf_datum *row, const struct wf_datum *older,
                            struct wc_buf *out);

enum wc_status json_put_line(struct encoder *encoder, const struct change *change,
                             struct wc_buf *out);
enum wc_status json_put_messages(struct encoder *encoder, const struct change *change,
                                 struct wc_buf *out);

/* Appends what chooses the partition for that row of the change, or nothing where its key does. */
WC_MUST_CHECK enum wc_status json_put_partition_key(struct encoder *encoder,
                                                    const struct change *change,
                                                    const struct wf_datum *row, struct wc_buf *out);

#endif
