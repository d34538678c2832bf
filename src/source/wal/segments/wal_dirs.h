/* Finds the WAL in the directories of --wal-dir, and tells its end from damage. */
#ifndef WALCAP_SOURCE_WAL_SEGMENTS_WAL_DIRS_H
#define WALCAP_SOURCE_WAL_SEGMENTS_WAL_DIRS_H

#include "base/position.h"
#include "segments.h"

/* Why no file has the bytes that were asked for. A later one outweighs an earlier one. */
enum lack {
    LACK_NO_FILE,
    LACK_UNWRITTEN, /* a file's WAL ends before them, as the newest file's does */
    LACK_DAMAGED,
    LACK_ARRIVING, /* a file is still being copied in */
};

struct wal_dirs;

struct wal_dirs *wal_dirs_new(const struct segments_config *config);
void wal_dirs_free(struct wal_dirs *dirs);

/*
 * Reads from the first file that has the bytes; request->lsn is a page's start. WC_AGAIN when none
 * has: *lack says why, and unless there is no file, err has the file, the offset and the cause.
 */
WC_MUST_CHECK enum wc_status wal_dirs_read(struct wal_dirs *dirs, struct spool_request *request,
                                           enum lack *lack, struct wc_error *err);

/*
 * The reader met fault in the bytes last read. Puts the file and offset into err. Returns true if
 * that file's WAL may simply end there, and then passes it over for those bytes.
 */
bool wal_dirs_blame(struct wal_dirs *dirs, struct wf_fault fault, struct wc_error *err);

/* Closes the open file, and forgets which ones were passed over. */
void wal_dirs_forget(struct wal_dirs *dirs);

/* WC_OK, with its name, if some segment after that of lsn holds WAL; WC_MISSING if none does. */
WC_MUST_CHECK enum wc_status wal_dirs_find_later(const struct segments_config *config, uint64_t lsn,
                                                 struct position_text *name, struct wc_error *err);

#endif
