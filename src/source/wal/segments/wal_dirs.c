#include "wal_dirs.h"

#include <inttypes.h>
#include <stdlib.h>

#include "wal_file.h"

enum { PAGE_REMAINDER_AT = 16, RECORD_PREVIOUS_AT = 8 };

/* A file in which the reader found the WAL to end. */
struct passed_file {
    char *path;
    uint64_t end;
    enum lack lack;
    struct wc_error why;
    struct passed_file *next;
};

struct wal_dirs {
    const struct segments_config *config;
    struct wal_file *file;
    uint64_t segment;      /* where the file starts */
    uint64_t timeline_end; /* what the file has beyond this is not our history */
    struct passed_file *passed;
};

struct wal_dirs *
wal_dirs_new(const struct segments_config *config)
{
    struct wal_dirs *dirs = wc_alloc(sizeof *dirs);
    dirs->config = config;
    return dirs;
}

static void
close_file(struct wal_dirs *dirs)
{
    wal_file_close(dirs->file);
    dirs->file = NULL;
}

static void
forget_passed_before(struct wal_dirs *dirs, uint64_t lsn)
{
    for (struct passed_file **link = &dirs->passed; *link;) {
        struct passed_file *passed = *link;
        if (passed->end >= lsn) {
            link = &passed->next;
            continue;
        }
        *link = passed->next;
        free(passed->path);
        free(passed);
    }
}

void
wal_dirs_forget(struct wal_dirs *dirs)
{
    close_file(dirs);
    forget_passed_before(dirs, UINT64_MAX);
}

void
wal_dirs_free(struct wal_dirs *dirs)
{
    wal_dirs_forget(dirs);
    free(dirs);
}

static void
name_place(const struct wal_dirs *dirs, uint64_t lsn, struct wc_error *err)
{
    wc_context(err, "%s, offset %" PRIu64, wal_file_path(dirs->file), lsn - dirs->segment);
}

static bool
all_zero(const uint8_t *bytes, size_t len)
{
    return len == 0 || (bytes[0] == 0 && memcmp(bytes, bytes + 1, len - 1) == 0);
}

/* Whether the page at address is zeros, or left from the file's life under an earlier name. */
static bool
is_unwritten(const struct wal_dirs *dirs, const uint8_t page[WF_PAGE_SIZE], uint64_t address)
{
    uint64_t claimed = wc_load_u64(page + WF_PAGE_ADDRESS_AT);
    if (all_zero(page, WF_PAGE_SIZE))
        return true;
    if (claimed == 0 || claimed >= address ||
        (address - claimed) % dirs->config->cluster.segment_size)
        return false;

    /* A flipped bit can make such an address too, but then the first record points past it. */
    uint64_t first = (address == dirs->segment ? WF_LONG_HEADER_SIZE : WF_PAGE_HEADER_SIZE) +
                     wc_align(wc_load_u32(page + PAGE_REMAINDER_AT), 8);
    return first + WF_RECORD_HEADER_SIZE > WF_PAGE_SIZE ||
           wc_load_u64(page + first + RECORD_PREVIOUS_AT) < claimed + WF_PAGE_SIZE;
}

/* The file ends, or stops decompressing, at lsn. */
static enum lack
judge_cut(struct wal_dirs *dirs, uint64_t lsn, struct wc_error *err)
{
    uint8_t next;
    size_t got;
    if (wal_file_read(dirs->file, lsn - dirs->segment, &next, 1, &got, err) != WC_OK)
        return LACK_DAMAGED;
    wc_fail(err, WC_CORRUPT, "the file is truncated: a segment has %" PRIu32 " bytes",
            dirs->config->cluster.segment_size);
    if (wal_file_is_partial(dirs->file))
        return LACK_UNWRITTEN;
    return got > 0 || wal_file_is_fresh(dirs->file) ? LACK_ARRIVING : LACK_DAMAGED;
}

