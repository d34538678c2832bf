/* The source server: what it is, and what SQL can ask of it. */
#ifndef WALCAP_SOURCE_MYSQL_UPSTREAM_H
#define WALCAP_SOURCE_MYSQL_UPSTREAM_H

#include "charset.h"
#include "gtid.h"
#include "source.h"
#include "sql/db.h"

struct upstream {
    const struct settings *settings;
    struct db *db;
    enum vendor vendor;
    char *database;
    struct string_list variables; /* names and values in turn */
    int64_t seen_due_ms;
    struct charsets charsets; /* empty until upstream_load_charsets */
};

/* A further connection. */
WC_MUST_CHECK enum wc_status upstream_connect(const struct settings *settings, struct db **out,
                                              struct wc_error *err);

/* out must not move. Close it even after a failure. */
WC_MUST_CHECK enum wc_status upstream_open(const struct settings *settings, struct upstream *out,
                                           struct wc_error *err);
void upstream_close(struct upstream *upstream);

struct source_id upstream_source_id(const struct upstream *upstream);

/* Whether that table is the URI's database's, and is selected. */
bool upstream_captures(const struct upstream *upstream, const char *database, const char *name);

/* As it was at upstream_open; empty for one that this server lacks. */
const char *upstream_variable(const struct upstream *upstream, const char *name);

/* Appends the first width values of each row, with an empty string for NULL. */
WC_MUST_CHECK enum wc_status upstream_list(struct db *db, const char *sql,
                                           const char *const *params, size_t width,
                                           struct string_list *out, struct wc_error *err);

/* All that has committed. */
WC_MUST_CHECK enum wc_status upstream_executed(struct upstream *upstream, struct gtid_set *out,
                                               struct wc_error *err);

/* All that came before the oldest binlog file. */
WC_MUST_CHECK enum wc_status upstream_purged(struct upstream *upstream, struct gtid_set *out,
                                             struct wc_error *err);

/* Of MariaDB: all that came before that place. */
WC_MUST_CHECK enum wc_status upstream_position_at(struct upstream *upstream, const char *file,
                                                  const char *offset, struct gtid_set *out,
                                                  struct wc_error *err);

WC_MUST_CHECK enum wc_status upstream_load_charsets(struct upstream *upstream,
                                                    struct wc_error *err);

/*
 * view.c. A view of those tables with one reader, which keeps DDL from them. WC_NEW_SNAPSHOT if
 * some came while it was opened.
 */
WC_MUST_CHECK enum wc_status mysql_view_open_some(const struct settings *settings,
                                                  const struct string_list *names,
                                                  struct copy_view **out, struct gtid_set *seen,
                                                  struct wc_error *err);

/* watch.c. Shows that a node reads the server, and gives WC_RETRY once it is to end its session. */
WC_MUST_CHECK enum wc_status upstream_stay_seen(struct upstream *upstream, struct wc_error *err);

/* Fails with each setting that keeps the binlog from being followed, and logs the warnings. */
WC_MUST_CHECK enum wc_status upstream_require_binlog(struct upstream *upstream,
                                                     struct wc_error *err);

#endif
