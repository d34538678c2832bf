/* A file of pg_wal or of an archive, read by offset whether it is compressed or not. */
#ifndef WALCAP_SOURCE_WAL_SEGMENTS_WAL_FILE_H
#define WALCAP_SOURCE_WAL_SEGMENTS_WAL_FILE_H

#include "config/settings.h"

/* What may follow a segment's name, in the order tried. History files have the first four. */
enum { WAL_FILE_WHOLE_SUFFIXES = 4, WAL_FILE_SUFFIXES = 11 };
extern const char *const wal_file_suffixes[WAL_FILE_SUFFIXES];

struct wal_file;

/* WC_MISSING when there is no such file. Its name says how it is compressed. */
WC_MUST_CHECK enum wc_status wal_file_open(const char *dir, const char *name, const char *suffix,
                                           struct wal_file **out, struct wc_error *err);

/* Safe on NULL. */
void wal_file_close(struct wal_file *file);

/*
 * *got is less than len only at the file's end or just before damage, which the next read gives as
 * WC_CORRUPT without naming the file. Going back in a compressed file is slow.
 */
WC_MUST_CHECK enum wc_status wal_file_read(struct wal_file *file, uint64_t offset, uint8_t *into,
                                           size_t len, size_t *got, struct wc_error *err);

const char *wal_file_path(const struct wal_file *file);
bool wal_file_is_partial(const struct wal_file *file);

/* Whether it was written to so recently that someone may still be copying it in. */
bool wal_file_is_fresh(const struct wal_file *file);

/* WC_CONTINUE from a visit asks for the next name; anything else ends the walk. */
typedef enum wc_status (*wal_name_fn)(void *context, const char *dir, const char *name,
                                      struct wc_error *err);

/* Visits the names in dirs, in no order. WC_CONTINUE when it has visited them all. */
WC_MUST_CHECK enum wc_status wal_dirs_walk(const struct string_list *dirs, wal_name_fn visit,
                                           void *context, struct wc_error *err);

/* Whether text is among the first count suffixes. */
bool wal_file_is_suffix(const char *text, size_t count);

#endif
