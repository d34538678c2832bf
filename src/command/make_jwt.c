#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/files.h"
#include "base/log.h"
#include "commands.h"
#include "source/changefeed/jwt.h"

static enum wc_status
write_line(const char *path, struct wc_buf *text, struct wc_error *err)
{
    wc_buf_putc(text, '\n');
    int fd = path ? open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600) : STDOUT_FILENO;
    enum wc_status status = WC_OK;
    if (fd < 0 || !file_write_all(fd, wc_buf_bytes(text)))
        status =
            wc_fail(err, WC_FAILED, "cannot write %s: %s", path ? path : "stdout", strerror(errno));
    if (path && fd >= 0)
        close(fd);
    return status;
}

static enum wc_status
make(const struct changefeed_settings *settings, struct wc_buf *claims, struct wc_buf *token,
     struct wc_error *err)
{
    if (!settings->key && !settings->claim)
        return wc_fail(err, WC_USAGE, "make-jwt needs --key to sign with, or --claim");
    WC_TRY(jwt_put_claims(&settings->allow, settings->expires_in_ms, claims, err));
    if (settings->claim)
        return write_line(settings->out, claims, err);
    WC_TRY(jwt_sign(wc_buf_bytes(claims), settings->key, token, err));
    log_info("keep its jti, to revoke it by: %s", wc_buf_text(claims));
    return write_line(settings->out, token, err);
}

enum wc_status
command_make_jwt(const struct settings *settings, struct wc_error *err)
{
    struct wc_buf claims = {0};
    struct wc_buf token = {0};
    enum wc_status status = make(&settings->changefeed, &claims, &token, err);
    wc_buf_free(&claims);
    wc_buf_free(&token);
    return status;
}
