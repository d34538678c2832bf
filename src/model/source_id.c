#include "source_id.h"

#include <inttypes.h>

#include "base/text.h"
#include "walfmt/crc.h"

int64_t
source_id_node(const struct source_id *source_id, const struct settings *settings)
{
    if (settings->node >= 0)
        return settings->node;
    uint32_t database = wf_crc(0, wc_bytes_of(source_id->database));
    uint32_t reader = wf_crc(0, wc_bytes_of(source_id->reader));
    return DERIVED_NODES | (((int64_t)database << 20) ^ reader);
}

bool
source_id_is_postgresql(const struct source_id *source_id)
{
    return has_prefix(source_id->database, "database ");
}

void
source_id_of_postgresql(uint64_t system_id, uint32_t database_oid, struct source_id *out)
{
    *out = (struct source_id){0};
    snprintf(out->database, sizeof out->database, "database %" PRIu32 " of cluster %" PRIu64,
             database_oid, system_id);
}
