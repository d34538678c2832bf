/* Tells whether a MySQL or MariaDB source replicates from the target. */
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "dialect.h"
#include "sql/replicas.h"

static bool
is_mariadb(const struct db *db)
{
    return mysql_is_mariadb(db_dialect(db));
}

/* MariaDB's domain-server-sequence. */
struct mariadb_gtid {
    uint64_t domain;
    uint64_t server;
    uint64_t sequence;
};

/* Takes the first of a list with commas. */
static bool
take_gtid(const char **list, struct mariadb_gtid *out)
{
    uint64_t *parts[] = {&out->domain, &out->server, &out->sequence};
    for (size_t i = 0; i < ARRAY_LEN(parts); i++) {
        char *end;
        *parts[i] = strtoull(*list, &end, 10);
        if (end == *list)
            return false;
        *list = end + (*end != 0);
    }
    return true;
}

static bool
has_logged(const char *state, const struct mariadb_gtid *wanted)
{
    for (struct mariadb_gtid last; take_gtid(&state, &last);)
        if (last.domain == wanted->domain && last.server == wanted->server)
            return last.sequence >= wanted->sequence;
    return false;
}

/* Unrelated servers may have one server_id, so MariaDB must have logged that far as well. */
static enum wc_status
is_origin_of(struct db *db, const char *gtids, bool *is, struct wc_error *err)
{
    char *own = NULL;
    WC_TRY(db_query_value(db,
                          is_mariadb(db) ? "SELECT CONCAT(@@server_id, ' ', @@gtid_binlog_state)"
                                         : "SELECT @@server_uuid",
                          NULL, &own, err));
    *is = own && !is_mariadb(db) && strstr(gtids, own);
    for (struct mariadb_gtid gtid; own && is_mariadb(db) && !*is && take_gtid(&gtids, &gtid);) {
        char *state;
        *is = strtoull(own, &state, 10) == gtid.server && has_logged(state, &gtid);
    }
    free(own);
    return WC_OK;
}

struct channels {
    size_t column; /* that names a channel's primary */
    char *target;  /* as that column would name it; NULL if it keeps no binlog */
    size_t count;
    bool has_target;
};

static enum wc_status
take_channel(void *context, const struct wf_datum *row, struct wc_error *err)
{
    (void)err;
    struct channels *channels = context;
    channels->count++;
    channels->has_target |=
        channels->target && strcmp(field_text(&row[channels->column]), channels->target) == 0;
    return WC_OK;
}

/* WC_MISSING where the role may not see them. */
static enum wc_status
read_channels(struct db *source, struct db *target, struct channels *out, struct wc_error *err)
{
    enum { SERVER_ID = 39, SERVER_UUID = 40, MARIADB_SERVER_ID = 41 };
    bool by_uuid = !is_mariadb(source) && !is_mariadb(target);
    out->column = by_uuid ? SERVER_UUID : is_mariadb(source) ? MARIADB_SERVER_ID : SERVER_ID;
    WC_TRY(db_query_value(
        target, by_uuid ? "SELECT @@server_uuid" : "SELECT IF(@@log_bin, @@server_id, NULL)", NULL,
        &out->target, err));
    enum wc_status status =
        db_query(source, is_mariadb(source) ? "SHOW ALL SLAVES STATUS" : "SHOW REPLICA STATUS",
                 NULL, take_channel, out, err);
    /* MySQL before 8.0.22 has only the older word. */
    if (status != WC_OK && status != WC_RETRY && !is_mariadb(source))
        status = db_query(source, "SHOW SLAVE STATUS", NULL, take_channel, out, err);
    free(out->target);
    return status == WC_OK || status == WC_RETRY ? status : WC_MISSING;
}

static enum wc_status
may_be_replica_of(struct db *source, struct db *target, bool *may, struct wc_error *err)
{
    *may = false;
    if (strcmp(db_own_schema(source), db_own_schema(target)) != 0)
        return WC_OK;
    struct channels channels = {0};
    enum wc_status status = read_channels(source, target, &channels, err);
    if (status != WC_OK && status != WC_MISSING)
        return status;
    *may = channels.has_target;
    if (*may || (status == WC_OK && channels.count == 0))
        return WC_OK;

    /* These need no privilege, and show the top of a chain of replicas too. */
    char *replicated = NULL;
    WC_TRY(db_query_value(
        source, is_mariadb(source) ? "SELECT @@gtid_slave_pos" : "SELECT @@GLOBAL.gtid_executed",
        NULL, &replicated, err));
    status = is_origin_of(target, replicated ? replicated : "", may, err);
    free(replicated);
    return status;
}

/* Only the same server sees a named lock. */
static enum wc_status
share_a_lock(struct db *source, struct db *target, bool *shared, struct wc_error *err)
{
    char *name = wc_format("CONCAT('walcap %d %" PRId64 " ', CRC32(DATABASE()))", (int)getpid(),
                           clock_pg_micros());
    char *take = wc_format("SELECT GET_LOCK(%s, 0) = 1", name);
    char *look = wc_format("SELECT (IS_USED_LOCK(%s) IS NOT NULL) OR NULL", name);
    enum wc_status status = db_answers_agree(source, take, target, look, shared, err);
    free(name);
    free(take);
    free(look);
    return status;
}

const struct replica_probe mysql_replicas = {
    .are_same = share_a_lock,
    .may_replicate = may_be_replica_of,
    .is_origin_of = is_origin_of,
    .replica_word = "replica",
    .remedy = "not that, give the real primary as --source, with a user who may see its "
              "replica status",
};
