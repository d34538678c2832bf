/* Where output goes. A sink takes what a format made of the changes, and knows no source. */
#ifndef WALCAP_SINK_H
#define WALCAP_SINK_H

#include <limits.h>

#include "walfmt/buf.h"

/* The destination that a node is bound to, and how far its output had got at the node's position.
 */
struct bound_output {
    char path[PATH_MAX]; /* empty while none is bound */
    char format[32];
    int64_t offset; /* -1 to go on at the end, whatever is there */
    uint32_t check; /* of the bytes just before offset, which tells a file from its successor */
};

/* The last commit that a destination has. */
struct sink_position {
    uint64_t lsn;
    uint32_t timeline;
    struct wc_buf cursor; /* of a source whose lsn is no place to go on from */
};

/* Only sync runs beside the other calls, which come one at a time though from any thread. */
struct sink {
    /* Takes the next output, which may end within a transaction but never within a line. */
    enum wc_status (*write)(struct sink *sink, struct wc_bytes bytes, struct wc_error *err);

    /* The output so far ends with a whole transaction: sets out's offset and check to there. */
    void (*mark)(struct sink *sink, struct bound_output *out);

    /* Makes durable all that came before the last mark. After a failure it never succeeds. */
    enum wc_status (*sync)(struct sink *sink, struct wc_error *err);

    /*
     * Between transactions, when the source has no more for now: so whatever an earlier run left
     * beyond this point is not in the WAL. Cheap when there is nothing.
     */
    enum wc_status (*settle)(struct sink *sink, struct wc_error *err);

    /*
     * Between transactions, after a mark was synced and saved. The caller then saves another.
     * WC_DEFERRED while an earlier run's output is still being compared: ask again later.
     */
    enum wc_status (*reopen)(struct sink *sink, struct wc_error *err);

    /*
     * The four below may be NULL. Whether sync would still have to wait for the output's reader,
     * after giving that one some time. Runs beside the other calls, as sync does.
     */
    bool (*awaits_reader)(struct sink *sink, int64_t patience_ms);

    /* Between transactions: a sink that gathers stops waiting. */
    enum wc_status (*flush)(struct sink *sink, struct wc_error *err);

    /*
     * Of a sink that keeps the deciding position. Makes this process the only one that can move
     * that part of it, and gives it: all zeros if there is none. Its mark's offset is the lsn.
     */
    enum wc_status (*claim)(struct sink *sink, const char *part, struct sink_position *out,
                            struct wc_error *err);

    /* At a clean stop, after all is synced. */
    enum wc_status (*finish)(struct sink *sink, struct wc_error *err);

    /* Drops any transaction that it has only a part of. */
    void (*close)(struct sink *sink);

    /* After a restart it drops what it already has. Other sinks may get it again. */
    bool exactly_once;

    /* Tells changes that came from this sink's own database. NULL if none can: see route.h. */
    struct router *router;
};

/* For a sink's sync, settle or reopen. */
static inline enum wc_status
sink_nothing_to_do(struct sink *sink, struct wc_error *err)
{
    (void)sink;
    (void)err;
    return WC_OK;
}

/* How a format's lines start, so that a file's tail can be told from a stranger's text. */
struct line_marks {
    const char *begin;
    const char *commit;
    const char *alone; /* of an event outside any transaction */
};

#endif
