/* Connections to MySQL and MariaDB. Only in a build with the mysql feature. */
#ifndef WALCAP_SQL_MYSQL_CONNECT_H
#define WALCAP_SQL_MYSQL_CONNECT_H

#include <mysql.h>

#include "walfmt/base.h"

struct db;

/*
 * uri is mysql://USER:PASSWORD@HOST:PORT/DATABASE?OPTIONS, where the address may also be written
 * tcp(HOST:PORT) or unix(PATH). label is the flag that gave it. The session is in utf8mb4 and UTC,
 * and gives up on a server that is silent for timeout_ms. No error repeats a password. Without
 * enters_database the session has no database, and so waits for no lock on it.
 */
WC_MUST_CHECK enum wc_status mysql_connect_uri(const char *label, const char *uri,
                                               int64_t timeout_ms, bool enters_database,
                                               MYSQL **out, struct wc_error *err);

/* Fails with the connection's last error, as WC_RETRY, WC_REJECTED or WC_FAILED. */
enum wc_status mysql_fail(MYSQL *mysql, const char *label, struct wc_error *err);

/* Whether that error leaves the connection of no use. */
bool mysql_is_lost(MYSQL *mysql);

/* The connection underneath; NULL for another engine. */
MYSQL *db_mysql(struct db *db);

#endif
