/* The source server: what it is, and what SQL can ask of it. */
#ifndef WALCAP_MYSQL_ORIGIN_H
#define WALCAP_MYSQL_ORIGIN_H

#include "charset.h"
#include "gtid.h"
#include "walcap/db.h"
#include "walcap/mysql_source.h"

struct origin {
    const struct settings *settings;
    struct db *db;
    enum vendor vendor;
    char *database;
    struct string_list variables; /* names and values in turn */
    struct charsets charsets;     /* empty until origin_load_charsets */
};

/* A further connection. */
WC_MUST_CHECK enum wc_status origin_connect(const struct settings *settings, struct db **out,
                                            struct wc_error *err);

/* out must not move. Close it even after a failure. */
WC_MUST_CHECK enum wc_status origin_open(const struct settings *settings, struct origin *out,
                                         struct wc_error *err);
void origin_close(struct origin *origin);

struct provenance origin_provenance(const struct origin *origin);

/* Whether that table is the URI's database's, and is selected. */
bool origin_captures(const struct origin *origin, const char *database, const char *name);

/* As it was at origin_open; empty for one that this server lacks. */
const char *origin_variable(const struct origin *origin, const char *name);

/* Appends the first width values of each row, with an empty string for NULL. */
WC_MUST_CHECK enum wc_status origin_list(struct db *db, const char *sql, const char *const *params,
                                         size_t width, struct string_list *out,
                                         struct wc_error *err);

/* All that has committed. */
WC_MUST_CHECK enum wc_status origin_executed(struct origin *origin, struct gtid_set *out,
                                             struct wc_error *err);

/* All that came before the oldest binlog file. */
WC_MUST_CHECK enum wc_status origin_purged(struct origin *origin, struct gtid_set *out,
                                           struct wc_error *err);

/* Of MariaDB: all that came before that place. */
WC_MUST_CHECK enum wc_status origin_position_at(struct origin *origin, const char *file,
                                                const char *offset, struct gtid_set *out,
                                                struct wc_error *err);

WC_MUST_CHECK enum wc_status origin_load_charsets(struct origin *origin, struct wc_error *err);

/* Fails with each setting that keeps the binlog from being followed, and logs the warnings. */
WC_MUST_CHECK enum wc_status origin_require_binlog(struct origin *origin, struct wc_error *err);

#endif