/* The file has no WAL at lsn, for the reason in err. That is its end only if nothing follows. */
static enum lack
judge_gap(struct wal_dirs *dirs, uint64_t lsn, struct wc_error *err)
{
    const struct wf_cluster *cluster = &dirs->config->cluster;
    /* The file may still be being written, and the server is sure to have the bytes. */
    if (dirs->config->keeper && wal_file_is_partial(dirs->file))
        return LACK_UNWRITTEN;

    for (uint64_t address = lsn - lsn % WF_PAGE_SIZE;
         address < dirs->segment + cluster->segment_size; address += WF_PAGE_SIZE) {
        uint8_t page[WF_PAGE_SIZE];
        size_t got;
        if (wal_file_read(dirs->file, address - dirs->segment, page, sizeof page, &got, err) !=
            WC_OK)
            return LACK_DAMAGED;
        if (got < sizeof page)
            return judge_cut(dirs, address + got, err);

        struct wc_error ignored;
        bool valid = wf_page_check(cluster, page, address, &ignored) == WC_OK;
        if (address > lsn) {
            if (!valid)
                continue;
            return LACK_DAMAGED;
        }
        size_t from = WC_MAX(lsn - address,
                             address == dirs->segment ? WF_LONG_HEADER_SIZE : WF_PAGE_HEADER_SIZE);
        if (valid ? !all_zero(page + from, sizeof page - from) : !is_unwritten(dirs, page, address))
            return LACK_DAMAGED;
    }
    return LACK_UNWRITTEN;
}

/* How many of the len bytes from page lie on pages that bear their own address. */
static size_t
rightly_addressed(const uint8_t *bytes, size_t len, uint64_t page)
{
    for (size_t at = 0; at + WF_PAGE_ADDRESS_AT + sizeof(uint64_t) <= len; at += WF_PAGE_SIZE)
        if (wc_load_u64(bytes + at + WF_PAGE_ADDRESS_AT) != page + at)
            return at;
    return len;
}

/* How far a file goes that has nothing at lsn. */
static uint64_t
find_cut(struct wal_dirs *dirs, uint64_t lsn)
{
    uint64_t end = dirs->segment;
    uint8_t bytes[8 * WF_PAGE_SIZE];
    size_t got = sizeof bytes;
    struct wc_error ignored;
    while (end < lsn && got == sizeof bytes &&
           wal_file_read(dirs->file, end - dirs->segment, bytes, got, &got, &ignored) == WC_OK)
        end += got;
    return WC_MIN(end, lsn);
}

/* As wal_dirs_read, from the open file alone. */
static enum wc_status
read_file(struct wal_dirs *dirs, struct spool_request *request, enum lack *lack,
          struct wc_error *err)
{
    uint64_t page = request->lsn;
    if (request->need > dirs->timeline_end) {
        wc_fail(err, WC_CORRUPT, "its timeline ends here");
        name_place(dirs, dirs->timeline_end, err);
        *lack = LACK_UNWRITTEN;
        return WC_AGAIN;
    }

    size_t got = 0;
    size_t len = WC_MIN(request->limit, dirs->timeline_end) - page;
    if (wal_file_read(dirs->file, page - dirs->segment, request->into, len, &got, err) == WC_FAILED)
        return WC_FAILED;
    size_t sound = rightly_addressed(request->into, got, page);
    request->end = page + sound;
    if (request->end >= request->need)
        return WC_OK;

    if (sound < got) {
        uint64_t claimed = wc_load_u64(request->into + WF_PAGE_ADDRESS_AT);
        wc_fail(err, WC_CORRUPT, "the page has the address " LSN_FMT ", not " LSN_FMT,
                LSN_ARGS(claimed), LSN_ARGS(page));
        *lack = judge_gap(dirs, page, err);
    } else {
        request->end = got ? request->end : find_cut(dirs, page);
        *lack = judge_cut(dirs, request->end, err);
    }
    name_place(dirs, request->end, err);
    return WC_AGAIN;
}

/* Only a segment's first page says which cluster wrote it, and reading may start at any. */
static enum wc_status
check_first_page(struct wal_dirs *dirs, struct wc_error *err)
{
    uint8_t header[WF_LONG_HEADER_SIZE];
    size_t got = 0;
    if (wal_file_read(dirs->file, 0, header, sizeof header, &got, err) == WC_FAILED)
        return WC_FAILED;
    if (got < sizeof header || rightly_addressed(header, got, dirs->segment) < got ||
        wf_page_check(&dirs->config->cluster, header, dirs->segment, err) == WC_OK)
        return WC_OK;
    name_place(dirs, dirs->segment, err);
    return err->status;
}

