#include "dump.h"

#include <inttypes.h>
#include <mysql.h>
#include <mysqld_error.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/random.h>

#include <ma_pvio.h>

#include "base/entries.h"
#include "postgres/pg.h"
#include "sql/mysql/connect.h"
#include "wire.h"

enum { COMMAND_DUMP_GTID = 0x1E, THROUGH_GTID = 4, FIRST_OFFSET = 4, HEARTBEAT_MS = 250 };

/* The server ends the connection of any other reader that has the same server id. */
static uint32_t
replica_id(const struct settings *settings)
{
    uint32_t id = 0;
    if (settings->mysql.replica_id > 0)
        return (uint32_t)settings->mysql.replica_id;
    if (getrandom(&id, sizeof id, 0) != sizeof id)
        abort();
    return id | 1U << 31;
}

static enum wc_status
failure(struct dump *dump, struct wc_error *err)
{
    MYSQL *mysql = dump->mysql;
    switch (mysql_errno(mysql)) {
    case ER_MASTER_FATAL_ERROR_READING_BINLOG:
        wc_fail(err, WC_FAILED,
                "the source cannot send its binlog after %.300s: %s; " GAP_REMEDY
                ". If they were purged, also raise binlog_expire_logs_seconds",
                wc_buf_text(&dump->start), mysql_error(mysql));
        return dump->file.len > 0 ? dump_locate(dump, err) : WC_FAILED;
    case ER_ACCESS_DENIED_ERROR:
    case ER_SPECIFIC_ACCESS_DENIED_ERROR:
        return wc_fail(err, WC_FAILED, "cannot read the binlog: %s; " GRANT_REMEDY,
                       mysql_error(mysql));
    default:
        return wc_fail(err, WC_RETRY, "lost the source's binlog: %s", mysql_error(mysql));
    }
}

static enum wc_status
announce(struct dump *dump, const struct upstream *upstream, struct wc_error *err)
{
    int64_t nanoseconds = WC_MIN(upstream->settings->timeout_ms / 4, HEARTBEAT_MS) * 1000000;
    dump->checksummed = strcmp(upstream_variable(upstream, "binlog_checksum"), "CRC32") == 0;
    const char *start = wc_buf_text(&dump->start);
    const char *checksum = dump->checksummed ? "CRC32" : "NONE";
    bool names_start = upstream->vendor == VENDOR_MARIADB && strcmp(start, "none") != 0;
    char *sql = wc_format("SET @master_binlog_checksum = '%s', @source_binlog_checksum = '%s', "
                          "@master_heartbeat_period = %" PRId64 ", @source_heartbeat_period = "
                          "%" PRId64 ", @mariadb_slave_capability = 4, @slave_connect_state = '%s'",
                          checksum, checksum, nanoseconds, nanoseconds, names_start ? start : "");
    int failed = mysql_query(dump->mysql, sql);
    free(sql);
    return failed ? mysql_fail(dump->mysql, "source", err) : WC_OK;
}

static void
put_request(const struct gtid_set *after, uint32_t id, struct wc_buf *out)
{
    if (after->vendor == VENDOR_MARIADB) {
        wire_put_uint(out, FIRST_OFFSET, 4);
        wire_put_uint(out, 0, 2);
        wire_put_uint(out, id, 4);
        return;
    }
    wire_put_uint(out, THROUGH_GTID, 2);
    wire_put_uint(out, id, 4);
    wire_put_uint(out, 0, 4); /* the length of a file's name */
    wire_put_uint(out, FIRST_OFFSET, 8);
    size_t set = field_open(out);
    gtid_set_encode(after, out);
    field_close(out, set);
}

enum wc_status
dump_open(struct upstream *upstream, const struct gtid_set *after, struct dump *out,
          struct wc_error *err)
{
    gtid_set_put(after, &out->start);
    /* Entering the database would wait for an ALTER DATABASE, which may be waiting for a resync. */
    WC_TRY(mysql_connect_uri("source", upstream->settings->source, upstream->settings->timeout_ms,
                             false, &out->mysql, err));
    WC_TRY(announce(out, upstream, err));

    MYSQL *mysql = out->mysql;
    struct wc_buf request = {0};
    put_request(after, replica_id(upstream->settings), &request);
    int command = after->vendor == VENDOR_MYSQL ? COMMAND_DUMP_GTID : COM_BINLOG_DUMP;
    int failed = mysql->methods->db_command(mysql, (enum enum_server_command)command,
                                            (const char *)request.ptr, request.len, true, NULL);
    wc_buf_free(&request);
    return failed ? failure(out, err) : WC_OK;
}

void
dump_close(struct dump *dump)
{
    /* A connection that sends the binlog takes no further command, not even COM_QUIT. */
    if (dump->mysql)
        mariadb_cancel(dump->mysql);
    mysql_close(dump->mysql);
    wc_buf_free(&dump->start);
    wc_buf_free(&dump->file);
    *dump = (struct dump){0};
}

bool
dump_is_dry(const struct dump *dump)
{
    MYSQL *mysql = dump->mysql;
    const MARIADB_PVIO *stream = mysql->net.pvio;
    if (stream->cache && stream->cache_pos < stream->cache + stream->cache_size)
        return false;
    return poll(&(struct pollfd){.fd = mysql_get_socket(mysql), .events = POLLIN}, 1, 0) <= 0;
}

enum wc_status
dump_locate(struct dump *dump, struct wc_error *err)
{
    return wc_context(err, "%s at position %u", wc_buf_text(&dump->file), dump->offset);
}

/* u64 offset, and the name of the file that follows. */
static void
rotate(struct dump *dump, struct wc_bytes body)
{
    struct wire wire = {.rest = body};
    dump->next_offset = (uint32_t)wire_uint(&wire, 8);
    dump->file.len = 0;
    wc_buf_put(&dump->file, wire.rest.ptr, wire.rest.len);
}

enum wc_status
dump_next(struct dump *dump, struct event *out, struct wc_error *err)
{
    MYSQL *mysql = dump->mysql;
    unsigned long len = mysql_net_read_packet(mysql);
    if (len == packet_error)
        return failure(dump, err);
    if (len == 0 || mysql->net.read_pos[0] != 0)
        return wc_fail(err, WC_RETRY, "the source stopped sending its binlog");

    /* Artificial events have no position in a file, nor have some events of MariaDB 11.4. */
    struct wc_bytes bytes = {mysql->net.read_pos + 1, len - 1};
    uint32_t start = binlog_start(bytes);
    dump->offset = start > 0 ? start : dump->next_offset;
    dump->next_offset = dump->offset + (uint32_t)bytes.len;
    if (binlog_parse(bytes, &dump->checksummed, out, err) != WC_OK) {
        dump_locate(dump, err);
        return wc_remedy(err, "start again in case it was damaged on its way, or else " GAP_REMEDY);
    }
    if (out->kind == EVENT_ROTATE)
        rotate(dump, out->body);
    return WC_OK;
}
