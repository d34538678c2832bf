/*
 * The files of a cloud-storage changefeed. TIME is YYYYMMDDHHMMSS, nine digits and ten more.
 *
 *     [DATE/[HOUR/]]TIME-SESSION-NODE-SINK-NUMBER-TOPIC-SCHEMA.ndjson[.gz|.zst]    a row a line
 *     [DATE/[HOUR/]]TIME.RESOLVED                                 all that sorts before it is final
 */
#ifndef WALCAP_SOURCE_CHANGEFEED_FILE_H
#define WALCAP_SOURCE_CHANGEFEED_FILE_H

#include "engine/changefeed/envelope.h"
#include "expander.h"

enum file_kind {
    FILE_FOREIGN, /* not a changefeed's, or still being written */
    FILE_ROWS,
    FILE_MARKER,
};

struct file_name {
    enum file_kind kind;
    enum packing packing;
    size_t folders;
    char topic[TOPIC_SIZE];
};

/* WC_CORRUPT for what looks like a changefeed's file, but cannot be read as one. */
WC_MUST_CHECK enum wc_status file_name_parse(const char *name, struct file_name *out,
                                             struct wc_error *err);

/* Parses a file's content as it comes, once expanded. Set the first four, and zero the rest. */
struct file_reader {
    const struct file_name *name;
    size_t longest_line;
    envelope_fn visit;
    void *context;

    struct wc_buf partial;
    size_t lines;
    size_t envelopes;
};

/* A store_bytes_fn. err names the line. */
WC_MUST_CHECK enum wc_status file_reader_push(void *reader, struct wc_bytes bytes,
                                              struct wc_error *err);

/* Takes the last line if status, that of all before, is WC_OK. Releases reader in any case. */
WC_MUST_CHECK enum wc_status file_reader_finish(struct file_reader *reader, enum wc_status status,
                                                struct wc_error *err);

#endif
