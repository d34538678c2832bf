/* What walcap needs to know of a source server, and what it requires of one. */
#ifndef WALCAP_POSTGRES_SERVER_H
#define WALCAP_POSTGRES_SERVER_H

#include "pg.h"
#include "walfmt/version.h"

struct server {
    const struct wf_version *version;
    uint32_t segment_size;
    uint32_t database_oid;
    char database[256];
    char role[256]; /* quoted for SQL */
    bool standby;
    bool wal_level_logical; /* of a standby, its primary's */
    bool wal_level_unknown; /* the standby did not tell it, so replica is assumed */
    bool wal_level_minimal;
    bool full_page_writes;
    bool may_replicate;
};

/* Refuses a version or build whose WAL walcap cannot read. */
WC_MUST_CHECK enum wc_status server_describe(struct pg *source, struct server *out,
                                             struct wc_error *err);

/* The error of each check names the statement that fixes it. */
WC_MUST_CHECK enum wc_status server_check_wal_level(const struct server *server, bool whole_rows,
                                                    struct wc_error *err);
WC_MUST_CHECK enum wc_status server_check_logical(const struct server *server,
                                                  struct wc_error *err);
WC_MUST_CHECK enum wc_status server_check_role(const struct server *server, struct wc_error *err);

/* For WAL that was written with full_page_writes off: fails if rows would be read from pages. */
WC_MUST_CHECK enum wc_status server_refuse_without_images(const struct server *server,
                                                          bool whole_rows, struct wc_error *err);

/* A SQL expression for the insert position; on a standby, for the replay position. */
const char *server_present_sql(const struct server *server);

/* Gives the first column of "SELECT selection" as an LSN. */
WC_MUST_CHECK enum wc_status server_select_lsn(struct pg *source, const char *selection,
                                               uint64_t *lsn, struct wc_error *err);

/* A position after every commit so far. It commits, so that the server soon flushes up to there. */
WC_MUST_CHECK enum wc_status server_read_present(struct pg *source, const struct server *server,
                                                 uint64_t *lsn, struct wc_error *err);

struct server_identity {
    uint64_t system_id;
    uint32_t timeline;
    uint64_t flushed;
};

WC_MUST_CHECK enum wc_status server_identify(struct pg *replication, struct server_identity *out,
                                             struct wc_error *err);

#endif
