/*
 * An LD_PRELOAD library that holds a thread before chosen statements, and kills the process at a
 * chosen write. holds.py is its other end.
 *
 *   HOLD_PATTERN  an extended regular expression for the statements that libpq is to send
 *   HOLD_SOCKET   the abstract Unix socket that gets each of them, and answers to let it go on
 *   HOLD_FUSE     the process is killed after this many writes to servers and to SQLite; 0 is never
 *
 * An answer other than 0 is a new fuse.
 */
#include <dlfcn.h>
#include <regex.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>

struct pg_conn;
int PQsendQuery(struct pg_conn *conn, const char *sql);

static regex_t pattern;
static atomic_long fuse;

__attribute__((constructor)) static void
read_environment(void)
{
    if (regcomp(&pattern, getenv("HOLD_PATTERN"), REG_EXTENDED | REG_NOSUB) != 0)
        abort();
    fuse = strtol(getenv("HOLD_FUSE"), NULL, 10);
}

static void
hold(const char *sql)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int len =
        snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "%s", getenv("HOLD_SOCKET"));
    socklen_t size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)len);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
    unsigned char answer = 0;
    if (connect(fd, (struct sockaddr *)&address, size) != 0 || write(fd, sql, strlen(sql)) < 0 ||
        read(fd, &answer, 1) != 1)
        abort();
    close(fd);
    if (answer != 0)
        fuse = answer;
}

int
PQsendQuery(struct pg_conn *conn, const char *sql)
{
    int (*real)(struct pg_conn *, const char *);
    *(void **)&real = dlsym(RTLD_NEXT, "PQsendQuery");
    if (regexec(&pattern, sql, 0, NULL, 0) == 0)
        hold(sql);
    return real(conn, sql);
}

static ssize_t
burn(long written)
{
    if (--fuse == 0)
        kill(getpid(), SIGKILL);
    return written;
}

ssize_t
send(int fd, const void *bytes, size_t len, int flags)
{
    return burn(syscall(SYS_sendto, fd, bytes, len, flags, NULL, 0));
}

ssize_t
sendmsg(int fd, const struct msghdr *message, int flags)
{
    return burn(syscall(SYS_sendmsg, fd, message, flags));
}

ssize_t
pwrite64(int fd, const void *bytes, size_t len, off64_t offset)
{
    return burn(syscall(SYS_pwrite64, fd, bytes, len, offset));
}
