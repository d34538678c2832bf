/* Formats turn changes into output, and know no source. config/formats.h lists them. */
#ifndef WALCAP_FORMAT_FORMAT_H
#define WALCAP_FORMAT_FORMAT_H

#include "base/encoding.h"
#include "config/settings.h"
#include "model/table.h"
#include "walcap/change.h"
#include "walcap/sink.h"

struct encoder;
struct format_choice;
struct rules;

/* An option is on or off, unless it has a text for its default. */
struct format_option {
    const char *name;
    bool fallback;
    const char *fallback_text;
};

enum { FORMAT_MAX_OPTIONS = 32, ENCODER_SPARES = 6 };

struct format {
    const char *name;
    struct line_marks marks;
    struct format_option options[FORMAT_MAX_OPTIONS];

    bool makes_messages; /* it honours as_messages */

    /* It prints as a decoding plugin does: names as of each row, no reloads or schema changes. */
    bool follows_plugin;

    bool says_cascades; /* it takes CHANGE_CASCADED */

    bool lists_unchanged; /* a row says which TOASTed values it lacks, even that of an insert */

    bool truncates_parents; /* a truncate names partitioned tables too, which hold no rows */

    /* Only a row brings a begin, and not a message, as in test_decoding of old versions. */
    bool begins_at_row;

    /* Its output is not one text, so it converts each piece with the encoder's converter. */
    bool converts_itself;

    /*
     * It keeps another database in step, so it also gets schema changes for enum labels, composite
     * types, primary keys and parents, and none in which one name stands for two columns.
     */
    bool replicates_schema;

    /* Of an old row it reads only the key, and it takes an update or delete that has no rows. */
    bool finds_by_key;
    bool skips_reloaded_rows; /* it gets the truncate of a reload, and not the rows after it */
    bool shows_details;       /* it needs each column's details */
    bool marks_last_of_copy;  /* it needs CHANGE_LAST_OF_COPY, even if that costs a second read */
    bool shows_previous_lsn;  /* it needs previous_lsn, which must then outlast a restart */

    /* Refuses options that make no sense, and fits the marks to them. May be NULL. */
    enum wc_status (*check)(struct format_choice *choice, struct wc_error *err);

    /* Decides, once for each shape, how it and its columns are printed. */
    void (*prepare)(const struct format_choice *choice, struct shape *shape);

    /* On failure the printer's err is set, and out may have part of a line. */
    enum wc_status (*put)(struct encoder *encoder, const struct change *change, struct wc_buf *out);

    /* Frees encoder->own, for a format that sets it. */
    void (*release)(struct encoder *encoder);
};

struct format_choice {
    const struct format *format;
    struct line_marks marks;
    bool options[FORMAT_MAX_OPTIONS];
    const char *texts[FORMAT_MAX_OPTIONS];
    bool as_messages; /* for a broker: put then calls message_put, and converts nothing itself */
    const struct rules *rules; /* may be NULL */
    bool renames;              /* by those; a SQL target does that itself */
    bool can_reload;           /* the source reloads a table for which the rules lack a value */
    const char *topic_prefix;
    const char *database; /* the source's name, in UTF-8 */

    /*
     * Fits the output of a batch to what came before it, which its worker could not see. It gets
     * each that is not empty, in order. *carried is its own, and starts as false. May be NULL.
     */
    void (*join)(struct wc_buf *output, bool *carried);

    /*
     * Set where the options have patterns for columns. Adds a sentence for each that matches none
     * of these, which are SCHEMA.TABLE.COLUMN in UTF-8.
     */
    void (*find_unmatched)(const struct format_choice *choice, const struct string_list *columns,
                           struct string_list *problems);
};

/* By --format and -o. */
WC_MUST_CHECK enum wc_status format_choose(const struct settings *settings,
                                           struct format_choice *out, struct wc_error *err);

/* Appends the names of the formats that make messages, joined by "or". */
void format_list_for_messages(struct wc_buf *out);

/*
 * Plans how a table from table_from_def is printed, under its ruling if it has one, and returns it.
 * choice may be NULL.
 */
struct table *format_prepare(const struct format_choice *choice, struct table *table);

/* Does the same for the tables that shapes_new makes. Borrows choice, which may be NULL. */
struct shape_planner format_planner(const struct format_choice *choice);

/* One for each thread. Zero it, then set choice, printer and converter. */
struct encoder {
    struct format_choice choice;
    struct wf_printer printer;
    struct converter *converter;
    struct wc_buf scratch;
    struct wc_buf spare[ENCODER_SPARES]; /* for the format's own use */
    struct wc_buf stamp;                 /* the text that all lines of one transaction share */
    uint64_t stamp_lsn;
    void *own; /* the format's */
};

void encoder_release(struct encoder *encoder);

#endif
