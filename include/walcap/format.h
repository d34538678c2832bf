/* Formats turn changes into output, and know no source. */
#ifndef WALCAP_FORMAT_H
#define WALCAP_FORMAT_H

#include "walcap/change.h"
#include "walcap/settings.h"
#include "walcap/sink.h"

struct encoder;

/* An option that is on or off. */
struct format_option {
    const char *name;
    bool fallback;
};

enum { FORMAT_MAX_OPTIONS = 8 };

struct format {
    const char *name;
    struct line_marks marks;
    struct format_option options[FORMAT_MAX_OPTIONS];

    /* As logical decoding: names as of the row, and neither reloads nor schema changes. */
    bool follows_plugin;

    /* Decides, once for each shape, how it and its columns are printed. */
    void (*prepare)(struct shape *shape);

    /* On failure the printer's err is set, and out may have part of a line. */
    enum wc_status (*put)(struct encoder *encoder, const struct change *change, struct wc_buf *out);
};

struct format_choice {
    const struct format *format;
    bool options[FORMAT_MAX_OPTIONS];
};

/* By --format and -o. */
WC_MUST_CHECK enum wc_status format_choose(const struct settings *settings,
                                           struct format_choice *out, struct wc_error *err);

/* One for each thread. Zero it, then set choice and printer. */
struct encoder {
    struct format_choice choice;
    struct wf_printer printer;
    struct wc_buf scratch;
    struct wc_buf stamp; /* what each line of one transaction has */
    uint64_t stamp_lsn;
};

void encoder_release(struct encoder *encoder);

#endif
