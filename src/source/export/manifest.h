/*
 * What an export holds, as JSON. export.json describes the whole, and appears last. Each table's
 * folder has a table.json of the same form with that table alone, which a resumed export keeps.
 */
#ifndef WALCAP_SOURCE_EXPORT_MANIFEST_H
#define WALCAP_SOURCE_EXPORT_MANIFEST_H

#include "engine/copy/copy.h"
#include "storage/store.h"

#define EXPORT_MANIFEST "export.json"
#define TABLE_MANIFEST "table.json"

struct exported_part {
    char *name;
    uint64_t rows;
    uint64_t bytes; /* before compression */
    uint32_t crc32; /* of the file */
};

struct exported_table {
    struct table_def *def;
    struct exported_part *parts;
    size_t part_count;
};

/* Owns all. Zeroed, it is empty. */
struct manifest {
    char *id; /* the same for the runs that resume one export */
    struct source_id source_id;
    char *database_name;
    bool is_postgresql;
    char *snapshot;
    char *cursor;
    char *rules; /* that its tables are under, as rules_to_text has them */
    struct exported_table *tables;
    size_t table_count;
};

/* Opens --local-path or --bucket-path. */
WC_MUST_CHECK enum wc_status export_store_open(const struct settings *settings, struct store **out,
                                               struct wc_error *err);

/* Appends a whole object. WC_MISSING when there is none. */
WC_MUST_CHECK enum wc_status export_get(struct store *store, const char *name, struct wc_buf *out,
                                        struct wc_error *err);

/* WC_MISSING when there is none. Even on failure out must be released. */
WC_MUST_CHECK enum wc_status manifest_read(struct store *store, const char *name,
                                           struct manifest *out, struct wc_error *err);
WC_MUST_CHECK enum wc_status manifest_write(struct store *store, const char *name,
                                            const struct manifest *manifest, struct wc_error *err);

void manifest_release(struct manifest *manifest);
void exported_table_release(struct exported_table *table);

#endif
