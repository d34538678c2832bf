/*
 * Room on disk for what does not fit in memory. A spill file has no name, so it vanishes when it is
 * closed or the process ends.
 */
#ifndef WALCAP_BASE_SPILL_H
#define WALCAP_BASE_SPILL_H

#include "walfmt/buf.h"

enum spill_step { SPILL_MAKE, SPILL_WRITE, SPILL_READ };

/* Fills in err, in the words of the file's owner. */
typedef enum wc_status (*spill_fail_fn)(enum spill_step step, const char *dir, const char *reason,
                                        struct wc_error *err);

/* The usual words, for a file that holds a transaction. */
enum wc_status spill_fail_transaction(enum spill_step step, const char *dir, const char *reason,
                                      struct wc_error *err);

/* Zero it, and set dir and fail before the first append, which makes the file and dir. */
struct spill_file {
    const char *dir; /* borrowed */
    spill_fail_fn fail;
    uint64_t size;
    bool is_open;
    int fd;
};

/* Writes at once, without a buffer. After a failure, size is unchanged. */
WC_MUST_CHECK enum wc_status spill_file_append(struct spill_file *file, struct wc_bytes bytes,
                                               struct wc_error *err);

/* The same at an offset, which is not past the end. */
WC_MUST_CHECK enum wc_status spill_file_write(struct spill_file *file, uint64_t offset,
                                              struct wc_bytes bytes, struct wc_error *err);

/* Reads exactly len bytes. Several threads may read at once. */
WC_MUST_CHECK enum wc_status spill_file_read(const struct spill_file *file, uint64_t offset,
                                             void *into, size_t len, struct wc_error *err);

/* Gives back the room of bytes that will not be read again, where the file system can. */
void spill_file_discard(struct spill_file *file, uint64_t offset, uint64_t len);

/* Leaves it empty, and ready for another append. */
void spill_file_close(struct spill_file *file);

/* Records in order: the latest in memory, and the earlier ones in a file. */
struct spill_queue {
    struct spill_file file;
    struct wc_buf memory;
    size_t memory_limit;
};

/* An empty queue, which has nothing to free yet. Borrows dir. */
struct spill_queue spill_queue_make(const char *dir, size_t memory_limit, spill_fail_fn fail);

/* Adds one record, which is head and then body, and is shorter than 4 GiB. */
WC_MUST_CHECK enum wc_status spill_queue_add(struct spill_queue *queue, struct wc_bytes head,
                                             struct wc_bytes body, struct wc_error *err);

/* Moves the records in memory to the file, and frees that memory. */
WC_MUST_CHECK enum wc_status spill_queue_flush(struct spill_queue *queue, struct wc_error *err);

/* In bytes. 0 when it is empty. */
static inline uint64_t
spill_queue_size(const struct spill_queue *queue)
{
    return queue->file.size + queue->memory.len;
}

/* Drops what was added since it had that size. */
void spill_queue_cut(struct spill_queue *queue, uint64_t size);

/* record is lent for the call, and may have any alignment. */
typedef enum wc_status (*spill_record_fn)(void *context, struct wc_bytes record,
                                          struct wc_error *err);

/* Calls take for each record, until it fails. The records stay. */
WC_MUST_CHECK enum wc_status spill_queue_each(const struct spill_queue *queue, spill_record_fn take,
                                              void *context, struct wc_error *err);

void spill_queue_free(struct spill_queue *queue);

#endif
