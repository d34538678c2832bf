/* The sink for SQL targets: applies changes exactly once, with its position beside the rows. */
#ifndef WALCAP_DESTINATION_SQL_APPLY_H
#define WALCAP_DESTINATION_SQL_APPLY_H

#include "base/status.h"
#include "format/format.h"
#include "sql/ddl/schema.h"

/* The format in which the pipeline's workers hand changes to the apply sink: see record.h. */
extern const struct format apply_format;

struct apply_config {
    const struct settings *settings;
    struct status *status;
    int64_t node;
    const struct encoding *encoding; /* of the shapes' names */
    struct schema_source source;
    const struct source_id *source_id; /* of a PostgreSQL source; else NULL. Only for opening. */
    const struct source_id *origin;    /* of any source; likewise */
    const char *spill_dir;

    /* Set by the sink. If false, a refused row stops the run, unless it has a change in the dlq. */
    bool queues_refused;
    bool drops_obstacles; /* likewise: see engine/schema/obstacles.h */
    bool is_carried;      /* likewise: see engine/carry/carry.h */
};

/* Copies config. The caller claims each part before it writes any change of that part. */
WC_MUST_CHECK enum wc_status apply_sink_open(const struct apply_config *config, struct sink **out,
                                             struct wc_error *err);

/* The commands of the dead-letter queue. They print to stdout. */
enum wc_status dlq_list(const struct settings *settings, struct wc_error *err);
enum wc_status dlq_retry(const struct settings *settings, struct wc_error *err);
enum wc_status dlq_purge(const struct settings *settings, struct wc_error *err);

/* Drops the queued changes of a table that is copied again, in the copy's transaction. */
WC_MUST_CHECK enum wc_status dlq_forget_table(struct db *db, const struct settings *settings,
                                              int64_t node, const struct table_def *table,
                                              struct wc_error *err);

/* Queues a copied row as an upsert, in the same transaction. */
WC_MUST_CHECK enum wc_status dlq_queue_row(struct db *db, const struct settings *settings,
                                           int64_t node, const struct table_def *table,
                                           const struct wf_datum *row, const char *cause,
                                           struct wc_error *err);

#endif
