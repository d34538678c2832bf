/* Names the database that a node reads, and derives the node's number from that. */
#ifndef WALCAP_MODEL_SOURCE_ID_H
#define WALCAP_MODEL_SOURCE_ID_H

#include "config/settings.h"

enum { SOURCE_ID_SIZE = 256 };

/* What is read. The node's number is derived from it, unless --node is given. */
struct source_id {
    char database[SOURCE_ID_SIZE]; /* the same for a copy and for each reader of the log */
    char reader[SOURCE_ID_SIZE];   /* the slot or group, where there can be several; else empty */
};

/* Above any number that a person would choose, and within what JSON readers keep exactly. */
#define DERIVED_NODES (INT64_C(1) << 52)

int64_t source_id_node(const struct source_id *source_id, const struct settings *settings);

/* Leaves the reader empty. */
void source_id_of_postgresql(uint64_t system_id, uint32_t database_oid, struct source_id *out);

/* Whether source_id_of_postgresql made it. */
bool source_id_is_postgresql(const struct source_id *source_id);

#endif
