/* Holds a MySQL connection to its sslmode before the login is sent, with any Connector/C. */
#ifndef WALCAP_SQL_MYSQL_TLS_H
#define WALCAP_SQL_MYSQL_TLS_H

#include <mysql.h>
#include <stdbool.h>

enum tls_mode { TLS_PREFER, TLS_DISABLE, TLS_REQUIRE, TLS_VERIFY_CA, TLS_VERIFY_FULL };

struct mysql_tls {
    enum tls_mode mode;
    const char *ca, *cert, *key; /* files; each may be NULL */
    const char *host;            /* that the certificate must name */

    MYSQL *mysql;
    const char *distrust; /* why the server's certificate was refused, if the library cannot say */
};

/* Once for the process, after mysql_library_init. */
void mysql_tls_init(void);

/* These two go around mysql_real_connect, on its thread. */
void mysql_tls_begin(struct mysql_tls *tls, MYSQL *mysql);
void mysql_tls_end(void);

#endif
