#include "last_delivery.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/entries.h"
#include "base/files.h"
#include "base/log.h"
#include "base/position.h"
#include "walfmt/crc.h"

static const char magic[] = "walcap last delivery 1";

/* Beside the node's directory, which is removed at exit. The caller frees it. */
static char *
path_of(const struct link *link)
{
    return wc_format("%s.delivered", link->work_dir);
}

uint64_t
last_commit_lsn(const char *recent_commits)
{
    const char *at = strrchr(recent_commits, '@');
    uint64_t lsn;
    return at && lsn_parse(at + 1, &lsn) ? lsn : 0;
}

void
last_delivery_write(const struct link *link, const char *recent_commits, struct witness witness)
{
    struct wc_buf packed = {0};
    field_put(&packed, wc_bytes_of(magic));
    field_put_u32(&packed, timeline_at(&link->history, last_commit_lsn(recent_commits) - 1));
    field_put(&packed, wc_bytes_of(recent_commits));
    field_put_u64(&packed, witness.lsn);
    field_put_u64(&packed, witness.end);
    field_put_u32(&packed, witness.timeline);
    field_put_u32(&packed, witness.crc);
    field_put_u32(&packed, wf_crc(0, wc_buf_bytes(&packed)));

    /*
     * The file is written in place, which needs no room on a full disk. The CRC shows a torn write.
     */
    char *path = path_of(link);
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
    if (fd < 0 || !file_write_all(fd, wc_buf_bytes(&packed)))
        log_debug("cannot write %s: %s", path, strerror(errno));
    if (fd >= 0)
        close(fd);
    free(path);
    wc_buf_free(&packed);
}

struct last_delivery
last_delivery_read(const struct link *link)
{
    uint8_t content[2 * sizeof(struct last_delivery)];
    char *path = path_of(link);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    free(path);
    if (fd < 0)
        return (struct last_delivery){0};
    ssize_t size = read(fd, content, sizeof content);
    close(fd);

    struct last_delivery last = {0};
    struct fields fields = {.rest = {content, size > 0 ? (size_t)size : 0}};
    bool is_ours = wc_bytes_equal(field_take(&fields), wc_bytes_of(magic));
    last.timeline = field_take_u32(&fields);
    struct wc_bytes commits = field_take(&fields);
    last.witness.lsn = field_take_u64(&fields);
    last.witness.end = field_take_u64(&fields);
    last.witness.timeline = field_take_u32(&fields);
    last.witness.crc = field_take_u32(&fields);
    if (!is_ours || fields.broken)
        return (struct last_delivery){0};
    uint32_t crc = wf_crc(0, (struct wc_bytes){content, (size_t)size - fields.rest.len});
    if (field_take_u32(&fields) != crc)
        return (struct last_delivery){0};
    snprintf(last.recent_commits, sizeof last.recent_commits, "%.*s", (int)commits.len,
             (const char *)commits.ptr);
    last.lsn = last_commit_lsn(last.recent_commits);
    return last;
}

void
last_delivery_remove(const struct link *link)
{
    char *path = path_of(link);
    unlink(path);
    free(path);
}
