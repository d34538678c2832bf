#ifndef WALCAP_SOURCE_WAL_UNDO_INTERNAL_H
#define WALCAP_SOURCE_WAL_UNDO_INTERNAL_H

#include "base/spill.h"
#include "source/wal/changes/decoder.h"
#include "source/wal/link.h"

enum { MOST_PROBLEMS = 100 }; /* that are named */

/* An end of the range of commits: a position or a time. */
struct bound {
    uint64_t lsn; /* 0 unless it is given so */
    int64_t time; /* likewise */
};

/* The transactions that the user asks for. */
struct choice {
    struct bound since;
    struct bound until;
    uint32_t *xids; /* any, if there are none */
    size_t xid_count;
};

/* What the WAL from some position to the present shows. */
struct history {
    uint64_t start;
    uint64_t first_chosen; /* where those commits end; 0 if there is none */
    uint64_t last_chosen;
    uint64_t first_with_rows; /* the first of them after any user's row was written */
    uint32_t oldest_chosen;
    uint64_t catalog_known; /* the catalog cannot be worked back past the commit that ends here */
    uint32_t first_whole;   /* transactions from this xid on began after start; 0 if unknown */
    int64_t first_time;     /* of its first commit */
    bool covers_range;      /* no commit in the range of the choice comes before start */
    bool *is_found;         /* for each of the choice's xids */
};

struct undo {
    struct settings settings; /* a shallow copy */
    struct link link;
    struct choice choice;
    struct catalog *present;
    struct catalog *catalog; /* as of history.start, once that is known */
    uint64_t end;            /* of the WAL that the present catalog is as of */
    struct history history;
    struct string_list problems; /* what cannot be reversed exactly; for the reading thread */
};

/* undo.c */
typedef enum wc_status (*record_fn)(void *context, const struct wf_record *record,
                                    struct wc_error *err);

/* Visits the records from one position that end at or before another. WC_MISSING if WAL is gone. */
WC_MUST_CHECK enum wc_status undo_read(struct undo *undo, uint64_t from, uint64_t until,
                                       record_fn visit, void *context, struct wc_error *err);

bool choice_has_xid(const struct choice *choice, uint32_t xid);

/* history.c: reads back as far as the choice needs, and sets undo's history and catalog. */
WC_MUST_CHECK enum wc_status history_work_back(struct undo *undo, struct wc_error *err);

/* recycled.c */

/*
 * The server gives an old segment a future name, and overwrites it only when it gets there. This
 * fills a new directory with links to those in dirs, under the names that they had.
 */
WC_MUST_CHECK enum wc_status recycled_link(const struct link *link, const struct string_list *dirs,
                                           const char *directory, struct wc_error *err);

/* statements.c: a format whose output is fields, one for each entry. */
enum entry_type { ENTRY_ROW, ENTRY_PROBLEM, ENTRY_COMMIT };

/* A field with the table's name follows it, and then the statement or the problem. */
struct entry {
    enum entry_type type;
    enum change_op op;
    uint32_t table; /* its OID */
    struct transaction transaction;
};

struct undo_format {
    struct format format;
    const struct catalog *catalog; /* the present one, and its shapes */
    struct shapes *shapes;
    bool only_counts;
};

extern const struct format undo_statements;

/* output.c: the sink of that format. */
struct undo_output {
    struct sink sink;
    bool lists; /* each transaction at once, and keeps no statements */
    struct string_list problems;
    struct string_list tables; /* the OIDs of those that the statements change */
    size_t transactions;

    struct wc_buf counts; /* of the transaction that is being written */
    struct wc_buf lines;  /* the latest, each followed by its length */
    struct spill_file earlier_lines;
    struct wc_buf piece_ends; /* u64 offsets in that file */
};

/* Borrows spill_dir. */
void output_start(struct undo_output *output, bool lists, const char *spill_dir);
WC_MUST_CHECK enum wc_status output_print_reversed(struct undo_output *output,
                                                   struct wc_error *err);
void output_release(struct undo_output *output);

/* Adds a text that the list lacks, and frees it. */
void note_once(struct string_list *list, char *text);

/* script.c: prints the statements as one transaction. */
WC_MUST_CHECK enum wc_status script_print(struct undo *undo, struct undo_output *output,
                                          struct wc_error *err);

#endif
