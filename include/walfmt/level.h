/* Infers a server's wal_level from its records. Few records state it outright. */
#ifndef WALFMT_LEVEL_H
#define WALFMT_LEVEL_H

#include "walfmt/record.h"

enum wf_level { WF_LEVEL_UNKNOWN, WF_LEVEL_LOGICAL, WF_LEVEL_LOWER };

/* Takes any record. One that is too short gives WF_LEVEL_UNKNOWN. */
enum wf_level wf_record_level(const struct wf_record *record);

#endif
