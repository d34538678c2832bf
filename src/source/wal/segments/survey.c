/* What the directories hold, going by the first page of their segment files. */
#include <inttypes.h>
#include <stdio.h>

#include "wal_dirs.h"
#include "wal_file.h"

enum { SMALLEST_SEGMENT = 1 << 20, SYSTEM_ID_AT = 24, MOST_SAMPLES = 64 };

/* WC_CONTINUE for a file that has gone, or has no whole header. */
static enum wc_status
read_header(const char *dir, const char *name, uint8_t header[WF_LONG_HEADER_SIZE],
            struct wc_error *err)
{
    struct wal_file *file = NULL;
    size_t got = 0;
    enum wc_status status = wal_file_open(dir, name, "", &file, err);
    if (status == WC_OK)
        status = wal_file_read(file, 0, header, WF_LONG_HEADER_SIZE, &got, err);
    wal_file_close(file);
    if (status == WC_FAILED)
        return status;
    return got == WF_LONG_HEADER_SIZE ? WC_OK : WC_CONTINUE;
}

static bool
is_segment(const char *name, uint32_t segment_size, uint32_t *timeline, uint64_t *start)
{
    return segment_name_parse(name, segment_size, timeline, start) &&
           wal_file_is_suffix(name + SEGMENT_NAME_LEN, WAL_FILE_SUFFIXES);
}

struct sampling {
    uint64_t system_id;
    uint64_t other_system_id;
    int others;
};

/* Stops at the first file of our cluster. Others beside it are refused if they are ever needed. */
static enum wc_status
sample(void *context, const char *dir, const char *name, struct wc_error *err)
{
    struct sampling *sampling = context;
    if (strcmp(name, "PG_VERSION") == 0)
        return wc_fail(err, WC_FAILED,
                       "%s is a data directory; give its pg_wal (pg_xlog before 10) as --wal-dir",
                       dir);
    uint32_t timeline;
    uint64_t start;
    uint8_t header[WF_LONG_HEADER_SIZE];
    if (!is_segment(name, SMALLEST_SEGMENT, &timeline, &start))
        return WC_CONTINUE;
    WC_TRY(read_header(dir, name, header, err));
    if (!wf_version_by_magic(wc_load_u16(header)))
        return WC_CONTINUE;

    uint64_t system_id = wc_load_u64(header + SYSTEM_ID_AT);
    if (system_id == sampling->system_id) {
        sampling->others = 0;
        return WC_OK;
    }
    sampling->other_system_id = system_id;
    return ++sampling->others < MOST_SAMPLES ? WC_CONTINUE : WC_OK;
}

enum wc_status
segments_check_dirs(const struct string_list *dirs, uint64_t system_id, struct wc_error *err)
{
    for (size_t i = 0; i < dirs->count; i++) {
        struct sampling sampling = {.system_id = system_id};
        struct string_list one = {&dirs->items[i], 1};
        if (wal_dirs_walk(&one, sample, &sampling, err) == WC_FAILED)
            return WC_FAILED;
        if (sampling.others > 0)
            return wc_fail(err, WC_FAILED,
                           "%s holds another cluster's WAL: its system identifier is %" PRIu64
                           ", not %" PRIu64 "; give this cluster's pg_wal or archive as --wal-dir",
                           dirs->items[i], sampling.other_system_id, system_id);
    }
    return WC_OK;
}

struct lookout {
    const struct segments_config *config;
    uint64_t after;
    struct position_text *found;
};

/* A timeline without a history file may still be the one that our WAL goes on in. */
static bool
may_continue(const struct segments_config *config, const char *dir, uint32_t timeline,
             uint64_t start)
{
    if (timeline <= timeline_newest(config->history))
        return start < timeline_end(config->history, timeline);

    char name[32];
    snprintf(name, sizeof name, "%08" PRIX32 ".history", timeline);
    for (size_t i = 0; i < WAL_FILE_WHOLE_SUFFIXES; i++) {
        struct wal_file *file;
        struct wc_error ignored;
        if (wal_file_open(dir, name, wal_file_suffixes[i], &file, &ignored) == WC_OK) {
            wal_file_close(file);
            return false;
        }
    }
    return true;
}

static enum wc_status
look_for_later(void *context, const char *dir, const char *name, struct wc_error *err)
{
    const struct lookout *lookout = context;
    const struct wf_cluster *cluster = &lookout->config->cluster;
    uint32_t timeline;
    uint64_t start;
    uint8_t header[WF_LONG_HEADER_SIZE];
    if (!is_segment(name, cluster->segment_size, &timeline, &start) || start <= lookout->after ||
        !may_continue(lookout->config, dir, timeline, start))
        return WC_CONTINUE;
    WC_TRY(read_header(dir, name, header, err));
    if (wf_page_check(cluster, header, start, err) != WC_OK)
        return WC_CONTINUE;
    *lookout->found = segment_name(timeline, start, cluster->segment_size);
    return WC_OK;
}

enum wc_status
wal_dirs_find_later(const struct segments_config *config, uint64_t lsn, struct position_text *name,
                    struct wc_error *err)
{
    struct lookout lookout = {config, lsn, name};
    enum wc_status status = wal_dirs_walk(config->dirs, look_for_later, &lookout, err);
    return status == WC_CONTINUE ? WC_MISSING : status;
}
