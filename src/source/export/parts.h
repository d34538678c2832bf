/* The gzipped files of a table's rows, in COPY's text format. Each ends with a whole line. */
#ifndef WALCAP_SOURCE_EXPORT_PARTS_H
#define WALCAP_SOURCE_EXPORT_PARTS_H

#include "manifest.h"

/* A table's folder, with the slash. The caller frees it. */
char *parts_folder(const struct table_def *def);

/* Writes one of a table's ranges, and appends each file's struct exported_part to parts. */
WC_MUST_CHECK enum wc_status parts_write(struct store *store, struct copy_view *view, size_t worker,
                                         const struct copy_table *table, size_t shard,
                                         size_t shards, size_t part_size, struct wc_buf *parts,
                                         struct wc_error *err);

/* A file that is not what was written is refused before any of its lines. */
WC_MUST_CHECK enum wc_status part_read(struct store *store, const struct exported_part *part,
                                       copy_lines_fn take, void *context, struct wc_error *err);

#endif
