/* Ties a node to its destination, and learns how far a SQL target has come. */
#ifndef WALCAP_SOURCE_WAL_DELIVERY_H
#define WALCAP_SOURCE_WAL_DELIVERY_H

#include "capture.h"
#include "engine/rules/memory.h"
#include "model/source_id.h"
#include "state/copy_record.h"

/* Zero it, then set the fields down to node. */
struct delivery {
    struct run *run;
    struct link *link;
    struct node *node;

    struct bound_output wanted;
    struct source_id source_id;
    struct db *db; /* the target, or else the state if that has a record of a copy */
    struct copy_record record;
    bool copies_all;           /* of the schema, to a SQL target */
    struct string_list marked; /* see struct copy_job */
    struct sink *sink;
};

/* Whether it goes on applying changes to a SQL target until it is stopped. */
bool delivery_has_no_end(const struct delivery *delivery);

/* Refuses another destination than the node's. Changes nothing. */
WC_MUST_CHECK enum wc_status delivery_choose(struct delivery *delivery, struct wc_error *err);

/* Opens the sink, loads the record of the copy, and binds the destination. */
WC_MUST_CHECK enum wc_status delivery_open(struct delivery *delivery, struct wc_error *err);

/* Makes the sink durable, and stores its place with the node if that has moved. */
WC_MUST_CHECK enum wc_status delivery_save(struct delivery *delivery, struct wc_error *err);

/* Where the node remembers its rules. */
struct rule_home delivery_rule_home(const struct delivery *delivery);

void delivery_close(struct delivery *delivery);

#endif
