#include "storage/internal.h"
#include "targets.h"

FUZZ_TARGET(s3_reply)
{
    struct s3_reply reply = {0};
    bool parsed = s3_reply_parse(input, &reply);
    for (size_t i = 0; i < reply.keys.count; i++)
        fuzz_touch(wc_bytes_of(reply.keys.items[i]));
    s3_reply_release(&reply);
    return parsed;
}
