#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/files.h"
#include "base/position.h"
#include "internal.h"
#include "source/wal/segments/wal_file.h"

enum { PAGE_TIMELINE_AT = 4 };

struct linking {
    const struct link *link;
    const char *directory;
};

/* False unless the file starts with the first page of one of this cluster's segments. */
static bool
read_header(const struct link *link, const char *dir, const char *name,
            uint8_t header[WF_LONG_HEADER_SIZE])
{
    struct wf_cluster cluster = {link->server.version, link->identity.system_id,
                                 link->server.segment_size};
    struct wal_file *file = NULL;
    struct wc_error ignored;
    size_t got = 0;
    bool is_read = wal_file_open(dir, name, "", &file, &ignored) == WC_OK &&
                   wal_file_read(file, 0, header, WF_LONG_HEADER_SIZE, &got, &ignored) == WC_OK;
    wal_file_close(file);
    return is_read && got == WF_LONG_HEADER_SIZE &&
           wf_page_check(&cluster, header, wc_load_u64(header + WF_PAGE_ADDRESS_AT), &ignored) ==
               WC_OK;
}

static enum wc_status
link_if_recycled(void *context, const char *dir, const char *name, struct wc_error *err)
{
    const struct linking *linking = context;
    const struct link *link = linking->link;
    uint32_t size = link->server.segment_size, timeline;
    uint64_t named;
    uint8_t header[WF_LONG_HEADER_SIZE];
    /* A file that the server is about to overwrite is left out. */
    if (strlen(name) != SEGMENT_NAME_LEN || !segment_name_parse(name, size, &timeline, &named) ||
        named < link->identity.flushed + size / 2 || !read_header(link, dir, name, header))
        return WC_CONTINUE;

    struct position_text former = segment_name(wc_load_u32(header + PAGE_TIMELINE_AT),
                                               wc_load_u64(header + WF_PAGE_ADDRESS_AT), size);
    char *absolute = realpath(dir, NULL);
    char *target = wc_format("%s/%s", absolute ? absolute : dir, name);
    char *path = wc_format("%s/%s", linking->directory, former.text);
    enum wc_status status =
        symlink(target, path) == 0 || errno == EEXIST
            ? WC_CONTINUE
            : wc_fail(err, WC_FAILED, "cannot make %s: %s; choose another --work-dir", path,
                      strerror(errno));
    free(path);
    free(target);
    free(absolute);
    return status;
}

enum wc_status
recycled_link(const struct link *link, const struct string_list *dirs, const char *directory,
              struct wc_error *err)
{
    if (!file_make_dirs(directory))
        return wc_fail(err, WC_FAILED, "cannot make %s: %s; choose another --work-dir", directory,
                       strerror(errno));
    enum wc_status status =
        wal_dirs_walk(dirs, link_if_recycled, &(struct linking){link, directory}, err);
    return status == WC_CONTINUE ? WC_OK : status;
}
