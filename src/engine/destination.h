/*
 * Where a command delivers, whatever its source. A destination is a folder under src/destination/
 * that defines one struct destination, and a row in src/command/destinations.c. Other code reads
 * the properties of settings->destination and calls its hooks, but never asks which one it is.
 *
 * The least that one needs is a title, a scheme and open. It then gets the lines of --format at
 * least once, from every source and from copies, and the node's position is kept in the state.
 */
#ifndef WALCAP_ENGINE_DESTINATION_H
#define WALCAP_ENGINE_DESTINATION_H

#include "base/status.h"
#include "checklist.h"
#include "config/settings.h"
#include "format/format.h"
#include "walcap/sink.h"

struct db;
struct source_id;
struct table_def;
struct wf_datum;

/* What a sink is opened with. settings, status and choice outlive the sink. */
struct destination_config {
    const struct settings *settings;
    struct status *status;
    int64_t node;
    const struct format_choice *choice;
    const struct encoding *encoding;   /* of the changes' text */
    const struct bound_output *resume; /* the sink's last saved mark; offset is -1 without one */
    const char *spill_dir;
    bool timeline_changed; /* since resume was saved */
    bool source_is_postgresql;
    const struct source_id *source_id; /* of such a source, with its slot as the reader */
};

struct destination {
    const char *title; /* for messages, such as "Kafka" */

    /* How its --target starts, such as "kafka://", in any case. */
    const char *scheme;

    /* In place of a scheme: whether it takes these settings. Asked only if no scheme matches. */
    bool (*recognises)(const struct settings *settings);

    /* --target is a SQL database, which has the node's position and its copy's record too. */
    bool is_database;

    /* It is --output or stdout, whose user sees a warning and can act on it. */
    bool is_local;

    /* Its sink gets what format/message.h frames, with a topic and a key, in place of lines. */
    bool takes_messages;

    /* The only format that it takes. NULL lets --format choose. */
    const struct format *format;

    /*
     * The flags that other destinations refuse, ending with NULL, and the end of that refusal:
     * "--FLAG has no effect without FLAGS_NEED". shares_flag says that one has a use nevertheless.
     */
    const char *const *flags;
    const char *flags_need;
    bool (*shares_flag)(const struct settings *settings, const char *flag);

    /* Opens the sink, which a command does again after each WC_RETRY. See walcap/sink.h. */
    enum wc_status (*open)(const struct destination_config *config, struct sink **out,
                           struct wc_error *err);

    /* The hooks below may be NULL. This one refuses settings before anything is connected to. */
    enum wc_status (*check_settings)(const struct settings *settings, struct wc_error *err);

    /*
     * The name that is logged, and that a node is bound to: an empty one binds nothing. Without
     * this hook it is --target, so a destination whose URI can hold a secret needs the hook.
     */
    enum wc_status (*name)(const struct settings *settings, const struct format_choice *choice,
                           char name[PATH_MAX], struct wc_error *err);

    /* Adds preflight's checks, the first of them named "target". Changes nothing. */
    void (*check)(struct checklist *list, const struct settings *settings);

    /* Whether it has output for any table of that schema (NULL for any), which may be a copy. */
    enum wc_status (*has_tables)(struct sink *sink, const struct format_choice *choice,
                                 const char *schema, bool *has, struct wc_error *err);

    /* For a run that is stopped while it has no session. source_id is that of its last one. */
    enum wc_status (*abandon)(const struct settings *settings, int64_t node, const char *source_id,
                              struct wc_error *err);

    /* Required of a database: drops what it keeps about the rows of a table that is copied anew. */
    enum wc_status (*forget_table)(struct db *db, const struct settings *settings, int64_t node,
                                   const struct table_def *table, struct wc_error *err);
    /* Required of a database: puts a copied row that it has rejected in the dead-letter queue. */
    enum wc_status (*queue_row)(struct db *db, const struct settings *settings, int64_t node,
                                const struct table_def *table, const struct wf_datum *row,
                                const char *cause, struct wc_error *err);
};

/*
 * Whether it only passes changes on to readers elsewhere, as a broker does. Nothing can be read
 * back from it, so the node's position and binding are always stored in the state.
 */
static inline bool
destination_is_relay(const struct destination *destination)
{
    return !destination->is_database && !destination->is_local;
}

/* Sets settings->destination to the row of table that they name. The table ends with NULL. */
void destination_choose(struct settings *settings, const struct destination *const *table);

/* Refuses flags that do not suit the destination, and an output that cannot be written. */
WC_MUST_CHECK enum wc_status destination_choose_format(const struct settings *settings,
                                                       struct format_choice *out,
                                                       struct wc_error *err);

/* In the name that a node is bound to, this comes before its --target-schema. */
#define BOUND_SCHEMA ", schema "

/* What a node would be bound to, with an offset of -1. May connect to the destination. */
WC_MUST_CHECK enum wc_status destination_name(const struct settings *settings,
                                              const struct format_choice *choice,
                                              struct bound_output *out, struct wc_error *err);

/* Whether both have the same destination and format, however far each has got. */
bool bound_output_equal(const struct bound_output *a, const struct bound_output *b);

/* Makes wanted go on from bound if they are equal. Refuses another without --change-destination. */
WC_MUST_CHECK enum wc_status destination_resume(const struct settings *settings, int64_t node,
                                                const struct bound_output *bound,
                                                struct bound_output *wanted, struct wc_error *err);

WC_MUST_CHECK enum wc_status destination_open(const struct destination_config *config,
                                              struct sink **out, struct wc_error *err);

#endif
