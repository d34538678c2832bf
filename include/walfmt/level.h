/* What a record gives away of the wal_level that its server had. Few records say so outright. */
#ifndef WALFMT_LEVEL_H
#define WALFMT_LEVEL_H

#include "walfmt/record.h"

enum wf_level { WF_LEVEL_UNKNOWN, WF_LEVEL_LOGICAL, WF_LEVEL_LOWER };

/* Takes any record. One that is too short gives nothing away. */
enum wf_level wf_record_level(const struct wf_record *record);

#endif
