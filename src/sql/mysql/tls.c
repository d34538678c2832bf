/*
 * Connector/C has one switch, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, for three questions. Off, it logs
 * in without TLS where the server offers none, and from 3.4 it also ignores the authority. On, it
 * checks the host's name too, except that 3.4 trusts whatever answers on loopback.
 *
 * The library reads the switch twice: before its first packet, to insist on TLS, and in the
 * handshake after it. So the switch is set anew in between. From 3.4, walcap judges the
 * certificate.
 */
#include "tls.h"

typedef unsigned char uchar; /* which the next header takes for granted */
#include <ma_tls.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <sys/socket.h>

#include "base/text.h"

/* The library exports this, but installs no header for it. */
int ma_pvio_register_callback(my_bool add, void (*callback)(int is_write, MYSQL *mysql,
                                                            const unsigned char *, size_t));

/* MARIADB_OPT_TLS_VERIFICATION_CALLBACK. A build with 3.3's headers may run with 3.4. */
static const enum mysql_option VERIFICATION_CALLBACK = (enum mysql_option)7031;

static bool takes_callback;
static _Thread_local struct mysql_tls *connecting;

/* Anyone can get a certificate from one of the system's authorities, for a name of their own. */
static bool
checks_name(const struct mysql_tls *tls)
{
    return tls->mode == TLS_VERIFY_FULL || (tls->mode == TLS_VERIFY_CA && !tls->ca);
}

static bool
checks_authority(const struct mysql_tls *tls)
{
    return tls->mode >= TLS_VERIFY_CA || (tls->ca && tls->mode != TLS_DISABLE);
}

static void
set_switch(MYSQL *mysql, bool on)
{
    my_bool value = on;
    mysql_options(mysql, MYSQL_OPT_SSL_VERIFY_SERVER_CERT, &value);
    /* Older versions have made a copy by the time of the handshake. */
    if (!on)
        mysql->client_flag &= ~CLIENT_SSL_VERIFY_SERVER_CERT;
}

static void
after_transfer(int is_write, MYSQL *mysql, const unsigned char *bytes, size_t len)
{
    (void)bytes;
    (void)len;
    if (connecting && is_write && mysql == connecting->mysql)
        set_switch(mysql, takes_callback ? checks_authority(connecting) : checks_name(connecting));
}

static const char *
find_fault(const struct mysql_tls *tls, SSL *ssl)
{
    X509 *certificate = SSL_get0_peer_certificate(ssl);
    if (!certificate)
        return "the server sent no certificate";
    if (SSL_get_verify_result(ssl) != X509_V_OK)
        return X509_verify_cert_error_string(SSL_get_verify_result(ssl));
    if (checks_name(tls) && X509_check_host(certificate, tls->host, 0, 0, NULL) != 1 &&
        X509_check_ip_asc(certificate, tls->host, 0) != 1)
        return "the certificate is for another host";
    return NULL;
}

static int
judge_certificate(MARIADB_TLS *session, unsigned flags)
{
    (void)flags;
    connecting->distrust = find_fault(connecting, session->ssl);
    /* The library may log in all the same, hoping to prove the certificate by the password. */
    if (connecting->distrust)
        shutdown(mysql_get_socket(connecting->mysql), SHUT_RDWR);
    return connecting->distrust != NULL;
}

void
mysql_tls_init(void)
{
    MYSQL *probe = mysql_init(NULL);
    takes_callback = mysql_optionsv(probe, VERIFICATION_CALLBACK, NULL) == 0;
    mysql_close(probe);
    ma_pvio_register_callback(true, after_transfer);
}

/* With another TLS library, Connector/C's own check stays, which is stricter for verify-ca. */
static bool
uses_openssl(MYSQL *mysql)
{
    const char *library = NULL;
    mariadb_get_infov(mysql, MARIADB_TLS_LIBRARY, (void *)&library);
    return has_prefix(library, "OpenSSL 3");
}

void
mysql_tls_begin(struct mysql_tls *tls, MYSQL *mysql)
{
    tls->mysql = mysql;
    connecting = tls;
    my_bool encrypts = tls->mode != TLS_DISABLE;
    if (encrypts)
        mysql_ssl_set(mysql, tls->key, tls->cert, tls->ca, NULL, NULL);
    mysql_options(mysql, MYSQL_OPT_SSL_ENFORCE, &encrypts);
    set_switch(mysql, tls->mode >= TLS_REQUIRE);
    if (takes_callback && checks_authority(tls) && uses_openssl(mysql))
        mysql_optionsv(mysql, VERIFICATION_CALLBACK, judge_certificate);
}

void
mysql_tls_end(void)
{
    connecting = NULL;
}
