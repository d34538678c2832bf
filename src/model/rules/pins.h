/*
 * A pin ties a rule to a table or a column that it has matched, so that it still holds after a
 * rename. Pins are only ever added, from any thread.
 */
#ifndef WALCAP_PINS_H
#define WALCAP_PINS_H

#include "model/rules/rules.h"

/* Slots that no condition has. */
enum {
    SLOT_GENERATED = CONDITION_MOST_COLUMNS + 1, /* the column may be computed from a hidden one */
    SLOT_PROVEN,                                 /* the rule has matched; see rules/unproven.h */
};

struct pin {
    const struct rule *rule;
    size_t slot; /* which of a condition's columns, from 1; else 0, or one of those above */

    /* The table goes by its OID, or by its name where the source has none. */
    struct ancestor table;

    /* The column goes by one of these. With neither, the pin is of the table. */
    uint16_t number;
    const char *name;
};

/* A place in a stream: a commit's position, and how many of its catalog changes are applied. */
struct pin_time {
    uint64_t lsn;
    uint64_t step;
};

/*
 * A stream reads ahead of its destination, and reads the same DDL again after a stop. So until the
 * next call, this thread dates the pins that it adds, and does not see later ones. NULL is for the
 * source's present, which sees all pins and adds undated ones.
 */
void pins_look_from(const struct pin_time *time);

struct pins *pins_new(void);
void pins_free(struct pins *pins);

bool pins_have(struct pins *pins, const struct pin *pin);
void pins_add(struct pins *pins, const struct pin *pin);

/* Adds a text for each of the rule's pins that out lacks, which pins_restore takes. */
void pins_list(struct pins *pins, const struct rule *rule, struct string_list *out);
void pins_restore(struct pins *pins, const char *text);

/* For a source without OIDs: gives a table's new name all the pins of its old one. */
void pins_follow_table(struct pins *pins, struct ancestor from, struct ancestor to);

/* Grows with each pin that is added. */
size_t pins_added(struct pins *pins);

/*
 * Notes which columns a generated one is computed from, by its tree in pg_attrdef. That comes from
 * a catalog whenever one is read, and so they are not stored.
 */
void pins_note_inputs(struct pins *pins, uint32_t table, uint16_t number, const char *tree);

/* Appends them to out, as uint16_t. False if they are not known. */
bool pins_find_inputs(struct pins *pins, uint32_t table, uint16_t number, struct wc_buf *out);

#endif
