/* The sink for --output: a file that is written exactly once, or a stream such as stdout. */
#ifndef WALCAP_DESTINATION_FILE_SINK_H
#define WALCAP_DESTINATION_FILE_SINK_H

#include "walcap/sink.h"

struct sink_config {
    const char *path;                  /* NULL for stdout */
    const struct bound_output *resume; /* with offset -1, output goes on at the file's end */
    const struct line_marks *marks;
    bool timeline_changed; /* since resume was saved; nothing is then cut */
};

/*
 * Copies what it needs of config but marks. What is not a regular file is written as a stream.
 * If the first mark differs from resume, the caller syncs and saves it before the first write.
 */
WC_MUST_CHECK enum wc_status sink_open(const struct sink_config *config, struct sink **out,
                                       struct wc_error *err);

#endif