static enum wc_status
try_file(struct wal_dirs *dirs, const char *dir, const char *name, const char *suffix,
         struct spool_request *request, enum lack *lack, struct wc_error *err)
{
    *lack = LACK_NO_FILE;
    close_file(dirs);
    enum wc_status status = wal_file_open(dir, name, suffix, &dirs->file, err);
    if (status != WC_OK)
        return status == WC_MISSING ? WC_AGAIN : status;

    for (const struct passed_file *passed = dirs->passed; passed; passed = passed->next) {
        if (request->need > passed->end && strcmp(passed->path, wal_file_path(dirs->file)) == 0) {
            *lack = passed->lack;
            *err = passed->why;
            return WC_AGAIN;
        }
    }
    WC_TRY(check_first_page(dirs, err));
    return read_file(dirs, request, lack, err);
}

static enum wc_status
try_timeline(struct wal_dirs *dirs, const struct timeline *timeline, struct spool_request *request,
             enum lack *worst, struct wc_error *err)
{
    const struct string_list *list = dirs->config->dirs;
    struct position_text name =
        segment_name(timeline->id, dirs->segment, dirs->config->cluster.segment_size);
    dirs->timeline_end = timeline->end;
    for (size_t i = 0; i < list->count * WAL_FILE_SUFFIXES; i++) {
        enum lack lack;
        struct wc_error why;
        enum wc_status status =
            try_file(dirs, list->items[i / WAL_FILE_SUFFIXES], name.text,
                     wal_file_suffixes[i % WAL_FILE_SUFFIXES], request, &lack, &why);
        if (status == WC_OK)
            return WC_OK;
        if (status != WC_AGAIN || lack > *worst) {
            *worst = lack;
            *err = why;
        }
        if (status != WC_AGAIN)
            return status;
    }
    return WC_AGAIN;
}

enum wc_status
wal_dirs_read(struct wal_dirs *dirs, struct spool_request *request, enum lack *lack,
              struct wc_error *err)
{
    uint32_t segment_size = dirs->config->cluster.segment_size;
    uint64_t segment = request->lsn - request->lsn % segment_size;
    /* A file that fails now may have been recycled, and then its name leads elsewhere. */
    if (dirs->file && dirs->segment == segment && read_file(dirs, request, lack, err) == WC_OK)
        return WC_OK;

    /* The newest timeline of a segment has all of it; an older one has it up to its own end. */
    const struct timelines *history = dirs->config->history;
    uint32_t newest = timeline_of_segment(history, segment, segment_size);
    enum wc_status status = WC_AGAIN;
    dirs->segment = segment;
    *lack = LACK_NO_FILE;
    for (size_t i = history->count; status == WC_AGAIN && i-- > 0;)
        if (history->items[i].id <= newest && history->items[i].end > segment)
            status = try_timeline(dirs, &history->items[i], request, lack, err);
    if (status != WC_OK)
        close_file(dirs);
    return status;
}

bool
wal_dirs_blame(struct wal_dirs *dirs, struct wf_fault fault, struct wc_error *err)
{
    const struct segments_config *config = dirs->config;
    uint64_t lsn = WC_MAX(fault.lsn, dirs->segment);
    bool may_end = fault.unwritten || (config->keeper && wal_file_is_partial(dirs->file));
    if (!may_end && fault.lsn < dirs->segment) {
        uint32_t size = config->cluster.segment_size;
        uint32_t timeline = timeline_of_segment(config->history, fault.lsn, size);
        wc_context(err, "the record from %s, offset %" PRIu64 " to %s",
                   segment_name(timeline, fault.lsn, size).text, fault.lsn % size,
                   wal_file_path(dirs->file));
        return false;
    }

    enum lack lack = may_end ? judge_gap(dirs, lsn, err) : LACK_DAMAGED;
    name_place(dirs, lsn, err);
    if (!may_end)
        return false;

    forget_passed_before(dirs, dirs->segment);
    struct passed_file *passed = wc_alloc(sizeof *passed);
    *passed =
        (struct passed_file){wc_strdup(wal_file_path(dirs->file)), lsn, lack, *err, dirs->passed};
    dirs->passed = passed;
    close_file(dirs);
    return true;
}
