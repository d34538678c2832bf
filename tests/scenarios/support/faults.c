/*
 * An LD_PRELOAD library that spoils one write or sync of the files under a directory.
 *
 *   FAULT_UNDER   the directory
 *   FAULT_CALL    "write" or "sync"
 *   FAULT_NUMBER  which such call, from 1; a write gets half of its bytes through first
 *   FAULT_ERRNO   what that call and all later ones fail with; 0 kills the process instead
 *   FAULT_JOURNAL a file that gets "fault" then, and "synced SIZE" for each file synced before
 */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum fate { SPARED, SPOILED, AFTERMATH };

static long
number_in(const char *variable)
{
    return strtol(getenv(variable), NULL, 10);
}

static bool
is_watched(int fd)
{
    char link[32];
    char path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    const char *under = getenv("FAULT_UNDER");
    return readlink(link, path, sizeof path - 1) > 0 && strncmp(path, under, strlen(under)) == 0;
}

static void
record(const char *line)
{
    int fd = open(getenv("FAULT_JOURNAL"), O_WRONLY | O_APPEND | O_CLOEXEC);
    syscall(SYS_write, fd, line, strlen(line));
    close(fd);
}

static enum fate
fate_of(const char *call, int fd)
{
    static atomic_long calls;
    if (strcmp(call, getenv("FAULT_CALL")) != 0 || !is_watched(fd))
        return SPARED;
    long to_go = number_in("FAULT_NUMBER") - ++calls;
    if (to_go == 0)
        record("fault\n");
    return to_go > 0 ? SPARED : to_go == 0 ? SPOILED : AFTERMATH;
}

static int
fail(void)
{
    errno = (int)number_in("FAULT_ERRNO");
    if (errno == 0)
        kill(getpid(), SIGKILL);
    return -1;
}

static ssize_t
write_by(long call, int fd, const void *bytes, size_t len, off_t offset)
{
    enum fate fate = fate_of("write", fd);
    if (fate == AFTERMATH)
        return fail();
    return syscall(call, fd, bytes, fate == SPOILED ? (len + 1) / 2 : len, offset);
}

/* As on Linux, only one sync reports that data was lost. Nothing reaches the disk here. */
static int
sync_file(int fd)
{
    static atomic_bool lost;
    if (fate_of("sync", fd) == SPOILED) {
        lost = true;
        return fail();
    }
    struct stat found;
    if (!lost && is_watched(fd) && fstat(fd, &found) == 0 && S_ISREG(found.st_mode)) {
        char line[40];
        snprintf(line, sizeof line, "synced %lld\n", (long long)found.st_size);
        record(line);
    }
    return 0;
}

ssize_t
write(int fd, const void *bytes, size_t len)
{
    return write_by(SYS_write, fd, bytes, len, 0);
}

ssize_t
pwrite(int fd, const void *bytes, size_t len, off_t offset)
{
    return write_by(SYS_pwrite64, fd, bytes, len, offset);
}

ssize_t
pwrite64(int fd, const void *bytes, size_t len, off64_t offset)
{
    return write_by(SYS_pwrite64, fd, bytes, len, offset);
}

int
fsync(int fd)
{
    return sync_file(fd);
}

int
fdatasync(int fd)
{
    return sync_file(fd);
}
